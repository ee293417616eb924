"""A least-squares problem, its solution, and the certificate that joins them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.moments import triangular_factor
from gramian.core.parts import Part, Parts
from gramian.core.products import column_means
from gramian.core.summary import Tally
from gramian.core.tiles import shifted_tiles
from gramian.regression.least_squares.residual import Gradient, gradient

TOLERANCE = 1e-11
# A term this small beside the whole fit is zero for every purpose, and has no digits to count.
NEGLIGIBLE = 1e-10
# Beyond this ratio of a column's mean to its spread, the intercept's last bit tilts the gradient.
FAR_OFFSET = 1e7
NO_FACTOR = "a fit with positive=True, or of a large sparse X, does not factor the data"


@dataclass(frozen=True, eq=False)
class Problem:
    """For each column y of Y, minimise Σᵢ weightsᵢ (yᵢ − xᵢ·w − b)² + alpha‖w‖², then ‖w‖."""

    X: Any
    Y: Array
    weights: Array | None = None
    alpha: float = 0.0
    fit_intercept: bool = True

    @cached_property
    def weight(self) -> float:
        return float(len(self.Y) if self.weights is None else self.weights.sum())

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(len(self.Y), self.weights)

    @cached_property
    def y_mean(self) -> Array:
        if self.fit_intercept:
            return column_means(self.Y, self.weights)
        return np.zeros(self.Y.shape[1])

    @cached_property
    def y_spread(self) -> Array:
        """‖y − y_mean‖, weighted."""

        @np.errstate(over="ignore", invalid="ignore")
        def work(rows: slice) -> Array:
            total = np.zeros(self.Y.shape[1])
            for part, tile in shifted_tiles(self.Y, rows, self.y_mean):
                weighted = tile if self.weights is None else tile * self.weights[part, None]
                total += np.vecdot(weighted.T, tile.T)
            return total

        return np.sqrt(summarise_rows(work, len(self.Y), self.Y.shape[1]))

    @cached_property
    def y_size(self) -> Array:
        """‖y‖, weighted."""
        return np.hypot(self.y_spread, np.sqrt(self.weight) * self.y_mean)

    @property
    def rounding(self) -> float:
        """The relative error with which the data were stored."""
        return float(max(np.finfo(self.X.dtype).eps, np.finfo(self.Y.dtype).eps)) / 2

    @property
    def noise(self) -> tuple[float, float]:
        """How far a column may be off, relative to its size and (once factored) to its spread."""
        return 2 * float(np.finfo(self.X.dtype).eps), 64 * EPS * np.sqrt(min(self.X.shape))

    @property
    def is_wide(self) -> bool:
        n, d = self.X.shape
        return bool((n if self.weights is None else np.count_nonzero(self.weights)) < d)

    def gradient(self, mean: Array, spread: Array, coef: Array, intercept: Array) -> Gradient:
        """Xᵀr − αw at the best intercept, the mean residual, and the rest of rᵀr."""
        return self._gradient_on(Part(self.X, self.Y, self.weights), mean, spread, coef, intercept)

    def _gradient_on(
        self, rows: Parts, mean: Array, spread: Array, coef: Array, intercept: Array
    ) -> Gradient:
        level = np.zeros(len(coef))
        g = gradient(rows, coef, intercept, level)
        if np.any((np.sqrt(self.weight) * np.abs(mean) > FAR_OFFSET * spread) & (spread > 0)):
            level = g.ones / self.weight
            g = gradient(rows, coef, intercept, level)
        columns, rest, rss = self._centred(g, mean, spread, coef)
        return Gradient(columns, level + rest, rss)

    def _centred(self, g: Gradient, mean: Array, spread: Array, coef: Array) -> Gradient:
        if not self.fit_intercept:
            return Gradient(g.columns - self.alpha * coef, np.zeros(len(coef)), g.rss)
        columns = np.where(spread > 0, g.columns - np.outer(g.ones, mean), 0.0) - self.alpha * coef
        level = g.ones / self.weight
        return Gradient(columns, level, g.rss - g.ones * level)

    def triangle(self) -> tuple[Array, Array]:
        """The column means, and R with RᵀR = AᵀA for the centred, weighted data A."""
        require_finite(self.X)
        mean = column_means(self.X, self.weights) if self.fit_intercept else None
        R = triangular_factor(self.X, mean, self.weights)
        return np.zeros(self.X.shape[1]) if mean is None else mean, R

    def of_targets(self, targets: Array) -> Self:
        return replace(self, Y=self.Y[:, targets])

    def of_columns(self, columns: Array) -> Self:
        return replace(self, X=self.X[:, columns])

    def in_units(self, unit: Array) -> Self:
        return replace(self, Y=self.Y / unit)

    def without_weightless_rows(self) -> Self:
        if self.weights is None or self.weights.all():
            return self
        kept = self.weights > 0
        return replace(self, X=self.X[kept], Y=self.Y[kept], weights=self.weights[kept])


class Factorisation(Protocol):
    @property
    def rank(self) -> int: ...

    @property
    def route(self) -> str: ...

    @property
    def mean(self) -> Array | None: ...

    def singular_values(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Solution:
    """Coefficients (targets × columns), intercepts and residual sums of squares, with evidence."""

    coef: Array
    intercept: Array
    rss: Array
    certificate: Certificate
    factor: Factorisation | None


def norms(A: Array, axis: int = -1) -> Array:
    """Euclidean norms that neither overflow nor underflow."""
    if A.size <= 1000:
        return np.hypot.reduce(A, axis, initial=0.0)
    largest = np.abs(A).max(axis, keepdims=True, initial=np.finfo(float).tiny)
    return np.linalg.norm(A / largest, axis=axis) * largest.squeeze(axis)


def ratio(part: Array, whole: Array) -> Array:
    """part / whole, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(part == 0, 0.0, part / whole)


def correct_digits(terms: Array, errors: Array, whole: Array) -> float:
    """The correct digits of the worst of `terms` (targets × terms), which add up to `whole`.

    A term that is zero has no digits of its own, so its error is measured against the whole.
    """
    sizes, whole = np.abs(terms), whole[:, None]
    counted = sizes + errors > NEGLIGIBLE * whole
    worst = ratio(errors, np.where(sizes > NEGLIGIBLE * whole, sizes, whole))[counted].max(
        initial=0
    )
    return float(np.floor(-np.log10(np.clip(worst + 5 * EPS, 0, 1)))) + 0.0


def certify(backward_error: float, condition: float, digits: float) -> Certificate:
    return Certificate(
        "backward error",
        backward_error,
        TOLERANCE,
        "The coefficients do not solve this least-squares problem. If columns are nearly "
        "dependent, drop some, or raise the ridge penalty.",
        {"condition number": condition, "estimated correct digits": digits},
    )
