"""The quadratic programme behind every kernel machine, and the evidence that it is solved.

    maximise  targetᵀa − ½ aᵀKa   subject to   lower ≤ a ≤ upper,  Σa = 0

Its gradient is g = target − Ka. At a solution there is a bias b with g ≤ b wherever a can rise and
g ≥ b wherever a can fall, and the fitted function is f = Σ aᵢ k(xᵢ, ·) + b.
"""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate

MEASURE, GAP = "KKT violation", "relative duality gap"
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

    @cached_property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def part(self, first: int, stop: int) -> "Duals":
        """The programmes from `first` up to `stop`."""
        if stop - first == len(self):
            return self
        t = slice(self.starts[first], self.starts[stop])
        starts = self.starts[first : stop + 1] - t.start
        return Duals(starts, self.points[t], self.target[t], self.lower[t], self.upper[t])

    def origin(self) -> "Solution":
        """The start from nothing."""
        return Solution(np.zeros(len(self.points)), self.target, np.zeros(len(self), np.intp))

    def total(self, values: Array) -> Array:
        """The sum in each programme of a value for each variable."""
        return np.add.reduceat(values, self.starts[:-1])

    def extremes(self, a: Array, g: Array) -> tuple[Array, Array]:
        """In each programme, the largest g where a can rise and the least where it can fall."""
        return (
            np.maximum.reduceat(np.where(a < self.upper, g, -np.inf), self.starts[:-1]),
            np.minimum.reduceat(np.where(a > self.lower, g, np.inf), self.starts[:-1]),
        )

    def violation(self, a: Array, residual: Array) -> Array:
        """In each programme, the most that a variable needs f raised, plus the most lowered."""
        rise, fall = self.extremes(a, residual)
        return np.maximum(rise, 0) - np.minimum(fall, 0)


class Effort(NamedTuple):
    """How near to solve each programme, and what may be spent on it.

    A `hard` margin has no bounds, and is refused once the objective is seen to have none either.
    """

    tolerance: float
    max_steps: int
    shrinking: bool = True
    cache_bytes: float = 200e6
    hard: bool = False
    abandoned: Event | None = None

    def check(self) -> None:
        """End this thread's work if nobody waits for it any longer."""
        if self.abandoned and self.abandoned.is_set():
            raise CancelledError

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

    @classmethod
    def join(cls, parts: Sequence["Solution"]) -> "Solution":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((part.a, part.gradient, part.steps) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def part(self, duals: Duals, first: int, stop: int) -> "Solution":
        """That of `duals.part(first, stop)`."""
        t = slice(duals.starts[first], duals.starts[stop])
        return Solution(self.a[t], self.gradient[t], self.steps[first:stop])


def _relative_gap(duals: Duals, a: Array, residual: Array) -> float:
    """(primal − dual) / primal, at its worst, from terms that are each at least 0.

    An infinite cost is a constraint, which the violation covers: it is charged at its multiplier.
    """
    price = np.where(residual > 0, duals.upper, duals.lower)
    loss = np.maximum(np.where(np.isinf(price), a, price) * residual, 0)
    gap = duals.total(loss - a * residual)
    primal = duals.total(loss + a * (duals.target - residual) / 2)
    return np.where(gap > 0, gap / np.maximum(primal, gap), 0).max()


def certify(
    duals: Duals,
    a: Array,
    residual: Array,
    tolerance: float,
    convex: bool,
    advice: str,
    rounding: float = 0.0,
) -> Certificate:
    """The worst violation of the optimality conditions, given target − f to within `rounding`.

    For a `convex` programme, the details hold the largest duality gap as a share of the primal
    objective. Otherwise the conditions show only that no step along two variables goes uphill.
    """
    measure = MEASURE if convex else f"{MEASURE} (stationarity only)"
    with np.errstate(all="ignore"):
        in_box = ((duals.lower <= a) & (a <= duals.upper)).all()
        if not (in_box and (abs(duals.total(a)) <= LARGEST_IMBALANCE * duals.total(abs(a))).all()):
            advice = "The dual coefficients break their constraints: fit again."
            return Certificate(measure, np.inf, tolerance, advice)
        violation = np.hypot(duals.violation(a, residual).max(), rounding)
        details = {GAP: _relative_gap(duals, a, residual)} if convex else {}
    return Certificate(measure, violation, tolerance, advice, details)
