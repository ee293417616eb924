"""Kernel values of sparse rows, at a cost that follows the centres' non-zeros.

A panel of points is scattered into a small dense matrix, with a row for each column that any of
them uses. Each non-zero of a centre then adds one of those rows to the inner products.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from gramian.core.arrays import Array, frozen
from gramian.core.jit import kernel
from gramian.core.products import typical_row
from gramian.core.simd import fma, load, splat, store
from gramian.core.sparse import Compressed
from gramian.kernels.lanes import lane_max, lanes_like

SPAN = 32  # float64 points in a panel: whole dense panels, and enough to outweigh the look-ups
CANCELLATION = 32  # the most that ‖c‖² may exceed a distance found from inner products


def _most_nonzeros(d: int) -> float:
    """In a row of d columns, for skipping zeros to pay: fewer once a panel leaves the L1 cache."""
    return max(0.15 * d, min(0.3 * d, 48))


def is_thin(X: Any) -> bool:
    return issparse(X) and X.shape[1] >= 32 and X.nnz <= X.shape[0] * _most_nonzeros(X.shape[1])


def breadth(X: Any) -> float:
    """The dense columns that cost as much as a row of X."""
    return 3 * X.nnz / max(1, X.shape[0]) if is_thin(X) else X.shape[1]


def as_dense(X: Any) -> Array:
    return X.toarray() if issparse(X) else X


def as_compressed(X: Any, dtype: type) -> Compressed:
    """The rows of any matrix, with sorted and distinct columns."""
    if not (issparse(X) and X.format == "csr"):
        X = csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    indices = frozen(X.indices, np.int32).view(np.uint32)
    return Compressed(frozen(X.data, dtype), indices, frozen(X.indptr, np.int64))


def thin_origin(X: Array, may_shift: bool) -> Array | None:
    """A point from which the rows of a wide, dense X look sparse, if there seems to be one.

    Standardised pixels or categories are mostly their column's median, and distances ignore that.
    """
    if X.shape[1] < 48:
        return None
    origin = typical_row(X, None) if may_shift else np.zeros(X.shape[1])
    sample = X[1 :: 1 + len(X) // 32]
    thin = np.count_nonzero(sample != origin) <= len(sample) * _most_nonzeros(X.shape[1])
    return origin if thin else None


def thinned(X: Array, origin: Array) -> Any:
    """X − origin as a CSR matrix."""
    (n, d), differs = X.shape, np.ascontiguousarray(origin != X)
    rows, columns = np.divmod(np.flatnonzero(differs), d)
    starts = rows.searchsorted(np.arange(n + 1))
    index = np.int32 if len(rows) < 2**31 else np.int64
    entries = X[rows, columns] - origin[columns], columns.astype(index), starts.astype(index)
    thin = csr_array(entries, (n, d))
    thin.has_canonical_format = True
    return thin


@kernel()
def row_squares(X: Compressed, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for q in range(X.starts[i], X.starts[i + 1]):
            total += X.values[np.uintp(q)] ** 2
        out[i] = total


@kernel()
def scatter(X: Compressed, rows: Array, place: Array, panel: Array, squares: Array) -> None:
    """Put X[rows] in the lanes of `panel`, column k in row place[k]; row 0 is for the unused."""
    width, used = lanes_like(panel, SPAN), 1
    zero = splat(panel.dtype.type(0), width)
    store(panel, 0, zero)
    store(squares, 0, zero)
    for p in range(len(rows)):
        total = 0.0
        for q in range(X.starts[rows[p]], X.starts[rows[p] + 1]):
            k, value = X.indices[np.uintp(q)], X.values[np.uintp(q)]
            if not place[k]:
                store(panel, used * width, zero)
                place[k], used = used, used + 1
            panel[place[k], p], total = value, total + value * value
        squares[p] = total


@kernel()
def inner_products(place: Array, panel: Array, C: Compressed, first: int, tile: Array) -> None:
    """tile[j] = ⟨x, c⟩ between each point of the panel and centre first + j."""
    width = lanes_like(tile, SPAN)
    for j in range(len(tile)):
        s = splat(tile.dtype.type(0), width)
        for q in range(np.uintp(C.starts[first + j]), np.uintp(C.starts[first + j + 1])):
            s = fma(load(panel, place[C.indices[q]] * width, width), C.values[q], s)
        store(tile, j * width, s)


@kernel()
def _distance(X: Compressed, i: int, C: Compressed, j: int) -> float:
    """‖X[i] − C[j]‖², from differences."""
    p, q, total = X.starts[i], C.starts[j], 0.0
    while p < X.starts[i + 1] or q < C.starts[j + 1]:
        k = np.intp(X.indices[p]) if p < X.starts[i + 1] else 2**32
        m = np.intp(C.indices[q]) if q < C.starts[j + 1] else 2**32
        total += ((X.values[p] if k <= m else 0.0) - (C.values[q] if m <= k else 0.0)) ** 2
        p, q = p + (k <= m), q + (m <= k)
    return total


@kernel()
def to_distances(
    X: Compressed,
    rows: Array,
    squares: Array,
    C: Compressed,
    first: int,
    centre_squares: Array,
    harmless: float,
    tile: Array,
) -> None:
    """Turn inner products into ‖x‖² − 2⟨x, c⟩ + ‖c‖².

    Where that cancels and ‖c‖² is beyond `harmless`, the distance is found again from differences.
    """
    width = lanes_like(tile, SPAN)
    for j in range(len(tile)):
        square = centre_squares[first + j]
        s = fma(load(tile, j * width, width), -2.0, load(squares, 0, width) + square)
        store(tile, j * width, s)
        if square > harmless and not lane_max(square - CANCELLATION * s) < 0:
            for p in range(len(rows)):
                if not CANCELLATION * tile[j, p] > square:
                    tile[j, p] = _distance(X, rows[p], C, first + j)
