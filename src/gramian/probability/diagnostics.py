"""Whether Markov chains agree, and what their draws are worth.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Draws are
arrays of chains × draws, with any further axes for the parameters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special, stats

from gramian.core.arrays import Array
from gramian.linalg.inputs import as_numbers

FEWEST_DRAWS = 8


def r_hat(draws: ArrayLike) -> Any:
    """Rank-normalised split R-hat: near 1 if all half-chains share a centre and a spread."""

    def of_one(x: Array) -> float:
        folded = np.abs(x - np.median(x))
        in_spread = _variance_ratio(_normal_scores(folded)) if np.ptp(folded) else 1.0
        return max(_variance_ratio(_normal_scores(x)), in_spread) ** 0.5

    return _per_parameter(of_one, draws, stuck=np.inf)


def effective_sample_size(draws: ArrayLike) -> Any:
    """How many independent draws would locate the bulk of the distribution as well."""
    return _per_parameter(lambda x: _effective_size(_normal_scores(x)), draws, stuck=1.0)


def monte_carlo_error(draws: ArrayLike) -> Any:
    """The standard error of the mean of the draws."""
    return _per_parameter(lambda x: x.std(ddof=1) / _effective_size(x) ** 0.5, draws, stuck=np.nan)


def _per_parameter(f: Callable[[Array], float], draws: ArrayLike, stuck: float) -> Any:
    """f on each parameter's half-chains, or `stuck` where none of them moves."""
    x = as_numbers(draws, "draws", real=True)
    if x.ndim < 2 or x.shape[1] < FEWEST_DRAWS or not x.size:
        wanted = f"chains × draws, with {FEWEST_DRAWS} draws or more"
        raise ValueError(f"draws must be {wanted}; got shape {x.shape}.")
    half = x.shape[1] // 2
    halves = np.concatenate([x[:, :half], x[:, -half:]]).reshape(2 * len(x), half, -1)
    results = [f(one) if np.ptp(one, axis=1).any() else stuck for one in halves.transpose(2, 0, 1)]
    return np.reshape(results, x.shape[2:])[()]


def _normal_scores(x: Array) -> Array:
    return special.ndtri((stats.rankdata(x).reshape(x.shape) - 3 / 8) / (x.size + 1 / 4))


def _variances(x: Array) -> tuple[float, float]:
    """The variance within chains, and that with the differences between chains included."""
    return x.var(axis=1, ddof=1).mean(), x.var(axis=1).mean() + x.mean(axis=1).var(ddof=1)


def _variance_ratio(x: Array) -> float:
    within, overall = _variances(x)
    return overall / within if within else np.inf


def _effective_size(x: Array) -> float:
    """Sum autocorrelations in pairs while the pairs are positive and falling (Geyer)."""
    n, (within, overall) = x.shape[1], _variances(x)
    spectrum = np.abs(fft.rfft(x - x.mean(axis=1, keepdims=True), 2 * n)) ** 2
    autocovariance = fft.irfft(spectrum.mean(axis=0))[:n] / n
    rho = 1 - (within - autocovariance) / overall
    rho[0] = 1
    pairs = np.minimum.accumulate(rho[: n - n % 2].reshape(-1, 2).sum(axis=1))
    return x.size / max(2 * pairs[pairs > 0].sum() - 1, 1 / np.log10(x.size))
