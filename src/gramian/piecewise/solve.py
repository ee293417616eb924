"""Choose a route by the shape of the problem, and reduce special cases to the plain one."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from gramian.core.threads import serial_blas
from gramian.piecewise.basis import solve_unpenalised
from gramian.piecewise.gap import certify
from gramian.piecewise.interior import interior_point
from gramian.piecewise.problem import Problem, Solution, centred

MAX_ITER = 300


class InseparableError(ValueError):
    """No linear function meets all the rows whose cost is infinite."""


def solve(problem: Problem, tol: float = 1e-9, max_iter: int = MAX_ITER) -> Solution:
    """Minimise, to a relative duality gap of `tol` or, on most routes, to rounding."""
    with serial_blas():
        counted = problem.upper > problem.lower
        if not counted.all():
            found, a = solve(problem.take(counted), tol, max_iter), np.zeros(len(counted))
            a[counted] = found.multipliers
            return replace(found, multipliers=a)
        if np.isinf(problem.width).any():
            return _solve_hard(problem, tol, max_iter)
        return _solve_whole(problem, tol, max_iter)


def _solve_whole(problem: Problem, tol: float, max_iter: int) -> Solution:
    if problem.l1:
        return _solve_screened(problem, tol, max_iter)
    return (interior_point if problem.ridge else solve_unpenalised)(problem, tol, max_iter)


def _solve_screened(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Leave out the columns that no multipliers could pull hard enough to leave 0."""
    reach = np.maximum(problem.upper, -problem.lower) @ abs(centred(problem.X, problem.origin()))
    live = reach > problem.l1
    if live.all():
        return interior_point(problem, tol, max_iter)
    found = interior_point(replace(problem, X=problem.X[:, live]), tol, max_iter)
    w = np.zeros(len(live))
    w[live] = found.w
    return replace(found, w=w, certificate=certify(problem, w, found.b, found.multipliers, tol))


def _solve_hard(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Infinite costs act as finite ones that no multiplier reaches."""
    hard = np.isinf(problem.width)

    def capped(cap: float) -> Problem:
        lower, upper = (np.nan_to_num(x, posinf=cap, neginf=-cap) for x in bounds)
        return replace(problem, lower=lower, upper=upper)

    bounds, A = (problem.lower, problem.upper), centred(problem.X, problem.origin())
    squares = (A.data if issparse(A) else A.ravel()) ** 2
    cap = 1e6 * len(hard) * (np.ptp(problem.target) or 1.0) / (squares.sum() or 1.0)
    for attempt in range(12):
        found = solve(capped(cap), tol, max_iter)
        if abs(found.multipliers[hard]).max() < cap / 2:
            break
        if not attempt:
            # With no penalty, the least loss on the hard rows is 0 just if they can all be met.
            loose = solve(replace(capped(1.0).take(hard), ridge=0.0, l1=0.0), tol, max_iter)
            if loose.certificate.ok and loose.certificate.details["objective"] > 1e-6:
                raise InseparableError(
                    "The classes cannot be separated by a hyperplane (or, in regression, no "
                    "linear function fits within epsilon), so C=inf has no solution: "
                    "use a finite C."
                )
            cap = max(cap, problem.penalty(loose.w))
        cap *= 100
    certificate = certify(problem, found.w, found.b, found.multipliers, tol)
    return replace(found, certificate=certificate)
