"""Learn a function from noisy inner products yᵢ = ⟨f, aᵢ⟩, in the dual of n dimensions.

The minimiser of Σ(yᵢ − ⟨f, aᵢ⟩)² + λ‖f‖² is f = Σαᵢaᵢ, with α = (K + λI)⁻¹y and Kᵢⱼ = ⟨aᵢ, aⱼ⟩.
It is also the posterior mean for noise of variance σ² and a prior with Var⟨f, a⟩ = (σ²/λ)‖a‖².
"""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from gramian.core.arrays import EPS, Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.cholesky import Triangle
from gramian.core.memory import require_memory
from gramian.core.threads import interruptible
from gramian.hilbert import functionals
from gramian.hilbert.functionals import Functionals
from gramian.hilbert.functions import BLOCK_VALUES, Basis, Differentiable, Function, Span
from gramian.hilbert.rkhs import RKHS
from gramian.hilbert.spaces import Roughness, Space
from gramian.linalg.inputs import as_vectors
from gramian.linalg.scaling import nonzero
from gramian.probability import Gaussian

TOLERANCE = 1e-6
ADVICE = "The observations contradict each other, or nearly repeat: raise alpha."


@dataclass(frozen=True, eq=False)
class Estimate(Function):
    """The function Σ coefficients[i]·aᵢ that `learn` found.

    Attributes:
        alpha: λ, as given or chosen.
        noise: The deviation σ of each observation's error, as given or estimated.
        prior_variance: σ²/λ.
        norm: ‖f‖.
        certificate: The residual of (K + λI)α = y.
    """

    space: Space | RKHS
    observed: Any = field(repr=False)
    coefficients: Array = field(repr=False)
    alpha: float
    noise: Array = field(repr=False)
    prior_variance: float
    norm: float
    certificate: Certificate = field(repr=False)
    whitener: Array = field(repr=False)  # W with WWᵀ = (K + λI)⁻¹

    def __call__(self, t: ArrayLike, derivative: int = 0) -> Any:
        return self._pointwise(t, derivative, lambda A, _: A @ self.coefficients)

    def as_basis(self) -> Basis:
        if not isinstance(self.space, RKHS):
            return (self.observed @ self.coefficients).as_basis()
        ends = np.unique(np.r_[self.observed.low, self.observed.high])
        return Differentiable(self, tuple(ends.tolist()))

    def std(self, t: ArrayLike, derivative: int = 0) -> Any:
        """The posterior deviation of f(t): from noise, and from what was never observed."""
        if not isinstance(space := self.space, RKHS):
            raise ValueError(
                "Only an RKHS gives a point value a posterior. Use `standard_error` for the part "
                "that is due to noise, or `posterior` for inner products such as local averages."
            )

        def deviation(A: Array, points: Functionals) -> Array:
            left = space.squared_norms(points) - ((A @ self.whitener) ** 2).sum(1)
            return np.sqrt(self.prior_variance * np.maximum(left, 0))

        return self._pointwise(t, derivative, deviation)

    def standard_error(self, t: ArrayLike, derivative: int = 0) -> Any:
        """How much the estimate at t would vary over fresh draws of the noise."""
        W, spread = self.whitener, self.whitener.T * self.noise
        return self._pointwise(t, derivative, lambda A, _: np.linalg.norm(A @ W @ spread, axis=1))

    def posterior(self, measurements: Any) -> Gaussian:
        """The joint distribution of other measurements of f, of the kind that `learn` takes."""
        if isinstance(self.space, RKHS):
            prior, A = self.space.gram(measurements), self.space.gram(measurements, self.observed)
        else:
            n, both = len(self.observed), Span(self.observed, Span(measurements))
            G = self.space.gram(Span(both, interval=self.observed.interval))
            prior, A = G[n:, n:], G[n:, :n]
        units, explained = nonzero(np.sqrt(prior.diagonal())), A @ self.whitener
        values, vectors = np.linalg.eigh((prior - explained @ explained.T) / np.outer(units, units))
        factor = units[:, None] * vectors * np.sqrt(self.prior_variance * np.maximum(values, 0))
        return Gaussian.from_factor(A @ self.coefficients, factor)

    def _pointwise(self, t: ArrayLike, derivative: int, finish: Any) -> Any:
        """`finish` of the values of the aᵢ, for a block of points at a time."""
        points = np.asarray(t, np.float64)
        d = self.observed.low.shape[1] if isinstance(self.space, RKHS) else 1
        if d > 1 and (points.shape[-1:] != (d,) or derivative):
            raise ValueError(f"This function takes rows of {d} numbers, and has no one derivative.")
        shape, rows = points.shape[:-1] if d > 1 else points.shape, points.reshape(-1, d)
        out, step = np.empty(len(rows)), 64 + BLOCK_VALUES // len(self.coefficients)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            if isinstance(self.space, RKHS):
                at = functionals.derivative(part, derivative) if d == 1 else functionals.value(part)
                out[start : start + step] = finish(self.space.gram(at, self.observed), at)
            else:
                out[start : start + step] = finish(self.observed(part[:, 0], derivative), None)
        return out.reshape(shape)[()]


