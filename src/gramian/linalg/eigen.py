"""Eigenspaces with their multiplicities, and whether they fill the space."""

import math
import operator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import minimum_spanning_tree

from gramian.core.arrays import Array
from gramian.linalg.definite import asymmetry
from gramian.linalg.dependence import rank
from gramian.linalg.inputs import as_matrix, precision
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
        eigenspaces: One for each distinct eigenvalue, in that order.
        orthogonal: Whether A is symmetric (Hermitian), so that P⁻¹ = Pᴴ.
    """

    values: Array
    eigenspaces: tuple[Eigenspace, ...] = field(repr=False)
    orthogonal: bool
    _A: Array = field(repr=False)

    @property
    def defective(self) -> bool:
        return any(e.geometric_multiplicity < e.algebraic_multiplicity for e in self.eigenspaces)

    @property
    def P(self) -> Array:
        """Eigenvectors of length 1, as columns."""
        for e in self.eigenspaces:
            if e.geometric_multiplicity < e.algebraic_multiplicity:
                raise np.linalg.LinAlgError(
                    f"A is defective: the eigenvalue {e.value:.6g} occurs "
                    f"{e.algebraic_multiplicity} times, but its eigenspace has dimension "
                    f"{e.geometric_multiplicity}. Use scipy.linalg.schur or matrix_power instead."
                )
        return np.hstack([e.space.basis for e in self.eigenspaces])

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
    hermitian = bool(asymmetry(matrix).max() <= level)
    groups = (_hermitian_groups if hermitian else _general_groups)(matrix, level)
    groups.sort(key=lambda group: (-group.value.real, -group.value.imag))
    spaces = tuple(
        Eigenspace(value, len(repeats), Subspace.from_basis(basis, tilt))
        for value, repeats, basis, tilt in groups
    )
    values = np.concatenate([group.repeats for group in groups])
    return Diagonalization(values, spaces, hermitian, matrix)


class _Group(NamedTuple):
    """Eigenvalues that count as one, with their eigenvectors and the angle these may be off by."""

    value: complex
    repeats: Array
    basis: Array
    tilt: float


def _hermitian_groups(A: Array, level: float) -> list[_Group]:
    values, vectors = np.linalg.eigh(A)
    values, vectors = values[::-1], _signed(vectors[:, ::-1])
    error = level * float(lengths(values))
    listed = [math.inf, *values.tolist(), -math.inf]
    edges = [i for i in range(len(A) + 1) if listed[i] - listed[i + 1] > error]
    groups = []
    for start, stop in pairwise(edges):
        value = sum(listed[start + 1 : stop + 1]) / (stop - start)
        tilt = error / min(listed[start] - value, value - listed[stop + 1])
        groups.append(_Group(value, values[start:stop], vectors[:, start:stop], tilt))
    return groups


def _general_groups(A: Array, level: float) -> list[_Group]:
    B, _, _, units, _ = linalg.get_lapack_funcs("gebal", (A,))(A, scale=True, permute=False)
    unit = float(unit_of(largest(B)))
    B = B / unit
    size = float(np.linalg.norm(B))
    error = 4 * level * size
    values, left, right = linalg.eig(B, left=True, check_finite=False)
    with np.errstate(divide="ignore", over="ignore"):
        reach = error / np.abs(np.sum(left.conj() * right, axis=0))  # first-order movement
    gaps, vectors, groups = np.abs(values[:, None] - values), _signed(units[:, None] * right), []
    for members in _inseparable(B, values, gaps, reach, error):
        value, basis = complex(values[members].sum()) / len(members), vectors[:, members]
        if np.isrealobj(A) and abs(value.imag) <= error:
            value, basis = value.real, basis.real
        if len(members) > 1:
            spread = min(float(largest(values[members] - value)), math.sqrt(level) * size)
            basis = _eigenvectors(B, value, right[:, members], error + spread)
            basis = _signed(units[:, None] * basis)
        distances = np.abs(values - value)
        distances[members] = np.inf
        moved = min(reach[members].max(), math.sqrt(level) * size)
        tilt = level + (moved and moved / max(distances.min(), moved))
        groups.append(_Group(unit * value, np.full(len(members), unit * value), basis, tilt))
    return groups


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


def _inseparable(B: Array, values: Array, gaps: Array, reach: Array, error: float) -> list[list]:
    """Join neighbours whose midpoint is an eigenvalue of some matrix within `error` of B."""
    close = np.triu(gaps <= len(B) * (reach[:, None] + reach), 1)
    groups, T = DisjointSet(range(len(B))), None
    tree = minimum_spanning_tree(np.triu(1 + gaps / (error or 1), 1)) if close.any() else close
    for i, j in zip(*tree.nonzero(), strict=True):
        if not (close[i, j] or close[j, i]):
            continue
        if gaps[i, j] > error:
            T = linalg.schur(B, output="complex")[0] if T is None else T
            shifted = T - (values[i] + values[j]) / 2 * np.eye(len(T))
            if linalg.lapack.ztrcon(shifted)[0] * np.linalg.norm(shifted, 1) > error:
                continue
        groups.merge(i, j)
    return [sorted(group) for group in groups.subsets()]


def _signed(basis: Array) -> Array:
    """Columns of length 1 whose first entry of at least half the largest size is positive."""
    leading = np.argmax(np.abs(basis) >= largest(basis, axis=0) / 2, axis=0)
    return basis / np.sign(basis[leading, np.arange(basis.shape[1])]) / lengths(basis)
