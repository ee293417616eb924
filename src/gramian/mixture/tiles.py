"""Rows turned on their side, so that each vector lane holds one row.

A tile is an array whose line j holds column j of some rows. Kernels work on it PANEL rows at a
time, so their speed does not depend on the number of columns being a multiple of anything.

Numba's disk cache does not notice an edit to this file from kernels in other files.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, prefetch

GROUP = 4  # lines, or centres, that a kernel handles at once
CACHED_NUMBERS = 48_000  # float64 values that stay in the level-2 cache


def round_up(count: int, multiple: int) -> int:
    return count + -count % multiple


@kernel(inline="always")  # as a call, it makes the k-means pass scale badly on threads
def aligned_lines(n_lines: int, width: int) -> Array:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    spare = np.empty(n_lines * width + 8)
    return spare[-np.intp(spare.ctypes.data) % 64 // 8 :][: n_lines * width].reshape(n_lines, width)


def empty_tile(n_lines: int, n_rows: int) -> Array:
    """Room for whole panels, with each line in a different set of the cache."""
    return aligned_lines(n_lines, round_up(n_rows, PANEL) + min(8, PANEL // 2))


@intrinsic
def entry(typing: Any, array: Any, offset: Any) -> Any:
    """The element `offset` past the array's first, with no test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.intp), generate


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """LANES vectors as a square, transposed by swapping blocks of 1, 2, 4… lanes."""
    for step in (2**power for power in range(LANES.bit_length() - 1)):
        low = [lane + LANES - step if lane & step else lane for lane in range(LANES)]
        masks = [ir.VectorType(ir.IntType(32), LANES)([m + by for m in low]) for by in (0, step)]
        vectors = [
            builder.shuffle_vector(vectors[a & ~step], vectors[a | step], masks[bool(a & step)])
            for a in range(LANES)
        ]
    return vectors


@intrinsic
def _transpose_rows(typing: Any, X: Any, rows: Any, t: Any, tile: Any) -> Any:
    """tile[:, t + a] = X[rows[t + a]] for all a below LANES. X has at least LANES columns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        X, rows, tile = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 3)
        )
        t, number = values[2], values[2].type
        d, width = (builder.extract_value(array.shape, 1) for array in (X, tile))

        def vector(start: Any, offset: Any) -> Any:
            kind = ir.VectorType(ir.DoubleType(), LANES).as_pointer()
            return builder.bitcast(builder.gep(start, [offset]), kind)

        places = (builder.gep(rows.data, [builder.add(t, number(a))]) for a in range(LANES))
        starts = [builder.gep(X.data, [builder.mul(builder.load(place), d)]) for place in places]
        last = builder.sub(d, number(LANES))
        with cgutils.for_range_slice(builder, number(0), d, number(LANES)) as (j, _):
            j = builder.select(builder.icmp_signed("<", j, last), j, last)
            square = [builder.load(vector(start, j), align=1) for start in starts]
            for b, line in enumerate(_transposed(builder, square)):
                place = builder.add(builder.mul(builder.add(j, number(b)), width), t)
                builder.store(line, vector(tile.data, place), align=1)

    return types.void(X, rows, types.intp, tile), generate


@kernel()
def fill_tile(X: Array, rows: Array, start: int, stop: int, tile: Array) -> None:
    """tile[j, t] = X[rows[t], j], for the whole panels of t from `start` to `stop`."""
    d = X.shape[1]
    if d < LANES:
        for j in range(d):
            for t in range(np.uintp(start), np.uintp(stop)):
                tile[j, t] = X[np.uintp(rows[t]), j]
        return
    for t in range(start, stop, LANES):
        # The processor cannot guess which rows come next, so it is told those a panel ahead.
        for ahead in range(np.uintp(t + PANEL), np.uintp(min(t + PANEL + LANES, len(rows)))):
            for j in range(0, d + 7, 8):
                prefetch(X, rows[ahead] * d + j)
        _transpose_rows(X, rows, t, tile)


def tile_of(X: Array, rows: Array) -> Array:
    """The given rows of X as one tile, with the last of them repeated to fill its panel."""
    X, tile = frozen(X), empty_tile(X.shape[1], len(rows))
    rows = np.concatenate([rows, np.full(-len(rows) % PANEL, rows[-1])])
    for_rows(
        lambda panels: fill_tile(X, rows, panels.start * PANEL, panels.stop * PANEL, tile),
        len(rows) // PANEL,
        PANEL * (3 + 0.5 * len(tile)),
    )
    return tile


def cached_room(n_lines: int, n_rows: int) -> Array:
    """An empty tile for as many of `n_rows` as fit the cache."""
    return empty_tile(n_lines, min(n_rows, max(CACHED_NUMBERS // n_lines, 256)))


@kernel()
def fill_from(X: Array, start: int, tile: Array) -> int:
    """Fill the tile with the rows from `start` on, and return how many it holds."""
    n = min(tile.shape[1] - tile.shape[1] % PANEL, len(X) - start)
    rows = np.empty(n + -n % PANEL, np.intp)
    for t in range(len(rows)):
        rows[t] = start + min(t, n - 1)
    fill_tile(X, rows, np.intp(0), len(rows), tile)
    return n


def tiles(
    X: Array, rows: slice, n_spare: int, most: int = sys.maxsize
) -> Iterator[tuple[slice, Array, Array]]:
    """Go through `rows` in pieces that fit the cache: each piece, its tile and `n_spare` lines.

    A piece has at `most` so many rows. The arrays are reused from piece to piece.
    """
    d, start = X.shape[1], rows.start
    room = cached_room(d + n_spare, min(rows.stop - start, most))
    tile, spare, height = room[:d], room[d:], min(room.shape[1], most)
    while start < rows.stop:
        n = fill_from(frozen(X[start : min(start + height, rows.stop)]), 0, tile)
        yield slice(start, start + n), tile, spare
        start += n


@intrinsic
def _lowest_bit(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.intp(types.uint64), generate


@kernel(no_cpython_wrapper=True)
def append_rows(bits: int, first: int, rows: Array, count: int) -> int:
    """Write `first` + i to `rows` from `count` on, for each bit i that is set, and count them.

    Testing and writing row by row is several times slower where the processor may not load ahead
    of a store whose address it does not know yet.
    """
    while bits:
        rows[np.uintp(count)] = first + _lowest_bit(bits)
        bits, count = bits & (bits - np.uint64(1)), count + 1  # type: ignore[assignment]
    return count


def pad_line(line: Array, values: Array | float, n: int) -> Array:
    """`line`, holding n values and then zeros."""
    line[:n], line[n:] = values, 0.0
    return line
