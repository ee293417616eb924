"""A quicker pass for components that share one covariance.

Each row is whitened once. And Σₖ p(k | x)(x − μₖ)(x − μₖ)ᵀ is eeᵀ, for e = x − Σₖ p(k | x) μₖ, plus
terms in the products of the p(k | x): one outer product for a row, not one for each component.
"""

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, fma, lane_sum, load, splat, store
from gramian.mixture.expectation import NEGLIGIBLE, normalise
from gramian.mixture.gaussian.kernels import BLOCK_ROWS, SQUARE, add_triangle
from gramian.mixture.kmeans.distances import squared_distances
from gramian.mixture.tiles import GROUP, cached_room, entry, fill_from, round_up


@kernel(no_cpython_wrapper=True)
def _add_product(M: Array, lines: Array, n: int, triangular: bool, out: Array) -> None:
    """out += Mᵀ lines; or out = Mᵀ lines, for an upper triangular M."""
    width, d = lines.shape[1], M.shape[1]
    for i in range(0, d, GROUP):
        i1, i2, i3 = min(i + 1, d - 1), min(i + 2, d - 1), min(i + 3, d - 1)
        for t in range(0, n, PANEL):
            a = b = c = e = splat(0.0, PANEL)
            if not triangular:
                a, b = load(out, i * width + t, PANEL), load(out, i1 * width + t, PANEL)
                c, e = load(out, i2 * width + t, PANEL), load(out, i3 * width + t, PANEL)
            for j in range(i3 + 1 if triangular else len(M)):
                x = load(lines, j * width + t, PANEL)
                a, b = fma(x, entry(M, j * d + i), a), fma(x, entry(M, j * d + i1), b)
                c, e = fma(x, entry(M, j * d + i2), c), fma(x, entry(M, j * d + i3), e)
            store(out, i * width + t, a)
            store(out, i1 * width + t, b)
            store(out, i2 * width + t, c)
            store(out, i3 * width + t, e)


@kernel()
def _add_block(
    X: Array,
    weights: Array,
    frame: tuple[Array, Array, Array],
    whitened: Array,
    constants: Array,
    room: Array,
    products: Array,
) -> float:
    (centre, U, opposites), (count, d), width = frame, whitened.shape, room.shape[1]
    shares, tile, spare = room[:count], room[count : count + d], room[count + d + 1 :]
    row_weights, line, zeros = room[count + d], spare[0], np.zeros(count + d)
    start, total = np.intp(0), splat(0.0, PANEL)
    while start < len(X):
        n = fill_from(X, start, tile)
        for j in range(d):
            for t in range(0, n, PANEL):
                store(tile, j * width + t, load(tile, j * width + t, PANEL) - entry(centre, j))
        _add_product(U, tile, n, np.bool_(True), spare)
        squared_distances(spare, np.intp(0), n, whitened, shares)
        for k in range(count):
            for t in range(k * width, k * width + n, PANEL):
                store(shares, t, fma(load(shares, t, PANEL), -0.5, entry(constants, k)))
        for t in range(width):
            line[t], row_weights[t] = 1.0, weights[np.uintp(start + t)] if t < n else 0.0
        normalise(shares, n, NEGLIGIBLE, line)
        for t in range(0, n, PANEL):
            total = fma(load(row_weights, t, PANEL), load(line, t, PANEL), total)
        _add_product(opposites, shares, n, np.bool_(False), tile)
        add_triangle(room, n, row_weights, zeros, spare, products)
        start += n
    return lane_sum(total)


@kernel()
def _unpack(products: Array, means: Array, out: Array) -> None:
    """The components' moments, from the products of (1, p(k | x), e)."""
    count, d = means.shape
    for k in range(count):
        out[k, 0, 0] = products[1 + k, 0]
        for i in range(d):
            pull = 0.0
            for other in range(count):
                overlap = products[1 + max(k, other), 1 + min(k, other)]
                pull += overlap * (means[k, i] - means[other, i])
            out[k, 1 + i, 0] = products[1 + count + i, 1 + k] - pull
            for j in range(i + 1):
                shared = 0.0 if k else products[1 + count + i, 1 + count + j]
                out[0, 1 + i, 1 + j] += shared + pull * means[k, j]


def add_tied_block(
    X: Array, weights: Array, centre: Array, means: Array, U: Array, constants: Array, out: Array
) -> float:
    """As `add_block`, with all second moments given to component 0. `means` are from `centre`."""
    count, d = means.shape
    size = round_up(count + d + 1, SQUARE)
    room, products = cached_room(size + d, min(len(X), BLOCK_ROWS)), np.zeros((size, size))
    frame, whitened = (centre, U, -means), frozen(means @ U)
    total = _add_block(X, weights, frame, whitened, constants, room, products)
    _unpack(products, means, out)
    return total
