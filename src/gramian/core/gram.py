"""The Gram product of shifted, weighted data, in one pass and with no copy.

BLAS cannot shift its input, and is slow on few columns. So rows are packed, a tile at a time, into
panels three vectors wide, and a register kernel multiplies the panels. Meanwhile it asks for the
next tile's rows, so that reading X costs next to nothing.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blas import serial_blas
from gramian.core.blocks import HANDOVER_NANOSECONDS, LONGEST_NANOSECONDS, summarise_rows
from gramian.core.jit import kernel
from gramian.core.simd import (
    VECTOR_BYTES,
    fma,
    gather,
    lane_sum,
    load,
    prefetch,
    splat,
    store,
    widen,
)
from gramian.core.threads import parallel_map
from gramian.core.tiles import Strided, aligned_zeros, strided

TILE_ROWS = 128  # one panel of a tile stays in the first-level cache
GROUP = 4  # columns multiplied with a panel at once: twelve sums hide the latency of each
STEP = VECTOR_BYTES // 8  # columns in one vector
WIDTH = 3 * STEP  # of a panel
BAND_COLUMNS = 64  # on average at least, since each band packs its rows afresh
PACE_BITS = 16  # binary places of the position up to which the next tile has been asked for
NANOSECONDS_PER_PRODUCT = 0.02
NONE = frozen(np.empty(0))


class _Operand(NamedTuple):
    """Z = √weights · [A, 1, Y − y_shift − A·coefᵀ], with A = X − shift − row_shift.

    An empty array is left out. The rows of `coef` are padded with zeros to whole panels.
    """

    X: Strided
    shift: Array
    row_shift: Array
    weights: Array
    Y: Strided
    y_shift: Array
    coef: Array


class _Ahead(NamedTuple):
    """The next tile of X, as runs of 2^run_bits values with gaps between, and how far to fetch."""

    values: Array
    first: int
    run_bits: int
    gap: int
    position: int
    pace: int


_step = kernel(forceinline=True, no_cpython_wrapper=True)


@_step
def _place(column: int) -> int:
    """Where a column starts in a tile, which holds panel after panel, each row after row."""
    return column // WIDTH * TILE_ROWS * WIDTH + column % WIDTH


@_step
def _pack_column(
    X: Strided, j: int, centre: float, start: int, rows: Array, tile: Array, at: int
) -> None:
    first = start * X.row_step + j * X.column_step
    for i in range(len(rows)):
        x = X.values[np.uintp(first + i * X.row_step)]
        tile[np.uintp(at + i * WIDTH)] = (x - centre - rows[i, 0]) * rows[i, 1]


@_step
def _add_multiple(sums: Any, z: Any, x: float) -> Any:
    return fma(z[0], x, sums[0]), fma(z[1], x, sums[1]), fma(z[2], x, sums[2])


@_step
def _pack(Z: _Operand, start: int, rows: Array, first_column: int, tile: Array) -> None:
    """Put as many rows of Z in the tile as the scratch `rows` has, from `start` on."""
    X, d = Z.X, Z.X.n_columns
    at = _place(d)
    for i in range(len(rows)):
        rows[i, 0] = Z.row_shift[np.uintp(start + i)] if Z.row_shift.size else 0.0
        rows[i, 1] = np.sqrt(Z.weights[np.uintp(start + i)]) if Z.weights.size else 1.0
        tile[np.uintp(at + i * WIDTH)] = rows[i, 1]
    for j in range(first_column, d - d % STEP, STEP):
        first, at = start * X.row_step + j * X.column_step, _place(j)
        centre = load(Z.shift, j, STEP)
        for i in range(len(rows)):
            if X.column_step == 1:
                x = load(X.values, first + i * X.row_step, STEP)
            else:
                x = gather(X.values, first + i * X.row_step, X.column_step, STEP)
            z = (widen(x) - centre - rows[i, 0]) * rows[i, 1]
            store(tile, at + i * WIDTH, z)
    for j in range(d - d % STEP, d):
        _pack_column(X, j, Z.shift[j], start, rows, tile, _place(j))
    for t in range(Z.Y.n_columns):
        at, n_terms = _place(d + 1 + t), Z.coef.size // Z.Y.n_columns
        _pack_column(Z.Y, t, Z.y_shift[t], start, rows, tile, at)
        for i in range(len(rows) if n_terms else 0):
            total = splat(0.0, STEP)
            for j in range(0, n_terms, WIDTH):
                x_at, w_at, part = j * TILE_ROWS + i * WIDTH, t * n_terms + j, splat(0.0, STEP)
                for k in range(0, WIDTH, STEP):
                    part = fma(load(tile, x_at + k, STEP), load(Z.coef, w_at + k, STEP), part)
                total += part
            tile[np.uintp(at + i * WIDTH)] -= lane_sum(total)


@_step
def _multiply(
    tile: Array, count: int, a: int, b: int, vectors: int, out: Array, ahead: _Ahead
) -> None:
    """Add the products of GROUP columns from a with so many `vectors` of columns from b."""
    x, at, zero = _place(a), b * TILE_ROWS, splat(0.0, STEP)
    s0 = s1 = s2 = s3 = zero, zero, zero
    for k in range(GROUP):
        prefetch(out, (a + k) * out.shape[1] + b)
        prefetch(out, (a + k) * out.shape[1] + b + vectors * STEP - 1)
    # Given a count of steps, some versions of LLVM unroll this until the sums leave the registers.
    position, stop = ahead.position, ahead.position + count * ahead.pace
    while position < stop:
        element = position >> PACE_BITS
        prefetch(ahead.values, ahead.first + element + (element >> ahead.run_bits) * ahead.gap)
        z = load(tile, at, STEP), load(tile, at + STEP, STEP), load(tile, at + 2 * STEP, STEP)
        s0 = _add_multiple(s0, z, tile[np.uintp(x)])
        s1 = _add_multiple(s1, z, tile[np.uintp(x + 1)])
        s2 = _add_multiple(s2, z, tile[np.uintp(x + 2)])
        s3 = _add_multiple(s3, z, tile[np.uintp(x + 3)])
        position, x, at = position + ahead.pace, x + WIDTH, at + WIDTH
    for k in range(GROUP):
        for v in range(vectors):
            at = (a + k) * out.shape[1] + b + v * STEP
            store(out, at, load(out, at, STEP) + (s0, s1, s2, s3)[k][v])


@kernel()
def _add_products(
    Z: _Operand, start: int, stop: int, left: int, right: int, rows: Array, tile: Array, out: Array
) -> None:
    """Add those rows' share of ZᵀZ[:, left:right] to `out`, from the diagonal down."""
    X, n_steps = Z.X, 0
    for b in range(left, right, WIDTH):
        n_steps += (len(out) - b) // GROUP * TILE_ROWS
    if X.row_step < X.column_step:
        n_runs, run, jump = X.n_columns - left, TILE_ROWS, X.column_step
    else:
        n_runs, run, jump = TILE_ROWS, X.n_columns - left, X.row_step
    bits = 0
    while 1 << bits < run:
        bits += 1
    pace = (n_runs << bits << PACE_BITS) // n_steps + 1
    for first in range(start, stop, TILE_ROWS):
        count, position = min(TILE_ROWS, stop - first), 0
        _pack(Z, first, rows[:count], left, tile)
        following = (first + TILE_ROWS) * X.row_step + left * X.column_step
        for b in range(left, right, WIDTH):
            for a in range(b, len(out), GROUP):
                ahead = _Ahead(X.values, following, bits, jump - (1 << bits), position, pace)
                position += TILE_ROWS * pace
                needed = min(a + GROUP, out.shape[1]) - b
                if needed <= STEP:
                    _multiply(tile, count, a, b, np.intp(1), out, ahead)
                elif needed <= 2 * STEP:
                    _multiply(tile, count, a, b, np.intp(2), out, ahead)
                else:
                    _multiply(tile, count, a, b, np.intp(3), out, ahead)


