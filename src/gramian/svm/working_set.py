"""One large programme, by SMO inside a working set and a kernel product to pass the change on.

This is iterative refinement. The search runs in float32 on a shrinking set of active variables,
and then the gradient of all variables is brought up to date in float64. Only that gradient can end
the search, and if float32 has strayed from it, the search goes on in float64. Where SMO crawls, the
working sets are solved by pivoting instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.jit import kernel
from gramian.kernels import Gram
from gramian.kernels.lanes import padded
from gramian.piecewise import InseparableError
from gramian.piecewise.pivoting import pivot
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.smo import DIAGONAL, STATE_ROWS, ascend, prepare

# A working set holds the free variables and FRESH others, within these sizes.
SMALLEST, LARGEST, FRESH = 512, 2048, 256
REDUCTION = 0.2  # solving a working set further is wasted while the rest is far from solved
STEPS_PER_MEMBER = 20
ROUGH_ERROR = 0.02  # the most that float32 may err in one term aⱼKᵢⱼ, beside a typical target
MAX_REFINEMENTS = 100
GLANCE = 8
PATIENCE = 100_000  # steps in unfinished turns before pivoting, for a small basis
# The largest term aⱼKᵢⱼ, beside a typical target, that leaves float64 a few digits of the gradient.
LARGEST_TERM = 1e11
INSEPARABLE = (
    "The classes cannot be separated with this kernel (or, in regression, no function fits within "
    "epsilon) by a margin that float64 can resolve: it would be below {:.1g}. Use a finite C."
)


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


def _distinct(points: Array, n_points: int) -> tuple[Array, Array | slice]:
    """The points without repeats, as regression has, and where each of `points` is among them."""
    present = np.zeros(n_points, bool)
    present[points] = True
    if np.count_nonzero(present) == len(points):
        return points, slice(None)
    return np.flatnonzero(present), present.cumsum()[points] - 1


@dataclass(eq=False)
class _Search:
    """The variables `a` of one programme, which are improved in place, and the work spent."""

    dual: Duals
    effort: Effort
    a: Array
    steps: int
    unit: float  # the size of a typical target
    entry: float  # and of a typical kernel value
    crawled: int = 0
    pivoting: bool = False

    def finished(self, g: Array, violation: float, goal: float) -> bool:
        self.effort.check()
        # The objective is at most ½‖f‖² of any function that meets all the margins.
        least = self.a @ (self.dual.target + g) / 2 if self.effort.hard else 0
        if least > self.unit * self.dual.upper.max():
            raise InseparableError(INSEPARABLE.format((2 * least) ** -0.5))
        rounding = EPS * (16 * self.unit + self.entry * abs(self.a).max())
        return not max(goal, rounding) < violation < np.inf or self.steps >= self.effort.max_steps

    def run(self, gram: Gram, g: Array) -> Array:
        """Improve `a` and `g`, and return the variables for which `g` has been kept current."""
        dual, effort, a = self.dual, self.effort, self.a
        active, points, free = np.arange(len(a)), dual.points, (dual.lower < a) & (a < dual.upper)
        distinct, spread = _distinct(points, len(gram))
        order = min(len(a), 2 * LARGEST)
        room = padded(order, order, gram.dtype)  # one for all turns: fresh memory is slow to touch
        varied, pivoting = not a.any(), self.pivoting
        # A turn costs as much as hundreds of steps, however few it takes.
        for turn in range(len(a) + effort.max_steps // SMALLEST):
            urge = np.empty((2, len(active)))
            _urges(active, a, g, dual.lower, dual.upper, urge)
            rise, fall = urge[0].max(), -urge[1].max()
            if self.finished(g, rise - fall, effort.goal) or pivoting != self.pivoting:
                break
            progress.report(f"KKT violation {rise - fall:.2g}, {len(active):,} rows active")
            chosen = _choose(urge, free, turn, varied)
            if effort.shrinking:  # set aside what is part of no violating pair
                keep = np.flatnonzero((urge[0] >= fall) | (urge[1] >= -rise) | chosen)
                if len(keep) < 0.9 * len(active):
                    active, points = active[keep], points[keep]
                    free, chosen = free[keep], chosen[keep]
                    distinct, spread = _distinct(points, len(gram))
            gram = gram.focus(distinct, effort.cache_bytes)
            whole = len(active) <= 1.5 * np.count_nonzero(chosen)
            places, n_free = np.flatnonzero(chosen | whole), int(np.count_nonzero(free))

            members, K = active[places], padded(len(places), len(places), gram.dtype, room)
            gram.fill(points[places], K)
            # The dearer a turn is beside its steps, the further it pays to solve the working set.
            reduction = REDUCTION ** (3 if whole else 2 if n_free > LARGEST or pivoting else 1)
            goal = max(0.9 * effort.goal, reduction * (rise - fall))
            before, steps = a[members], self.steps
            after = self._solve(K, members, g[members] - (rise + fall) / 2, goal, n_free)
            varied = self.steps - steps < len(members) and rise - fall > self.unit

            moved = np.flatnonzero(after != before)
            if not len(moved):
                break
            a[members] = after
            free[places] = (dual.lower[members] < after) & (after < dual.upper[members])
            change = gram.times(distinct, points[places[moved]], (after - before)[moved])[spread]
            g[active if len(active) < len(g) else slice(None)] -= change
        return active

    def _solve(self, K: Array, members: Array, g: Array, goal: float, n_free: int) -> Array:
        """Better values for the `members` of a working set, whose matrix is K."""
        a, lower, upper = self.a[members], self.dual.lower[members], self.dual.upper[members]
        limit = self.effort.max_steps
        if self.pivoting:
            found = a.copy()
            for work in pivot(K, found, g, lower, upper, goal):
                self.steps = min(self.steps + work, limit)
                progress.report()
                self.effort.check()
                if self.steps == limit:
                    break
            step = found - a
            if step @ (g - K[:, : len(K)] @ step / 2) > 0:  # an indefinite K can mislead it
                return found
        allowance = min(STEPS_PER_MEMBER * max(len(K), SMALLEST), limit - self.steps)
        state = padded(STATE_ROWS, len(K), K.dtype)
        prepare(g, a, lower, upper, state)
        state[DIAGONAL, : len(K)] = K.diagonal()
        taken, _ = ascend(K, np.arange(len(K)), a, lower, upper, state, goal, allowance)
        self.steps += taken
        self.crawled += taken * (taken == allowance)
        self.pivoting |= self.crawled > PATIENCE + n_free**2 * max(1, n_free / 1000)
        return a


def _typical_entry(gram: Gram, points: Array) -> float:
    sample = points[:: 1 + len(points) // 15]
    block = padded(len(sample), len(sample), np.float64)
    gram.fill(sample, block)
    diagonal = np.sort(abs(block.diagonal()))
    return float(diagonal[len(sample) // 2] or diagonal[-1] or 1.0)


def solve_large(gram: Gram, dual: Duals, effort: Effort, start: Solution) -> Solution:
    """Solve the one programme in `dual`, or stop where the steps or float64 run out.

    Bounds that float64 cannot serve are drawn in, so that a hopeless C still gives a sound model.
    """
    unit, entry = float(abs(dual.target).mean()), _typical_entry(gram, dual.points)
    cap = LARGEST_TERM * unit / entry
    dual = replace(dual, lower=np.maximum(dual.lower, -cap), upper=np.minimum(dual.upper, cap))
    if not abs(start.a).max() <= cap:
        start = replace(dual.origin(), steps=start.steps)
    a, g = start.a.copy(), start.gradient.copy()
    search = _Search(dual, effort, a, int(start.steps[0]), unit, entry)
    searched = gram.rough(ROUGH_ERROR * unit / (dual.upper - dual.lower).max())
    distinct, spread = _distinct(dual.points, len(gram))
    for _ in range(MAX_REFINEMENTS):
        violation = np.subtract(*dual.extremes(a, g)).item()
        if search.finished(g, violation, effort.tolerance):
            break
        before, tracked, pivoting = a.copy(), g.copy(), search.pivoting
        active = search.run(searched, tracked)
        stalled = np.array_equal(a, before)
        if search.pivoting:  # the variables are large, and so would be the rounding of updates
            before[:], g[:] = 0, dual.target
        moved = np.flatnonzero(a != before)
        g -= gram.times(distinct, dual.points[moved], (a - before)[moved])[spread]
        strayed = stalled or not abs(tracked - g)[active].max() < violation / 4
        if strayed and searched is gram and pivoting == search.pivoting:
            break
        if strayed or search.pivoting:
            searched = gram
    return Solution(a, g, np.array([search.steps]))
