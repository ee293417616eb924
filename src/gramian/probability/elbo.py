"""The Gaussian nearest to a distribution, by maximising the evidence lower bound."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.linalg.scaling import lengths
from gramian.linalg.triangular import substitute
from gramian.probability.gaussian import Gaussian
from gramian.probability.target import LogDensity, Target

_TOLERANCE = 1e-4  # in deviations: far below the error of the fixed draws
_ROUNDS = 12
_STEPS_PER_ROUND = 25


@dataclass(frozen=True, eq=False)
class Approximation:
    """A fitted q. Summaries are of the parameters themselves, in the shape of the start.

    Attributes:
        gaussian: q for the flattened parameters, a bounded one by its logarithm or its logit.
        elbo: E[log p − log q] ≤ log ∫p, estimated from fresh draws.
        elbo_error: The standard error of that estimate.
        certificate: Shows that q is stationary among Gaussians, not that it is near the target.
    """

    gaussian: Gaussian
    elbo: float
    elbo_error: float
    certificate: Certificate
    _target: Target = field(repr=False)

    @property
    def mean(self) -> Any:
        x, weights = self._quadrature()
        return self._target.shaped(weights @ x)

    @property
    def std(self) -> Any:
        x, weights = self._quadrature()
        return self._target.shaped(np.sqrt(weights @ (x - weights @ x) ** 2))

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        ends = self._target.bounds.constrain(np.array(self.gaussian.interval(level)))
        low, high = self._target.shaped(np.sort(ends, axis=0))
        return low, high

    def sample(self, n: int, rng: Any = None) -> Array:
        return self._target.shaped(self._target.bounds.constrain(self.gaussian.sample(n, rng)))

    def _quadrature(self) -> tuple[Array, Array]:
        nodes, weights = special.roots_hermitenorm(96)
        u = self.gaussian.mean + np.outer(nodes, self.gaussian.std)
        return self._target.bounds.constrain(u), weights / weights.sum()


def variational(
    log_density: LogDensity,
    start: ArrayLike,
    *,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
    mean_field: bool = False,
    draws: int = 256,
    rng: Any = 0,
) -> Approximation:
    """Minimise KL(q ‖ p) over Gaussians q, for an unnormalised log density written with NumPy.

    Expectations use one fixed set of at least `draws` points, so the problem is deterministic, and
    exact if p is Gaussian. `mean_field` makes the parameters independent under q.
    """
    target = Target(log_density, start, lower, upper)
    generator, d = np.random.default_rng(rng), len(target.start)
    z = _balanced_draws(max(draws, 4 * d, 8), d, generator)
    entries = np.diag_indices(d) if mean_field else np.tril_indices(d)
    with progress.showing("variational"), np.errstate(all="ignore"):
        guess = target.approximation()
        mean, F = guess.mean, guess.factor
        if mean_field:
            F = np.diag(1 / lengths(substitute(F, np.eye(d), lower=True)))
        for _ in range(_ROUNDS):
            mean, F, slope = _improve(target, mean, F, z, entries)
            if slope <= _TOLERANCE:
                break
        q = Gaussian.from_factor(mean, F)
        fresh = q.sample(4 * len(z), generator)
        gaps = np.array([target(u) for u in fresh]) - q.logpdf(fresh)
        elbo, error = float(gaps.mean()), float(gaps.std(ddof=1)) / math.sqrt(len(gaps))
    advice = "Check that the density has a finite integral, and declare limits as lower and upper."
    slope = slope if math.isfinite(elbo) else math.inf
    certificate = Certificate("whitened gradient of the ELBO", slope, _TOLERANCE, advice)
    return Approximation(q, elbo, error, certificate, target)


def _balanced_draws(n: int, d: int, rng: np.random.Generator) -> Array:
    """Quasi-random normal points in mirrored pairs, with mean exactly 0 and covariance I."""
    pairs = 2 ** math.ceil(math.log2(n / 2))
    half = stats.qmc.MultivariateNormalQMC(np.zeros(d), rng=rng).random(pairs)
    U, _, Vt = np.linalg.svd(half, full_matrices=False)
    half = U @ Vt * math.sqrt(len(half))
    return np.vstack([half, -half])


def _improve(
    target: Target, mean: Array, F: Array, z: Array, entries: tuple[Array, ...]
) -> tuple[Array, Array, float]:
    """Some steps on u = mean + F(m + Lz) from m = 0 and L = I, where the problem has no units.

    The variables are m, then the `entries` of L with logarithms on the diagonal.
    """
    d, on_diagonal = len(mean), entries[0] == entries[1]
    level = target(mean)

    def unpack(theta: Array) -> tuple[Array, Array]:
        L = np.zeros((d, d))
        L[entries] = np.where(on_diagonal, np.exp(theta[d:]), theta[d:])
        return theta[:d], L

    def negative_elbo(theta: Array) -> tuple[float, Array]:
        m, L = unpack(theta)
        values, gradients = zip(
            *map(target.value_and_gradient, mean + (m + z @ L.T) @ F.T), strict=True
        )
        elbo = np.mean(np.subtract(values, level)) + theta[d:][on_diagonal].sum()
        g = np.array(gradients) @ F
        of_L = (g.T @ z / len(z))[entries]
        slope = np.r_[g.mean(axis=0), np.where(on_diagonal, of_L * L[entries] + 1, of_L)]
        progress.report(f"ELBO gradient {np.abs(slope).max():.1e}")
        return (
            (-elbo, -slope)
            if np.isfinite(elbo) and np.isfinite(slope).all()
            else (np.inf, 0 * theta)
        )

    origin = np.zeros(d + len(on_diagonal))
    options = {
        "maxiter": _STEPS_PER_ROUND,
        "maxfun": 2 * _STEPS_PER_ROUND,
        "ftol": 0,
        "gtol": _TOLERANCE / 10,
    }
    box = optimize.Bounds(origin - 8, origin + 8)  # a round stays where its units still hold
    found = optimize.minimize(
        negative_elbo, origin, jac=True, method="L-BFGS-B", bounds=box, options=options
    )
    if not np.isfinite(found.fun):
        return mean, F / 2, math.inf
    m, L = unpack(found.x)
    return mean + F @ m, F @ L, float(np.abs(found.jac).max())
