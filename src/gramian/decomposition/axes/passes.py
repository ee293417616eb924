"""Single passes over a large table in C order, at the speed of memory.

BLAS repacks the table for each product, which for a few vectors costs more than the product.
"""

from typing import Any

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel
from gramian.core.products import typical_row
from gramian.core.simd import fma, load, splat, store

WIDTH = 4  # vectors that are multiplied at once
ROWS = 8  # and rows
LEAST_CELLS = 2**18  # below this, compiling would not pay
MOST_VECTORS = 24  # for more, BLAS is quicker


def suits(X: object) -> bool:
    return (
        isinstance(X, np.ndarray)
        and X.size >= LEAST_CELLS
        and X.flags.c_contiguous
        and X.shape[0] >= ROWS
    )


@kernel()
def _add_sums(X: Array, shift: Array, weights: Array, sums: Array, squares: Array) -> None:
    for i in range(len(X)):
        row, weight = X[i], weights[i]
        for j in range(len(row)):
            sums[j] += weight * (row[j] - shift[j])
            squares[j] += weight * (row[j] - shift[j]) ** 2


def means_and_squares(X: Array, weights: Array | None) -> tuple[Array, Array]:
    """Each column's mean, and its sum of squares about that."""
    (n, d), w = X.shape, frozen(np.ones(len(X)) if weights is None else weights)
    mean, total = typical_row(X, weights), w.sum()

    def work(rows: slice) -> Array:
        out = np.zeros((2, d))
        _add_sums(frozen(X[rows], X.dtype), frozen(mean), w[rows], out[0], out[1])
        return out

    for _ in range(2):
        sums, squares = summarise_rows(work, n, 0.1 * d)
        mean, drift = mean + sums / total, sums**2 / total
        if not np.any(drift > 0.98 * squares):  # or else the shift was too far from the mean
            break
    return mean, np.maximum(squares - drift, 0)


@kernel(inline="always")
def _times_panel(X: Array, i: int, v: Array) -> tuple[Any, ...]:
    """The products of ROWS rows from i on with one panel of vectors."""
    x0, x1, x2, x3 = X[i], X[i + 1], X[i + 2], X[i + 3]
    x4, x5, x6, x7 = X[i + 4], X[i + 5], X[i + 6], X[i + 7]
    a = b = c = e = f = g = h = k = splat(0.0, WIDTH)
    for j in range(len(x0)):
        u = load(v, j * WIDTH, WIDTH)
        a, b, c, e = fma(u, x0[j], a), fma(u, x1[j], b), fma(u, x2[j], c), fma(u, x3[j], e)
        f, g, h, k = fma(u, x4[j], f), fma(u, x5[j], g), fma(u, x6[j], h), fma(u, x7[j], k)
    return a, b, c, e, f, g, h, k


def _panels(V: Array) -> Array:
    """The vectors in groups of WIDTH, side by side, with zeros to fill the last group."""
    padded = np.zeros((len(V) + -len(V) % WIDTH, V.shape[1]))
    padded[: len(V)] = V
    return frozen(padded.reshape(-1, WIDTH, V.shape[1]).transpose(0, 2, 1))


@kernel()
def _fill_scores(X: Array, mean: Array, V: Array, out: Array) -> None:
    (n, d), T = X.shape, np.empty((ROWS, len(V) * WIDTH))
    tile = np.zeros((ROWS, d))
    for start in range(0, n, ROWS):
        count = min(ROWS, n - start)
        for r in range(count):
            row, centred = X[start + r], tile[r]
            for j in range(d):
                centred[j] = row[j] - mean[j]
        for p in range(len(V)):
            for r, t in enumerate(_times_panel(tile, 0, V[p])):
                store(T, (r * len(V) + p) * WIDTH, t)
        for r in range(count):
            for c in range(out.shape[1]):
                out[start + r, c] = T[r, c]


def scores(X: Array, mean: Array, V: Array) -> Array:
    """(X − mean)Vᵀ, summed in float64 and given in the float type of X."""
    out, panels, mean = np.empty((len(X), len(V)), X.dtype), _panels(V), frozen(mean)
    for_rows(
        lambda rows: _fill_scores(frozen(X[rows], X.dtype), mean, panels, out[rows]),
        len(X),
        0.03 * panels.size,
    )
    return out


@kernel()
def _add_products(X: Array, V: Array, offsets: Array, weights: Array, T: Array, out: Array) -> None:
    """T = XV − offsets and out += Xᵀ diag(weights) T, in panels of WIDTH columns and ROWS rows."""
    (n, d), scaled = X.shape, np.empty((ROWS, WIDTH))
    for start in range(0, n, ROWS):
        i = min(start, n - ROWS)  # the last group overlaps the one before
        x0, x1, x2, x3 = X[i], X[i + 1], X[i + 2], X[i + 3]
        x4, x5, x6, x7 = X[i + 4], X[i + 5], X[i + 6], X[i + 7]
        for p in range(len(V)):
            sums = out[p]
            for r, t in enumerate(_times_panel(X, i, V[p])):
                score = t - load(offsets, p * WIDTH, WIDTH)
                store(T, ((i + r) * len(V) + p) * WIDTH, score)
                store(scaled, r * WIDTH, score * (weights[i + r] * (i + r >= start)))
            a, b = load(scaled, 0, WIDTH), load(scaled, WIDTH, WIDTH)
            c, e = load(scaled, 2 * WIDTH, WIDTH), load(scaled, 3 * WIDTH, WIDTH)
            f, g = load(scaled, 4 * WIDTH, WIDTH), load(scaled, 5 * WIDTH, WIDTH)
            h, k = load(scaled, 6 * WIDTH, WIDTH), load(scaled, 7 * WIDTH, WIDTH)
            for j in range(d):
                u = fma(a, x0[j], fma(b, x1[j], fma(c, x2[j], e * x3[j])))
                w = fma(f, x4[j], fma(g, x5[j], fma(h, x6[j], k * x7[j])))
                store(sums, j * WIDTH, load(sums, j * WIDTH, WIDTH) + (u + w))


def there_and_back(X: Array, mean: Array, weights: Array | None, V: Array) -> tuple[Array, Array]:
    """T = (X − mean)Vᵀ and Tᵀ diag(weights) (X − mean), for a mean not far beyond the spread."""
    (n, d), k = X.shape, len(V)
    panels = _panels(V)
    offsets, T = frozen((mean @ panels).ravel()), np.empty((n, len(panels) * WIDTH))
    w = frozen(np.ones(n) if weights is None else weights)

    def work(groups: slice) -> Array:
        rows = slice(groups.start * ROWS, n if groups.stop == n // ROWS else groups.stop * ROWS)
        out = np.zeros(panels.shape)
        _add_products(frozen(X[rows], X.dtype), panels, offsets, w[rows], T[rows], out)
        return out

    sums = summarise_rows(work, n // ROWS, 0.02 * ROWS * panels.size)
    return T[:, :k], sums.transpose(0, 2, 1).reshape(-1, d)[:k] - np.outer(w @ T[:, :k], mean)
