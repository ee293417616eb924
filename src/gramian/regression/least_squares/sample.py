"""What a fit keeps of its data, for inference and for further rows: a factor and a few totals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.moments import r_factor
from gramian.core.summary import Summary, Tally
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.problem import Factorisation, Problem, Solution, norms
from gramian.regression.least_squares.reduced import Reduced


@dataclass(frozen=True, eq=False)
class Sample:
    """The totals of a fit, with one `rss`, `y_mean` and `y_spread` for each target."""

    factor: Factorisation | None
    alpha: float
    fit_intercept: bool
    tally: Tally
    rounding: float
    rss: Array
    y_mean: Array
    y_spread: Array
    merged: Summary | None

    @classmethod
    def of(cls, problem: Problem, solution: Solution) -> Self:
        totals = problem.tally, problem.rounding, solution.rss, problem.y_mean, problem.y_spread
        merged = problem.summary if isinstance(problem, Reduced) else None
        return cls(solution.factor, problem.alpha, problem.fit_intercept, *totals, merged)

    def summary(self, coef: Array) -> Summary | None:
        """The summary of [X, Y], if it was kept or the factor and the solution imply it.

        In an implied one, each target has the right products with itself and with X.
        """
        if self.merged or not isinstance(factor := self.factor, Factor):
            return self.merged
        R, unexplained = factor.root(), np.sqrt(self.rss)
        explained = R @ coef.T
        if self.alpha:  # take αI out of RᵀR, and leave Rᵀ·explained as it is
            L = factor.coefficients(np.eye(factor.rank))
            share, Q = np.linalg.eigh(np.eye(factor.rank) - self.alpha * L @ L.T)
            root = np.sqrt(np.maximum(share, EPS))[:, None]
            R, explained = root * (Q.T @ R), Q.T @ explained / root
            unexplained = np.sqrt(np.maximum(self.y_spread**2 - norms(explained, axis=0) ** 2, 0))
        stack = np.block([[R, explained], [0 * coef, np.diag(unexplained)]])
        mean = np.r_[factor.mean, self.y_mean]
        return Summary(self.tally, mean, np.zeros(len(mean)), r_factor(stack), self.rounding)
