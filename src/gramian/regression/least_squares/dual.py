"""Solve in the space of the rows, when there are more columns than rows.

With A and y centred and weighted, w = Aᵀa where (AAᵀ + αI) a = y. Such a w has no part that the
rows cannot see, so it is the solution of least norm.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.moments import row_gram
from gramian.core.products import back_project, column_means, project
from gramian.regression.least_squares.evidence import NEGLIGIBLE, TOLERANCE, certify, relative_error
from gramian.regression.least_squares.problem import Problem, Solution, norms, ratio
from gramian.regression.least_squares.triangular import (
    GRAM_CONDITION,
    equilibrated_cholesky,
    invert,
)

MAX_STEPS = 4


@dataclass(frozen=True, eq=False)
class RowFactor:
    """(AAᵀ + αI + padding·uuᵀ)⁻¹, as W Wᵀ / scale·scaleᵀ on the rows taken in `order`.

    Centring leaves AAᵀ singular along the unit vector u ∝ √weights; the padding fills that in.
    """

    mean: Array | None
    order: Array
    scale: Array
    W: Array
    padding: float
    norm: float
    condition: float
    offset_ratio: float
    route: str = "row gram"

    @property
    def rank(self) -> int:
        return len(self.W) - (self.mean is not None)

    def solve(self, B: Array) -> Array:
        out = np.empty_like(B)
        out[self.order] = self.W @ (self.W.T @ (B / self.scale[:, None])[self.order])
        return out / self.scale[:, None]

    def singular_values(self) -> Array:
        values = linalg.svdvals(linalg.solve_triangular(self.W, np.diag(self.scale[self.order])))
        if self.mean is None:
            return values
        return np.delete(values, np.abs(values**2 - self.padding).argmin())


def _root_weights(problem: Problem) -> Array:
    return np.ones(len(problem.Y)) if problem.weights is None else np.sqrt(problem.weights)


def gram_of_rows(problem: Problem) -> tuple[Array | None, Array]:
    """The column means, if they are taken out, and AAᵀ."""
    X, weights, mean = problem.X, problem.weights, None
    if problem.fit_intercept and issparse(X):
        mean = column_means(X, weights)
    elif problem.fit_intercept:  # among few rows, the heaviest is shift enough
        shares = _root_weights(problem) ** 2 / problem.weight
        shift = X[shares.argmax()].astype(np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            mean = shift + back_project(X, shift, shares)
    return mean, row_gram(X, mean, weights)


def factor_rows(problem: Problem, mean: Array | None, K: Array) -> RowFactor | None:
    """The fast route for wide data with positive weights, or None if it cannot vouch for itself.

    Overwrites K.
    """
    n, squared_norm = len(K), float(K.trace())
    if not 0 < squared_norm < np.inf:
        return None
    padding, offset_ratio = 0.0, 1.0
    if mean is not None:
        padding, u = squared_norm / n, _root_weights(problem) / np.sqrt(problem.weight)
        linalg.blas.dger(padding, u, u, a=K.T, overwrite_a=True)
        offset_ratio += float(norms(mean)) * (problem.weight / squared_norm) ** 0.5
    R, order, scale = equilibrated_cholesky(K, problem.alpha, pivot=False)
    if len(R) < n:
        return None
    W, condition = invert(R)
    if condition > GRAM_CONDITION or condition * offset_ratio * problem.rounding > 1e-3:
        return None
    return RowFactor(mean, order, scale, W, padding, squared_norm**0.5, condition, offset_ratio)


class DualSolver:
    def __init__(self, problem: Problem, factor: RowFactor) -> None:
        self.problem, self.factor = problem, factor
        self.root = _root_weights(problem)[:, None]
        self.y = self._centre(self.root * (problem.Y - problem.y_mean))
        self.mean = np.zeros(problem.X.shape[1]) if factor.mean is None else factor.mean

    def _centre(self, B: Array) -> Array:
        if not self.problem.fit_intercept:
            return B
        return B - self.root * (self.root.T @ B / self.problem.weight)

    def _coefficients(self, a: Array) -> Array:
        return back_project(self.problem.X, self.factor.mean, self.root * a).T

    def _residual(self, coef: Array) -> Array:
        return self.y - self._centre(self.root * project(self.problem.X, self.factor.mean, coef.T))

    def _conclude(self, coef: Array, intercept: Array, a: Array, r: Array, away: Array) -> Solution:
        """Certify by the duality gap ‖r − αa‖² + α‖w − Aᵀa‖², where `away` is ‖w − Aᵀa‖."""
        problem, factor, length, sizes = self.problem, self.factor, norms(coef), np.abs(coef)
        root_alpha = problem.alpha**0.5
        gap = np.hypot(norms(r - problem.alpha * a, axis=0), root_alpha * away)
        # ‖A‖/√n is at most the largest singular value.
        size = problem.y_spread + (factor.norm / len(r) ** 0.5 + root_alpha) * length
        slip = np.abs(problem.y_mean - coef @ self.mean - intercept)
        level = np.abs(problem.y_mean) + sizes @ np.abs(self.mean) + size / problem.weight**0.5
        parts = np.array([gap, away, slip, problem.y_size * (size > 0)])  # a constant y has w = 0
        gap, detour, slip, offsets = ratio(parts, np.array([size, length, level, size]))
        error = np.maximum(np.maximum(gap, detour**2), slip)
        rounding = problem.rounding * (factor.offset_ratio + offsets)
        drift = away + length * factor.condition * (error + 2 * rounding)
        drift += problem.rounding * factor.offset_ratio * factor.norm * norms(a, axis=0)  # of Aᵀa
        smallest = np.where(sizes > NEGLIGIBLE * length[:, None], sizes, length[:, None]).min(1)
        forward = max(map(relative_error, smallest, drift, length))
        certificate = certify(error.max(), factor.condition, forward)
        return Solution(coef, intercept, norms(r, axis=0) ** 2, certificate, factor)

    def _refine(self) -> tuple[Solution, Array]:
        a, left = np.zeros_like(self.y), self.y
        coef = np.zeros((a.shape[1], len(self.mean)))
        for _ in range(MAX_STEPS):
            step = self._centre(self.factor.solve(left))
            a, coef = a + step, coef + self._coefficients(step)
            r = self._residual(coef)
            left = r - self.problem.alpha * a
            intercept = self.problem.y_mean - coef @ self.mean
            solution = self._conclude(coef, intercept, a, r, np.zeros(len(coef)))
            if solution.certificate.value <= TOLERANCE / 1000:
                break
        return solution, a

    def solve(self) -> Solution:
        return self._refine()[0]

    def check(self, coef: Array, intercept: Array) -> Solution:
        best, a = self._refine()
        return self._conclude(coef, intercept, a, self._residual(coef), norms(coef - best.coef))
