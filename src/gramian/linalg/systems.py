"""Every solution of a linear system, or of a least-squares problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from gramian.core.arrays import EPS, Array
from gramian.linalg.dependence import Dependence
from gramian.linalg.inputs import as_matrix, as_vectors, precision
from gramian.linalg.scaling import graded_qr, lengths
from gramian.linalg.subspace import Subspace, null_space_of

_CANCELLATION = 2**10  # a b computed as Ax was rounded at the size of its terms, not its own


@dataclass(frozen=True, eq=False)
class SolutionSet:
    """The set x + kernel, or the empty set.

    Attributes:
        verdict: How many solutions there are.
        rank: The rank of A.
        condition: The condition number of A without its units and its null space.
        consistent: Whether Ax = b holds to rounding; for least squares, whether x interpolates.
    """

    verdict: Literal["none", "one", "many"]
    rank: int
    condition: float
    consistent: bool
    _x: Array = field(repr=False)
    _residual: Array = field(repr=False)
    _found: Dependence = field(repr=False)

    @property
    def x(self) -> Array:
        """The shortest solution."""
        self._require_solution()
        return self._x

    @property
    def residual(self) -> Array:
        """b − Ax, the same for every solution."""
        self._require_solution()
        return self._residual

    @cached_property
    def kernel(self) -> Subspace:
        """The null space of A: the directions in which a solution can move."""
        return null_space_of(self._found)

    def at(self, weights: ArrayLike) -> Array:
        """The solution x + kernel.basis @ weights."""
        weights = as_vectors(weights, self.kernel.dim, "weights", several=False)
        return self.x + self.kernel.basis @ weights

    def __contains__(self, x: ArrayLike) -> bool:
        found = self._found
        point = as_vectors(x, len(self._x), "x", several=False) * found.columns
        ours = self._x * found.columns
        allowed = (found.cut + precision(x) * lengths(found.s)) * (lengths(point) + lengths(ours))
        allowed += 0 if self.consistent else found.tilt * lengths(self._residual / found.rows)
        return self.verdict != "none" and bool(lengths(found.B @ (point - ours)) <= allowed)

    def _require_solution(self) -> None:
        if self.verdict == "none":
            raise np.linalg.LinAlgError(
                "Ax = b has no solution: b is not in the column space of A. "
                "least_squares(A, b) finds the x that comes nearest."
            )


def solve(A: ArrayLike, b: ArrayLike, *, noise: float | None = None) -> SolutionSet:
    """All x with Ax = b. The verdict holds in any units of the equations and the unknowns.

    `noise` is as in `rank`, and covers b too.
    """
    return _solution_set(A, b, noise, nearest=False)


def least_squares(A: ArrayLike, b: ArrayLike, *, noise: float | None = None) -> SolutionSet:
    """All x that minimise ‖b − Ax‖: one if the columns of A are independent, otherwise many."""
    return _solution_set(A, b, noise, nearest=True)


def _solution_set(A: ArrayLike, b: ArrayLike, noise: float | None, nearest: bool) -> SolutionSet:
    matrix = as_matrix(A)
    target = as_vectors(b, len(matrix), "b", several=False)
    found = Dependence.of_matrix(matrix, precision(A), noise)
    pivot_columns, scaled = found.B[:, found.pivots], target / found.rows
    slack = (_CANCELLATION * EPS + found.level + precision(b)) * lengths(scaled)
    slack += (noise or 0) * np.sqrt(len(matrix))

    consistent = noise is not None or not target[~matrix.any(axis=1)].any()  # 0 = bᵢ in any unit
    if nearest and found.rank < len(matrix):
        weighted = pivot_columns * found.rows[:, None]
        z = _fit(weighted, target)
        rounding = (found.tilt * lengths(scaled) + slack) * found.rows.max()
        consistent = consistent and bool(lengths(target - weighted @ z) <= 2 * rounding)
    if consistent or not nearest:
        # Whether b is reachable is asked without the equations' units, which least squares keeps.
        exact = _fit(pivot_columns, scaled)
        missed = lengths(scaled - pivot_columns @ exact) if found.rank < len(matrix) else 0.0
        consistent = consistent and bool(missed <= found.cut * lengths(exact) + slack)
        z = exact if consistent or not nearest else z

    unique = found.rank == matrix.shape[1]
    x = z / found.columns if unique else _shortest(found.row_basis(), z)
    count: Literal["one", "many"] = "one" if unique else "many"
    verdict = count if consistent or nearest else "none"
    residual = target - matrix @ x
    return SolutionSet(verdict, found.rank, found.condition, consistent, x, residual, found)


def _fit(A: Array, b: Array) -> Array:
    """The z that minimises ‖b − Az‖, for independent columns."""
    Q, R, order = graded_qr(A)
    return _refined(lambda r: linalg.solve_triangular(R, Q.conj().T @ r)[order.argsort()], A, b)


def _shortest(V: Array, z: Array) -> Array:
    """The shortest x with Vᴴx = z, for independent columns."""
    Q, R, order = graded_qr(V)
    return _refined(lambda r: Q @ linalg.solve_triangular(R, r[order], trans="C"), V.conj().T, z)


def _refined(inverse: Callable[[Array], Array], A: Array, b: Array) -> Array:
    """One step of refinement leaves each equation with an error at its own rounding level."""
    x = inverse(b)
    return x + inverse(b - A @ x)
