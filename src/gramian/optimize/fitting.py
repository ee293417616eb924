"""Nonlinear least squares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from gramian import autodiff
from gramian.core.arrays import EPS, Array
from gramian.optimize.kkt import TOLERANCE
from gramian.optimize.methods.automatic import NEWTON_STEPS, Automatic
from gramian.optimize.methods.newton import refine
from gramian.optimize.problem import Function, arrayed, finite
from gramian.optimize.result import Result
from gramian.optimize.run import Method, Run
from gramian.optimize.solve import minimize


def least_squares(
    residuals: Function, x0: ArrayLike, *, tol: float = TOLERANCE, max_steps: int | None = None
) -> Result:
    """Find a local minimum of Σ residuals(x)², which is the `value` of the result.

    This is `minimize` with Gauss–Newton steps, which are surer from a poor start.
    """

    residuals = arrayed(residuals)

    def squares(x: Array) -> Array:
        return np.sum(residuals(x) ** 2)

    return minimize(squares, x0, method=_GaussNewton(residuals), tol=tol, max_steps=max_steps)


@dataclass(frozen=True)
class _GaussNewton(Method):
    """MINPACK's Levenberg–Marquardt fit in units of the start, finished by Newton steps."""

    residuals: Function

    def solve(self, run: Run) -> None:
        shaped, size = run.problem.shaped, np.sqrt(run.value) or 1.0
        start = run.x
        slopes = autodiff.jacobian(self.residuals)
        first = finite(slopes(shaped(start))).reshape(-1, start.size)
        lengths = np.linalg.norm(first / size, axis=0)
        units = np.where(start != 0, np.abs(start), 1 / np.where(lengths > 0, lengths, 1))
        # MINPACK wants at least as many residuals as variables.
        padding = np.zeros((max(start.size - len(first), 0), start.size))

        def values(z: Array) -> Array:
            return np.append(self.residuals(shaped(z * units)), padding[:, 0]) / size

        def jacobian(z: Array) -> Array:
            # It is asked for exactly at the points that MINPACK accepts.
            if ((x := z * units) != run.x).any():
                run.visit(x, run.problem.value(x))
            J = first if run.x is start else finite(slopes(shaped(x))).reshape(first.shape)
            return np.concatenate([J * (units / size), padding])

        if lengths.any():
            # With MINPACK's own first radius, of 100, a poor start more often leaves its basin.
            options = {"ftol": 10 * EPS, "xtol": 1e-10, "maxfev": 5000, "full_output": True}
            fit = optimize.leastsq(
                values,
                start / units,
                Dfun=jacobian,
                diag=np.ones(start.size),
                factor=0.1,
                **options,
            )
            if ((x := fit[0] * units) != run.x).any():
                run.visit(x, run.problem.value(x))
        refine(run, NEWTON_STEPS)
        if not run.kkt():
            Automatic().solve(run)
