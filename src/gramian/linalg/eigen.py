"""Eigenspaces with their multiplicities, and whether they fill the space."""

import math
import operator
from dataclasses import dataclass, field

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
    groups.sort(key=lambda group: (-group[0].mean().real, -group[0].mean().imag))
    spaces = tuple(
        Eigenspace(values.mean().item(), len(values), Subspace.from_basis(_signed(basis), tilt))
        for values, basis, tilt in groups
    )
    values = np.concatenate([group[0] for group in groups])
    return Diagonalization(values, spaces, hermitian, matrix)


_Group = tuple[Array, Array, float]  # eigenvalues that count as one, their basis, and its tilt


def _hermitian_groups(A: Array, level: float) -> list[_Group]:
    values, vectors = np.linalg.eigh(A)
    values, vectors = values[::-1], vectors[:, ::-1]
    error = level * float(lengths(values))
    groups = np.split(np.arange(len(A)), 1 + np.flatnonzero(-np.diff(values) > error))
    return [(values[g], vectors[:, g], _tilt(values, g, error)) for g in groups]


def _general_groups(A: Array, level: float) -> list[_Group]:
    B, _, _, units, _ = linalg.get_lapack_funcs("gebal", (A,))(A, scale=True, permute=False)
    unit = float(unit_of(largest(B)))
    B = B / unit
    size = float(np.linalg.norm(B))
    error = 4 * level * size
    values, left, right = linalg.eig(B, left=True)
    with np.errstate(divide="ignore", over="ignore"):
        reach = error / np.abs(np.sum(left.conj() * right, axis=0))  # first-order movement
    groups = []
    for members in _inseparable(B, values, reach, error):
        value, basis = values[members].mean(), right[:, members]
        if np.isrealobj(A) and abs(value.imag) <= error:
            value, basis = value.real, basis.real
        if len(members) > 1:
            spread = min(float(largest(values[members] - value)), math.sqrt(level) * size)
            _, s, Vh = np.linalg.svd(B - value * np.eye(len(B)))
            nullity = min(max(int(np.sum(s <= error + spread)), 1), len(members))
            basis = Vh[-nullity:].conj().T
        moved = min(reach[members].max(), math.sqrt(level) * size)
        tilt = _tilt(values, members, moved) + level
        groups.append((np.full(len(members), unit * value), units[:, None] * basis, tilt))
    return groups


def _inseparable(B: Array, values: Array, reach: Array, error: float) -> list[Array]:
    """Join neighbours whose midpoint is an eigenvalue of some matrix within `error` of B."""
    gaps = np.abs(values[:, None] - values)
    groups, T = DisjointSet(range(len(B))), None
    tree = minimum_spanning_tree(np.triu(1 + gaps / (error or 1), 1))
    for i, j in zip(*tree.nonzero(), strict=True):
        if gaps[i, j] > len(B) * (reach[i] + reach[j]):
            continue
        if gaps[i, j] > error:
            T = linalg.schur(B, output="complex")[0] if T is None else T
            shifted = T - (values[i] + values[j]) / 2 * np.eye(len(T))
            if linalg.lapack.ztrcon(shifted)[0] * np.linalg.norm(shifted, 1) > error:
                continue
        groups.merge(i, j)
    return [np.array(sorted(group)) for group in groups.subsets()]


def _tilt(values: Array, members: Array, error: float) -> float:
    gap = np.abs(np.delete(values, members) - values[members].mean()).min(initial=np.inf)
    return error / max(gap, error) if error else 0.0


def _signed(basis: Array) -> Array:
    """Columns of length 1 whose first entry of at least half the largest size is positive."""
    leading = np.argmax(np.abs(basis) >= largest(basis, axis=0) / 2, axis=0)
    return basis / np.sign(basis[leading, np.arange(basis.shape[1])]) / lengths(basis)
