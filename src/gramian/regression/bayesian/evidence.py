"""The evidence for the noise precision α and the prior precision λ, and its maximum.

The intercept has a flat prior and is integrated out, which leaves N = rows − 1 observations. Given
ρ = λ/α the best α has a closed form, so the search is along one line, and can be global.
"""

import math
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.certificate import Certificate
from gramian.core.jit import kernel
from gramian.regression.least_squares.spectrum import Spectrum

TOLERANCE = 1e-8
MAX_WIDENINGS, HALVINGS = 20, 50


class Belief(NamedTuple):
    """A precision is `known` or, if that is 0, has a gamma prior. A NaN rate is the default."""

    known: float
    shape: float
    rate: float


class _Model(NamedTuple):
    """The spectrum's s, c and rss, the number of observations, and the beliefs about α and λ."""

    s: Array
    c: Array
    rss: float
    N: float
    noise: Belief
    prior: Belief


class _Point(NamedTuple):
    """The slopes are along log α and log λ, each relative to its number of observations."""

    alpha: float
    lam: float
    log_evidence: float
    along_noise: float
    along_prior: float


@kernel()
def _examine(model: _Model, rho: float, alpha: float) -> _Point:
    """At ρ and α or, if α is 0, at the best α for ρ. The ridge fit keeps γ directions."""
    s, c, rss, N, noise, prior = model
    gamma, spare, length, volume, root = 0.0, N - len(s), 0.0, 0.0, np.sqrt(rho)
    for k in range(len(s)):
        kept, lost = 1 / (1 + (root / s[k]) ** 2), 1 / (1 + (s[k] / root) ** 2)
        gamma, spare, volume = gamma + kept, spare + lost, volume + np.log(lost)
        rss, length = rss + (c[k] * lost) ** 2, length + (c[k] * kept / s[k]) ** 2
    misfit, size = rss + 2 * noise.rate, length + 2 * prior.rate
    if alpha == 0:
        free = (N + 2 * (noise.shape + prior.shape)) / (misfit + rho * size)
        alpha = noise.known if noise.known else prior.known / rho if prior.known else free
    lam = alpha * rho
    return _Point(
        alpha,
        lam,
        (N * np.log(alpha / (2 * np.pi)) + volume - alpha * rss - lam * length) / 2,
        0.0 if noise.known else (spare + 2 * noise.shape - alpha * misfit) / (1 + abs(spare)),
        0.0 if prior.known else (gamma + 2 * prior.shape - lam * size) / (1 + gamma),
    )


@kernel()
def _maximise(model: _Model, grid: Array) -> tuple[float, float, int]:
    """Go uphill from the best ρ of the grid until the slope turns, and then bisect."""
    noise, prior, start, best, direction = model.noise, model.prior, 0.0, -np.inf, 0.0
    for rho in grid:
        at = _examine(model, rho, np.float64(0))
        value = at.log_evidence
        value += 0.0 if noise.known else noise.shape * np.log(at.alpha) - noise.rate * at.alpha
        value += 0.0 if prior.known else prior.shape * np.log(at.lam) - prior.rate * at.lam
        if value > best:
            start, best = np.log(rho), value
            direction = np.sign(-at.along_noise if prior.known else at.along_prior)
    stride, halvings, steps = 0.25, 0, 0
    while halvings < HALVINGS and (halvings or steps < MAX_WIDENINGS):
        t, steps = start + direction * stride, steps + 1
        at = _examine(model, np.exp(t), np.float64(0))
        rises = direction * (-at.along_noise if prior.known else at.along_prior) > 0
        start = t if rises else start
        if halvings or not rises:
            stride, halvings = stride / 2, halvings + 1
        else:
            stride = min(2 * stride, 10.0)
    return at.alpha, at.lam, steps


class Evidence:
    def __init__(self, spectrum: Spectrum, noise: Belief, prior: Belief) -> None:
        problem = spectrum.problem
        N = float(max(problem.tally.observations - problem.fit_intercept, 1.0))
        # The default rates only keep the precisions finite: for an exact fit, and for no signal.
        rounding = EPS * (problem.y_size[0] or 1.0)
        signal = (problem.y_spread[0] or rounding) / max(spectrum.s.tolist(), default=1.0)
        if math.isnan(noise.rate):
            noise = noise._replace(rate=float(rounding**2))
        if math.isnan(prior.rate):
            prior = prior._replace(rate=float(1e-12 * signal**2 / N))
        self.spectrum, self.noise, self.prior = spectrum, noise, prior
        s, c = frozen(spectrum.s), frozen(spectrum.c[:, 0])
        self.model = _Model(s, c, float(spectrum.rss[0]), N, noise, prior)

    def maximise(self) -> tuple[float, float, int]:
        """α, λ and the number of steps of the search."""
        if self.noise.known and self.prior.known:
            return self.noise.known, self.prior.known, 1
        alpha, lam, steps = _maximise(self.model, self.spectrum.grid())
        return alpha, lam, steps

    def examine(self, alpha: float, lam: float, solve: Certificate) -> tuple[float, Certificate]:
        """log p(y | α, λ), for y's departures from its mean if there is an intercept; and whether
        that is stationary. `solve` is the certificate of the coefficients, given the precisions.
        """
        at, problem = _examine(self.model, float(lam / alpha), float(alpha)), self.spectrum.problem
        value = at.log_evidence + (
            0.0 if problem.tally.are_counts else problem.tally.log_weight / 2
        )
        if not solve.ok or (self.noise.known and self.prior.known):
            return value, solve
        # The residual is known only to the rounding of y.
        blur = 100 * EPS * problem.y_size[0] * np.sqrt(alpha / self.model.N)
        slope = np.maximum(abs(at.along_noise), abs(at.along_prior))
        return value, Certificate(
            "relative slope of the evidence",
            np.maximum(slope - blur * (2 + blur), 0),
            TOLERANCE,
            "The precisions do not maximise the evidence. Give noise_variance or prior_variance.",
            {"backward error": solve.value, **solve.details},
        )
