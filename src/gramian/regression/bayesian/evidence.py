"""The evidence for the noise precision α and the prior precision λ, and its maximum.

The intercept has a flat prior and is integrated out, which leaves N = rows − 1 observations. Given
ρ = λ/α the best α has a closed form, so the search is along one line, and can be global.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.regression.least_squares.spectrum import Spectrum

TOLERANCE = 1e-8
MAX_WIDENINGS = 20


class Belief(NamedTuple):
    """A precision that is `known`, or else has a gamma prior; the default rate follows the data."""

    known: float | None
    shape: float
    rate: float | None


@dataclass(frozen=True, eq=False)
class Evidence:
    spectrum: Spectrum
    noise: Belief
    prior: Belief

    @property
    def N(self) -> float:
        problem = self.spectrum.problem
        return max(problem.tally.observations - problem.fit_intercept, 1.0)

    @cached_property
    def _rates(self) -> tuple[float, float]:
        """Defaults that only keep the precisions finite: for an exact fit, and for no signal."""
        problem = self.spectrum.problem
        rounding = EPS * (problem.y_size[0] or 1.0)
        signal = (problem.y_spread[0] or rounding) / max(self.spectrum.s, default=1.0)
        a, b = self.noise.rate, self.prior.rate
        return rounding**2 if a is None else a, 1e-12 * signal**2 / self.N if b is None else b

    def _fit(self, rho: Array) -> tuple[Array, Array, Array]:
        """The ridge fit's degrees of freedom γ, residual sum of squares and ‖w‖²."""
        spectrum = self.spectrum
        kept, lost, c = spectrum.kept(rho), spectrum.lost(rho), spectrum.c[:, 0]
        return kept.sum(axis=0), spectrum.rss[0] + c**2 @ lost**2, (c / spectrum.s) ** 2 @ kept**2

    def _precisions(self, rho: Array) -> tuple[Array, Array]:
        """The best α and λ in the ratio ρ."""
        if self.noise.known:
            alpha = np.full(len(rho), self.noise.known)
        elif self.prior.known:
            alpha = self.prior.known / rho
        else:
            (_, rss, length), (a, b) = self._fit(rho), self._rates
            count = self.N + 2 * (self.noise.shape + self.prior.shape)
            alpha = count / (rss + 2 * a + rho * (length + 2 * b))
        return alpha, alpha * rho

    def log_evidence(self, alpha: Array, lam: Array) -> Array:
        """log p(y | α, λ), for y's departures from its mean if there is an intercept."""
        (_, rss, length), tally = self._fit(lam / alpha), self.spectrum.problem.tally
        volume = np.log(self.spectrum.lost(lam / alpha)).sum(axis=0)
        volume += 0.0 if tally.are_counts else tally.log_weight
        return (self.N * np.log(alpha / (2 * np.pi)) + volume - alpha * rss - lam * length) / 2

    def _objective(self, rho: Array) -> Array:
        total = self.log_evidence(*(precisions := self._precisions(rho)))
        beliefs = self.noise, self.prior
        for belief, rate, precision in zip(beliefs, self._rates, precisions, strict=True):
            total += 0.0 if belief.known else belief.shape * np.log(precision) - rate * precision
        return total

    def _slopes(self, alpha: Array, lam: Array) -> tuple[Array, Array]:
        """Of the objective along log α and log λ, each relative to its number of observations."""
        (gamma, rss, length), (a, b) = self._fit(lam / alpha), self._rates
        spare = self.N - len(self.spectrum.s) + self.spectrum.lost(lam / alpha).sum(axis=0)
        return (
            (spare + 2 * self.noise.shape - alpha * (rss + 2 * a)) / (1 + np.abs(spare)),
            (gamma + 2 * self.prior.shape - lam * (length + 2 * b)) / (1 + gamma),
        )

    def maximise(self) -> tuple[float, float, int]:
        """α, λ and the number of steps of the root finder."""
        if self.noise.known and self.prior.known:
            return self.noise.known, self.prior.known, 1

        def rise(t: float) -> float:
            along_noise, along_prior = self._slopes(*self._precisions(np.exp([t])))
            return float(-along_noise[0] if self.prior.known else along_prior[0])

        grid = self.spectrum.grid()
        start = t = float(np.log(grid[self._objective(grid).argmax()]))
        direction, steps = np.sign(rise(t)), 1
        for widening in range(MAX_WIDENINGS):
            t += direction * min(0.25 * 2**widening, 10.0)
            if rise(t) * direction <= 0:
                if direction:
                    t, found = brentq(rise, start, t, xtol=1e-14, full_output=True, disp=False)
                    steps += found.iterations
                break
            start = t
        alpha, lam = self._precisions(np.exp([t]))
        return float(alpha[0]), float(lam[0]), steps

    def certify(self, alpha: float, lam: float, solve: Certificate) -> Certificate:
        """`solve` is the certificate of the coefficients, given the precisions."""
        if not solve.ok or (self.noise.known and self.prior.known):
            return solve
        problem, point = self.spectrum.problem, (np.array([alpha]), np.array([lam]))
        (along_noise,), (along_prior,) = self._slopes(*point)
        # The residual is known only to the rounding of y.
        blur = 100 * EPS * problem.y_size[0] * np.sqrt(alpha / self.N)
        slopes = [
            0.0 if self.noise.known else along_noise,
            0.0 if self.prior.known else along_prior,
        ]
        return Certificate(
            "relative slope of the evidence",
            np.maximum(np.abs(slopes).max() - blur * (2 + blur), 0),
            TOLERANCE,
            "The precisions do not maximise the evidence. Give noise_variance or prior_variance.",
            {"backward error": solve.value, **solve.details},
        )
