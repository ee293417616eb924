"""Correct a first fit by the products of its residuals, in plain float64.

The rounding of XᵀX spoils a solution in proportion to the step taken with it, and from a pilot fit
the step is short. For a large table the pilot is a fit to a few rows, and the pass that forms XᵀX
sums its residuals too. For many targets it is the fit by XᵀX, and matrix products sum them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import row_blocks
from gramian.core.cholesky import runs
from gramian.core.gram import NONE, gram
from gramian.core.jit import kernel
from gramian.core.moments import Moments, moments
from gramian.core.threads import fold, parallel_map
from gramian.core.tiles import Strided, strided
from gramian.regression.least_squares.factor import factor_by_gram
from gramian.regression.least_squares.problem import Problem

# A second pass costs less than a pilot on fewer cells, or beside the products of more columns.
FEWEST_CELLS, MOST_COLUMNS = 5e5, 200
# From this many targets, and cells times targets, exact residuals cost more than the rest of a fit.
MANY = (16, 1e5), (4, 1e7)
TILE_ROWS = 256  # whose products round by no more than those of `gram`
RUNS = 32  # of adjacent rows, spread evenly over the table

Arrays = tuple[Array, ...]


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
    return problem.is_dense and any(k >= few and problem.X.size * k >= work for few, work in MANY)


@kernel(no_cpython_wrapper=True)
def _centre(X: Strided, mean: Array, start: int, out: Array) -> None:
    """out = X − mean, from row `start`."""
    for i in range(len(out)):
        at = (start + i) * X.row_step
        if X.column_step == 1:
            for j in range(len(mean)):
                out[i, j] = X.values[np.uintp(at + j)] - mean[j]
        else:
            for j in range(len(mean)):
                out[i, j] = X.values[np.uintp(at + j * X.column_step)] - mean[j]


@kernel()
def _add_residuals(
    X: Strided,
    Y: Strided,
    weights: Array,
    means: Arrays,
    coef: Array,
    rows: tuple[int, int],
    totals: Arrays,
) -> None:
    """Add rᵀWA, 1ᵀWr, rᵀWr and 1ᵀWA to the `totals`."""
    (k, d), (cross, ones, rss, drift) = coef.shape, totals
    tile, residuals, fits = (
        np.empty((TILE_ROWS, d)),
        np.empty((TILE_ROWS, k)),
        np.empty((TILE_ROWS, k)),
    )
    products = np.empty((k, d))
    for start in range(rows[0], rows[1], TILE_ROWS):
        count = min(TILE_ROWS, rows[1] - start)
        A, r, fitted = tile[:count], residuals[:count], fits[:count]
        _centre(X, means[0], start, A)
        _centre(Y, means[1], start, r)
        np.dot(A, coef.T, fitted)
        for i in range(count):
            weight = weights[start + i] if weights.size else 1.0
            for t in range(k):
                left = r[i, t] - fitted[i, t]
                r[i, t] = weighted = weight * left
                ones[t], rss[t] = ones[t] + weighted, rss[t] + weighted * left
            for j in range(d):
                drift[j] += weight * A[i, j]
        np.dot(r.T, A, products)
        for t in range(k):
            for j in range(d):
                cross[t, j] += products[t, j]


def _add(total: Arrays, more: Arrays) -> Arrays:
    return tuple(map(np.ndarray.__iadd__, total, more))


def _pilot_of(problem: Problem, mean: Array, coef: Array, targets: slice) -> Pilot:
    X, Y, y_mean = strided(problem.X), strided(problem.Y[:, targets]), problem.y_mean[targets]
    n, (k, d) = X.n_rows, (coef := frozen(coef[targets])).shape
    weights = NONE if problem.weights is None else frozen(problem.weights)

    def work(rows: slice) -> Arrays:
        totals = tuple(map(np.zeros, [(k, d), k, k, d]))
        means = frozen(mean), frozen(y_mean)
        _add_residuals(X, Y, weights, means, coef, (rows.start, rows.stop), totals)
        return totals

    height = max(TILE_ROWS, row_blocks(n, d + k * (1 + 0.08 * d))[0].stop)
    cross, ones, rss, drift = fold(work, runs(0, n, height), _add)
    level = problem.fit_intercept * ones / problem.weight
    cross -= np.outer(level, drift)  # the means were rounded
    return Pilot(coef, y_mean - coef @ mean + level, rss - level * ones, cross)


def pilot_at(problem: Problem, mean: Array, coef: Array) -> Pilot:
    """The residuals of these coefficients, in a pass of matrix products."""
    groups = runs(0, k := len(coef), -(-k // math.ceil(k / TILE_ROWS)))
    found = parallel_map(partial(_pilot_of, problem, mean, coef), groups)
    return Pilot._make(map(np.concatenate, zip(*found, strict=True)))
