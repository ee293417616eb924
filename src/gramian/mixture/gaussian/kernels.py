"""Compiled passes of Gaussian components over one tile of `n` rows.

Moments are taken about each component's current mean, so nothing cancels as the fit settles. With
y = (1, x − μ), `moments[k]` is the lower triangle of Σ r·yyᵀ. For a diagonal covariance it has
two columns: the first of that matrix, and its diagonal.
"""

import math
from functools import lru_cache

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, lane_sum, load, splat, store, where_less
from gramian.mixture.attributes import TRACE
from gramian.mixture.expectation import NEGLIGIBLE, normalise
from gramian.mixture.tiles import GROUP, append_rows, fill_from

BLOCK_ROWS = 384  # in a tile of the fused pass
SQUARE = 3  # nine sums and their six factors fit the 16 registers of AVX2


@lru_cache(maxsize=4)
def packing(d: int) -> Array:
    """The order in which `log_joint` reads an upper triangular matrix, as flat indices.

    That is GROUP columns at a time, row by row. The first group, with the fewest rows, is the one
    that may lack columns; an entry below the diagonal stands in for those.
    """
    if d == 1:
        return np.zeros(1, np.intp)
    groups = []
    for stop in range((d - 1) % GROUP + 1, d + 1, GROUP):
        columns = np.arange(stop - GROUP, stop)
        groups.append(np.where(columns < 0, d, d * np.arange(stop)[:, None] + columns))
    return np.concatenate(groups, axis=None)


@kernel()
def log_joint(
    tile: Array, n: int, means: Array, factors: Array, constants: Array, out: Array
) -> None:
    """out[k, t] = constant − ½|(x − μ) U|², where a line of `factors` is U, packed or diagonal."""
    (n_components, d), width, last = means.shape, tile.shape[1], len(factors) - 1
    if factors.shape[1] == d:
        for k in range(0, n_components, 2):
            other = min(k + 1, n_components - 1)
            u, v = factors[min(k, last)], factors[min(other, last)]
            for t in range(0, n, PANEL):
                first = second = splat(0.0, PANEL)
                for j in range(d):
                    x = load(tile, j * width + t, PANEL)
                    a, b = (x - means[k, j]) * u[j], (x - means[other, j]) * v[j]
                    first, second = fma(a, a, first), fma(b, b, second)
                store(out, k * width + t, fma(first, -0.5, constants[k]))
                store(out, other * width + t, fma(second, -0.5, constants[other]))
        return
    for k in range(n_components):
        mean, U = means[k], factors[min(k, last)]
        for t in range(0, n, PANEL):
            square, at = splat(0.0, PANEL), np.uintp(0)
            for stop in range((d - 1) % GROUP + 1, d + 1, GROUP):
                z0 = z1 = z2 = z3 = splat(0.0, PANEL)
                for j in range(stop):
                    x = load(tile, j * width + t, PANEL) - mean[j]
                    z0 = fma(x, U[at], z0)
                    z1 = fma(x, U[at + np.uintp(1)], z1)
                    z2 = fma(x, U[at + np.uintp(2)], z2)
                    z3 = fma(x, U[at + np.uintp(3)], z3)
                    at += np.uintp(GROUP)
                square += fma(z0, z0, z1 * z1) + fma(z2, z2, z3 * z3)
            store(out, k * width + t, fma(square, -0.5, constants[k]))


@kernel()
def _add_diagonal(tile: Array, n: int, r: Array, mean: Array, moments: Array) -> None:
    width, mass = tile.shape[1], splat(0.0, PANEL)
    for t in range(0, n, PANEL):
        mass += load(r, t, PANEL)
    moments[0, 0] += lane_sum(mass)
    for i in range(0, len(mean), 2):
        j = min(i + 1, len(mean) - 1)
        a1 = a2 = b1 = b2 = splat(0.0, PANEL)
        for t in range(0, n, PANEL):
            weight = load(r, t, PANEL)
            a = load(tile, i * width + t, PANEL) - mean[i]
            b = load(tile, j * width + t, PANEL) - mean[j]
            weighted_a, weighted_b = a * weight, b * weight
            a1, a2 = a1 + weighted_a, fma(weighted_a, a, a2)
            b1, b2 = b1 + weighted_b, fma(weighted_b, b, b2)
        moments[1 + i, 0] += lane_sum(a1)
        moments[1 + i, 1] += lane_sum(a2)
        if j > i:
            moments[1 + j, 0] += lane_sum(b1)
            moments[1 + j, 1] += lane_sum(b2)


