"""A least-squares problem, its solution, and the certificate that joins them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.products import column_means
from gramian.core.tiles import shifted_tiles

TOLERANCE = 1e-11
# A term this small beside the whole fit is zero for every purpose, and has no digits to count.
NEGLIGIBLE = 1e-10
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
    def y_mean(self) -> Array:
        if self.fit_intercept:
            return column_means(self.Y, self.weights)
        return np.zeros(self.Y.shape[1])

    @cached_property
    def y_spread(self) -> Array:
        """‖y − y_mean‖, weighted."""

        def work(rows: slice) -> Array:
            total = np.zeros(self.Y.shape[1])
            for part, tile in shifted_tiles(self.Y, rows, self.y_mean):
                weighted = tile if self.weights is None else tile * self.weights[part, None]
                total += np.einsum("it,it->t", weighted, tile)
            return total

        return np.sqrt(summarise_rows(work, len(self.Y), self.Y.shape[1]))

    @property
    def y_size(self) -> Array:
        """‖y‖, weighted."""
        return np.hypot(self.y_spread, np.sqrt(self.weight) * self.y_mean)

    @property
    def rounding(self) -> float:
        """The relative error with which the data were stored."""
        return float(max(np.finfo(self.X.dtype).eps, np.finfo(self.Y.dtype).eps)) / 2

    @property
    def is_wide(self) -> bool:
        n, d = self.X.shape
        return bool((n if self.weights is None else np.count_nonzero(self.weights)) < d)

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

    def singular_values(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Solution:
    """Coefficients (targets × columns), intercepts and residual sums of squares, with evidence."""

    coef: Array
    intercept: Array
    rss: Array
    certificate: Certificate
    factor: Factorisation | None

    @property
    def route(self) -> str:
        return self.factor.route if self.factor else "iterative"


def norms(A: Array, axis: int = -1) -> Array:
    """Euclidean norms that neither overflow nor underflow."""
    largest = np.abs(A).max(axis, keepdims=True, initial=np.finfo(float).tiny)
    return np.linalg.norm(A / largest, axis=axis) * largest.squeeze(axis)


def ratio(part: Array, whole: Array) -> Array:
    """part / whole, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(part == 0, 0.0, part / whole)


def correct_digits(terms: Array, errors: Array, whole: Array) -> float:
    """The correct digits of the worst of `terms` (targets × terms), which add up to `whole`."""
    counted = np.abs(terms) + errors > NEGLIGIBLE * whole[:, None]
    worst = ratio(errors, np.abs(terms))[counted].max(initial=0.0)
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
