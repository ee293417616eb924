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
from gramian.optimize.problem import Function, arrayed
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
    """SciPy's trust-region fit in units of the start, finished by Newton steps."""

    residuals: Function

    def solve(self, run: Run) -> None:
        shaped, size = run.problem.shaped, np.sqrt(run.value) or 1.0

        def slopes(x: Array) -> Array:
            J = np.reshape(autodiff.jacobian(self.residuals)(shaped(x)), (-1, x.size)) / size
            return np.nan_to_num(J, posinf=0, neginf=0)

        def jacobian(z: Array) -> Array:
            # SciPy asks for a Jacobian exactly at the points that it accepts.
            if not np.array_equal(x := z * units, run.x):
                run.visit(x, run.problem.value(x))
            return slopes(x) * units

        lengths = np.linalg.norm(slopes(run.x), axis=0)
        units = np.where(run.x != 0, np.abs(run.x), 1 / np.where(lengths > 0, lengths, 1))
        if lengths.any():
            optimize.least_squares(
                lambda z: np.ravel(self.residuals(shaped(z * units))) / size,
                run.x / units,
                jacobian,
                ftol=10 * EPS,
                xtol=1e-10,
                gtol=None,
                max_nfev=5000,
            )
        refine(run, NEWTON_STEPS)
        if not run.kkt():
            Automatic().solve(run)
