"""Ways to solve the linear system of a Newton step, for a design A with n rows and p columns:

    Λ·dβ − Aᵀda = g,    A·dβ + da / θ = h,

where Λ ≥ 0 and θ > 0 are diagonal. A `System` is factorised for Λ and θ, and then maps g and h to
dβ and da. None is affected by the scales of the columns.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from gramian.core.arrays import EPS, Array
from gramian.core.cholesky import Triangle
from gramian.core.gram import gram
from gramian.core.jit import kernel
from gramian.core.moments import r_factor, row_gram, triangular_factor
from gramian.core.sparse import sparse_gram
from gramian.piecewise.problem import TINY

Step = Callable[[Array, Array], tuple[Array, Array]]

LARGEST_FACTOR = 6000  # the order of a dense matrix that may stand in for a sparse one
LARGEST_SMOOTH_FACTOR = 2000  # a smooth loss and a ridge bound θ and Λ, which suits iteration
THREADED_FACTOR = 900  # the order from which threads pay
HEAVY = 1e5  # a column this much heavier than the n-th would drown the others in AΛ⁻¹Aᵀ
MOST_PRODUCTS = 2000
LIFTS = (4 * EPS, 1e-14, 1e-12, 1e-9, 1e-5)


def weighted_gram(A: Any, weights: Array) -> Array:
    """Aᵀ diag(weights) A; only the lower triangle is sure to be filled."""
    if not isinstance(A, np.ndarray):
        return sparse_gram(A, weights)
    return (A.T * weights).dot(A) if A.size < TINY else gram(A, weights=weights)[: A.shape[1]]


@kernel()
def _panel(lower: Array, diagonal: Array, lift: float, first: int, stop: int) -> Array:
    """Columns of lower + diag(diagonal), from a diagonal that is made positive and lifted."""
    panel = np.empty((len(lower) - first, stop - first))
    for i in range(len(panel)):
        for j in range(stop - first):
            panel[i, j] = lower[first + i, first + j]
    for i in range(stop - first):
        total = panel[i, i] + diagonal[first + i]
        panel[i, i] = 1.0 if total <= 0 else total * (1 + lift)
    return panel


def inverse(lower: Array, diagonal: Array) -> Callable[[Array], Array]:
    """The inverse of a semidefinite matrix plus a diagonal, raised by rounding if need be."""
    order, lower = len(lower), np.ascontiguousarray(lower)
    if not order:
        return lambda rhs: rhs

    def panel(lift: float, columns: slice) -> Array:
        return _panel(lower, diagonal, lift, columns.start, min(columns.stop, order)).T

    for lift in LIFTS:
        if order > THREADED_FACTOR:
            with suppress(np.linalg.LinAlgError):
                return Triangle.of(order, partial(panel, lift)).solve
            continue
        R, failed = lapack.dpotrf(panel(lift, slice(0, order)), overwrite_a=True, clean=False)
        if not failed:
            return lambda rhs: lapack.dpotrs(R, rhs)[0]
    return lambda rhs: np.full_like(rhs, np.nan)


class System:
    """The p × p normal equations, for tall designs."""

    exact = True

    def __init__(self, A: Any) -> None:
        self.A, self.At = A, A.T

    @cached_property
    def squares(self) -> Any:
        return (self.A * self.A).T

    def factorise(self, curvature: Array, theta: Array) -> Step:
        solve = self._normal_inverse(curvature, theta)

        def step(g: Array, h: Array) -> tuple[Array, Array]:
            change = solve(g + self.At @ (theta * h))
            return change, theta * (h - self.A @ change)

        return step

    def _normal_inverse(self, curvature: Array, theta: Array) -> Callable[[Array], Array]:
        return inverse(weighted_gram(self.A, theta), curvature)


class OrthogonalSystem(System):
    """The normal equations factorised by QR: slower, but the condition number is not squared."""

    def _normal_inverse(self, curvature: Array, theta: Array) -> Callable[[Array], Array]:
        R = triangular_factor(self.A, None, theta)
        lift = curvature + 1e-26 * (R * R).sum(axis=0)
        R = r_factor(np.vstack([R, np.diag(np.sqrt(np.where(lift > 0, lift, 1.0)))]))
        return lambda rhs: lapack.dpotrs(R, rhs)[0]


class IterativeSystem(System):
    """Conjugate gradients on the normal equations, for sparse designs too large to factorise."""

    exact = False

    def _normal_inverse(self, curvature: Array, theta: Array) -> Callable[[Array], Array]:
        diagonal = self.squares @ theta + curvature
        diagonal[diagonal <= 0] = 1.0
        root, shape = np.sqrt(diagonal), (len(diagonal),) * 2

        def product(x: Array) -> Array:
            x = x / root
            return (curvature * x + self.At @ (theta * (self.A @ x))) / root

        M = sparse.linalg.LinearOperator(shape, product, dtype=np.float64)
        return lambda g: sparse.linalg.cg(M, g / root, rtol=1e-10, maxiter=MOST_PRODUCTS)[0] / root


class RowSystem(System):
    """The n × n form, for wide designs. Unpenalised and heavy columns go in a Schur complement."""

    def __init__(self, A: Any) -> None:
        super().__init__(A)
        self.norms = np.asarray((A * A).sum(axis=0))
        self.curvature = np.empty(0)

    def _split(self, curvature: Array) -> None:
        n, weight = self.A.shape[0], np.where(curvature > 0, self.norms / curvature, np.inf)
        rank = min(n, np.count_nonzero(weight) - 1)
        limit = HEAVY * np.sort(weight)[-1 - rank]
        self.heavy = np.flatnonzero((weight > limit) | (curvature == 0))
        self.curvature, self.give = curvature, 1 / curvature
        self.give[self.heavy] = 0
        B, self.H = self.A * np.sqrt(self.give), self.A[:, self.heavy]
        if sparse.issparse(B):
            B, self.H = B.tocsr(), self.H.toarray()
            B.eliminate_zeros()
        self.K = row_gram(B, None)

    def factorise(self, curvature: Array, theta: Array) -> Step:
        if not np.array_equal(curvature, self.curvature):
            self._split(curvature)
        heavy, give, H = self.heavy, self.give, self.H
        solve_rows = inverse(self.K, 1 / theta)
        G = solve_rows(H) if len(heavy) else H
        solve_heavy = inverse(H.T @ G, curvature[heavy])

        def step(g: Array, h: Array) -> tuple[Array, Array]:
            q = solve_rows(h - self.A @ (give * g))
            heavy_change = solve_heavy(g[heavy] + q @ H)
            da = q - G @ heavy_change
            change = give * (g + self.At @ da)
            change[heavy] = heavy_change
            return change, da

        return step


def choose_system(A: Any, penalised: bool, smooth: bool, careful: bool) -> System:
    n, p = A.shape
    if careful:
        return OrthogonalSystem(A)
    largest = LARGEST_SMOOTH_FACTOR if smooth else LARGEST_FACTOR
    by_rows = penalised and p > 1.3 * n + 20
    if sparse.issparse(A) and (n if by_rows else p) > largest:
        return IterativeSystem(A)
    return RowSystem(A) if by_rows else System(A)
