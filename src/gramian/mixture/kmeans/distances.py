"""Compiled passes that measure rows against centres.

A distance is always a sum of squared differences. Unlike |x|² − 2x·c + |c|², that loses nothing
when the data lie far from the origin.
"""

import math

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, load, maximum, minimum, splat, store, where_less
from gramian.mixture.tiles import GROUP, aligned_lines, append_rows, fill_tile, tiles

BATCH = 512  # doubtful rows that are collected before they are measured
BATCH_NUMBERS = 2600  # in the tile that they are measured in, which fits the first-level cache


@kernel()
def squared_distances(tile: Array, start: int, stop: int, centres: Array, out: Array) -> None:
    """out[k, t] = |row t − centre k|², for the panels from `start` to `stop`."""
    last, width, out_width = len(centres) - 1, tile.shape[1], out.shape[1]
    for t in range(start, stop, PANEL):
        if last % GROUP == 0:  # the last centre would be alone in its group
            s0 = splat(0.0, PANEL)
            for j in range(centres.shape[1]):
                a = load(tile, j * width + t, PANEL) - centres[last, j]
                s0 = fma(a, a, s0)
            store(out, last * out_width + t, s0)
        for k in range(0, last, GROUP):
            k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            s0 = s1 = s2 = s3 = splat(0.0, PANEL)
            for j in range(centres.shape[1]):
                x = load(tile, j * width + t, PANEL)
                a, b = x - centres[k, j], x - centres[k1, j]
                s0, s1 = fma(a, a, s0), fma(b, b, s1)
                a, b = x - centres[k2, j], x - centres[k3, j]
                s2, s3 = fma(a, a, s2), fma(b, b, s3)
            store(out, k * out_width + t, s0)
            store(out, k1 * out_width + t, s1)
            store(out, k2 * out_width + t, s2)
            store(out, k3 * out_width + t, s3)


def distances_to(X: Array, centres: Array) -> Array:
    """The distance from each row to each centre, in the precision of X."""
    centres, out = frozen(centres), np.empty((len(X), len(centres)), X.dtype)

    def measure(rows: slice) -> None:
        for piece, tile, squares in tiles(X, rows, len(centres)):
            n = piece.stop - piece.start
            squared_distances(tile, 0, n, centres, squares)
            np.sqrt(squares[:, :n].T, out=out[piece])

    for_rows(measure, len(X), 2 * len(centres) + 0.03 * centres.size)
    return out


@kernel(no_cpython_wrapper=True)
def relabel(
    squares: Array,
    rows: Array,
    weights: Array,
    travel: Array,
    labels: Array,
    margins: Array,
    moves: Array,
) -> tuple[int, float]:
    """Give `rows` their nearest centres, from a tile of squared distances with three spare lines.

    `margins`, unless empty, gets the travel of the row's centre plus its lead over the runner-up.
    `moves` gets each row of some weight that changes cluster, with its new and old labels. Returns
    their number, and the inertia of all. Empty `weights` count as ones.
    """
    count, width, n = len(travel), squares.shape[1], len(rows)
    winners, least, leads = squares[count], squares[count + 1], squares[count + 2]
    for t in range(0, n, PANEL):
        best = second = splat(np.inf, PANEL)
        winner = splat(0.0, PANEL)
        for k in range(count):
            square = load(squares, k * width + t, PANEL)
            second = minimum(second, maximum(square, best))
            winner = where_less(square, best, np.float64(k), winner)
            best = minimum(best, square)
        store(winners, t, winner)
        store(least, t, best)
        store(leads, t, second)
    if len(margins):
        for t in range(n):
            leads[t] = math.sqrt(leads[t]) - math.sqrt(least[t])
    n_moves, inertia = 0, 0.0
    for t in range(n):
        row, new = np.uintp(rows[t]), np.int32(winners[t])  # unsigned indices need no sign test
        old, weight = labels[row], weights[row] if len(weights) else 1.0
        if len(margins):
            margins[row] = travel[np.uint32(new)] + leads[t]
            if new != old and weight > 0:
                moves[n_moves, 0], moves[n_moves, 1], moves[n_moves, 2] = row, new, old
                n_moves += 1
        labels[row] = new
        inertia += weight * least[t] if weight else 0.0
    return n_moves, inertia


