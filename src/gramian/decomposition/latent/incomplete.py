"""A table with missing cells, and what its observed cells can support."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.decomposition.axes.components import require_float64_variance
from gramian.decomposition.axes.reading import Sample

LEAST_NOISE = 1e-8  # of the smallest variance of a column
CELLS_PER_LOADING = 1.5


def drop_empty_rows(X: Array, weights: Array | None, names: Any = None) -> tuple[Array, Any]:
    """The rows that have weight and a cell. A column with no cell in them is an error."""
    missing = np.isnan(X)
    kept = ~missing.all(axis=1) & (True if weights is None else weights > 0)
    if len(empty := np.flatnonzero(missing[kept].all(axis=0))):
        name = f"{empty[0]} (counting from 0)" if names is None else repr(str(names[empty[0]]))
        others = f", like {len(empty) - 1} more" if len(empty) > 1 else ""
        raise ValueError(f"Column {name} is all missing (NaN){others}: leave it out.")
    return (X, weights) if kept.all() else (X[kept], None if weights is None else weights[kept])


@dataclass(frozen=True, eq=False)
class Incomplete:
    """X = (the table − `origin`) / `unit`, whose observed cells have mean 0 in each column.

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
    variances: Array

    @classmethod
    def of(cls, X: Array, weights: Array | None) -> Self:
        """From rows of positive weight, with a cell in every column."""
        (n, d), sample, missing = X.shape, Sample.of(len(X), weights), np.isnan(X)
        total = float(n if weights is None else weights.sum())
        weights = np.ones(n) if weights is None else weights / total * sample.size
        counts = sample.size - weights @ missing
        first = X[missing.argmin(axis=0), np.arange(d)].astype(np.float64)
        Y = np.subtract(X, first, order="C")
        np.putmask(Y, missing, 0)
        unit = float(max(Y.max(), -Y.min())) or 1.0
        require_float64_variance(unit)
        offset = weights @ Y / counts
        Y -= offset
        Y /= unit
        np.putmask(Y, missing, 0)
        variances = np.einsum("i,ij,ij->j", weights, Y, Y) / counts
        np.putmask(Y, missing, np.nan)
        cells = d - np.count_nonzero(missing, axis=1)
        return cls(Y, weights, sample, total, first + offset, unit, counts, cells, variances)

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.any(self.weights != 1))

    @cached_property
    def _live_variances(self) -> Array:
        return self.variances[self.variances > 0] if self.variances.any() else np.ones(1)

    @cached_property
    def least_noise(self) -> float:
        return LEAST_NOISE * float(self._live_variances.min())

    @cached_property
    def precisions(self) -> Array:
        """Each column's missing share, over its variance. Few cells may understate that."""
        variances = np.maximum(self.variances, np.median(self._live_variances))
        return np.maximum(1 - self.counts / self.sample.size, 0) / variances

    @cached_property
    def largest_rank(self) -> int:
        """The most factors that leave cells to spare, and so cannot fit any table exactly."""
        d = len(self.variances)
        rows_with = np.bincount(self.cells, self.weights, d + 1)
        spare = np.cumsum(np.cumsum(rows_with[::-1]))[::-1][1:]  # Σ max(cells − rank, 0)
        ranks = np.arange(d)
        enough = spare >= CELLS_PER_LOADING * (ranks + 1) * (d - ranks)
        return min(max(int(np.append(enough, False).argmin()) - 1, 1), d - 1)