def _padded(size: int, multiple: int) -> int:
    return size + -size % multiple


def _bands(d: int, count: int) -> list[tuple[int, int]]:
    """Runs of whole panels with equal shares of the triangle. Their number changes no bit."""
    edges = np.rint(d / WIDTH * (1 - np.sqrt(1 - np.arange(count) / count))).astype(int)
    return list(pairwise([*(np.unique(edges) * WIDTH).tolist(), d]))


@kernel()
def _close_gaps(flat: Array, n_rows: int, old_width: int, new_width: int) -> None:
    for i in range(1, n_rows):
        for j in range(new_width):
            flat[np.uintp(i * new_width + j)] = flat[np.uintp(i * old_width + j)]


def gram(
    X: Array,
    *,
    shift: Array | None = None,
    row_shift: Array | None = None,
    weights: Array | None = None,
    Y: Array | None = None,
    y_shift: Array | None = None,
    coef: Array | None = None,
) -> Array:
    """Zᵀ diag(weights) A, where Z = [A, 1, Y − y_shift] and A = X − shift.

    Of the square block AᵀA, only the lower triangle is filled.

    Args:
        row_shift: Makes A = X − row_shift[:, None], for Gram matrices of rows, where X is a
            transpose. With it, only the square block has a meaning.
        coef: Puts the residuals Y − y_shift − A·coefᵀ in Z, and gives all of Zᵀ diag(weights) Z.
    """
    n, d = X.shape
    Y = np.empty((n, 0)) if Y is None else Y.astype(np.float64, copy=False)
    height = d + 1 + Y.shape[1]
    length = d if coef is None else height
    Z = _Operand(
        strided(X),
        frozen(np.zeros(d) if shift is None else shift),
        NONE if row_shift is None else frozen(row_shift),
        NONE if weights is None else frozen(weights),
        strided(Y),
        frozen(np.zeros(Y.shape[1]) if y_shift is None else y_shift),
        NONE if coef is None else frozen(np.pad(coef, ((0, 0), (0, -d % WIDTH))).ravel()),
    )
    shape = _padded(height, GROUP), _padded(length, STEP)
    cost = NANOSECONDS_PER_PRODUCT * height * (length / 2 + WIDTH)

    def add(rows: slice, out: Array, columns: tuple[int, int]) -> Array:
        tile = aligned_zeros(_padded(height, WIDTH) * TILE_ROWS)
        _add_products(Z, rows.start, rows.stop, *columns, np.empty((TILE_ROWS, 2)), tile, out)
        return out

    # A result for each block of rows is faster, but only affordable when it is small beside X.
    if d <= 128 or (d <= 512 and 100 * d <= n) or coef is not None:
        out = summarise_rows(
            lambda rows: add(rows, aligned_zeros(*shape), (0, length)), n, cost, np.ndarray.__iadd__
        )
    else:
        with serial_blas() as threads:
            count = min(threads, d // BAND_COLUMNS) if n * cost > 4 * HANDOVER_NANOSECONDS else 1
            out, bands = aligned_zeros(*shape), _bands(length, count)
            step = _padded(int(count * LONGEST_NANOSECONDS / cost) + 1, TILE_ROWS)
            for start in range(0, n, step):
                parallel_map(partial(add, slice(start, min(start + step, n)), out), bands)
    if out.shape[1] > length:
        _close_gaps(out.ravel(), height, out.shape[1], length)
    return out.ravel()[: height * length].reshape(height, length)
