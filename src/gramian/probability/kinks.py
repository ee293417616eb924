"""Peaks under a prior with a kink at zero, such as Laplace's, which gives exact zeros."""

import numpy as np

from gramian.autodiff import grad, hessian
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.linalg.scaling import nonzero, unit_of
from gramian.optimize import ProximalGradient, minimize
from gramian.probability.target import LogDensity

_BESIDE_ZERO = 2.0**-500  # its square is still a normal number
_STEPS = 500


def kink_strengths(log_prior: LogDensity, u: Array, tested: Array) -> Array:
    """λ where the log prior falls like λ|uᵢ| as the `tested` entries leave zero; elsewhere 0."""

    def jump(size: float) -> Array:
        below, above = (grad(log_prior)(np.where(tested, side, u)) for side in (-size, size))
        return np.where(tested, below - above, 0) / 2

    near, far = jump(_BESIDE_ZERO), jump(4 * _BESIDE_ZERO)  # smooth, it would grow fourfold
    return np.where((near > 0) & (far < 2 * near), near, 0)


def shrink(
    f: LogDensity, u: Array, strengths: Array, steps: int = _STEPS
) -> tuple[Array, Certificate]:
    """Climb f, smooth but for its kinks, by FISTA in units that level its curvature."""

    def smooth(v: Array) -> Array:
        return -f(v) - strengths @ np.abs(v)

    units = unit_of(1 / np.sqrt(nonzero(np.abs(hessian(smooth)(u).diagonal()))))
    method = ProximalGradient(l1=strengths * units, accelerated=True)
    found = minimize(lambda v: smooth(units * v), u / units, method=method, max_steps=steps)
    return units * found.x, found.certificate
