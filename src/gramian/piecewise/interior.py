"""Mehrotra's interior-point method, finished exactly.

Each multiplier a lies s above its lower bound and v below its upper, and its residual is split as
r − softness·a = y − z. Newton steps drive s·z and v·y to 0 together. Once it is clear which
multipliers are heading for a bound, they are put on it, and the equations that remain are solved.
"""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel
from gramian.piecewise.gap import certify
from gramian.piecewise.pieces import Pieces
from gramian.piecewise.problem import Problem, Solution, centred
from gramian.piecewise.systems import Step

EXACT = 1e-13  # a relative gap that leaves nothing to gain
SETTLED = 1e-24  # a correction that leaves nothing to gain: the square of an error
NEAR = 1e-4  # the relative gap from which a finish is worth trying
CLEARANCE = 0.05
REFINEMENTS = 8
FAR = 10.0  # an offset, beside the summed deviations of some 16 rows
CAREFUL_WORK = 1e10  # the most rows × columns² for which a failed run is repeated with QR
PATIENCE = 6  # finishes that may fail to improve on the best


@kernel()
def _direction(state: Array, aims: Array, da: Array, dz: Array, dy: Array) -> tuple[float, float]:
    """Fill dz and dy, and give the longest steps that keep (s, v) and (z, y) positive."""
    s, v, z, y = state[0], state[1], state[2], state[3]
    for i in range(len(da)):
        dz[i] = (aims[0, i] - z[i] * da[i]) / s[i] - z[i]
        dy[i] = (aims[1, i] + y[i] * da[i]) / v[i] - y[i]
    box = split = 1e300
    for i in range(len(da)):
        if box * da[i] > v[i] or box * da[i] < -s[i]:
            box = v[i] / da[i] if da[i] > 0 else -s[i] / da[i]
        if split * dz[i] < -z[i]:
            split = -z[i] / dz[i]
        if split * dy[i] < -y[i]:
            split = -y[i] / dy[i]
    return box, split


@kernel(REORDER)
def _gap_after(state: Array, da: Array, dz: Array, dy: Array, box: float, split: float) -> float:
    total = 0.0
    for i in range(len(da)):
        total += (state[0, i] + box * da[i]) * (state[2, i] + split * dz[i])
        total += (state[1, i] - box * da[i]) * (state[3, i] + split * dy[i])
    return total


def _start(pieces: Pieces) -> tuple[Array, Array, Array]:
    """A least-squares β, multipliers well inside their boxes, and s, v, z, y to match."""
    lower, upper, barrier = pieces.lower, pieces.upper, pieces.barrier
    size = pieces.typical(pieces.target) or 1.0
    beta = pieces.factorise(pieces.theta(size))(np.zeros(len(pieces.curvature)), pieces.target)[0]
    r = pieces.residual(beta)
    size = max(
        pieces.typical(r), size * (0.3 if pieces.problem.ridge or pieces.problem.l1 else 1e-3)
    )
    a = np.where((lower < 0) & (upper > 0), 0.0, (lower + upper) / 2)
    a /= 1 + pieces.softness * abs(a) / size
    r -= pieces.softness * a
    s, v, centre = a - lower, upper - a, size * barrier / 2
    return beta, a, np.array([s, v, centre / s - r.clip(max=0), centre / v + r.clip(min=0)])


def _finish(
    pieces: Pieces, step: Step, beta: Array, a: Array, side: Array
) -> tuple[Array, Array, float]:
    """Put multipliers on the bound that `side` names, and make the other residuals vanish.

    Any Newton system that weighs the free pieces far above the rest will serve. The number returned
    is the size of the last correction, in units of the objective.
    """
    free, last = side == 0, np.inf
    a = np.where(free, a, np.where(side > 0, pieces.upper, pieces.lower))
    for _ in range(REFINEMENTS if pieces.system.exact else 2):
        h = (pieces.residual(beta) - pieces.softness * a) * free
        g = pieces.imbalance(beta, a)
        change, da = step(g, h)
        beta, a = beta + change, a + da * free
        size = abs(g @ change) + abs(h @ da)
        if not size < last / 4:
            break
        last = size
    # Rounding in the residuals, magnified by θ, has leaked into the multipliers.
    a += step(pieces.imbalance(beta, a), np.zeros(len(a)))[1] * free
    beta[: pieces.n_penalties][free[pieces.n_losses :]] = 0.0
    if pieces.problem.intercept and not free[: pieces.n_losses].any():
        # Any intercept in an interval is then as good: take the middle.
        r, side = pieces.residual(beta)[: pieces.n_losses], side[: pieces.n_losses]
        if side.min() < side.max():
            beta[-1] += (r[side > 0].min() + r[side < 0].max()) / 2
    return beta, a.clip(pieces.lower, pieces.upper), size


