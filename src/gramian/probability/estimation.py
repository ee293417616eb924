"""The likeliest parameters of any differentiable model, with their standard errors."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian.autodiff import hessian
from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.linalg.scaling import lengths
from gramian.linalg.triangular import substitute
from gramian.optimize import Box, check_kkt, maximize
from gramian.probability.gaussian import Gaussian
from gramian.probability.kinks import kink_strengths, shrink
from gramian.probability.target import Bounds, LogDensity, Target, inverse_root

_ROUNDS = 5
_LEAST_FALL = 1e-6  # a difference of log-likelihoods has no units
_FLAT = (
    "The peak is flat or rising in some direction, so the data do not fix all the parameters. "
    "Remove one, or add a prior. Or the likelihood has a kink here, as a sum of |residuals| does, "
    "and so no curvature to measure."
)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The peak of a log-likelihood or log posterior.

    Attributes:
        x: The parameters, in the shape of the start.
        std_error: From the curvature at the peak. NaN for a parameter held at a bound or a kink.
        value: The height of the peak.
        covariance: The inverse of the observed information, for the flattened parameters.
    """

    x: Any
    std_error: Any
    value: float
    certificate: Certificate
    covariance: Array = field(repr=False)
    _factor: Array = field(repr=False)

    @property
    def gaussian(self) -> Gaussian:
        """The normal (Laplace) approximation at the peak, for the flattened parameters."""
        if not np.isfinite(self._factor).all():
            why = self.certificate.advice or "A parameter is at a bound or a kink."
            raise ValueError(f"This peak has no normal approximation. {why}")
        return Gaussian.from_factor(np.ravel(self.x), self._factor)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Wald intervals, x ± z · std_error."""
        z = Gaussian(0, 1).interval(level)[1][0]
        return self.x - z * self.std_error, self.x + z * self.std_error


@np.errstate(all="ignore")
def maximum_likelihood(
    log_likelihood: LogDensity,
    start: ArrayLike,
    *,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
) -> Estimate:
    """Climb from `start` to a peak of a log-likelihood written with NumPy.

    It is never evaluated outside `lower` and `upper`, and its peak may lie on them.
    """
    target = Target(log_likelihood, start, lower, upper)
    bounds = target.bounds
    origin = bounds.constrain(target.start)
    x, climbed = _climb(target, origin, np.ones(len(origin), bool))
    x, free = _settle_on_bounds(target, x, origin)
    if free.any() and not free.all():
        x, climbed = _climb(target, x, free)
    if climbed.ok and free.all():
        return _describe(target, x, free, climbed)
    # Judge in the user's own coordinates, where a bound can be reached and errors give the units.
    errors = np.ravel(_describe(target, x, free, climbed).std_error)
    scale = np.where(np.isfinite(errors), errors, np.abs(origin))
    box = Box(bounds.lower, bounds.upper) if bounds.bounded.any() else None
    checked = check_kkt(lambda x: -target.at(x), x, within=box, scale=scale).certificate
    estimate = _describe(target, x, free, checked if checked.ok or climbed.ok else climbed)
    return replace(estimate, x=target.shaped(np.where(free, x, bounds.nearest(x))))


@np.errstate(all="ignore")
def maximum_a_posteriori(
    log_likelihood: LogDensity,
    log_prior: LogDensity,
    start: ArrayLike,
    *,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
) -> Estimate:
    """`maximum_likelihood` with a log prior added, such as a `Gaussian`'s `logpdf`.

    The prior may have a kink at zero in unbounded parameters, as the lasso's −λ Σ|wᵢ| does.
    """
    target = Target(lambda x: log_likelihood(x) + log_prior(x), start, lower, upper)
    prior, bounds, u = Target(log_prior, start, lower, upper), target.bounds, target.start
    kinked = kink_strengths(prior, u, ~bounds.bounded) > 0
    if not kinked.any():
        return maximum_likelihood(target.f, start, lower=lower, upper=upper)

    def height(u: Array) -> Any:
        return target.at(bounds.constrain(u))

    for _ in range(_ROUNDS):
        # First-order steps find which parameters are zero, and Newton's then settle the others.
        u = shrink(height, u, kink_strengths(prior, u, kinked))[0]
        x, free = bounds.constrain(u), ~kinked | (u != 0)
        if free.any():
            x = _climb(target, x, free)[0]
        u = bounds.release(x)
        certificate = shrink(height, u, kink_strengths(prior, u, ~free), steps=0)[1]
        if certificate.ok:
            break
    return _describe(target, x, free, certificate)


def _holding(target: Target, x: Array, free: Array) -> LogDensity:
    """The function of the free parameters, with the others as in x."""
    if free.all():
        return target.at
    places = np.where(free, len(x) + np.cumsum(free) - 1, np.arange(len(x)))
    return lambda moving: target.at(np.concatenate([x, moving])[places])


def _climb(target: Target, x: Array, free: Array) -> tuple[Array, Certificate]:
    f, outer = _holding(target, x, free), target.bounds
    bounds = Bounds(outer.lower[free], outer.upper[free], (int(free.sum()),))
    peak = maximize(lambda u: f(bounds.constrain(u)), bounds.release(x[free]))
    x = x.copy()
    x[free] = bounds.constrain(peak.x)
    return x, peak.certificate


def _settle_on_bounds(target: Target, x: Array, origin: Array) -> tuple[Array, Array]:
    """Move each parameter onto a bound that it was climbing towards, and say which stay free."""
    bounds, free = target.bounds, np.ones(len(x), bool)
    for i in np.flatnonzero(bounds.bounded):
        this = np.arange(len(x)) == i
        edge = np.where(this, bounds.nearest(x), x)
        if np.isnan(target.at(edge)):  # such as 0 · log 0
            edge[i] = np.nextafter(edge[i], origin[i])
        here, there, before = (target.at(p) for p in (x, edge, np.where(this, origin, x)))
        if math.inf > there >= here - 4 * EPS * abs(here) and there > before:
            x, free[i] = edge, False
    return x, free


def _describe(target: Target, x: Array, free: Array, certificate: Certificate) -> Estimate:
    F = np.full((len(x), int(free.sum()) or 1), np.nan)
    if free.any():
        root = inverse_root(-hessian(_holding(target, x, free))(x[free]))
        if root is not None and _falls_away(target, x, free, root):
            F[free] = root
        elif certificate.ok:
            certificate = replace(certificate, value=math.inf, advice=_FLAT)
    errors = target.shaped(lengths(F, axis=1))
    return Estimate(target.shaped(x), errors, float(target.at(x)), certificate, F @ F.T, F)


def _falls_away(target: Target, x: Array, free: Array, F: Array) -> bool:
    """Whether a step of one standard error loses height, as it loses about ½ at a peak.

    On a plateau, such as that of separable classes, rounding can pass for a peak's derivatives.
    """
    f, bounds, height = _holding(target, x, free), target.bounds, target.at(x)
    path = (x - bounds.constrain(target.start))[free]
    steps = [*F.T, path / lengths(substitute(F, path, lower=True))]
    probes = (x[free] + sign * step for step in steps for sign in (1, -1))
    inside = (p for p in probes if np.all((bounds.lower[free] < p) & (p < bounds.upper[free])))
    return not any(f(p) >= height - _LEAST_FALL for p in inside)
