"""Gaussian components: the four covariance types, as families for EM.

Each is held with a leading axis over components, of length 1 where the covariance is tied.
`factors` are the upper triangular U with U Uᵀ = Σ⁻¹, or for a diagonal Σ their diagonals.
"""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from gramian.core.arrays import EPS, Array
from gramian.mixture.gaussian_kernels import add_block, log_joint
from gramian.mixture.tiles import GROUP, cached_room, round_up

TRACE = 10 * EPS  # the weight left to a component that owns no row
_HALF_LOG_TAU = math.log(math.tau) / 2
_ROOT_HALF = math.sqrt(0.5)


class Gaussians(ABC):
    """A Gaussian mixture, with the `floor` that its M-step adds to each column's variance.

    Raises LinAlgError unless the covariances are positive definite.
    """

    factors: Array
    _kernel_factors: Array

    def __init__(self, weights: Array, means: Array, covariances: Array, floor: Array) -> None:
        self.weights, self.means, self.covariances, self.floor = weights, means, covariances, floor
        self._root_weights = np.sqrt(weights)[:, None]
        log_normalisers = np.log(self._factorise()).sum(axis=1)
        self._constants = np.log(weights) + (log_normalisers - len(floor) * _HALF_LOG_TAU)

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
        """The inverse of `from_public`."""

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
    def _factorise(self) -> Array:
        """Set `factors`, and return their diagonals."""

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
        log_joint(tile, n, self.means, self._kernel_factors, self._constants, out)

    def summarise(self, X: Array, weights: Array) -> tuple[float, Array]:
        summary = self.empty_summary()
        room = cached_room(len(self.weights) + 2 * len(self.floor) + 1, len(X))
        parameters = self.means, self._kernel_factors, self._constants
        return add_block(X, weights, *parameters, room, summary), summary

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


class Full(Gaussians):
    """Each component has a covariance matrix of its own."""

    @staticmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        return (n_components, d, d)

    @classmethod
    def from_public(cls, array: Array, d: int) -> Array:
        return array.reshape(-1, d, d)

    def to_public(self, array: Array) -> Array:
        return array.reshape(self.public_shape(*self.means.shape)).copy()

    @staticmethod
    def inverse(array: Array) -> Array:
        root = np.linalg.inv(np.linalg.cholesky(array))
        if np.abs(root @ array @ root.mT - np.eye(array.shape[1])).max() > 1e-2:
            raise np.linalg.LinAlgError("A matrix is not symmetric.")
        return root.mT @ root

    @classmethod
    def around(cls, means: Array, variances: Array, floor: Array) -> Self:
        covariances = np.empty(cls.public_shape(*means.shape))
        covariances[:] = np.diag(variances)
        weights = np.full(len(means), 1 / len(means))
        return cls(weights, means, cls.from_public(covariances, len(floor)), floor)

    @property
    def variances(self) -> Array:
        return self.covariances.diagonal(axis1=1, axis2=2)

    @property
    def precisions(self) -> Array:
        return self.factors @ self.factors.mT

    @property
    def n_covariance_parameters(self) -> int:
        return len(self.covariances) * math.comb(len(self.floor) + 1, 2)

    @property
    def row_cost(self) -> float:
        return 5 + len(self.weights) * (1 + 0.012 * (len(self.floor) + 4) ** 2)

    def empty_summary(self) -> Array:
        size = self._kernel_factors.shape[2]
        return np.zeros((len(self.weights), size + 2, size))

    def penalties(self) -> Array:
        return 0.5 * np.einsum("kji,kji,j->k", self.factors, self.factors, self.floor)

    def _colour(self, z: Array, k: int | slice) -> Array:
        return z @ self._roots[k if len(self._roots) > 1 else 0].mT

    def _whiten(self, offsets: Array) -> Array:
        return offsets @ self.factors

    def _factorise(self) -> Array:
        count, d, _ = self.covariances.shape
        self._roots = np.linalg.cholesky(self.covariances)
        self._kernel_factors = np.zeros((count, d, round_up(d, GROUP)))
        self.factors = self._kernel_factors[:, :, :d]
        for k in range(count):
            self.factors[k] = dtrtri(self._roots[k].T)[0]
        return self.factors.diagonal(axis1=1, axis2=2)

    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        d = len(self.floor)
        index = np.arange(d)
        covariances = np.where(index[:, None] >= index, second, second.mT)
        covariances -= shifts[:, :, None] * shifts[:, None, :]
        covariances[:, index, index] += self.floor
        return covariances

    @property
    def _scale(self) -> Array | float:
        return _ROOT_HALF * self._root_weights[:, None]

    def _covariance_step(self, change: Array) -> Array:
        return self.factors.mT @ change @ self.factors * self._scale

    def _covariance_change(self, step: Array) -> Array:
        half = self._roots @ step @ self._roots.mT * (0.5 / self._scale)
        return half + half.mT


