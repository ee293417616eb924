"""Correct a first fit by the products of its residuals, in plain float64.

The rounding of XᵀX spoils a solution in proportion to the step taken with it, and from a pilot fit
the step is short. For a large table the pilot is a fit to a few rows, and the pass that forms XᵀX
sums its residuals too. For many targets it is the fit by XᵀX, and matrix products sum them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.core.cholesky import runs
from gramian.core.gram import gram
from gramian.core.moments import Moments, moments
from gramian.core.threads import parallel_map
from gramian.regression.least_squares.factor import factor_by_gram
from gramian.regression.least_squares.problem import Problem

# A second pass costs less than a pilot on fewer cells, or beside the products of more columns.
FEWEST_CELLS, MOST_COLUMNS = 5e5, 200
MANY_TARGETS, MANY_PRODUCTS = 16, 1e5  # below either, exact residuals cost little
TILE_ROWS = 256  # whose products round by no more than those of `gram`
RUNS = 32  # of adjacent rows, spread evenly over the table


class Pilot(NamedTuple):
    """Coefficients, their best intercept, and rᵀr and rᵀA for their residuals r."""

    coef: Array
    intercept: Array
    rss: Array
    cross: Array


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
    intercept = y_shift - coef @ shift + offset[d + 1 :]
    return summary, Pilot(coef, intercept, S.diagonal()[d + 1 :], summary.cross)


def survey(problem: Problem) -> tuple[Moments, Pilot | None]:
    """The moments of X. With a pilot, their `cross` is that of its residuals, and not of Y."""
    (n, d), k = problem.X.shape, problem.Y.shape[1]
    pays = n * d * k >= FEWEST_CELLS and d + k <= MOST_COLUMNS and n >= 200 * d
    found = _about_a_pilot(problem) if pays and problem.is_dense else None
    return found or (_moments(problem), None)


def has_many_targets(problem: Problem) -> bool:
    k = problem.Y.shape[1]
    return problem.is_dense and k >= MANY_TARGETS and problem.X.size * k >= MANY_PRODUCTS


def _residual_products(problem: Problem, mean: Array, coef: Array, targets: slice) -> Array:
    """[r, 1]ᵀW[A, 1] for some of the targets, and rᵀWr in a last column."""
    X, Y, y_mean, weights = (
        problem.X,
        problem.Y[:, targets],
        problem.y_mean[targets],
        problem.weights,
    )
    k, d = (coef := coef[targets]).shape

    def work(rows: slice) -> Array:
        total, tile = np.zeros((k + 1, d + 2)), np.ones((min(TILE_ROWS, len(Y[rows])), d + 2))
        for part in runs(rows.start, rows.stop, TILE_ROWS):
            A = tile[: part.stop - part.start]
            r = Y[part] - y_mean
            r -= np.subtract(X[part], mean, out=A[:, :d]) @ coef.T
            weighted = r if weights is None else r * weights[part, None]
            products = weighted.T @ A
            products[:, -1] = np.einsum("it,it->t", weighted, r)
            total[:k] += products
            total[k] += (A[:, d] if weights is None else weights[part]) @ A
        return total

    return summarise_rows(work, len(Y), d + k * (2 + 0.08 * d))


def pilot_at(problem: Problem, mean: Array, coef: Array) -> Pilot:
    """The residuals of these coefficients, in a pass of matrix products."""
    k, d = coef.shape
    groups = runs(0, k, -(-k // math.ceil(k / TILE_ROWS)))
    found = parallel_map(partial(_residual_products, problem, mean, coef), groups)
    S = np.concatenate([group[:-1] for group in found])
    level = problem.fit_intercept * S[:, d] / problem.weight
    cross = S[:, :d] - np.outer(level, found[0][-1, :d])  # the means were rounded
    return Pilot(coef, problem.y_mean - coef @ mean + level, S[:, -1] - level * S[:, d], cross)
