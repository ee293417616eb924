"""Every solution of a linear system, or of a least-squares problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.linalg.dependence import Dependence
from gramian.linalg.inputs import as_matrix, as_vectors, precision
from gramian.linalg.scaling import lengths
from gramian.linalg.subspace import Subspace, null_space_of
from gramian.linalg.triangular import graded_qr, gram_root, substitute

_CANCELLATION = 2**10  # a b computed as Ax was rounded at the size of its terms, not its own
_GRAM_PAYS, _GRAM_CONDITION = 2000, 3e4  # from this many entries, and up to this condition number


@dataclass(frozen=True, eq=False)
class SolutionSet:
    """The set x + kernel, or the empty set.

    Attributes:
        verdict: How many solutions there are.
        rank: The rank of A.
        consistent: Whether Ax = b holds to rounding; for least squares, whether x interpolates.
    """

    verdict: Literal["none", "one", "many"]
    rank: int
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

    @property
    def condition(self) -> float:
        """The condition number of A without its units and its null space."""
        return self._found.condition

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
        allowed = (found.cut + precision(x) * found.size) * (lengths(point) + lengths(ours))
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
    unique, scaled = found.rank == matrix.shape[1], target / found.rows
    pivot_columns = found.B if unique else found.B[:, found.pivots]
    slack = (_CANCELLATION * EPS + found.level + precision(b)) * lengths(scaled)
    slack += (noise or 0) * np.sqrt(len(matrix))

    consistent = noise is not None or not target[~matrix.any(axis=1)].any()  # 0 = bᵢ in any unit
    if nearest and found.rank < len(matrix):
        weighted = pivot_columns * found.rows[:, None]
        z = _fit(weighted, target)
        missed = lengths(target - weighted @ z) / (2 * found.rows.max()) - slack
        consistent = consistent and bool(missed <= 0 or found.tilts_by(missed / lengths(scaled)))
    if consistent or not nearest:
        # Whether b is reachable is asked without the equations' units, which least squares keeps.
        exact = _fit(pivot_columns, scaled)
        missed = lengths(scaled - pivot_columns @ exact) if found.rank < len(matrix) else 0.0
        consistent = consistent and bool(missed <= found.cut * lengths(exact) + slack)
        z = exact if consistent or not nearest else z

    x = z / found.columns if unique else _shortest(found.row_basis(), z)
    count: Literal["one", "many"] = "one" if unique else "many"
    verdict = count if consistent or nearest else "none"
    residual = target - matrix @ x
    return SolutionSet(verdict, found.rank, consistent, x, residual, found)


def _fit(A: Array, b: Array) -> Array:
    """The z that minimises ‖b − Az‖, for independent columns."""
    if A.size >= _GRAM_PAYS and (root := gram_root(A, _GRAM_CONDITION)) is not None:

        def inverse(r: Array) -> Array:
            return substitute(root, substitute(root, A.conj().T @ r, adjoint=True))

        return _refined(inverse, A, b, steps=3)
    Q, R, order = graded_qr(A)
    return _refined(lambda r: substitute(R, Q.conj().T @ r)[order.argsort()], A, b)


def _shortest(V: Array, z: Array) -> Array:
    """The shortest x with Vᴴx = z, for independent columns."""
    Q, R, order = graded_qr(V)
    return _refined(lambda r: Q @ substitute(R, r[order], adjoint=True), V.conj().T, z)


def _refined(inverse: Callable[[Array], Array], A: Array, b: Array, steps: int = 1) -> Array:
    """Refinement leaves each equation with an error at its own rounding level."""
    x = inverse(b)
    for _ in range(steps):
        x = x + inverse(b - A @ x)
    return x
