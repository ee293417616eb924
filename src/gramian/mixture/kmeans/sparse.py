"""k-means on a sparse table, in time that follows its non-zero cells."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import row_blocks
from gramian.core.parts import Part
from gramian.core.products import column_means
from gramian.core.sparse import shift_filled
from gramian.core.threads import parallel_map
from gramian.mixture.kmeans.distances import distances_to
from gramian.mixture.sample import SMALL, weights_of

CELLS_PER_ENTRY = 10  # up to which the dense passes are the quicker
CANCELLED = 1e-5  # of |x|² + |c|²: a smaller squared distance has under 11 digits left


def filled_if_cheap(X: Any) -> Any:
    """A sparse table as an array, unless that would be both large and mostly zeros."""
    cheap = issparse(X) and X.shape[0] * X.shape[1] <= max(SMALL, CELLS_PER_ENTRY * X.nnz)
    return X.toarray() if cheap else X


class SparseRows:
    """Measures by |x|² − 2x·c + |c|², and again by differences wherever that cancels."""

    def __init__(self, X: Any, n_centres: int) -> None:
        mean = column_means(X, None)
        S, rest = shift_filled(X, mean)
        self.X, self.shift = X, mean - rest
        cost = n_centres * (2 + 0.5 * S.nnz / S.shape[0])
        self.blocks = [(rows, S[rows]) for rows in row_blocks(S.shape[0], cost)]
        self.norms = S.power(2).sum(axis=1)

    def squares(self, centres: Array, *, nearest: bool = False) -> Array:
        """Each row's squared distance to each centre; or else to the `nearest`, and its label."""
        shifted = centres - self.shift
        columns, sizes = np.ascontiguousarray(-2 * shifted.T), np.vecdot(shifted, shifted)
        height = max(1, SMALL // (8 * len(self.shift)))

        @np.errstate(over="ignore", invalid="ignore")  # the caller sees it in the inertia
        def measure(block: tuple[slice, Any]) -> Array:
            rows, S = block
            scale = self.norms[rows, None] + sizes
            found = S @ columns + scale
            doubtful = np.unique(np.nonzero(found < CANCELLED * scale)[0])
            for start in range(0, len(doubtful), height):
                some = doubtful[start : start + height]
                dense = frozen(self.X[rows.start + some].toarray())
                found[some] = distances_to(dense, centres) ** 2
            if not nearest:
                return found
            labels = found.argmin(axis=1)
            return np.column_stack([found[np.arange(len(found)), labels], labels])

        return np.concatenate(parallel_map(measure, self.blocks))


class SparseAssignment:
    """The labels of a sparse table's rows, all of which are measured at each step."""

    def __init__(self, part: Part, fixed: bool, n_centres: int) -> None:
        n = part.X.shape[0]
        self.rows, self.fixed = SparseRows(part.X, n_centres), fixed
        self.labels, self.weights = np.full(n, -1, np.int32), weights_of(part, slice(0, n))

    def update(self, centres: Array, travel: Array) -> tuple[Array, float]:
        """The change in the clusters' totals, as `reassign` gives it, and the inertia."""
        squares, labels = self.rows.squares(centres, nearest=True).T
        old, self.labels, live = self.labels, labels.astype(np.int32), self.weights > 0
        inertia = float(squares[live] @ self.weights[live])
        if self.fixed:
            return np.zeros((0, centres.shape[1] + 2)), inertia
        moved = np.flatnonzero((old != self.labels) & live)
        change = self._totals(moved, self.labels, centres)
        return change - self._totals(moved[old[moved] >= 0], old, centres), inertia

    def _totals(self, rows: Array, labels: Array, centres: Array) -> Array:
        """For each cluster, Σ w·(x − centre), Σ w and the count of some rows."""
        (count, d), X = centres.shape, self.rows.X[rows]
        own, weights, lengths = labels[rows].astype(np.intp), self.weights[rows], np.diff(X.indptr)
        cells, shares = own.repeat(lengths) * d + X.indices, weights.repeat(lengths)
        masses = np.bincount(own, weights, count)
        present = np.bincount(cells, shares * (X.data - centres.ravel()[cells]), centres.size)
        absent = masses[:, None] - np.bincount(cells, shares, centres.size).reshape(count, d)
        sums = present.reshape(count, d) - absent * centres
        return np.column_stack([sums, masses, np.bincount(own, minlength=count)])
