"""A Gaussian with a few axes of its own and the same variance in all other directions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.products import project
from gramian.decomposition.axes.centred import dense_tiles
from gramian.decomposition.axes.reading import refuse_infinity
from gramian.decomposition.latent.incomplete import LEAST_NOISE
from gramian.decomposition.latent.posterior import LOG_2PI, Latent


def reciprocal(values: Array) -> Array:
    """1 / values, but 0 for 0."""
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


@dataclass(frozen=True, eq=False)
class AxialGaussian:
    """(x − mean) / scale has `variances` along the orthonormal rows of V, and `noise` elsewhere."""

    mean: Array
    scale: Array
    V: Array
    variances: Array
    noise: float

    def _matrix(self, along: Array, elsewhere: float) -> Array:
        matrix = (self.V.T * (along - elsewhere)) @ self.V
        matrix[np.diag_indices_from(matrix)] += elsewhere
        return matrix

    def covariance(self) -> Array:
        return self._matrix(self.variances, self.noise) * np.outer(self.scale, self.scale)

    def precision(self) -> Array:
        matrix = self._matrix(reciprocal(self.variances), 1 / self.noise if self.noise else 0.0)
        return matrix / np.outer(self.scale, self.scale)

    @cached_property
    def _latent(self) -> Latent:
        """The same Gaussian as factors and noise, of which each column gets at least a trace."""
        spectrum = np.append(self.variances, self.noise)[: len(self.mean)]
        noise = spectrum.min() or LEAST_NOISE * min(spectrum[spectrum > 0], default=1.0)
        strong = self.variances > noise
        W = self.V[strong] * np.sqrt(self.variances[strong, None] - noise) * self.scale
        floors = LEAST_NOISE * np.einsum("ij,ij->j", W, W)
        return Latent(self.mean, W, np.maximum(noise * self.scale**2, floors))

    def impute(self, X: Array) -> Array:
        refuse_infinity(X)
        return self._latent.impute(X)

    def log_density(self, X: Any) -> Array:
        """Of each row's observed cells; −∞ if the covariance is singular."""
        (n, d), V = X.shape, self.V
        others = d - len(V)
        if not self.variances.all() or (others and not self.noise):
            refuse_infinity(X)
            return np.full(n, -np.inf)
        twice, weights, is_scaled = np.empty(n), 1 / self.variances, np.any(self.scale != 1)

        @np.errstate(invalid="ignore")
        def work(rows: slice) -> None:
            for part, tile in dense_tiles(X, rows, self.mean):
                if is_scaled:
                    tile /= self.scale
                T = tile @ V.T
                twice[part] = T**2 @ weights
                if others:
                    tile -= T @ V
                    twice[part] += np.einsum("ij,ij->i", tile, tile) / self.noise

        for_rows(work, n, d * (1 + 0.06 * len(V)))
        log_det = np.log(self.variances).sum() + (others * np.log(self.noise) if others else 0)
        densities = -(twice + log_det + d * LOG_2PI) / 2 - np.log(self.scale).sum()
        if not (finite := np.isfinite(densities)).all():
            refuse_infinity(X)
            densities[~finite] = self._latent.log_density(X[~finite])
        return densities

    def sample(self, n: int, rng: Any) -> Array:
        W = self.V * np.sqrt(self.variances - self.noise)[:, None]
        rows = project(rng.standard_normal((n, len(W))), None, W)
        rows += self.noise**0.5 * rng.standard_normal(rows.shape)
        return rows * self.scale + self.mean
