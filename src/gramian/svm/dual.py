"""The quadratic programme behind every kernel machine, and the evidence that it is solved.

    maximise  targetᵀa − ½ aᵀKa   subject to   lower ≤ a ≤ upper,  Σa = 0

Its gradient is g = target − Ka. At a solution there is a bias b with g ≤ b wherever a can rise and
g ≥ b wherever a can fall, and the fitted function is f = Σ aᵢ k(xᵢ, ·) + b.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate

MEASURE = "KKT violation"
# How far from zero Σa may be, as a share of Σ|a|: the rounding of very many steps.
LARGEST_IMBALANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Duals:
    """Independent programmes on one kernel matrix, laid end to end.

    Programme p has the variables from starts[p] up to starts[p + 1], and variable t stands for
    row points[t] of the matrix. a = 0 must be feasible.
    """

    starts: Array
    points: Array
    target: Array
    lower: Array
    upper: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def part(self, first: int, stop: int) -> "Duals":
        """The programmes from `first` up to `stop`."""
        t = slice(self.starts[first], self.starts[stop])
        starts = self.starts[first : stop + 1] - t.start
        return Duals(starts, self.points[t], self.target[t], self.lower[t], self.upper[t])

    def extremes(self, a: Array, g: Array) -> tuple[Array, Array]:
        """In each programme, the largest g where a can rise and the least where it can fall."""
        return (
            np.maximum.reduceat(np.where(a < self.upper, g, -np.inf), self.starts[:-1]),
            np.minimum.reduceat(np.where(a > self.lower, g, np.inf), self.starts[:-1]),
        )


class Effort(NamedTuple):
    """How near to solve each programme, and what may be spent on it."""

    tolerance: float
    max_steps: int
    shrinking: bool = True
    cache_bytes: float = 200e6

    @property
    def goal(self) -> float:
        """Where a search stops, which leaves room for the rounding in its own gradient."""
        return 0.9 * self.tolerance


@dataclass(frozen=True, eq=False)
class Solution:
    """The variables, the float64 gradient there, and the steps that each programme took."""

    a: Array
    gradient: Array
    steps: Array


def certify(
    duals: Duals, a: Array, residual: Array, tolerance: float, convex: bool, advice: str
) -> Certificate:
    """The worst violation of the optimality conditions, given residual = target − f.

    For a `convex` programme, the details hold the largest duality gap as a share of the primal
    objective. Otherwise the conditions show only that no step along two variables goes uphill.
    """
    measure = MEASURE if convex else f"{MEASURE} (stationarity only)"

    def total(values: Array) -> Array:
        return np.add.reduceat(values, duals.starts[:-1])

    with np.errstate(all="ignore"):
        in_box = ((duals.lower <= a) & (a <= duals.upper)).all()
        if not (in_box and (abs(total(a)) <= LARGEST_IMBALANCE * total(abs(a))).all()):
            advice = "The dual coefficients break their constraints: fit again."
            return Certificate(measure, np.inf, tolerance, advice)
        rise, fall = duals.extremes(a, residual)
        violation = (np.maximum(rise, 0) - np.minimum(fall, 0)).max()
        details = {}
        if convex:
            gap = total((np.where(residual > 0, duals.upper, duals.lower) - a) * residual)
            primal = total(a * (duals.target + residual)) / 2 + gap
            details["relative duality gap"] = (gap / primal).max()
    return Certificate(measure, violation, tolerance, advice, details)
