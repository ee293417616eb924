"""A covariance FFᵀ by its square root: the directions in which it varies, and how far."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gramian.core.arrays import EPS, Array
from gramian.linalg.lapack import svd
from gramian.linalg.scaling import largest, lengths, nonzero, rounding_level
from gramian.linalg.triangular import graded_qr, inverse

_SLACK = 10  # deviations of a direction too thin for a covariance matrix to resolve


class _Reduced(NamedTuple):
    F: Array  # with independent columns
    whitener: Array  # a left inverse of F


class Factor:
    """x − mean = Fz for standard normal z, with any number of columns in F.

    Row i of F is trusted to the rounding level of `scale[i]`: its own length or, where it was
    computed, the length that it would have had without cancellation.
    """

    def __init__(self, F: Array, scale: Array | None = None, precision: float = EPS) -> None:
        self.precision, self.level = precision, rounding_level(max(F.shape), precision)
        std = lengths(F, axis=1)
        scale = std if scale is None else scale
        varies = std > self.level * scale
        self.raw, self.std, self.scale, self._units = F, std, scale, scale[:, None]
        if np.count_nonzero(varies) < len(F):
            self.raw, self.std = F * varies[:, None], std * varies
            self._units = nonzero(scale * varies)[:, None]

    @cached_property
    def _reduced(self) -> _Reduced:
        wide = self.raw.shape[1] > len(self.raw)
        F = np.transpose(np.linalg.qr(self.raw.T, mode="r")) if wide else self.raw
        B, cut = F / self._units, self.level * math.sqrt(np.count_nonzero(self.std))
        if _is_triangular(B):
            undo = inverse(B, lower=True)
            if largest(undo) * len(B) * cut < 1:
                return _Reduced(F, undo / self._units.T)
        U, s, Vt = svd(B)
        rank = int(np.sum(s > cut))
        U, s, Vt = U[:, :rank], s[:rank], Vt[:rank]
        if rank == B.shape[1]:
            return _Reduced(F, Vt.T / s @ U.T / self._units.T * (self.std > 0))
        return _Reduced(F @ Vt.T, (U / s / self._units).T * (self.std > 0))

    @property
    def F(self) -> Array:
        """A factor with as many columns as the rank."""
        return self._reduced.F

    @property
    def whitener(self) -> Array:
        return self._reduced.whitener

    @property
    def singular(self) -> bool:
        return self.F.shape[1] < len(self.F)

    @cached_property
    def log_volume(self) -> float:
        """½ log det FᵀF: how F magnifies volume, within the subspace that it reaches."""
        if self.singular:
            return float(np.log(np.abs(graded_qr(self.F)[1].diagonal())).sum())
        if _is_triangular(self.F):
            return float(np.log(np.abs(self.F.diagonal())).sum())
        return float(np.linalg.slogdet(self.F / self._units)[1] + np.log(self._units).sum())

    def reaches(self, x: Array, mean: Array) -> Array:
        """For each row x, whether x − mean is some Fz.

        A covariance is known to ε and so its root to √ε, which is the thickness allowed.
        """
        if not self.singular:
            return np.ones(x.shape[:-1], bool)
        deviation = x - mean
        missed = np.abs(deviation - deviation @ self.whitener.T @ self.F.T)
        stored = 4 * self.level * (np.abs(x) + np.abs(mean) + self.scale)
        varies = self.std > 0
        thickness = math.sqrt(4 * rounding_level(len(mean) ** 2, self.precision))
        spread = thickness * (_SLACK + lengths(varies * deviation / nonzero(self.std), axis=-1))
        spread += lengths(varies * stored / nonzero(self.std), axis=-1)
        allowed = stored + np.multiply.outer(spread, self.std)
        return np.all(missed <= allowed, axis=-1)


def _is_triangular(F: Array) -> bool:
    return F.shape[0] == F.shape[1] and not linalg.bandwidth(F)[1]
