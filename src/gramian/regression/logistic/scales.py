"""The Hessian's diagonal, which gives the units in which a gradient is small or large."""

from typing import NamedTuple, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.jit import kernel

TINY = 1e-290
ULPS, MOST_ROUNDING = 4 * EPS, 1e-3


@kernel()
def _fill(sums: Array, theta: Array, l2: float, centre: bool, out: Array) -> tuple[float, float]:
    first, second, d = sums[0], sums[1], theta.shape[1] - 1
    total = size = 0.0
    for k in range(len(theta)):
        total += first[k, d] + TINY
    for k in range(len(theta)):
        per_curvature, terms = 1 / (first[k, d] + TINY), 0.0
        for j in range(d + 1):
            mean = first[k, j] * per_curvature if centre and j < d else 0.0
            diagonal = max(second[k, j] - first[k, j] * mean, 1e-8 * second[k, j])
            out[0, k, j], out[1, k, j] = mean, diagonal + l2 * (j < d) + TINY
            out[2, k, j] = np.sqrt(len(theta) / total) / np.sqrt(out[1, k, j])
            terms += abs(theta[k, j]) * np.sqrt(second[k, j] / total)
        size += terms
    return total, size


class Scales(NamedTuple):
    """With h the curvature of each row, and a its shifted columns.

    Attributes:
        second: Σ h·a², shaped as θ, like the next three.
        mean: The mean of a under h, if an intercept can take it up.
        diagonal: The Hessian's diagonal, once the columns are centred on that mean.
        per_unit: Turns a gradient into the typical change in scores that would cancel it.
        total: Σ h.
        rounding: The typical change in scores that rounding the coefficients makes.
    """

    second: Array
    mean: Array
    diagonal: Array
    per_unit: Array
    total: float
    rounding: float

    @classmethod
    def of(cls, sums: Array, theta: Array, l2: float, fit_intercept: bool) -> Self:
        """From Σ h·a and Σ h·a²."""
        sums, out = np.array(sums, order="C"), np.empty((3, *theta.shape))
        total, size = _fill(sums, np.array(theta, order="C"), float(l2), fit_intercept, out)
        return cls(sums[1], out[0], out[1], out[2], total, min(ULPS * size, MOST_ROUNDING))

    def centred(self, gradient: Array) -> Array:
        return gradient - self.mean * gradient[:, -1:]

    def leverage(self, columns: Array) -> Array:
        """Weights that make Σⱼ leverageⱼ·h·aⱼ² a row's share of the curvature in `columns`."""
        second = self.second.mean(axis=0)
        count = np.count_nonzero(columns & (second > 0)) or 1
        return columns / (count * second + 1e-150)

    def mend(self, H: Array, entries: Array) -> Array:
        """Restore, in place, the diagonal of any column that the sample behind H mostly missed."""
        second = (self.second if len(entries) > 1 else self.second.mean(axis=0)[None])[entries]
        np.fill_diagonal(H, np.where(H.diagonal() < second / 3, second, H.diagonal()))
        return H
