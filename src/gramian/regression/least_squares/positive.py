"""Least squares with no negative coefficient: find which are positive, then solve for those."""

from dataclasses import replace

import numpy as np

from gramian.core.arrays import Array
from gramian.regression.least_squares.problem import Problem, Solution, certify, norms, ratio
from gramian.regression.least_squares.reduced import reduce_problem
from gramian.regression.least_squares.solve import solve_least_squares


def _reduce(problem: Problem) -> tuple[Array, Array, Array]:
    """The column means, and small R and B with ‖Rw − b‖² the objective, for each column b of B."""
    small = reduce_problem(problem)
    (mean, R), B = small.triangle(), small.Y
    if problem.alpha or not len(R):
        R = np.vstack([R, np.sqrt(problem.alpha) * np.eye(len(mean))])
        B = np.pad(B, ((0, len(mean)), (0, 0)))
    return mean, R, B


def _check(problem: Problem, mean: Array, R: Array, coef: Array, intercept: Array) -> Solution:
    """The KKT conditions: no slope along a positive coefficient, and none upward from a zero."""
    spread = norms(R, axis=0)
    slope, level, rss = problem.gradient(mean, spread, coef, intercept)
    size = problem.y_spread + norms(coef * spread)
    violation = ratio(np.where(coef > 0, np.abs(slope), np.maximum(slope, 0)), spread)
    violation = np.maximum(violation, -coef * spread).max(axis=1)
    offsets = np.abs(problem.y_mean) + norms(coef * mean) + size / np.sqrt(problem.weight)
    error = np.max([ratio(violation, size), ratio(np.abs(level), offsets)])
    certificate = replace(certify(error, 0, 0), measure="scaled KKT residual", details={})
    return Solution(coef, intercept, rss, certificate, None)


def solve_positive(problem: Problem) -> Solution:
    from scipy.optimize import nnls  # slow to import, and seldom needed

    mean, R, B = _reduce(problem)
    scale = np.where(R.any(axis=0), norms(R, axis=0), 1.0)
    coef, intercept = np.zeros((B.shape[1], R.shape[1])), problem.y_mean.copy()
    for t, b in enumerate(B.T):
        coef[t] = nnls(R / scale, b, maxiter=30 * len(scale))[0] / scale
        intercept[t] -= coef[t] @ mean
        if (free := coef[t] > 0).any():
            exact = solve_least_squares(problem.of_columns(free).of_targets(np.array([t])))
            if exact.coef.min() >= 0:
                coef[t, free], intercept[t] = exact.coef[0], exact.intercept[0]
    return _check(problem, mean, R, coef, intercept)


def check_positive(problem: Problem, coef: Array, intercept: Array) -> Solution:
    mean, R, _ = _reduce(problem)
    return _check(problem, mean, R, coef, intercept)
