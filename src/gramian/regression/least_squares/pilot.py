"""Fit a large table in one pass, by summing the residuals of a fit to a few of its rows.

The rounding of XᵀX spoils a solution in proportion to the step taken with it. From a pilot fit the
step is short, so the pass that forms XᵀX can also do the work of the first step of refinement.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.gram import gram
from gramian.core.moments import Moments, moments
from gramian.regression.least_squares.factor import factor_by_gram
from gramian.regression.least_squares.problem import Problem

# A second pass costs less than a pilot on fewer cells, or beside the products of more columns.
FEWEST_CELLS, MOST_COLUMNS = 5e5, 200
RUNS = 32  # of adjacent rows, spread evenly over the table


class Pilot(NamedTuple):
    """Coefficients, their best intercept, and the sum of their squared residuals."""

    coef: Array
    intercept: Array
    rss: Array


def _some_rows(problem: Problem) -> Problem:
    """A hundredth of the table, and at least 20 rows for each column."""
    n, d = problem.X.shape
    length = max(n // 100, 20 * d) // RUNS + 1
    rows = (np.arange(RUNS)[:, None] * (n // RUNS) + np.arange(length)).ravel()
    weights = None if problem.weights is None else problem.weights[rows]
    alpha = problem.alpha * (len(rows) if weights is None else weights.sum()) / problem.weight
    return Problem(problem.X[rows], problem.Y[rows], weights, alpha, problem.fit_intercept)


def _moments(problem: Problem) -> Moments:
    X, centre = problem.X, problem.fit_intercept
    return moments(X, problem.weights, centre=centre, Y=problem.Y, y_mean=problem.y_mean)


@np.errstate(invalid="ignore", over="ignore")
def _about_a_pilot(problem: Problem) -> tuple[Moments, Pilot] | None:
    some, X, d = _some_rows(problem), problem.X, problem.X.shape[1]
    if not some.weight or not (factor := factor_by_gram(some, found := _moments(some))):
        return None
    shift, y_shift, coef = found.mean, some.y_mean, factor.coefficients(factor.whiten(found.cross))
    S = gram(X, shift=shift, weights=problem.weights, Y=problem.Y, y_shift=y_shift, coef=coef)
    S = np.tril(S) + np.tril(S, -1).T
    offset = problem.fit_intercept * S[d] / problem.weight
    S -= problem.weight * np.outer(offset, offset)
    if not np.all(problem.weight * offset[:d] ** 2 <= S.diagonal()[:d]):
        return None  # the rows were so untypical that centring has cost digits
    summary = Moments(problem.weight, shift + offset[:d], S[:d, :d], S[d + 1 :, :d])
    return summary, Pilot(coef, y_shift - coef @ shift + offset[d + 1 :], S.diagonal()[d + 1 :])


def survey(problem: Problem) -> tuple[Moments, Pilot | None]:
    """The moments of X. With a pilot, their `cross` is that of its residuals, and not of Y."""
    (n, d), k = problem.X.shape, problem.Y.shape[1]
    pays = n * d * k >= FEWEST_CELLS and d + k <= MOST_COLUMNS and n >= 200 * d
    found = _about_a_pilot(problem) if pays and not issparse(problem.X) else None
    return found or (_moments(problem), None)
