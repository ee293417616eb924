"""Whether a path that has gone very far has no end."""

import numpy as np

from gramian.core.arrays import Array
from gramian.optimize.model import ROUNDING, LocalModel
from gramian.optimize.problem import Problem
from gramian.optimize.result import Status

# Multiples of the distance come so far. Powers of two add no rounding error of their own.
AHEAD = 4.0 ** np.arange(1, 31)


def runaway(problem: Problem, x: Array, model: LocalModel | None) -> Status | None:
    """The verdict of following the variables that ran away, or None if there is an end ahead."""
    moved = x - problem.start
    sizes = np.abs(moved) / max(1, np.abs(problem.start).max())
    far = sizes >= np.sqrt(sizes.max())
    if (status := _along(problem, x, model, moved * far)) or model is None:
        return status
    # One in small units may have kept pace with them, which shows in its effect on f.
    effects = np.abs(moved) * np.sqrt(model.stiffness)
    return _along(problem, x, model, moved * (far | (effects >= 1e-6 * effects[far].max())))


def is_rounding_error(fall: float, model: LocalModel) -> bool:
    """Whether the terms of f at the point of this model are too large to show such a fall."""
    return bool(abs(fall) <= ROUNDING * model.stiffness @ model.x**2)


def _along(problem: Problem, x: Array, model: LocalModel | None, ray: Array) -> Status | None:
    origin = np.where(ray, problem.start, x)
    before, here = problem.value(origin), problem.value(x)
    gained = before - here
    if abs(gained) <= ROUNDING * abs(here):
        return None  # f does not depend on them
    stiffness = model.stiffness if model else np.zeros(x.size)
    # A path that is still sliding along curved constraints cannot be followed by a straight line.
    held = model is not None and model.length(model.evident) < 1e-3
    lowest = here
    for t in AHEAD:
        y = origin + t * ray
        value = problem.value(y)
        if value - lowest > ROUNDING * abs(lowest) + stiffness @ (ROUNDING * y) ** 2:
            return None
        if held and model and np.any(problem.violations(y) > t * model.reach / 1e6):
            return None
        lowest = min(lowest, value)
    early = problem.value(origin + 1e-10 * ray)
    if abs(early - here) <= 1e-3 * abs(gained):
        return "unattained"
    # Along a null direction, rounding alone can make xᵀQx fall with the square of the distance.
    quadratic = before - early < 1e-15 * gained
    return None if quadratic and model and is_rounding_error(gained, model) else "unbounded"
