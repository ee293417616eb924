"""Compiled passes of Gaussian components over one tile of `n` rows.

Moments are taken about each component's current mean, so nothing cancels as the fit settles. With
y = (1, x − μ), `moments[k]` is the lower triangle of Σ r·yyᵀ. For a diagonal covariance it has
two columns: the first of that matrix, and its diagonal. Lines past the last are scratch.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, lane_sum, load, splat, store, where_less
from gramian.mixture.attributes import TRACE
from gramian.mixture.expectation import NEGLIGIBLE, normalise
from gramian.mixture.tiles import GROUP, append_rows, entry, fill_from

BLOCK_ROWS = 384  # in a tile of the fused pass
SQUARE = 3  # nine sums and their factors fit the 16 registers of AVX2
SPARE = SQUARE + 1  # lines of room that `add_moments` needs, beyond one for each column


@lru_cache(maxsize=4)
def packing(d: int) -> Array:
    """The order in which `log_joint` reads an upper triangular matrix, as flat indices.

    That is GROUP columns at a time, row by row. Only the first group may lack columns.
    """
    rows, columns = np.triu_indices(d)
    return (rows * d + columns)[np.argsort((columns + -d % GROUP) // GROUP, kind="stable")]


@kernel()
def log_joint(
    tile: Array, n: int, means: Array, factors: Array, constants: Array, out: Array
) -> None:
    """out[k, t] = constant − ½|(x − μ) U|², where a line of `factors` is U, packed or diagonal."""
    (n_components, d), width, last = means.shape, tile.shape[1], len(factors) - 1
    if factors.shape[1] == d:
        for k in range(0, n_components, 2):
            other = min(k + 1, n_components - 1)
            u, v = min(k, last) * d, min(other, last) * d
            for t in range(0, n, PANEL):
                first = second = splat(0.0, PANEL)
                for j in range(d):
                    x = load(tile, j * width + t, PANEL)
                    a = (x - entry(means, k * d + j)) * entry(factors, u + j)
                    b = (x - entry(means, other * d + j)) * entry(factors, v + j)
                    first, second = fma(a, a, first), fma(b, b, second)
                store(out, k * width + t, fma(first, -0.5, entry(constants, k)))
                store(out, other * width + t, fma(second, -0.5, entry(constants, other)))
        return
    for k in range(n_components):
        mean, U, constant = means[k], factors[min(k, last)], constants[k]
        for t in range(0, n, PANEL):
            square, at = splat(0.0, PANEL), 0
            for i in range(-(-d % GROUP), d, GROUP):  # z0 to z3 are the columns from i on
                z0 = z1 = z2 = z3 = splat(0.0, PANEL)
                for j in range(i + 1):
                    x = load(tile, j * width + t, PANEL) - entry(mean, j)
                    z0, z1 = fma(x, entry(U, at), z0), fma(x, entry(U, at + 1), z1)
                    z2, z3 = fma(x, entry(U, at + 2), z2), fma(x, entry(U, at + 3), z3)
                    at += GROUP
                if i + 1 >= 0:
                    x = load(tile, (i + 1) * width + t, PANEL) - entry(mean, i + 1)
                    z1, z2 = fma(x, entry(U, at), z1), fma(x, entry(U, at + 1), z2)
                    z3, at = fma(x, entry(U, at + 2), z3), at + 3
                    square = fma(z1, z1, fma(z0, z0, square))
                if i + 2 >= 0:
                    x = load(tile, (i + 2) * width + t, PANEL) - entry(mean, i + 2)
                    z2, z3 = fma(x, entry(U, at), z2), fma(x, entry(U, at + 1), z3)
                    square, at = fma(z2, z2, square), at + 2
                x = load(tile, (i + 3) * width + t, PANEL) - entry(mean, i + 3)
                z3 = fma(x, entry(U, at), z3)
                square, at = fma(z3, z3, square), at + 1
            store(out, k * width + t, fma(square, -0.5, constant))


@kernel(no_cpython_wrapper=True)
def _add_sum(out: Array, at: int, vector: Any) -> None:
    store(out, at, load(out, at, 1) + lane_sum(vector))


@kernel(no_cpython_wrapper=True)
def _add_diagonal(tile: Array, n: int, r: Array, mean: Array, moments: Array) -> None:
    """Here and below the differences are μ − x, for which x needs no register."""
    width, mass = tile.shape[1], splat(0.0, PANEL)
    for t in range(0, n, PANEL):
        mass += load(r, t, PANEL)
    moments[0, 0] += lane_sum(mass)
    for i in range(0, len(mean), 2):
        j = min(i + 1, len(mean) - 1)
        a1 = a2 = b1 = b2 = splat(0.0, PANEL)
        for t in range(0, n, PANEL):
            weight = load(r, t, PANEL)
            a = entry(mean, i) - load(tile, i * width + t, PANEL)
            b = entry(mean, j) - load(tile, j * width + t, PANEL)
            weighted_a, weighted_b = a * weight, b * weight
            a1, a2 = a1 - weighted_a, fma(weighted_a, a, a2)
            b1, b2 = b1 - weighted_b, fma(weighted_b, b, b2)
        sums = a1, a2, b1, b2
        for e in range(4):
            _add_sum(moments, 2 + 2 * i + e, sums[e])


@kernel(no_cpython_wrapper=True)
def add_triangle(tile: Array, n: int, r: Array, mean: Array, room: Array, moments: Array) -> None:
    """Sum the products of SQUARE lines at a time, which `room` keeps times r, with those before.

    In the last group the third line is the constant, whose products go to the first column.
    """
    d, width, size = len(mean), tile.shape[1], moments.shape[1]
    for i in range(0, d + 1, SQUARE):
        i0, i1, i2 = min(i, d - 1), min(i + 1, d - 1), min(i + 2, d - 1)
        m0, m1, m2 = entry(mean, i0), entry(mean, i1), entry(mean, i2)
        first, second, third = (i + 1) * size + 1, (i + 2) * size + 1, (i + 3) * size + 1
        slope, step, corner = -1.0, 1, third + i + 2
        if i + 2 >= d:
            m2, slope, third, step, corner = -1.0, 0.0, size, size, 0
        a0 = b0 = b1 = c0 = c1 = c2 = splat(0.0, LANES)
        for t in range(0, n, LANES):
            y0, y1 = m0 - load(tile, i0 * width + t, LANES), m1 - load(tile, i1 * width + t, LANES)
            y2, weight = fma(load(tile, i2 * width + t, LANES), slope, m2), load(r, t, LANES)
            x0, x1, x2 = y0 * weight, y1 * weight, y2 * weight
            a0, b0, b1 = fma(x0, y0, a0), fma(x1, y0, b0), fma(x1, y1, b1)
            c0, c1, c2 = fma(x2, y0, c0), fma(x2, y1, c1), fma(x2, y2, c2)
            store(room, t, x0)
            store(room, width + t, x1)
            store(room, 2 * width + t, x2)
        places = first + i, second + i, second + i + 1, third + i * step, third + (i + 1) * step
        sums = a0, b0, b1, c0, c1
        for e in range(5):
            _add_sum(moments, places[e], sums[e])
        _add_sum(moments, corner, c2)
        for j in range(0, i, SQUARE):
            m0, m1, m2 = entry(mean, j), entry(mean, j + 1), entry(mean, j + 2)
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = splat(0.0, LANES)
            for t in range(0, n, LANES):
                x0, x1 = load(room, t, LANES), load(room, width + t, LANES)
                x2 = load(room, 2 * width + t, LANES)
                y = m0 - load(tile, j * width + t, LANES)
                a0, b0, c0 = fma(x0, y, a0), fma(x1, y, b0), fma(x2, y, c0)
                y = m1 - load(tile, (j + 1) * width + t, LANES)
                a1, b1, c1 = fma(x0, y, a1), fma(x1, y, b1), fma(x2, y, c1)
                y = m2 - load(tile, (j + 2) * width + t, LANES)
                a2, b2, c2 = fma(x0, y, a2), fma(x1, y, b2), fma(x2, y, c2)
            a, b, c = (a0, a1, a2), (b0, b1, b2), (c0, c1, c2)
            for e in range(SQUARE):
                _add_sum(moments, first + j + e, a[e])
                _add_sum(moments, second + j + e, b[e])
                _add_sum(moments, third + (j + e) * step, c[e])


@kernel()
def add_moments(
    tile: Array, n: int, shares: Array, means: Array, room: Array, moments: Array
) -> None:
    """Add the tile's moments. A component with few rows packs them into `room`."""
    d, full = means.shape[1], moments.shape[2] > 2
    row_cost = d * (d + 10) / 14 if full else d / 4  # rough cycles; to pack a row takes about d
    owned, packed, packed_r = np.empty(n + PANEL, np.intp), room[SPARE:], room[SQUARE]
    for k in range(len(means)):
        source, r, count = tile, shares[k], n
        nonzero = splat(0.0, PANEL)
        for t in range(0, n if row_cost > 2 else 0, PANEL):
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
                    packed[j, t] = tile[j, np.uintp(owned[t])]
            for t in range(padded):
                packed_r[t] = r[np.uintp(owned[t])] if t < count else 0.0
            source, r = packed, packed_r
        if full:
            add_triangle(source, count, r, means[k], room, moments[k])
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
    """Add a block's moments and return its log-likelihood. `room` has K + 2d + SPARE lines.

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