@kernel(no_cpython_wrapper=True)
def find_doubtful(
    travel: Array, labels: Array, margins: Array, start: int, wanted: int, rows: Array
) -> tuple[int, int]:
    """List up to `wanted` rows from `start` on whose label may be stale (Hamerly, 2010).

    `travel[k]` sums, over all steps so far, how far centre k and the fastest other centre moved. A
    row keeps its label until that passes its margin. With no margins, or no label (−1), every row
    is in doubt. Returns the count, and where to go on from. The last panel is filled with zeros.
    """
    count = 0 * start  # not a literal, for which Numba would compile again
    if len(margins) and labels[-1] >= 0:
        while start < len(labels) and count <= wanted - 64:
            bits, n = np.uint64(0), min(64, len(labels) - start)
            for t in range(np.uint64(0), np.uint64(n)):
                row = np.uint64(start) + t
                bits |= np.uint64(margins[row] <= travel[np.uint32(labels[row])]) << t
            count, start = append_rows(bits, start, rows, count), start + n
    else:
        count = min(wanted, len(labels) - start)
        for t in range(count):
            rows[t] = start + t
        start += count
    for t in range(count, count + -count % PANEL):
        rows[t] = 0
    return count, start


@kernel(no_cpython_wrapper=True)
def _add_moves(X: Array, weights: Array, centres: Array, moves: Array, change: Array) -> None:
    """Add (x − centre, 1) × weight, and a 1, to a row's new cluster; take them from its old one."""
    d = X.shape[1]
    for side in range(1, 3):
        sign = 1.0 if side == 1 else -1.0
        for move in range(len(moves)):
            row, k = np.uintp(moves[move, 0]), moves[move, side]
            if k < 0:
                continue
            weight, at = sign * weights[row] if len(weights) else sign, k * (d + 2)
            for j in range(0, d - d % LANES, LANES):
                x = load(X, np.intp(row) * d + j, LANES) - load(centres, k * d + j, LANES)
                store(change, at + j, fma(x, weight, load(change, at + j, LANES)))
            for j in range(d - d % LANES, d):
                x1 = load(X, np.intp(row) * d + j, 1) - load(centres, k * d + j, 1)
                store(change, at + j, fma(x1, weight, load(change, at + j, 1)))
            change[np.uintp(k), d] += weight
            change[np.uintp(k), d + 1] += sign


@kernel()
def reassign(
    X: Array,
    weights: Array,
    centres: Array,
    travel: Array,
    labels: Array,
    margins: Array,
    change: Array,
) -> tuple[int, float]:
    """Relabel the doubtful rows, and return their number and inertia. Moves go into `change`."""
    n_centres, d = centres.shape
    batch = max(BATCH_NUMBERS // (d + n_centres + 3) // PANEL, 1) * PANEL
    room, rows = aligned_lines(d + n_centres + 3, batch), np.empty(max(BATCH, batch), np.intp)
    tile, squares, moves = room[:d], room[d:], np.empty((batch, 3), np.intp)
    start, n_measured, inertia = np.intp(0), 0, 0.0
    while start < len(X):
        count, start = find_doubtful(travel, labels, margins, start, len(rows), rows)
        n_measured += count
        for first in range(0, count, batch):
            n = min(batch, count - first)
            fill_tile(X, rows[first : count + -count % PANEL], np.intp(0), n + -n % PANEL, tile)
            squared_distances(tile, np.intp(0), n, centres, squares)
            some = rows[first : first + n]
            n_moves, part = relabel(squares, some, weights, travel, labels, margins, moves)
            inertia += part
            _add_moves(X, weights, centres, moves[:n_moves], change)
    return n_measured, inertia
