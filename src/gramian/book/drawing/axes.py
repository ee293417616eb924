"""One axis of a panel: where values fall, and which to mark."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    log: bool = False
    label: str = ""
    marks: Mapping[float, str] | None = None

    def __post_init__(self) -> None:
        if not (0 if self.log else -math.inf) < self.low < self.high < math.inf:
            raise ValueError(f"An axis cannot run from {self.low} to {self.high}.")

    def share(self, values: ArrayLike) -> Array:
        """0 at the low end and 1 at the high. On a log axis, zero is far below the low end."""
        if self.log:
            logs = np.log(np.maximum(values, 1e-300)) - math.log(self.low)
            return logs / math.log(self.high / self.low)
        return np.subtract(values, self.low) / (self.high - self.low)

    def spaced(self, count: int) -> Array:
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, count)

    def ticks(self, most: float) -> Mapping[float, str]:
        """Round values, and their text."""
        if self.marks is not None:
            return self.marks
        if self.log:
            first = math.ceil(math.log10(self.low) - 1e-9)
            last = math.floor(math.log10(self.high) + 1e-9)
            stride = max(1, math.ceil((last - first) / most))
            return {10.0**k: f"$10^{{{k}}}$" for k in range(first, last + 1) if k % stride == 0}
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = power * next(m for m in (1, 2, 5, 10) if m * power >= rough * (1 - 1e-9))
        steps = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return {k * step: f"{k * step:g}".replace("-", "−") for k in steps}
