"""Cache-sized float64 copies of a matrix in any memory order, so that the whole is never copied."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gramian.core.arrays import Array, frozen

TILE_ELEMENTS = 2**15


class Strided(NamedTuple):
    """A matrix whose (i, j) entry is values[i·row_step + j·column_step].

    C order, Fortran order, slices and transposes are all this one type, compiled for once.
    """

    values: Array
    row_step: int
    column_step: int
    n_rows: int
    n_columns: int


def strided(X: Array) -> Strided:
    if X.flags.c_contiguous and X.flags.aligned:  # the usual case, at a tenth of the cost
        return Strided(frozen(X.ravel(), X.dtype), X.shape[1], 1, *X.shape)
    if any(stride < 0 or stride % X.itemsize for stride in X.strides) or not X.flags.aligned:
        X = X.copy()
    (n, d), (row_step, column_step) = X.shape, (stride // X.itemsize for stride in X.strides)
    span = (n - 1) * row_step + (d - 1) * column_step + 1 if X.size else 0
    values = as_strided(X, (span,), (X.itemsize,), writeable=False)
    return Strided(values, row_step, column_step, n, d)


def aligned_zeros(*shape: int) -> Array:
    """float64 zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size].reshape(shape)


def shifted_tiles(X: Array, rows: slice, shift: Array | None) -> Iterator[tuple[slice, Array]]:
    """Successive (part, X[part] − shift) in float64, over `rows`. Each overwrites the last."""
    if shift is None and X.dtype == np.float64:
        yield rows, X[rows]
        return
    height = min(max(8, TILE_ELEMENTS // X.shape[1]), rows.stop - rows.start)
    buffer = np.empty_like(X[:height], dtype=np.float64)
    for start in range(rows.start, rows.stop, height):
        part = slice(start, min(start + height, rows.stop))
        tile = buffer[: part.stop - start]
        yield part, np.subtract(X[part], 0.0 if shift is None else shift, out=tile)
