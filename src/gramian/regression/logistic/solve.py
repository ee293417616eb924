"""From an objective to coefficients and their certificate."""

import math
from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.regression.logistic import existence
from gramian.regression.logistic.descent import Descent, descend, longest_step
from gramian.regression.logistic.objective import Objective
from gramian.regression.logistic.scales import MOST_ROUNDING, ULPS
from gramian.regression.logistic.starts import start

MEASURE, STEP = "scaled gradient", "estimated step to the minimum"
UNFINISHED = (
    "The coefficients are not at the minimum. Raise max_iter, lower C, or drop nearly dependent "
    "columns."
)


@dataclass(frozen=True, eq=False)
class Solution:
    coef: Array
    intercept: Array
    n_iter: int
    certificate: Certificate


def _certify(
    objective: Objective, found: Descent, tol: float, rounding: float = 0.0
) -> Certificate:
    point, value = found.point, max(found.violation - rounding, 0.0)
    details = {"objective": point.value, MEASURE: value}
    if not objective.penalised:
        cause = existence.COMPLETE if point.mistakes == 0 else ""
        if not cause and np.isfinite(value):
            cause = existence.separation(objective, point, rounding)
        if cause and (value <= tol or cause != existence.NOT_THERE):
            return Certificate("distance to a finite minimum", math.inf, tol, cause, details)
    if value <= tol and found.remaining is not None:
        details[STEP] = remaining = max(found.remaining - rounding, 0.0)
        if not remaining <= longest_step(tol):
            return Certificate(STEP, remaining, longest_step(tol), UNFINISHED, details)
    return Certificate(MEASURE, value, tol, UNFINISHED, details)


def _rounding(objective: Objective, coef: Array) -> float:
    """An intercept that cancels large offsets is stored to only so many places."""
    return float(ULPS * (np.abs(coef) @ np.abs(objective.shift)).max())


def check_logistic(objective: Objective, coef: Array, intercept: Array, tol: float) -> Certificate:
    """The certificate of any coefficients."""
    with np.errstate(all="ignore"):
        rounding = min(_rounding(objective, coef), MOST_ROUNDING)
        found = descend(objective, objective.internal(coef, intercept), tol + rounding, 0)
        return _certify(objective, found, tol, rounding)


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
        goal = tol if objective.penalised else 1e-15 if existence.is_large(objective) else 1e-8
        found = descend(objective, theta, min(tol, goal), max_iter, H)
        theta, certificate = found.point.theta, _certify(objective, found, tol)
        if found.ambiguous and certificate.ok and not objective.l1:
            least = descend(objective, existence.least_norm(objective, theta), tol, 0)
            if (shown := _certify(objective, least, tol)).ok:
                theta, certificate = least.point.theta, shown
    coef, intercept = objective.public(theta)
    if certificate.ok and _rounding(objective, coef) > MOST_ROUNDING:
        certificate = check_logistic(objective, coef, intercept, tol)
    return Solution(coef, intercept, found.n_steps, certificate)
