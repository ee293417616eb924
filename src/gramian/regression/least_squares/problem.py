"""A least-squares problem, and its solution."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.gram import NONE
from gramian.core.jit import REORDER, kernel
from gramian.core.moments import BLOCK_CELLS, triangular_factor
from gramian.core.parts import Part, Parts
from gramian.core.products import column_means
from gramian.core.summary import Tally
from gramian.regression.least_squares.residual import Gradient, gradient

# Beyond this ratio of a column's mean to its spread, the intercept's last bit tilts the gradient.
FAR_OFFSET = 1e7
NO_FACTOR = "a fit with positive=True, or of a large sparse X, does not factor the data"


@kernel(REORDER)
def _totals(Y: Array, weights: Array, centre: Array, run: Array, out: Array) -> None:
    """Add Σ w·(Y − centre) and Σ w·(Y − centre)², by runs so that rounding does not build up."""
    values, k = Y.reshape(-1), len(centre)
    for start in range(0, len(Y), 1024):
        rows, first, second = range(np.uintp(start), np.uintp(min(start + 1024, len(Y)))), 0.0, 0.0
        if k == 1:  # then it is the rows that fill the vectors
            for i in rows:
                gap = values[i] - centre[0]
                weighted = gap * weights[i] if weights.size else gap
                first, second = first + weighted, second + weighted * gap
            run[0, 0], run[1, 0] = first, second
        else:
            for i in rows:
                weight = weights[i] if weights.size else 1.0
                for t in range(k):
                    gap = Y[i, t] - centre[t]
                    run[0, t] += weight * gap
                    run[1, t] += weight * gap * gap
        for t in range(k):
            out[0, t], out[1, t] = out[0, t] + run[0, t], out[1, t] + run[1, t]
            run[0, t] = run[1, t] = 0.0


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
    @np.errstate(invalid="ignore", over="ignore")
    def _y_moments(self) -> tuple[Array, Array]:
        weights = NONE if self.weights is None else frozen(self.weights)
        Y, (mean, run, about_one, about_mean) = frozen(self.Y), np.zeros((4, 2, self.Y.shape[1]))
        if self.fit_intercept:  # summed about one of the rows, so an offset costs no digits
            mean[0] = Y[0 if self.weights is None else self.weights.argmax()]
            _totals(Y, weights, mean[0], run, about_one)
            mean[0] += about_one[0] / self.weight
        _totals(Y, weights, mean[0], run, about_mean)
        return mean[0], np.sqrt(about_mean[1])

    @property
    def y_mean(self) -> Array:
        return self._y_moments[0]

    @property
    def y_spread(self) -> Array:
        """‖y − y_mean‖, weighted."""
        return self._y_moments[1]

    @cached_property
    def y_size(self) -> Array:
        """‖y‖, weighted."""
        return np.hypot(self.y_spread, math.sqrt(self.weight) * self.y_mean)

    @cached_property
    def rounding(self) -> float:
        """The relative error with which the data were stored."""
        return float(max(np.finfo(self.X.dtype).eps, np.finfo(self.Y.dtype).eps)) / 2

    @property
    def noise(self) -> tuple[float, float]:
        """How far a column may be off, relative to its size and (once factored) to its spread."""
        return self._noise(float(np.finfo(self.X.dtype).eps), len(self.Y), min(self.X.shape))

    def _noise(self, spacing: float, n_rows: float, n_steps: int) -> tuple[float, float]:
        """A penalty makes one solution the best, so then coarse storage is no reason for doubt.

        The rounding of a sum over a block grows with its rows, and fastest if they repeat.
        """
        factoring = 64 * math.sqrt(n_steps) + 8 * math.sqrt(min(n_rows, BLOCK_CELLS))
        return 2 * (EPS if self.alpha else spacing), EPS * factoring

    @property
    def is_wide(self) -> bool:
        n, d = self.X.shape
        return bool((n if self.weights is None else np.count_nonzero(self.weights)) < d)

    @property
    def is_dense(self) -> bool:
        """Whether X holds the rows themselves, as an array."""
        return isinstance(self.X, np.ndarray)

    @property
    def rows(self) -> Parts | None:
        """The data themselves, if they can be read again."""
        return Part(self.X, self.Y, self.weights)

    def gradient(self, mean: Array, spread: Array, coef: Array, intercept: Array) -> Gradient:
        """Xᵀr − αw at the best intercept, the mean residual, and the rest of rᵀr."""
        rows, level = self.rows, np.zeros(len(coef))
        assert rows is not None
        g = gradient(rows, coef, intercept, level)
        if np.count_nonzero(spread[np.abs(mean) > FAR_OFFSET / math.sqrt(self.weight) * spread]):
            level = g.ones / self.weight
            g = gradient(rows, coef, intercept, level)
        columns, rest, rss = self._centred(g, mean, spread, coef)
        return Gradient(columns, level + rest, rss)

    def gradient_between(
        self, rows: Parts, mean: Array, spread: Array, coef: Array, intercept: Array, fine: Array
    ) -> Gradient:
        """As `gradient`, at a point that float64 cannot hold: (`coef`, `intercept`) + `fine`."""
        found = self._centred(gradient(rows, coef, intercept, fine), mean, spread, coef)
        return found._replace(columns=found.columns - self.alpha * fine[:, :-1])

    def _centred(self, g: Gradient, mean: Array, spread: Array, coef: Array) -> Gradient:
        if not self.fit_intercept:
            return Gradient(g.columns - self.alpha * coef, np.zeros(len(coef)), g.rss)
        columns = np.where(spread, g.columns - g.ones[:, None] * mean, 0.0) - self.alpha * coef
        level = g.ones / self.weight
        return Gradient(columns, level, g.rss - g.ones * level)

    def triangle(self) -> tuple[Array, Array]:
        """The column means, and R with RᵀR = AᵀA for the centred, weighted data A."""
        require_finite(self.X)
        mean = column_means(self.X, self.weights) if self.fit_intercept else None
        R = triangular_factor(self.X, mean, self.weights)
        return np.zeros(self.X.shape[1]) if mean is None else mean, R

    def with_penalty(self, alpha: float) -> Self:
        """Unlike `replace`, this keeps the totals that are cached."""
        found = copy.copy(self)
        object.__setattr__(found, "alpha", alpha)
        return found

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
    if A.size <= 200:
        return np.hypot.reduce(A, axis, initial=0.0)
    rows = A if axis in (-1, A.ndim - 1) else A.T if A.ndim == 2 else np.moveaxis(A, axis, -1)
    found = np.sqrt(np.einsum("...j,...j->...", rows, rows, dtype=np.float64))
    moderate = found.min() > 1e-140 and found.max() < np.inf
    return found if moderate else np.hypot.reduce(A, axis, initial=0.0)


def ratio(part: Array, whole: Array) -> Array:
    """part / whole, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(part == 0, 0.0, part / whole)
