"""Ways to apply (K + diag(noise))⁻¹, or something near it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.cholesky import Triangle, runs
from gramian.core.threads import fold
from gramian.kernels import Landmarks

ROWS = 1024  # whose features are in hand at once, on each thread


def noise_floor(n: int) -> float:
    """The share of k(x, x) below which noise is lost in the rounding of a factor of order n."""
    return 4 * n * EPS


def pedestal(diagonal: Array, eps: float = EPS) -> float:
    """Far below rounding; added to a matrix, it keeps products from going subnormal and slow."""
    return eps**2 * max(0.0, diagonal[diagonal.argmin()])


def factor_exactly(
    panel: Callable[[slice], Any],
    diagonal: Array,
    noise: Array,
    dtype: type = np.float64,
    unit: float = 1.0,
) -> Triangle:
    """The Cholesky factor of (K + diag(noise)) / unit, where `panel(j)` is K[j, j.start:]."""
    lift = pedestal(diagonal + noise, float(np.finfo(dtype).eps))

    def lifted(j: slice) -> Array:
        A = np.add(panel(j), lift, out=np.empty((j.stop - j.start, len(noise) - j.start)))
        A.ravel()[:: A.shape[1] + 1] += noise[j]
        return A if unit == 1 else np.multiply(A, 1 / unit, out=A)

    return Triangle.of(len(noise), lifted, dtype)


@dataclass(frozen=True, eq=False)
class LowRank:
    """ΦΦᵀ + diag(noise), for the landmarks' features Φ, which are never stored.

    What Φ misses of K's diagonal is counted as noise. `precision` factors I + Φᵀ diag(noise)⁻¹Φ.
    """

    landmarks: Landmarks
    X: Any
    noise: Array
    precision: Triangle
    unexplained: float  # the share of K's trace

    @classmethod
    def of(cls, landmarks: Landmarks, X: Any, noise: Array) -> Self:
        diagonal, m = landmarks.kernel.diagonal(X), len(landmarks)
        missed, total = np.empty(len(noise)), np.empty(len(noise))

        def summarise(rows: slice) -> Array:
            F = landmarks.features(X[rows])
            missed[rows] = np.maximum(diagonal[rows] - np.einsum("ij,ij->i", F, F), 0)
            total[rows] = np.maximum(
                noise[rows] + missed[rows], noise_floor(len(noise)) * diagonal[rows]
            )
            total[rows][total[rows] == 0] = 1  # such a row has no features
            F /= np.sqrt(total[rows])[:, None]
            return F.T @ F

        A = fold(summarise, runs(0, len(noise), ROWS), np.ndarray.__iadd__)
        A[np.diag_indices(m)] += 1
        precision = Triangle.of(m, lambda j: A[j, j.start :])
        return cls(landmarks, X, total, precision, float(missed.sum() / (diagonal.sum() or 1)))

    def project(self, R: Array) -> Array:
        """Φᵀ diag(noise)⁻¹R."""
        kernel, points = self.landmarks.kernel, self.landmarks.points
        sums = kernel.times(points, self.X, R / self.noise[:, None])
        return Triangle(self.landmarks.L).whiten(sums)

    def weights(self, R: Array) -> Array:
        """The a for which Σ aⱼ k(·, landmarkⱼ) is the posterior mean, given targets R."""
        return Triangle(self.landmarks.L).unwhiten(self.precision.solve(self.project(R)))

    def fitted(self, weights: Array) -> Array:
        return self.landmarks.kernel.times(self.X, self.landmarks.points, weights)

    def solve(self, R: Array) -> Array:
        """By Woodbury's identity."""
        return (R - self.fitted(self.weights(R))) / self.noise[:, None]
