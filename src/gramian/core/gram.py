"""The Gram product of shifted, weighted data, in one pass and with no copy.

BLAS cannot shift its input, and is slow on few columns. So rows are packed, a tile at a time, into
panels of PANEL columns, and a register kernel multiplies the panels.
"""

from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, load, splat, store, widen
from gramian.core.tiles import Strided, aligned_zeros, strided

TILE_ROWS = 96  # one panel of a tile stays in the first-level cache
GROUP = 4  # columns multiplied with a panel at once
HALF_PANEL = PANEL // 2
NANOSECONDS_PER_PRODUCT = 0.02
NONE = frozen(np.empty(0))


class _Operand(NamedTuple):
    """Z = √weights · [X − shift − row_shift, 1, Y − y_shift]; an empty array is left out."""

    X: Strided
    shift: Array
    row_shift: Array
    weights: Array
    Y: Strided
    y_shift: Array


@kernel()
def _pack_columns(
    X: Strided, shift: Array, start: int, count: int, first_column: int, tile: Array
) -> None:
    for j in range(X.n_columns):
        first, centre = start * X.row_step + j * X.column_step, shift[j]
        panel, lane = np.uintp((first_column + j) // PANEL), np.uintp((first_column + j) % PANEL)
        for i in range(count):
            tile[panel, i, lane] = X.values[np.uintp(first + i * X.row_step)] - centre


@kernel()
def _pack(Z: _Operand, start: int, count: int, tile: Array) -> None:
    """tile[p, i, l] = Z[start + i, p·PANEL + l]."""
    X, shift, d = Z.X, Z.shift, Z.X.n_columns
    # Whole vectors read past the end of a row. What lands beyond Z's columns is never used.
    if X.column_step == 1 and (start + count - 1) * X.row_step + d + LANES <= len(X.values):
        for i in range(count):
            for j in range(0, d, LANES):
                x = widen(load(X.values, (start + i) * X.row_step + j, LANES))
                at = (j // PANEL * TILE_ROWS + i) * PANEL + j % PANEL
                store(tile, at, x - load(shift, j, LANES))
    else:
        _pack_columns(X, shift, start, count, 0 * d, tile)
    _pack_columns(Z.Y, Z.y_shift, start, count, d + 1, tile)
    for i in range(count):
        tile[d // PANEL, i, d % PANEL] = 1.0
    if Z.row_shift.size or Z.weights.size:
        for i in range(count):
            centre = Z.row_shift[start + i] if Z.row_shift.size else 0.0
            root = np.sqrt(Z.weights[start + i]) if Z.weights.size else 1.0
            for p in range(len(tile)):
                at = (p * TILE_ROWS + i) * PANEL
                store(tile, at, (load(tile, at, PANEL) - centre) * root)


@kernel(inline="always")
def _multiply_group(
    tile: Array, count: int, a: int, panel: int, lanes: int, scratch: Array
) -> None:
    """scratch[k] = column a + k times the first `lanes` columns of the panel."""
    p, lane = np.uintp(a // PANEL), np.uintp(a % PANEL)
    s0 = s1 = s2 = s3 = splat(0.0, lanes)
    for i in range(count):
        z = load(tile, (panel * TILE_ROWS + i) * PANEL, lanes)
        s0 = fma(z, tile[p, i, lane], s0)
        s1 = fma(z, tile[p, i, lane + np.uintp(1)], s1)
        s2 = fma(z, tile[p, i, lane + np.uintp(2)], s2)
        s3 = fma(z, tile[p, i, lane + np.uintp(3)], s3)
    store(scratch, 0, s0)
    store(scratch, PANEL, s1)
    store(scratch, 2 * PANEL, s2)
    store(scratch, 3 * PANEL, s3)


@kernel()
def _multiply(tile: Array, count: int, panel: int, scratch: Array, out: Array) -> None:
    """Add one panel's columns of ZᵀZ to `out`, from the diagonal down."""
    first = panel * PANEL
    for a in range(first, out.shape[0], GROUP):
        if min(a + GROUP, out.shape[1]) <= first + HALF_PANEL:
            _multiply_group(tile, count, a, panel, HALF_PANEL, scratch)
        else:
            _multiply_group(tile, count, a, panel, PANEL, scratch)
        for k in range(min(GROUP, out.shape[0] - a)):
            if first + PANEL <= out.shape[1]:
                at = (a + k) * out.shape[1] + first
                store(out, at, load(out, at, PANEL) + load(scratch, k * PANEL, PANEL))
            else:
                for b in range(first, out.shape[1]):
                    out[a + k, b] += scratch[k, b - first]


@kernel()
def _pack_and_multiply(
    Z: _Operand, start: int, stop: int, tile: Array, scratch: Array, out: Array
) -> None:
    for first in range(start, stop, TILE_ROWS):
        count = min(TILE_ROWS, stop - first)
        _pack(Z, first, count, tile)
        for panel in range((out.shape[1] + PANEL - 1) // PANEL):
            _multiply(tile, count, panel, scratch, out)


@kernel()
def _multiply_tiles(tiles: Array, count: int, panels: Array, scratch: Array, out: Array) -> None:
    for t in range((count + TILE_ROWS - 1) // TILE_ROWS):
        for panel in panels:
            _multiply(tiles[t], min(TILE_ROWS, count - t * TILE_ROWS), panel, scratch, out)


def _split_by_rows(Z: _Operand, shape: tuple[int, int]) -> Array:
    """Each block of rows sums into a matrix of its own."""

    def work(rows: slice) -> Array:
        out, tile = np.zeros(shape), aligned_zeros(-(-shape[0] // PANEL), TILE_ROWS, PANEL)
        _pack_and_multiply(Z, rows.start, rows.stop, tile, np.zeros((GROUP, PANEL)), out)
        return out

    cost = NANOSECONDS_PER_PRODUCT * shape[0] * (shape[1] / 2 + PANEL)
    return summarise_rows(work, Z.X.n_rows, cost, merge=np.ndarray.__iadd__)


def _split_by_panels(Z: _Operand, shape: tuple[int, int]) -> Array:
    """Threads share a few packed tiles and one result, of which each owns some panels."""
    n, n_panels = Z.X.n_rows, -(-shape[1] // PANEL)
    n_tiles = min(max(n // (64 * TILE_ROWS), 2), 16)
    out, tiles = np.zeros(shape), aligned_zeros(n_tiles, -(-shape[0] // PANEL), TILE_ROWS, PANEL)
    # Long and short panels alternate, so that any run of them is the same amount of work.
    order = np.arange(n_panels)
    order = np.where(order % 2, n_panels - 1 - order // 2, order // 2)

    def add(start: int, count: int) -> None:
        def pack(part: slice) -> None:
            for t in range(part.start, part.stop):
                first = t * TILE_ROWS
                _pack(Z, start + first, min(TILE_ROWS, count - first), tiles[t])

        def multiply(part: slice) -> None:
            _multiply_tiles(tiles, count, order[part], np.zeros((GROUP, PANEL)), out)

        for_rows(pack, -(-count // TILE_ROWS), TILE_ROWS * shape[0])
        for_rows(multiply, n_panels, NANOSECONDS_PER_PRODUCT * count * PANEL * shape[0] / 2)

    for start in range(0, n, n_tiles * TILE_ROWS):
        add(start, min(n_tiles * TILE_ROWS, n - start))
    return out


def gram(
    X: Array,
    *,
    shift: Array | None = None,
    row_shift: Array | None = None,
    weights: Array | None = None,
    Y: Array | None = None,
    y_shift: Array | None = None,
) -> Array:
    """[A, 1, Y − y_shift]ᵀ diag(weights) A, where A = X − shift, or X − row_shift[:, None].

    Of the square block AᵀA, only the lower triangle is filled. `row_shift` serves Gram matrices
    of rows, where X is a transpose; with it, only that block has a meaning.
    """
    n, d = X.shape
    Y = np.empty((n, 0)) if Y is None else Y.astype(np.float64, copy=False)
    Z = _Operand(
        strided(X),
        frozen(np.concatenate([np.zeros(d) if shift is None else shift, np.zeros(LANES)])),
        NONE if row_shift is None else frozen(row_shift),
        NONE if weights is None else frozen(weights),
        strided(Y),
        frozen(np.zeros(Y.shape[1]) if y_shift is None else y_shift),
    )
    # A result for each thread is faster, but only affordable when it is small beside X.
    few_columns = d <= 128 or (d <= 512 and 100 * d <= n)
    return (_split_by_rows if few_columns else _split_by_panels)(Z, (d + 1 + Y.shape[1], d))
