"""Solve in the space of the columns, by refinement with exact residuals."""

from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.problem import (
    NEGLIGIBLE,
    TOLERANCE,
    Problem,
    Solution,
    certify,
    correct_digits,
    norms,
    ratio,
)
from gramian.regression.least_squares.triangular import row_norms

MAX_STEPS = 30


@dataclass(frozen=True, eq=False)
class Point:
    """Coefficients, with what one pass over the data says of them.

    `z` is the whitened gradient: ‖z‖ is the part of the residual that the columns could explain.
    `level` is the mean residual, and `rss` what would remain of rᵀr with that taken out.
    `sizes` are those of `_sizes`.
    """

    coef: Array
    intercept: Array
    z: Array
    level: Array
    rss: Array
    sizes: tuple[Array, Array]


def _examine(problem: Problem, factor: Factor, coef: Array, intercept: Array) -> Point:
    columns, level, rss = problem.gradient(factor.mean, factor.spread, coef, intercept)
    return Point(coef, intercept, factor.whiten(columns), level, rss, _sizes(problem, factor, coef))


def _sizes(problem: Problem, factor: Factor, coef: Array) -> tuple[Array, Array]:
    """‖y‖ + the size of the terms wⱼxⱼ, for the centred data and for the data as stored."""
    centred = problem.y_spread + norms(coef * np.hypot(factor.spread, np.sqrt(problem.alpha)))
    offsets = np.abs(problem.y_mean) + norms(coef * factor.mean)
    return centred, centred + np.sqrt(problem.weight) * offsets


def _backward_error(problem: Problem, factor: Factor, point: Point) -> float:
    """The relative change of the data that would make `point` the exact solution, from above.

    Where columns are tied, it is also at least the relative excess of ‖w‖² over the least.
    """
    centred, stored = point.sizes
    errors = [ratio(norms(point.z), centred)]
    errors.append(ratio(np.sqrt(problem.weight) * np.abs(point.level), stored))
    if len(factor.ties.dependent):
        detour = norms(point.coef - factor.ties.lift(factor.ties.reduce(point.coef)))
        allowed = 10 * factor.vagueness if len(factor.ties.tied) else 0.0
        errors.append(np.maximum(ratio(detour, norms(point.coef)) - allowed, 0) ** 2)
    return float(np.max(errors))


def _digits(problem: Problem, factor: Factor, point: Point) -> float:
    """First-order effect on each coefficient of the data's rounding and of the error that is left.

    A change e of the fitted values moves coefficient j by at most √Cⱼⱼ‖e‖, with C = (AᵀA + αI)⁻¹.
    """
    ties, root_weight = factor.ties, np.sqrt(problem.weight)
    centred, stored = point.sizes
    size = np.hypot(factor.spread, root_weight * factor.mean)
    reach = row_norms(factor.W) / factor.scale
    tilt = np.sqrt(np.abs(point.rss)) * norms(reach * size[ties.basis])
    change = problem.rounding * (stored + tilt) + norms(point.z)
    errors = np.zeros(point.coef.shape)
    errors[:, ties.basis] = np.outer(change, reach)
    if len(ties.tied):
        shared = ties.involved
        drift = norms(errors[:, shared]) + factor.vagueness * norms(point.coef[:, shared])
        errors[:, shared] = drift[:, None]
    terms, term_errors = point.coef * factor.spread, errors * factor.spread
    if problem.fit_intercept:
        lever = 1 + root_weight * norms(factor.whiten(factor.mean[None]))
        level = root_weight * point.intercept
        # Within a few bits of the offsets that cancel in it, an intercept is 0.
        terms = np.column_stack([terms, np.where(np.abs(level) > 16 * EPS * stored, level, 0.0)])
        slip = change * lever + root_weight * np.abs(point.level)
        term_errors = np.column_stack([term_errors, slip])
    return correct_digits(terms, term_errors, centred)


def _conclude(
    problem: Problem, factor: Factor, point: Point, sure: tuple[float, Point] | None = None
) -> Solution:
    """The solution at `point`, or given its error and a `sure` step from it, at that step's end."""
    error, end = sure or (_backward_error(problem, factor, point), point)
    certificate = certify(error, factor.condition, _digits(problem, factor, point))
    return Solution(end.coef, end.intercept, np.maximum(end.rss, 0), certificate, factor)


def _step(problem: Problem, factor: Factor, point: Point) -> Point:
    """A Newton step, and what it predicts."""
    change = factor.coefficients(point.z)
    intercept = point.intercept + (point.level - change @ factor.mean)
    rss = point.rss - norms(point.z) ** 2
    return Point(point.coef + change, intercept, 0 * point.z, 0 * point.level, rss, point.sizes)


def _refine(problem: Problem, factor: Factor, cross: Array) -> Solution:
    """Solve from `cross`, and correct until no digit would change."""
    coef = factor.coefficients(factor.whiten(cross))
    point = _examine(problem, factor, coef, problem.y_mean - coef @ factor.mean)
    best, last = point, np.full(2, np.inf)
    for _ in range(MAX_STEPS):
        ahead, error = _step(problem, factor, point), _backward_error(problem, factor, point)
        centred, _ = point.sizes
        terms = np.abs(factor.ties.reduce(point.coef)) * factor.scale
        varies = factor.spread[factor.ties.basis] > 0  # the others' coefficients are exactly 0
        smallest = np.maximum(terms.min(axis=1, initial=np.inf, where=varies), NEGLIGIBLE * centred)
        left = norms(point.z) * factor.contraction * factor.condition
        if error <= TOLERANCE and np.all(left <= EPS * smallest):
            return _conclude(problem, factor, point, (error, ahead))
        if error <= max(TOLERANCE, _backward_error(problem, factor, best)):
            best = point
        stride = ratio(norms((ahead.coef - point.coef) * factor.spread), centred).max()
        if not np.any([error, stride] < last / 2):
            break
        last = np.minimum(last, [error, stride])
        point = _examine(problem, factor, ahead.coef, ahead.intercept)
    return _conclude(problem, factor, best)


@dataclass(frozen=True, eq=False)
class PrimalSolver:
    """`cross` is (Y − y_mean)ᵀA where that came for free, and otherwise zeros."""

    problem: Problem
    factor: Factor
    cross: Array

    def solve(self) -> Solution:
        return _refine(self.problem, self.factor, self.cross)

    def check(self, coef: Array, intercept: Array) -> Solution:
        point = _examine(self.problem, self.factor, coef, intercept)
        return _conclude(self.problem, self.factor, point)
