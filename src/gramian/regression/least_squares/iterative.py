"""Large sparse problems: LSMR on equilibrated, implicitly centred columns."""

from threading import Event

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.products import column_means
from gramian.core.sparse import compressed, shift_filled
from gramian.core.threads import parallel_map
from gramian.regression.least_squares.evidence import TOLERANCE, certify, relative_error
from gramian.regression.least_squares.lsmr import Operator, lsmr
from gramian.regression.least_squares.problem import Problem, Solution, norms, ratio


class IterativeSolver:
    """Solves ‖Aw − y‖² + α‖w‖² in at most `max_steps` steps for each right-hand side.

    LSMR finds the solution of least norm in the scaled columns. That is the user's least norm too
    if all columns that are tied to others share one scale, so those are found first.
    """

    def __init__(self, problem: Problem, max_steps: int) -> None:
        self.problem, self.max_steps, self.condition = problem, max_steps, 1.0
        X, weights, (n, d) = problem.X, problem.weights, problem.X.shape
        self.mean = column_means(X, weights) if problem.fit_intercept else np.zeros(d)
        self.root = np.ones(n) if weights is None else np.sqrt(weights, dtype=np.float64)
        self.S, _ = shift_filled(X, self.mean, weights)
        # Taken from S itself: a trace of the mean's rounding would add a direction to A.
        self.rest = problem.fit_intercept * (self.root**2 @ self.S) / problem.weight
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

    def _lsmr(self, targets: Array) -> Array:
        """The solution in the scaled columns, for each row of `targets`."""
        damping, scale = self.problem.alpha**0.5, self.inverse_scale
        A = Operator(compressed(self.S), self.root, frozen(self.rest), damping, scale)
        abandoned = Event()
        try:
            found = parallel_map(lambda b: lsmr(A, b, self.max_steps, abandoned), list(targets))
        finally:
            abandoned.set()  # after Ctrl-C, other threads are still at work
        self.condition = max(self.condition, *(condition for _, condition in found))
        return np.array([v for v, _ in found])

    def _probe_ties(self) -> Array | bool:
        """A random vector is recovered from its image except on the columns that are tied."""
        if self.problem.alpha:
            return False
        v = np.random.default_rng(0).normal(size=len(self.size))
        w = v * self.inverse_scale
        return np.abs(self._lsmr(self.root * (self.S @ w - self.rest @ w)[None])[0] - v) > 1e-9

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
        coef = self._lsmr(targets) * self.inverse_scale
        return self._conclude(coef, problem.y_mean - coef @ self.mean, np.zeros(len(coef)))

    def check(self, coef: Array, intercept: Array) -> Solution:
        found = self._conclude(coef, intercept, np.zeros(len(coef)))
        if self.problem.alpha or found.certificate.value > TOLERANCE:
            return found
        shortest = self.solve().coef
        return self._conclude(coef, intercept, ratio(norms(coef - shortest), norms(shortest)))
