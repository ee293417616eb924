"""A table with missing cells, and what its observed cells can support."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.tiles import shifted_tiles
from gramian.decomposition.axes.components import require_float64_variance
from gramian.decomposition.axes.reading import Sample
from gramian.decomposition.latent.posterior import observed_tiles

LEAST_NOISE = 1e-8  # of a column's variance
CELLS_PER_LOADING = 1.5
FIRST_ROWS = 256


def drop_empty_rows(X: Array, weights: Array | None, names: Any = None) -> tuple[Array, Any]:
    """The rows that have weight and a cell. A column with no cell in them is an error."""
    weighted = np.ones(len(X), bool) if weights is None else weights > 0
    kept = np.empty(len(X), bool)

    def work(rows: slice) -> Array:
        seen = (X[rows] == X[rows]).astype(np.float32)
        kept[rows] = (seen @ np.ones(X.shape[1], np.float32) > 0) & weighted[rows]
        return kept[rows].astype(np.float32) @ seen

    if len(empty := np.flatnonzero(summarise_rows(work, len(X), 10 * X.shape[1]) == 0)):
        name = f"{empty[0]} (counting from 0)" if names is None else repr(str(names[empty[0]]))
        others = f", like {len(empty) - 1} more" if len(empty) > 1 else ""
        raise ValueError(f"Column {name} is all missing (NaN){others}: leave it out.")
    return (X, weights) if kept.all() else (X[kept], None if weights is None else weights[kept])


@dataclass(frozen=True, eq=False)
class Incomplete:
    """X = (the table − `origin`) / `unit`, whose observed cells have `means` of 0 but for rounding.

    `weights` add up to the number of observations, `counts` are their sums over each column's
    observed cells, and `cells` is the number of those in each row.
    """

    X: Array
    weights: Array
    sample: Sample
    total_weight: float
    origin: Array
    unit: float
    counts: Array
    cells: Array
    means: Array
    variances: Array
    noise_floor: float = 0.0  # for a while, above the usual one

    @classmethod
    def of(cls, X: Array, weights: Array | None) -> Self:
        """From rows of positive weight, with a cell in every column."""
        (n, d), sample = X.shape, Sample.of(len(X), weights)
        total = float(n if weights is None else weights.sum())
        w = np.ones(n) if weights is None else weights / total * sample.size
        first = X[:FIRST_ROWS] if np.isfinite(X[:FIRST_ROWS]).any(axis=0).all() else X
        first = first[np.isnan(first).argmin(axis=0), np.arange(d)].astype(np.float64)
        cells, out = np.empty(n, int), np.empty((n, d))

        def measure(X: Array, origin: Array) -> Array:
            def work(rows: slice) -> Array:
                sums = np.zeros((3, d))
                for part, Y, mask in observed_tiles(X, rows, origin):
                    cells[part] = mask @ np.ones(d)
                    with np.errstate(over="ignore"):
                        sums += w[part] @ mask, w[part] @ Y, w[part] @ np.square(Y, out=Y)
                return sums

            return summarise_rows(work, n, 2 * d)

        counts, sums, squares = measure(X, first)
        if not (unit := float(squares.max() / sample.size) ** 0.5) and np.nanmax(abs(X - first)):
            unit = float(np.nanmax(abs(X - first)))  # whose square underflowed
        require_float64_variance(unit := unit or 1.0)
        origin = first + sums / counts

        def shift(rows: slice) -> None:
            for part, tile in shifted_tiles(X, rows, origin):
                np.multiply(tile, 1 / unit, out=out[part])

        for_rows(shift, n, 2 * d)
        # A small noise is a difference of these, so they must be those of the cells as stored.
        _, means, squares = measure(out, np.zeros(d)) / counts
        variances = np.maximum(squares - means**2, 0)
        return cls(out, w, sample, total, origin, unit, counts, cells, means, variances)

    def squares_about(self, mean: Array) -> Array:
        """Each column's sum of squares, over its observed cells."""
        return self.counts * (self.variances + (mean - self.means) ** 2)

    def filled(self) -> Array:
        """X with its columns' means in the missing cells."""
        (n, d), out = self.X.shape, np.empty(self.X.shape)

        def work(rows: slice) -> None:
            for part, Y, _ in observed_tiles(self.X, rows, np.zeros(d)):
                out[part] = Y

        for_rows(work, n, 2 * d)
        return out

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.any(self.weights != 1))

    @cached_property
    def _live_variances(self) -> Array:
        return self.variances[self.variances > 0] if self.variances.any() else np.ones(1)

    @cached_property
    def least_noise(self) -> float:
        return max(LEAST_NOISE * float(self._live_variances.min()), self.noise_floor)

    @cached_property
    def precisions(self) -> Array:
        """Each column's missing share, over its variance. Few cells may understate that."""
        variances = np.maximum(self.variances, self._live_variances.mean())
        return np.maximum(1 - self.counts / self.sample.size, 0) / variances

    @cached_property
    def largest_rank(self) -> int:
        """The most factors that leave cells to spare, and so cannot fit any table exactly."""
        d = len(self.variances)
        rows_with = np.bincount(self.cells, self.weights, d + 1)
        spare = np.cumsum(np.cumsum(rows_with[::-1]))[::-1][1:]  # Σ max(cells − rank, 0)
        ranks = np.arange(d)
        needed = CELLS_PER_LOADING * (ranks + 1) * (d - ranks)
        enough = spare >= (1 - 1e-9) * needed  # the rounding of the weights must not break a tie
        return min(max(int(np.append(enough, False).argmin()) - 1, 1), d - 1)
