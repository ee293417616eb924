"""Markov chain Monte Carlo: tune Hamiltonian chains, run them, and judge their draws."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.probability import diagnostics
from gramian.probability.gaussian import Gaussian
from gramian.probability.hamiltonian import Chain
from gramian.probability.inputs import require_level
from gramian.probability.target import LogDensity, Target

_TOLERANCE = 0.01
_NEGLIGIBLE_SHARE = 1e-3
_EFFECTIVE_PER_CHAIN = 100
_FEWEST_IN_WINDOW = 20


@dataclass(frozen=True, eq=False)
class Samples:
    """Draws from a distribution. Summaries have the shape of the start.

    Attributes:
        chains: The draws after warm-up: chains × draws × the shape of the start.
        divergent: Chains × draws: where the integrator broke down, a sign of regions missed.
        certificate: Holds if R-hat ≤ 1.01, with 100 effective draws a chain and no divergence.
    """

    chains: Array = field(repr=False)
    divergent: Array = field(repr=False)
    r_hat: Any
    effective_sample_size: Any
    certificate: Certificate

    @property
    def draws(self) -> Array:
        """All chains together, one draw a row."""
        return self.chains.reshape(-1, *self.chains.shape[2:])

    @property
    def divergences(self) -> int:
        return int(self.divergent.sum())

    @property
    def mean(self) -> Any:
        return self.draws.mean(axis=0)

    @property
    def std(self) -> Any:
        return self.draws.std(axis=0, ddof=1)

    @property
    def monte_carlo_error(self) -> Any:
        """The standard error of `mean`."""
        return diagnostics.monte_carlo_error(self.chains)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The central credible interval of each parameter."""
        tail = (1 - require_level(level)) / 2
        low, high = np.quantile(self.draws, [tail, 1 - tail], axis=0)
        return low, high


def mcmc(
    log_density: LogDensity,
    start: ArrayLike,
    *,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
    draws: int = 1000,
    warmup: int = 500,
    chains: int = 4,
    acceptance: float = 0.8,
    rng: Any = None,
) -> Samples:
    """Sample an unnormalised log density, written with NumPy, by the No-U-Turn sampler.

    Chains start scattered about the peaks found from `start` and around it; a distant peak can go
    unnoticed. Each tunes its step and its metric for `warmup` draws, then keeps `draws`.
    A higher `acceptance` takes smaller steps.
    """
    if draws < diagnostics.FEWEST_DRAWS or warmup < 0 or chains < 1:
        fewest = diagnostics.FEWEST_DRAWS
        raise ValueError(f"mcmc needs draws ≥ {fewest}, warmup ≥ 0 and chains ≥ 1.")
    if not 0 < acceptance < 1:
        raise ValueError(f"acceptance must be between 0 and 1; got {acceptance}.")
    target = Target(log_density, start, lower, upper)
    u = np.empty((chains, draws, len(target.start)))
    divergent = np.empty((chains, draws), bool)
    with progress.showing("mcmc"), np.errstate(all="ignore"):
        generator = np.random.default_rng(rng)
        guesses = _peaks(target, chains, generator)
        for c, stream in enumerate(generator.spawn(chains)):
            guess = guesses[c % len(guesses)]
            origin = _scatter(target, guess, stream)
            chain = Chain(target.value_and_gradient, origin, guess.factor, stream)
            progress.report(f"chain {c + 1}, warming up")
            _warm_up(chain, warmup, acceptance)
            for i in range(draws):
                chain.advance()
                u[c, i], divergent[c, i] = chain.u, chain.diverged
                progress.report(f"chain {c + 1}, draw {i + 1}")
        x = target.shaped(target.bounds.constrain(u))
    if not np.isfinite(x).all():
        raise ValueError("The chains ran off to infinity: the density has no finite integral.")
    r_hat, effective = diagnostics.r_hat(x), diagnostics.effective_sample_size(x)
    return Samples(x, divergent, r_hat, effective, _judge(r_hat, effective, divergent))


