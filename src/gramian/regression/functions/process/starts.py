"""Kernels, starting points and bounds that follow the scale of the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from gramian.core.arrays import Array
from gramian.kernels import RBF, Constant, Kernel, Periodic, Power, Product, Sum, White
from gramian.kernels.stationary import Stationary
from gramian.linalg.scaling import lengths, nonzero
from gramian.regression.functions.process.likelihood import Observations

RANGE = math.log(1e5)  # of a length or an amplitude, either way from the data's own
ROWS_PER_SCALE, MOST_SCALES = 10, 32
NOISE_SHARES = (0.3, 0.01)


@dataclass(frozen=True, repr=False)
class ProportionalRBF(RBF):
    """An RBF whose length scales are tuned by one common factor."""

    @property
    def theta(self) -> Array:
        return super().theta[:1]

    def with_theta(self, theta: Array) -> Self:
        return super().with_theta(super().theta + (theta - self.theta))

    def _scale_derivatives(self, K: Array, X: Array, centres: Array) -> Iterator[Array]:
        yield K * cdist(*self._in_own_units(X, centres), "sqeuclidean")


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
        shifted = data.X - data.X[0]
        spread = lengths(shifted - shifted.mean(0)) / math.sqrt(len(data))
        with np.errstate(over="ignore"):
            squares = data.weights @ (data.Y**2).mean(1) + data.scatter.sum() / data.Y.shape[1]
        if data.Y.any() and not 1e-250 < squares < 1e250:
            raise ValueError("The squares of the values in y are beyond float64: rescale y.")
        return cls(
            data.X[:: 1 + len(data) // 256], spread, float(squares / data.weights.sum()) or 1.0
        )

    def lengths(self, each: bool) -> Any:
        if each:
            return nonzero(self.spread) * self.reach * math.sqrt(len(self.spread))
        return self.reach * (float(lengths(self.spread)) or 1.0)


def default_kernel(data: Observations) -> Kernel:
    """Amplitude, noise, and a length scale for each column if there are rows enough to tell."""
    scale, d = Scale.of(data), data.X.shape[1]
    each = d == 1 or (d <= MOST_SCALES and len(data) >= ROWS_PER_SCALE * d)
    shape = (RBF if each else ProportionalRBF)(length_scale=scale.lengths(d > 1))
    return scale.variance * shape + White(NOISE_SHARES[0] * scale.variance)


def _matched(kernel: Kernel, scale: Scale) -> Kernel:
    """The kernel with its free hyperparameters set to the scale. Periods and shapes stay."""
    if isinstance(kernel, Sum):
        parts, finer = [], scale
        for part in kernel.parts:  # alike terms must start apart, or they never separate
            parts.append(_matched(part, scale if isinstance(part, White) else finer))
            finer = replace(finer, reach=finer.reach / 4, variance=finer.variance / 4)
        return replace(kernel, parts=tuple(parts))
    if isinstance(kernel, Product):
        parts = [_matched(part, replace(scale, variance=1.0)) for part in kernel.parts]
        for i, part in enumerate(parts):
            if isinstance(part, Constant) and part.free:
                rest = replace(kernel, parts=tuple(parts))
                size = abs(rest.diagonal(scale.X).mean() + rest.noise(scale.X).mean())
                parts[i] = Constant(scale.variance / (size if 1e-50 < size < 1e50 else 1))
                break
        return replace(kernel, parts=tuple(parts))
    if isinstance(kernel, Power):
        root = replace(scale, variance=scale.variance ** (1 / kernel.exponent))
        return replace(kernel, base=_matched(kernel.base, root))
    if isinstance(kernel, Constant | White) and kernel.free:
        return replace(
            kernel, variance=scale.variance * (scale.noise if isinstance(kernel, White) else 1)
        )
    if isinstance(kernel, Stationary) and "length_scale" in kernel.free:
        kernel._require_columns(len(scale.spread))
        changes: dict[str, Any] = {"gamma": None} if isinstance(kernel, RBF) else {}
        size = np.size(kernel.scales)
        in_radians = isinstance(kernel, Periodic)
        changes["length_scale"] = (1.0,) * size if in_radians else scale.lengths(size > 1)
        return replace(kernel, **changes)
    return kernel


def natural_bounds(kernel: Kernel, data: Observations) -> Array:
    """Lengths and amplitudes within 10⁵ of the data's own, and always the kernel as it is."""
    scale = Scale.of(data)
    centre = _matched(kernel, scale).theta
    is_variance = _matched(kernel, replace(scale, variance=4 * scale.variance)).theta != centre
    width = RANGE * (1 + is_variance)
    given = np.clip(kernel.theta, centre - 3 * width, centre + 3 * width)
    return np.column_stack([np.minimum(centre - width, given), np.maximum(centre + width, given)])


def guesses(kernel: Kernel, data: Observations) -> list[Array]:
    """Values of theta, from functions that span the data to some that barely join neighbours."""
    scale, (n, d) = Scale.of(data), data.X.shape
    count = 2 + min(4, int(math.log(n, 4) / d))
    found = [
        _matched(kernel, replace(scale, reach=2 / 4**k, noise=share)).theta
        for k in range(count)
        for share in NOISE_SHARES
    ]
    return list({theta.tobytes(): theta for theta in found}.values())
