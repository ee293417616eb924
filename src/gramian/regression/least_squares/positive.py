"""Least squares with no negative coefficient: find which are positive, then solve for those."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from gramian.core.arrays import Array
from gramian.core.moments import r_factor
from gramian.regression.least_squares.evidence import TOLERANCE, certify
from gramian.regression.least_squares.problem import Problem, Solution, norms, ratio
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


def _explained(R: Array, slope: Array, damping: float) -> float:
    """Karlson and Waldén's estimate of the backward error, times the size of the fit."""
    damped = r_factor(np.vstack([R, max(damping, TOLERANCE) * np.eye(len(slope))]))
    return float(norms(solve_triangular(damped, slope, trans="T", check_finite=False)))


def _check(problem: Problem, mean: Array, R: Array, coef: Array, intercept: Array) -> Solution:
    """No coefficient may be negative, and those not held at 0 by their slope must be the best."""
    spread = norms(R, axis=0)
    slope, level, rss = problem.gradient(mean, spread, coef, intercept)
    R, slope, size = ratio(R, spread), ratio(slope, spread), problem.y_spread + norms(coef * spread)
    residual = np.hypot(np.sqrt(np.abs(rss)), problem.alpha**0.5 * norms(coef))
    damping, free = ratio(residual, size), (coef != 0) | (slope > 0)
    explained = [_explained(R[:, f], slope[t, f], damping[t]) for t, f in enumerate(free)]
    wrong = np.minimum(explained, residual) + norms(np.minimum(coef, 0) * spread)
    offsets = np.abs(problem.y_mean) + norms(coef * mean) + size / np.sqrt(problem.weight)
    error = np.max([ratio(wrong, size), ratio(np.abs(level), offsets)])
    return Solution(coef, intercept, rss, replace(certify(error, 0, 0), details={}), None)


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
            if exact.coef.min() > 0:
                coef[t, free], intercept[t] = exact.coef[0], exact.intercept[0]
    return _check(problem, mean, R, coef, intercept)


def check_positive(problem: Problem, coef: Array, intercept: Array) -> Solution:
    mean, R, _ = _reduce(problem)
    return _check(problem, mean, R, coef, intercept)
