"""Solve in the space of the columns, by refinement with exact residuals."""

import math
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.regression.least_squares.evidence import (
    NEGLIGIBLE,
    TOLERANCE,
    certify,
    correct_digits,
    length,
    share,
    worst,
)
from gramian.regression.least_squares.factor import PRODUCT_ROUNDING, Factor
from gramian.regression.least_squares.pilot import Pilot
from gramian.regression.least_squares.problem import Problem, Solution
from gramian.regression.least_squares.triangular import row_norms

MAX_STEPS = 30


class Doubt(NamedTuple):
    """How far one target's coefficients are from the solution, in the units of y.

    Attributes:
        slope: The part of the residual that the columns could explain.
        level: The part that the intercept could.
        residual: The rest.
        centred, stored: ‖y‖ + the size of the terms wⱼxⱼ, for centred data and as stored.
    """

    slope: float
    level: float
    residual: float
    centred: float
    stored: float


class Point(NamedTuple):
    """Coefficients, with the whitened gradient `z`, the mean residual and the rest of rᵀr."""

    coef: Array
    intercept: Array
    z: Array
    level: Array
    rss: Array
    doubts: list[Doubt]
    error: float


class PrimalSolver:
    """`cross` is (Y − y_mean)ᵀA, or zeros; with a `pilot`, its residuals stand in for Y."""

    def __init__(
        self, problem: Problem, factor: Factor, cross: Array, pilot: Pilot | None = None
    ) -> None:
        self.problem, self.factor, self.cross, self.pilot = problem, factor, cross, pilot
        self.root_weight = math.sqrt(problem.weight)
        self.size = np.hypot(factor.spread, math.sqrt(problem.alpha))
        # A change e of the fitted values moves coefficient j by at most reach[j]·‖e‖.
        self.reach = np.zeros(len(self.size))
        self.reach[factor.ties.basis] = row_norms(factor.W) / factor.scale

    def _doubt(self, target: int, w: Array, slope: float, level: float, rss: float) -> Doubt:
        centred = self.problem.y_spread.item(target) + length(w * self.size)
        offsets = abs(self.problem.y_mean.item(target)) + length(w * self.factor.mean)
        stored = centred + self.root_weight * offsets
        return Doubt(slope, self.root_weight * abs(level), math.sqrt(abs(rss)), centred, stored)

    def _backward_error(self, coef: Array, doubts: list[Doubt]) -> float:
        """The relative change of the data that would make `coef` exact, from above.

        Where columns are tied, it is also at least the relative excess of ‖w‖² over the least.
        """
        errors = [share(doubt.slope, doubt.centred) for doubt in doubts]
        errors += [share(doubt.level, doubt.stored) for doubt in doubts]
        if len((ties := self.factor.ties).dependent):
            allowed = 10 * self.factor.vagueness if len(ties.tied) else 0.0
            for w, detour in zip(coef, coef - ties.lift(ties.reduce(coef)), strict=True):
                excess = worst([share(length(detour), length(w)) - allowed, 0.0])
                errors.append(excess * excess)
        return worst(errors)

    def _examine(self, coef: Array, intercept: Array) -> Point:
        """What one pass over the data says of these coefficients."""
        factor = self.factor
        columns, level, rss = self.problem.gradient(factor.mean, factor.spread, coef, intercept)
        z = factor.whiten(columns)
        doubts = [
            self._doubt(t, coef[t], length(z[t]), level.item(t), rss.item(t)) for t in range(len(z))
        ]
        return Point(coef, intercept, z, level, rss, doubts, self._backward_error(coef, doubts))

    def _digits(self, w: Array, intercept: float, doubt: Doubt, tilt: float, lever: float) -> float:
        """From the first-order effect of the data's rounding, and of the error that is left."""
        factor, ties = self.factor, self.factor.ties
        change = self.problem.rounding * (doubt.stored + tilt * doubt.residual) + doubt.slope
        errors = change * self.reach
        if len(ties.tied):
            shared, vagueness = ties.involved, factor.vagueness if ties.share.any() else 1.0
            errors[shared] = length(errors[shared]) + vagueness * length(w[shared])
        digits = correct_digits(w * factor.spread, errors * factor.spread, doubt.centred)
        if not self.problem.fit_intercept:
            return digits
        term = self.root_weight * abs(intercept)
        term *= term > 16 * EPS * doubt.stored  # within a few bits of the offsets, it is 0
        slip = change * lever + doubt.level
        return min(digits, correct_digits(np.array([term]), np.array([slip]), doubt.centred))

    def _conclude(
        self, coef: Array, intercept: Array, rss: Array, doubts: list[Doubt], error: float
    ) -> Solution:
        factor = self.factor
        tilt = length(self.reach * np.hypot(factor.spread, self.root_weight * factor.mean))
        lever = 1 + self.root_weight * length(factor.whiten(factor.mean[None])[0])
        digits = min(
            self._digits(coef[t], intercept.item(t), doubt, tilt, lever)
            for t, doubt in enumerate(doubts)
        )
        certificate = certify(error, factor.condition, digits)
        return Solution(coef, intercept, np.maximum(rss, 0), certificate, factor)

    def _is_last(self, point: Point) -> bool:
        """Whether one more step leaves an error below the last bit of every coefficient."""
        spread = self.factor.spread  # where it is 0, so is the coefficient
        for w, doubt in zip(point.coef, point.doubts, strict=True):
            left = doubt.slope * self.factor.contraction * self.reach * spread
            if not (left <= EPS * np.maximum(np.abs(w) * spread, NEGLIGIBLE * doubt.centred)).all():
                return False
        return True

    def _refine(self, coef: Array, intercept: Array) -> Solution:
        """Take Newton steps until no digit would change."""
        factor = self.factor
        best = point = self._examine(coef, intercept)
        least_error = least_stride = math.inf
        for _ in range(MAX_STEPS):
            step = factor.coefficients(point.z)
            coef, intercept = (
                point.coef + step,
                point.intercept + (point.level - step @ factor.mean),
            )
            if point.error <= TOLERANCE and self._is_last(point):
                rss = point.rss - np.vecdot(point.z, point.z)
                return self._conclude(coef, intercept, rss, point.doubts, point.error)
            if point.error <= max(TOLERANCE, best.error):
                best = point
            moves = zip(step * factor.spread, point.doubts, strict=True)
            stride = worst([share(length(move), doubt.centred) for move, doubt in moves])
            if not (point.error < least_error / 2 or stride < least_stride / 2):
                break
            least_error, least_stride = min(least_error, point.error), min(least_stride, stride)
            point = self._examine(coef, intercept)
        return self._conclude(best.coef, best.intercept, best.rss, best.doubts, best.error)

    def _from_pilot(self, pilot: Pilot) -> Solution:
        """One Newton step, which needs no pass to check it if its rounding is bounded well enough.

        Each entry of the gradient at its end is off by the rounding of products with the pilot's
        residuals and with the step.
        """
        problem, factor, ties = self.problem, self.factor, self.factor.ties
        z = factor.whiten(self.cross - problem.alpha * pilot.coef)
        step, gain = factor.coefficients(z), np.vecdot(z, z)
        coef = ties.lift(ties.reduce(pilot.coef)) + step
        intercept = problem.y_mean - coef @ factor.mean
        rss = pilot.rss - gain - problem.alpha * np.vecdot(step, pilot.coef + coef)
        doubts, growth, was_near = [], length(self.reach * self.size), True
        for t, w in enumerate(coef):
            doubt = self._doubt(t, w, 0.0, 0.0, rss.item(t))
            products = math.sqrt(abs(pilot.rss[t])) + length(step[t] * self.size)
            slope = PRODUCT_ROUNDING * growth * products + EPS * len(w) ** 0.5 * doubt.centred
            doubts.append(doubt._replace(slope=slope, level=EPS * doubt.stored))
            was_near &= gain[t] <= rss[t] + EPS * doubt.centred**2
        error = self._backward_error(coef, doubts)
        if was_near and error <= TOLERANCE / 10 and not len(ties.tied):
            return self._conclude(coef, intercept, rss, doubts, error)
        return self._refine(coef, intercept)

    def solve(self) -> Solution:
        if self.pilot:
            return self._from_pilot(self.pilot)
        coef = self.factor.coefficients(self.factor.whiten(self.cross))
        return self._refine(coef, self.problem.y_mean - coef @ self.factor.mean)

    def check(self, coef: Array, intercept: Array) -> Solution:
        point = self._examine(coef, intercept)
        return self._conclude(coef, intercept, point.rss, point.doubts, point.error)
