"""Sequential minimal optimisation of programmes whose gradient stays in the cache."""

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, fma, load, maximum, splat, store, where_less
from gramian.kernels.lanes import lane_max, lanes_like
from gramian.kernels.rows import RowSource, kernel_row, pack_points

STRIDE = 2 * LANES  # two registers, so that one comparison need not wait for the last
ROUNDING = 2.0**-46  # a variable this near a bound, as a share of its size, has reached it
NEAR_EXACT = 1e-12

# The rows of a search's padded `state`. A bar is 0 where a variable can move that way, else ∞.
SLOPE, RISE_BAR, FALL_BAR, DIAGONAL, POSITION = range(5)
STATE_ROWS = 5


@kernel()
def prepare(g: Array, a: Array, lower: Array, upper: Array, state: Array) -> None:
    """Set all of `state` but the diagonal."""
    for t in range(state.shape[1]):
        real = t < len(a)
        state[SLOPE, t] = g[t] if real else 0.0
        state[RISE_BAR, t] = 0.0 if real and a[t] < upper[t] else np.inf
        state[FALL_BAR, t] = 0.0 if real and a[t] > lower[t] else np.inf
        state[POSITION, t] = t


@kernel()
def ascend(
    K: Array,
    row_of: Array,
    a: Array,
    lower: Array,
    upper: Array,
    state: Array,
    goal: float,
    max_steps: int,
) -> tuple[int, int]:
    """Improve `a` in place until the KKT violation is within `goal`.

    Each step raises the variable i of largest gradient, and lowers the variable j that gains most
    with it, (gᵢ − gⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ): the second-order rule of Fan, Chen and Lin (2005).

    Variable t has the row row_of[t] of the padded matrix K, whose first row is finite. Returns the
    steps taken, and −1 or a variable whose row is missing (negative) and must be supplied to go on.
    """
    lanes, limits, stride = lanes_like(K, STRIDE), np.finfo(K.dtype), K.shape[1]
    g, rise_bar, fall_bar = state[SLOPE], state[RISE_BAR], state[FALL_BAR]
    diagonal, first_positions = state[DIAGONAL], load(state[POSITION], 0, lanes)
    zero = splat(K.dtype.type(0), lanes)
    row_i, row_j, step, steps = 0, 0, 0.0, 0
    while True:
        best, where, here = zero - np.inf, zero, first_positions
        for t in range(0, len(a), lanes):
            change = load(K, row_j * stride + t, lanes) - load(K, row_i * stride + t, lanes)
            slope = fma(change, step, load(g, t, lanes))
            store(g, t, slope)
            slope -= load(rise_bar, t, lanes)
            where, best = where_less(best, slope, here, where), maximum(best, slope)
            here += lanes
        top = lane_max(best)
        i = int(lane_max(where_less(best, top, 0.0, where)))
        if steps >= max_steps:
            return steps, -1
        row_i = row_of[i]
        if row_i < 0:
            return steps, i

        flattest = limits.eps * abs(diagonal[i]) + limits.tiny
        best, widest, where, here = zero, zero, zero, first_positions
        for t in range(0, len(a), lanes):
            slope = maximum(zero, top - load(g, t, lanes) - load(fall_bar, t, lanes))
            sums = load(diagonal, t, lanes) + diagonal[i]
            curvatures = fma(load(K, row_i * stride + t, lanes), -2.0, sums)
            gain = slope * slope / maximum(curvatures, flattest)
            where, best = where_less(best, gain, here, where), maximum(best, gain)
            widest = maximum(widest, slope)
            here += lanes
        most = lane_max(best)
        if not (lane_max(widest) > goal and most > 0):
            return steps, -1
        j = int(lane_max(where_less(best, most, 0.0, where)))
        row_j = row_of[j]
        if row_j < 0:
            return steps, j

        curvature = max(diagonal[i] + diagonal[j] - 2.0 * K[row_i, j], flattest)
        room_i, room_j = upper[i] - a[i], a[j] - lower[j]
        step = min((top - g[j]) / curvature, room_i, room_j)
        reach = step + ROUNDING * (step + abs(a[i]) + abs(a[j]))
        a[i] = upper[i] if room_i <= reach else a[i] + step
        a[j] = lower[j] if room_j <= reach else a[j] - step
        rise_bar[i], fall_bar[i] = np.inf if room_i <= reach else 0.0, 0.0
        rise_bar[j], fall_bar[j] = 0.0, np.inf if room_j <= reach else 0.0
        steps += 1


@kernel()
def ascend_each(
    source: RowSource,
    duals: tuple[Array, ...],
    a: Array,
    gradient: Array,
    goal: float,
    spare_steps: int,
    allowance: Array,
    row_of: Array,
    scratch: Array,
) -> None:
    """`ascend` in each programme of a `Duals`, and then compute its gradient afresh.

    Programme p takes its steps out of allowance[p]; the first `spare_steps` aim beyond the goal.
    The padded `scratch` has rows for the state, the kernel rows and the packed points.
    """
    starts, all_points, target, all_lower, all_upper = duals
    state, K = scratch[:STATE_ROWS], scratch[STATE_ROWS : STATE_ROWS + len(row_of)]
    packed = scratch[STATE_ROWS + len(row_of) :]
    for p in range(len(allowance)):
        own = slice(starts[p], starts[p + 1])
        x, g, lower, upper = a[own], gradient[own], all_lower[own], all_upper[own]
        points = all_points[own]
        prepare(g, x, lower, upper, state)
        pack_points(source, points, packed, state[DIAGONAL])
        for t in range(len(x)):
            row_of[t] = -1
        missing, filled, spare = np.intp(0), 0, min(spare_steps, allowance[p])
        while True:
            if missing >= 0:
                kernel_row(source, points, packed, missing, K[filled])
                row_of[missing], filled = filled, filled + 1
            aim, most = (min(goal, NEAR_EXACT), spare) if spare else (goal, allowance[p])
            taken, missing = ascend(K, row_of, x, lower, upper, state, aim, most)
            allowance[p] -= taken
            if missing < 0 and not spare:
                break
            spare = spare - taken if spare and missing >= 0 else 0

        for t in range(len(x)):
            g[t] = 0.0
        for s in range(len(x)):
            if x[s]:
                row, weight = K[row_of[s] if row_of[s] >= 0 else filled], x[s]
                if row_of[s] < 0:
                    kernel_row(source, points, packed, s, row)
                for t in range(len(x)):
                    g[t] -= weight * row[t]
        for t in range(len(x)):  # last, or huge terms that cancel would swallow it
            g[t] += target[starts[p] + t]
