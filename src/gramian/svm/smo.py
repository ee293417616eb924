"""Sequential minimal optimisation of programmes small enough for their matrix to stay in cache."""

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, fma, load, maximum, splat, store, where_less
from gramian.kernels.lanes import lane_max, lanes_like

STRIDE = 2 * LANES  # two registers, so that one comparison need not wait for the last
WORK_ROWS = 5
ROUNDING = 2.0**-46  # a variable this near a bound, as a share of the step, has reached it


@kernel()
def ascend(
    K: Array,
    gradient: Array,
    a: Array,
    lower: Array,
    upper: Array,
    tolerance: float,
    max_steps: int,
    work: Array,
) -> int:
    """Improve `a` in place until the KKT violation is within `tolerance`; return the steps taken.

    Each step raises the variable i of largest gradient, and lowers the variable j that gains most
    with it, (gᵢ − gⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ): the second-order rule of Fan, Chen and Lin (2005).
    `K` and `work` are padded matrices of one dtype, in which the gradient is tracked.
    """
    lanes, real, limits = lanes_like(K, STRIDE), K.dtype.type, np.finfo(K.dtype)
    size, stride = len(a), K.shape[1]
    end = size + -size % lanes
    # The bars are 0 for a variable that can move that way, and infinite for one that cannot.
    g, rise_bar, fall_bar, diagonal, position = work[0], work[1], work[2], work[3], work[4]
    for t in range(end):
        g[t] = gradient[t] if t < size else 0.0
        rise_bar[t] = 0.0 if t < size and a[t] < upper[t] else np.inf
        fall_bar[t] = 0.0 if t < size and a[t] > lower[t] else np.inf
        diagonal[t] = K[t, t] if t < size else 0.0
        position[t] = t
    zero = splat(real(0), lanes)
    i, j, step = 0, 0, 0.0
    for steps in range(max_steps):
        best, where, here = zero - np.inf, zero, load(position, 0, lanes)
        for t in range(0, end, lanes):
            change = load(K, j * stride + t, lanes) - load(K, i * stride + t, lanes)
            slope = fma(change, step, load(g, t, lanes))
            store(g, t, slope)
            slope -= load(rise_bar, t, lanes)
            where, best = where_less(best, slope, here, where), maximum(best, slope)
            here += lanes
        top = lane_max(best)
        i = int(lane_max(where_less(best, top, 0.0, where)))

        flattest = limits.eps * abs(diagonal[i]) + limits.tiny
        best, widest, where, here = zero, zero, zero, load(position, 0, lanes)
        for t in range(0, end, lanes):
            slope = maximum(zero, top - load(g, t, lanes) - load(fall_bar, t, lanes))
            sums = load(diagonal, t, lanes) + diagonal[i]
            gain = (
                slope * slope / maximum(fma(load(K, i * stride + t, lanes), -2.0, sums), flattest)
            )
            where, best = where_less(best, gain, here, where), maximum(best, gain)
            widest = maximum(widest, slope)
            here += lanes
        most = lane_max(best)
        if not (lane_max(widest) > tolerance and most > 0):
            return steps
        j = int(lane_max(where_less(best, most, 0.0, where)))

        curvature = max(diagonal[i] + diagonal[j] - 2.0 * K[i, j], flattest)
        room_i, room_j = upper[i] - a[i], a[j] - lower[j]
        step = min((top - g[j]) / curvature, room_i, room_j)
        reach = step + ROUNDING * (step + abs(a[i]) + abs(a[j]))
        a[i] = upper[i] if room_i <= reach else a[i] + step
        a[j] = lower[j] if room_j <= reach else a[j] - step
        rise_bar[i], fall_bar[i] = np.inf if room_i <= reach else 0.0, 0.0
        rise_bar[j], fall_bar[j] = 0.0, np.inf if room_j <= reach else 0.0
    return max_steps


@kernel()
def ascend_each(
    K: Array,
    starts: Array,
    points: Array,
    target: Array,
    lower: Array,
    upper: Array,
    a: Array,
    gradient: Array,
    tolerance: float,
    allowance: Array,
    block: Array,
    work: Array,
) -> None:
    """`ascend` in each programme of a `Duals`, and compute its gradient afresh.

    Programme p takes its steps out of allowance[p].
    """
    for p in range(len(starts) - 1):
        first, stop = starts[p], starts[p + 1]
        if not allowance[p]:
            continue
        for s in range(first, stop):
            for t in range(first, stop):
                block[s - first, t - first] = K[points[s], points[t]]
        g, x = gradient[first:stop], a[first:stop]
        allowance[p] -= ascend(
            block, g, x, lower[first:stop], upper[first:stop], tolerance, allowance[p], work
        )
        for t in range(len(x)):
            g[t] = target[first + t]
        for s in range(len(x)):
            for t in range(len(x) if x[s] else 0):
                g[t] -= x[s] * block[s, t]
