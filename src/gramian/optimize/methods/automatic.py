"""The default method: SciPy to get near, Newton to finish, and the certificate to say when."""

from dataclasses import dataclass

import numpy as np

from gramian.optimize.methods.feasibility import restore_feasibility
from gramian.optimize.methods.from_scipy import LBFGS, SQP, Rescaled
from gramian.optimize.methods.newton import refine
from gramian.optimize.run import Method, Run

ROUNDS, NEWTON_STEPS = 8, 60


@dataclass(frozen=True)
class Automatic(Method):
    """L-BFGS, or SQP beyond mere bounds, then Newton steps; again in fresh units if need be."""

    takes_constraints = True

    def solve(self, run: Run) -> None:
        inside = run.problem.clipped(run.x)
        if np.any(inside != run.x) and np.isfinite(value := run.problem.value(inside)):
            run.visit(inside, value)
        for _ in range(ROUNDS):
            before = run.value
            if run.problem.constrained and not run.problem.box:
                SQP().descend(Rescaled(run))
            else:
                LBFGS().descend(Rescaled(run), steps=min(100 + 10 * run.x.size, 1000))
            refine(run, NEWTON_STEPS)
            fault = run.kkt().fault
            if fault in (None, "tail"):
                return
            if fault == "feasibility":
                restore_feasibility(run)
            elif run.value == before:
                return
