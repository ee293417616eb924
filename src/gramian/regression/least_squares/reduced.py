"""A problem whose rows have been merged into a triangular factor."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.parts import Part, Parts
from gramian.core.summary import Summary, Tally
from gramian.regression.least_squares.exact import ExactProducts
from gramian.regression.least_squares.problem import Problem, norms
from gramian.regression.least_squares.residual import Gradient, gradient

Source = Parts | ExactProducts | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduced(Problem):
    """X and Y are the few rows of the factor, so they are centred and weighted already.

    With the original rows or their exact products as `source`, refinement goes on to the exact
    solution. Without, the answer is as good as one by QR.
    """

    summary: Summary
    means: tuple[Array, Array]
    source: Source = None

    @classmethod
    def of(
        cls, summary: Summary, n_columns: int, fit_intercept: bool, source: Source = None
    ) -> Self:
        """From the summary of [X, Y]."""
        R, mean = (summary.R, summary.mean) if fit_intercept else (summary.uncentred(), 0.0)
        mean, d = np.broadcast_to(mean, R.shape[1]), n_columns
        return cls(
            R[:, :d],
            R[:, d:],
            fit_intercept=fit_intercept,
            summary=summary,
            means=(mean[:d], mean[d:]),
            source=source,
        )

    @property
    def tally(self) -> Tally:
        return self.summary.tally

    @property
    def weight(self) -> float:
        return self.summary.weight

    @property
    def y_mean(self) -> Array:
        return self.means[1]

    @cached_property
    def y_spread(self) -> Array:
        return norms(self.Y, axis=0)

    @property
    def rounding(self) -> float:
        return self.summary.rounding

    @property
    def noise(self) -> tuple[float, float]:
        n_steps = min(self.X.shape) + self.summary.merges
        return self._noise(2 * self.rounding, self.tally.rows, n_steps)

    @property
    def is_dense(self) -> bool:
        return False

    @property
    def rows(self) -> Parts | None:
        return None if isinstance(self.source, ExactProducts) else self.source

    def gradient(self, mean: Array, spread: Array, coef: Array, intercept: Array) -> Gradient:
        if not isinstance(self.source, ExactProducts | None):
            return super().gradient(mean, spread, coef, intercept)
        zeros = np.zeros(len(coef))
        columns, _, rss = gradient(Part(self.X, self.Y), coef, zeros, zeros)
        levels = np.sqrt(self.weight) * np.r_[mean, self.y_mean]
        if self.source and self.source.serve(levels, np.r_[spread, self.y_spread]):
            exact = self.source.gradient(coef, intercept)
            found = self._centred(Gradient(exact[:, :-1], exact[:, -1], rss), mean, spread, coef)
            return found._replace(rss=rss)
        level = self.fit_intercept * (self.y_mean - coef @ mean - intercept)
        return Gradient(columns - self.alpha * coef, level, rss)

    def triangle(self) -> tuple[Array, Array]:
        return self.means[0], self.X

    def of_targets(self, targets: Array) -> Self:
        means = self.means[0], self.y_mean[targets]
        return replace(self, Y=self.Y[:, targets], means=means, source=None)

    def of_columns(self, columns: Array) -> Self:
        means = self.means[0][columns], self.y_mean
        return replace(self, X=self.X[:, columns], means=means, source=None)

    def in_units(self, unit: Array) -> Self:
        means = self.means[0], self.y_mean / unit
        return replace(self, Y=self.Y / unit, means=means, source=None)


def summarise(rows: Parts) -> Summary:
    """The summary of [X, y], in one pass."""

    def of_part(part: Part) -> Summary:
        n, d = part.X.shape
        way_out = "Ridge.fit and LinearRegression.fit take it without."
        require_memory(40.0 * min(n, 17 * d) * d, f"Factoring a {n:,} × {d:,} matrix", way_out)
        return Summary.of(part.X, part.weights, part.y.reshape(len(part.y), -1))

    return rows.summarise(of_part)


def _summary_and_y_ndim(part: Part) -> tuple[Summary, int]:
    return summarise(part), part.y.ndim


def pose(rows: Parts, fit_intercept: bool) -> tuple[Problem, int]:
    """The problem with no penalty, and the number of dimensions that y was given with."""
    if isinstance(rows, Part):
        Y = rows.y.reshape(len(rows.y), -1)
        return Problem(rows.X, Y, rows.weights, 0.0, fit_intercept), rows.y.ndim
    summary, y_ndim = rows.summarise(_summary_and_y_ndim, lambda a, b: (a[0] + b[0], a[1]))
    return Reduced.of(_weighty(summary), rows.n_columns, fit_intercept, rows), y_ndim


def _weighty(summary: Summary) -> Summary:
    if not summary.weight:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return summary


def add_rows(seen: Summary | None, rows: Parts) -> Summary:
    new = summarise(rows)
    if seen is not None and len(seen.mean) != len(new.mean):
        now, before = (len(summary.mean) - rows.n_columns for summary in (new, seen))
        raise ValueError(f"y has {now} target(s), but the rows so far had {before}.")
    return _weighty(new if seen is None else seen + new)


def reduce_problem(problem: Problem) -> Reduced:
    if isinstance(problem, Reduced):
        return problem
    rows = Part(problem.X, problem.Y, problem.weights)
    found = Reduced.of(summarise(rows), rows.n_columns, problem.fit_intercept, rows)
    return replace(found, alpha=problem.alpha)
