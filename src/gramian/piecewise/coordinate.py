"""Coordinate descent on the dual, for ridge problems that are small, or large both ways like text.

A pass costs one read of X, but bad scaling can make the passes countless. So the descent gets a
share of the work that a factorising route would take, and gives way if that is not enough. Once few
multipliers are left between their bounds, pivoting finishes. The constraint Σa = 0 is met by an
augmented Lagrangian, whose multiplier is the intercept.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core import progress
from gramian.core.arrays import Array, frozen
from gramian.core.jit import REORDER, kernel
from gramian.core.sparse import Compressed, compressed
from gramian.piecewise.gap import EXACT, certify
from gramian.piecewise.margin import free_rows, intercept_bounds, pivoting_time, solve_margin
from gramian.piecewise.problem import Problem, Solution, centred

QUICK = 3e7  # nanoseconds: where factorising takes less, only a solution to rounding will do
LONGEST_PIVOTING = 2e8  # nanoseconds
FEWEST_PASSES = 20  # with less to spend, it is not worth starting
SURE_PASSES = 150  # with more, it is worth trying however large the costs are
MOST_PASSES = 3000
NEARLY = 1e-3  # a KKT violation at which to go on for longer
ENTRIES_PER_CALL = 5e7  # Ctrl-C is heard between calls
OVERSHOOT = 1.4  # over-relaxation: any factor below 2 still climbs
STIFFNESS = 0.03  # of the constraint, beside the mean squared length of a row


@kernel(REORDER)
def _descend(
    X: Compressed, rows: Array, settings: Array, order: Array, a: Array, w: Array, state: Array
) -> bool:
    """Sweep until no KKT violation exceeds the goal (True), or the entries allowed are read.

    A row that is well inside its bound leaves the sweeps until the others are settled. X is dense
    if it has no indices. `state` is b, Σa, the entries read, the rows in play and their slack.
    """
    target, lower, upper, softness, norms = rows[0], rows[1], rows[2], rows[3], rows[4]
    epsilon, give, stiffness, goal = settings[0], settings[1], settings[2], settings[3]
    most_read, near = settings[4], settings[5]
    b, total, read, live, slack = state[0], state[1], state[2], int(state[3]), state[4]
    seed, settled, dense = np.uint64(read + 1), False, len(X.indices) == 0
    while read < most_read and not settled:
        whole, worst, kept = live == len(a), 0.0, 0
        for k in range(live):
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = k + np.int64(((seed >> np.uint64(32)) * np.uint64(live - k)) >> np.uint64(32))
            order[k], order[other] = order[other], order[k]
        for k in range(live):
            i, f = order[k], 0.0
            start, stop = np.uintp(X.starts[i]), np.uintp(X.starts[i + 1])
            if dense:
                for p in range(start, stop):
                    f += X.values[p] * w[p - start]
            else:
                for p in range(start, stop):
                    f += X.values[p] * w[X.indices[p]]
            read += 8.0 + (stop - start)
            r = target[i] - f - b - stiffness * total - softness[i] * a[i]
            rise = r - (epsilon if a[i] >= 0 else -epsilon) if a[i] < upper[i] else -np.inf
            fall = -r - (epsilon if a[i] <= 0 else -epsilon) if a[i] > lower[i] else -np.inf
            violation = max(rise, fall)
            if violation > -slack * near:
                order[k], order[kept] = order[kept], i
                kept += 1
            if violation > 0:
                worst, bend = max(worst, violation), norms[i] + stiffness + softness[i] + 1e-300
                reach = OVERSHOOT / bend
                free, flat = a[i] + r * reach, epsilon * reach
                new = min(max(free - min(max(free, -flat), flat), lower[i]), upper[i])
                total, step, a[i] = total + (new - a[i]), (new - a[i]) * give, new
                if dense:
                    for p in range(start, stop):
                        w[p - start] += step * X.values[p]
                else:
                    for p in range(start, stop):
                        w[X.indices[p]] += step * X.values[p]
        b += stiffness * total
        live, slack = kept, max(worst, abs(stiffness * total))
        if slack <= goal or not live:
            settled, live, slack = whole and slack <= goal, len(a), np.inf
    state[0], state[1], state[2], state[3], state[4] = b, total, read, live, slack
    return settled


def factorising_time(X: Any) -> float:
    """The nanoseconds that some 20 steps of the interior point would take."""
    n, order = X.shape[0], min(X.shape)
    if issparse(X):
        product = X.nnz**2 / max(X.shape) / 2
    else:
        product = X.size * order / (1000 if X.shape[1] > 1.3 * n + 20 else 50)
    return 2.5e6 + 1e3 * n + 20 * (product + order**3 / 60)


def by_lines(A: Any) -> Compressed:
    """The rows of a float64 array or CSR matrix, with no indices if it is dense."""
    if issparse(A):
        return compressed(A)
    starts = frozen(np.arange(len(A) + 1) * A.shape[1], np.int64)
    return Compressed(frozen(A).ravel(), frozen(np.empty(0), np.uint32), starts)


def _holds_intercept(p: Problem, a: Array) -> bool:
    """Whether some row is on a kink. If none is, the intercept has a range: take its middle."""
    room = np.minimum(np.minimum(a - p.lower, p.upper - a), abs(a) if p.epsilon else np.inf)
    return bool(room.max() > 1e-9 * abs(a).max())


@np.errstate(all="ignore")
def descend(problem: Problem, tol: float, max_iter: int) -> Solution | None:
    """A solution within `tol`, or None if another route is likely to be quicker."""
    p, (n, d), rival = problem, problem.X.shape, factorising_time(problem.X)
    pass_time = (2.0 if issparse(p.X) else 0.4) * p.X.size + 16 * n
    passes = min(rival / 2 / pass_time, MOST_PASSES)
    if passes < FEWEST_PASSES:
        return None
    aim = tol if rival > QUICK else min(tol, 10 * EXACT)
    A = centred(p.X, p.origin)
    norms = (A.power(2) @ np.ones(d) if issparse(A) else np.einsum("ij,ij->i", A, A)) / p.ridge
    # A pass moves a multiplier by about its residual over its row's norm: the residuals must add up
    # to this for it to cross its box.
    journey = np.median(norms * p.width) if passes < SURE_PASSES else 0.0
    if journey > 2 * passes * np.ptp(p.target):
        return None
    reach = 0.6 * passes * p.target.std()
    level = (p.target.min() + p.target.max()) / 2 if p.intercept else 0.0
    softness = np.zeros(n) if p.softness is None else p.softness
    X, rows = by_lines(A), np.array([p.target - level, p.lower, p.upper, softness, norms])
    a, w, order, state = np.zeros(n), np.zeros(d), np.arange(n), np.array([0, 0, 0, n, np.inf])
    stiffness, one_pass = STIFFNESS * (norms + softness).mean() * p.intercept, A.size + 8 * n
    unit = min(1.0, abs(rows[0]).max())
    # Rows within `near` of the last worst violation stay in the sweeps. Pivoting forgives a miss.
    goal, may_pivot, near = aim / 2 * unit, True, 0.4 if passes < SURE_PASSES else 1.0

    def judged(w: Array, b: float, a: Array) -> Solution:
        b, steps = float(b + level - p.origin @ w), int(np.ceil(state[2] / one_pass / 10))
        return Solution(w, b, a, certify(p, w, b, a, tol), steps)

    while goal > 1e-16:
        allowed = min(passes * (3 if state[4] < NEARLY * unit else 1), 10 * max_iter) * one_pass
        if state[2] >= allowed:
            break
        stage = min(
            max(state[2] / 2, (8 if state[2] else 4) * one_pass, 2e5),
            ENTRIES_PER_CALL,
            allowed - state[2],
        )
        settings = np.array([p.epsilon, 1 / p.ridge, stiffness, goal, state[2] + stage, near])
        progress.report(f"pass {state[2] / one_pass:.0f}")
        settled, balanced = _descend(X, rows, settings, order, a, w, state), p.balanced(a)
        if settled:
            b = state[0]
            if p.intercept and p.softness is None and not _holds_intercept(p, balanced):
                least, most = intercept_bounds(p, balanced, rows[0] - A @ w)
                b = (least.max() + most.min()) / 2
            if (found := judged(w, b, balanced)).gap <= aim:
                return found
            goal *= max(0.01, aim / found.gap / 3)
        worth = min(1.5 * state[2] / one_pass * pass_time, rival / 2, LONGEST_PIVOTING)
        n_free = int(np.count_nonzero(free_rows(p, balanced)))
        if may_pivot and pivoting_time(n_free, d) < worth:
            may_pivot, exact = False, solve_margin(p, A, rows[0], balanced, state[0], 8 * worth)
            if exact and (found := judged(*exact)).gap <= aim:
                return found
        elif p.softness is None and journey * (n_free - d) / n > reach:
            break  # all but d of the free rows have yet to reach a bound
    return None
