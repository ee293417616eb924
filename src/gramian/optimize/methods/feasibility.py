"""Finding a feasible point, or evidence that none is near."""

import numpy as np

from gramian.core.arrays import Array
from gramian.optimize.methods.newton import Newton
from gramian.optimize.problem import Problem
from gramian.optimize.run import Run, Stop


def restore_feasibility(run: Run) -> None:
    """Move to where the squared violations are least, and stop if even there they are not zero."""
    problem, model = run.problem, run.model()
    if model is None:
        return
    # The violation itself sets the scale of a constraint whose gradient vanishes.
    reach = np.maximum(model.reach, problem.violations(run.x))

    def squared_violation(x: Array) -> Array:
        c = problem.stacked(x) / reach
        return np.sum(np.where(problem.is_ineq & (c < 0), 0, c) ** 2)

    inner = Problem(squared_violation, run.x, problem.shape)
    least = Run(inner, Newton(), run.tol, 200).finish()
    x = np.ravel(least.x)
    if np.isfinite(value := problem.value(x)):
        run.visit(x, value)
        terms = np.abs(problem.jacobian(x)) @ np.maximum(np.abs(x), np.abs(inner.start))
        if least.certificate.ok and np.any(problem.violations(x) > 1e-9 * (terms + reach)):
            raise Stop("infeasible")
