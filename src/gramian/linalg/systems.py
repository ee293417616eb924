"""Every solution of a linear system, or of a least-squares problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.linalg.dependence import Dependence, clear_condition
from gramian.linalg.inputs import as_matrix, as_vectors, precision
from gramian.linalg.lapack import SMALL, one_thread, routine, svd
from gramian.linalg.scaling import alike, lengths, rounding_level
from gramian.linalg.subspace import Subspace, null_space_of
from gramian.linalg.triangular import graded_qr, gram_root, gram_solve, substitute

_CANCELLATION = 2**10  # a b computed as Ax was rounded at the size of its terms, not its own
_MANY_ENTRIES = 2000  # from which three steps of refinement cost less than a QR factorisation


class _System:
    """Ax = b, to be solved exactly or as `nearest` as can be."""

    def __init__(self, A: ArrayLike, b: ArrayLike, noise: float | None, nearest: bool) -> None:
        self.A = as_matrix(A)
        self.b = as_vectors(b, len(self.A), "b", several=False)
        self.precision, self.b_precision = precision(A), precision(b)
        self.noise, self.nearest = noise, nearest

    def solutions(self) -> "SolutionSet":
        """By the cheapest route that vouches for its answer."""
        (m, n), x = self.A.shape, None
        if self.noise is None and m == n > 0:
            x = _by_lu(self.A, self.b, self.precision)
        elif self.noise is None and m > n and self.nearest:
            x = _by_gram(self.A, self.b, clear_condition(self.A, self.precision))
        rank = self.found.rank if x is None else n
        solvable = self.nearest or rank == m
        if x is None and solvable:
            x = _by_svd(self.A, self.b, self.found)
        if x is None:
            x, solvable = self.judged[0], solvable or self.judged[1]
        verdict: Any = "none" if not solvable else "many" if rank < n else "one"
        return SolutionSet(verdict, rank, x, self.b - self.A.dot(x), self)

    @cached_property
    def found(self) -> Dependence:
        return Dependence.of_matrix(self.A, self.precision, self.noise)

    @cached_property
    def judged(self) -> tuple[Array, bool]:
        """The shortest solution for any rank and units, and whether Ax = b holds there."""
        A, b, found, nearest = self.A, self.b, self.found, self.nearest
        unique, scaled = found.rank == A.shape[1], b / found.rows
        pivot_columns = found.B if unique else found.B.take(found.pivots, 1)
        slack = (_CANCELLATION * EPS + found.level + self.b_precision) * lengths(scaled)
        slack += (self.noise or 0) * len(A) ** 0.5

        consistent = True
        if nearest and found.rank < len(A):
            weighted = pivot_columns * found.rows[:, None]
            z = _fit(weighted, b)
            missed = lengths(b - weighted.dot(z)) / (2 * found.rows.max()) - slack
            consistent = bool(missed <= 0 or found.tilts_by(missed / lengths(scaled)))
        if consistent and self.noise is None:
            consistent = not b[~A.any(axis=1)].any()  # 0 = bᵢ in any unit
        if consistent or not nearest:
            # Whether b is reachable is asked without the equations' units, unlike least squares.
            exact = _fit(pivot_columns, scaled)
            missed = lengths(scaled - pivot_columns.dot(exact)) if found.rank < len(A) else 0.0
            consistent = consistent and bool(missed <= found.cut * lengths(exact) + slack)
            z = exact if consistent or not nearest else z
        return z / found.columns if unique else _shortest(found.row_basis(), z), consistent


@dataclass(frozen=True, eq=False)
class SolutionSet:
    """The set x + kernel, or the empty set.

    Attributes:
        verdict: How many solutions there are.
        rank: The rank of A.
    """

    verdict: Literal["none", "one", "many"]
    rank: int
    _x: Array = field(repr=False)
    _residual: Array = field(repr=False)
    _system: _System = field(repr=False)

    @property
    def consistent(self) -> bool:
        """Whether Ax = b holds to rounding; for least squares, whether x interpolates."""
        return self.rank == len(self._residual) or self._system.judged[1]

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
        return self._system.found.condition

    @cached_property
    def kernel(self) -> Subspace:
        """The null space of A: the directions in which a solution can move."""
        return null_space_of(self._system.found)

    def at(self, weights: ArrayLike) -> Array:
        """The solution x + kernel.basis @ weights."""
        weights = as_vectors(weights, self.kernel.dim, "weights", several=False)
        return self.x + self.kernel.basis @ weights

    def __contains__(self, x: ArrayLike) -> bool:
        found = self._system.found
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
    return _System(A, b, noise, nearest=False).solutions()


def least_squares(A: ArrayLike, b: ArrayLike, *, noise: float | None = None) -> SolutionSet:
    """All x that minimise ‖b − Ax‖: one if the columns of A are independent, otherwise many."""
    return _System(A, b, noise, nearest=True).solutions()


def _by_lu(A: Array, b: Array, precision: float) -> Array | None:
    """A⁻¹b, if A is far from singular and each equation holds at its own rounding level."""
    with one_thread(A.size):
        *_, x, rcond, _, backward_errors, failed = routine("gesvx", A, b)(A, b)
    sure = not failed and rcond > 1e4 * len(A) * rounding_level(len(A), precision)
    return x[:, 0] if sure and backward_errors[0] <= rounding_level(len(A)) else None


def _by_gram(A: Array, b: Array, condition: float = 1 / EPS) -> Array | None:
    """The fit by the normal equations, if refinement is sure to recover the digits they lose."""
    reach, steps = (3e4, 3) if A.size >= _MANY_ENTRIES else (300, 1)
    if not 1e-100 < lengths(b) < 1e100 or (R := gram_root(A, min(condition, reach))) is None:
        return None
    adjoint = A.conj().T
    return _refined(lambda r: gram_solve(R, adjoint.dot(r)), A, b, steps)


def _by_svd(A: Array, b: Array, found: Dependence) -> Array | None:
    """A⁺b for a small A with no zeros to respect, like columns, and a wide gap at its rank."""
    rank = found.rank
    if not (rank and np.count_nonzero(A) == A.size <= SMALL and alike(found.columns, 16)):
        return None
    U, s, Vh = svd(A)
    if s[rank - 1] < max(1e-2 * s[0], 1e-100):
        return None
    if rank < len(s) and s[rank] > rounding_level(A.size) * s[0]:
        return None
    inverse = (U[:, :rank] / s[:rank]).dot(Vh[:rank]).conj().T
    return _refined(inverse.dot, A, b)


def _fit(A: Array, b: Array) -> Array:
    """The z that minimises ‖b − Az‖, for independent columns."""
    if (z := _by_gram(A, b)) is not None:
        return z
    Q, R, order = graded_qr(A)
    return _refined(lambda r: substitute(R, Q.conj().T @ r)[order.argsort()], A, b)


def _shortest(V: Array, z: Array) -> Array:
    """The shortest x with Vᴴx = z, for independent columns."""
    Q, R, order = graded_qr(V)
    return _refined(lambda r: Q.dot(substitute(R, r[order], adjoint=True)), V.conj().T, z)


def _refined(inverse: Callable[[Array], Array], A: Array, b: Array, steps: int = 1) -> Array:
    """Refinement leaves each equation with an error at its own rounding level."""
    x = inverse(b)
    for _ in range(steps):
        x = x + inverse(b - A.dot(x))
    return x
