"""L-BFGS with a fixed-point iteration, such as EM, in the place of its first guess at the Hessian.

The iteration's step is about −H₀g for some positive definite H₀. So differences of steps give H₀
times differences of gradients, and H₀ itself is never needed.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array

MEMORY = 20
MOST_BLIND_STEPS = 20
SHORTEST = 1e-3  # of a step, below which its direction is given up
ROUNDING = 1e-9  # of an ill-conditioned objective, relative to its terms


@dataclass(frozen=True, eq=False)
class Point:
    """A place x, with the objective there, the iteration's step, and how unsolved it is."""

    x: Array
    value: float
    size: float  # of the terms in `value`, which sets its rounding
    gradient: Array
    step: Array
    residual: float


def _direction(point: Point, history: deque[tuple[Array, Array, Array]]) -> Array:
    q, direction, shares = point.gradient.copy(), point.step.copy(), []
    for s, y, change in reversed(history):
        shares.append(s @ q / (s @ y))
        q -= shares[-1] * y
        direction -= shares[-1] * change
    for (s, y, _), share in zip(history, reversed(shares), strict=True):
        direction -= s * (share + y @ direction / (s @ y))
    return direction


def _is_lower(trial: Point, point: Point) -> bool:
    """By the values or, where rounding hides their difference, by the mean of the two slopes."""
    if abs(trial.value - point.value) <= ROUNDING * point.size:
        return bool((trial.gradient + point.gradient) @ (trial.x - point.x) <= 0)
    return trial.value < point.value


def descend(
    evaluate: Callable[[Array], Point], x: Array, tolerance: float, max_passes: int
) -> tuple[Point, int]:
    """The first point whose residual is within the tolerance, or the last; and the passes made."""
    point, passes, stride, blind_steps = evaluate(x), 1, 1.0, 0
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=MEMORY)
    while tolerance < point.residual < np.inf and passes < max_passes:
        progress.report(f"pass {passes}, residual {point.residual:.1e}")
        direction, length = _direction(point, history), stride
        if not direction @ point.gradient < 0:
            history.clear()
            direction = point.step
        while length > SHORTEST:
            trial, passes = evaluate(point.x + length * direction), passes + 1
            if _is_lower(trial, point):
                break
            length /= 4
        else:
            if not history:  # rounding hides the way down, but the iteration needs no search
                trial, passes = evaluate(point.x + point.step), passes + 1
                if (blind_steps := blind_steps + 1) > MOST_BLIND_STEPS or trial.value == np.inf:
                    break
                point = trial
            history.clear()
            continue
        s, y = trial.x - point.x, trial.gradient - point.gradient
        if s @ y > 0:
            history.append((s, y, trial.step - point.step))
        stride = 1.0 if s @ y > 0 else 3 * length  # the way off a saddle curves downwards
        point = trial
    return point, passes
