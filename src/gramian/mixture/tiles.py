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
from gramian.core.simd import LANES, PANEL

GROUP = 4  # lines, or centres, that a kernel handles at once
CACHED_NUMBERS = 48_000  # float64 values that stay in the level-2 cache


def round_up(count: int, multiple: int) -> int:
    return count + -count % multiple


def empty_tile(n_lines: int, n_rows: int) -> Array:
    """Room for whole panels, with each line starting on a cache line, and in a different set."""
    width = round_up(n_rows, PANEL) + min(8, PANEL // 2)
    if n_lines * width < 8192:  # aligning would take longer than it saves
        return np.empty((n_lines, width))
    room = np.empty(n_lines * width + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + n_lines * width].reshape(n_lines, width)


def _prefetch(builder: Any, address: Any) -> None:
    flag = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    reading, second_level, data = flag(0), flag(2), flag(1)
    builder.call(
        function, [builder.bitcast(address, cgutils.voidptr_t), reading, second_level, data]
    )


@intrinsic
def _transpose_square(typing: Any, X: Any, rows: Any, first: Any, j: Any, tile: Any, t: Any) -> Any:
    """tile[j + b, t + a] = X[rows[first + a], j + b] for all a and b below LANES.

    The processor cannot guess which rows come next, so it is told to fetch those a panel ahead.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        X, rows, tile = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 4)
        )
        first, j, t = values[2], values[3], values[5]

        def vector_at(array: Any, line: Any, offset: Any) -> Any:
            start = builder.mul(line, builder.extract_value(array.shape, 1))
            address = builder.gep(array.data, [builder.add(start, offset)])
            return builder.bitcast(address, ir.VectorType(ir.DoubleType(), LANES).as_pointer())

        def row_at(index: Any) -> Any:
            return builder.load(builder.gep(rows.data, [index]))

        last, vectors = builder.sub(rows.nitems, first.type(1)), []
        for a in range(LANES):
            here, ahead = (builder.add(first, first.type(a + lead)) for lead in (0, PANEL))
            ahead = builder.select(builder.icmp_signed("<", ahead, last), ahead, last)
            _prefetch(builder, vector_at(X, row_at(ahead), j))
            vectors.append(builder.load(vector_at(X, row_at(here), j), align=1))
        # log₂ LANES perfect shuffles make a transpose.
        zipped = [lane + side for lane in range(LANES) for side in (0, LANES)]
        masks = [ir.VectorType(ir.IntType(32), LANES)(m) for m in (zipped[:LANES], zipped[LANES:])]
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(vectors, vectors[LANES // 2 :], strict=False)
            vectors = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for b, vector in enumerate(vectors):
            builder.store(vector, vector_at(tile, builder.add(j, j.type(b)), t), align=1)

    return types.void(X, rows, types.intp, types.intp, tile, types.intp), generate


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
        for j in range(0, d, LANES):
            _transpose_square(X, rows, t, min(j, d - LANES), tile, t)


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


def pad_line(line: Array, values: Array | float, n: int) -> Array:
    """`line`, holding n values and then zeros."""
    line[:n], line[n:] = values, 0.0
    return line
