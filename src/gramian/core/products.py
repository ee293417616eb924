"""Products with a shifted data matrix, in float64, on threads, with no copy of the matrix.

X is a dense array or a CSR matrix, which stays sparse.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import REORDER, kernel
from gramian.core.sparse import shift_filled
from gramian.core.tiles import Strided, shifted_tiles, strided

SAMPLE_ROWS = 9
LEAST_CELLS = 2**16  # below this, compiling a product would not pay
RUN = 1024  # rows of a matrix in column order, whose sums stay in cache


def _nanoseconds_per_row(X: Array, other: Array) -> float:
    return X.shape[1] * (0.4 + 0.03 * other[:1].size)


@kernel(REORDER)
def _times_vector(X: Strided, shift: Array, row_shift: Array, v: Array, out: Array) -> None:
    """out = (X − shift − row_shift[:, None]) v, where one of the shifts is zeros.

    For an X with adjacent elements along its rows, or else down its columns.
    """
    values, row_step, column_step, n, d = X
    if column_step == 1:
        for i in range(n):
            total = 0.0
            for j in range(d):
                total += (values[np.uintp(i * row_step + j)] - (shift[j] + row_shift[i])) * v[j]
            out[i] = total
        return
    for first in range(0, n, RUN):
        sums, shifts = out[first : first + RUN], row_shift[first : first + RUN]
        sums[:] = 0
        for j in range(d):
            for i in range(len(sums)):
                x = values[np.uintp(j * column_step + first + i)]
                sums[i] += (x - (shift[j] + shifts[i])) * v[j]


def _shifted_product(X: Array, shift: Array, row_shift: Array, v: Array) -> Array:
    out = np.empty((len(X), *v.shape[1:]))
    _times_vector(strided(X), frozen(shift), frozen(row_shift), frozen(v.ravel()), out.ravel())
    return out


def _is_compiled(X: Array, shift: Array | None, other: Array) -> bool:
    """BLAS can neither shift nor widen its input."""
    needs_copies = shift is not None or X.dtype == np.float32
    return needs_copies and X.size >= LEAST_CELLS and other.size == len(other) and X.flags.forc


def project(X: Any, shift: Array | None, V: Array) -> Array:
    """(X − shift) V, for a vector or a matrix V."""
    if issparse(X):
        if shift is None:
            return X @ V
        X, rest = shift_filled(X, shift)
        return X @ V - rest @ V
    out = np.empty((len(X), *V.shape[1:]))

    def by_tiles(rows: slice) -> None:
        for part, tile in shifted_tiles(X, rows, shift):
            np.matmul(tile, V, out=out[part])

    def at_once(rows: slice) -> None:
        origin = np.broadcast_to(0.0 if shift is None else shift, len(V))
        out[rows] = _shifted_product(X[rows], origin, np.zeros(rows.stop - rows.start), V)

    for_rows(at_once if _is_compiled(X, shift, V) else by_tiles, len(X), _nanoseconds_per_row(X, V))
    return out


def back_project(X: Any, shift: Array | None, U: Array) -> Array:
    """(X − shift)ᵀ U, for a vector or a matrix U."""
    if issparse(X):
        X, rest = shift_filled(X, np.zeros(X.shape[1]) if shift is None else shift)
        return X.T @ U - np.multiply.outer(rest, U.sum(axis=0))

    def at_once(rows: slice) -> Array:
        origin = np.broadcast_to(0.0 if shift is None else shift, X.shape[1])
        return _shifted_product(X[rows].T, np.zeros(rows.stop - rows.start), origin, U[rows]).T

    def by_tiles(rows: slice) -> Array:
        total = np.zeros((*U.shape[1:], X.shape[1]))
        for part, tile in shifted_tiles(X, rows, shift):
            total += U[part].T @ tile
        return total

    work = at_once if len(X) <= X.shape[1] and _is_compiled(X, shift, U) else by_tiles
    return summarise_rows(work, len(X), _nanoseconds_per_row(X, U)).T


def leading_bits(A: Array, bound: Array, bits: int) -> tuple[Array, Array]:
    """Whole numbers up to 2^bits and the powers of two that they count, for |A| ≤ `bound`.

    Such numbers multiply and add up without rounding, in any order, while the sums stay below 2⁵³.
    """
    unit = np.ldexp(1.0, np.maximum(np.frexp(bound)[1] - bits, -1022))
    return np.rint(A / unit), unit * (bound > 0)


def typical_row(X: Array, weights: Array | None) -> Array:
    """The medians of a few rows: a shift near the mean that is exact for a constant column."""
    if weights is None:
        sample = X[:: max(1, len(X) // SAMPLE_ROWS)][:SAMPLE_ROWS]
    else:
        parts = np.linspace(0, len(X), min(len(X), SAMPLE_ROWS) + 1).astype(int)
        heaviest = np.array([a + weights[a:b].argmax() for a, b in pairwise(parts)])
        sample = X[heaviest[weights[heaviest] > 0]]
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)


def column_means(X: Any, weights: Array | None) -> Array:
    """Weighted means, summed about a typical row so that a large offset costs no digits."""
    if issparse(X):
        share = np.ones(X.shape[0]) if weights is None else weights
        mean = share @ X / share.sum()
        X, rest = shift_filled(X, mean, weights)
        return (mean - rest) + share @ X / share.sum()
    shift = typical_row(X, weights)

    def work(rows: slice) -> Array:
        total = np.zeros(X.shape[1])
        with np.errstate(invalid="ignore", over="ignore"):  # the caller sees it in the result
            for part, tile in shifted_tiles(X, rows, shift):
                if weights is None and X.shape[1] == 1:  # as targets are: BLAS is slow on these
                    total += tile.sum()
                else:
                    total += (np.ones(len(tile)) if weights is None else weights[part]) @ tile
        return total

    weight = len(X) if weights is None else weights.sum()
    return shift + summarise_rows(work, len(X), 0.5 * X.shape[1]) / weight
