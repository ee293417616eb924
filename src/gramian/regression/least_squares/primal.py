"""Solve in the space of the columns, by refinement with exact residuals."""

import math
from typing import Any, NamedTuple

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.regression.least_squares.evidence import (
    CENTRED,
    LEVEL,
    RESIDUAL,
    SLOPE,
    STORED,
    TOLERANCE,
    Scales,
    backward_error,
    certify,
    forward_error,
    is_last_step,
    measure,
)
from gramian.regression.least_squares.factor import PRODUCT_ROUNDING, Factor, column_noise
from gramian.regression.least_squares.pilot import Pilot, has_many_targets, pilot_at
from gramian.regression.least_squares.problem import Problem, Solution, norms, ratio
from gramian.regression.least_squares.triangular import row_norms

MAX_STEPS = 30


class Point(NamedTuple):
    """Coefficients, with the whitened gradient `z`, the mean residual and the rest of rᵀr."""

    coef: Array
    intercept: Array
    z: Array
    level: Array
    rss: Array
    doubts: Array
    error: float


def _rss_after(rss: Array, z: Array, step: Array, coef: Array, alpha: Any) -> Array:
    """A Newton step to `coef` lowers the objective by z·z, and some of that is the penalty."""
    penalty = 2 * np.vecdot(pull := alpha * step, coef) - np.vecdot(pull, step)
    return rss - (np.vecdot(z, z) + penalty)


