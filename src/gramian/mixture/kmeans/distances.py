"""Compiled passes that measure rows against centres.

A distance is always a sum of squared differences. Unlike |x|² − 2x·c + |c|², that loses nothing
when the data lie far from the origin.
"""

import math

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, fma, load, maximum, minimum, splat, store, where_less
from gramian.mixture.tiles import GROUP, fill_tile, tiles

BATCH = 1024  # doubtful rows that `reassign` collects before it measures them


@kernel()
def squared_distances(tile: Array, start: int, stop: int, centres: Array, out: Array) -> None:
    """out[k, t − start] = |row t − centre k|², for the panels from `start` to `stop`."""
    last, width, out_width = len(centres) - 1, tile.shape[1], out.shape[1]
    for t in range(start, stop, PANEL):
        for k in range(0, last + 1, GROUP):
            k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            s0 = s1 = s2 = s3 = splat(0.0, PANEL)
            for j in range(centres.shape[1]):
                x = load(tile, j * width + t, PANEL)
                a, b = x - centres[k, j], x - centres[k1, j]
                s0, s1 = fma(a, a, s0), fma(b, b, s1)
                a, b = x - centres[k2, j], x - centres[k3, j]
                s2, s3 = fma(a, a, s2), fma(b, b, s3)
            store(out, k * out_width + t - start, s0)
            store(out, k1 * out_width + t - start, s1)
            store(out, k2 * out_width + t - start, s2)
            store(out, k3 * out_width + t - start, s3)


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
    """Give each row its nearest centre, skipping rows that cannot have changed (Hamerly, 2010).

    `travel[k]` sums, over all steps so far, how far centre k and the fastest other centre moved. A
    row keeps its label until that passes its margin: the travel when the row was last measured,
    plus the lead that its centre then had over the runner-up. A row with no label has label −1.

    For each row that changes cluster, (x − centre, 1) times its weight, and then a 1 to count it,
    go into the new cluster's line of `change` and come out of the old one's, if it has lines.

    Returns the number of rows measured, and their inertia.
    """
    n_centres, d = centres.shape
    size = (d + n_centres + 3) * PANEL
    spare = np.empty(size + 8)
    room = spare[-np.intp(spare.ctypes.data) % 64 // 8 :][:size].reshape(-1, PANEL)
    tile, squares, found = room[:d], room[d : d + n_centres], room[d + n_centres :]
    width, n_measured, inertia = PANEL, 0, 0.0
    doubtful, i = np.empty(2 * BATCH + PANEL, np.intp), 0
    while i < len(X):
        count = 0
        while i < len(X) and count < BATCH:
            stop = min(i + BATCH, len(X))
            for r in range(np.uintp(i), np.uintp(stop)):  # unsigned indices need no sign test
                doubtful[np.uintp(count)] = r
                count += margins[r] <= travel[np.uint32(max(labels[r], np.int32(0)))]
            i = stop
        n_measured += count
        for t in range(count, count + PANEL):
            doubtful[t] = 0
        for first in range(0, count, PANEL):
            fill_tile(X, doubtful[first : count + PANEL], np.intp(0), np.intp(PANEL), tile)
            squared_distances(tile, np.intp(0), np.intp(PANEL), centres, squares)
            best = second = splat(np.inf, PANEL)
            winner = splat(0.0, PANEL)
            for k in range(n_centres):
                square = load(squares, k * width, PANEL)
                second = minimum(second, maximum(square, best))
                winner = where_less(square, best, np.float64(k), winner)
                best = minimum(best, square)
            store(found, 0, winner)
            store(found, width, best)
            store(found, 2 * width, second)
            for t in range(PANEL):
                found[2, t] = math.sqrt(found[2, t]) - math.sqrt(found[1, t])
            for t in range(min(PANEL, count - first)):
                row, new = np.uintp(doubtful[first + t]), np.uint32(found[0, t])
                old, weight = labels[row], weights[row]
                margins[row] = travel[new] + found[2, t]
                labels[row] = new
                inertia += weight * found[1, t] if weight else 0.0
                if new == old or not weight or not len(change):
                    continue
                for side in range(2 if old >= 0 else 1):
                    cluster, sign = np.uintp(old if side else new), 1.0 - 2.0 * side
                    sums, x, centre = change[cluster], X[row], centres[cluster]
                    for j in range(d):
                        sums[j] += sign * weight * (x[j] - centre[j])
                    change[cluster, d] += sign * weight
                    change[cluster, d + 1] += sign
    return n_measured, inertia
