"""What a Hessian says: the kind of a critical point, and how gradient descent will fare."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.optimize.kkt import TOLERANCE, is_stationary
from gramian.optimize.problem import Function, Problem, as_point

Verdict = Literal["minimum", "maximum", "saddle", "inconclusive", "not critical"]


@dataclass(frozen=True, eq=False)
class Curvature:
    """The second-derivative test, and the eigenvalues of the Hessian behind it, lowest first.

    The counts `positive` and `negative` are made after equilibration, which keeps the signs, so
    they are right even where the units of x make an eigenvalue look like zero.
    """

    verdict: Verdict
    hessian: Array
    eigenvalues: Array
    positive: int
    negative: int

    @property
    def best_step(self) -> float:
        """2/(λmax + λmin): the fixed step with which gradient descent converges fastest."""
        return 2 / sum(self._extremes())

    @property
    def contraction(self) -> float:
        """(λmax − λmin)/(λmax + λmin): what each best step leaves of the error."""
        lowest, highest = self._extremes()
        return (highest - lowest) / (highest + lowest)

    @property
    def step_limit(self) -> float:
        """2/λmax: gradient descent diverges with any longer step."""
        return 2 / self._extremes()[1]

    def _extremes(self) -> tuple[float, float]:
        if self.positive < len(self.eigenvalues):
            raise ValueError("The Hessian is not positive definite, so no step size is best.")
        return max(float(self.eigenvalues[0]), 0.0), float(self.eigenvalues[-1])


def classify_hessian(hessian: ArrayLike) -> Curvature:
    """The kind of a critical point with this Hessian. Mixed signs make a saddle, zeros or not."""
    H = np.atleast_2d(as_point(hessian, "The Hessian"))
    if H.ndim != 2 or H.shape[0] != H.shape[1]:
        raise ValueError(f"A Hessian must be square, not of shape {H.shape}.")
    H = H / 2 + H.T / 2
    diagonal = np.abs(H.diagonal())
    d = np.where(diagonal > 0, diagonal, 1) ** -0.5
    for _ in range(20):
        rows = np.abs(d[:, None] * H * d).max(axis=1)
        d /= np.sqrt(np.where(rows > 0, rows, 1))
    signs = np.linalg.eigvalsh(d[:, None] * H * d)
    zero = 16 * len(H) * EPS * np.abs(signs).max()
    positive, negative = int(np.sum(signs > zero)), int(np.sum(signs < -zero))
    verdict: Verdict = "saddle" if positive and negative else "inconclusive"
    if len(H) in (positive, negative):
        verdict = "minimum" if positive else "maximum"
    return Curvature(verdict, H, np.linalg.eigvalsh(H), positive, negative)


@np.errstate(all="ignore")
def classify_point(
    f: Function, x: ArrayLike, *, tol: float = TOLERANCE, scale: ArrayLike = 0.0
) -> Curvature:
    """Whether x is a critical point of f, and of what kind. `tol` and `scale` are `check_kkt`'s."""
    problem = Problem.pose(f, as_point(x, "x"))
    curvature = classify_hessian(problem.hessian(problem.start))
    critical = is_stationary(problem, tol, scale)
    return curvature if critical else replace(curvature, verdict="not critical")
