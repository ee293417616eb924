"""Choose the route: the columns' Gram matrix, the rows', QR, or iteration."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.regression.least_squares.dual import DualSolver, factor_rows, gram_of_rows
from gramian.regression.least_squares.factor import factor_by_gram, factor_by_qr
from gramian.regression.least_squares.iterative import IterativeSolver
from gramian.regression.least_squares.pilot import survey
from gramian.regression.least_squares.primal import PrimalSolver
from gramian.regression.least_squares.problem import Problem, Solution
from gramian.regression.least_squares.reduced import Reduced

# For a sparse X. Without a penalty a factor is worth more: it is what gives standard errors.
ALWAYS_FACTOR, ALWAYS_FACTOR_PENALISED = 2000, 500
LARGEST_DENSE_FACTOR = 25e6  # entries
MAX_STEPS = 100_000

Solver = PrimalSolver | DualSolver | IterativeSolver
Route = Callable[[Problem], Solver | None]


def _solvers(problem: Problem) -> Iterator[Solver]:
    """The routes that suit the problem, cheapest first. One that cannot vouch is passed over."""
    X, weights, (n, d) = problem.X, problem.weights, problem.X.shape
    if isinstance(problem, Reduced):
        yield PrimalSolver(problem, factor_by_qr(problem), problem.Y.T @ X)
        return
    order, room = min(n, d), LARGEST_DENSE_FACTOR if issparse(X) else np.inf
    iterated = issparse(X) and order > (ALWAYS_FACTOR_PENALISED if problem.alpha else ALWAYS_FACTOR)
    if iterated:
        # While a factor would fit, iterate only for about as long as it would take.
        steps = order**3 / 100 / (X.nnz + 4 * (n + d) + 30_000) if order * d <= room else MAX_STEPS
        yield IterativeSolver(problem, int(min(steps, MAX_STEPS)) + 1)
    if order**2 <= room and problem.is_wide:
        if weights is not None and not weights.all():
            require_finite(X)
        present = problem.without_weightless_rows()
        if row_factor := factor_rows(present, *gram_of_rows(present)):
            yield DualSolver(present, row_factor)
    elif order**2 <= room:
        summary, pilot = survey(problem)
        if factor := factor_by_gram(problem, summary):
            yield PrimalSolver(problem, factor, summary.cross, pilot)
    if order * d <= room:
        yield PrimalSolver(problem, factor_by_qr(problem), np.zeros((problem.Y.shape[1], d)))
    elif not iterated:
        yield IterativeSolver(problem, MAX_STEPS)


def _in_moderate_units(problem: Problem) -> tuple[Problem, Array]:
    """Divide targets whose squares would overflow or underflow by a power of two."""
    if problem.y_spread.min() > 1e-50 and problem.y_size.max() < 1e50:
        return problem, np.ones(problem.Y.shape[1])
    _, exponent = np.frexp(np.maximum(problem.Y.max(0, initial=0), -problem.Y.min(0, initial=0)))
    if np.abs(exponent).max() < 200:
        return problem, np.ones(len(exponent))
    unit = np.ldexp(0.5, exponent)
    return problem.in_units(unit), unit


def solve_least_squares(problem: Problem, route: Route | None = None) -> Solution:
    """The solution of least norm. X need not have been checked for NaN and infinity.

    `route` is tried first, by a caller who has done some of its work already.
    """
    given, (problem, unit) = problem, _in_moderate_units(problem)
    for solver in chain([route(problem) if route else None], _solvers(problem)):
        if solver and (found := solver.solve()).certificate.ok:
            break
    if problem is given:
        return found
    with np.errstate(over="ignore"):
        rss = found.rss * unit * unit
    coef, intercept = found.coef * unit[:, None], found.intercept * unit
    return replace(found, coef=coef, intercept=intercept, rss=rss)


def check_least_squares(problem: Problem, coef: Array, intercept: Array) -> Solution:
    """Certify given coefficients, from the data alone."""
    problem, unit = _in_moderate_units(problem)
    for solver in _solvers(problem):
        if (found := solver.check(coef / unit[:, None], intercept / unit)).certificate.ok:
            break
    return found
