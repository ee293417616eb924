"""From an objective to coefficients and their certificate."""

import math
from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.regression.logistic import existence
from gramian.regression.logistic.descent import descend
from gramian.regression.logistic.objective import Objective, Point
from gramian.regression.logistic.starts import start

MEASURE = "scaled gradient"
UNFINISHED = "The coefficients are not at the minimum. Raise max_iter, or lower C."


@dataclass(frozen=True, eq=False)
class Solution:
    coef: Array
    intercept: Array
    n_iter: int
    certificate: Certificate


def _certify(objective: Objective, point: Point, tol: float, rounding: float = 0.0) -> Certificate:
    assert point.scales is not None
    value = np.maximum(objective.violations(point, point.scales).max() - rounding, 0.0)
    details = {"objective": point.value, MEASURE: value}
    if not objective.penalised:
        cause = existence.COMPLETE if point.mistakes == 0 else ""
        if not cause and np.isfinite(value):
            cause = existence.separation(objective, point)
        if cause and (value <= tol or cause != existence.NOT_THERE):
            return Certificate("distance to a finite minimum", math.inf, tol, cause, details)
    return Certificate(MEASURE, value, tol, UNFINISHED, details)


def check_logistic(objective: Objective, coef: Array, intercept: Array, tol: float) -> Certificate:
    """The certificate of any coefficients."""
    with np.errstate(all="ignore"):
        point = objective.at(objective.internal(coef, intercept), True)
        # An intercept that cancels large offsets is stored to only so many places.
        rounding = min(4 * EPS * (1 + np.abs(coef) @ np.abs(objective.shift)).max(), 1e-3)
        return _certify(objective, point, tol, rounding)


def solve_logistic(
    objective: Objective, tol: float, max_iter: int, warm: tuple[Array, Array] | None = None
) -> Solution:
    """Minimise until the scaled gradient is within `tol`, perhaps from `warm` coefficients."""
    with np.errstate(all="ignore"):
        if warm is None:
            theta, H = start(objective, tol)
        else:
            theta, H = objective.internal(warm[0], warm[1] * objective.fit_intercept), None
            if len(theta) > 1 and not objective.l1:
                theta -= theta.mean(axis=0)
        # Separation shows only once the gradient is small.
        found = descend(
            objective, theta, tol if objective.penalised else min(tol, 1e-8), max_iter, H
        )
        point, certificate = found.point, _certify(objective, found.point, tol)
        if found.ambiguous and certificate.ok:
            least = objective.at(existence.least_norm(objective, point.theta), True)
            if (shown := _certify(objective, least, tol)).ok:
                point, certificate = least, shown
    return Solution(*objective.public(point.theta), found.n_steps, certificate)
