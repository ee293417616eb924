"""Products of X − mean with many axes at once.

Those in `core.products` suit a few vectors. Here the other factor can be as large as a tile of X or
larger, so tiles grow with it, and a wide X is cut into blocks of columns.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.products import back_project, project
from gramian.decomposition.axes import passes

ALL = slice(None)
TILE_ELEMENTS = 2**16
WIDEST_FOR_PASSES = 2048  # a few centred rows must stay in cache


def without(V: Array, basis: Array) -> Array:
    """The rows of V, less their parts along the orthonormal rows of `basis`."""
    if len(V) * basis.size < 6e6:
        return V - (V @ basis.T) @ basis
    size, cost = V.shape[1], 0.02 * len(V) * len(basis)
    along = summarise_rows(lambda part: V[:, part] @ basis[:, part].T, size, cost)
    out = np.empty(V.shape)
    for_rows(lambda part: np.subtract(V[:, part], along @ basis[:, part], out[:, part]), size, cost)
    return out


def times(V: Array, matrix: Array) -> Array:
    """V @ matrix, on threads."""
    if len(V) * matrix.size < 4e6:
        return V @ matrix
    return project(V, None, matrix) if len(V) >= 64 else project(matrix.T, None, V.T).T


def _cut(block: slice, across: int, n_vectors: int) -> Iterator[slice]:
    """Parts of a block that fit in cache, but are long enough to repay reading the vectors."""
    step = max(TILE_ELEMENTS // across, min(8 * n_vectors, 512), 8)
    return (slice(at, min(at + step, block.stop)) for at in range(block.start, block.stop, step))


def _tile(X: Array, shift: Array | None, rows: slice, columns: slice) -> Array:
    tile = X[rows, columns]
    return tile.astype(np.float64, copy=False) if shift is None else tile - shift[columns]


def _nanoseconds(across: int, n_vectors: int) -> float:
    return across * (0.4 + 0.02 * n_vectors)


def scores(
    X: Array, mean: Array | None, V: Array, dtype: DTypeLike = np.float64, *, near: bool = False
) -> Array:
    """(X − mean)Vᵀ, summed in float64. NaN and infinity pass through without a warning.

    A mean that is `near` the origin is taken off after the product, which saves copying X.
    """
    (n, d), k = X.shape, len(V)
    few = 0 < k <= passes.MOST_VECTORS and d <= WIDEST_FOR_PASSES
    if few and mean is not None and X.dtype == dtype and passes.suits(X):
        return passes.scores(X, mean, V)
    shift, offsets = (None, V @ mean) if near and mean is not None else (mean, np.zeros(k))

    @np.errstate(invalid="ignore")
    def sum_columns(block: slice) -> Array:
        total = np.zeros((n, k))
        for part in _cut(block, n, k):
            total += _tile(X, shift, ALL, part) @ V[:, part].T
        return total

    if n < d and n <= 1024:
        return (summarise_rows(sum_columns, d, _nanoseconds(n, k)) - offsets).astype(dtype)
    out, columns = np.empty((n, k), dtype), np.ascontiguousarray(V.T)

    @np.errstate(invalid="ignore")
    def fill_rows(block: slice) -> None:
        for part in _cut(block, d, k):
            if near:
                np.subtract(_tile(X, shift, part, ALL) @ columns, offsets, out=out[part])
            else:
                np.matmul(_tile(X, shift, part, ALL), columns, out=out[part])

    for_rows(fill_rows, n, _nanoseconds(d, k))
    return out


def loadings(X: Array, mean: Array | None, U: Array) -> Array:
    """U(X − mean)."""
    (n, d), k = X.shape, len(U)
    if n >= d:
        return back_project(X, mean, U.T).T
    out = np.empty((k, d))

    def fill_columns(block: slice) -> None:
        for part in _cut(block, n, k):
            np.matmul(U, _tile(X, mean, ALL, part), out=out[:, part])

    for_rows(fill_columns, d, _nanoseconds(n, k))
    return out


def through_rows(
    X: Array, mean: Array | None, offsets: Array, weights: Array | None, V: Array
) -> Array:
    """(V(X − mean)ᵀ − offsets) diag(weights) (X − mean), reading X once."""
    (n, d), k = X.shape, len(V)

    def work(block: slice) -> Array:
        total = np.zeros((k, d))
        for part in _cut(block, d, k // 2):
            tile = _tile(X, mean, part, ALL)
            T = V @ tile.T - offsets[:, None]
            total += (T if weights is None else T * weights[part]) @ tile
        return total

    return summarise_rows(work, n, _nanoseconds(d, 2 * k))


def through_columns(X: Array, mean: Array | None, U: Array) -> Array:
    """U(X − mean)(X − mean)ᵀ, reading X once."""
    (n, d), k = X.shape, len(U)

    def work(block: slice) -> Array:
        total = np.zeros((k, n))
        for part in _cut(block, n, k):
            tile = _tile(X, mean, ALL, part)
            total += (U @ tile) @ tile.T
        return total

    return summarise_rows(work, d, _nanoseconds(n, 2 * k))
