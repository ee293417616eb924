"""Single passes over a large table in any memory order, near the speed of the processor.

BLAS repacks the table for each product, which for a few vectors costs more than the product. Here
one register kernel multiplies a group of rows, or its transpose, by panels of WIDTH vectors.
"""

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.jit import REORDER, kernel
from gramian.core.products import typical_row
from gramian.core.simd import fma, load, store
from gramian.core.tiles import Strided, aligned_zeros, strided

WIDTH = 8  # vectors that are multiplied at once
ROWS = 6  # and rows
RUNS = 18  # of memory, that are read side by side
LEAST_CELLS = 2**17  # below this, compiling would not pay
MOST_VECTORS = 32  # for more, BLAS is quicker
NO_PANELS, NO_SCORES, NO_WEIGHTS = np.empty((0, 0, 0)), np.empty((0, 0)), frozen(np.empty(0))


def suits(X: Array, n_vectors: int = 1) -> bool:
    return X.size >= LEAST_CELLS and 0 < n_vectors <= MOST_VECTORS


def block_width(count: int) -> int:
    """How many vectors Lanczos should multiply at once, to find `count` of them."""
    return WIDTH * (1 + count // 64)


@kernel(REORDER)
def _add_sums(X: Array, is_transposed: bool, shift: Array, w: Array, out: Array) -> None:
    sums, squares = out[0], out[1]
    if is_transposed:
        for j in range(len(X)):
            total = square = 0.0
            for i in range(len(w)):
                total += w[i] * (X[j, i] - shift[j])
                square += w[i] * (X[j, i] - shift[j]) ** 2
            sums[j], squares[j] = total, square
        return
    for i in range(0, len(X), 2):  # two rows at a time halve the traffic on the sums
        other = min(i + 1, len(X) - 1)
        x, y, u, v = X[i], X[other], w[i], w[other] * (other > i)
        for j in range(len(x)):
            a, b = x[j] - shift[j], y[j] - shift[j]
            sums[j] += u * a + v * b
            squares[j] += u * a * a + v * b * b


def means_and_squares(X: Array, weights: Array | None, centred: bool) -> tuple[Array, Array]:
    """Each column's mean, and its sum of squares about that. Unless `centred`, the mean is 0."""
    (n, d), w = X.shape, frozen(np.ones(len(X)) if weights is None else weights)
    mean, total = typical_row(X, weights) if centred else np.zeros(d), w.sum()

    def by_rows(rows: slice) -> Array:
        _add_sums(frozen(X[rows], X.dtype), False, frozen(mean), w[rows], out := np.zeros((2, d)))
        return out

    def by_columns(part: slice) -> Array:
        out = np.zeros((2, part.stop - part.start))
        _add_sums(frozen(X.T[part], X.dtype), True, frozen(mean[part]), w, out)
        return out

    for _ in range(2):
        if X.strides[0] >= X.strides[1]:
            sums, squares = summarise_rows(by_rows, n, 0.3 * d)
        else:
            sums, squares = summarise_rows(by_columns, d, 0.3 * n, lambda *both: np.hstack(both))
        if not centred:
            return mean, squares
        mean, drift = mean + sums / total, sums**2 / total
        if not (drift > 0.98 * squares).any():  # or else the shift was too far from the mean
            break
    return mean, np.maximum(squares - drift, 0)


@kernel()
def _add_product(
    A: Array, start: int, down: int, across: int, m: int, n: int, B: Array, C: Array
) -> None:
    """C += AB in each panel, where A[i, j] lies at start + i·down + j·across for i < m, j < n."""
    run = n if across <= down else RUNS
    for p in range(min(len(B), len(C))):
        for first in range(0, n, run):
            for i in range(0, m, ROWS):
                b, c = p * B.shape[1] * WIDTH, (p * C.shape[1] + i) * WIDTH
                s0, s1 = load(C, c, WIDTH), load(C, c + WIDTH, WIDTH)
                s2, s3 = load(C, c + 2 * WIDTH, WIDTH), load(C, c + 3 * WIDTH, WIDTH)
                s4, s5 = load(C, c + 4 * WIDTH, WIDTH), load(C, c + 5 * WIDTH, WIDTH)
                last = m - 1 - i  # it stands in for the rows beyond it
                r1, r2, r3 = min(1, last) * down, min(2, last) * down, min(3, last) * down
                r4, r5 = min(4, last) * down, min(5, last) * down
                for j in range(first, min(first + run, n)):
                    v, at = load(B, b + j * WIDTH, WIDTH), start + i * down + j * across
                    s0, s1 = fma(v, A[np.uintp(at)], s0), fma(v, A[np.uintp(at + r1)], s1)
                    s2, s3 = fma(v, A[np.uintp(at + r2)], s2), fma(v, A[np.uintp(at + r3)], s3)
                    s4, s5 = fma(v, A[np.uintp(at + r4)], s4), fma(v, A[np.uintp(at + r5)], s5)
                for r, s in enumerate((s0, s1, s2, s3, s4, s5)):
                    store(C, c + r * WIDTH, s)


@kernel()
def _sweep(A: Strided, V: Array, T: Array, w: Array, out: Array, t: Array) -> None:
    values, down, across, n, d = A
    height = t.shape[1]
    for first in range(0, n, height):
        m = min(height, n - first)
        for p in range(len(V)):
            start = load(V, ((p + 1) * V.shape[1] - 1) * WIDTH, WIDTH)
            for i in range(height):
                store(t, (p * height + i) * WIDTH, start)
        _add_product(values, first * down, down, across, m, d, V, t)
        for c in range(T.shape[1]):
            for i in range(m):
                at, place = np.uintp(first + i), (c // WIDTH, i, c % WIDTH)
                if len(V):
                    T[at, c] = t[place]
                else:
                    t[place] = T[at, c]
        for p in range(len(t) if len(w) else 0):
            for i in range(m):
                at = (p * height + i) * WIDTH
                store(t, at, load(t, at, WIDTH) * w[first + i])
        _add_product(values, first * down, across, down, d, m, t, out)


def blank_panels(n_vectors: int, length: int) -> Array:
    return aligned_zeros(-(-n_vectors // WIDTH), length + -length % ROWS, WIDTH)


def to_panels(V: Array, offsets: Array | float) -> Array:
    """The vectors side by side in groups of WIDTH, with −offsets in the last place."""
    panels = blank_panels(len(V), V.shape[1] + 1)
    for p, panel in enumerate(panels):
        panel[: V.shape[1], : len(V) - p * WIDTH] = V[p * WIDTH : (p + 1) * WIDTH].T
    panels[:, -1].flat[: len(V)] = -offsets
    return panels


def from_panels(panels: Array, n_vectors: int, length: int) -> Array:
    return panels[:, :length].transpose(0, 2, 1).reshape(-1, length)[:n_vectors]


def sweep(
    A: Array,
    V: Array = NO_PANELS,
    T: Array = NO_SCORES,
    weights: Array | None = None,
    out: Array = NO_PANELS,
) -> None:
    """Take the scores t from the panels V, as AVᵀ − offsets, or else from T. Add Aᵀ diag(weights) t
    to the panels `out`, or else write t to T, which is float64 in C order."""
    height = RUNS if A.shape[1] > 100 and A.strides[0] >= A.strides[1] else 16 * ROWS
    room = aligned_zeros(max(len(V), len(out)), height, WIDTH)
    _sweep(strided(A), V, T, NO_WEIGHTS if weights is None else frozen(weights), out, room)
