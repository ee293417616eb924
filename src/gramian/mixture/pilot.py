"""A bounded, weighted stand-in for a large table, from which starts are drawn.

Rows are hashed by value into cells. Each cell keeps one row, which then carries the weight of all.
Rows far from the mean are likelier to be kept, and carry less, so small distant groups are not
lost. The result depends neither on the order of the rows nor on how they are split into parts.
"""

from functools import partial

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.jit import kernel
from gramian.core.parts import Part
from gramian.mixture.sample import Sample, live_rows, weights_of
from gramian.mixture.tiles import tiles

CELLS = 4096
NUMBERS = 2**20  # a wide table has fewer cells
CELLS_PER_CENTRE = 64
LIGHT = 1 / 64  # of the mean weight; heavier rows count alike, so that weights equal repeats
# Values are rounded before hashing, so that a change of units changes no cell. One wild value can
# squeeze all others into a few cells, and then they are hashed unrounded.
RESOLUTIONS = (2.0**26, 2.0**62)
MASS, SCORE, IMPORTANCE, KEPT = range(4)  # what a cell holds; from KEPT on, a row or its number


def skew_direction(d: int) -> Array:
    """A direction along which different rows are unlikely to tie."""
    return np.sin(np.arange(1.0, d + 1) ** 2)


@kernel()
def _sift(
    tile: Array, weights: Array, first: int, frame: Array, light: float, cells: Array
) -> None:
    n = len(weights)
    keys, importance, present = np.zeros(n), np.ones(n), np.zeros(n)
    for j in range(len(tile)):
        low, direction, mean, precision = frame[0, j], frame[1, j], frame[2, j], frame[3, j]
        line = tile[j]
        for t in range(n):
            x = line[t]
            keys[t] += (x - low) * direction if x == x else 0.0
            importance[t] += (x - mean) * (x - mean) * precision if x == x else 0.0
            present[t] += 1.0 if x == x else 0.0
    for t in range(n):
        if weights[t] > 0 and present[t] > 0:
            bits = np.uint64(np.int64(keys[t])) + np.uint64(0x9E3779B97F4A7C15)
            for _ in range(2):
                bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
            cell = (bits >> np.uint64(32)) * np.uint64(len(cells)) >> np.uint64(32)
            luck = 1.0 + np.uint32(bits)
            score = importance[t] * min(weights[t], light) / luck
            cells[cell, MASS] += weights[t] * importance[t]
            if score > cells[cell, SCORE]:
                cells[cell, SCORE], cells[cell, IMPORTANCE] = score, importance[t]
                cells[cell, KEPT] = first + t


def _merge_cells(first: Array, second: Array) -> Array:
    cells = np.where((second[:, SCORE] > first[:, SCORE])[:, None], second, first)
    cells[:, MASS] = first[:, MASS] + second[:, MASS]
    return cells


def _sift_part(frame: Array, light: float, size: int, part: Part) -> Array:
    def sift(rows: slice) -> Array:
        cells = np.zeros((size, KEPT + 1))
        for piece, tile, _ in tiles(part.X, rows, 8):
            _sift(tile, weights_of(part, piece), piece.start, frame, light, cells)
        return cells

    # The cost is understated, since each block has all its cells to merge.
    cells = summarise_rows(sift, len(part.X), 0.3 + 0.1 * part.n_columns, _merge_cells)
    return np.column_stack([cells[:, :KEPT], part.X[cells[:, KEPT].astype(np.intp)]])


def _collect(blanks: bool, part: Part) -> list[tuple[Array, Array]]:
    return [live_rows(part, slice(0, part.X.shape[0]), blanks)]


def pilot(sample: Sample, n_centres: int, least: int = 0) -> Part:
    """Rows with positive weights that stand for the sample: all, if it is small or sparse."""
    size = max(min(CELLS, NUMBERS // sample.n_columns), CELLS_PER_CENTRE * n_centres, least)
    if sample.n_rows <= 2 * size or sample.is_sparse:
        pieces = sample.parts.summarise(partial(_collect, sample.has_blanks))
        X, weights = map(np.concatenate, zip(*pieces, strict=True)) if pieces[1:] else pieces[0]
        return Part(X if sample.is_sparse else frozen(X), None, frozen(weights))
    d, light = sample.n_columns, LIGHT * sample.total / sample.n_rows
    extent = np.where(sample.own_variances > 1e-290, sample.high - sample.low, np.inf)
    for resolution in RESOLUTIONS:
        direction = skew_direction(d) / extent * (resolution / d)
        frame = np.array([sample.low, direction, sample.means, 1 / (d * sample.variances)])
        cells = sample.parts.summarise(partial(_sift_part, frame, light, size), _merge_cells)
        cells = cells[cells[:, SCORE] > 0]
        if len(cells) > size / 4:
            break
    return Part(frozen(cells[:, KEPT:]), None, frozen(cells[:, MASS] / cells[:, IMPORTANCE]))
