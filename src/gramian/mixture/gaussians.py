"""Gaussian components as a family for EM: what all covariance types share.

Covariances are held with a leading axis over components, of length 1 where the covariance is tied.
`factors` are the upper triangular U with U Uᵀ = Σ⁻¹, or for a diagonal Σ their diagonals.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.mixture.gaussian_kernels import add_block, log_joint
from gramian.mixture.tiles import cached_room

TRACE = 10 * EPS  # the weight left to a component that owns no row
_HALF_LOG_TAU = math.log(math.tau) / 2


class Gaussians(ABC):
    """A Gaussian mixture, with the `floor` that its M-step adds to each column's variance.

    The covariances are factorised on first use: a LinAlgError then, unless positive definite.
    """

    def __init__(self, weights: Array, means: Array, covariances: Array, floor: Array) -> None:
        self.weights, self.means, self.covariances, self.floor = weights, means, covariances, floor
        self._root_weights = np.sqrt(weights)[:, None]

    @staticmethod
    @abstractmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        """The shape of `covariances_` and the like."""

    @classmethod
    @abstractmethod
    def from_public(cls, array: Array, d: int) -> Array:
        """An array like `covariances_`, in the shape held here."""

    @abstractmethod
    def to_public(self, array: Array) -> Array:
        """The inverse of `from_public`, as a view."""

    @staticmethod
    @abstractmethod
    def inverse(array: Array) -> Array:
        """Covariances from precisions, or the reverse."""

    @classmethod
    @abstractmethod
    def around(cls, means: Array, variances: Array, floor: Array) -> Self:
        """Equally likely components, all with the same diagonal covariance."""

    @property
    @abstractmethod
    def variances(self) -> Array:
        """The diagonals of the covariances."""

    @property
    @abstractmethod
    def factors(self) -> Array: ...

    @property
    @abstractmethod
    def precisions(self) -> Array: ...

    @property
    @abstractmethod
    def n_covariance_parameters(self) -> int: ...

    @property
    @abstractmethod
    def row_cost(self) -> float: ...

    @abstractmethod
    def empty_summary(self) -> Array: ...

    @abstractmethod
    def penalties(self) -> Array:
        """½ tr(Σ⁻¹ floor): with this taken off the log-density, the floored M-step is exact."""

    @abstractmethod
    def _colour(self, z: Array, k: int | slice) -> Array:
        """Offsets from the means, given rows z in standard deviations of the components k."""

    @abstractmethod
    def _whiten(self, offsets: Array) -> Array:
        """The inverse of `_colour`, for all components."""

    @abstractmethod
    def _factorise(self) -> tuple[Array, Array]:
        """The factors as the kernels take them, and their diagonals."""

    @abstractmethod
    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        """Covariances with the floor, from second moments about points `shifts` from the means."""

    @abstractmethod
    def _covariance_step(self, change: Array) -> Array: ...

    @abstractmethod
    def _covariance_change(self, step: Array) -> Array: ...

    @property
    def n_parameters(self) -> int:
        return len(self.weights) - 1 + self.means.size + self.n_covariance_parameters

    @cached_property
    def _density(self) -> tuple[Array, Array, Array]:
        """The means, factors and constants that the kernels take."""
        factors, diagonals = self._factorise()
        log_heights = np.log(diagonals).sum(axis=1) - len(self.floor) * _HALF_LOG_TAU
        return self.means, factors, np.log(self.weights) + log_heights

    def with_floor(self, floor: Array) -> Self:
        return type(self)(self.weights, self.means, self.covariances, floor)

    def draw(self, n_rows: int, rng: np.random.RandomState) -> tuple[Array, Array]:
        """Random rows, grouped by component, and the component of each."""
        counts = rng.multinomial(n_rows, self.weights / self.weights.sum())
        groups = [
            self.means[k] + self._colour(rng.standard_normal((count, len(self.floor))), k)
            for k, count in enumerate(counts)
        ]
        return np.concatenate(groups), np.repeat(np.arange(len(counts)), counts)

    def log_joint(self, tile: Array, n: int, out: Array) -> None:
        log_joint(tile, n, *self._density, out)

    def summarise(self, X: Array, weights: Array) -> tuple[float, Array]:
        summary = self.empty_summary()
        room = cached_room(len(self.weights) + 2 * len(self.floor) + 1, len(X))
        return add_block(X, weights, *self._density, room, summary), summary

    def maximised(self, summary: Array) -> Self:
        d, mass = len(self.floor), summary[:, 0, 0]
        total = mass.sum()
        mass = np.maximum(mass, TRACE * total)
        moments = summary[:, 1 : d + 2, :d] / mass[:, None, None]
        shifts, weights = moments[:, 0], mass / total
        covariances = self._estimate(moments[:, 1:], shifts, weights)
        return type(self)(weights, self.means + shifts, covariances, self.floor)

    def step_to(self, other: Self) -> Array:
        parts = (
            (other.weights - self.weights)[:, None] / self._root_weights,
            self._whiten((other.means - self.means)[:, None])[:, 0] * self._root_weights,
            self._covariance_step(other.covariances - self.covariances),
        )
        return np.concatenate(parts, axis=None)

    def moved(self, step: Array) -> Self:
        n_components, d = self.means.shape
        end = n_components * (d + 1)
        weights = self.weights + step[:n_components] * self._root_weights[:, 0]
        if not weights.min() > 0:
            raise np.linalg.LinAlgError("A weight is not positive.")
        z = step[n_components:end].reshape(-1, d) / self._root_weights
        means = self.means + self._colour(z[:, None], slice(None))[:, 0]
        change = self._covariance_change(step[end:].reshape(self.covariances.shape))
        return type(self)(weights / weights.sum(), means, self.covariances + change, self.floor)
