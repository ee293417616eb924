"""The matrix A = √weights · (X − mean) as the solvers see it: through products, never as a copy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.moments import moments, row_gram
from gramian.core.summary import Summary
from gramian.core.tiles import TILE_ELEMENTS, shifted_tiles
from gramian.decomposition.axes import passes
from gramian.decomposition.axes.products import (
    loadings,
    scores,
    through_columns,
    through_rows,
    without,
)

ARITHMETIC_ERROR = 32 * EPS  # of a product or a QR factor, relative to each column's norm
GRAM_COLUMNS_PER_PASS = 120  # a Gram matrix of this size costs as much as a Lanczos step on X
FEWEST_PASSES = 10  # in which Lanczos has a fair chance to converge
NEAR_ORIGIN = 16.0  # a mean within this many deviations of 0 may be taken off after a product


def passes_worth_a_gram(size: int, count: int) -> int:
    """How many Lanczos steps on a dense table cost as much as its Gram matrix; 0 if too few."""
    steps = int(size / GRAM_COLUMNS_PER_PASS / max(1, count / 16))
    return steps if steps >= FEWEST_PASSES else 0


@dataclass(frozen=True, eq=False)
class Centred:
    """A, with what one pass tells about it. Vectors are rows throughout this package.

    Attributes:
        X: The rows of positive weight, in multiples of `unit`.
        weights: Scaled to a largest of 1.
        norms: The norm of each column of A.
        scatter: AᵀA, if that pass formed it.
        resolution: The relative rounding of the data as given.
        centred: If not, `mean` is 0 and A is the table itself.
    """

    X: Any
    weights: Array | None
    mean: Array
    norms: Array
    scatter: Array | None
    resolution: float
    centred: bool = True
    unit: float = 1.0

    @cached_property
    def weight(self) -> float:
        return float(self.X.shape[0] if self.weights is None else self.weights.sum())

    @cached_property
    def total(self) -> float:
        """The sum of the squares of A."""
        return float(self.norms @ self.norms)

    @property
    def location(self) -> Array:
        """The mean of the rows that A stands for."""
        return self.mean

    @property
    def is_wide(self) -> bool:
        return self.X.shape[0] < self.X.shape[1]

    @property
    def largest_rank(self) -> int:
        return min(self.X.shape[0] - self.centred, int(np.count_nonzero(self.norms)))

    @cached_property
    def _roots(self) -> Array:
        return np.ones(self.X.shape[0]) if self.weights is None else np.sqrt(self.weights)

    def _weigh(self, U: Array) -> Array:
        return U if self.weights is None else U * self._roots

    def _recentre(self, U: Array, *, in_place: bool = False) -> Array:
        """Remove from each row what a rounded or partial shift put there."""
        if not self.centred:
            return U
        drift = self._weigh((U @ self._roots / self.weight)[:, None])
        return np.subtract(U, drift, out=U if in_place else None)

    @cached_property
    def _shift(self) -> Array | None:
        """What to take off X before a product: nothing, if `_recentre` can do it afterwards."""
        near = np.abs(self.mean) * math.sqrt(self.weight) <= NEAR_ORIGIN * self.norms
        return None if near.all() else self.mean

    def _project(self, V: Array) -> Array:
        return scores(self.X, self.mean, V, near=self._shift is None)

    def _back_project(self, U: Array) -> Array:
        return loadings(self.X, self._shift, U)

    def scores(self, V: Array) -> Array:
        """VAᵀ."""
        return self._recentre(self._weigh(self._project(V).T), in_place=True)

    def loadings(self, U: Array) -> Array:
        """UA."""
        return self._back_project(self._weigh(self._recentre(U)))

    @cached_property
    def gram(self) -> Array:
        """The smaller of AᵀA and AAᵀ."""
        if self.scatter is not None:
            return self.scatter
        if self.is_wide:
            return row_gram(self.X, self.mean if self.centred else None, self.weights)
        return moments(self.X, self.weights, centre=self.centred).scatter

    def passes_worth_a_gram(self, count: int) -> float:
        return 0 if self.has_gram else passes_worth_a_gram(min(self.X.shape), count)

    def has_quick_passes(self, count: int) -> bool:
        """Whether `there_and_back` beats two products, for so many vectors."""
        return 0 < count <= passes.MOST_VECTORS and passes.suits(self.X) and self._shift is None

    def has_quick_columns(self, count: int) -> bool:
        """The same for `back_and_there`, which suits a table in column order, as a frame is."""
        return 0 < count <= passes.MOST_VECTORS and passes.suits(self.X.T) and self._shift is None

    def back_and_there(self, U: Array) -> Array:
        """UAAᵀ, for a table that `has_quick_columns`."""
        U = self._weigh(self._recentre(U))
        image = passes.there_and_back(self.X.T, np.zeros(U.shape[1]), None, U)[1]
        return self._recentre(self._weigh(image))

    def there_and_back(self, V: Array) -> tuple[Array, Array]:
        """VAᵀ and VAᵀA."""
        if not self.has_quick_passes(len(V)):
            return (T := self.scores(V)), self.loadings(T)
        T, VS = passes.there_and_back(self.X, self.mean, self.weights, V)
        return self._recentre(self._weigh(T.T), in_place=True), VS

    def block_width(self, count: int) -> int:
        """How many vectors Lanczos should multiply at once."""
        return max(8 if self.passes_worth_a_gram(count) else 4, count // 4)

    @property
    def has_gram(self) -> bool:
        return self.scatter is not None or "gram" in vars(self)

    def gram_times(self, V: Array) -> Array:
        """V @ gram, in one pass over the data and without that matrix."""
        if self.is_wide:
            U = through_columns(self.X, self._shift, self._weigh(self._recentre(V)))
            return self._recentre(self._weigh(U))
        offsets = V @ self.mean if self._shift is None else np.zeros(len(V))
        return through_rows(self.X, self._shift, offsets, self.weights, V)

    def unexplained(self, V: Array) -> float:
        """The sum of the squares of A outside the orthonormal rows of V, without cancellation."""
        return float(column_squares(self.X, self.mean, self.weights, self.centred, V).sum())

    def arithmetic_noise(self, V: Array) -> Array:
        """For each row v, how far float64 arithmetic can move ‖Av‖."""
        return ARITHMETIC_ERROR * (np.abs(V) @ self.norms)

    @cached_property
    def column_noise(self) -> Array:
        """For each column that varies, the norm of one rounding of all its entries."""
        as_given = np.hypot(self.norms, math.sqrt(self.weight) * self.location * (self.norms > 0))
        return self.resolution * as_given

    def null_level(self, V: Array) -> Array:
        """For each row v, the ‖Av‖ that rounding alone explains."""
        return self.arithmetic_noise(V) + np.sqrt(V**2 @ self.column_noise**2)


@dataclass(frozen=True, eq=False)
class Summarised(Centred):
    """A triangular factor that stands for rows which are no longer at hand."""

    summary: Summary = field(kw_only=True)

    @cached_property
    def weight(self) -> float:
        return self.summary.weight

    @property
    def location(self) -> Array:
        return self.summary.mean / self.unit


def dense_tiles(X: Any, rows: slice, mean: Array) -> Iterator[tuple[slice, Array]]:
    if not issparse(X):
        yield from shifted_tiles(X, rows, mean)
        return
    height = max(8, 8 * TILE_ELEMENTS // X.shape[1])
    for start in range(rows.start, rows.stop, height):
        part = slice(start, min(start + height, rows.stop))
        yield part, X[part].toarray() - mean


def column_squares(
    X: Any, mean: Array, weights: Array | None, centred: bool, outside: Array | None = None
) -> Array:
    """Each column's weighted sum of squares about its mean, which `mean` is but for rounding."""
    n, d = X.shape
    w = np.ones(n) if weights is None else weights

    def work(rows: slice) -> Array:
        sums = np.zeros((2, d))
        with np.errstate(invalid="ignore", over="ignore"):
            for part, tile in dense_tiles(X, rows, mean):
                if outside is not None:  # twice, as the axes are orthogonal only up to rounding
                    tile = without(without(tile, outside), outside)
                sums[0] += w[part] @ tile
                sums[1] += w[part] @ np.square(tile, out=tile)
        return sums

    drift, squares = summarise_rows(work, n, d * (1 if outside is None else 2 + len(outside) / 8))
    return np.maximum(squares - drift**2 / w.sum(), 0) if centred else squares
