"""Newton's method: as the textbook has it, and safeguarded."""

from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.optimize.kkt import ZERO
from gramian.optimize.model import ROUNDING, LocalModel
from gramian.optimize.probes import Surroundings
from gramian.optimize.problem import Problem, finite
from gramian.optimize.run import Method, Run


@dataclass(frozen=True)
class Newton(Method):
    """x ← x − step·H⁻¹∇f, which is drawn to saddles and maxima too.

    With no `step`, negative curvature is reversed and a line search makes every step descend.
    """

    step: float | None = None
    max_steps = 1000

    def solve(self, run: Run) -> None:
        if self.step is None:
            refine(run, run.max_steps)
            return
        problem = run.problem
        while True:
            H = problem.hessian(run.x)
            if not np.isfinite(H).all():
                return
            d = np.where(H.diagonal() == 0, 1, np.abs(H.diagonal())) ** -0.5
            newton = d * np.linalg.lstsq(d[:, None] * H * d, d * problem.gradient(run.x))[0]
            x = run.x - self.step * newton
            if np.array_equal(x, run.x):
                return
            run.advance(x, problem.value(x))


def refine(run: Run, steps: int) -> None:
    """Take Newton steps on the KKT conditions until rounding leaves nothing to gain."""
    problem, shortest, idle = run.problem, np.inf, 0
    for _ in range(steps):
        model = run.model()
        if model is None or idle == 3:
            return
        run.stop_if_far()
        merit = _Merit(problem, model)
        moves = np.any(np.abs(model.step) > 4 * EPS * np.abs(model.x))
        x = merit.search(model.step) if moves else None
        if x is None and model.convex and run.kkt():
            return
        gained = x is not None and merit(x) < merit.here - merit.rounding
        converging = x is not None and model.convex and model.length(model.step) < shortest / 100
        if not (gained or converging):
            escape = Surroundings(problem, model).way_down()
            if escape is not None:
                x, gained = merit.extend(escape), True
        if x is None or np.array_equal(x := problem.clipped(x), run.x):
            return
        length = model.length(x - run.x)
        idle = 0 if gained or length < 0.9 * shortest else idle + 1
        shortest = length if gained else min(length, shortest)
        run.visit(x, problem.value(x))
        if not gained and length < 1e3 * EPS and run.kkt():
            return


class _Merit:
    """f plus the violations, each priced above its multiplier: what a step has to lower."""

    def __init__(self, problem: Problem, model: LocalModel) -> None:
        self.problem, self.model = problem, model
        floor = np.abs(model.gradient) @ model.units or 1.0
        self.prices = 2 * np.abs(model.multipliers) + floor / model.reach
        self.here = self(model.x)
        terms = self.prices @ np.abs(model.jacobian) @ np.abs(model.x)
        self.rounding = ROUNDING * (abs(model.value) + terms)

    def __call__(self, x: Array) -> float:
        x = self.problem.clipped(x)
        merit = self.problem.value(x) + self.prices @ self.problem.violations(x)
        if merit == -np.inf:
            # A true pit, such as log's at 0, has finite sides; an underflow inside f has not.
            beside = self.problem.value(x + 1e-9 * (self.model.x - x))
            return merit if -np.inf < beside < self.model.value else np.inf
        return np.inf if np.isnan(merit) else merit

    def search(self, step: Array) -> Array | None:
        """A point along `step` that is no worse, or None."""
        model = self.model
        length = model.length(step)
        if not np.isfinite(length):
            return None
        # So near the answer, the gain is below what the cancellation inside f may cost.
        terms = self.rounding / ROUNDING + model.stiffness @ model.x**2
        noise = ROUNDING * np.sqrt(terms * abs(model.value)) if length < 1e-2 else 0
        allowance = 1e-9 * terms if length < 1e-5 else max(noise, self.rounding)
        if not model.convex:
            step = step / max(1, length / 10)
            guessed = not (model.x.any() or len(model.constraints))
            if guessed and length > 10 and abs(model.gradient @ step) <= 1e3 * allowance:
                # The units at x = 0 were too small for a step to show. Each variable's bowl is not.
                step = finite(-model.gradient / model.stiffness)
        if self(model.x + step) <= self.here + allowance:
            return self._zeroed(self.extend(step))
        while model.length(step := step / (2 if model.length(step) < 1e3 else 100)) > EPS:
            if self(model.x + step) < self.here:
                return model.x + step
        return None

    def extend(self, step: Array) -> Array:
        """x + step, with the step doubled for as long as that is clearly better."""
        best = self(self.model.x + step)
        for _ in range(30):
            if not -np.inf < (further := self(self.model.x + 2 * step)) < best - self.rounding:
                break
            step, best = 2 * step, further
        return self.model.x + step

    def _zeroed(self, x: Array) -> Array:
        """x with exact zeros where it is all but zero, which Newton steps only ever approach."""
        sizes = np.maximum(self.model.units, np.abs(self.problem.start))
        vanishing = (np.abs(x) <= ZERO * sizes) & (np.abs(x) <= 0.9 * np.abs(self.model.x))
        zeroed = np.where(vanishing, 0, x)
        return zeroed if vanishing.any() and self(zeroed) <= self(x) + self.rounding else x
