"""Beliefs that keep their form when data arrive, each named for its prior and its likelihood."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from gramian.core.arrays import Array
from gramian.probability import families


class Conjugate(ABC):
    """A belief about the parameters behind independent observations.

    `distribution` is that belief and `predictive` the distribution of the next observation, both
    from `scipy.stats`. `mode` is the MAP estimate.
    """

    @property
    @abstractmethod
    def family(self) -> families.ExponentialFamily:
        """The likelihood."""

    @abstractmethod
    def _updated(self, x: Array) -> Self: ...

    @abstractmethod
    def _log_normalizer(self) -> float:
        """The log integral of the belief's kernel."""

    def update(self, data: ArrayLike) -> Self:
        """The posterior after one observation or a vector of them."""
        x = self.family.observations(data)
        if x.ndim > 1:
            raise ValueError(f"data must be a number or a vector; got shape {x.shape}.")
        return self._updated(x.ravel()) if x.size else self

    def log_evidence(self, data: ArrayLike) -> float:
        """log p(data), with the parameters integrated out."""
        gain = self.update(data)._log_normalizer() - self._log_normalizer()
        return float(gain + self.family.log_base(data).sum())

    def _require_positive(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not np.all(np.isfinite(value) & np.greater(value, 0)):
                raise ValueError(f"{name} must be positive and finite; got {value}.")


def _simplex_mode(counts: Array) -> Array:
    """The peak of a Dirichlet density, on the boundary if the counts say so."""
    excess = np.maximum(counts - 1, 0)
    if excess.any():
        return excess / excess.sum()
    if np.sum(counts == 1) != 1:
        raise ValueError(f"With the pseudo-counts {counts}, the density has no single peak.")
    return (counts == 1).astype(float)


@dataclass(frozen=True)
class BetaBinomial(Conjugate):
    """p ~ Beta(a, b); each observation counts the successes in `trials`, by default one flip."""

    a: float
    b: float
    trials: int = 1

    def __post_init__(self) -> None:
        self._require_positive("a", "b", "trials")

    @property
    def family(self) -> families.Binomial:
        return families.Binomial(self.trials)

    @property
    def distribution(self) -> Any:
        return stats.beta(self.a, self.b)

    @property
    def predictive(self) -> Any:
        return stats.betabinom(self.trials, self.a, self.b)

    @property
    def mode(self) -> float:
        return float(_simplex_mode(np.array([self.a, self.b]))[0])

    def _updated(self, x: Array) -> Self:
        return replace(self, a=self.a + float(x.sum()), b=self.b + float((self.trials - x).sum()))

    def _log_normalizer(self) -> float:
        return special.betaln(self.a, self.b)


@dataclass(frozen=True, eq=False)
class DirichletCategorical(Conjugate):
    """p ~ Dirichlet(counts); each observation is a class, numbered from 0."""

    counts: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", np.array(self.counts, float))
        if self.counts.ndim != 1 or len(self.counts) < 2:
            raise ValueError("counts must hold a pseudo-count for each of two or more classes.")
        self._require_positive("counts")

    @property
    def family(self) -> families.Categorical:
        return families.Categorical(len(self.counts))

    @property
    def distribution(self) -> Any:
        return stats.dirichlet(self.counts)

    @property
    def predictive(self) -> Any:
        return families.categorical(self.counts / self.counts.sum())

    @property
    def mode(self) -> Array:
        return _simplex_mode(self.counts)

    def _updated(self, x: Array) -> Self:
        return replace(
            self, counts=self.counts + np.bincount(x.astype(int), None, len(self.counts))
        )

    def _log_normalizer(self) -> float:
        return special.gammaln(self.counts).sum() - special.gammaln(self.counts.sum())


@dataclass(frozen=True)
class _GammaRate(Conjugate):
    shape: float
    rate: float

    def __post_init__(self) -> None:
        self._require_positive("shape", "rate")

    @property
    def distribution(self) -> Any:
        return stats.gamma(self.shape, scale=1 / self.rate)

    @property
    def mode(self) -> float:
        return max(self.shape - 1, 0) / self.rate

    def _log_normalizer(self) -> float:
        return math.lgamma(self.shape) - self.shape * math.log(self.rate)


class GammaPoisson(_GammaRate):
    """λ ~ Gamma(shape, rate); each observation is a count with mean λ."""

    family = families.Poisson()

    @property
    def predictive(self) -> Any:
        return stats.nbinom(self.shape, self.rate / (self.rate + 1))

    def _updated(self, x: Array) -> Self:
        return replace(self, shape=self.shape + float(x.sum()), rate=self.rate + len(x))


class GammaExponential(_GammaRate):
    """λ ~ Gamma(shape, rate); each observation is a waiting time with mean 1/λ."""

    family = families.Exponential()

    @property
    def predictive(self) -> Any:
        return stats.lomax(self.shape, scale=self.rate)

    def _updated(self, x: Array) -> Self:
        return replace(self, shape=self.shape + len(x), rate=self.rate + float(x.sum()))


def _pooled(mean: float, count: float, x: Array) -> tuple[float, float]:
    """The mean of x with `count` pseudo-observations at `mean`, and the squares that x adds."""
    centre, n = float(x.mean()), len(x)
    share = n / (count + n)
    squares = np.sum((x - centre) ** 2) + count * share * (centre - mean) ** 2
    return (count * mean + n * centre) / (count + n), float(squares)


@dataclass(frozen=True)
class NormalNormal(Conjugate):
    """μ ~ N(mean, std²); each observation is N(μ, noise_std²)."""

    mean: float
    std: float
    noise_std: float
    family = families.Normal()

    def __post_init__(self) -> None:
        self.family.observations(self.mean)
        self._require_positive("std", "noise_std")

    @property
    def distribution(self) -> Any:
        return stats.norm(self.mean, self.std)

    @property
    def predictive(self) -> Any:
        return stats.norm(self.mean, math.hypot(self.std, self.noise_std))

    @property
    def mode(self) -> float:
        return self.mean

    @property
    def _count(self) -> float:
        return (self.noise_std / self.std) ** 2

    def log_evidence(self, data: ArrayLike) -> float:
        gain, x = super().log_evidence(data), self.family.observations(data).ravel()
        squares = _pooled(self.mean, self._count, x)[1] if x.size else 0.0
        return gain - len(x) * math.log(self.noise_std) - squares / self.noise_std**2 / 2

    def _updated(self, x: Array) -> Self:
        std = self.noise_std / math.sqrt(self._count + len(x))
        return replace(self, mean=_pooled(self.mean, self._count, x)[0], std=std)

    def _log_normalizer(self) -> float:
        return math.log(self.std)


@dataclass(frozen=True)
class NormalInverseGamma(Conjugate):
    """σ² ~ InverseGamma(shape, scale) and μ ~ N(mean, σ²/count); each observation is N(μ, σ²)."""

    mean: float
    count: float
    shape: float
    scale: float
    family = families.Normal()

    def __post_init__(self) -> None:
        self.family.observations(self.mean)
        self._require_positive("count", "shape", "scale")

    @property
    def distribution(self) -> Any:
        """Of μ and σ² together."""
        return stats.normal_inverse_gamma(self.mean, self.count, self.shape, self.scale)

    @property
    def predictive(self) -> Any:
        spread = math.sqrt(self.scale / self.shape * (1 + 1 / self.count))
        return stats.t(2 * self.shape, self.mean, spread)

    @property
    def mode(self) -> tuple[float, float]:
        return self.mean, self.scale / (self.shape + 1.5)

    def _updated(self, x: Array) -> Self:
        mean, squares = _pooled(self.mean, self.count, x)
        count, shape = self.count + len(x), self.shape + len(x) / 2
        return replace(self, mean=mean, count=count, shape=shape, scale=self.scale + squares / 2)

    def _log_normalizer(self) -> float:
        of_variance = math.lgamma(self.shape) - self.shape * math.log(self.scale)
        return of_variance - math.log(self.count) / 2
