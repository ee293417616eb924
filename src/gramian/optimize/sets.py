"""Convex sets: each states itself as constraints, and knows its nearest point."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, nnls

from gramian.core.arrays import EPS, Array

Functions = tuple[Callable[[Any], Any], ...]


class ConvexSet(ABC):
    """The points with g(x) ≤ 0 for g in `ineq` and h(x) = 0 for h in `eq`.

    `x in s` tests membership up to rounding, and `s & t` is the intersection.
    """

    ineq: Functions = ()
    eq: Functions = ()

    @abstractmethod
    def _nearest(self, x: Array) -> Array: ...

    def project(self, x: ArrayLike) -> Array:
        """The point of the set nearest to x."""
        return self._nearest(np.array(x, dtype=float))

    def __contains__(self, x: ArrayLike) -> bool:
        point = np.asarray(x, dtype=float)
        return bool(np.abs(self.project(point) - point).max() <= 1e3 * EPS * np.abs(point).max())

    def __and__(self, other: "ConvexSet") -> "ConvexSet":
        return Intersection(self, other)


class Box(ConvexSet):
    """lower ≤ x ≤ upper. Its constraints are the finite lower bounds, then the upper ones."""

    def __init__(self, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        self.lower, self.upper = np.asarray(lower, dtype=float), np.asarray(upper, dtype=float)
        if not np.all(self.lower <= self.upper):
            raise ValueError("The box is empty: each lower bound must be at most its upper bound.")
        sides = ((self.lower, -1.0), (self.upper, 1.0))
        self.ineq = tuple(_beyond(bound, sign) for bound, sign in sides if np.isfinite(bound).any())

    def _nearest(self, x: Array) -> Array:
        return np.clip(x, self.lower, self.upper)

    def __contains__(self, x: ArrayLike) -> bool:
        return np.array_equal(self.project(x), x)


def _beyond(bound: Array, sign: float) -> Callable[[Any], Any]:
    def excess(x: Any) -> Any:
        if bound.shape != np.shape(x)[np.ndim(x) - bound.ndim :] and 1 not in bound.shape:
            raise ValueError(f"The box has bounds of shape {bound.shape}, but x has {np.shape(x)}.")
        limits = np.broadcast_to(bound, np.shape(x)).ravel()
        finite = np.flatnonzero(np.isfinite(limits))
        return sign * (np.ravel(x)[finite] - limits[finite])

    return excess


class Simplex(ConvexSet):
    """x ≥ 0 with Σx = total."""

    def __init__(self, total: float = 1.0) -> None:
        if not 0 < total < np.inf:
            raise ValueError(f"The total of a simplex must be positive, not {total}.")
        self.total = total
        self.ineq = (lambda x: -x,)
        self.eq = (lambda x: np.sum(x) - total,)

    def _nearest(self, x: Array) -> Array:
        """max(x − τ, 0), with the level τ that gives the right sum."""
        x = x - x.max()
        largest = np.sort(x, axis=None)[::-1]
        levels = (np.cumsum(largest) - self.total) / np.arange(1, x.size + 1)
        return np.maximum(x - levels.max(), 0)


class Ball(ConvexSet):
    """(x − centre)ᵀ M (x − centre) ≤ radius²: an ellipsoid if an SPD `metric` M is given."""

    def __init__(
        self, centre: ArrayLike = 0.0, radius: float = 1.0, metric: ArrayLike | None = None
    ) -> None:
        if not 0 < radius < np.inf:
            raise ValueError(f"The radius must be positive, not {radius}.")
        self.centre, self.radius = np.asarray(centre, dtype=float), radius
        self.metric = None if metric is None else np.asarray(metric, dtype=float)
        if self.metric is not None:
            self._stiffness, self._axes = np.linalg.eigh((self.metric + self.metric.T) / 2)
            if self._stiffness[0] <= 0:
                raise ValueError("The metric of an ellipsoid must be positive definite.")
        self.ineq = (self._excess,)

    def _excess(self, x: Any) -> Any:
        v = x - self.centre
        return np.sum(v * (v if self.metric is None else self.metric @ v)) - self.radius**2

    def _nearest(self, x: Array) -> Array:
        if self._excess(x) <= 0:
            return x
        if self.metric is None:
            return self.centre + (x - self.centre) * (self.radius / np.linalg.norm(x - self.centre))
        # The nearest point is (I + μM)⁻¹(x − centre), for the μ that puts it on the surface.
        m, z = self._stiffness, self._axes.T @ (x - self.centre)

        def outside(mu: float) -> float:
            return np.sqrt(m @ (z / (1 + mu * m)) ** 2) - self.radius

        largest = 2 * np.sqrt(np.sum(z**2 / m)) / self.radius
        mu = brentq(outside, 0, largest, xtol=EPS / m[-1]) if outside(0) > 0 else 0
        return self.centre + self._axes @ (z / (1 + mu * m))


class Polyhedron(ConvexSet):
    """Ax ≤ b. A single row is a half-space."""

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        self.A, self.b = np.array(A, dtype=float, ndmin=2), np.array(b, dtype=float, ndmin=1)
        if self.b.shape != self.A.shape[:1]:
            raise ValueError(f"A has {len(self.A)} rows, but b has shape {self.b.shape}.")
        self.ineq = (lambda x: self.A @ x - self.b,)

    def _nearest(self, x: Array) -> Array:
        """The shortest d with A(x + d) ≤ b, from its dual: a non-negative least-squares fit."""
        lengths = np.linalg.norm(self.A, axis=1)
        lengths[lengths == 0] = 1
        # Without this slack, rounding can leave no room between opposite faces.
        slack = 4 * EPS * (np.abs(self.A) @ np.abs(x) + np.abs(self.b))
        excess = (self.A @ x - self.b - slack) / lengths
        unit = excess.max(initial=0)
        if unit <= 0:
            return x
        dual = np.vstack([-self.A.T / lengths, excess / unit])
        target = np.eye(1, len(dual), len(dual) - 1)[0]
        residual = dual @ nnls(dual, target, maxiter=30 * len(excess))[0] - target
        if -residual[-1] <= 1e3 * EPS:
            raise ValueError("The polyhedron is empty.")
        return x - unit * residual[:-1] / residual[-1]


class Intersection(ConvexSet):
    """The points in every one of `sets`."""

    def __init__(self, *sets: ConvexSet) -> None:
        self.sets = sets
        self.ineq = tuple(g for s in sets for g in s.ineq)
        self.eq = tuple(h for s in sets for h in s.eq)

    def __contains__(self, x: ArrayLike) -> bool:
        return all(x in s for s in self.sets)

    def _nearest(self, x: Array) -> Array:
        """Dykstra's method: project in turn, first undoing what the same set did last time."""
        corrections = np.zeros((len(self.sets), *x.shape))
        size = np.abs(x).max()
        for _ in range(10_000):
            moved = 0.0
            for k, convex_set in enumerate(self.sets):
                nearest = convex_set.project(x + corrections[k])
                corrections[k] += x - nearest
                moved, x = max(moved, np.abs(x - nearest).max()), nearest
            if moved <= 16 * EPS * max(size, np.abs(x).max()):
                return x
        raise ValueError("No common point of the sets was found: they are disjoint or just touch.")
