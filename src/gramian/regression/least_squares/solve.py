"""Choose the route: the rows' Gram matrix, the columns', or QR."""

from dataclasses import replace

import numpy as np

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.core.moments import moments
from gramian.core.products import column_means
from gramian.regression.least_squares import primal
from gramian.regression.least_squares.dual import DualSolver, factor_rows
from gramian.regression.least_squares.factor import Factor, factor_by_gram, factor_by_qr
from gramian.regression.least_squares.problem import Problem, Solution


def _is_wide(problem: Problem) -> bool:
    n, d = problem.X.shape
    return (n if problem.weights is None else np.count_nonzero(problem.weights)) < d


def _dual_solver(problem: Problem) -> DualSolver | None:
    if not _is_wide(problem):
        return None
    if problem.weights is not None and not problem.weights.all():
        require_finite(problem.X)
        problem = problem.without_weightless_rows()
    factor = factor_rows(problem)
    return factor and DualSolver(problem, factor)


def factor_columns(problem: Problem) -> tuple[Factor, Array]:
    """The factor, and (Y − y_mean)ᵀA where that came for free; otherwise zeros."""
    X, weights = problem.X, problem.weights
    if not _is_wide(problem):
        summary = moments(
            X, weights, centre=problem.fit_intercept, Y=problem.Y, y_mean=problem.y_mean
        )
        if factor := factor_by_gram(problem, summary):
            return factor, summary.cross
    require_finite(X)
    mean = column_means(X, weights) if problem.fit_intercept else np.zeros(X.shape[1])
    return factor_by_qr(problem, mean), np.zeros((problem.Y.shape[1], X.shape[1]))


def _in_moderate_units(problem: Problem) -> tuple[Problem, Array]:
    """Divide targets whose squares would overflow or underflow by a power of two."""
    _, exponent = np.frexp(np.maximum(problem.Y.max(axis=0), -problem.Y.min(axis=0)))
    if np.abs(exponent).max() < 200:
        return problem, np.ones(len(exponent))
    unit = np.ldexp(0.5, exponent)
    return replace(problem, Y=problem.Y / unit), unit


def solve_least_squares(problem: Problem) -> Solution:
    """The solution of least norm. X need not have been checked for NaN and infinity."""
    problem, unit = _in_moderate_units(problem)
    if dual := _dual_solver(problem):
        found = dual.solve()
    else:
        found = primal.refine(problem, *factor_columns(problem))
    with np.errstate(over="ignore"):
        rss = found.rss * unit * unit
    return replace(
        found, coef=found.coef * unit[:, None], intercept=found.intercept * unit, rss=rss
    )


def check_least_squares(problem: Problem, coef: Array, intercept: Array) -> Solution:
    """Certify given coefficients, from the data alone."""
    problem, unit = _in_moderate_units(problem)
    coef, intercept = coef / unit[:, None], intercept / unit
    if dual := _dual_solver(problem):
        return dual.check(coef, intercept)
    factor, _ = factor_columns(problem)
    return primal.conclude(problem, factor, primal.examine(problem, factor, coef, intercept))
