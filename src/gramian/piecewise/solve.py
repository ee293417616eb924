"""Choose a route by the shape of the problem, and reduce special cases to the plain one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.parts import Part, Parts
from gramian.piecewise.basis import solve_in_row_space, solve_unpenalised
from gramian.piecewise.columns import solve_by_columns
from gramian.piecewise.coordinate import QUICK, descend, factorising_time
from gramian.piecewise.gap import certify, gap_certificate, total_loss
from gramian.piecewise.interior import interior_point
from gramian.piecewise.newton import (
    can_smooth,
    guess_by_smoothing,
    newton,
    suits_newton,
)
from gramian.piecewise.pinning import FirstGuess, solve_pinned, worth_pinning
from gramian.piecewise.problem import Problem, Solution, centred
from gramian.piecewise.sampling import Pose
from gramian.piecewise.selection import solve_selecting

Route = Callable[..., Solution]  # of a problem, tol and max_iter

MAX_ITER = 300
WILD = 1e4  # median deviations of a target


class InseparableError(ValueError):
    """No linear function meets all the rows whose cost is infinite."""


@serial_blas()
def solve(
    problem: Problem, tol: float = 1e-9, max_iter: int = MAX_ITER, *, route: Route | None = None
) -> Solution:
    """Minimise, to a relative duality gap of `tol` or, on most routes, to rounding.

    A `route` passes over the ways of pinning rows that have been used already.
    """
    counted = problem.upper > problem.lower
    if not counted.all():
        found, a = (
            solve(problem.take(counted), tol, max_iter, route=route),
            np.zeros(len(counted)),
        )
        a[counted] = found.multipliers
        return replace(found, multipliers=a)
    if problem.softness is not None:  # no row's loss can exceed the whole loss of f = 0
        at_zero = problem.gain(problem.pull(problem.target), problem.target).sum()
        problem = problem.capped(2 * np.sqrt(2 * (at_zero or 1.0) / problem.softness))
    elif np.isinf(problem.width).any():
        return _solve_hard(problem, tol, max_iter)
    else:
        plainly = partial(route or _pin_by_sample, tol=tol, max_iter=max_iter)
        return _solve_clipped(problem, plainly) or plainly(problem)
    return _solve_whole(problem, tol, max_iter)


@serial_blas()
def solve_parts(parts: Parts, pose: Pose, tol: float = 1e-9, max_iter: int = MAX_ITER) -> Solution:
    """As `solve`, for the rows that `pose` makes of each part.

    Unless `parts` is a single `Part`, costs must be finite and the multipliers are not returned.
    """
    if isinstance(parts, Part):
        problem = pose(parts)
        if problem.softness is not None and problem.l1:
            found = solve_by_columns(problem, tol, max_iter)
        elif problem.softness is not None and suits_newton(problem):
            quick = descend(problem, tol, max_iter) if factorising_time(parts.X) > QUICK else None
            found = quick or newton(parts, lambda _: problem, tol, max_iter)
        else:
            return solve(problem, tol, max_iter)
        left = max_iter - found.iterations
        return found if found.certificate.ok or left <= 0 else solve(problem, tol, left)
    first = parts.summarise(lambda part: pose(part).take(slice(1)), lambda first, _: first)
    if first.softness is None:
        return solve_pinned(parts, pose, partial(solve, route=_pin_by_smoothing), tol, max_iter)
    return newton(parts, pose, tol, max_iter)


@serial_blas()
def check(parts: Parts, pose: Pose, w: Array, b: float, tol: float) -> Certificate:
    """The duality gap of any function Xw + b, against a lower bound that is proved afresh."""
    found = solve_parts(parts, pose, min(tol, max(tol / 100, 1e-9)))

    def work(part: Part) -> Array:
        p = pose(part)
        p = p if (counted := p.upper > p.lower).all() else p.take(counted)
        loss = total_loss(p, p.origin, w, b) if counted.any() else 0.0
        return np.array([loss if p.intercept or b == 0 else np.inf, p.penalty(w), 1])

    loss, penalties, count = parts.summarise(work)
    objective = loss + penalties / count
    return gap_certificate(objective - found.bound, objective, tol)


def _solve_clipped(problem: Problem, route: Callable[[Problem], Solution]) -> Solution | None:
    """Draw in wild targets, whose loss would hide all else in a relative gap.

    A row that stays on its side of the fit pulls the same however far off it is. None if there are
    no such targets, or if the fit follows them.
    """
    target = problem.target
    some = np.sort(target[:: 1 + len(target) // 500])
    middle = some[len(some) // 2]
    away = np.sort(abs(some - middle)[some != middle])
    reach = WILD * (away[len(away) // 2] + problem.epsilon) if len(away) else np.inf
    clipped = target.clip(middle - reach, middle + reach)
    if not len(wild := np.flatnonzero(clipped != target)):
        return None
    found = route(replace(problem, target=clipped))
    cut = (target - clipped)[wild]
    pulls = np.where(cut > 0, problem.upper[wild], problem.lower[wild])
    if (
        not found.certificate.ok
        or (abs(found.multipliers[wild] - pulls) > 1e-12 * abs(pulls)).any()
    ):
        return None
    details = {"objective": found.objective + pulls @ cut}
    return replace(found, certificate=replace(found.certificate, details=details))


def _pin(
    problem: Problem, route: Route, tol: float, max_iter: int, first: FirstGuess | None = None
) -> Solution:
    """Solve the undecided rows by `route`, or if that proves nothing, all of them."""
    rest = partial(solve, route=route)
    found = solve_pinned(Part(problem.X), lambda _: problem, rest, tol, max_iter, first)
    done = found.gap <= min(tol, 1e-9) or found.iterations >= max_iter
    return found if done else route(problem, tol, max_iter)


def _pin_by_sample(problem: Problem, tol: float, max_iter: int) -> Solution:
    n, d = problem.X.shape
    if worth_pinning(n, d, gain=6 if can_smooth(problem) else 3.5):
        return _pin(problem, _pin_by_smoothing, tol, max_iter)
    return _pin_by_smoothing(problem, tol, max_iter)


def _pin_by_smoothing(problem: Problem, tol: float, max_iter: int) -> Solution:
    n, d = problem.X.shape
    if can_smooth(problem) and n > 3 * (size := 400 + 16 * d):
        if n < 6 * size and (found := descend(problem, tol, max_iter)):
            return found
        first = guess_by_smoothing(problem, size // 2), size
        return _pin(problem, interior_point, tol, max_iter, first)
    return _solve_whole(problem, tol, max_iter)


def _solve_whole(problem: Problem, tol: float, max_iter: int) -> Solution:
    if problem.l1:
        return solve_selecting(problem, tol, max_iter)
    if not problem.ridge:
        return solve_unpenalised(problem, tol, max_iter)

    def directly(p: Problem) -> Solution:
        return descend(p, tol, max_iter) or interior_point(p, tol, max_iter)

    return solve_in_row_space(problem, directly) or directly(problem)


def _solve_hard(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Infinite costs act as finite ones that no multiplier reaches."""
    hard, A = np.isinf(problem.width), centred(problem.X, problem.origin)
    squares = (A.data if issparse(A) else A.ravel()) ** 2
    cap = 1e6 * len(hard) * (np.ptp(problem.target) or 1.0) / (squares.sum() or 1.0)
    for attempt in range(6):
        found = solve(problem.capped(cap), tol, max_iter)
        if abs(found.multipliers[hard]).max() < cap / 2:
            break
        if not attempt:
            # With no penalty, the least loss on the hard rows is 0 just if they can all be met.
            loose = solve(replace(problem.capped(1.0).take(hard), ridge=0.0, l1=0.0), tol, max_iter)
            if loose.bound > 1e-6 * np.ptp(np.append(problem.target, 0)):
                raise InseparableError(
                    "The classes cannot be separated by a hyperplane (or, in regression, no "
                    "linear function fits within epsilon), so C=inf has no solution: "
                    "use a finite C."
                )
            cap = max(cap, problem.penalty(loose.w))
        cap *= 1000
    certificate = certify(problem, found.w, found.b, found.multipliers, tol)
    return replace(found, certificate=certificate)
