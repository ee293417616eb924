"""An active-set method for a quadratic in a box, whose work ignores the conditioning.

    maximise  gᵀd − ½ dᵀKd   subject to   lower ≤ a + d ≤ upper,  and if balanced  Σd = 0

Newton's step makes the gradient level on a basis of variables. One that meets a bound on the way
leaves the basis; once the step is complete, the worst violator enters. R is the Cholesky factor of
K + lift on the basis. The constant `lift` changes nothing if the steps sum to zero, and else is 0.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel

RIDGE = 2.0**-48  # keeps R regular: along a flat direction the step is huge, and meets a bound
ENTRIES_PER_STEP = 4096  # of K and R, that can be read in the time of one SMO step
STEPS_PER_CALL = 100_000

# The rows of `state`: R⁻ᵀ1, R⁻ᵀg, Newton's step, and the variables at which g is current.
ONES, SLOPES, STEP, SETTLED = range(4)


@kernel(REORDER)
def _dot(x: Array, y: Array) -> float:
    total = 0.0
    for t in range(len(x)):
        total += x[t] * y[t]
    return total


@kernel(REORDER)
def _subtract(x: Array, factor: float, y: Array) -> None:
    for t in range(len(x)):
        x[t] -= factor * y[t]


@kernel()
def _lifted(K: Array, start: Array, lift: float) -> Array:
    """The lower triangle of K + lift on the variables `start`."""
    block = np.empty((len(start), len(start)))
    for i in range(len(start)):
        for j in range(i):
            block[i, j] = K[start[i], np.uintp(start[j])] + lift
        block[i, i] = (abs(K[start[i], start[i]]) + lift) * (1 + RIDGE)
    return block


@kernel()
def _newton_step(R: Array, m: int, state: Array, balanced: bool) -> None:
    u, z, d = state[ONES, :m], state[SLOPES, :m], state[STEP, :m]
    if balanced:
        _subtract(z, _dot(u, z) / _dot(u, u), u)
    total, size = 0.0, 1e-300
    for i in range(m - 1, -1, -1):
        d[i] = (z[i] - _dot(R[i, i + 1 : m], d[i + 1 :])) / R[i, i]
        total, size = total + d[i], size + abs(d[i])
    for i in range(m * balanced):  # takes out the rounding in Σd
        d[i] -= total / size * abs(d[i])


@kernel()
def _leave(i: int, basis: Array, R: Array, m: int, state: Array) -> None:
    """Delete column i of R, and rotate its rows until it is triangular again."""
    for r in range(m):
        row = R[r, max(i, r - 1) : m]
        for t in range(len(row) - 1):
            row[t] = row[t + 1]
    for r in range(i, m - 1):
        basis[r], top, low = basis[r + 1], R[r, r : m - 1], R[r + 1, r : m - 1]
        length = np.sqrt(top[0] * top[0] + low[0] * low[0])
        c, s = top[0] / length, low[0] / length
        for t in range(len(top)):
            top[t], low[t] = c * top[t] + s * low[t], c * low[t] - s * top[t]
        for t in range(STEP):
            x, y = state[t, r], state[t, r + 1]
            state[t, r], state[t, r + 1] = c * x + s * y, c * y - s * x


@kernel()
def _enter(K: Array, lift: float, slope: float, basis: Array, R: Array, state: Array) -> None:
    """Extend R to the last of `basis`, whose gradient is `slope` above that of the others."""
    m = len(basis) - 1
    j, v = basis[m], state[STEP, :m]
    for i in range(m):
        v[i] = K[j, basis[i]] + lift
    for i in range(m):
        R[i, m] = v[i] = v[i] / R[i, i]
        _subtract(v[i + 1 :], v[i], R[i, i + 1 : m])
    square = abs(K[j, j]) + lift
    R[m, m] = np.sqrt(max(square - _dot(v, v), 0.0) + RIDGE * square)
    state[ONES, m], state[SLOPES, m] = (1 - _dot(v, state[ONES, :m])) / R[m, m], slope / R[m, m]


@kernel()
def _pivot(
    K: Array,
    lift: float,
    variables: tuple[Array, ...],
    basis: Array,
    m: int,
    R: Array,
    state: Array,
    goal: float,
) -> tuple[int, int, bool]:
    """Pivot for a while; return the size of the basis, the steps' worth of work, and if done."""
    (a, g, lower, upper), d, settled = variables, state[STEP], state[SETTLED]
    n, work, entered = len(a), 0, -1
    while work < STEPS_PER_CALL:
        work += 2 + m * (m + n) // ENTRIES_PER_STEP
        _newton_step(R, m, state, lift > 0)
        share, blocker, wall = 1.0, m, 0.0
        for i in range(m):
            bound = upper[basis[i]] if d[i] > 0 else lower[basis[i]]
            if abs(bound - a[basis[i]]) < share * abs(d[i]):
                share, blocker, wall = (bound - a[basis[i]]) / d[i], i, bound
        for i in range(m):
            t = basis[i]
            a[t] = min(max(a[t] + share * d[i], lower[t]), upper[t])
            state[SLOPES, i] *= 1 - share
        if blocker < m:
            if basis[blocker] == entered and share == 0:  # only rounding made it a violator
                return m, work, True
            a[basis[blocker]], entered = wall, -1
            _leave(blocker, basis, R, m, state)
            m -= 1
            continue

        for t in range(n):
            if a[t] != settled[t]:
                _subtract(g, a[t] - settled[t], K[t, :n])
                settled[t] = a[t]
        level = 0.0
        for i in range(m * (lift > 0)):
            level += g[basis[i]] / m
        for i in range(m):
            g[basis[i]] = level
        worst, entered = goal / 2, -1
        for t in range(n):
            if abs(g[t] - level) > worst and a[t] != (upper[t] if g[t] > level else lower[t]):
                worst, entered = abs(g[t] - level), t
        if entered < 0:
            return m, work, True
        basis[m], m = entered, m + 1
        _enter(K, lift, g[entered] - level, basis[:m], R, state)
    return m, work, False


def pivot(
    K: Array, a: Array, g: Array, lower: Array, upper: Array, goal: float, balanced: bool = True
) -> Iterator[int]:
    """Improve `a` in place, given its gradient `g`, until the KKT violation is within `goal`.

    Yields the work done since the last yield, counted in SMO steps; the caller may stop there.
    Unless the steps are `balanced`, the diagonal of K must be above 0.
    """
    n, g = len(a), g.copy()
    lift = (float(np.sort(abs(K.diagonal()))[n // 2]) or 1.0) if balanced else 0.0
    start = ((lower < a) & (a < upper)).nonzero()[0]
    if not len(start):
        start = np.where(a < upper, g, -np.inf).argmax(0, keepdims=True)
    factor, order, m, _ = lapack.dpstrf(_lifted(K, start, lift).T, overwrite_a=True)
    basis, R, state = np.empty(n, np.intp), np.empty((n, n + 1)), np.ones((4, n))
    basis[:m], R[:m, :m], state[SETTLED] = start[order[:m] - 1], factor[:m, :m], a
    state[SLOPES, :m] = g[basis[:m]]
    if m:
        state[:STEP, :m] = lapack.dtrtrs(factor[:m, :m], state[:STEP, :m].T, trans=1)[0].T
    yield m**3 // (16 * ENTRIES_PER_STEP)
    done = False
    while not done:
        m, work, done = _pivot(K, lift, (a, g, lower, upper), basis, m, R, state, goal)
        yield work
