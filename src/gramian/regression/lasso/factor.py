"""The exact minimum over a support with fixed signs, by a Cholesky factor that follows the support.

R[:size, :size] is upper triangular, and RᵀR is G + diag(l2) on the columns order[:size].
"""

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel

DEPENDENT = 1e-12  # the share of its square that a column keeps, at most, if others span it


@kernel(REORDER)
def _forward(R: Array, size: int, v: Array) -> None:
    for i in range(size):
        v[i] = x = v[i] / R[i, i]
        for k in range(np.uintp(i + 1), np.uintp(size)):
            v[k] -= x * R[i, k]


@kernel(REORDER)
def _backward(R: Array, size: int, v: Array) -> None:
    for i in range(size - 1, -1, -1):
        total = 0.0
        for k in range(np.uintp(i + 1), np.uintp(size)):
            total += R[i, k] * v[k]
        v[i] = (v[i] - total) / R[i, i]


@kernel(REORDER)
def _remove(R: Array, order: Array, size: int, place: int) -> int:
    """Close the gap that a column leaves, and rotate R back into a triangle."""
    one, last = np.uintp(1), np.uintp(size - 1)
    for i in range(size):
        row = R[i]
        for k in range(np.uintp(max(place, i - 1)), last):
            row[k] = row[k + one]
    for i in range(place, size - 1):
        order[i] = order[i + 1]
        upper, lower = R[i], R[i + 1]
        length = np.hypot(upper[i], lower[i])
        cos, sin = upper[i] / length, lower[i] / length
        for k in range(np.uintp(i), last):
            upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]
    return size - 1


@kernel()
def _advance(
    w: Array, order: Array, count: int, v: Array, step: float, l1: Array, positive: bool
) -> tuple[int, float]:
    """Move w by step·v, or until a coefficient stops at 0: its place (or −1), and the step."""
    blocked = -1
    for i in range(count):
        j = order[i]
        if (positive or l1[j] > 0) and w[j] * (w[j] + step * v[i]) <= 0 and w[j] * v[i] * step < 0:
            blocked, step = i, -w[j] / v[i]
    for i in range(count):
        j = order[i]
        moved = w[j] + step * v[i]
        w[j] = 0.0 if i == blocked or ((positive or l1[j] > 0) and moved * w[j] <= 0) else moved
    return blocked, step


@kernel()
def finish(
    G: Array,
    g: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    noise: Array,
    w: Array,
    R: Array,
    order: Array,
    size: int,
) -> int:
    """Minimise over the non-zeros of w, dropping any that reach 0. Returns the factor's size."""
    slope, v, member = np.empty(len(w)), np.empty(len(w) + 1), np.zeros(len(w))
    for j in range(len(w)):
        slope[j] = g[j] - l2[j] * w[j] - np.copysign(l1[j], w[j])
    for place in range(size - 1, -1, -1):
        member[order[place]] = 1.0
        if w[order[place]] == 0:
            size = _remove(R, order, size, place)

    for j in range(len(w)):
        while w[j] != 0 and not member[j]:
            for i in range(size):
                v[i] = G[j, order[i]]
            _forward(R, size, v)
            pivot, order[size] = G[j, j] + l2[j], j
            for i in range(size):
                pivot -= v[i] ** 2
                R[i, size] = v[i]
            if pivot > DEPENDENT * G[j, j]:
                R[size, size] = np.sqrt(pivot)
                size += 1
                break
            # Along v the fit stays as it is, and only the penalty changes.
            _backward(R, size, v)
            v[size], gain, doubt = -1.0, 0.0, 0.0
            for i in range(size + 1):
                gain += slope[order[i]] * v[i]
                doubt += noise[order[i]] * abs(v[i])
            flat = abs(gain) <= doubt
            step = w[j] if flat else gain / max(pivot, 1e-3 * DEPENDENT * G[j, j])
            blocked, _ = _advance(w, order, size + 1, v, step, l1, positive)
            if not 0 <= blocked < size:
                break
            size = _remove(R, order, size, blocked)

    while size:
        for i in range(size):
            v[i] = slope[order[i]]
        _forward(R, size, v)
        _backward(R, size, v)
        blocked, step = _advance(w, order, size, v, 1.0, l1, positive)
        if blocked < 0:
            break
        for i in range(size):
            slope[order[i]] *= 1 - step
        size = _remove(R, order, size, blocked)
    return size
