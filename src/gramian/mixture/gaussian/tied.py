"""A quicker pass for components that share one covariance.

Each row is whitened once. And Σₖ p(k | x)(x − μₖ)(x − μₖ)ᵀ is eeᵀ, for e = x − Σₖ p(k | x) μₖ, plus
terms in the products of the p(k | x): one outer product for a row, not one for each component.
"""

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, fma, load, store
from gramian.mixture.expectation import NEGLIGIBLE, normalise
from gramian.mixture.gaussian.kernels import BLOCK_ROWS, SQUARE, add_moments, log_joint
from gramian.mixture.tiles import GROUP, cached_room, fill_from, round_up


@kernel()
def _add_product(M: Array, lines: Array, n: int, out: Array) -> None:
    """out += Mᵀ lines."""
    width, last = lines.shape[1], M.shape[1] - 1
    for i in range(0, last + 1, GROUP):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for t in range(0, n, PANEL):
            a, b = load(out, i * width + t, PANEL), load(out, i1 * width + t, PANEL)
            c, d = load(out, i2 * width + t, PANEL), load(out, i3 * width + t, PANEL)
            for j in range(len(M)):
                x = load(lines, j * width + t, PANEL)
                a, b = fma(x, M[j, i], a), fma(x, M[j, i1], b)
                c, d = fma(x, M[j, i2], c), fma(x, M[j, i3], d)
            store(out, i * width + t, a)
            store(out, i1 * width + t, b)
            store(out, i2 * width + t, c)
            store(out, i3 * width + t, d)


@kernel()
def _add_block(
    X: Array,
    weights: Array,
    frame: tuple[Array, Array, Array],
    density: tuple[Array, Array, Array],
    zeros: Array,
    room: Array,
    products: Array,
) -> float:
    (centre, U, opposites), (whitened, ones, constants) = frame, density
    count, d = whitened.shape
    shares, tile, row_weights = room[:count], room[count : count + d], room[count + d :]
    spare, start, total = row_weights[1:], np.intp(0), 0.0
    line = spare[0]
    while start < len(X):
        n = fill_from(X, start, tile)
        for j in range(d):
            for t in range(0, n, PANEL):
                x = load(tile, j * len(line) + t, PANEL)
                store(tile, j * len(line) + t, x - centre[j])
                store(spare, j * len(line) + t, x - x)
        _add_product(U, tile, n, spare)
        log_joint(spare, n, whitened, ones, constants, shares)
        for t in range(len(line)):
            line[t], row_weights[0, t] = 1.0, weights[np.uintp(start + t)] if t < n else 0.0
        normalise(shares, n, NEGLIGIBLE, line)
        for t in range(n):
            total += row_weights[0, t] * line[t]
        _add_product(opposites, shares, n, tile)
        add_moments(room, n, row_weights, zeros, spare, products)
        start += n
    return total


def add_tied_block(
    X: Array, weights: Array, centre: Array, means: Array, U: Array, constants: Array, out: Array
) -> float:
    """As `add_block`, with all second moments given to component 0. `means` are from `centre`."""
    count, d = means.shape
    size = round_up(count + d + 1, SQUARE)
    room, products = cached_room(2 * size, min(len(X), BLOCK_ROWS)), np.zeros((1, size, size))
    density, zeros = (means @ U, np.ones((1, d)), constants), np.zeros((1, count + d))
    total = _add_block(X, weights, (centre, U, -means), density, zeros, room, products)

    own, columns = slice(1, 1 + count), slice(1 + count, 1 + count + d)
    overlaps = np.tril(products[0, own, own], -1)
    overlaps = overlaps + overlaps.T
    pulls = (np.diag(overlaps.sum(axis=1)) - overlaps) @ means
    out[:, 0, 0] = products[0, own, 0]
    out[:, 1 : d + 1, 0] = products[0, columns, own].T - pulls
    out[0, 1 : d + 1, 1 : d + 1] = products[0, columns, columns] + means.T @ pulls
    return total
