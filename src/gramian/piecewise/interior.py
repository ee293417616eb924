"""Mehrotra's interior-point method, finished exactly.

Each multiplier a lies s above its lower bound and v below its upper, and its residual is split as
r − softness·a = y − z. Newton steps drive s·z and v·y to 0 together. Once it is clear which
multipliers are heading for a bound, they are put on it, and the equations that remain are solved.
"""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel
from gramian.piecewise.finish import finish, judged
from gramian.piecewise.gap import EXACT, certify
from gramian.piecewise.pieces import Pieces
from gramian.piecewise.problem import Problem, Solution, centred

NEAR = 1e-4  # the relative gap from which a finish is worth trying
CLEARANCE = 0.05
FAR = 10.0  # an offset, beside the summed deviations of some 16 rows
CAREFUL_WORK = 1e10  # the most rows × columns² for which a failed run is repeated with QR
PATIENCE = 6  # finishes that may fail to improve on the best


@kernel()
def _direction(
    state: Array, aims: Array, da: Array, moves: Array, tied: bool
) -> tuple[float, float]:
    """Fill `moves` with dz and dy; give the longest steps that keep (s, v) and (z, y) positive."""
    s, v, z, y, dz, dy = state[0], state[1], state[2], state[3], moves[0], moves[1]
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
    return (min(box, split), min(box, split)) if tied else (box, split)


@kernel(REORDER)
def _aim(
    state: Array,
    da: Array,
    tied: bool,
    shares: Array,
    gap: float,
    r: Array,
    aims: Array,
    moves: Array,
) -> None:
    """From a trial step towards 0, set the `aims` for s·z and v·y, and add their pull to `r`."""
    s, v, z, y, dz, dy = state[0], state[1], state[2], state[3], moves[0], moves[1]
    for i in range(len(da)):
        aims[0, i] = aims[1, i] = 0.0
    box, split = _direction(state, aims, da, moves, tied)
    box, split, after = min(box, 1.0), min(split, 1.0), 0.0
    for i in range(len(da)):
        after += (s[i] + box * da[i]) * (z[i] + split * dz[i])
        after += (v[i] - box * da[i]) * (y[i] + split * dy[i])
    # After a short step the second-order term is mostly noise, so it is damped.
    centre, damping = min(after / gap, 1.0) ** 3 * gap, min(1.0, 10 * min(box, split))
    for i in range(len(da)):
        aims[0, i] = centre * shares[i] - damping * da[i] * dz[i]
        aims[1, i] = centre * shares[i] + damping * da[i] * dy[i]
        r[i] += aims[0, i] / s[i] - aims[1, i] / v[i]


@kernel()
def _advance(state: Array, da: Array, tied: bool, a: Array, aims: Array, moves: Array) -> float:
    """Move `a` and `state` nearly as far as they can go, and give the share of β's step to take."""
    box, split = _direction(state, aims, da, moves, tied)
    # A short step is a sign of a point far from the centre, which needs more clearance.
    share = 1 - max(CLEARANCE * (1 - min(box, split, 1.0)), 5e-4)
    box, split = min(1.0, share * box), min(1.0, share * split)
    for i in range(len(da)):
        a[i] += box * da[i]
        state[0, i] += box * da[i]
        state[1, i] -= box * da[i]
        state[2, i] += split * moves[0, i]
        state[3, i] += split * moves[1, i]
    return split


def _start(pieces: Pieces) -> tuple[Array, Array, Array]:
    """A least-squares β, multipliers well inside their boxes, and s, v, z, y to match."""
    lower, upper, barrier, size = pieces.lower, pieces.upper, pieces.barrier, pieces.size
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


def interior_point(
    problem: Problem, tol: float, max_iter: int, chosen: Array | None = None
) -> Solution:
    """The solution to rounding, or the best found. Every cost must be finite and above 0.

    Given a mask of `chosen` columns, the other coefficients stay at 0, as those of constants do.
    """
    origin, first = problem.origin, slice(None, None, 1 + len(problem.target) // 16)
    spread = abs(centred(problem.X[first], origin)).sum(axis=0)
    if chosen is None and not spread.all():
        chosen = abs(centred(problem.X, origin)).sum(axis=0) > 0
    if chosen is not None and not chosen.all():
        found, w = interior_point(problem.on_columns(chosen), tol, max_iter), np.zeros(len(chosen))
        w[chosen] = found.w
        return replace(found, w=w, certificate=certify(problem, w, found.b, found.multipliers, tol))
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
    aims, moves = np.empty((2, 2, len(a)))
    tied = bool(
        problem.ridge or problem.softness is not None
    )  # the two steps must be of one length
    goal = min(tol, EXACT) if pieces.system.exact else tol
    shares = pieces.barrier / (2 * pieces.barrier.sum())
    # The least objective may be 0, and then no relative gap ever gets small.
    floor = (
        pieces.size * pieces.barrier[: pieces.n_losses].sum() * (1e-45 if problem.ridge else 1e-15)
    )
    sides, failures, iteration, best, gaps = np.empty(0), 0, 0, None, []
    while iteration < max_iter and failures < PATIENCE:
        iteration += 1
        give = pieces.softness * a
        r, g = pieces.residual(beta) - give, pieces.imbalance(beta, a)
        step = pieces.factorise(1 / (pieces.softness + z / s + y / v))
        da, gap = step(g, r)[1], s.dot(z) + v.dot(y)
        objective = gap + abs(a.dot(r)) + beta.dot(pieces.curvature * beta) + give.dot(a)
        if not math.isfinite(objective + da.dot(shares)):
            break
        progress.report(f"step {iteration}, gap {gap / objective:.1e}")

        gaps.append(gap)
        stuck = gap < 1e-6 * objective and iteration > 6 and gap > gaps[-6] / 2
        spent = stuck or gap < 1e-11 * objective + floor
        if spent or gap < NEAR * objective:
            # Of s and z, the one that a full step would shrink the more is the one that ends at 0.
            before, sides = sides, (da > v / 2).astype(np.int8) - (da < -s / 2)
            if spent or gap < 1e-8 * objective or np.array_equal(before, sides):
                found = finish(pieces, step, beta, a, sides, tol, spent)
                if not found.certificate.ok and (spent or not pieces.system.exact):
                    found = min(found, judged(pieces, beta, a, tol), key=rank)
                if best is None or rank(found) < rank(best) / 2:
                    best = found
                elif spent:
                    failures += 1 if rank(best) > tol else PATIENCE // 2
                if rank(best) <= goal:
                    break

        _aim(state, da, tied, shares, gap, r, aims, moves)
        change, da = step(g, r)
        if not math.isfinite(da.dot(shares)):
            break
        beta = beta + _advance(state, da, tied, a, aims, moves) * change
    if best is None or not best.certificate.ok:
        best = min(filter(None, [best, judged(pieces, beta, a, tol)]), key=rank)
    return replace(best, iterations=iteration)
