"""The matrix A = √weights · (X − mean) as the solvers see it: through products, never as a copy."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.errors import require_finite
from gramian.core.moments import moments, row_gram
from gramian.core.products import column_means
from gramian.core.tiles import shifted_tiles
from gramian.decomposition.products import loadings, scores, through_columns, through_rows, without

ARITHMETIC_ERROR = 32 * EPS  # of a product or a QR factor, relative to each column's norm
SAFE_SQUARES = 1e100  # sums of squares get squared again, so they must stay far from the limits


@dataclass(frozen=True, eq=False)
class Centred:
    """A, with what one pass tells about it. Vectors are rows throughout this package.

    Attributes:
        X: The rows of positive weight, in multiples of `unit`.
        weights: Scaled to a largest of 1.
        norms: The norm of each column of A.
        scatter: AᵀA, if that pass formed it.
        resolution: The relative rounding of the data as given.
    """

    X: Array
    weights: Array | None
    mean: Array
    norms: Array
    scatter: Array | None
    resolution: float
    unit: float = 1.0

    @cached_property
    def weight(self) -> float:
        return float(len(self.X) if self.weights is None else self.weights.sum())

    @cached_property
    def total(self) -> float:
        """The sum of the squares of A."""
        return float(self.norms @ self.norms)

    @cached_property
    def _roots(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else np.sqrt(self.weights)

    @property
    def is_wide(self) -> bool:
        return len(self.X) < len(self.norms)

    def _recentre(self, U: Array) -> Array:
        """Remove from each row what the rounding of the mean put there."""
        return U - np.outer(U @ self._roots / self.weight, self._roots)

    def scores(self, V: Array) -> Array:
        """VAᵀ."""
        return self._recentre(scores(self.X, self.mean, V).T * self._roots)

    def loadings(self, U: Array) -> Array:
        """UA."""
        return loadings(self.X, self.mean, self._recentre(U) * self._roots)

    @cached_property
    def gram(self) -> Array:
        """The smaller of AᵀA and AAᵀ."""
        if self.is_wide:
            return row_gram(self.X, self.mean, self.weights)
        return moments(self.X, self.weights).scatter if self.scatter is None else self.scatter

    @property
    def has_gram(self) -> bool:
        return self.scatter is not None or "gram" in vars(self)

    def gram_times(self, V: Array) -> Array:
        """V @ gram, in one pass over the data and without that matrix."""
        if self.is_wide:
            U = through_columns(self.X, self.mean, self._recentre(V) * self._roots)
            return self._recentre(U * self._roots)
        return through_rows(self.X, self.mean, self.weights, V)

    def of_scores(self, V: Array) -> "Centred":
        """The table whose columns are the scores on V, with the same weights."""
        return centre(scores(self.X, self.mean, V), self.weights, with_scatter=True)

    def unexplained(self, V: Array) -> float:
        """The sum of the squares of A outside the orthonormal rows of V, without cancellation."""
        return float(_column_squares(self.X, self.mean, self.weights, outside=V).sum())

    def arithmetic_noise(self, V: Array) -> Array:
        """For each row v, how far float64 arithmetic can move ‖Av‖."""
        return ARITHMETIC_ERROR * (np.abs(V) @ self.norms)

    @cached_property
    def column_noise(self) -> Array:
        """For each column that varies, the norm of one rounding of all its entries."""
        as_given = np.hypot(self.norms, math.sqrt(self.weight) * self.mean * (self.norms > 0))
        return self.resolution * as_given

    def null_level(self, V: Array) -> Array:
        """For each row v, the ‖Av‖ that rounding alone explains."""
        return self.arithmetic_noise(V) + np.sqrt(V**2 @ self.column_noise**2)


def _column_squares(
    X: Array, mean: Array, weights: Array | None, outside: Array | None = None
) -> Array:
    """Each column's weighted sum of squares about its mean, which `mean` is but for rounding."""
    n, d = X.shape
    w = np.ones(n) if weights is None else weights

    def work(rows: slice) -> Array:
        sums = np.zeros((2, d))
        with np.errstate(invalid="ignore", over="ignore"):
            for part, tile in shifted_tiles(X, rows, mean):
                if outside is not None:  # twice, as the axes are orthogonal only up to rounding
                    tile = without(without(tile, outside), outside)
                sums[0] += w[part] @ tile
                sums[1] += w[part] @ np.square(tile, out=tile)
        return sums

    drift, squares = summarise_rows(work, n, d * (1 if outside is None else 2 + len(outside) / 8))
    return np.maximum(squares - drift**2 / w.sum(), 0)


def centre(X: Array, weights: Array | None, *, with_scatter: bool = False) -> Centred:
    """Read X, refuse NaN and infinity, and change its unit if its squares would not fit."""
    if weights is not None:
        if not weights.all():
            require_finite(X)
            X, weights = X[weights > 0], weights[weights > 0]
        weights = weights / weights.max()
    with np.errstate(invalid="ignore", over="ignore"):
        if with_scatter:
            summary = moments(X, weights)
            mean, scatter = summary.mean, summary.scatter
            squares = np.maximum(scatter.diagonal(), 0)
        else:
            mean, scatter = column_means(X, weights), None
            squares = _column_squares(X, mean, weights)
        total = squares.sum()
    data = Centred(X, weights, mean, np.sqrt(squares), scatter, float(np.finfo(X.dtype).eps))
    if 1 / SAFE_SQUARES < total < SAFE_SQUARES:
        return data
    require_finite(X)
    exponent = math.frexp(float((X.max(axis=0) / 2 - X.min(axis=0) / 2).max()))[1]
    if abs(exponent) < 64:  # no column varies, or only in rows of next to no weight
        return data
    rescaled = centre(np.ldexp(X, -exponent), weights, with_scatter=with_scatter)
    return replace(rescaled, unit=2.0 ** (exponent - 1) * 2)
