"""Single passes over a large table in any memory order, near the speed of the processor.

BLAS repacks the table for each product, which for a few vectors costs more than the product. Here
one register kernel multiplies a group of rows, or its transpose, by panels of WIDTH vectors.
"""

from typing import NamedTuple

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
MOST_VECTORS = 32  # for more, BLAS is quicker
LEAST_CELLS = 2**17  # and for fewer
NO_PANELS, NO_SCORES, NONE = np.empty((0, 0, 0)), np.empty((0, 0)), frozen(np.empty(0))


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
    mean, total = np.zeros(d), w.sum()
    if centred:  # where a second pass is cheap, any row will do
        mean = typical_row(X, weights) if X.size >= LEAST_CELLS else X[w.argmax()].astype(float)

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
def _exchange(T: Array, t: Array, m: int, is_writing: bool) -> None:
    """Copy m rows from the panels t to T, or the other way."""
    k, height = T.shape[1], t.shape[1]
    for i in range(m):
        if i * k + len(t) * WIDTH <= T.size:  # whole vectors run on into rows that come later
            for p in range(len(t)):
                if is_writing:
                    store(T, i * k + p * WIDTH, load(t, (p * height + i) * WIDTH, WIDTH))
                else:
                    store(t, (p * height + i) * WIDTH, load(T, i * k + p * WIDTH, WIDTH))
            continue
        for c in range(k):
            if is_writing:
                T[i, c] = t[c // WIDTH, i, c % WIDTH]
            else:
                t[c // WIDTH, i, c % WIDTH] = T[i, c]


class _Copy(NamedTuple):
    """How to copy a group of rows, less a shift, to a float64 `tile` in their own memory order."""

    tile: Array
    by_rows: bool
    row_shift: Array
    column_shift: Array


@kernel()
def _shift_group(A: Strided, first: int, m: int, copy: _Copy) -> None:
    values, down, across, _, _ = A
    between, step = (down, across) if copy.by_rows else (across, down)
    rows, columns = copy.row_shift[first : first + m], copy.column_shift
    by_line, along = (rows, columns) if copy.by_rows else (columns, rows)
    for i in range(len(by_line)):
        line, x, centre = copy.tile[i], values[first * down + i * between :], by_line[i]
        if step == 1:  # which lets the loop be vectorised
            for j in range(len(along)):
                line[j] = x[j] - (centre + along[j])
        else:
            for j in range(len(along)):
                line[j] = x[j * step] - (centre + along[j])


@kernel()
def _sweep(
    A: Strided, copy: _Copy, read: Strided, V: Array, T: Array, w: Array, out: Array, t: Array
) -> None:
    """The products `read` the tile of the copy or, if there is none, A itself."""
    values, down, across, _, _ = read
    n, d, height = A.n_rows, A.n_columns, t.shape[1]
    for first in range(0, n, height):
        m, start = min(height, n - first), 0 if copy.tile.size else first * down
        if copy.tile.size:
            _shift_group(A, first, m, copy)
        for p in range(len(V)):
            offsets = load(V, ((p + 1) * V.shape[1] - 1) * WIDTH, WIDTH)
            for i in range(height):
                store(t, (p * height + i) * WIDTH, offsets)
        _add_product(values, start, down, across, m, d, V, t)
        if T.size:
            _exchange(T[first:], t, m, len(V) > 0)
        for p in range(len(t) if len(w) else 0):
            for i in range(m):
                at = (p * height + i) * WIDTH
                store(t, at, load(t, at, WIDTH) * w[first + i])
        _add_product(values, start, across, down, d, m, t, out)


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
    X: Array,
    shift: Array | None,
    V: Array = NO_PANELS,
    T: Array = NO_SCORES,
    weights: Array | None = None,
    out: Array = NO_PANELS,
) -> None:
    """One pass over A = X − shift, where the shift is a row or a column, broadcast.

    The scores t are AVᵀ − offsets or, without the panels V, come from T. The pass adds
    Aᵀ diag(weights) t to the panels `out`, or else writes t to T, which is float64 in C order.
    """
    (n, d), by_rows = X.shape, X.strides[0] >= X.strides[1]
    height = RUNS if by_rows and d > 100 else 16 * ROWS
    read = A = strided(X)
    copy = _Copy(NO_SCORES, by_rows, NONE, NONE)
    if shift is not None or X.dtype != np.float64:
        tile, rows, columns = (
            np.empty((height, d) if by_rows else (d, height)),
            np.zeros(n),
            np.zeros(d),
        )
        if shift is not None:
            rows, columns = (shift[:, 0], columns) if shift.strides[0] else (rows, shift[0])
        copy = _Copy(tile, by_rows, frozen(rows), frozen(columns))
        read = strided(tile if by_rows else tile.T)
    room = aligned_zeros(max(len(V), len(out)), height, WIDTH)
    _sweep(A, copy, read, V, T, NONE if weights is None else frozen(weights), out, room)
