"""The exact E-step for rows with missing cells.

Nearly every row may have its own pattern, so nothing is factorised for a pattern. With P = Σ⁻¹, the
m missing cells of a row have the covariance C = (P_mm)⁻¹ and the mean μ_m − C P_mo (x_o − μ_o), and

    log p(x_o) = log p(row completed by that mean) + ½ log |2πC|.

So a row costs one m × m inverse more than a complete one. Components lie in the vector lanes for
this, since they share the row's pattern. P is scaled to a unit diagonal.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, fma, gather, load, splat, store
from gramian.mixture.expectation import NEGLIGIBLE, normalise
from gramian.mixture.gaussian.kernels import SPARE, add_moments, log_joint
from gramian.mixture.tiles import pad_line, round_up, tiles

WAYS = 4  # components handled at once
MOST_NUMBERS = 2**22  # in the inverses of one tile, were every cell missing


class Gaps(NamedTuple):
    """The missing cells of a tile, row by row. Values are indexed [k // WAYS, cell, k % WAYS]."""

    rows: Array
    columns: Array
    counts: Array  # of each row
    fills: Array
    variances: Array
    inverses: Array  # for each row, m × (m + 1): the scaled C, and a spare column


@kernel()
def _find(tile: Array, n: int) -> tuple[Array, Array, Array]:
    """Rows come in order of their number of gaps, so that the processor can predict the loops."""
    d = len(tile)
    counts, places, found = np.zeros(n, np.intp), np.zeros(d + 2, np.intp), np.empty(d + 1, np.intp)
    for j in range(d):
        for t in range(n):
            counts[t] += tile[j, t] != tile[j, t]
    for t in range(n):
        places[counts[t] + 1] += counts[t]
    for m in range(d + 1):
        places[m + 1] += places[m]
    rows, columns = np.empty(places[d + 1], np.intp), np.empty(places[d + 1], np.intp)
    for t in range(n):
        m = 0
        for j in range(d):
            found[np.uintp(m)] = j
            m += tile[j, t] != tile[j, t]
        for a in range(m):
            rows[places[m] + a], columns[places[m] + a] = t, found[a]
        places[m] += m
    return rows, columns, counts


@kernel()
def _solve(
    tile: Array,
    cells: tuple[Array, Array, Array],
    table: Array,
    P: Array,
    found: tuple[Array, Array, Array],
    heights: Array,
) -> None:
    """For WAYS components: each gap's fill, variance and inverse, and each row's ½ log |2πC|.

    `table` has the lines μ, √P_jj and ½ log(2π / P_jj). `P` is empty for a diagonal covariance.
    """
    (rows, columns, counts), (fills, variances, A), d = cells, found, len(tile)
    r, lanes, cell, at = np.empty(d * WAYS), np.empty(WAYS), 0, 0
    while cell < len(rows):
        t = np.uintp(rows[cell])
        m, own = counts[t], columns[cell:]
        line, height, determinant = (m + 1) * WAYS, splat(0.0, WAYS), splat(1.0, WAYS)
        if len(P):
            for j in range(d):
                offset = tile[j, t] - load(table, j * WAYS, WAYS)
                store(r, j * WAYS, offset * load(table, (d + j) * WAYS, WAYS))
            for a in range(m):
                store(r, own[a] * WAYS, splat(0.0, WAYS))
            for a in range(m):
                start, pull = own[a] * d * WAYS, splat(0.0, WAYS)
                for j in range(0, d * WAYS, WAYS):
                    pull = fma(load(P, start + j, WAYS), load(r, j, WAYS), pull)
                for b in range(m):
                    store(A, at + a * line + b * WAYS, load(P, start + own[b] * WAYS, WAYS))
                store(A, at + a * line + m * WAYS, pull)
            for p in range(m):  # Gauss–Jordan, in place
                top = at + p * line
                pivot = load(A, top + p * WAYS, WAYS)
                inverse, determinant = 1.0 / pivot, determinant * pivot
                store(A, top + p * WAYS, splat(1.0, WAYS))
                for b in range(0, line, WAYS):
                    store(A, top + b, load(A, top + b, WAYS) * inverse)
                for a in range(m):
                    if a != p:
                        here = at + a * line
                        factor = 0.0 - load(A, here + p * WAYS, WAYS)
                        store(A, here + p * WAYS, splat(0.0, WAYS))
                        for b in range(0, line, WAYS):
                            entry = fma(factor, load(A, top + b, WAYS), load(A, here + b, WAYS))
                            store(A, here + b, entry)
                if p % 16 == 15 or p == m - 1:  # before the product can underflow
                    store(lanes, 0, determinant)
                    for k in range(WAYS):
                        heights[k, t] -= 0.5 * math.log(lanes[k])
                    determinant = splat(1.0, WAYS)
        for a in range(m):
            fill, variance = load(table, own[a] * WAYS, WAYS), splat(1.0, WAYS)
            deviation = 1.0 / load(table, (d + own[a]) * WAYS, WAYS)
            if len(P):
                fill -= load(A, at + a * line + m * WAYS, WAYS) * deviation
                variance = load(A, at + a * line + a * WAYS, WAYS)
            store(fills, (cell + a) * WAYS, fill)
            store(variances, (cell + a) * WAYS, variance * deviation * deviation)
            height += load(table, (2 * d + own[a]) * WAYS, WAYS)
        store(lanes, 0, height)
        for k in range(WAYS):
            heights[k, t] += lanes[k]
        cell, at = cell + m, at + m * line


@kernel()
def _complete(tile: Array, n: int, rows: Array, columns: Array, fills: Array, k: int) -> None:
    """Write component k's fills into the tile, and its last row into the lanes beyond."""
    own = fills[k // WAYS, :, k % WAYS]
    for cell in range(len(rows)):
        tile[np.uintp(columns[cell]), np.uintp(rows[cell])] = own[cell]
    for j in range(len(tile)):
        for t in range(n, n + -n % PANEL):
            tile[j, t] = tile[j, n - 1]


@kernel()
def _completed_log_joint(
    tile: Array,
    n: int,
    gaps: tuple[Array, Array, Array],
    density: tuple[Array, Array, Array],
    out: Array,
) -> None:
    (rows, columns, fills), (means, factors, constants) = gaps, density
    for k in range(len(means)):
        _complete(tile, n, rows, columns, fills, k)
        own = factors[min(k, len(factors) - 1) :]
        log_joint(tile, n, means[k : k + 1], own, constants[k:], out[k:])


@kernel()
def _add_completed(
    tile: Array,
    n: int,
    gaps: tuple[Array, Array, Array],
    shares: Array,
    means: Array,
    room: Array,
    moments: Array,
) -> None:
    rows, columns, fills = gaps
    for k in range(len(means)):
        _complete(tile, n, rows, columns, fills, k)
        add_moments(tile, n, shares[k:], means[k : k + 1], room, moments[k:])


@kernel()
def _add_spreads(cells: tuple[Array, Array, Array], A: Array, shares: Array, out: Array) -> None:
    """Add share × the scaled C of each row to `out`, for WAYS components.

    Elimination leaves C slightly unsymmetric. One triangle alone would carry that error into a thin
    direction, and the mean of both does not.
    """
    (rows, columns, counts), size = cells, out.shape[1]
    cell = at = 0
    while cell < len(rows):
        m, own = counts[rows[cell]], columns[cell:]
        share = gather(shares, rows[cell], shares.shape[1], WAYS)
        for a in range(m):
            for b in range(a + 1 if len(A) else 1):
                entry = splat(1.0, WAYS)
                if len(A):
                    entry = load(A, at + (a * (m + 1) + b) * WAYS, WAYS)
                    entry = (entry + load(A, at + (b * (m + 1) + a) * WAYS, WAYS)) * 0.5
                place = (own[a] * size + (own[b] if len(A) else 0)) * WAYS
                store(out, place, fma(share, entry, load(out, place, WAYS)))
        cell, at = cell + m, at + m * (m + 1) * WAYS


def _in_lanes(array: Array, n_components: int) -> Array:
    """array[k, ...] as [k // WAYS, ..., k % WAYS]. The last component fills any spare lanes."""
    padded = array[np.minimum(np.arange(round_up(n_components, WAYS)), len(array) - 1)]
    return np.ascontiguousarray(
        np.moveaxis(padded.reshape(len(padded) // WAYS, WAYS, *array.shape[1:]), 1, -1)
    )


def _by_component(array: Array, n_components: int) -> Array:
    n_lanes = len(array) * WAYS
    return np.moveaxis(array, -1, 1).reshape(n_lanes, *array.shape[1:-1])[:n_components]


class GapSolver:
    """The passes of Gaussian components over rows in which NaN marks a missing cell."""

    def __init__(self, density: tuple[Array, Array, Array], precisions: Array) -> None:
        self.density, self.means, self.full = density, density[0], precisions.ndim == 3
        count, d = self.means.shape
        roots = np.sqrt(precisions.diagonal(axis1=1, axis2=2) if self.full else precisions)
        self.roots = np.broadcast_to(roots, (count, d))
        heights = 0.5 * math.log(math.tau) - np.log(self.roots)
        self.tables = _in_lanes(np.stack([self.means, self.roots, heights], axis=1), count)
        scaled = (
            precisions / roots[:, :, None] / roots[:, None] if self.full else np.empty((1, 0, 0))
        )
        self.scaled = _in_lanes(scaled, count)
        self.n_lanes = len(self.tables) * WAYS
        self.most_rows = max(1, MOST_NUMBERS // (self.n_lanes * d * (d + 1 if self.full else 2)))

    def pieces(self, X: Array, rows: slice) -> Iterator[tuple[slice, Array, Array, Gaps]]:
        """For each piece: its tile, room whose line k is log p(cells present, k), and its gaps."""
        count, d = self.means.shape
        for piece, tile, room in tiles(X, rows, self.n_lanes + d + SPARE, self.most_rows):
            n, n_groups = piece.stop - piece.start, len(self.tables)
            cells = gap_rows, columns, counts = _find(tile, n)
            size = (counts @ counts + len(columns)) * WAYS if self.full else 0
            fills, variances = np.empty((2, n_groups, len(columns), WAYS))
            inverses, heights = np.empty((n_groups, size)), np.zeros((n_groups, WAYS, n))
            for g in range(n_groups):
                found = fills[g], variances[g], inverses[g]
                _solve(tile, cells, self.tables[g], self.scaled[g], found, heights[g])
            _completed_log_joint(tile, n, (gap_rows, columns, fills), self.density, room)
            room[:count, :n] += heights.reshape(-1, n)[:count]
            yield piece, tile, room, Gaps(gap_rows, columns, counts, fills, variances, inverses)

    def add_block(self, X: Array, weights: Array, moments: Array) -> float:
        """Add a block's expected moments, and return the log-likelihood of the cells present."""
        (count, d), total = self.means.shape, 0.0
        spreads = np.zeros((len(self.tables), d, d if self.full else 1, WAYS))
        for piece, tile, room, gaps in self.pieces(X, slice(0, len(X))):
            n, spare = piece.stop - piece.start, room[self.n_lanes :]
            total += normalise(room[:count], n, NEGLIGIBLE, pad_line(spare[0], weights[piece], n))
            room[count : self.n_lanes] = 0
            filling = gaps.rows, gaps.columns, gaps.fills
            _add_completed(tile, n, filling, room, self.means, spare, moments)
            for g, spread in enumerate(spreads):
                _add_spreads(gaps[:3], gaps.inverses[g], room[g * WAYS :], spread)
        across = self.roots[:, None] if self.full else self.roots[:, :, None]
        spread = _by_component(spreads, count) / self.roots[:, :, None] / across
        moments[:, 1 : d + 1, 1 : d + 1] += spread
        return total

    def impute(self, X: Array, rows: slice, means: Array, deviations: Array | None) -> None:
        """Write the mean and deviation of each missing cell, given the rest of its row."""
        count = len(self.means)
        for piece, _, room, gaps in self.pieces(X, rows):
            normalise(room[:count], piece.stop - piece.start, 0.0, np.ones(room.shape[1]))
            shares, fills = room[:count].take(gaps.rows, axis=1), _by_component(gaps.fills, count)
            cells = piece.start + gaps.rows, gaps.columns
            means[cells] = mean = np.einsum("kc,kc->c", shares, fills)
            if deviations is not None:
                squares = _by_component(gaps.variances, count) + (fills - mean) ** 2
                deviations[cells] = np.sqrt(np.einsum("kc,kc->c", shares, squares))