def interior_point(problem: Problem, tol: float, max_iter: int) -> Solution:
    """The solution to rounding, or the best found. Every cost must be finite and above 0."""
    origin, first = problem.origin(), slice(None, None, 1 + len(problem.target) // 16)
    spread = abs(centred(problem.X[first], origin)).sum(axis=0)
    if (abs(origin) > FAR * spread).any():
        # The rounding that a certificate must allow for out there would hide an unfinished answer.
        found = _best_path(replace(problem, X=centred(problem.X, origin)), tol, max_iter)
        b = float(found.b - origin @ found.w)
        certificate = certify(problem, found.w, b, found.multipliers, tol)
        return replace(found, b=b, certificate=certificate)
    return _best_path(problem, tol, max_iter)


def _best_path(problem: Problem, tol: float, max_iter: int) -> Solution:
    found = _follow_path(Pieces(problem, careful=False), tol, max_iter)
    (n, d), left = problem.X.shape, max_iter - found.iterations
    work = (n + d) * d * d * (100 if found.certificate.ok else 1)
    if found.gap > min(tol, 1e-10) and left and 0 < work <= CAREFUL_WORK:
        again = _follow_path(Pieces(problem, careful=True), tol, left)
        best = again if again.gap < found.gap else found
        return replace(best, iterations=found.iterations + again.iterations)
    return found


@np.errstate(all="ignore")
def _follow_path(pieces: Pieces, tol: float, max_iter: int) -> Solution:
    problem, rank = pieces.problem, attrgetter("gap")
    beta, a, state = _start(pieces)
    s, v, z, y = state
    aims, (dz, dy) = np.zeros((2, len(a))), np.empty((2, len(a)))
    goal, total_barrier = min(tol, EXACT) if pieces.system.exact else tol, 2 * pieces.barrier.sum()
    # The least objective may be 0, and then no relative gap ever gets small.
    size = pieces.typical(pieces.target) or 1.0
    floor = (1e-45 if problem.ridge else 1e-15) * size * pieces.barrier[: pieces.n_losses].sum()
    sides, failures, iteration = np.empty(0), 0, 0

    def judged(beta: Array, a: Array) -> Solution:
        (w, b), a = pieces.function(beta), problem.balanced(pieces.by_row(a))
        return Solution(w, b, a, certify(problem, w, b, a, tol), iteration)

    def finished(
        step: Step, beta: Array, a: Array, sides: Array, spent: bool, objective: float
    ) -> Solution:
        end_beta, end_a, unsettled = _finish(pieces, step, beta, a, sides)
        found = judged(end_beta, end_a)
        # At a degenerate solution, θ parts the free pieces from the rest too little or too much.
        for reach in (pieces.typical(pieces.upper - pieces.lower) / (pieces.typical(a) or 1), 1):
            done = found.gap <= goal and unsettled <= SETTLED * objective
            if done or not pieces.system.exact or not (spent or found.gap < 1e-9):
                break
            step = pieces.factorise(pieces.theta(size * reach * np.where(sides, 1e3, 1e-6)))
            end_beta, end_a, unsettled = _finish(pieces, step, beta, a, sides)
            if (again := judged(end_beta, end_a)).gap <= max(found.gap, goal):
                found = again
        return found

    best, gaps = None, []
    while iteration < max_iter and failures < PATIENCE:
        iteration += 1
        r, g = pieces.residual(beta) - pieces.softness * a, pieces.imbalance(beta, a)
        step = pieces.factorise(1 / (pieces.softness + z / s + y / v))
        da = step(g, r)[1]
        aims[:] = 0
        box, split = _direction(state, aims, da, dz, dy)
        gap = s @ z + v @ y
        objective = gap + abs(a @ r) + beta @ (pieces.curvature * beta) + pieces.softness * a @ a
        if not np.isfinite(objective + da.sum()):
            break
        progress.report(f"step {iteration}, gap {gap / objective:.1e}")

        gaps.append(gap)
        stuck = gap < 1e-6 * objective and iteration > 6 and gap > gaps[-6] / 2
        spent = stuck or gap < 1e-11 * objective + floor
        if spent or gap < NEAR * objective:
            # Of s and z, the one that a full step would shrink the more is the one that ends at 0.
            before, sides = sides, (da > v / 2).astype(np.int8) - (da < -s / 2)
            if spent or gap < 1e-8 * objective or np.array_equal(before, sides):
                found = finished(step, beta, a, sides, spent, objective)
                if not found.certificate.ok and (spent or not pieces.system.exact):
                    found = min(found, judged(beta, a), key=rank)
                if best is None or rank(found) < rank(best) / 2:
                    best = found
                elif spent:
                    failures += 1 if rank(best) > tol else PATIENCE // 2
                if rank(best) <= goal:
                    break

        box, split = min(box, 1.0), min(split, 1.0)
        if problem.ridge or problem.softness is not None:
            box = split = min(box, split)
        centring = min(_gap_after(state, da, dz, dy, box, split) / gap, 1.0) ** 3
        centre = pieces.barrier * (centring * gap / total_barrier)
        # After a short step the second-order term is mostly noise, so it is damped.
        da *= min(1.0, 10 * min(box, split))
        aims[0], aims[1] = centre - da * dz, centre + da * dy
        change, da = step(g, r + aims[0] / s - aims[1] / v)
        box, split = _direction(state, aims, da, dz, dy)
        # A short step is a sign of a point far from the centre, which needs more clearance.
        share = 1 - max(CLEARANCE * (1 - min(box, split, 1.0)), 5e-4)
        box, split = min(1.0, share * box), min(1.0, share * split)
        if problem.ridge or problem.softness is not None:
            box = split = min(box, split)
        if not np.isfinite(da.sum()):
            break
        da *= box
        beta, a = beta + split * change, a + da
        s += da
        v -= da
        z += split * dz
        y += split * dy
    if best is None or not best.certificate.ok:
        best = min(filter(None, [best, judged(beta, a)]), key=rank)
    return replace(best, iterations=iteration)
