"""Looking along the directions in which derivatives settle nothing."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.optimize import nnls

from gramian.core.arrays import EPS, Array
from gramian.optimize.model import FLAT, ROUNDING, LocalModel
from gramian.optimize.problem import Problem

TINY = float(np.finfo(float).tiny)
MAX_DIRECTIONS = 8
# Distances to look at, in the model's units.
LADDER = 4.0 ** np.arange(-10, 6)


class Surroundings:
    """The Lagrangian along the feasible tangent directions from the point of a model."""

    def __init__(self, problem: Problem, model: LocalModel) -> None:
        self.problem, self.model = problem, model
        self.level = self._height(model.x)
        terms = np.abs(model.multipliers) @ np.abs(model.jacobian) @ np.abs(model.x)
        self.rounding = ROUNDING * (abs(model.value) + terms) + TINY

    def way_down(self, beyond: float = 0.0) -> Array | None:
        """A step to lower ground that Newton's step does not see: off a saddle or an inflection."""
        for v in self._both_ways(self.model.downhill):
            inside = self._deflected(v)
            for t in 4.0 ** -np.arange(30):
                # The curvature is evidence enough along v itself, even if f is too coarse to tell.
                if self._allows(t * inside) and self._rise(t * inside) < (inside is v) * TINY:
                    return t * inside
        for v in map(self._deflected, self._both_ways([*self._irregular(), *self._flat()])):
            lowest = None
            for t in LADDER:
                if not self._allows(t * v) or not (rise := self._rise(t * v)) <= 0:
                    break
                # A second look, since f is erratic where something in it begins to underflow.
                if rise < 0 and t > beyond and self._rise(0.8 * t * v) < 0:
                    lowest = t * v
            if lowest is not None:
                return lowest
        return self._past_the_model()

    def _past_the_model(self) -> Array | None:
        """A step down a slope that passed for rounding error, where the model has f rise again.

        Far out, the bends of x + sin(x) / 2 are finer than the last digit of x.
        """
        hidden = self.model.tangent - self.model.evident
        if not 0 < (length := self.model.length(hidden)) < 2 * ROUNDING:
            return None
        step = hidden * (1e3 * ROUNDING / length)
        lower = self._height(self.model.x + step) < self.level - self.rounding
        return step if lower and self._allows(step) and self._rise(step) < 0 else None

    def fades(self, directions: list[Array]) -> bool:
        """Whether x lies on a tail that only rounding has made level, as exp(−x) is at 800."""
        for v in self._both_ways([*directions, *self._flat()]):
            if all(self._allows(t * v) and self._rise(t * v) == 0 for t in LADDER[9:14]):
                slope = next((t for t in LADDER[:12] if self._rise(-t * v) > 0), None)
                if slope is not None and not self._has_rim(-16 * slope * v):
                    return True
        return False

    def is_plateau(self) -> bool:
        """Whether a variable has no effect because it underflowed, as in −exp(−x²) at 100."""
        model = self.model
        dead = (model.gradient == 0) & (model.stiffness == 0)
        step = model.units * (dead & ~model.jacobian[model.binding].any(axis=0)) / 16
        if not step.any():
            return False
        # If f itself has all but underflowed, no change in it says anything.
        if abs(model.value) > TINY / EPS and (self._rise(step) or self._rise(-step)):
            return False
        with suppress(FloatingPointError), np.errstate(under="raise"):
            self.problem.value(model.x)
            return False
        return True

    def _flat(self) -> list[Array]:
        """The flat directions, led by the one among them that points most away from the origin."""
        flat, units = self.model.flat, self.model.units
        if len(flat) < 2:
            return list(flat)
        return [np.linalg.lstsq((flat / units).T, self.model.x / units)[0] @ flat, *flat]

    def _has_rim(self, step: Array) -> bool:
        """Whether the level ground ends at a definite place along `step`, as a hinge's does.

        From a rim the height grows as a power of the distance, so each hundredfold rise takes
        much longer than the last. Up a tail it takes no longer.
        """
        first = self._distance_to(self._noise(self.model.x), step)
        least = self._height(self.model.x + first * step) - self.level
        second, third = (self._distance_to(least * rise, step) for rise in (1e2, 1e4))
        return third == 1 or third - second > 2 * (second - first)

    def _distance_to(self, rise: float, step: Array) -> float:
        """The fraction of `step` at which the height has gained `rise`."""
        low, high = 0.0, 1.0
        for _ in range(50):
            middle = (low + high) / 2
            below = self._height(self.model.x + middle * step) - self.level <= rise
            low, high = (middle, high) if below else (low, middle)
        return high

    def _irregular(self) -> list[Array]:
        """The free variables that leave the model within a tiny step, as x³ and |x| do near 0."""
        model, root = self.model, np.sqrt(self.model.stiffness)
        free = ~model.jacobian[model.binding].any(axis=0)
        step = LADDER[0] * model.units * free
        ahead, behind = (self.problem.gradient(model.x + s) - model.gradient for s in (step, -step))
        inflects = np.abs(ahead + behind) > model.stiffness * step
        kinks = np.abs(ahead - behind) > 4 * root * (root @ step)
        found = np.flatnonzero(free & (inflects | kinks))
        return [np.eye(1, len(step), i)[0] for i in found[:MAX_DIRECTIONS]]

    def _both_ways(self, directions: Array | list[Array]) -> Iterator[Array]:
        for v in directions[:MAX_DIRECTIONS]:
            if v.any():
                yield v / self.model.length(v)
                yield -v / self.model.length(v)

    def _deflected(self, v: Array) -> Array:
        """v, or the nearest direction that the tight inequalities allow."""
        model, A = self.model, self.model.jacobian
        tight = model.constraints >= -ROUNDING * np.abs(A) @ model.units
        loose = A[tight & self.problem.is_ineq & ~model.binding & A.any(axis=1)]
        if np.all(loose @ v <= FLAT * np.abs(loose) @ np.abs(v)):
            return v
        walls = np.vstack([loose, A[model.binding], -A[model.binding]]) * model.units
        walls /= np.linalg.norm(walls, axis=1, keepdims=True)
        nearest = v / model.units
        nearest -= nnls(walls.T, nearest, maxiter=30 * len(walls))[0] @ walls
        return np.where(np.abs(nearest) > FLAT, nearest, 0) * model.units

    def _allows(self, step: Array) -> bool:
        """Whether the inequalities that do not bind still hold after `step`."""
        model = self.model
        loose = self.problem.is_ineq & ~model.binding
        slack = np.maximum(model.constraints, 0) + FLAT * np.abs(model.jacobian) @ np.abs(step)
        return bool(np.all((self.problem.constraints(model.x + step) <= slack)[loose]))

    def _height(self, y: Array) -> float:
        height = self.problem.lagrangian(y, self.model.multipliers)
        return np.nan if height == -np.inf else height  # more often log(underflow) than a pit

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
