"""The four covariance types of a Gaussian mixture."""

import math
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from gramian.core.arrays import Array
from gramian.mixture.gaussians import Gaussians
from gramian.mixture.tiles import GROUP, round_up

_ROOT_HALF = math.sqrt(0.5)


class Full(Gaussians):
    """Each component has a covariance matrix of its own."""

    @staticmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        return (n_components, d, d)

    @classmethod
    def from_public(cls, array: Array, d: int) -> Array:
        return array.reshape(-1, d, d)

    def to_public(self, array: Array) -> Array:
        return array.reshape(self.public_shape(*self.means.shape))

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

    @cached_property
    def factors(self) -> Array:
        return self._density[1][:, :, : len(self.floor)]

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
        size = round_up(len(self.floor), GROUP)
        return np.zeros((len(self.weights), size + 2, size))

    def penalties(self) -> Array:
        return 0.5 * np.einsum("kji,kji,j->k", self.factors, self.factors, self.floor)

    def _colour(self, z: Array, k: int | slice) -> Array:
        return z @ self._roots[k if len(self._roots) > 1 else 0].mT

    def _whiten(self, offsets: Array) -> Array:
        return offsets @ self.factors

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    def _factorise(self) -> tuple[Array, Array]:
        count, d, _ = self.covariances.shape
        padded = np.zeros((count, d, round_up(d, GROUP)))
        for k, root in enumerate(self._roots):
            padded[k, :, :d] = dtrtri(root.T)[0]
        return padded, padded.diagonal(axis1=1, axis2=2)

    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        covariances = np.where(_lower_triangle(len(self.floor)), second, second.mT)
        covariances -= shifts[:, :, None] * shifts[:, None, :]
        np.einsum("kii->ki", covariances)[:] += self.floor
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
        return array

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

    @cached_property
    def factors(self) -> Array:
        return 1 / np.sqrt(_positive(self.covariances))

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
        return 0.5 * self.factors**2 @ self.floor

    def _colour(self, z: Array, k: int | slice) -> Array:
        return z / self.factors[k, None]

    def _whiten(self, offsets: Array) -> Array:
        return offsets * self.factors[:, None]

    def _factorise(self) -> tuple[Array, Array]:
        return self.factors.reshape(len(self.factors), 1, -1), self.factors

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
        return array[:, 0]

    def _estimate(self, second: Array, shifts: Array, weights: Array) -> Array:
        variances = super()._estimate(second, shifts, weights)
        return self.from_public(variances.mean(axis=1), len(self.floor))


@lru_cache(maxsize=1)
def _lower_triangle(d: int) -> Array:
    return np.tri(d, dtype=bool)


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
