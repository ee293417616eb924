"""From a point near the solution to the solution itself, once each piece's side is known."""

import numpy as np

from gramian.core.arrays import Array
from gramian.piecewise.gap import EXACT, certify
from gramian.piecewise.pieces import Pieces
from gramian.piecewise.problem import Solution
from gramian.piecewise.systems import Step

Point = tuple[Array, Array]  # β and the multipliers

SETTLED = 1e-24  # a correction that leaves nothing to gain: the square of an error
REFINEMENTS = 8


def judged(pieces: Pieces, beta: Array, a: Array, tol: float) -> Solution:
    problem = pieces.problem
    (w, b), a = problem.function(beta, pieces.level), problem.balanced(pieces.by_row(a))
    return Solution(w, b, a, certify(problem, w, b, a, tol), 0)


def _settle(pieces: Pieces, step: Step, start: Point, side: Array) -> tuple[Point, float]:
    """Put multipliers on the bound that `side` names, and make the other residuals vanish.

    Any Newton system that weighs the free pieces far above the rest will serve. The number returned
    is the size of the last correction, in units of the objective.
    """
    (beta, a), free, last = start, side == 0, np.inf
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
    return (beta, a.clip(pieces.lower, pieces.upper)), size


def finish(
    pieces: Pieces, step: Step, beta: Array, a: Array, side: Array, tol: float, spent: bool
) -> Solution:
    """Settle with the Newton system in hand, and with others if that is near, or all is `spent`."""
    point, unsettled = _settle(pieces, step, (beta, a), side)
    found, goal = judged(pieces, *point, tol), min(tol, EXACT)
    # At a degenerate solution, θ parts the free pieces from the rest too little or too much.
    reach = pieces.typical(pieces.upper - pieces.lower) / (pieces.typical(a) or 1)
    for scale, apart in ((reach, 1e3), (1, 1e3), (reach, 1e7)):
        done = found.gap <= goal and unsettled <= SETTLED * found.objective
        if done or not pieces.system.exact or not (spent or found.gap < 1e-9):
            break
        step = pieces.factorise(pieces.theta(pieces.size * scale * np.where(side, apart, 1e-6)))
        other, left = _settle(pieces, step, point if found.gap <= goal else (beta, a), side)
        again = judged(pieces, *other, tol)
        if (max(again.gap, goal), left) <= (max(found.gap, goal), unsettled):
            found, point, unsettled = again, other, left
    return found
