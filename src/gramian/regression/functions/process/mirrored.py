"""Cholesky's factor and the inverse of a matrix that stays in cache, in one compiled loop.

Tuning needs both some dozens of times. At these sizes LAPACK's triangular routines reach half the
speed of a matrix product or less, and substitution on a few columns held in registers nearly all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.cholesky import Triangle, panels
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, fma, load, splat, store
from gramian.core.threads import parallel_map
from gramian.kernels.lanes import CACHE_LINE
from gramian.regression.functions.factors import pedestal

SHARED_FROM = 280  # rows, from which threads share the filling of the matrix


def _room(n: int) -> Array:
    """For PANEL columns of n rows, with some to spare for `_aligned`."""
    return np.empty(n * PANEL + CACHE_LINE)


@kernel(inline="always")
def _aligned(room: Array) -> Array:
    return room[-np.intp(room.ctypes.data) % CACHE_LINE // 8 :]


@kernel()
def _substitute(M: Array, x: Array, first: int, last: int, step: int) -> None:
    """Solve in place for the rows of x from `first` to `last`: with L if `step` is 1, Lᵀ if −1."""
    count = (last - first) * step + 1
    for done in range(0, count, 6):
        a, left = first + step * done, count - 1 - done
        b, c, d = a + step * min(1, left), a + step * min(2, left), a + step * min(3, left)
        e, f = a + step * min(4, left), a + step * min(5, left)
        A = B = C = D = E = F = splat(0.0, PANEL)
        low = first if step > 0 else a + 1
        for k in range(np.uintp(low), np.uintp(low + done)):
            known = load(x, np.intp(k) * PANEL, PANEL)
            A, B, C = fma(known, M[a, k], A), fma(known, M[b, k], B), fma(known, M[c, k], C)
            D, E, F = fma(known, M[d, k], D), fma(known, M[e, k], E), fma(known, M[f, k], F)
        A = (load(x, a * PANEL, PANEL) - A) * (1 / M[a, a])
        B, C, D = fma(A, M[b, a], B), fma(A, M[c, a], C), fma(A, M[d, a], D)
        E, F = fma(A, M[e, a], E), fma(A, M[f, a], F)
        B = (load(x, b * PANEL, PANEL) - B) * (1 / M[b, b])
        C, D, E, F = fma(B, M[c, b], C), fma(B, M[d, b], D), fma(B, M[e, b], E), fma(B, M[f, b], F)
        C = (load(x, c * PANEL, PANEL) - C) * (1 / M[c, c])
        D, E, F = fma(C, M[d, c], D), fma(C, M[e, c], E), fma(C, M[f, c], F)
        D = (load(x, d * PANEL, PANEL) - D) * (1 / M[d, d])
        E, F = fma(D, M[e, d], E), fma(D, M[f, d], F)
        E = (load(x, e * PANEL, PANEL) - E) * (1 / M[e, e])
        F = (load(x, f * PANEL, PANEL) - fma(E, M[f, e], F)) * (1 / M[f, f])
        # Backwards, so that the last row overwrites the copies of it that fill up the six.
        store(x, f * PANEL, F)
        store(x, e * PANEL, E)
        store(x, d * PANEL, D)
        store(x, c * PANEL, C)
        store(x, b * PANEL, B)
        store(x, a * PANEL, A)


@kernel()
def _factor(M: Array, room: Array) -> bool:
    """Turn the upper triangle of A into L and Lᵀ, unless it is not positive definite."""
    x = _aligned(room)
    for first in range(0, len(M), PANEL):
        width = min(PANEL, len(M) - first)
        whole = first if width == PANEL else 0  # rows that are copied as vectors
        for k in range(whole):
            store(x, k * PANEL, load(M, k * len(M) + first, PANEL))
        for k in range(whole, first + width):
            for p in range(PANEL):
                x[k * PANEL + p] = M[k, np.uintp(first + p)] if k - first <= p < width else 0.0
        _substitute(M, x, np.intp(0), first - 1, np.intp(1))
        for p in range(width):
            i, total = first + p, splat(0.0, PANEL)
            for k in range(i):
                M[i, k] = entry = x[np.uintp(k * PANEL + p)]
                total = fma(load(x, k * PANEL, PANEL), entry, total)
            store(x, i * PANEL, load(x, i * PANEL, PANEL) - total)
            if not 0 < x[i * PANEL + p] < np.inf:
                return False
            M[i, i] = np.sqrt(x[i * PANEL + p])
            store(x, i * PANEL, load(x, i * PANEL, PANEL) / M[i, i])
        for k in range(whole):
            store(M, k * len(M) + first, load(x, k * PANEL, PANEL))
        for k in range(whole, first + width):
            for p in range(max(0, k - first + 1), width):
                M[k, np.uintp(first + p)] = x[np.uintp(k * PANEL + p)]
    return True


@kernel()
def _invert(M: Array, room: Array, out: Array) -> None:
    """Fill `out` from its diagonal on with the first rows of a trailing square of A⁻¹."""
    x, n, start = _aligned(room), len(M), len(M) - out.shape[1]
    for first in range(start, start + len(out), PANEL):
        width = min(PANEL, start + len(out) - first)
        for k in range(first, n):
            store(x, k * PANEL, splat(0.0, PANEL))
        for p in range(width):
            x[(first + p) * PANEL + p] = 1
        _substitute(M, x, first, n - 1, np.intp(1))
        _substitute(M, x, n - 1, first, np.intp(-1))
        for p in range(width):
            row, column = out[first - start + p, first - start :], x[first * PANEL + p :]
            for k in range(len(row)):
                row[k] = column[k * PANEL]


@kernel()
def _whiten(M: Array, room: Array, rows: Array) -> None:
    """Replace each of the rows r by L⁻¹r."""
    x, n = _aligned(room), len(M)
    for first in range(0, len(rows), PANEL):
        for p in range(PANEL):
            row = rows[min(first + p, len(rows) - 1)]
            for k in range(n):
                x[k * PANEL + p] = row[k]
        _substitute(M, x, np.intp(0), n - 1, np.intp(1))
        for p in range(min(PANEL, len(rows) - first)):
            for k in range(n):
                rows[first + p, k] = x[k * PANEL + p]


@dataclass(frozen=True, eq=False)
class Mirrored(Triangle):
    """A `Triangle` with Lᵀ above its diagonal, so that both substitutions read along rows."""

    @classmethod
    def factor(cls, panel: Callable[[slice], Any], diagonal: Array, noise: Array) -> Self:
        """As `factor_exactly`."""
        A, lift = np.empty((len(noise), len(noise))), pedestal(diagonal + noise)

        def fill(j: slice) -> None:
            np.add(panel(j), lift, out=A[j, j.start :])

        if len(A) > SHARED_FROM:
            parallel_map(fill, panels(len(A)))
        else:
            for j in panels(len(A)):
                fill(j)
        A.ravel()[:: len(A) + 1] += noise
        if not _factor(A, _room(len(A))):
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        return cls(A.T)

    def whiten(self, B: Array) -> Array:
        rows = np.array(B.T, np.float64, order="C")
        _whiten(self.L.T, _room(len(self.L)), rows.reshape(-1, len(self.L)))
        return rows.T

    def inverse_panel(self, j: slice) -> Array:
        """As a `Triangle`'s, but unset to the left of the diagonal."""
        out = np.empty((j.stop - j.start, len(self.L) - j.start))
        _invert(self.L.T, _room(len(self.L)), out)
        return out
