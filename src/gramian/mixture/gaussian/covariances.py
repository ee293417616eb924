"""The four covariance types of a Gaussian mixture."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from gramian.core.arrays import Array
from gramian.core.products import leading_bits
from gramian.mixture.gaussian.gaussians import Gaussians
from gramian.mixture.gaussian.kernels import SQUARE, packing
from gramian.mixture.gaussian.tied import add_tied_block
from gramian.mixture.tiles import round_up

NEAR = 1e4  # deviations from a common centre within which rows may be measured from it
WORTH_SHARING = 5  # components and columns from which on a tied pass of its own is quicker
THIN = 1e-9  # a variance given the other columns, as a share of the whole, that loses digits
_ROOT_HALF = math.sqrt(0.5)


def _corrected(covariance: Array, root: Array, factor: Array) -> tuple[Array, Array]:
    """L and L⁻ᵀ again, from Σ − L Lᵀ. The leading 25 bits of L multiply without rounding."""
    whole, unit = leading_bits(root, np.sqrt(covariance.diagonal())[:, None], 25)
    low = root - (high := whole * unit)
    residual = np.tril(covariance - high @ high.T - (high @ low.T + low @ root.T))
    residual += np.tril(residual, -1).T
    change, failed = dpotrf(np.eye(len(root)) + factor.T @ residual @ factor)
    return (root, factor) if failed else (root @ change.T, factor @ dtrtri(change)[0])


@lru_cache(maxsize=4)
def _lower_half(d: int) -> Array:
    """The mask that takes a symmetric S to the lower triangular T with T + Tᵀ = S."""
    return np.tri(d) - np.eye(d) / 2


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

    @staticmethod
    def diagonal(variances: Array) -> Array:
        return variances[..., None] * np.eye(variances.shape[-1])

    @staticmethod
    def outer(offsets: Array) -> Array:
        return offsets[:, :, None] * offsets[:, None]

    @property
    def variances(self) -> Array:
        return self.covariances.diagonal(axis1=1, axis2=2)

    @cached_property
    def _cholesky(self) -> tuple[Array, Array, Array]:
        """The lower triangular L with L Lᵀ = Σ, U = L⁻ᵀ, and the diagonal of Σ⁻¹."""
        try:
            roots = np.linalg.cholesky(self.covariances)
        except np.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(
                "A covariance is not positive definite, as when a component has too few rows. "
                "Raise reg_covar."
            ) from error
        factors = np.empty(roots.shape)
        for k, root in enumerate(roots):
            factors[k] = dtrtri(root.T)[0]
        diagonals = np.vecdot(factors, factors)
        if np.vdot(self.variances, diagonals) > 1 / THIN:
            for k in np.flatnonzero((self.variances * diagonals).max(axis=1) > 1 / THIN).tolist():
                roots[k], factors[k] = _corrected(self.covariances[k], roots[k], factors[k])
            diagonals = np.vecdot(factors, factors)
        return roots, factors, diagonals

    @property
    def factors(self) -> Array:
        return self._cholesky[1]

    @property
    def factor_diagonals(self) -> Array:
        return self.factors.diagonal(axis1=1, axis2=2)

    @property
    def precisions(self) -> Array:
        return self.factors @ self.factors.mT

    @property
    def precision_diagonals(self) -> Array:
        return self._cholesky[2]

    @property
    def n_covariance_parameters(self) -> int:
        return len(self.covariances) * math.comb(self.means.shape[1] + 1, 2)

    @property
    def row_cost(self) -> float:
        return 5 + len(self.weights) * (1 + 0.012 * (self.means.shape[1] + 4) ** 2)

    def empty_summary(self) -> Array:
        size = round_up(self.means.shape[1] + 1, SQUARE)
        return np.zeros((len(self.weights), size, size))

    def whiten(self, offsets: Array) -> Array:
        return (offsets[:, None] @ self.factors)[:, 0]

    def _colour(self, z: Array, k: int | slice) -> Array:
        return z @ self._cholesky[0][k if len(self.covariances) > 1 else 0].mT

    def _packed(self) -> Array:
        return self.factors.reshape(len(self.factors), -1).take(
            packing(self.means.shape[1]), axis=1
        )

    def _widened(self, least: Array) -> Self:
        """In units of `least`, which may hold zeros, raise each eigenvalue below 1 to it."""
        if np.vecdot(self.precision_diagonals, least**2).max() <= 1:
            return self
        gridded = np.flatnonzero(least.any(axis=0))
        units = least[:, gridded, None]
        scaled = self.factors[:, gridded] * units
        precisions, vectors = np.linalg.eigh(scaled @ scaled.mT)
        lack = units * vectors * np.sqrt(1 - 1 / np.maximum(precisions, 1))[:, None]
        covariances = self.covariances.copy()
        covariances[:, gridded[:, None], gridded] += lack @ lack.mT
        return replace(self, covariances=covariances)

    @cached_property
    def _scale(self) -> Array | float:
        return _ROOT_HALF * self._root_weights[:, None]

    def _covariance_step(self, change: Array) -> Array:
        return self.factors.mT @ change @ self.factors * self._scale

    def _covariance_change(self, step: Array) -> Array:
        """The step moves L, not Σ, in a straight line: that turns a thin Σ and keeps its width."""
        roots = self._cholesky[0]
        move = roots @ (step * _lower_half(roots.shape[1]) / self._scale)
        half = move @ (roots + 0.5 * move).mT
        return half + half.mT


class Tied(Full):
    """All components share one covariance matrix."""

    @staticmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        return (d, d)

    @classmethod
    def pooled(cls, covariances: Array, weights: Array) -> Array:
        return cls.scaled(covariances, weights).sum(axis=0, keepdims=True)

    @cached_property
    def _scale(self) -> float:
        return _ROOT_HALF

    def summarise(self, X: Array, weights: Array, gaps: bool) -> tuple[float, Array]:
        centre, summary = self.weights @ self.means, self.empty_summary()
        means = self.means - centre
        if gaps or min(means.shape) < WORTH_SHARING or np.abs(self.whiten(means)).max() > NEAR:
            return super().summarise(X, weights, gaps)
        U, constants = self.factors[0], self._density[2]
        return add_tied_block(X, weights, centre, means, U, constants, summary), summary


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
        if not array.min() > 0:
            raise np.linalg.LinAlgError("A variance is not positive.")
        return 1 / array

    @staticmethod
    def diagonal(variances: Array) -> Array:
        return variances

    @staticmethod
    def outer(offsets: Array) -> Array:
        return offsets**2

    @property
    def variances(self) -> Array:
        return self.covariances

    @cached_property
    def factors(self) -> Array:
        return np.sqrt(self.precisions)

    @property
    def factor_diagonals(self) -> Array:
        return self.factors

    @cached_property
    def precisions(self) -> Array:
        return self.inverse(self.covariances)

    @property
    def precision_diagonals(self) -> Array:
        return self.precisions

    @property
    def n_covariance_parameters(self) -> int:
        return math.prod(self.public_shape(*self.means.shape))

    @property
    def row_cost(self) -> float:
        return 5 + len(self.weights) * (1 + 0.08 * self.means.shape[1])

    def empty_summary(self) -> Array:
        return np.zeros((len(self.weights), 1 + round_up(self.means.shape[1], 2), 2))

    def whiten(self, offsets: Array) -> Array:
        return offsets * self.factors

    def _colour(self, z: Array, k: int | slice) -> Array:
        return z / self.factors[k, None]

    def _packed(self) -> Array:
        return self.factors

    def _widened(self, least: Array) -> Self:
        return replace(self, covariances=np.maximum(self.covariances, least**2))

    def _covariance_step(self, change: Array) -> Array:
        return change * self.precisions * (_ROOT_HALF * self._root_weights)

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

    @classmethod
    def pooled(cls, covariances: Array, weights: Array) -> Array:
        return cls.from_public(covariances.mean(axis=1), covariances.shape[1])

    def _widened(self, least: Array) -> Self:
        """It can collapse only in all columns at once, so the finest grid counts."""
        return super()._widened(least.min(axis=1, keepdims=True))


FAMILIES: dict[str, type[Gaussians]] = {
    "full": Full,
    "tied": Tied,
    "diag": Diagonal,
    "spherical": Spherical,
}