def _peaks(target: Target, chains: int, rng: np.random.Generator) -> list[Gaussian]:
    """The distinct peaks that hold some mass, so that R-hat can see chains trapped on them."""
    first = target.laplace(target.start)
    if first is None:
        return [target.about_start()]
    peaks, away = [first], target.start - first.mean
    spread = np.abs(away) + 4 * first.std
    for offset in (away, *(spread * rng.standard_normal((2 * chains, first.dim)))):
        peak = target.laplace(target.start + offset)
        if peak and all(known.mahalanobis(peak.mean) > 1 for known in peaks):
            peaks.append(peak)
    masses = np.array([target(peak.mean) + peak.entropy() for peak in peaks])
    least = masses.max() + math.log(_NEGLIGIBLE_SHARE)
    return [peaks[i] for i in np.argsort(-masses) if masses[i] >= least]


def _scatter(target: Target, guess: Gaussian, rng: np.random.Generator) -> Array:
    """A start twice as spread as the guess, drawn in until the density is of a sensible size."""
    offset = 2 * (guess.sample(1, rng)[0] - guess.mean)
    floor = target(guess.mean) - 10 * (guess.dim + 1)
    while offset.any() and not floor <= target(guess.mean + offset) < math.inf:
        offset /= 2
    return guess.mean + offset


def _warm_up(chain: Chain, length: int, acceptance: float) -> None:
    """Windows that double, each giving the next its metric; the last only settles the step."""
    edges = np.round(length * np.array([0, 0.1, 0.2, 0.4, 0.8, 1])).astype(int)
    for window, size in enumerate(np.diff(edges)):
        visited = _tune_step(chain, size, acceptance)
        if 0 < window < len(edges) - 2 and size >= _FEWEST_IN_WINDOW:
            chain.rescale(_refit_metric(chain.F, visited))


def _tune_step(chain: Chain, size: int, acceptance: float) -> Array:
    """Dual averaging of the log step, with the constants of Hoffman and Gelman (2014)."""
    visited = np.empty((size, len(chain.u)))
    averaged = math.log(chain.step_size)
    anchor, shortfall = averaged + math.log(10), 0.0
    for t in range(1, size + 1):
        chain.advance()
        visited[t - 1] = chain.u
        shortfall += (acceptance - chain.acceptance - shortfall) / (t + 10)
        log_step = anchor - math.sqrt(t) / 0.05 * shortfall
        averaged += (log_step - averaged) * t**-0.75
        chain.step_size = math.exp(min(log_step, 100))
    chain.step_size = math.exp(min(averaged, 100))
    return visited


def _refit_metric(F: Array, visited: Array) -> Array:
    """Correct F by the spread of the whitened draws, trusting correlations as far as they show."""
    n, d = visited.shape
    units = np.abs(F).max(axis=1)
    z = np.linalg.solve(F / units[:, None], ((visited - visited.mean(axis=0)) / units).T)
    std = z.std(axis=1)
    if not np.all((std > 0) & np.isfinite(std)):
        return F
    correlation = np.atleast_2d(np.corrcoef(z))
    by_chance, seen = 2 * d * (d - 1) / n, np.sum(correlation**2) - d
    trust = 1 - by_chance / seen if seen > by_chance else 0.0
    return F * std @ np.linalg.cholesky(trust * correlation + (1 - trust) * np.eye(d))


def _judge(r_hat: Array, effective: Array, divergent: Array) -> Certificate:
    worst, fewest, count = np.max(r_hat), np.min(effective), int(divergent.sum())
    details = {"r_hat": worst, "effective_sample_size": fewest, "divergences": count}
    value, advice = (
        worst - 1,
        "The chains disagree. Raise warmup and draws, or look for several peaks.",
    )
    if count:
        value = math.inf
        advice = (
            f"{count} trajectories diverged, so the draws may be biased. Raise acceptance, "
            "declare hard limits as lower and upper, or reparameterise."
        )
    elif value <= _TOLERANCE and fewest < _EFFECTIVE_PER_CHAIN * len(divergent):
        value, advice = math.inf, f"Only {fewest:.0f} draws are effective. Raise draws."
    return Certificate("largest R-hat − 1", value, _TOLERANCE, advice, details)
