"""Fit a large table in one pass, by summing the residuals of a fit to a few of its rows.

The rounding of XᵀX spoils a solution in proportion to the step taken with it. From a pilot fit the
step is short, so the pass that forms XᵀX can also do the work of the first step of refinement.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.gram import gram
from gramian.core.moments import Moments, moments
from gramian.regression.least_squares.problem import Problem
from gramian.regression.least_squares.triangular import GRAM_CONDITION

FEWEST_CELLS = 5e5  # below which a second pass costs less than a pilot
RUNS = 32  # of adjacent rows, spread evenly over the table


class Pilot(NamedTuple):
    """Coefficients, and the sum of their squared residuals at the best intercept."""

    coef: Array
    rss: Array


def _fit_some_rows(problem: Problem) -> tuple[Array, Array, Array] | None:
    """Their means of X and Y, and their coefficients, unless they determine none."""
    (n, d), centre = problem.X.shape, problem.fit_intercept
    length = max(n // 100, 20 * d) // RUNS + 1
    rows = (np.arange(RUNS)[:, None] * (n // RUNS) + np.arange(length)).ravel()
    weights = None if problem.weights is None else problem.weights[rows]
    if weights is not None and not weights.any():
        return None
    some = Problem(problem.X[rows], problem.Y[rows], weights, fit_intercept=centre)
    found = moments(some.X, weights, centre=centre, Y=some.Y, y_mean=some.y_mean)
    squares = found.scatter.diagonal() + problem.alpha * found.weight / problem.weight
    np.fill_diagonal(found.scatter, np.where(squares == 0, 1.0, squares))
    R, coef, failed = lapack.dposv(found.scatter, found.cross.T)
    clear = not failed and np.all(R.diagonal() ** 2 > squares / GRAM_CONDITION**2)
    return (found.mean, some.y_mean, coef.T) if clear else None


@np.errstate(invalid="ignore", over="ignore")
def _about_a_pilot(problem: Problem) -> tuple[Moments, Pilot] | None:
    if not (found := _fit_some_rows(problem)):
        return None
    (shift, y_shift, coef), X, d = found, problem.X, problem.X.shape[1]
    S = gram(X, shift=shift, weights=problem.weights, Y=problem.Y, y_shift=y_shift, coef=coef)
    S = np.tril(S) + np.tril(S, -1).T
    offset = problem.fit_intercept * S[d] / problem.weight
    S -= problem.weight * np.outer(offset, offset)
    if not np.all(problem.weight * offset[:d] ** 2 <= S.diagonal()[:d]):
        return None  # the rows were so untypical that centring has cost digits
    summary = Moments(problem.weight, shift + offset[:d], S[:d, :d], S[d + 1 :, :d])
    return summary, Pilot(coef, S.diagonal()[d + 1 :])


def survey(problem: Problem) -> tuple[Moments, Pilot | None]:
    """The moments of X. With a pilot, their `cross` is that of its residuals, and not of Y."""
    X, Y, weights, (n, d) = problem.X, problem.Y, problem.weights, problem.X.shape
    pays = n * d * Y.shape[1] >= FEWEST_CELLS and n >= 200 * max(d, Y.shape[1]) and not issparse(X)
    if pays and (found := _about_a_pilot(problem)):
        return found
    return moments(X, weights, centre=problem.fit_intercept, Y=Y, y_mean=problem.y_mean), None
