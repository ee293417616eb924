"""Looking along the directions in which derivatives settle nothing."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.optimize.model import FLAT, ROUNDING, LocalModel
from gramian.optimize.problem import Problem

MAX_DIRECTIONS = 8
# Distances to look at, in the model's units.
LADDER = 4.0 ** np.arange(-10, 6)


class Surroundings:
    """The Lagrangian along the feasible tangent directions from the point of a model."""

    def __init__(self, problem: Problem, model: LocalModel) -> None:
        self.problem, self.model = problem, model
        self.level = self._height(model.x)
        terms = np.abs(model.multipliers) @ np.abs(model.jacobian) @ np.abs(model.x)
        self.rounding = ROUNDING * (abs(model.value) + terms) + np.finfo(float).tiny

    def way_down(self) -> Array | None:
        """A step to lower ground that Newton's step does not see: off a saddle or an inflection."""
        for v in self._both_ways(self.model.downhill):
            for t in LADDER[::-1]:
                if t <= 1 and self._allows(t * v) and self._rise(t * v) <= 0:
                    return t * v
        for v in self._both_ways(self.model.flat):
            lowest = None
            for t in LADDER:
                if not self._allows(t * v) or not (rise := self._rise(t * v)) <= 0:
                    break
                lowest = t * v if rise < 0 else lowest
            if lowest is not None:
                return lowest
        return None

    def fades(self, directions: list[Array]) -> bool:
        """Whether x lies on a tail that only rounding has made level, as exp(−x) is at 800."""
        flat, units = self.model.flat, self.model.units
        if len(flat) > 1:
            outwards = np.linalg.lstsq((flat / units).T, self.model.x / units)[0] @ flat
            directions = [*directions, outwards]
        for v in self._both_ways([*directions, *flat]):
            if all(self._allows(t * v) and self._rise(t * v) == 0 for t in LADDER[9:14]):
                slope = next((t for t in LADDER[:12] if self._rise(-t * v) > 0), None)
                if slope is not None and (self._underflows() or not self._has_rim(-slope * v)):
                    return True
        return False

    def _has_rim(self, step: Array) -> bool:
        """Whether the level ground ends at a definite place along `step`, as a hinge's does."""
        low, high = 0.0, 1.0
        noise = self._noise(self.model.x)
        for _ in range(50):
            middle = (low + high) / 2
            rises = self._height(self.model.x + middle * step) - self.level > noise
            low, high = (low, middle) if rises else (middle, high)
        rim = self.model.x + high * step
        beyond = max(1e-3 * np.abs(rim @ (step / self.model.units**2)), 1e-6 * self._squared(step))
        further = rim + step * beyond / self._squared(step)
        return not self._height(further) - self.level <= 100 * (self._height(rim) - self.level)

    def _squared(self, step: Array) -> float:
        return float(np.sum((step / self.model.units) ** 2))

    def _underflows(self) -> bool:
        with suppress(FloatingPointError), np.errstate(under="raise"):
            self.problem.value(self.model.x)
            return False
        return True

    def _both_ways(self, directions: Array | list[Array]) -> Iterator[Array]:
        for v in directions[:MAX_DIRECTIONS]:
            if v.any():
                yield v / self.model.length(v)
                yield -v / self.model.length(v)

    def _allows(self, step: Array) -> bool:
        """Whether the inequalities that do not bind still hold after `step`."""
        model = self.model
        loose = self.problem.is_ineq & ~model.binding
        slack = np.maximum(model.constraints, 0) + FLAT * np.abs(model.jacobian) @ np.abs(step)
        return bool(np.all((self.problem.constraints(model.x + step) <= slack)[loose]))

    def _height(self, y: Array) -> float:
        return self.problem.lagrangian(y, self.model.multipliers)

    def _rise(self, step: Array) -> float:
        """The change of height over `step`, or 0 if rounding could account for it."""
        y = self.model.x + step
        rise = self._height(y) - self.level
        noise = self.rounding * (1 + self.model.length(step))
        noise += ROUNDING * np.abs(self.model.gradient) @ np.abs(step)
        if abs(rise) <= noise or abs(rise) <= self._noise(y) + self._noise(self.model.x) < np.inf:
            return 0.0
        return rise

    def _noise(self, y: Array) -> float:
        """The rounding error of the height at y, seen by shaking the last bits of y."""
        shakes = np.random.default_rng(0).integers(-8, 9, (6, y.size))
        return self.rounding + 8 * float(np.ptp([self._height(y + y * EPS * s) for s in shakes]))