class Tied(Full):
    """All components share one covariance matrix."""

    @staticmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        return (d, d)

    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        return np.einsum("k,kij->ij", weights, super()._estimate(second, shifts, weights))[None]

    @property
    def _scale(self) -> float:
        return _ROOT_HALF


class Diagonal(Gaussians):
    """Within a component, the columns are independent."""

    @staticmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        return (n_components, d)

    @classmethod
    def from_public(cls, array: Array, d: int) -> Array:
        return array

    def to_public(self, array: Array) -> Array:
        return array.copy()

    @staticmethod
    def inverse(array: Array) -> Array:
        return 1 / _positive(array)

    @classmethod
    def around(cls, means: Array, variances: Array, floor: Array) -> Self:
        weights = np.full(len(means), 1 / len(means))
        return cls(weights, means, np.tile(variances, (len(means), 1)), floor)

    @property
    def variances(self) -> Array:
        return self.covariances

    @property
    def precisions(self) -> Array:
        return 1 / self.covariances

    @property
    def n_covariance_parameters(self) -> int:
        return math.prod(self.public_shape(*self.means.shape))

    @property
    def row_cost(self) -> float:
        return 5 + len(self.weights) * (1 + 0.08 * len(self.floor))

    def empty_summary(self) -> Array:
        return np.zeros((len(self.weights), 3, len(self.floor)))

    def penalties(self) -> Array:
        return 0.5 * self.precisions @ self.floor

    def _colour(self, z: Array, k: int | slice) -> Array:
        return z / self.factors[k, None]

    def _whiten(self, offsets: Array) -> Array:
        return offsets * self.factors[:, None]

    def _factorise(self) -> Array:
        self.factors = 1 / np.sqrt(_positive(self.covariances))
        self._kernel_factors = self.factors.reshape(len(self.factors), 1, -1)
        return self.factors

    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        return second[:, 0] - shifts**2 + self.floor

    def _covariance_step(self, change: Array) -> Array:
        return change / self.covariances * (_ROOT_HALF * self._root_weights)

    def _covariance_change(self, step: Array) -> Array:
        return step * self.covariances / (_ROOT_HALF * self._root_weights)


class Spherical(Diagonal):
    """Each component has one variance for all columns."""

    @staticmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        return (n_components,)

    @classmethod
    def from_public(cls, array: Array, d: int) -> Array:
        return array[:, None].repeat(d, axis=1)

    def to_public(self, array: Array) -> Array:
        return array[:, 0].copy()

    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        variances = super()._estimate(second, shifts, weights)
        return self.from_public(variances.mean(axis=1), len(self.floor))


def _positive(variances: Array) -> Array:
    if not variances.min() > 0:
        raise np.linalg.LinAlgError("A variance is not positive.")
    return variances


FAMILIES: dict[str, type[Gaussians]] = {
    "full": Full,
    "tied": Tied,
    "diag": Diagonal,
    "spherical": Spherical,
}
