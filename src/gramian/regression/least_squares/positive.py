"""Least squares with no negative coefficient: find which are positive, then solve for those."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from gramian.core.arrays import Array
from gramian.core.moments import r_factor
from gramian.regression.least_squares.evidence import TOLERANCE, certify, length, share, worst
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


def _backward_error(R: Array, slope: Array, residual: float, size: float) -> float:
    """Karlson and Waldén's estimate, for columns of norm 1 and a fit of this `size`."""
    damping = max(share(residual, size), TOLERANCE) * np.eye(len(slope))
    damped = r_factor(np.vstack([R, damping]))
    explained = length(solve_triangular(damped, slope, trans="T", check_finite=False))
    return share(min(explained, residual), size)


def _check(problem: Problem, mean: Array, R: Array, coef: Array, intercept: Array) -> Solution:
    """No coefficient may be negative, and those not held at 0 by their slope must be the best."""
    spread, root_weight = norms(R, axis=0), problem.weight**0.5
    slopes, level, rss = problem.gradient(mean, spread, coef, intercept)
    errors = []
    for t, (w, slope) in enumerate(zip(coef, ratio(slopes, spread), strict=True)):
        size, free = problem.y_spread.item(t) + length(w * spread), (w != 0) | (slope > 0)
        residual = np.hypot(abs(rss[t]) ** 0.5, problem.alpha**0.5 * length(w))
        offsets = abs(problem.y_mean[t]) + length(w * mean) + size / root_weight
        errors += [
            _backward_error(ratio(R, spread)[:, free], slope[free], residual, size),
            share(length(np.minimum(w, 0) * spread), size),
            share(abs(level[t]), offsets),
        ]
    return Solution(coef, intercept, rss, replace(certify(worst(errors), 0, 0), details={}), None)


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
