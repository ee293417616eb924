"""The passes of k-means over a sparse table, in time that follows its non-zero cells.

A distance comes from |x|² − 2x·c + |c|², and from differences again wherever that cancels.
"""

from typing import Any, NamedTuple

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import REORDER, kernel
from gramian.core.simd import PANEL, fma, lane_sum, load, prefetch, splat, store, where_less
from gramian.core.sparse import Compressed, compressed
from gramian.mixture.kmeans.distances import BATCH, find_doubtful, relabel

WAYS = 8  # centres that a row is measured against at once
STRETCH = 64  # columns that are passed over at once where a row has no cell
CANCELLED = 1e-5  # of |x|² + |c|²: a smaller squared distance has under 11 digits left


class Centres(NamedTuple):
    values: Array
    cells: Array  # the table's values, less its shift
    offsets: Array  # from that shift, indexed [k // WAYS, column, k % WAYS]
    sizes: Array  # |offset|²
    stretches: Array  # Σ value² over each STRETCH of columns


@kernel(REORDER)
def _lay_out(centres: Array, shift: Array) -> tuple[Array, Array, Array]:
    count, d = centres.shape
    offsets, sizes = np.zeros((-(-count // WAYS), d, WAYS)), np.zeros(count + WAYS)
    stretches = np.empty((count, -(-d // STRETCH)))
    for k in range(count):
        group, lane = np.uintp(k // WAYS), np.uintp(k % WAYS)
        for first in range(0, d, STRETCH):
            size = stretch = 0.0
            for j in range(np.uintp(first), np.uintp(min(first + STRETCH, d))):
                offsets[group, j, lane] = offset = centres[k, j] - shift[j]
                size, stretch = size + offset * offset, stretch + centres[k, j] ** 2
            sizes[k], stretches[k, first // STRETCH] = sizes[k] + size, stretch
    return offsets, sizes, stretches


@kernel(no_cpython_wrapper=True)
def _by_differences(X: Compressed, row: int, centre: Array, stretches: Array) -> float:
    square, p, stop = 0.0, X.starts[row], X.starts[row + 1]
    for first in range(0, len(centre), STRETCH):
        if p == stop or X.indices[p] >= first + STRETCH:
            square += stretches[first // STRETCH]
            continue
        for j in range(first, min(first + STRETCH, len(centre))):
            present = p < stop and X.indices[p] == j
            square += ((X.values[p] if present else 0.0) - centre[j]) ** 2
            p += present
    return square


@kernel()
def _measure(X: Compressed, rows: Array, centres: Centres, start: int, out: Array) -> None:
    """out[k, start + t] = |row t − centre k|². What has cancelled is first marked as negative."""
    (_, indices, starts), (exact, cells, offsets, sizes, stretches) = X, centres
    count, products, cancelled = len(exact), np.empty(WAYS), splat(0.0, WAYS)
    for first in range(0, count, WAYS):
        own = offsets[first // WAYS]
        for t in range(len(rows)):
            ahead = starts[np.uintp(rows[np.uintp(min(t + 4, len(rows) - 1))])]
            prefetch(indices, ahead)
            prefetch(cells, ahead)
            prefetch(cells, ahead + 8)
            row, product, size = np.uintp(rows[t]), splat(0.0, WAYS), 0.0
            for p in range(np.uintp(starts[row]), np.uintp(starts[row + np.uintp(1)])):
                x = cells[p]
                product, size = fma(load(own, indices[p] * WAYS, WAYS), x, product), fma(x, x, size)
            scale = size + load(sizes, first, WAYS)
            square = fma(product, -2.0, scale)
            store(products, 0, where_less(scale * CANCELLED, square, square, 0.0 - scale))
            cancelled += where_less(scale * CANCELLED, square, 0.0, scale)
            for k in range(np.uintp(min(WAYS, count - first))):
                out[np.uintp(first) + k, np.uintp(start + t)] = products[k]
    for k in range(count if lane_sum(cancelled) != 0 else 0):
        for t in range(len(rows)):
            if not out[k, start + t] >= 0:
                out[k, start + t] = _by_differences(X, rows[t], exact[k], stretches[k])


@kernel(no_cpython_wrapper=True)
def _add_moves(X: Compressed, weights: Array, centres: Array, moves: Array, change: Array) -> None:
    """As the dense pass does. A cell that is absent is counted by the weight that lacks it."""
    (values, indices, starts), d = X, centres.shape[1]
    present = np.empty(d)
    for k in range(len(centres)):
        touched = False
        for move in range(len(moves)):
            row = moves[move, 0]
            sign = 1.0 if moves[move, 1] == k else -1.0 if moves[move, 2] == k else 0.0
            if sign:
                if not touched:
                    present[:], touched = 0.0, True
                weight = sign * (weights[row] if len(weights) else 1.0)
                for p in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                    j = indices[p]
                    change[k, j] += weight * (values[p] - centres[k, j])
                    present[j] += weight
                change[k, d] += weight
                change[k, d + 1] += sign
        for j in range(d if touched else 0):
            change[k, j] -= (change[k, d] - present[j]) * centres[k, j]


@kernel()
def reassign_sparse(
    X: Compressed,
    weights: Array,
    centres: Centres,
    travel: Array,
    labels: Array,
    margins: Array,
    change: Array,
) -> tuple[int, float]:
    """`distances.reassign`, for a sparse table."""
    rows, squares = np.empty(BATCH, np.intp), np.empty((len(travel) + 3, BATCH + PANEL))
    moves = np.empty((len(margins), 3), np.intp)
    start, n_measured, n_moves, inertia = np.intp(0), 0, 0, 0.0
    while start < len(labels):
        count, start = find_doubtful(travel, labels, margins, start, len(rows), rows)
        _measure(X, rows[:count], centres, np.intp(0), squares)
        n, part = relabel(squares, rows[:count], weights, travel, labels, margins, moves[n_moves:])
        n_measured, n_moves, inertia = n_measured + count, n_moves + n, inertia + part
    _add_moves(X, weights, centres.values, moves[:n_moves], change)
    return n_measured, inertia


class SparseRows:
    """A CSR matrix with sorted, distinct indices. Columns that no row lacks may lie far from 0."""

    def __init__(self, X: Any) -> None:
        self.cells, (self.n_rows, d) = compressed(X), X.shape
        self.shift, self.shifted = np.zeros(d), self.cells.values
        for n in (min(self.n_rows, 64), self.n_rows):  # a few rows usually show that there is none
            if not (full := np.bincount(X.indices[: X.indptr[n]], minlength=d) == n).any():
                return
        self.shift[full] = self.filled([0])[0, full]
        self.shifted = frozen(self.cells.values - self.shift[X.indices])

    def __getitem__(self, rows: slice) -> Compressed:
        return self.cells._replace(starts=self.cells.starts[rows.start : rows.stop + 1])

    def row_cost(self, n_centres: int) -> float:
        return 5 + n_centres + -(-n_centres // WAYS) * len(self.cells.values) / self.n_rows

    def filled(self, rows: Any) -> Array:
        """Some rows, as an array."""
        (values, indices, starts), out = self.cells, np.zeros((len(rows), len(self.shift)))
        for line, row in zip(out, rows, strict=True):
            cells = slice(starts[row], starts[row + 1])
            line[indices[cells]] = values[cells]
        return frozen(out)

    def laid_out(self, centres: Array) -> Centres:
        centres = frozen(centres)
        return Centres(centres, self.shifted, *_lay_out(centres, self.shift))

    def squares(self, centres: Array) -> Array:
        """A line for each centre, with its squared distances from the rows."""
        n, laid = self.n_rows, self.laid_out(centres)
        rows, out = np.arange(n), np.empty((len(centres), n))
        for_rows(
            lambda some: _measure(self.cells, rows[some], laid, some.start, out),
            n,
            self.row_cost(len(centres)),
        )
        return out
