"""The mean and standard deviation of a column, in a form that adds up over its parts."""

import math
from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import Array


@dataclass(frozen=True)
class Spread:
    weight: float = 0.0
    mean: float = 0.0
    deviation: float = 0.0

    @classmethod
    def of(cls, x: Array, weights: Array | None) -> "Spread":
        """Of the values that are there."""
        if (gaps := np.isnan(x)).all():
            return cls()
        if gaps.any():
            x, weights = x[~gaps], None if weights is None else weights[~gaps]
        weight = len(x) if weights is None else float(weights.sum())
        if not (span := np.ptp(x)):
            return cls(weight, float(x[0]))
        mean = np.average(x, weights=weights)
        # Dividing by the span first keeps the squares in range.
        share = np.sqrt(np.average(((x - mean) / span) ** 2, weights=weights))
        return cls(weight, float(mean), float(span * share))

    def __add__(self, other: "Spread") -> "Spread":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        p, q = math.sqrt(self.weight / weight), math.sqrt(other.weight / weight)
        deviation = math.hypot(p * self.deviation, q * other.deviation, p * q * gap)
        return Spread(weight, self.mean + other.weight / weight * gap, deviation)
