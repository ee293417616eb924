"""Compiled passes of Gaussian components over one tile of `n` rows.

Moments are taken about each component's current mean, so nothing cancels as the fit settles. For
component k, `moments[k, 0, 0]` is Σ r, `moments[k, 1]` is Σ r·(x − μ), and the lines from 2 on
are Σ r·(x − μ)(x − μ)ᵀ: its lower triangle, or in one line its diagonal.
"""

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, lane_sum, load, splat, store, where_less
from gramian.mixture.expectation import normalise
from gramian.mixture.tiles import GROUP, fill_from

NEGLIGIBLE = 1e-17  # a responsibility below this is lost beside the row's others


@kernel()
def _full_log_joint(
    tile: Array, n: int, means: Array, factors: Array, constants: Array, out: Array
) -> None:
    """out[k, t] = constant − ½|(x − μ) U|², with U upper triangular and padded to whole groups."""
    d, width = means.shape[1], tile.shape[1]
    for k in range(len(means)):
        mean, U = means[k], factors[min(k, len(factors) - 1)]
        for t in range(0, n, PANEL):
            square = splat(0.0, PANEL)
            for i in range(0, d, GROUP):
                z0 = z1 = z2 = z3 = splat(0.0, PANEL)
                column = np.uintp(i)
                for j in range(min(i + GROUP, d)):
                    x = load(tile, j * width + t, PANEL) - mean[j]
                    z0 = fma(x, U[j, column], z0)
                    z1 = fma(x, U[j, column + np.uintp(1)], z1)
                    z2 = fma(x, U[j, column + np.uintp(2)], z2)
                    z3 = fma(x, U[j, column + np.uintp(3)], z3)
                square = fma(z0, z0, fma(z1, z1, fma(z2, z2, fma(z3, z3, square))))
            store(out, k * width + t, fma(square, -0.5, constants[k]))


@kernel()
def _diagonal_log_joint(
    tile: Array, n: int, means: Array, factors: Array, constants: Array, out: Array
) -> None:
    """out[k, t] = constant − ½|(x − μ)·u|², with u the inverse standard deviations."""
    width, last = tile.shape[1], len(means) - 1
    for t in range(0, n, PANEL):
        for k in range(0, last + 1, 2):
            other = min(k + 1, last)
            u, v = factors[min(k, len(factors) - 1), 0], factors[min(other, len(factors) - 1), 0]
            first = second = splat(0.0, PANEL)
            for j in range(means.shape[1]):
                x = load(tile, j * width + t, PANEL)
                a, b = (x - means[k, j]) * u[j], (x - means[other, j]) * v[j]
                first, second = fma(a, a, first), fma(b, b, second)
            store(out, k * width + t, fma(first, -0.5, constants[k]))
            store(out, other * width + t, fma(second, -0.5, constants[other]))


@kernel()
def log_joint(
    tile: Array, n: int, means: Array, factors: Array, constants: Array, out: Array
) -> None:
    """out[k, t] = log p(row t, component k). A factor of one line is a diagonal."""
    if factors.shape[1] > 1:
        _full_log_joint(tile, n, means, factors, constants, out)
    else:
        _diagonal_log_joint(tile, n, means, factors, constants, out)


@kernel()
def _add_diagonal(tile: Array, n: int, r: Array, mean: Array, moments: Array) -> None:
    width, mass = tile.shape[1], splat(0.0, PANEL)
    for t in range(0, n, PANEL):
        mass += load(r, t, PANEL)
    moments[0, 0] += lane_sum(mass)
    for j in range(len(mean)):
        first = second = splat(0.0, PANEL)
        for t in range(0, n, PANEL):
            x = load(tile, j * width + t, PANEL) - mean[j]
            weighted = x * load(r, t, PANEL)
            first, second = first + weighted, fma(weighted, x, second)
        moments[1, j] += lane_sum(first)
        if len(moments) == 3:
            moments[2, j] += lane_sum(second)


@kernel()
def _add_triangle(tile: Array, n: int, r: Array, mean: Array, moments: Array) -> None:
    """Sum 4 × 4 entries at a time in registers. Past the last column, it stands in again."""
    last, width = len(mean) - 1, tile.shape[1]
    for i0 in range(0, last + 1, GROUP):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        for j0 in range(0, i0 + 1, GROUP):
            j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0, LANES)
            c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = splat(0.0, LANES)
            for t in range(0, n, LANES):
                weight = load(r, t, LANES)
                y0 = (load(tile, j0 * width + t, LANES) - mean[j0]) * weight
                y1 = (load(tile, j1 * width + t, LANES) - mean[j1]) * weight
                y2 = (load(tile, j2 * width + t, LANES) - mean[j2]) * weight
                y3 = (load(tile, j3 * width + t, LANES) - mean[j3]) * weight
                x = load(tile, i0 * width + t, LANES) - mean[i0]
                a0, a1, a2, a3 = fma(x, y0, a0), fma(x, y1, a1), fma(x, y2, a2), fma(x, y3, a3)
                x = load(tile, i1 * width + t, LANES) - mean[i1]
                b0, b1, b2, b3 = fma(x, y0, b0), fma(x, y1, b1), fma(x, y2, b2), fma(x, y3, b3)
                x = load(tile, i2 * width + t, LANES) - mean[i2]
                c0, c1, c2, c3 = fma(x, y0, c0), fma(x, y1, c1), fma(x, y2, c2), fma(x, y3, c3)
                x = load(tile, i3 * width + t, LANES) - mean[i3]
                d0, d1, d2, d3 = fma(x, y0, d0), fma(x, y1, d1), fma(x, y2, d2), fma(x, y3, d3)
            entries = (a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3)
            for e in range(GROUP * GROUP):
                moments[2 + i0 + e // GROUP, j0 + e % GROUP] += lane_sum(entries[e])


@kernel()
def add_moments(
    tile: Array, n: int, responsibilities: Array, means: Array, room: Array, moments: Array
) -> None:
    """Add the tile's moments. A component that owns few rows packs them into `room` first."""
    d, full = means.shape[1], moments.shape[1] > 3
    row_cost = d * (d + 8) / 24 if full else d / 8  # rough cycles; to pack a row takes about d
    owned = np.empty(n + PANEL, np.uintp)
    for k in range(len(means)):
        source, r, count = tile, responsibilities[k], n
        nonzero = splat(0.0, PANEL)
        for t in range(0, n, PANEL):
            nonzero += where_less(0.0, load(r, t, PANEL), 1.0, 0.0)
        if n + lane_sum(nonzero) * (row_cost + d) < n * row_cost:
            count = 0
            for t in range(n):
                owned[np.uintp(count)] = t
                count += r[t] > 0
            padded = count + -count % PANEL
            for t in range(count, padded):
                owned[t] = 0
            for j in range(d):
                for t in range(padded):
                    room[j, t] = tile[j, owned[t]]
            for t in range(padded):
                room[d, t] = r[owned[t]] if t < count else 0.0
            source, r = room, room[d]
        _add_diagonal(source, count, r, means[k], moments[k])
        if full:
            _add_triangle(source, count, r, means[k], moments[k])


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
        normalise(shares, n, NEGLIGIBLE, line, spare[1])
        subtotal = 0.0
        for t in range(n):
            subtotal += weights[np.uintp(start + t)] * line[t]
        add_moments(tile, n, shares, means, spare, moments)
        start, total = start + n, total + subtotal
    return total
