"""The matrix A = √weights · (X − mean) as the solvers see it: through products, never as a copy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.jit import REORDER, kernel
from gramian.core.moments import moments, row_gram
from gramian.core.summary import Summary
from gramian.core.tiles import TILE_ELEMENTS, shifted_tiles
from gramian.decomposition.axes import passes
from gramian.decomposition.axes.costs import gram_cost, passes_worth_a_gram
from gramian.decomposition.axes.products import loadings, scores, there_and_back, without

ARITHMETIC_ERROR = 32 * EPS  # of a product or a QR factor, relative to each column's norm
GRAM_ERROR = 16 * EPS  # of an entry of AᵀA, relative to the norms of its two columns
NEAR_ORIGIN = 16.0  # a mean within this many deviations of 0 may be taken off after a product


@kernel(REORDER)
def _fill_noise(V: Array, norms: Array, column_noise: Array, out: Array) -> None:
    for i in range(len(V)):
        total = squares = 0.0
        for j in range(len(norms)):
            total += abs(V[i, j]) * norms[j]
            squares += (V[i, j] * column_noise[j]) ** 2
        out[0, i] = ARITHMETIC_ERROR * total
        out[1, i] = ARITHMETIC_ERROR * total + math.sqrt(squares)


@dataclass(frozen=True, eq=False)
class Centred:
    """A, with what one pass tells about it. Vectors are rows throughout this package.

    Attributes:
        X: The rows of positive weight, in multiples of `unit`.
        weights: Scaled to a largest of 1.
        norms: The norm of each column of A.
        total: The sum of the squares of A.
        scatter: AᵀA, if that pass formed it.
        resolution: The relative rounding of the data as given.
        centred: If not, `mean` is 0 and A is the table itself.
    """

    X: Any
    weights: Array | None
    mean: Array
    norms: Array
    total: float
    scatter: Array | None
    resolution: float
    centred: bool = True
    unit: float = 1.0

    @cached_property
    def weight(self) -> float:
        return float(self.X.shape[0] if self.weights is None else self.weights.sum())

    @property
    def location(self) -> Array:
        """The mean of the rows that A stands for."""
        return self.mean

    @property
    def is_wide(self) -> bool:
        return self.X.shape[0] < self.X.shape[1]

    @property
    def is_tall(self) -> bool:
        """Whether a product with A costs much more than one with AᵀA."""
        return self.X.shape[0] > 2 * self.X.shape[1]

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

    def scaled_gram(self, scale: Array) -> Array:
        """`gram`, with each column of A multiplied by its `scale`."""
        if not self.is_wide:
            return self.gram * scale * scale[:, None]
        X = self.X.multiply(scale).tocsr() if issparse(self.X) else self.X * scale
        return row_gram(X, self.mean * scale if self.centred else None, self.weights)

    @property
    def has_gram(self) -> bool:
        return self.scatter is not None or "gram" in vars(self)

    def there_and_back(self, V: Array) -> tuple[Array, Array]:
        """VAᵀ and VAᵀA."""
        return (T := self.scores(V)), self.loadings(T)

    def passes_worth_a_gram(self, count: int) -> float:
        """Where the first pass could have formed AᵀA, it has weighed that already."""
        if self.has_gram:
            return 0
        return passes_worth_a_gram(self.X, count) if self.is_wide else gram_cost(self.X.shape)

    def block_width(self, count: int) -> int:
        return passes.block_width(count)

    @property
    def passes_are_left(self) -> bool:
        """Whether `gram_times` takes AAᵀ: the smaller or, of two large ones, the quicker."""
        size = min(self.X.shape)
        if size < 1000 or max(self.X.shape) > 4 * size:
            return self.is_wide
        return bool(self.X.strides[0] < self.X.strides[1])

    def gram_times(self, V: Array) -> Array:
        """VAAᵀ or VAᵀA, in one pass over the data."""
        if self.passes_are_left:
            U = there_and_back(self.X, self._shift, True, self._weigh(self._recentre(V)), 0, None)
            return self._recentre(self._weigh(U))
        offsets = V @ self.mean if self._shift is None else 0.0
        return there_and_back(self.X, self._shift, False, V, offsets, self.weights)

    @property
    def gram_rounding(self) -> float:
        """About the error of a unit vector's product with a Gram matrix, formed or not."""
        offset = self.weight * float(self.mean @ self.mean)
        return GRAM_ERROR * (self.total + offset * (1 if self._shift is None else EPS))

    def unexplained(self, V: Array) -> float:
        """The sum of the squares of A outside the orthonormal rows of V, without cancellation."""
        (n, d), w = self.X.shape, self._roots**2

        def work(rows: slice) -> Array:
            sums = np.zeros((2, d))
            for part, tile in dense_tiles(self.X, rows, self.mean):
                tile = without(without(tile, V), V)  # twice, as V is orthogonal only to rounding
                sums += w[part] @ tile, w[part] @ tile**2
            return sums

        drift, squares = summarise_rows(work, n, d * (2 + len(V) / 8))
        return float(np.maximum(squares - self.centred * drift**2 / w.sum(), 0).sum())

    @cached_property
    def column_noise(self) -> Array:
        """For each column that varies, the norm of one rounding of all its entries."""
        as_given = np.hypot(self.norms, math.sqrt(self.weight) * self.location * (self.norms > 0))
        return self.resolution * as_given

    @property
    def column_levels(self) -> Array:
        """The `null_level` of each column alone."""
        return ARITHMETIC_ERROR * self.norms + self.column_noise

    def noise(self, V: Array) -> tuple[Array, Array]:
        """For each row v, how far float64 arithmetic can move ‖Av‖, and the ‖Av‖ that is null:
        what that and the rounding of the data explain."""
        _fill_noise(frozen(V), self.norms, self.column_noise, levels := np.empty((2, len(V))))
        return levels[0], levels[1]

    def null_level(self, V: Array) -> Array:
        return self.noise(V)[1]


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
