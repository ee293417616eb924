"""The evidence for the noise precision α and the prior precision λ, and its maximum.

The intercept has a flat prior and is integrated out, which leaves N = rows − 1 observations. Given
ρ = λ/α the best α has a closed form, so the search is along one line, and can be global.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.certificate import Certificate
from gramian.core.jit import kernel
from gramian.regression.least_squares.spectrum import Spectrum

TOLERANCE = 1e-8
MAX_WIDENINGS = 20


class Belief(NamedTuple):
    """A precision that is `known`, or else has a gamma prior; the default rate follows the data."""

    known: float | None
    shape: float
    rate: float | None


class _Ridge(NamedTuple):
    """The ridge fit at the penalty ρ: numbers, or arrays for several ρ.

    Of the directions that the data see, it keeps `gamma` and loses `lost`. `length` is ‖w‖², and
    `volume` is −log det(I + AᵀA / ρ).
    """

    rho: Any
    gamma: Any
    lost: Any
    rss: Any
    length: Any
    volume: Any


@kernel()
def _ridge_fit(s: Array, c: Array, rss: float, rho: float) -> tuple[float, ...]:
    gamma = all_lost = returned = length = volume = 0.0
    root = np.sqrt(rho)
    for k in range(len(s)):
        kept, lost = 1 / (1 + (root / s[k]) ** 2), 1 / (1 + (s[k] / root) ** 2)
        gamma, all_lost, volume = gamma + kept, all_lost + lost, volume + np.log(lost)
        returned, length = returned + (c[k] * lost) ** 2, length + (c[k] * kept / s[k]) ** 2
    return gamma, all_lost, rss + returned, length, volume


@kernel()
def _ridge_fits(s: Array, c: Array, rss: float, rho: Array, out: Array) -> None:
    for a in range(len(rho)):
        for place, value in enumerate(_ridge_fit(s, c, rss, rho[a])):
            out[place, a] = value


@dataclass(frozen=True, eq=False)
class Evidence:
    spectrum: Spectrum
    noise: Belief
    prior: Belief

    @cached_property
    def N(self) -> float:
        problem = self.spectrum.problem
        return max(problem.tally.observations - problem.fit_intercept, 1.0)

    @cached_property
    def _rates(self) -> tuple[float, float]:
        """Defaults that only keep the precisions finite: for an exact fit, and for no signal."""
        problem = self.spectrum.problem
        rounding = EPS * (problem.y_size[0] or 1.0)
        signal = (problem.y_spread[0] or rounding) / (self.spectrum.s.max(initial=0) or 1.0)
        a, b = self.noise.rate, self.prior.rate
        return rounding**2 if a is None else a, 1e-12 * signal**2 / self.N if b is None else b

    @cached_property
    def _terms(self) -> tuple[Array, Array, float]:
        return frozen(self.spectrum.s), frozen(self.spectrum.c[:, 0]), self.spectrum.rss[0]

    def _fit(self, rho: float) -> _Ridge:
        return _Ridge(np.float64(rho), *_ridge_fit(*self._terms, rho))

    def _precisions(self, fit: _Ridge) -> tuple[Any, Any]:
        """The best α and λ in the ratio ρ."""
        if self.noise.known:
            alpha = self.noise.known
        elif self.prior.known:
            alpha = self.prior.known / fit.rho
        else:
            count, (a, b) = self.N + 2 * (self.noise.shape + self.prior.shape), self._rates
            alpha = count / (fit.rss + 2 * a + fit.rho * (fit.length + 2 * b))
        return alpha, alpha * fit.rho

    def _log_density(self, fit: _Ridge, alpha: Any, lam: Any) -> Any:
        misfit = alpha * fit.rss + lam * fit.length
        return (self.N * np.log(alpha / (2 * np.pi)) + fit.volume - misfit) / 2

    def log_evidence(self, alpha: float, lam: float) -> float:
        """log p(y | α, λ), for y's departures from its mean if there is an intercept."""
        tally = self.spectrum.problem.tally
        weighting = 0.0 if tally.are_counts else tally.log_weight / 2
        return float(self._log_density(self._fit(lam / alpha), alpha, lam) + weighting)

    def _objective(self, rho: Array) -> Array:
        _ridge_fits(*self._terms, rho, fits := np.empty((len(_Ridge._fields) - 1, len(rho))))
        precisions = self._precisions(fit := _Ridge(rho, *fits))
        total, beliefs = self._log_density(fit, *precisions), (self.noise, self.prior)
        for belief, rate, precision in zip(beliefs, self._rates, precisions, strict=True):
            total += 0.0 if belief.known else belief.shape * np.log(precision) - rate * precision
        return np.asarray(total)

    def _slopes(self, fit: _Ridge, alpha: float, lam: float) -> tuple[float, float]:
        """Of the objective along log α and log λ, each relative to its number of observations."""
        spare, (a, b) = self.N - len(self.spectrum.s) + fit.lost, self._rates
        return (
            (spare + 2 * self.noise.shape - alpha * (fit.rss + 2 * a)) / (1 + abs(spare)),
            (fit.gamma + 2 * self.prior.shape - lam * (fit.length + 2 * b)) / (1 + fit.gamma),
        )

    def maximise(self) -> tuple[float, float, int]:
        """α, λ and the number of steps of the root finder."""
        if self.noise.known and self.prior.known:
            return self.noise.known, self.prior.known, 1

        def rise(t: float) -> float:
            fit = self._fit(np.exp(t))
            along_noise, along_prior = self._slopes(fit, *self._precisions(fit))
            return -along_noise if self.prior.known else along_prior

        grid = self.spectrum.grid()
        start = t = math.log(grid[self._objective(grid).argmax()])
        direction, steps = np.sign(rise(t)), 1
        for widening in range(MAX_WIDENINGS):
            t += direction * min(0.25 * 2**widening, 10.0)
            if rise(t) * direction <= 0:
                if direction:
                    t, found = brentq(rise, start, t, xtol=1e-14, full_output=True, disp=False)
                    steps += found.iterations
                break
            start = t
        alpha, lam = self._precisions(self._fit(np.exp(t)))
        return float(alpha), float(lam), steps

    def certify(self, alpha: float, lam: float, solve: Certificate) -> Certificate:
        """`solve` is the certificate of the coefficients, given the precisions."""
        if not solve.ok or (self.noise.known and self.prior.known):
            return solve
        along_noise, along_prior = self._slopes(self._fit(lam / alpha), alpha, lam)
        # The residual is known only to the rounding of y.
        blur = 100 * EPS * self.spectrum.problem.y_size[0] * np.sqrt(alpha / self.N)
        slope = np.maximum(
            0.0 if self.noise.known else abs(along_noise),
            0.0 if self.prior.known else abs(along_prior),
        )
        return Certificate(
            "relative slope of the evidence",
            np.maximum(slope - blur * (2 + blur), 0),
            TOLERANCE,
            "The precisions do not maximise the evidence. Give noise_variance or prior_variance.",
            {"backward error": solve.value, **solve.details},
        )
