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

    An empty array is left out. The rows of `coef` are padded with zeros to whole vectors.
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
    panel = np.uintp(column) // np.uintp(WIDTH)
    return column + int(np.intp(panel)) * (TILE_ROWS - 1) * WIDTH


@_step
def _scaled(x: Any, rows: Array, i: int) -> Any:
    """`rows` holds the shift and then the root weight of each row in turn."""
    return (x - rows[np.uintp(2 * i)]) * rows[np.uintp(2 * i + 1)]


@_step
def _pack_rows(Z: _Operand, start: int, count: int, rows: Array, tile: Array) -> None:
    """Fill in `rows`, and the column of ones."""
    at = _place(Z.X.n_columns)
    for i in range(count):
        rows[np.uintp(2 * i)] = Z.row_shift[np.uintp(start + i)] if Z.row_shift.size else 0.0
        root = np.sqrt(Z.weights[np.uintp(start + i)]) if Z.weights.size else 1.0
        rows[np.uintp(2 * i + 1)] = tile[np.uintp(at + i * WIDTH)] = root


@_step
def _pack_column(
    X: Strided, j: int, centre: float, start: int, count: int, rows: Array, tile: Array, at: int
) -> None:
    first = start * X.row_step + j * X.column_step
    for i in range(count):
        x = X.values[np.uintp(first + i * X.row_step)]
        tile[np.uintp(at + i * WIDTH)] = _scaled(x - centre, rows, i)


@_step
def _pack(Z: _Operand, start: int, count: int, j: int, rows: Array, tile: Array) -> None:
    """Put `count` rows of A in the tile, from column j on: by panels, then vectors, then singly."""
    X, d = Z.X, Z.X.n_columns
    while X.column_step == 1 and j + WIDTH <= d:
        first, at = start * X.row_step + j, j * TILE_ROWS
        c = load(Z.shift, j, STEP), load(Z.shift, j + STEP, STEP), load(Z.shift, j + 2 * STEP, STEP)
        for i in range(count):
            z0 = _scaled(widen(load(X.values, first, STEP)) - c[0], rows, i)
            z1 = _scaled(widen(load(X.values, first + STEP, STEP)) - c[1], rows, i)
            z2 = _scaled(widen(load(X.values, first + 2 * STEP, STEP)) - c[2], rows, i)
            store(tile, at, z0)
            store(tile, at + STEP, z1)
            store(tile, at + 2 * STEP, z2)
            first, at = first + X.row_step, at + WIDTH
        j += WIDTH
    while j + STEP <= d:
        first, at = start * X.row_step + j * X.column_step, _place(j)
        centre = load(Z.shift, j, STEP)
        for i in range(count):
            if X.column_step == 1:
                x = load(X.values, first + i * X.row_step, STEP)
            else:
                x = gather(X.values, first + i * X.row_step, X.column_step, STEP)
            store(tile, at + i * WIDTH, _scaled(widen(x) - centre, rows, i))
        j += STEP
    for last in range(j, d):
        _pack_column(X, last, Z.shift[last], start, count, rows, tile, _place(last))


@_step
def _subtract_fit(coef: Array, t: int, count: int, tile: Array, column: int) -> None:
    """Take A·coef[t] from a column of the tile, four rows at a time."""
    for top in range(0, count * WIDTH, 4 * WIDTH):
        s0 = s1 = s2 = s3 = splat(0.0, STEP)
        for j in range(0, coef.shape[1], STEP):
            at, w = _place(j) + top, load(coef, t * coef.shape[1] + j, STEP)
            s0, s1 = fma(load(tile, at, STEP), w, s0), fma(load(tile, at + WIDTH, STEP), w, s1)
            s2 = fma(load(tile, at + 2 * WIDTH, STEP), w, s2)
            s3 = fma(load(tile, at + 3 * WIDTH, STEP), w, s3)
        at = _place(column) + top
        tile[np.uintp(at)] -= lane_sum(s0)
        tile[np.uintp(at + WIDTH)] -= lane_sum(s1)
        tile[np.uintp(at + 2 * WIDTH)] -= lane_sum(s2)
        tile[np.uintp(at + 3 * WIDTH)] -= lane_sum(s3)


@_step
def _add_multiple(sums: Any, z: Any, x: float) -> Any:
    return fma(z[0], x, sums[0]), fma(z[1], x, sums[1]), fma(z[2], x, sums[2])


@_step
def _add_to(out: Array, at: int, sums: Any, vectors: int) -> None:
    """Written out: an index that could raise would keep unused sums and reference counts alive."""
    store(out, at, load(out, at, STEP) + sums[0])
    if vectors > 1:
        store(out, at + STEP, load(out, at + STEP, STEP) + sums[1])
    if vectors > 2:
        store(out, at + 2 * STEP, load(out, at + 2 * STEP, STEP) + sums[2])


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
    at, width = a * out.shape[1] + b, out.shape[1]
    _add_to(out, at, s0, vectors)
    _add_to(out, at + width, s1, vectors)
    _add_to(out, at + 2 * width, s2, vectors)
    _add_to(out, at + 3 * width, s3, vectors)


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
        if first == start or Z.row_shift.size or Z.weights.size:
            _pack_rows(Z, first, count, rows, tile)
        _pack(Z, first, count, left, rows, tile)
        for t in range(Z.Y.n_columns):
            column = X.n_columns + 1 + t
            _pack_column(Z.Y, t, Z.y_shift[t], first, count, rows, tile, _place(column))
            if Z.coef.size:
                _subtract_fit(Z.coef, t, count, tile, column)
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
        NONE[None] if coef is None else frozen(np.hstack([coef, np.zeros((len(coef), -d % STEP))])),
    )
    shape = _padded(height, GROUP), _padded(length, STEP)
    cost = NANOSECONDS_PER_PRODUCT * height * (length / 2 + WIDTH)

    def add(rows: slice, out: Array, columns: tuple[int, int]) -> Array:
        tile = aligned_zeros(_padded(height, WIDTH) * TILE_ROWS)
        _add_products(Z, rows.start, rows.stop, *columns, np.empty(2 * TILE_ROWS), tile, out)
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
