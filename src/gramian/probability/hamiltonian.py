"""One chain of the No-U-Turn sampler, with multinomial draws along each trajectory."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array

MAX_DEPTH = 10
DIVERGENT_ENERGY = 1000.0


class Point(NamedTuple):
    """A position u, with the momentum and the gradient in whitened coordinates."""

    u: Array
    momentum: Array
    log_density: float
    gradient: Array

    @property
    def energy(self) -> float:
        return self.momentum @ self.momentum / 2 - self.log_density


class _Path(NamedTuple):
    """A stretch of trajectory from `first` to `last`, and the point `chosen` from it."""

    first: Point
    last: Point
    chosen: Point
    log_weight: float
    momentum: Array  # summed over its points

    def reversed(self) -> "_Path":
        return self._replace(first=self.last, last=self.first)


class Chain:
    """A particle on the log density. It moves as if in coordinates z with u = Fz.

    After each `advance`, `acceptance` is the mean acceptance probability along the trajectory and
    `diverged` says whether the integrator broke down.
    """

    def __init__(
        self,
        value_and_gradient: Callable[[Array], tuple[float, Array]],
        u: Array,
        F: Array,
        rng: np.random.Generator,
    ) -> None:
        self._evaluate, self._rng, self.u = value_and_gradient, rng, u
        self.step_size, self.acceptance, self.diverged = 1.0, 1.0, False
        self.rescale(F)

    def rescale(self, F: Array) -> None:
        value, gradient = self._evaluate(self.u)
        self.F, self._here = F, Point(self.u, np.zeros(len(F)), value, gradient @ F)

    def advance(self) -> None:
        """Double a trajectory, forwards or backwards at random, until it turns back on itself."""
        start = self._here._replace(momentum=self._rng.standard_normal(len(self.u)))
        self._energy, self._accepted, self._steps, self.diverged = start.energy, 0.0, 0, False
        path, step = _Path(start, start, start, 0.0, start.momentum), self.step_size
        for depth in range(MAX_DEPTH):
            if self._rng.random() < 0.5:
                path, step = path.reversed(), -step
            further = self._explore(path.last, step, depth)
            if further is None:
                break
            # Favouring the new half is valid at this level alone, and moves the chain further.
            path, turned = self._join(path, further, against=path.log_weight)
            if turned:
                break
        self._here, self.u = path.chosen, path.chosen.u
        self.acceptance = self._accepted / self._steps

    def _explore(self, point: Point, step: float, depth: int) -> _Path | None:
        """The next 2^depth points, or None if they diverge or turn."""
        if depth == 0:
            return self._leapfrog(point, step)
        near = self._explore(point, step, depth - 1)
        far = near and self._explore(near.last, step, depth - 1)
        if near is None or far is None:
            return None
        path, turned = self._join(near, far, against=np.logaddexp(near.log_weight, far.log_weight))
        return None if turned else path

    def _leapfrog(self, point: Point, step: float) -> _Path | None:
        self._steps += 1
        momentum = point.momentum + step / 2 * point.gradient
        u = point.u + step * (self.F @ momentum)
        value, gradient = self._evaluate(u)
        gradient = gradient @ self.F
        moved = Point(u, momentum + step / 2 * gradient, value, gradient)
        log_weight = self._energy - moved.energy
        if not -DIVERGENT_ENERGY < log_weight < math.inf:
            self.diverged = True
            return None
        self._accepted += math.exp(min(log_weight, 0))
        return _Path(moved, moved, moved, log_weight, moved.momentum)

    def _join(self, near: _Path, far: _Path, against: float) -> tuple[_Path, bool]:
        """Both stretches as one, and whether that turns, as a whole or across the seam."""
        takes_far = self._rng.random() < math.exp(min(far.log_weight - against, 0))
        momentum = near.momentum + far.momentum
        turned = (
            _turns(near.first, far.last, momentum)
            or _turns(near.first, far.first, near.momentum + far.first.momentum)
            or _turns(near.last, far.last, near.last.momentum + far.momentum)
        )
        chosen = (far if takes_far else near).chosen
        log_weight = np.logaddexp(near.log_weight, far.log_weight)
        return _Path(near.first, far.last, chosen, log_weight, momentum), turned


def _turns(first: Point, last: Point, momentum: Array) -> bool:
    return bool(first.momentum @ momentum <= 0 or last.momentum @ momentum <= 0)
