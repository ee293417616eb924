"""Maximum likelihood for y = x·w + b + σ·t, where t has ν degrees of freedom.

Steps in (w, b) are weighted least squares, with weight 1 / (ν + z²) for z = residual / σ. They
alternate with a search over σ and ν.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, digamma

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.products import project
from gramian.regression.least_squares import Problem, Solution, solve_least_squares
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.problem import norms

GAUSSIAN_DF = 1000.0  # as good as infinite


@dataclass(frozen=True, eq=False)
class Fit:
    coef: Array
    intercept: float
    scale: float
    df: float


@dataclass(frozen=True, eq=False)
class Examination:
    """What a pass over the data says of a fit. Residuals below `rounding` cannot be told from 0."""

    step: Solution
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
        reach = 1000 * self._median(np.abs(self.y - middle)) or np.inf
        tame = np.clip(problem.Y, middle - reach, middle + reach)
        self.tamed = replace(problem, Y=tame)
        self.start = solve_least_squares(self.tamed)
        # Below k / (n − k), passing through k rows as σ → 0 would have unbounded likelihood.
        k = (self.start.factor.rank if self.start.factor else problem.X.shape[1]) + 1
        spare = max(problem.tally.observations - k, EPS)
        least = min(max(1.0, 2 * k / spare), GAUSSIAN_DF)
        self.df_range = (df, df) if df else (least, GAUSSIAN_DF)

    def _median(self, values: Array) -> float:
        weights = self.problem.weights
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    def _residuals(self, fit: Fit) -> Array:
        return self.y - fit.intercept - project(self.problem.X, None, fit.coef)

    def _loss(self, point: Array, r: Array) -> tuple[float, Array]:
        """The mean negative log density, and its gradient, at the point (log σ, 1/ν)."""
        scale, df = np.exp(point[0]), 1 / point[1]

        def work(rows: slice) -> Array:
            q = np.clip(r[rows] / scale, -1e150, 1e150) ** 2 / df
            return np.array([np.log1p(q) @ self.share[rows], q / (1 + q) @ self.share[rows]])

        logs, pull = summarise_rows(work, len(r), 10)
        loss = point[0] + betaln(df / 2, 0.5) + np.log(df) / 2 + (df + 1) / 2 * logs
        along_df = digamma(df / 2) - digamma((df + 1) / 2) + logs + (1 - (df + 1) * pull) / df
        return loss, np.array([1 - (df + 1) * pull, -(df**2) * along_df / 2])

    def _fit_noise(self, fit: Fit, r: Array, floor: float) -> Fit:
        start = np.array([np.log(max(fit.scale, floor)), 1 / fit.df])
        scales = max(np.log(floor), start[0] - 50), start[0] + 50
        found = minimize(
            self._loss,
            start,
            args=(r,),
            jac=True,
            method="L-BFGS-B",
            bounds=[scales, [1 / df for df in self.df_range[::-1]]],
            options={"ftol": 0, "gtol": self.tolerance / 10, "maxfun": 50},
        )
        df = float(np.clip(1 / found.x[1], *self.df_range))
        return replace(fit, scale=float(np.exp(found.x[0])), df=df)

    def examine(self, fit: Fit, r: Array | None = None) -> Examination:
        r = self._residuals(fit) if r is None else r
        pull = self.weights / (1 + np.clip(r / fit.scale, -1e100, 1e100) ** 2 / fit.df)
        step = solve_least_squares(replace(self.problem, Y=r[:, None], weights=pull))
        root = np.sqrt(pull / pull.sum())
        move = norms(root * (project(self.problem.X, None, step.coef[0]) + step.intercept[0]))
        terms = abs(fit.intercept) + norms(root * self.y)
        if factor := step.factor:
            terms += 0.0 if factor.mean is None else np.abs(fit.coef) @ np.abs(factor.mean)
        rounding = max(8 * EPS * float(terms), 1e-300)
        loss, (along_scale, along_tail) = self._loss(np.array([np.log(fit.scale), 1 / fit.df]), r)
        low, high = (1 / df for df in self.df_range[::-1])
        along_tail = 1 / fit.df - np.clip(1 / fit.df - along_tail, low, high)
        score = np.max([move / fit.scale, abs(along_scale), abs(along_tail)])
        certificate = Certificate(
            "scaled gradient of the likelihood",
            np.maximum(score - 10 * rounding / fit.scale, 0),
            self.tolerance,
            "The fit is not a stationary point. Raise max_iter, or fix df.",
        )
        certificate = certificate if step.certificate.ok else step.certificate
        return Examination(step, rounding, -loss * self.problem.weight, certificate)

    def _starts(self) -> Iterator[Solution]:
        """Least squares, and the same on the rows near the middle of X, which outliers are not."""
        yield self.start
        if isinstance(factor := self.start.factor, Factor) and factor.rank:
            X, basis = self.problem.X, factor.coefficients(np.eye(factor.rank)).T
            reach = np.empty(len(self.y))

            def work(rows: slice) -> None:
                reach[rows] = norms(project(X[rows], factor.mean, basis))

            for_rows(work, len(reach), 0.1 * basis.size)
            weights = self.weights / (1 + (reach / (self._median(reach) or reach.max()) / 2) ** 8)
            yield solve_least_squares(
                replace(self.tamed, weights=np.maximum(weights, 1e-6 * self.weights))
            )

    def _begin(self, start: Solution) -> tuple[float, Fit, Array, float]:
        """The loss from a start, with its fit, its residuals and a floor for σ."""
        fit = Fit(
            start.coef[0], float(start.intercept[0]), 1.0, float(np.clip(4.0, *self.df_range))
        )
        r = self._residuals(fit)
        floor = max(EPS * (typical := self._median(np.abs(r))), 1e-300)
        fit = self._fit_noise(replace(fit, scale=typical), r, floor)
        return self._loss(np.array([np.log(fit.scale), 1 / fit.df]), r)[0], fit, r, floor

    def maximise(self, max_iter: int) -> tuple[Fit, Examination, int]:
        _, fit, r, floor = min(map(self._begin, self._starts()), key=itemgetter(0))
        for steps in range(1, max_iter + 1):
            progress.report(f"step {steps}")
            fit = self._fit_noise(fit, r, floor)
            found = self.examine(fit, r)
            if found.certificate.ok or steps == max_iter:
                break
            # Fisher scoring's length. Up to 2, it cannot lower the likelihood.
            stride, floor = min((fit.df + 3) / (fit.df + 1), 1.8), found.rounding
            coef = fit.coef + stride * found.step.coef[0]
            intercept = fit.intercept + stride * float(found.step.intercept[0])
            fit = replace(fit, coef=coef, intercept=intercept)
            r = self._residuals(fit)
        return fit, found, steps
