"""Large sparse problems: LSMR on equilibrated, implicitly centred columns."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.products import column_means
from gramian.core.sparse import shift_filled
from gramian.regression.least_squares.evidence import TOLERANCE, certify, relative_error
from gramian.regression.least_squares.problem import Problem, Solution, norms, ratio

STOP = 1e-14


class IterativeSolver:
    """Solves ‖Aw − y‖² + α‖w‖² in at most `max_steps` steps for each right-hand side.

    LSMR finds the solution of least norm in the scaled columns. That is the user's least norm too
    if all columns that are tied to others share one scale, so those are found first.
    """

    def __init__(self, problem: Problem, max_steps: int) -> None:
        self.problem, self.max_steps, self.condition = problem, max_steps, 1.0
        X, weights, (n, d) = problem.X, problem.weights, problem.X.shape
        self.mean = column_means(X, weights) if problem.fit_intercept else np.zeros(d)
        self.root = np.ones(n) if weights is None else np.sqrt(weights)
        self.S, _ = shift_filled(X, self.mean, weights)
        # Taken from S itself: a trace of the mean's rounding would add a direction to A.
        self.rest = problem.fit_intercept * (self.root**2 @ self.S) / problem.weight
        self.transposed = self.S.T
        squares = self.root**2 @ self.S.power(2) - problem.weight * self.rest**2
        self.spread = np.sqrt(np.maximum(squares, 0))
        self.size = np.hypot(self.spread, np.sqrt(problem.alpha))
        self.inverse_scale = ratio(1.0 * (self.spread > 0), self.size)
        live = self.spread > 0
        if problem.is_wide and problem.alpha and live.any():
            # Scaling a column moves an eigenvalue out of the cluster at α, so only the largest are.
            least = np.quantile(self.size[live], max(0.5, 1 - n / 4 / live.sum()))
            self.inverse_scale = live / np.maximum(self.size, least)
        elif (tied := live & (True if problem.is_wide else self._probe_ties())).any():
            self.inverse_scale[tied] = 1 / np.median(self.size[tied])

    def _apply(self, v: Array) -> Array:
        w = v * self.inverse_scale
        fitted = self.root * (self.S @ w - self.rest @ w)
        return (
            np.concatenate([fitted, self.problem.alpha**0.5 * w]) if self.problem.alpha else fitted
        )

    def _apply_transposed(self, u: Array) -> Array:
        progress.report("iterating")
        r = self.root * u[: len(self.root)]
        g = self.transposed @ r - self.rest * r.sum()
        if self.problem.alpha:
            g += self.problem.alpha**0.5 * u[len(r) :]
        return g * self.inverse_scale

    def _lsmr(self, b: Array) -> Array:
        shape = len(self.root) + len(self.size) * (self.problem.alpha > 0), len(self.size)
        A = LinearOperator(shape, self._apply, self._apply_transposed, dtype=np.float64)
        b = np.pad(b, (0, shape[0] - len(b)))
        v, *_, condition, _ = lsmr(A, b, atol=STOP, btol=STOP, conlim=0, maxiter=self.max_steps)
        self.condition = max(self.condition, condition)
        return v

    def _probe_ties(self) -> Array | bool:
        """A random vector is recovered from its image except on the columns that are tied."""
        if self.problem.alpha:
            return False
        v = np.random.default_rng(0).normal(size=len(self.size))
        return np.abs(self._lsmr(self._apply(v)) - v) > 1e-9

    def _conclude(self, coef: Array, intercept: Array, detour: Array) -> Solution:
        """Either ‖Aᵀr‖ / ‖A‖‖r‖ or ‖r‖ / (‖A‖‖w‖ + ‖y‖) bounds the backward error; ‖A‖ is ‖A‖_F."""
        problem, d = self.problem, len(self.size)
        slope, level, rss = problem.gradient(self.mean, self.spread, coef, intercept)
        residual = np.hypot(np.sqrt(np.abs(rss)), np.sqrt(problem.alpha) * norms(coef))
        terms = coef * self.size
        whole = problem.y_spread + norms(terms)
        tilt = norms(ratio(slope, self.size)) / np.sqrt(d)
        # However small the residual, the columns explain no more of it than condition × tilt.
        floor = whole / max(self.condition, 100)
        error = np.minimum(ratio(tilt, np.maximum(residual, floor)), ratio(residual, whole))
        offsets = np.abs(problem.y_mean) + norms(coef * self.mean) + whole / np.sqrt(problem.weight)
        error = np.max([error, ratio(np.abs(level), offsets), detour**2], axis=0)
        rounding = error + problem.rounding * ratio(offsets * np.sqrt(problem.weight), whole)
        drift = np.sqrt(d) * self.condition * rounding * (whole + self.condition * residual)
        # The drift is known only in norm, and of thousands of terms some are always tiny.
        forward = max(map(relative_error, norms(terms), drift, whole))
        certificate = certify(error.max(), self.condition, forward)
        return Solution(coef, intercept, rss, certificate, None)

    def solve(self) -> Solution:
        problem = self.problem
        targets = (self.root[:, None] * (problem.Y - problem.y_mean)).T
        coef = np.array([self._lsmr(y) for y in targets]) * self.inverse_scale
        return self._conclude(coef, problem.y_mean - coef @ self.mean, np.zeros(len(coef)))

    def check(self, coef: Array, intercept: Array) -> Solution:
        found = self._conclude(coef, intercept, np.zeros(len(coef)))
        if self.problem.alpha or found.certificate.value > TOLERANCE:
            return found
        shortest = self.solve().coef
        return self._conclude(coef, intercept, ratio(norms(coef - shortest), norms(shortest)))