def _likeliest_alpha(K: Array, y: Array, ratios: Array, variance: float | None) -> float:
    """The λ of greatest marginal likelihood, under y ~ N(0, σ²(K/λ + diag(ratios)²)).

    Each λ has a Cholesky factor of its own. Eigenvalues would serve them all, but they lose the
    small observations beside a large or a very precise one.
    """
    n, sizes = len(y), K.diagonal()
    if not (seen := sizes > 0).any() or not (variance or y.any()):
        return float(sizes.max()) or 1.0

    def deviance(log_alpha: float) -> float:
        alpha, A = math.exp(log_alpha), K.copy()
        A.flat[:: n + 1] += np.maximum(alpha * ratios**2, 16 * n * EPS * sizes)
        try:
            factor = Triangle.of(n, lambda j: A[j, j.start :])
        except np.linalg.LinAlgError:
            return 1e300
        misfit = float(np.sum(factor.whiten(y) ** 2))
        fit = alpha * misfit / variance - n * log_alpha if variance else n * math.log(misfit)
        return factor.logdet() + fit

    # With less noise than this, the rounding of K would pass for some.
    balances = sizes[seen] / ratios[seen] ** 2
    least, most = 1e5 * EPS * n * balances.min(), 1e6 * n * balances.max()
    if variance and y[seen].any():  # then λ sets only the prior, which must be able to reach y
        least = min(least, 1e5 * EPS * variance / np.max(y[seen] ** 2 / sizes[seen]))
    grid = np.arange(math.log(least), math.log(most) + 1.5, 1.5)
    best = int(np.argmin([deviance(x) for x in grid]))
    near = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return math.exp(minimize_scalar(deviance, bounds=near, options={"xatol": 1e-7}).x)


@serial_blas()
def learn(
    space: Space | RKHS,
    observations: Any,
    y: ArrayLike,
    *,
    alpha: float | None = None,
    noise: ArrayLike | None = None,
) -> Estimate:
    """The function of `space` that best explains yᵢ = ⟨f, aᵢ⟩ + noise.

    Args:
        observations: The aᵢ. In an `RKHS`, what `value`, `derivative` and `average` return, or a
            list of those. In another space, a basis or a list of functions.
        alpha: λ; 0 gives the least norm that fits exactly. By default, the likeliest.
        noise: The deviation of the errors, or one for each observation: misfits then count in
            inverse proportion to it, the least noisy in full. By default it is estimated.
    """
    if isinstance(space, Roughness) or not isinstance(space, Space | RKHS):
        raise TypeError("learn needs a space with a true norm: L2, Sobolev or RKHS(kernel).")
    listed = observations if isinstance(observations, list | tuple) else [observations]
    if isinstance(space, Space) and any(isinstance(a, Functionals) for a in listed):
        raise TypeError("Values, derivatives and averages are observed in an RKHS(kernel).")
    observed: Functionals | Basis
    observed = Functionals.join(observations) if isinstance(space, RKHS) else Span(observations)
    if not (n := len(observed)):
        raise ValueError("learn needs at least one observation.")
    y = as_vectors(y, n, "y", several=False).astype(np.float64)
    if alpha is not None and not 0 <= alpha < math.inf:
        raise ValueError(f"alpha must be a finite number, at least 0, not {alpha!r}.")
    given = np.asarray(1.0 if noise is None else noise, np.float64)
    if given.shape not in ((), (n,)) or not 0 < given.min() <= given.max() < np.inf:
        raise ValueError(f"noise must be one positive number or {n}. For none, set alpha=0.")
    if not all(1e-125 < size < 1e125 for size in (np.abs(y).max() or 1, given.min(), given.max())):
        raise ValueError("The squares of y or of noise are beyond float64: rescale them.")
    way_out = "For point values, KernelRidge stores no matrix."
    require_memory(56.0 * n * n, f"Learning from {n:,} observations", way_out)

    K, ratios = space.gram(observed), np.broadcast_to(given / given.min(), n)
    variance = None if noise is None else float(given.min()) ** 2
    if alpha is None:
        alpha = _likeliest_alpha(K, y, ratios, variance)
    A = K + np.diag(alpha * ratios**2)
    units = nonzero(np.sqrt(np.abs(A.diagonal())))
    values, vectors = interruptible(lambda: np.linalg.eigh(A / np.outer(units, units)), 9 * n**3)
    if values[0] < -TOLERANCE * abs(values[-1]):
        raise ValueError("The kernel is not positive definite on these observations.")
    kept = values > 4 * EPS * values[-1]
    whitener = vectors[:, kept] / np.sqrt(values[kept]) / units[:, None]
    coefficients = whitener @ (z := y @ whitener)
    prior_variance = variance / alpha if variance and alpha else float(z @ z) / max(len(z), 1)

    residual, size = (float(np.linalg.norm(v / units)) for v in (y - A @ coefficients, y))
    certificate = Certificate("relative residual", residual / (size or 1), TOLERANCE, ADVICE)
    if not certificate:
        warnings.warn(f"The estimate is {certificate}", RuntimeWarning, stacklevel=3)
    sigma = math.sqrt(variance or prior_variance * alpha)
    norm = math.sqrt(max(coefficients @ K @ coefficients, 0))
    return Estimate(
        space,
        observed,
        coefficients,
        alpha,
        sigma * ratios,
        prior_variance,
        norm,
        certificate,
        whitener,
    )
