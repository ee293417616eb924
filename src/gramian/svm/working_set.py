"""One large programme, by SMO inside a working set and a kernel product to pass the change on.

This is iterative refinement. The search runs in float32 on a shrinking set of active variables,
and then the gradient of all variables is brought up to date in float64. Only that gradient can end
the search, and if float32 has strayed from it, the search goes on in float64.
"""

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.kernels import Gram
from gramian.kernels.lanes import padded
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.smo import DIAGONAL, STATE_ROWS, ascend, prepare

# A working set holds the free variables and FRESH others, within these sizes.
SMALLEST, LARGEST, FRESH = 512, 2048, 256
REDUCTION = 0.2  # solving a working set further is wasted while the rest is far from solved
STEPS_PER_MEMBER = 20
ROUGH_ERROR = 0.02  # the most that float32 may err in one term aⱼKᵢⱼ, beside a margin of 1
MAX_REFINEMENTS = 100
GLANCE = 8


@kernel()
def _urges(active: Array, a: Array, g: Array, lower: Array, upper: Array, urge: Array) -> None:
    """urge[0] is g where a variable can rise, urge[1] is −g where it can fall; else −∞."""
    for s in range(len(active)):
        t = np.uintp(active[s])
        slope = g[t]
        urge[0, s] = slope if a[t] < upper[t] else -np.inf
        urge[1, s] = -slope if a[t] > lower[t] else -np.inf


@kernel()
def _deal(urge: Array, chosen: Array, hands: int, glanced: int, turn: int) -> None:
    """Deal the variables into hands, and choose from each the most urgent to rise and to fall.

    The worst violators tend to be neighbours, of which few need to move. So for variety, only
    GLANCE variables are looked at in the first `glanced` hands, and different ones each turn.
    """
    n = len(chosen)
    for side in range(2):
        for hand in range(hands):
            first, stop = hand, n
            if hand < glanced:
                first += hands * (turn * GLANCE % (n // hands))
                stop = min(n, first + GLANCE * hands)
            best, where = -np.inf, -1
            for s in range(first, stop, hands):
                if urge[side, np.uintp(s)] > best and not chosen[s]:
                    best, where = urge[side, s], s
            if where >= 0:
                chosen[where] = True


def _choose(urge: Array, free: Array, turn: int, varied: bool) -> Array:
    """A mask of the next working set: free variables, the worst violating pair, and others."""
    held = np.flatnonzero(free)
    size = min(max(SMALLEST, len(held) * 6 // 5 + FRESH), LARGEST)
    if len(held) > (room := size * 3 // 4):  # new company each turn beats a fixed rota
        held = np.random.default_rng(turn).choice(held, room, replace=False)
    chosen = np.zeros(len(free), bool)
    chosen[held] = chosen[urge.argmax(1)] = True
    hands = min(len(free), (size - len(held)) // 2)
    _deal(urge, chosen, hands, hands * 3 // 4 if varied else 0, turn)
    return chosen


def _search(gram: Gram, dual: Duals, a: Array, g: Array, effort: Effort) -> tuple[int, Array]:
    """Improve `a` and `g` in place; return the steps taken, and where `g` has been kept current."""
    active, points, free = np.arange(len(a)), dual.points, (dual.lower < a) & (a < dual.upper)
    order = min(len(a), 2 * LARGEST)
    room = padded(order, order, gram.dtype)  # one for all turns: fresh memory is slow to touch
    steps, varied = 0, not a.any()
    # A turn costs as much as hundreds of steps, however few it takes.
    for turn in range(len(a) + effort.max_steps // SMALLEST):
        urge = np.empty((2, len(active)))
        _urges(active, a, g, dual.lower, dual.upper, urge)
        rise, fall = urge[0].max(), -urge[1].max()
        if not effort.goal < rise - fall < np.inf or steps >= effort.max_steps:
            break
        progress.report(f"KKT violation {rise - fall:.2g}, {len(active):,} rows active")
        chosen = _choose(urge, free, turn, varied)
        if effort.shrinking:  # set aside what is part of no violating pair
            keep = np.flatnonzero((urge[0] >= fall) | (urge[1] >= -rise) | chosen)
            if len(keep) < 0.9 * len(active):
                active, points, free, chosen = active[keep], points[keep], free[keep], chosen[keep]
        gram = gram.focus(points, effort.cache_bytes)
        whole = len(active) <= 1.5 * np.count_nonzero(chosen)
        places = np.flatnonzero(chosen | whole)

        members, K = active[places], padded(len(places), len(places), gram.dtype, room)
        gram.fill(points[places], K)
        before, lower, upper = a[members], dual.lower[members], dual.upper[members]
        after = before.copy()
        # The dearer a turn is beside its steps, the further it pays to solve the working set.
        reduction = REDUCTION ** (3 if whole else 2 if np.count_nonzero(free) > LARGEST else 1)
        goal = max(0.9 * effort.goal, reduction * (rise - fall))
        allowance = min(STEPS_PER_MEMBER * max(len(members), SMALLEST), effort.max_steps - steps)
        state = padded(STATE_ROWS, len(K), gram.dtype)
        prepare(g[members] - (rise + fall) / 2, after, lower, upper, state)
        state[DIAGONAL, : len(K)] = K.diagonal()
        taken, _ = ascend(K, np.arange(len(K)), after, lower, upper, state, goal, allowance)
        steps, varied = steps + taken, taken < len(members) and rise - fall > 1

        moved = np.flatnonzero(after != before)
        if not len(moved):
            break
        a[members], free[places] = after, (lower < after) & (after < upper)
        change = gram.times(points, points[places[moved]], (after - before)[moved])
        g[active if len(active) < len(g) else slice(None)] -= change
    return steps, active


def solve_large(gram: Gram, dual: Duals, effort: Effort) -> Solution:
    """Solve the one programme in `dual`, or stop where the steps or float64 run out."""
    a, g, steps = np.zeros(len(dual.points)), dual.target.copy(), 0
    searched = gram.rough(ROUGH_ERROR / (dual.upper - dual.lower).max())
    for _ in range(MAX_REFINEMENTS):
        violation = np.subtract(*dual.extremes(a, g)).item()
        if not violation > effort.tolerance or steps >= effort.max_steps:
            break
        before, tracked = a.copy(), g.copy()
        left = effort._replace(max_steps=effort.max_steps - steps)
        taken, active = _search(searched, dual, a, tracked, left)
        steps += taken
        moved = np.flatnonzero(a != before)
        g -= gram.times(dual.points, dual.points[moved], (a - before)[moved])
        if not len(moved) or not abs(tracked - g)[active].max() < violation / 4:
            if searched is gram:
                break
            searched = gram
    return Solution(a, g, np.array([steps]))
