"""The one loop: take a direction, search along it, and stop on the gradient and the step."""

import math
from typing import NamedTuple

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.regression.logistic.conjugate import Conjugate
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import OVERHEAD_NANOSECONDS, Objective, Point
from gramian.regression.logistic.proximal import Orthogonal, Proximal
from gramian.regression.logistic.quasi_newton import QuasiNewton

ARMIJO, LOSS_ROUNDING, MOST_HALVINGS = 1e-4, 1e-13, 40
STRAIGHT, BISECTIONS = 0.75, 5  # a cut step that gains this share of its slope was cut too short
EXTRA_STEPS, IDLE_STEPS = 4, 100
MISLED = 0.05  # a step cut to this share shows that the Hessian behind it was wrong


def longest_step(tol: float) -> float:
    """Among correlated columns a small gradient may yet call for a long step, so both are bound."""
    return 100 * max(tol, 1e-8)


class Descent(NamedTuple):
    """Where the loop ended.

    Attributes:
        point: The last point.
        violation: Its scaled gradient, less what rounding explains.
        remaining: The typical change in scores that one more step would make, likewise.
            None if nothing is known of the correlations between the columns.
        ambiguous: Whether the last Hessian was about singular.
    """

    point: Point
    violation: float
    remaining: float | None
    n_steps: int
    ambiguous: bool


def _search(
    objective: Objective,
    point: Point,
    step: Array,
    slope: float,
    slack: float,
    plan: tuple[bool, Request | None],
) -> tuple[Point | None, float]:
    """The first point along `step` that lowers the objective enough, if any, and its distance."""
    length = beyond = 1.0
    for attempt in range(MOST_HALVINGS if slope < slack and step.any() else 0):
        trial = objective.at(point.theta + length * step, *plan if attempt == 0 else ())
        rise = trial.value - point.value
        if rise <= ARMIJO * length * slope + slack:
            break
        lowest = slope * length / (2 * (slope * length - rise))  # of the parabola through both
        beyond, length = length, length * (min(0.5, lowest) if lowest > 0.1 else 0.1)
    else:
        return None, 0.0
    # A row far on its right side has no curvature, so the Hessian learns of it only from close by.
    for _ in range(BISECTIONS if length < 1 and rise < STRAIGHT * length * slope else 0):
        middle = (length + beyond) / 2
        further = objective.at(point.theta + middle * step)
        if further.value < trial.value:
            trial, length = further, middle
        else:
            beyond = middle
    return trial, length


def descend(
    objective: Objective, theta: Array, tol: float, max_iter: int, H: Array | None = None
) -> Descent:
    """Minimise from θ, where the Hessian may be known to be about H. With no steps, assess θ."""
    method: Proximal | QuasiNewton | Conjugate
    method = Proximal(objective) if objective.l1 else QuasiNewton(objective)
    iterative = max_iter and H is None and Conjugate.fits(objective)
    request = method.plan(None, math.inf)[1] if H is None and not iterative else None
    point = objective.at(theta, True, request)
    scales = point.scales
    assert scales is not None
    if max_iter and theta[:, :-1].any() and not point.value <= (blank := objective.blank())[1]:
        return descend(objective, blank[0], tol, max_iter)  # the start was worse than none
    if H is not None:
        point = point._replace(hessian=scales.mend(H, objective.entries))
    # Further digits are nearly free on a small table.
    goal = tol / 1000 if objective.pass_nanoseconds < 1.2 * OVERHEAD_NANOSECONDS else tol
    if iterative:
        method = Conjugate(objective, scales, goal)
    history: list[float] = []
    n_extra = n_idle = n_steps = 0
    while True:
        scales = point.scales or scales
        raw = float(objective.violations(point, scales).max())
        violation = max(raw - scales.rounding, 0.0)
        separated = not objective.penalised and point.mistakes == 0
        spent = separated or n_steps >= max_iter or n_idle > IDLE_STEPS or not math.isfinite(raw)
        if (violation <= tol or spent) and point.scales is None:
            point = objective.at(point.theta, True)
            continue
        if spent and not violation <= tol:
            return Descent(point, violation, math.inf, n_steps, method.ambiguous)
        step, slope = method.direction(point, scales)
        if isinstance(method, Conjugate) and not method.informed:
            method = QuasiNewton(objective)
            point = objective.at(point.theta, True, method.plan(None, math.inf)[1])
            continue
        doubted = method.ambiguous and not isinstance(method, Orthogonal)
        if doubted and Orthogonal.is_needed(objective, point, scales):
            method = Orthogonal(objective)
            continue
        remaining = max(math.sqrt(abs(slope) / scales.total) - scales.rounding, 0.0)
        solved = violation <= tol and (remaining <= longest_step(tol) or not method.informed)
        n_extra += solved
        if spent or (solved and (n_extra > EXTRA_STEPS or violation <= goal)):
            known = remaining if method.informed else None
            return Descent(point, violation, known, n_steps, method.ambiguous)
        progress.report(f"step {n_steps + 1}, gradient {violation:.1e}")

        history.append(math.log(max(raw, 1e-300)))
        span = min(len(history) - 1, 1 + method.n_steps // 4)
        gain = max((history[-1 - span] - history[-1]) / span, 1e-3) if span else 1.0
        steps_left = (history[-1] - math.log(max(goal, 1e-16))) / gain
        measure, request = method.plan(scales, steps_left)
        slack = (LOSS_ROUNDING + scales.rounding) * abs(point.value)
        # The last point needs its scales, and Newton's own step squares the error.
        last = steps_left < 1.5 or raw < 10 * tol or (point.hessian is not None and raw**2 < tol)
        stale = n_idle > 0 or raw > 10  # a curvature that had all but vanished may have returned
        plan = measure or last or stale, request
        found, length = _search(objective, point, step, slope, slack, plan)
        if found is None:
            misled = type(method) is Proximal and not solved  # by the rounding of its Hessian
            if misled and Orthogonal.is_affordable(objective, point.theta):
                method = Orthogonal(objective)
            elif isinstance(method, Conjugate) and not solved:
                method.distrust()
            else:
                n_idle = IDLE_STEPS + 1
            continue
        if length < MISLED:
            method.distrust()
            measure, request = method.plan(scales, math.inf)
        if length < 1 and (request or length < MISLED):
            found = objective.at(found.theta, True, request)
        gained = found.value < point.value - slack or history[-1] < min(history[:-1], default=0)
        point, n_steps, n_idle = found, n_steps + 1, 0 if gained else n_idle + 1
