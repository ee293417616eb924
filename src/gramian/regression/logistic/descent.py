"""The one loop: take a direction, search along it, and stop on the gradient."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import OVERHEAD_NANOSECONDS, Objective, Point
from gramian.regression.logistic.proximal import Proximal
from gramian.regression.logistic.quasi_newton import QuasiNewton

ARMIJO, LOSS_ROUNDING, MOST_HALVINGS = 1e-4, 1e-13, 40
EXTRA_STEPS, IDLE_STEPS = 4, 100
MISLED = 0.05  # a step cut to this share shows that the Hessian behind it was wrong


class Descent(NamedTuple):
    """Where the loop ended, with its scales. `ambiguous`: the last Hessian was about singular."""

    point: Point
    n_steps: int
    ambiguous: bool


def _search(
    objective: Objective, point: Point, step: Array, plan: tuple[bool, Request | None]
) -> tuple[Point | None, float]:
    """The first point along `step` that lowers the objective enough, if any, and its distance."""
    theta, length = point.theta, 1.0
    slope = np.vdot(point.gradient, step) + objective.l1_term(theta + step)
    slope -= objective.l1_term(theta)
    slack = LOSS_ROUNDING * abs(point.value)
    if not (slope < slack and step.any()):
        return None, 0.0
    for attempt in range(MOST_HALVINGS):
        trial = objective.at(theta + length * step, *plan if attempt == 0 else ())
        rise = trial.value - point.value
        if rise <= ARMIJO * length * slope + slack:
            return trial, length
        lowest = slope * length / (2 * (slope * length - rise))  # of the parabola through both
        length *= min(0.5, lowest) if lowest > 0.1 else 0.1
    return None, 0.0


def descend(
    objective: Objective, theta: Array, tol: float, max_iter: int, H: Array | None = None
) -> Descent:
    """Minimise from θ, where the Hessian may be known to be about H."""
    method = Proximal(objective) if objective.l1 else QuasiNewton(objective)
    point = objective.at(theta, True, method.plan(None, math.inf)[1] if H is None else None)
    point, scales = point if H is None else replace(point, hessian=H), point.scales
    blank, ceiling = objective.blank()
    if not point.value <= ceiling and theta[:, :-1].any():  # worse than no start
        return descend(objective, blank, tol, max_iter)
    # Further digits are nearly free on a small table.
    goal = tol / 1000 if objective.pass_nanoseconds < 1.2 * OVERHEAD_NANOSECONDS else tol
    history: list[float] = []
    n_extra = n_idle = n_steps = 0
    while True:
        scales = point.scales or scales
        assert scales is not None
        violation = max(float(objective.violations(point, scales).max()), 1e-300)
        if violation <= tol and point.scales is None:
            point = objective.at(point.theta, True)
            continue
        separated = not objective.penalised and point.mistakes == 0
        n_extra += violation <= tol
        if (
            separated
            or n_steps >= max_iter
            or n_idle > IDLE_STEPS
            or (n_extra > EXTRA_STEPS and violation <= tol)
        ):
            break
        if violation <= goal and objective.l1:
            break
        step = method.direction(point, scales)
        # Among correlated columns a small gradient may yet call for a long step.
        decrement = math.sqrt(abs(np.vdot(step, point.gradient)) / scales.total.sum())
        if violation <= goal and decrement <= 100 * tol:
            break
        progress.report(f"step {n_steps + 1}, gradient {violation:.1e}")

        history.append(math.log(violation))
        span = min(len(history) - 1, 1 + method.n_steps // 4)
        gain = max((history[-1 - span] - history[-1]) / span, 1e-3) if span else 1.0
        steps_left = (history[-1] - math.log(max(goal, 1e-16))) / gain
        measure, request = method.plan(scales, steps_left)
        found, length = _search(objective, point, step, (measure or steps_left < 1.2, request))
        if found is None:
            break
        if length < MISLED:
            method.distrust()
            measure, request = method.plan(scales, math.inf)
        if length < 1 and (request or length < MISLED):
            found = objective.at(found.theta, True, request)
        gained = found.value < point.value * (1 - LOSS_ROUNDING) or history[-1] <= min(history)
        point, n_steps, n_idle = found, n_steps + 1, 0 if gained else n_idle + 1
    if point.scales is None:
        point = objective.at(point.theta, True)
    return Descent(point, n_steps, method.ambiguous)
