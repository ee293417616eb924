"""Maximum-likelihood factor analysis, by Newton's method on the noise variances ψ alone.

Given ψ, the best loadings are the leading eigenvectors ω of Ψ^-½ R Ψ^-½, whose eigenvalues are θ
(Jöreskog, 1967). R is the correlation matrix, so the columns' units play no part. Steps are in ψ,
not its logarithm, so that a ψ which belongs at 0 (a Heywood case) reaches its floor at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.threads import interruptible
from gramian.decomposition.axes.products import times

FLOOR = 1e-8  # of a column's variance
FAINT = 1e-5  # a column with less than this outside the factors is stepped on its own
ROUNDING = 1e-13
FEW_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Profile:
    """The likelihood at ψ. `major` holds the factors' ω, and `minor` the others' √θ·ω."""

    psi: Array
    major: Array
    minor: Array
    strong: Array
    weak: Array

    @classmethod
    def of(cls, Z: Array, psi: Array, count: int) -> Self:
        """For R = ZᵀZ."""
        scaled = Z / np.sqrt(psi)
        G = times(scaled, scaled.T)
        B = times(interruptible(lambda: np.linalg.eigh(G), 8 * len(G) ** 3)[1].T[::-1], scaled)
        theta = np.einsum("ij,ij->i", B, B)
        k = np.count_nonzero(theta[: min(count, len(psi) - 1)] > 1)
        return cls(psi, B[:k] / np.sqrt(theta[:k, None]), B[k:], theta[:k], theta[k:])

    @cached_property
    def value(self) -> float:
        """log det C + tr(C⁻¹R)."""
        return float(np.log(self.psi).sum() + (np.log(self.strong) + 1).sum() + self.weak.sum())

    @cached_property
    def outside(self) -> Array:
        """The diagonal of P, the projection away from the factors."""
        return np.maximum(1 - np.einsum("ij,ij->j", self.major, self.major), 0)

    @cached_property
    def gradient(self) -> Array:
        """By relative changes of ψ, like the two curvatures below."""
        return self.outside - np.einsum("ij,ij->j", self.minor, self.minor)

    @cached_property
    def residuals(self) -> Array:
        """How far each column's unexplained variance is from the model's, relative to that."""
        held = (self.psi <= FLOOR * (1 + 1e-6)) & (self.gradient > 0)
        return np.abs(self.gradient) / (self.outside + FLOOR / 10) * ~held

    @property
    def loadings(self) -> Array:
        """In units of the noise."""
        return self.major * np.sqrt(self.strong[:, None] - 1)

    def fisher(self, v: Array) -> Array:
        """(P ∘ P)v, the curvature that is expected if the model is true."""
        inner = (self.major * v) @ self.major.T @ self.major
        return (2 * self.outside - 1) * v + np.einsum("ij,ij->j", inner, self.major)

    @cached_property
    def _couplings(self) -> Array:
        gaps = np.maximum(self.strong[:, None] - self.weak, 1e-9)
        return 2 * (self.strong[:, None] - 1) / gaps

    def hessian(self, v: Array) -> Array:
        turned = (self.major * v) @ self.minor.T * self._couplings @ self.minor
        inner = (self.major * v) @ self.major.T @ self.major
        return (1 - 2 * self.gradient) * v - np.einsum("ij,ij->j", turned + inner, self.major)


def _solve(
    curvature: Callable[[Array], Array], b: Array, scale: Array, damping: float
) -> Array | None:
    """Conjugate gradients where `scale`, the inverse diagonal, is not 0. None if not convex."""
    x, r = np.zeros(len(b)), b.copy()
    p, diagonal = r * scale, np.divide(damping, scale, out=x.copy(), where=scale > 0)
    size = first = r @ p
    for _ in range(100):
        if size <= min(1e-3, damping) * first:
            break
        image = curvature(p) + diagonal * p
        if (bend := p @ image) <= 0:
            return None
        x += size / bend * p
        r -= size / bend * image
        size, before = r @ (r * scale), size
        p = r * scale + size / before * p
    return x


def _direction(at: Profile, damping: float, tolerance: float) -> Array:
    """The relative change of ψ. Columns bound for the floor are stepped on their own."""
    scale = (at.outside + FLOOR / 10) ** -2.0
    own = -at.gradient * scale
    alone = (at.outside < FAINT) | (at.psi * (1 + own) <= FLOOR)
    alone |= (at.residuals == 0) & (at.gradient > 0)
    for curvature in (at.hessian, at.fisher):
        if (step := _solve(curvature, -at.gradient, scale * ~alone, damping)) is not None:
            return np.where(alone, own * (at.residuals > tolerance / 10), step)
    return own


def _left_by_components(Z: Array, count: int) -> Array:
    """What principal components leave of each column; with d − 1 factors, an exact answer."""
    d = Z.shape[1]
    at = Profile.of(Z, np.full(d, FLOOR), count)
    noise = at.weak.sum() / (d - len(at.strong))
    if count >= d - 1:
        return np.full(d, max(noise, 1) * FLOOR)
    return np.maximum(at.outside - at.gradient + noise * (1 - at.outside), 1) * FLOOR


def _left_by_regression(Z: Array, count: int) -> Array:
    """Jöreskog's start: a little less than the other columns leave of each."""
    d = Z.shape[1]
    return (1 - count / (2 * d)) / np.linalg.inv(Z.T @ Z + FLOOR * np.eye(d)).diagonal()


def _descend(
    Z: Array, psi: Array, count: int, tolerance: float, max_steps: int
) -> tuple[Profile, list[float]]:
    at, damping = Profile.of(Z, np.maximum(psi, FLOOR), count), 0.1
    values = [at.value]
    while (residual := at.residuals.max()) > tolerance and len(values) < max_steps:
        progress.report(f"step {len(values)}, residual {residual:.1e}")
        step = _direction(at, damping, tolerance)
        for length in 0.4 ** np.arange(20):
            trial = Profile.of(Z, np.maximum(at.psi * (1 + length * step), FLOOR), count)
            if trial.value <= at.value + ROUNDING * (len(psi) - np.log(at.psi).sum()):
                break
        else:
            break
        damping = max(damping / 5, 1e-10) if length == 1 else min(max(damping * 4, 1e-3), 1.0)
        at = trial
        values.append(at.value)
    return at, values


def fit_factors(
    Z: Array, start: Array | None, count: int, tolerance: float, max_steps: int
) -> tuple[Profile, list[float]]:
    """The profile at a stationary ψ, and its value after each step.

    Local optima mostly differ in which columns are at the floor. So a small fit that ends with some
    there is tried from a second start.
    """
    psi = _left_by_components(Z, count) if start is None else start
    first = _descend(Z, psi, count, tolerance, max_steps)
    if start is not None or len(psi) > FEW_COLUMNS or not 0 < np.mean(first[0].psi <= FLOOR) < 1:
        return first
    second = _descend(Z, _left_by_regression(Z, count), count, tolerance, max_steps)
    is_better = second[0].value < first[0].value - 1e-6 and second[0].residuals.max() <= tolerance
    return second if is_better else first


def rotate(W: Array, weight: float) -> Array:
    """The rotation of the factors that is best by orthomax: varimax for weight 1, quartimax 0."""
    turned, size = W, np.abs(W).max(initial=0) or 1.0
    for _ in range(1000):
        L = turned / size
        pull = L**3 - weight * L * np.mean(L**2, axis=1, keepdims=True)
        U, _, Vt = np.linalg.svd(pull @ W.T)
        turned, before = U @ Vt @ W, turned
        if np.abs(turned - before).max(initial=0) <= 1e-9 * size:
            break
    return turned
