"""Kernels, starting points and bounds that follow the scale of the data."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.kernels import RBF, Constant, Kernel, Periodic, Power, Product, Sum, White
from gramian.kernels.stationary import Stationary
from gramian.linalg.scaling import nonzero
from gramian.regression.functions.process.observations import Observations
from gramian.regression.functions.process.translate import with_theta

RANGE = math.log(1e5)  # of a length or an amplitude, either way from the data's own
ROWS_PER_SCALE, MOST_SCALES = 10, 32
NOISY, QUIET = 0.3, 0.01  # shares of the variance


@dataclass(frozen=True, eq=False)
class Scale:
    """A guess at the function: it varies by `variance` over `reach` times the spread of X."""

    X: Array
    spread: Array  # of each column
    variance: float
    reach: float = 1.0
    noise: float = 1.0  # as a share of the variance

    @classmethod
    def of(cls, data: Observations) -> Self:
        return cls(data.X[:: 1 + len(data) // 256], data.spread, data.power)

    def lengths(self, each: bool) -> Any:
        if each:
            return tuple((nonzero(self.spread) * self.reach * len(self.spread) ** 0.5).tolist())
        return self.reach * (math.hypot(*self.spread.tolist()) or 1.0)


@dataclass(frozen=True, eq=False)
class Start:
    """A kernel as given, and the rows to tune it on. The default is tuned on X / `units`."""

    given: Any
    data: Observations
    units: Array | None = None

    @classmethod
    def default(cls, data: Observations) -> Self:
        """Amplitude, noise, and a length scale for each column if there are rows enough to tell."""
        (n, d), variance, X = data.X.shape, data.power, data.X - data.X[0]
        units, each = nonzero(data.spread), 1 < d <= MOST_SCALES and n >= ROWS_PER_SCALE * d
        shape = RBF(length_scale=(math.sqrt(d),) * d if each else math.sqrt(d))
        kernel = variance * shape + White(NOISY * variance)
        return cls(kernel, replace(data, X=np.divide(X, units, out=X)), units)

    def fitted(self, theta: Array | None) -> Any:
        """A kernel of the kind given, for the user's columns, with this theta or its own."""
        found = with_theta(self.given, theta)
        if self.units is None:
            return found
        (amplitude, shape), noise = found.parts[0].parts, found.parts[1]
        return amplitude * RBF(length_scale=np.squeeze(shape.length_scale * self.units)) + noise

    def theta_of(self, fitted: Kernel) -> Array:
        """The inverse of `fitted`."""
        if self.units is None:
            return fitted.theta
        amplitude, *scales, noise = fitted.theta
        return np.r_[amplitude, (scales - np.log(self.units))[: len(self.given.theta) - 2], noise]


def _matched(kernel: Kernel, scale: Scale) -> Kernel:
    """The kernel with its free hyperparameters set to the scale. Periods and shapes stay."""
    if isinstance(kernel, Sum):
        parts, finer = [], scale
        for part in kernel.parts:  # alike terms must start apart, or they never separate
            parts.append(_matched(part, scale if isinstance(part, White) else finer))
            finer = replace(finer, reach=finer.reach / 4, variance=finer.variance / 4)
        return kernel._changed(parts=tuple(parts))
    if isinstance(kernel, Product):
        parts = [_matched(part, replace(scale, variance=1.0)) for part in kernel.parts]
        for i, part in enumerate(parts):
            if isinstance(part, Constant) and part.free:
                rest = kernel._changed(parts=tuple(parts))
                size = abs((rest.diagonal(scale.X) + rest.noise(scale.X)).sum()) / len(scale.X)
                parts[i] = part._changed(
                    variance=scale.variance / (size if 1e-50 < size < 1e50 else 1)
                )
                break
        return kernel._changed(parts=tuple(parts))
    if isinstance(kernel, Power):
        root = replace(scale, variance=scale.variance ** (1 / kernel.exponent))
        return kernel._changed(base=_matched(kernel.base, root))
    if isinstance(kernel, Constant | White) and kernel.free:
        share = scale.noise if isinstance(kernel, White) else 1
        return kernel._changed(variance=scale.variance * share)
    if isinstance(kernel, Stationary) and "length_scale" in kernel.free:
        kernel._require_columns(len(scale.spread))
        changes: dict[str, Any] = {"gamma": None} if isinstance(kernel, RBF) else {}
        size = np.size(kernel.scales)
        in_radians = isinstance(kernel, Periodic)
        changes["length_scale"] = (1.0,) * size if in_radians else scale.lengths(size > 1)
        return kernel._changed(**changes)
    return kernel


def natural_bounds(kernel: Kernel, data: Observations) -> Array:
    """Lengths and amplitudes within 10⁵ of the data's own, and always the kernel as it is."""
    centre = _matched(kernel, Scale.of(data)).theta
    is_variance = np.array([name == "variance" for name, _ in kernel.hyperparameters()])
    width = RANGE * (1 + is_variance)
    given = np.clip(kernel.theta, centre - 3 * width, centre + 3 * width)
    return np.column_stack([np.minimum(centre - width, given), np.maximum(centre + width, given)])


def guesses(kernel: Kernel, data: Observations) -> list[Array]:
    """Values of theta, from functions that span the data to some that barely join neighbours."""
    scale, (n, d) = Scale.of(data), data.X.shape
    count = 2 + min(4, int(math.log(n, 4) / d))
    theta, narrower, quieter = (
        _matched(kernel, replace(scale, reach=reach, noise=share)).theta
        for reach, share in ((2, NOISY), (0.5, NOISY), (2, QUIET))
    )
    found = [each + k * (narrower - theta) for k in range(count) for each in (theta, quieter)]
    return list({each.tobytes(): each for each in found}.values())
