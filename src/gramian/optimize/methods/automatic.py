"""The default method: SciPy to get near, Newton to finish, and the certificate to say when."""

from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import Array
from gramian.optimize.methods.from_scipy import LBFGS, ROUNDS, SQP, Rescaled
from gramian.optimize.methods.newton import refine
from gramian.optimize.problem import Problem
from gramian.optimize.run import Method, Run, Stop

NEWTON_STEPS = 60


@dataclass(frozen=True)
class Automatic(Method):
    """L-BFGS, or SQP under constraints, then Newton steps; again in fresh units if need be."""

    takes_constraints = True

    def solve(self, run: Run) -> None:
        for _ in range(ROUNDS):
            before = run.x, run.value
            if run.problem.constrained:
                SQP().descend(Rescaled(run))
            else:
                LBFGS().descend(Rescaled(run), steps=min(100 + 10 * run.x.size, 1000))
            refine(run, NEWTON_STEPS)
            fault = run.kkt().fault
            if fault in (None, "tail"):
                return
            if fault == "feasibility":
                restore_feasibility(run)
            elif run.value == before[1]:
                return


def restore_feasibility(run: Run) -> None:
    """Move to where the squared violations are least, and stop if even there they are not zero."""
    problem, reach = run.problem, Rescaled(run).reach

    def squared_violation(x: Array) -> Array:
        c = problem.stacked(x) / reach
        return np.sum(np.where(problem.is_ineq & (c < 0), 0, c) ** 2)

    inner = Problem(squared_violation, run.x, problem.shape)
    least = Run(inner, Automatic(), run.tol, None).finish()
    x = np.ravel(least.x)
    if np.isfinite(value := problem.value(x)):
        run.visit(x, value)
        terms = np.abs(problem.jacobian(x)) @ np.maximum(np.abs(x), np.abs(inner.start))
        if least.certificate.ok and np.any(problem.violations(x) > 1e-9 * terms):
            raise Stop("infeasible")
