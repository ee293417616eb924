"""Eigenspaces with their multiplicities, and whether they fill the space."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import minimum_spanning_tree

from gramian.core.arrays import Array
from gramian.linalg.definite import is_hermitian
from gramian.linalg.dependence import rank
from gramian.linalg.inputs import as_matrix, precision
from gramian.linalg.lapack import eig, eigh, routine
from gramian.linalg.scaling import largest, lengths, rounding_level, unit_of
from gramian.linalg.subspace import Subspace


@dataclass(frozen=True, eq=False)
class Eigenspace:
    """An eigenvalue, how often it is a root of det(A − λI), and the null space of A − λI."""

    value: complex
    algebraic_multiplicity: int
    space: Subspace

    @property
    def geometric_multiplicity(self) -> int:
        return self.space.dim


@dataclass(frozen=True, eq=False)
class Diagonalization:
    """A = PDP⁻¹, unless A is `defective`.

    Attributes:
        values: All eigenvalues, repeats included, by falling real and then imaginary part.
        orthogonal: Whether A is symmetric (Hermitian), so that P⁻¹ = Pᴴ.
    """

    values: Array
    orthogonal: bool
    _A: Array = field(repr=False)
    _vectors: Array = field(repr=False)
    _groups: Callable[[], list["_Group"]] = field(repr=False)

    @cached_property
    def eigenspaces(self) -> tuple[Eigenspace, ...]:
        """One for each distinct eigenvalue, in the order of `values`."""
        return tuple(
            Eigenspace(value, count, Subspace.from_basis(basis, tilt))
            for value, count, basis, tilt in self._groups()
        )

    @property
    def defective(self) -> bool:
        return self._vectors.shape[1] < len(self.values)

    @property
    def P(self) -> Array:
        """Eigenvectors of length 1, as columns."""
        for e in self.eigenspaces if self.defective else ():
            if e.geometric_multiplicity < e.algebraic_multiplicity:
                raise np.linalg.LinAlgError(
                    f"A is defective: the eigenvalue {e.value:.6g} occurs "
                    f"{e.algebraic_multiplicity} times, but its eigenspace has dimension "
                    f"{e.geometric_multiplicity}. Use scipy.linalg.schur or matrix_power instead."
                )
        return self._vectors.copy()

    @property
    def D(self) -> Array:
        return np.diag(self.values)

    def power(self, k: int) -> Array:
        """Aᵏ = PDᵏP⁻¹, for a whole number k."""
        if operator.index(k) < 0 and rank(self._A) < len(self._A):
            raise np.linalg.LinAlgError("A has the eigenvalue 0, so it has no negative powers.")
        P = self.P
        units = unit_of(largest(P, axis=1))
        inverse = P.conj().T if self.orthogonal else np.linalg.inv(P / units[:, None]) / units
        result = P * self.values**k @ inverse
        return result.real if np.isrealobj(self._A) else result


def diagonalize(A: ArrayLike) -> Diagonalization:
    """The eigenspaces of a square matrix, with a verdict on whether it is defective.

    Rounding splits a repeated eigenvalue, by as much as ε^(1/k) in a Jordan block of size k. So
    eigenvalues count as one where a change to A at its rounding level, after balancing, joins them.
    """
    matrix = as_matrix(A, square=True)
    level = rounding_level(len(matrix), precision(A))
    if is_hermitian(matrix, level):
        values, vectors = eigh(matrix)
        values, vectors = values[::-1], _signed(vectors[:, ::-1])
        groups = partial(_hermitian_groups, values, vectors, level)
        return Diagonalization(values.copy(), True, matrix, vectors, groups)
    spectrum = _Spectrum(matrix, level)
    if np.count_nonzero(spectrum.close) == len(matrix):  # each is close only to itself
        order = (-spectrum.values).argsort()
        values, vectors = spectrum.unit * spectrum.values[order], spectrum.vectors.take(order, 1)
        return Diagonalization(values, False, matrix, vectors, spectrum.groups)
    found = spectrum.groups()
    values = np.repeat([group.value for group in found], [group.repeats for group in found])
    vectors = np.hstack([group.basis for group in found])
    return Diagonalization(values, False, matrix, vectors, found.copy)


class _Group(NamedTuple):
    """Eigenvalues that count as one, with their eigenvectors and the angle these may be off by."""

    value: complex
    repeats: int
    basis: Array
    tilt: float


def _hermitian_groups(values: Array, vectors: Array, level: float) -> list[_Group]:
    error = level * float(lengths(values))
    listed = [math.inf, *values.tolist(), -math.inf]
    edges = [i for i in range(len(values) + 1) if listed[i] - listed[i + 1] > error]
    groups = []
    for start, stop in pairwise(edges):
        value = sum(listed[start + 1 : stop + 1]) / (stop - start)
        tilt = error / min(listed[start] - value, value - listed[stop + 1])
        groups.append(_Group(value, stop - start, vectors[:, start:stop], tilt))
    return groups


class _Spectrum:
    """The eigenvalues of B = A / `unit`, balanced, and how far each could `reach` by rounding."""

    def __init__(self, A: Array, level: float) -> None:
        B, _, _, self.units, _ = routine("gebal", A)(A, scale=True, permute=False)
        self.level, self.unit = level, float(unit_of(largest(B)))
        self.B = B / self.unit
        self.size = float(lengths(self.B.ravel("K")))
        self.error = 4 * level * self.size
        self.values, left, self.right = eig(self.B)
        overlaps = np.abs(np.vecdot(left.T, self.right.T))
        self.reach = self.error / np.maximum(overlaps, 1e-200)  # to first order
        self.gaps = np.abs(self.values[:, None] - self.values)
        self.close = self.gaps <= len(B) * (self.reach[:, None] + self.reach)
        self.vectors = _signed(self.units[:, None] * self.right, rescale=True)

    def groups(self) -> list[_Group]:
        groups = [self._group(members) for members in self._inseparable()]
        return sorted(groups, key=lambda group: (-group.value.real, -group.value.imag))

    def _group(self, members: list[int]) -> _Group:
        values, most = self.values, math.sqrt(self.level) * self.size
        value, basis = complex(values[members].sum()) / len(members), self.vectors[:, members]
        if np.isrealobj(self.B) and abs(value.imag) <= self.error:
            value, basis = value.real, basis.real
        if len(members) > 1:
            spread = min(float(largest(values[members] - value)), most)
            basis = _eigenvectors(self.B, value, self.right[:, members], self.error + spread)
            basis = _signed(self.units[:, None] * basis, rescale=True)
        distances = np.abs(values - value)
        distances[members] = np.inf
        moved = min(self.reach[members].max(), most)
        tilt = self.level + (moved and moved / max(distances.min(), moved))
        return _Group(self.unit * value, len(members), basis, tilt)

    def _inseparable(self) -> list[list[int]]:
        """Join neighbours whose midpoint is an eigenvalue of some matrix within `error` of B."""
        close, gaps, error = np.triu(self.close, 1), self.gaps, self.error
        groups, T = DisjointSet(range(len(gaps))), None
        tree = minimum_spanning_tree(np.triu(1 + gaps / (error or 1), 1)) if close.any() else close
        for i, j in zip(*tree.nonzero(), strict=True):
            if not self.close[i, j]:
                continue
            if gaps[i, j] > error:
                T = linalg.schur(self.B, output="complex")[0] if T is None else T
                shifted = T - (self.values[i] + self.values[j]) / 2 * np.eye(len(T))
                if linalg.lapack.ztrcon(shifted)[0] * np.linalg.norm(shifted, 1) > error:
                    continue
            groups.merge(i, j)
        return [sorted(group) for group in groups.subsets()]


def _eigenvectors(B: Array, value: complex, guesses: Array, error: float) -> Array:
    """An orthonormal basis for the null space of B − value · I, of at most as many columns."""
    count = guesses.shape[1]
    if np.isrealobj(B) and not isinstance(value, complex):
        guesses = np.hstack([guesses.real, guesses.imag])
    Q = np.linalg.svd(guesses, full_matrices=False)[0][:, :count]
    if np.linalg.norm(B @ Q - value * Q, 2) <= error:
        return Q  # an SVD of B for each repeated eigenvalue would take time n⁴ in all
    _, s, Vh = np.linalg.svd(B - value * np.eye(len(B)))
    return Vh[-min(max(int(np.sum(s <= error)), 1), count) :].conj().T


def _signed(basis: Array, *, rescale: bool = False) -> Array:
    """Columns of length 1 whose first entry of at least half the largest size is positive."""
    sizes = np.abs(basis)
    leading = (sizes + sizes >= np.maximum.reduce(sizes)).argmax(0)
    signs = np.sign(basis[leading, np.arange(len(leading))])
    return basis / (signs * lengths(sizes) if rescale else signs)
