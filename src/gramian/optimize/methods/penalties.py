"""Constraints turned into a price on violating them. Each step is a whole unconstrained solve."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gramian.core.arrays import Array
from gramian.optimize.methods.automatic import Automatic
from gramian.optimize.methods.feasibility import restore_feasibility
from gramian.optimize.methods.from_scipy import Rescaled
from gramian.optimize.problem import Problem
from gramian.optimize.run import Method, Run, Stop

# A weight this many times the natural one leaves f below the rounding error of the penalty.
HEAVIEST = 1e14


@dataclass(frozen=True)
class Penalty(Method):
    """Minimise f + ½ρ‖violation‖², for ρ = weight, weight·growth, ….

    By default each constraint has its own first weight, which balances it against f.
    """

    weight: float | None = None
    growth: float = 10.0
    takes_constraints = True
    max_steps = 100

    def __post_init__(self) -> None:
        if not (self.growth >= 1 and (self.weight is None or self.weight > 0)):
            raise ValueError("weight must be positive, and growth at least 1.")

    def update(self, estimate: Array, progressed: bool) -> tuple[Array, float]:
        """The multipliers of the next round, and the factor on its weights."""
        return np.zeros_like(estimate), self.growth

    def solve(self, run: Run) -> None:
        problem = run.problem
        if not len(problem.is_ineq):
            Automatic().solve(run)
            return
        scaled = Rescaled(run)
        natural = scaled.height / scaled.reach**2
        rho = 10 * natural if self.weight is None else np.full(len(natural), float(self.weight))
        multipliers, violation = np.zeros(len(rho)), np.inf
        for _ in range(run.max_steps):
            if np.all(rho > HEAVIEST * natural):
                break
            inner = Problem(partial(_augmented, problem, multipliers, rho), run.x, problem.shape)
            found = Run(inner, Automatic(), run.tol, 1000).finish()
            if found.status == "unbounded":
                rho = rho * 100
                continue
            x = np.ravel(found.x)
            run.visit(x, problem.value(x))
            if run.kkt():
                return
            estimate = _shifted(problem, multipliers + rho * problem.constraints(x))
            violation, earlier = np.max(problem.violations(x) / scaled.reach), violation
            multipliers, factor = self.update(estimate, violation <= earlier / 4)
            rho = rho * factor
        if not run.steps and run.max_steps:
            # No weight held the point back, which can also happen when the constraints would.
            status = Run(problem, Automatic(), run.tol, None).finish().status
            raise Stop(status if status in ("unbounded", "infeasible") else "diverged")
        if run.kkt().fault == "feasibility" and run.steps < run.max_steps:
            restore_feasibility(run)


@dataclass(frozen=True)
class AugmentedLagrangian(Penalty):
    """The penalty plus λᵀc, with λ ← λ + ρc each round, so that ρ need not grow without end."""

    def update(self, estimate: Array, progressed: bool) -> tuple[Array, float]:
        return estimate, 1.0 if progressed else self.growth


def _shifted(problem: Problem, multipliers: Array) -> Array:
    return np.where(problem.is_ineq & (multipliers < 0), 0, multipliers)


def _augmented(problem: Problem, multipliers: Array, rho: Array, x: Array) -> Array:
    shifted = _shifted(problem, multipliers + rho * problem.stacked(x))
    return problem.f(x) + np.sum(shifted**2 / (2 * rho))
