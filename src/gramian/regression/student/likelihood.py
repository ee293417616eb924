"""Maximum likelihood for y = x·w + b + σ·t, where t has ν degrees of freedom.

Weighted least squares, with weight 1 / (ν + z²) for z = residual / σ, gives a safe step in (w, b)
and the certificate. Between such steps, Newton's method does most of the work.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from scipy.sparse import issparse

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.blocks import for_rows
from gramian.core.certificate import Certificate
from gramian.core.products import project
from gramian.regression.least_squares import Problem, Solution, solve_least_squares
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.problem import norms
from gramian.regression.least_squares.triangular import row_norms
from gramian.regression.student.newton import Descent

GAUSSIAN_DF = 1000.0  # as good as infinite
TINY = 1e-300  # the least σ, for residuals that are all 0
NEWTON_STEPS = 15  # between two steps of weighted least squares
DENSE_ENTRIES = 1e7  # of a dense basis for the columns of a sparse X


@dataclass(frozen=True, eq=False)
class Fit:
    coef: Array
    intercept: float
    scale: float
    df: float


@dataclass(frozen=True, eq=False)
class Examination:
    """What a pass over the data says of a fit.

    `step` solves least squares of this total `weight`. Residuals below `rounding` count as 0.
    """

    step: Solution
    weight: float
    rounding: float
    log_likelihood: float
    certificate: Certificate


class Likelihood:
    """`df` is ν, or None to estimate it."""

    def __init__(self, problem: Problem, df: float | None, tolerance: float) -> None:
        self.problem, self.tolerance, self.y = problem, tolerance, problem.Y[:, 0]
        self.weights = np.ones(len(self.y)) if problem.weights is None else problem.weights
        self.share = self.weights / problem.weight
        # Wild values would throw the start so far that the way back took hundreds of steps.
        middle = self._median(self.y)
        spread = self._median(np.abs(self.y - middle))
        reach, self.typical = 1000 * spread or np.inf, abs(middle) + spread
        tame = np.clip(problem.Y, middle - reach, middle + reach)
        self.tamed = replace(problem, Y=tame)
        self.start = solve_least_squares(self.tamed)
        # Below k / (n − k), passing through k rows as σ → 0 would have unbounded likelihood.
        k = (self.start.factor.rank if self.start.factor else problem.X.shape[1]) + 1
        spare = max(problem.tally.observations - k, EPS)
        least = min(max(1.0, 2 * k / spare), GAUSSIAN_DF)
        self.df_range = (df, df) if df else (least, GAUSSIAN_DF)

    def _median(self, values: Array) -> float:
        if (weights := self.problem.weights) is None:  # the same, at a tenth of the cost
            return float(np.partition(values, middle := (len(values) - 1) // 2)[middle])
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    def _residuals(self, fit: Fit) -> Array:
        return self.y - fit.intercept - project(self.problem.X, None, fit.coef)

    def _descent(self, fit: Fit, r: Array, floor: float, T: Array | None = None) -> Descent:
        """By default, over the noise alone."""
        low, high = np.array([[np.log(floor), np.inf], [1 / df for df in self.df_range[::-1]]]).T
        T = np.empty((len(r), 0)) if T is None else T
        return Descent(r, T, self.share, max(fit.scale, floor), low, high)

    def _with_noise(self, fit: Fit, x: Array) -> Fit:
        df = min(max(1 / x[1], self.df_range[0]), self.df_range[1])
        return Fit(fit.coef, fit.intercept, float(np.exp(x[0])), float(df))

    def examine(self, fit: Fit) -> Examination:
        r = self._residuals(fit)
        with np.errstate(over="ignore"):
            pull = self.weights / (1 + np.minimum(np.abs(r) / fit.scale, 1e100) ** 2 / fit.df)
        step = solve_least_squares(replace(self.problem, Y=r[:, None], weights=pull))
        root = np.sqrt(pull / pull.sum())
        fitted = project(self.problem.X, None, step.coef[0]) + step.intercept[0]
        terms = abs(fit.intercept) + norms(root * self.y)
        if isinstance(factor := step.factor, Factor):
            terms += np.abs(fit.coef) @ (np.abs(factor.mean) + factor.spread / np.sqrt(pull.sum()))
        else:
            terms += norms(root * (abs(self.problem.X) @ np.abs(fit.coef)))
        rounding = max(8 * EPS * float(terms), TINY)
        noise, x = self._descent(fit, r, TINY), np.array([np.log(fit.scale), 1 / fit.df])
        loss, gradient, _ = noise.shape(x)
        along_tail = x[1] - noise.bounded(x - gradient)[1]
        score = np.max([norms(root * fitted) / fit.scale, abs(gradient[0]), abs(along_tail)])
        certificate = Certificate(
            "scaled gradient of the likelihood",
            np.maximum(score - 10 * rounding / fit.scale, 0),
            self.tolerance,
            "The fit is not a stationary point. Raise max_iter, or fix df.",
        )
        certificate = certificate if step.certificate.ok else step.certificate
        return Examination(step, pull.sum(), rounding, -loss * self.problem.weight, certificate)

    def _starts(self) -> Iterator[Solution]:
        """Least squares, and the same on the rows near the middle of X, which outliers are not."""
        yield self.start
        if isinstance(factor := self.start.factor, Factor) and factor.rank:
            X, basis = self.problem.X, factor.coefficients(np.eye(factor.rank)).T
            reach = np.empty(len(self.y))

            def work(rows: slice) -> None:
                reach[rows] = row_norms(project(X[rows], factor.mean, basis))

            for_rows(work, len(reach), 0.1 * basis.size)
            weights = self.weights / (1 + (reach / (self._median(reach) or reach.max()) / 2) ** 8)
            yield solve_least_squares(
                replace(self.tamed, weights=np.maximum(weights, 1e-6 * self.weights))
            )

    def _begin(self, start: Solution) -> tuple[float, Fit, Solution, float]:
        """The loss from a start, its fit, the start itself, and a floor for σ."""
        r = self._residuals(fit := Fit(start.coef[0], float(start.intercept[0]), 0.0, 4.0))
        fit = replace(fit, scale=self._median(np.abs(r)))
        floor = max(8 * EPS * (abs(fit.intercept) + self.typical + fit.scale), TINY)
        x, loss, _ = self._descent(fit, r, floor).run(fit.df, 0.01, NEWTON_STEPS)
        return loss, self._with_noise(fit, x), start, floor

    def _directions(self, found: Solution, weight: float) -> tuple[Array, Array] | None:
        """Changes of (w, b), as columns, and the orthonormal changes of fitted values they make.

        They span all fits, unless that takes too much room. `found` had this total `weight`.
        """
        X, factor, lead = self.problem.X, found.factor, int(self.problem.fit_intercept)
        if not isinstance(factor, Factor) or (
            issparse(X) and len(self.y) * factor.rank > DENSE_ENTRIES
        ):
            return None
        changes = np.zeros((X.shape[1] + 1, lead + factor.rank))
        changes[:-1, lead:] = np.sqrt(weight) * factor.coefficients(np.eye(factor.rank)).T
        T = project(X, factor.mean, changes[:-1])
        changes[-1] = -factor.mean @ changes[:-1]
        changes[-1, :lead] = T[:, :lead] = 1.0
        return changes, T

    def _improve(
        self, fit: Fit, found: Solution, weight: float, floor: float, max_steps: int
    ) -> tuple[Fit, int]:
        """Newton's method, on the noise alone if the fit is exact or there are no directions."""
        directions = self._directions(found, weight) if fit.scale > 10 * floor else None
        changes, T = directions or (np.zeros((len(fit.coef) + 1, 0)), None)
        descent = self._descent(fit, self._residuals(fit), floor, T)
        x, _, steps = descent.run(fit.df, self.tolerance / 10, min(max_steps, NEWTON_STEPS))
        change = changes @ x[2:] * descent.scale
        moved = replace(
            fit, coef=fit.coef + change[:-1], intercept=float(fit.intercept + change[-1])
        )
        return self._with_noise(moved, x), 0 if T is None else steps

    def maximise(self, max_iter: int) -> tuple[Fit, Examination, int]:
        _, fit, solution, floor = min(map(self._begin, self._starts()), key=itemgetter(0))
        steps, weight = 0, self.problem.weight
        while True:
            progress.report(f"step {steps + 1}")
            fit, taken = self._improve(fit, solution, weight, floor, max_iter - steps)
            found, steps = self.examine(fit), steps + max(taken, 1)
            if found.certificate.ok or steps >= max_iter:
                return fit, found, steps
            solution, weight, floor = found.step, found.weight, found.rounding
            # Fisher scoring's length. Up to 2, it cannot lower the likelihood.
            stride = min((fit.df + 3) / (fit.df + 1), 1.8)
            intercept = fit.intercept + stride * float(solution.intercept[0])
            fit = replace(fit, coef=fit.coef + stride * solution.coef[0], intercept=intercept)
