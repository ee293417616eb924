"""Gradient steps followed by a projection or a shrinkage."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.optimize.problem import Problem
from gramian.optimize.run import Method, Run
from gramian.optimize.schedules import Schedule, step_at


@dataclass(frozen=True, eq=False)
class ProximalGradient(Method):
    """x ← prox(x − step·∇f): projected gradient `within` a set, or ISTA on f(x) + Σ l1·|x|.

    Attributes:
        step: A number or a schedule. By default a line search finds each step.
        l1: The strength of the ℓ1 penalty, for all variables or for each.
        accelerated: Use FISTA's momentum, restarted whenever it points uphill.
    """

    step: Schedule | None = None
    l1: ArrayLike = 0.0
    accelerated: bool = False

    def check(self, problem: Problem) -> None:
        if problem.ineq or problem.eq:
            raise ValueError("ProximalGradient needs a set to project on: pass it as `within`.")
        strengths = self._strengths(problem)
        if not np.all((strengths >= 0) & (strengths < np.inf)):
            raise ValueError("l1 must be finite and not negative.")
        if problem.within and strengths.any():
            raise ValueError("ProximalGradient takes an l1 penalty or a set, but not both.")

    def smooth_problem(self, problem: Problem, x: Array) -> Problem:
        """Near x the penalty is linear, and holds at zero what f pulls too weakly to move."""
        l1 = self._strengths(problem)
        if not l1.any():
            return problem
        g = problem.gradient(x)
        held = ((x == 0) & (np.abs(g) <= l1 * (1 + 1e-9)) & (l1 > 0)).reshape(problem.shape)
        slope = (l1 * np.sign(np.where(x == 0, -g, x))).reshape(problem.shape)

        def f(v: Array) -> Array:
            return problem.f(np.where(held, 0, v)) + np.sum(np.where(held, v * v, slope * v))

        return replace(problem, f=f)

    def solve(self, run: Run) -> None:
        problem, l1 = run.problem, self._strengths(run.problem)
        x = y = self._prox(problem, run.x, 0)
        momentum, step = 1.0, None
        for k in count():
            value, g = problem.value_and_gradient(y)
            if not (np.isfinite(value) and np.isfinite(g).all()):
                if y is x:
                    return
                y, momentum = x, 1.0
                continue
            if self.step is None:
                step = step or (np.abs(y).max() or 1) / (np.abs(g).max() or 1)
                new, value, step = self._search(problem, y, value, g, 1.25 * step)
            else:
                step = step_at(self.step, k)
                new = self._prox(problem, y - step * g, step)
                value = problem.value(new)
            if np.array_equal(new, run.x) and y is x:
                return
            run.advance(new, value + l1 @ np.abs(new))
            if self.accelerated and (y - new) @ (new - x) < 0:
                following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
                y, momentum = new + (momentum - 1) / following * (new - x), following
            else:
                y, momentum = new, 1.0
            x = new

    def _search(
        self, problem: Problem, y: Array, value: float, g: Array, step: float
    ) -> tuple[Array, float, float]:
        """Halve the step until f lies under the parabola of curvature 1/step."""
        while step > 0:
            new = self._prox(problem, y - step * g, step)
            d, reached = new - y, problem.value(new)
            bound = d @ d / (2 * step)
            # Where values differ by little more than rounding, gradients tell the curvature.
            if abs(reached - value) < 1e-10 * abs(value):
                bend = (problem.gradient(new) - g) @ d / 2
            else:
                bend = reached - value - g @ d
            if bend <= bound:
                return new, reached, step
            step /= 2
        return y, value, step

    def _prox(self, problem: Problem, x: Array, step: float) -> Array:
        if problem.within:
            return problem.within.project(problem.shaped(x)).ravel()
        threshold = step * self._strengths(problem)
        return x - np.clip(x, -threshold, threshold)

    def _strengths(self, problem: Problem) -> Array:
        return np.broadcast_to(np.asarray(self.l1, dtype=float), problem.shape).ravel()
