"""A quadratic model of the likelihood, and its best step within a box."""

import math
from collections.abc import Sequence

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.regression.functions.process.likelihood import Slope

FLAT = 1e-11  # of the curvature along each axis, the least that is believed in any direction
NOTHING = 1e-14  # added to that, so that a hyperparameter with no effect stays where it is
# The power of each kind of hyperparameter in which a kernel is linear, as that power nears 0.
POWERS = {"variance": 1.0, "sigma": 2.0, "length_scale": -2.0, "alpha": -1.0}
WEAK = 0.2  # the information on a logarithm at which its coordinate is half way to linear


@kernel()
def _multiply(A: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(x)):
            total += A[i, j] * x[j]
        out[i] = total


@kernel()
def _add_outer(A: Array, v: Array, factor: float) -> None:
    for i in range(len(v)):
        for j in range(len(v)):
            A[i, j] += factor * v[i] * v[j]


@kernel()
def _active_set(g: Array, H: Array, low: Array, high: Array, d: Array, work: Array) -> None:
    """From d = 0, free the entry that gains most, and go to the free ones' optimum or to a bound.

    H has a unit diagonal. `work` is zero, and has three rows more.
    """
    p = len(g)
    inverse, pull, v, free = work[:p], work[p], work[p + 1], work[p + 2]  # H⁻¹ on the free entries
    blocked = False
    for _ in range(20 * p):
        _multiply(H, d, pull)
        k, most = -1, 0.0
        for i in range(p):
            pull[i] = g[i] - pull[i]
            if (
                free[i] == 0
                and abs(pull[i]) > most
                and d[i] != (high[i] if pull[i] > 0 else low[i])
            ):
                k, most = i, abs(pull[i])
        if not blocked:
            if k < 0:
                return
            _multiply(inverse, H[k], v)
            pivot, v[k], free[k] = 1.0, -1.0, 1.0
            for i in range(p):
                pivot -= 0.0 if i == k else H[k, i] * v[i]
            _add_outer(inverse, v, 1 / max(pivot, FLAT))
        _multiply(inverse, pull, v)
        k, length, wall = -1, 1.0, 0.0
        for i in range(p):
            bound = high[i] if v[i] > 0 else low[i]
            if v[i] != 0 and (bound - d[i]) / v[i] < length:
                k, length, wall = i, (bound - d[i]) / v[i], bound
        for i in range(p):
            d[i], v[i] = d[i] + length * v[i], inverse[k, i]
        blocked = k >= 0
        if blocked:
            _add_outer(inverse, v, -1 / v[k])
            d[k], free[k] = wall, 0.0
            for i in range(p):
                inverse[k, i] = inverse[i, k] = 0.0


@kernel()
def _equilibrate(H: Array, units: Array, out: Array) -> None:
    for i in range(len(H)):
        units[i] = math.sqrt((1 + FLAT) * abs(H[i, i]) + NOTHING)
        for j in range(i):
            out[i, j] = out[j, i] = H[i, j] / units[i] / units[j]
        out[i, i] = 1


def best_step(g: Array, H: Array, low: Array, high: Array) -> tuple[Array, float]:
    """The step d within bounds that maximises gᵀd − ½dᵀHd, and that gain.

    SciPy's bounded least squares would take longer than the likelihood of a hundred rows.
    """
    p = len(g)
    units, scaled, step = np.empty(p), np.empty((p, p)), np.zeros(p)
    _equilibrate(H, units, scaled)
    _active_set(g / units, scaled, low * units, high * units, step, np.zeros((p + 3, p)))
    step /= units
    return step, float(step.dot(g) - step.dot(H).dot(step) / 2)


@kernel()
def _learn(H: Array, bend: Array, g: Array, move: Array, gradient: Array, work: Array) -> None:
    """Powell's damped BFGS update, from the `gradient` at a `move` of theta away."""
    back, change, image = work[0], work[1], work[2]
    for i in range(len(g)):
        back[i] = math.expm1(bend[i] * move[i]) / bend[i]
        change[i] = g[i] - gradient[i] / (1 + bend[i] * back[i])
    _multiply(H, back, image)
    expected = seen = 0.0
    for i in range(len(g)):
        expected, seen = expected + back[i] * image[i], seen + back[i] * change[i]
    if not expected > 0:
        return
    if seen < 0.3 * expected:
        for i in range(len(g)):
            change[i] = image[i] + 0.7 * expected / (expected - seen) * (change[i] - image[i])
        seen = 0.3 * expected
    _add_outer(H, image, -1 / expected)
    _add_outer(H, change, 1 / seen)


class Model:
    """The likelihood near `theta`, as a quadratic in d = (exp(λ·change of theta) − 1) / λ.

    For what the data determine well, λ is near 0 and d is the change of the logarithm. For the
    rest, d is linear in a variance or in 1/ℓ². So a needless term or column goes in a step or two,
    where logarithms would take dozens, and it can come back.

    The curvature is the information, with what that leaves out: a term of the gradient's size from
    taking logarithms, and BFGS updates from the `past` (theta, gradient), damped to stay positive.
    """

    def __init__(
        self, theta: Array, slope: Slope, powers: Array, past: Sequence[tuple[Array, Array]]
    ) -> None:
        g, information = slope.gradient, slope.information.diagonal()
        linearity = 1 / (1 + information / (WEAK * powers**2))
        self.theta, self.gradient, self.bend = theta, g, powers * linearity
        self.reach = np.maximum(1, 0.1 / np.sqrt(information + NOTHING))  # for a unit of trust
        self.curvature = H = slope.information.copy()
        H.ravel()[:: len(g) + 1] += np.abs(g) * (1 - linearity) / 2
        for there, gradient in past:
            _learn(H, self.bend, g, there - theta, gradient, np.empty((3, len(g))))

    def coordinates(self, change: Array) -> Array:
        return np.expm1(self.bend * change) / self.bend

    def step(self, box: Array, trust: float) -> tuple[Array, Array, float]:
        """The best d for changes of theta within the rows of `box`, its theta, and its gain."""
        (low, high), limit = self.coordinates(box), trust * self.reach
        low, high = np.maximum(low, -limit), np.minimum(high, limit)
        d, gain = best_step(self.gradient, self.curvature, low, high)
        return d, self.theta + np.log1p(self.bend * d) / self.bend, gain

    def squared_distance(self, d: Array, theta: Array) -> float:
        """From the end of the step d to theta, in standard errors."""
        gap = self.coordinates(theta - self.theta) - d
        return float(gap @ self.curvature @ gap)