class PrimalSolver:
    """`cross` is (Y − y_mean)ᵀA, or zeros. It gives the start, unless there is a `pilot`."""

    def __init__(
        self, problem: Problem, factor: Factor, cross: Array, pilot: Pilot | None = None
    ) -> None:
        self.problem, self.factor, self.cross, self.pilot = problem, factor, cross, pilot
        size, reach = np.hypot(factor.spread, problem.alpha**0.5), np.zeros(len(factor.mean))
        reach[factor.ties.basis] = row_norms(factor.W) / factor.scale
        given = factor.mean, factor.spread, size, reach, problem.y_mean, problem.y_spread
        self.scales = Scales._make([*map(np.array, given), math.sqrt(problem.weight)])

    def _point(self, coef: Array, intercept: Array, z: Array, level: Array, rss: Array) -> Point:
        """Where columns are tied, its error is also at least the excess of ‖w‖² over the least."""
        doubts, ties = np.empty((5, len(coef))), self.factor.ties
        measure(self.scales, coef := np.ascontiguousarray(coef), z, level, rss, doubts)
        error = backward_error(doubts)
        if len(ties.dependent):
            detour = ratio(norms(coef - ties.lift(ties.reduce(coef))), norms(coef)).max()
            allowed = 10 * self.factor.vagueness if len(ties.tied) else 0.0
            error = np.maximum(error, np.maximum(detour - allowed, 0) ** 2)
        if self.problem.alpha and len(ties.tied) and not ties.share.any():
            # The columns left out would lower the penalty, unless they are tilted this much.
            pull = self.problem.alpha * np.abs(coef[:, ties.basis] @ ties.T)
            room = np.outer(doubts[RESIDUAL], self.factor.spread[ties.dependent])
            error = np.maximum(error, ratio(pull, room).max())
        return Point(coef, intercept, z, level, rss, doubts, error)

    def _examine(self, coef: Array, intercept: Array) -> Point:
        """What one pass over the data says of these coefficients."""
        factor = self.factor
        columns, level, rss = self.problem.gradient(factor.mean, factor.spread, coef, intercept)
        return self._point(coef, intercept, factor.whiten(columns), level, rss)

    def _slip(self, point: Point) -> Array:
        """How far w = Aᵀa moves along the ties, by Eᵀa, where rounding moves A by E.

        Without a penalty, it takes more rows than columns to show that a tie is exact.
        """
        problem, factor = self.problem, self.factor
        if not len(factor.ties.tied) or (
            not problem.alpha and problem.tally.rows > len(factor.mean)
        ):
            return np.zeros(len(point.coef))
        E = problem.rounding * factor.spread[factor.ties.involved].max()
        with np.errstate(over="ignore", invalid="ignore"):  # then no digit is claimed
            if problem.alpha:
                return E * point.doubts[RESIDUAL] / problem.alpha
            return norms(factor.whiten(E * point.coef))

    def _conclude(self, point: Point) -> Solution:
        problem, factor, ties = self.problem, self.factor, self.factor.ties
        lever = 1 + self.scales.root_weight * norms(factor.whiten(factor.mean[None])).item()
        blur = np.zeros(len(factor.mean))
        if len(ties.tied):  # if none is shared, the coefficients are not those of least norm
            blur[ties.involved] = factor.vagueness if ties.share.any() else 1.0
        theta = np.concatenate([point.coef, point.intercept[:, None]], axis=1)
        lever *= problem.fit_intercept
        forward = forward_error(
            self.scales, theta, point.doubts, problem.rounding, lever, blur, self._slip(point)
        )
        certificate = certify(point.error, factor.condition, forward)
        return Solution(point.coef, point.intercept, np.maximum(point.rss, 0), certificate, factor)

    def _refine(self, coef: Array, intercept: Array) -> Solution:
        """Take Newton steps until no digit would change."""
        factor = self.factor
        best = point = self._examine(coef, intercept)
        least = np.full(3, np.inf)
        for _ in range(MAX_STEPS):
            coef, intercept, z, level, rss, doubts, error = point
            step = factor.coefficients(z)
            coef, intercept = coef + step, intercept + (level - step @ factor.mean)
            if error <= TOLERANCE and is_last_step(self.scales, coef, doubts, factor.contraction):
                rss = _rss_after(rss, z, step, coef, self.problem.alpha)
                return self._conclude(Point(coef, intercept, z, level, rss, doubts, error))
            # A step that overshoots inflates the terms, and so flatters the relative error.
            slope = ratio(doubts[SLOPE], self.problem.y_spread).max()
            stride = ratio(norms(step * factor.spread), doubts[CENTRED]).max()
            if error <= max(TOLERANCE, best.error) or slope < least[0] / 2:
                best = point
            if not np.any([slope, error, stride] < least / 2):
                break
            least = np.minimum(least, [slope, error, stride])
            point = self._examine(coef, intercept)
        return self._conclude(self._polish(best))

    def _polish(self, point: Point) -> Point:
        """Two steps with no rounding between them.

        With a condition number κ, the rounding of a point blurs its own step by about κ²ε².
        """
        problem, factor = self.problem, self.factor
        if point.error > TOLERANCE or (rows := problem.rows) is None:
            return point
        step = factor.coefficients(point.z)
        fine = np.column_stack([step, point.level - step @ factor.mean])
        columns, level, _ = problem.gradient_between(
            rows, factor.mean, factor.spread, point.coef, point.intercept, fine
        )
        step = factor.coefficients(z := factor.whiten(columns))
        if not np.all(10 * norms(z) <= norms(point.z)):  # the steps cannot be trusted unseen
            return point
        fine += np.column_stack([step, level - step @ factor.mean])
        return point._replace(
            coef=point.coef + fine[:, :-1], intercept=point.intercept + fine[:, -1]
        )

    def _step_from(self, pilot: Pilot, alpha: Any, damping: Array | None = None) -> Point:
        """One Newton step, which needs no pass to check it if its rounding is bounded well enough.

        Each entry of the gradient at its end is off by the rounding of products with the pilot's
        residuals and with the step, and by what sharing among tied columns did to the fit. The
        error is infinite unless that bound is low enough.
        """
        problem, factor, ties, size = self.problem, self.factor, self.factor.ties, self.scales.size
        z = damped = factor.whiten(pilot.cross - alpha * pilot.coef)
        if damping is not None:
            z, damped = z * damping, z * damping**2
        step, gain = factor.coefficients(damped), np.vecdot(z, z)
        coef = step + (ties.lift(ties.reduce(pilot.coef)) if len(ties.dependent) else pilot.coef)
        intercept = pilot.intercept - (coef - pilot.coef) @ factor.mean
        rss = _rss_after(pilot.rss, z, step, coef, alpha)
        point = self._point(coef, intercept, z, np.zeros(len(coef)), rss)
        doubts, products = point.doubts, np.sqrt(np.abs(pilot.rss)) + norms(step * size)
        doubts[SLOPE] = PRODUCT_ROUNDING * norms(self.scales.reach * size) * products
        doubts[SLOPE] += EPS * len(size) ** 0.5 * doubts[CENTRED]
        if len(ties.dependent):
            slack = column_noise(problem, factor.mean, factor.spread) + factor.vagueness * size
            doubts[SLOPE] += np.abs(coef - pilot.coef)[:, ties.dependent] @ slack[ties.dependent]
            wanted = ties.reduce(pilot.coef) + factor.unwhiten(damped)
            doubts[SLOPE] += np.abs(ties.reduce(coef) - wanted) @ size[ties.basis]
        doubts[LEVEL] = PRODUCT_ROUNDING * products + 2 * EPS * doubts[STORED]
        error, was_near = backward_error(doubts), (gain <= rss + EPS * doubts[CENTRED] ** 2).all()
        return point._replace(error=error if was_near and error <= TOLERANCE / 10 else np.inf)

    def _from_pilot(self, pilot: Pilot) -> Solution:
        point = self._step_from(pilot, self.problem.alpha)
        return self._conclude(point) if point.error < np.inf else self._refine(*point[:2])

    def solve_each(self, alphas: Array, damping: Array) -> Solution | None:
        """With a penalty for each target, if one step can vouch for all.

        The problem's own penalty is the least, so its bounds hold for the others. `whiten` times
        row t of `damping` whitens the problem of target t.
        """
        factor = self.factor
        coef = factor.coefficients(factor.whiten(self.cross) * damping**2)
        point = self._step_from(pilot_at(self.problem, factor.mean, coef), alphas[:, None], damping)
        return self._conclude(point) if point.error < np.inf else None

    def solve(self) -> Solution:
        problem, factor = self.problem, self.factor
        if self.pilot:
            return self._from_pilot(self.pilot)
        coef = factor.coefficients(factor.whiten(self.cross))
        if factor.route == "gram" and has_many_targets(problem):
            return self._from_pilot(pilot_at(problem, factor.mean, coef))
        return self._refine(coef, problem.y_mean - coef @ factor.mean)

    def check(self, coef: Array, intercept: Array) -> Solution:
        return self._conclude(self._examine(coef, intercept))