@kernel()
def _add_triangle(tile: Array, n: int, r: Array, mean: Array, room: Array, moments: Array) -> None:
    """Write √r·y into `room`, and sum its products. Past the last line, that stands in again."""
    d, width = len(mean), tile.shape[1]
    roots = room[0]
    for t in range(n + -n % PANEL):
        roots[t] = math.sqrt(r[t])
    for j in range(d):
        for t in range(0, n, PANEL):
            x = load(tile, j * width + t, PANEL) - mean[j]
            store(room, (j + 1) * width + t, x * load(room, t, PANEL))
    for i in range(0, d + 1, SQUARE):
        i0, i1, i2 = i * width, min(i + 1, d) * width, min(i + 2, d) * width
        for j in range(0, i + 1, SQUARE):
            j0, j1, j2 = j * width, min(j + 1, d) * width, min(j + 2, d) * width
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = splat(0.0, LANES)
            for t in range(0, n, LANES):
                y0, y1 = load(room, j0 + t, LANES), load(room, j1 + t, LANES)
                y2 = load(room, j2 + t, LANES)
                x = load(room, i0 + t, LANES)
                a0, a1, a2 = fma(x, y0, a0), fma(x, y1, a1), fma(x, y2, a2)
                x = load(room, i1 + t, LANES)
                b0, b1, b2 = fma(x, y0, b0), fma(x, y1, b1), fma(x, y2, b2)
                x = load(room, i2 + t, LANES)
                c0, c1, c2 = fma(x, y0, c0), fma(x, y1, c1), fma(x, y2, c2)
            entries = (a0, a1, a2, b0, b1, b2, c0, c1, c2)
            for e in range(SQUARE * SQUARE):
                moments[i + e // SQUARE, j + e % SQUARE] += lane_sum(entries[e])


@kernel()
def add_moments(
    tile: Array, n: int, shares: Array, means: Array, room: Array, moments: Array
) -> None:
    """Add the tile's moments. A component with few rows packs them into `room`, of d + 1 lines."""
    d, full = means.shape[1], moments.shape[2] > 2
    row_cost = d * (d + 10) / 14 if full else d / 4  # rough cycles; to pack a row takes about d
    owned = np.empty(n + PANEL, np.intp)
    for k in range(len(means)):
        source, r, count = tile, shares[k], n
        nonzero = splat(0.0, PANEL)
        if row_cost > 2:
            for t in range(0, n, PANEL):
                nonzero += where_less(0.0, load(r, t, PANEL), 1.0, 0.0)
        if 2 * n + lane_sum(nonzero) * (row_cost + d) < n * row_cost:
            count = 0 * n  # not a literal, for which Numba would compile again
            for first in range(0, n, 64):
                bits = np.uint64(0)
                for t in range(np.uint64(0), np.uint64(min(64, n - first))):
                    bits |= np.uint64(r[np.uint64(first) + t] > 0) << t
                count = append_rows(bits, first, owned, count)
            padded = count + -count % PANEL
            for t in range(count, padded):
                owned[t] = 0
            for j in range(d):
                for t in range(padded):
                    room[j + 1, t] = tile[j, np.uintp(owned[t])]
            for t in range(padded):
                room[0, t] = r[np.uintp(owned[t])] if t < count else 0.0
            source, r = room[1:], room[0]
        if full:
            _add_triangle(source, count, r, means[k], room, moments[k])
        else:
            _add_diagonal(source, count, r, means[k], moments[k])


@kernel()
def add_block(
    X: Array,
    weights: Array,
    means: Array,
    factors: Array,
    constants: Array,
    room: Array,
    moments: Array,
) -> float:
    """Add a block's moments and return its log-likelihood. `room` has K + 2d + 1 lines.

    One call does it all, because threads that return to Python for each tile queue for the GIL.
    """
    n_components, d = means.shape
    shares, tile, spare = room[:n_components], room[n_components:][:d], room[n_components + d :]
    line, start, total = spare[0], np.intp(0), 0.0
    while start < len(X):
        n = fill_from(X, start, tile)
        log_joint(tile, n, means, factors, constants, shares)
        for t in range(len(line)):
            line[t] = weights[np.uintp(start + t)] if t < n else 0.0
        total += normalise(shares, n, NEGLIGIBLE, line)
        add_moments(tile, n, shares, means, spare, moments)
        start += n
    return total


@kernel()
def estimate(
    moments: Array, floor: Array, slack: float, weights: Array, means: Array, covariances: Array
) -> None:
    """The M-step, which moves `means` in place. A diagonal covariance has one column."""
    (count, d), full, total = means.shape, covariances.shape[2] > 1, 0.0
    for k in range(count):
        total += moments[k, 0, 0]
    for k in range(count):
        mass = max(moments[k, 0, 0], TRACE * total)
        weights[k] = mass / total
        for i in range(d):
            shift, own = moments[k, 1 + i, 0] / mass, i if full else 0
            means[k, i] += shift
            for j in range(own):
                entry = (moments[k, 1 + i, 1 + j] - shift * moments[k, 1 + j, 0]) / mass
                covariances[k, i, j] = covariances[k, j, i] = entry
            variance = moments[k, 1 + i, 1 + own] / mass - (1 - slack) * shift * shift
            covariances[k, i, own] = variance + floor[i]
