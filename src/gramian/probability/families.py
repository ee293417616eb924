"""Exponential families: p(x | η) = h(x) exp(η · T(x) − A(η))."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from gramian.autodiff import grad, hessian, stop_gradient
from gramian.core.arrays import Array
from gramian.linalg.inputs import as_numbers
from gramian.probability.inputs import as_points


class ExponentialFamily(ABC):
    """A family by its natural parameters η, which lie strictly between `lower` and `upper`.

    A subclass gives T, A and the support, and h unless that is 1. The last axis of η and of T(x)
    runs over the parameters.
    """

    support: ClassVar[str]
    lower: ClassVar[tuple[float, ...]] = (-math.inf,)
    upper: ClassVar[tuple[float, ...]] = (math.inf,)

    @property
    def dim(self) -> int:
        return len(self.lower)

    @abstractmethod
    def contains(self, x: Array) -> Array:
        """Whether each x is in the support."""

    def statistics(self, x: ArrayLike) -> Array:
        """The sufficient statistics T(x)."""
        return self.observations(x)[..., None]

    def log_base(self, x: ArrayLike) -> Array:
        """log h(x), the base measure."""
        return np.zeros_like(self.observations(x))

    @abstractmethod
    def log_normalizer(self, eta: Any) -> Any:
        """A(η)."""

    @abstractmethod
    def distribution(self, eta: Array) -> Any:
        """The member with these natural parameters, from `scipy.stats`."""

    def logpdf(self, x: ArrayLike, eta: ArrayLike) -> Any:
        """The log density or mass of each x, differentiable in η; −∞ if η is out of range."""
        data, natural = self.observations(x), np.reshape(as_points(eta, "eta"), -1)
        if len(natural) == self.dim and not self._in_range(natural):
            return np.full(data.shape, -np.inf)[()]
        return self._logpdf(data, self.parameters(natural))

    def _logpdf(self, x: Array, eta: Any) -> Any:
        return self.log_base(x) + self.statistics(x) @ eta - self.log_normalizer(eta)

    def mean_statistics(self, eta: ArrayLike) -> Array:
        """E[T(x)] = ∇A(η)."""
        return grad(self.log_normalizer)(self.parameters(eta))

    def fisher_information(self, eta: ArrayLike) -> Array:
        """Cov[T(x)] = ∇²A(η)."""
        return hessian(self.log_normalizer)(self.parameters(eta))

    def observations(self, x: ArrayLike) -> Array:
        """x as an array, if all of it is in the support."""
        data = as_numbers(x, "data", real=True)
        if not np.all(inside := self.contains(data)):
            raise ValueError(f"Data for {self} must be {self.support}; got {data[~inside][0]:g}.")
        return data

    def _in_range(self, eta: Any) -> bool:
        value = stop_gradient(eta)
        return bool(np.all((self.lower < value) & (value < self.upper)))

    def parameters(self, eta: ArrayLike) -> Any:
        """η as a vector, if it is in range."""
        natural = np.reshape(as_points(eta, "eta"), -1)
        if len(natural) != self.dim or not self._in_range(natural):
            raise ValueError(
                f"{self} has {self.dim} natural parameters, above {self.lower} and below "
                f"{self.upper}; got {stop_gradient(natural)}."
            )
        return natural


def _whole(x: Array, most: float) -> Array:
    return (x == np.round(x)) & (x >= 0) & (x <= most)


@dataclass(frozen=True)
class Binomial(ExponentialFamily):
    """Successes in a known number of trials: η = logit p."""

    trials: int
    support = "whole numbers from 0 to the number of trials"

    def __post_init__(self) -> None:
        if not _whole(np.asarray(self.trials - 1), math.inf):
            raise ValueError(f"trials must be a whole number, 1 or more; got {self.trials}.")

    def natural(self, p: float) -> Array:
        return self.parameters(special.logit(p))

    def contains(self, x: Array) -> Array:
        return _whole(x, self.trials)

    def log_base(self, x: ArrayLike) -> Array:
        k = self.observations(x)
        return -math.log(self.trials + 1) - special.betaln(k + 1, self.trials - k + 1)

    def log_normalizer(self, eta: Any) -> Any:
        return self.trials * np.logaddexp(0, eta[..., 0])

    def distribution(self, eta: Array) -> Any:
        return stats.binom(self.trials, special.expit(eta[0]))


class Bernoulli(Binomial):
    """One trial."""

    def __init__(self) -> None:
        super().__init__(trials=1)


@dataclass(frozen=True)
class Categorical(ExponentialFamily):
    """One of the classes 0, …, k − 1: η = log(pᵢ / p₀) for i ≥ 1, and T marks the class."""

    k: int
    support = "whole numbers from 0 to k − 1"

    @property
    def dim(self) -> int:
        return self.k - 1

    def natural(self, p: ArrayLike) -> Array:
        logs = _log_of(p)
        return self.parameters(logs[1:] - logs[0])

    def contains(self, x: Array) -> Array:
        return _whole(x, self.k - 1)

    def statistics(self, x: ArrayLike) -> Array:
        return np.equal.outer(self.observations(x), np.arange(1, self.k)).astype(float)

    def log_normalizer(self, eta: Any) -> Any:
        return np.logaddexp(0, np.logaddexp.reduce(eta, axis=-1))

    def distribution(self, eta: Array) -> Any:
        return categorical(special.softmax(np.r_[0, eta]))


def categorical(p: Array) -> Any:
    return stats.rv_discrete(values=(np.arange(len(p)), p))()


@dataclass(frozen=True)
class Poisson(ExponentialFamily):
    """η = log rate."""

    support = "whole numbers from 0"

    def natural(self, rate: float) -> Array:
        return self.parameters(_log_of(rate))

    def contains(self, x: Array) -> Array:
        return _whole(x, math.inf)

    def log_base(self, x: ArrayLike) -> Array:
        return -special.gammaln(self.observations(x) + 1)

    def log_normalizer(self, eta: Any) -> Any:
        return np.exp(eta[..., 0])

    def distribution(self, eta: Array) -> Any:
        return stats.poisson(np.exp(eta[0]))


@dataclass(frozen=True)
class Exponential(ExponentialFamily):
    """η = −rate."""

    support = "0 or more"
    upper = (0.0,)

    def natural(self, rate: float) -> Array:
        return self.parameters(-rate)

    def contains(self, x: Array) -> Array:
        return x >= 0

    def log_normalizer(self, eta: Any) -> Any:
        return -np.log(-eta[..., 0])

    def distribution(self, eta: Array) -> Any:
        return stats.expon(scale=-1 / eta[0])


@dataclass(frozen=True)
class Normal(ExponentialFamily):
    """η = (μ/σ², −1/2σ²) and T = (x, x²)."""

    support = "finite"
    lower, upper = (-math.inf, -math.inf), (math.inf, 0.0)

    def natural(self, mean: float, std: float) -> Array:
        return self.parameters(np.array([mean, -0.5]) * np.exp(-2 * _log_of(std)))

    def contains(self, x: Array) -> Array:
        return np.isfinite(x)

    def statistics(self, x: ArrayLike) -> Array:
        return super().statistics(x) ** [1, 2]

    def log_base(self, x: ArrayLike) -> Array:
        return super().log_base(x) - math.log(2 * math.pi) / 2

    def log_normalizer(self, eta: Any) -> Any:
        return -(eta[..., 0] ** 2) / (4 * eta[..., 1]) - np.log(-2 * eta[..., 1]) / 2

    def _logpdf(self, x: Array, eta: Any) -> Any:
        """With the square completed, since η · T(x) and A(η) cancel when the mean is large."""
        first, second = eta
        deviation = x + first / (2 * second)
        return second * deviation**2 + np.log(-second / math.pi) / 2

    def distribution(self, eta: Array) -> Any:
        return stats.norm(-eta[0] / (2 * eta[1]), (-2 * eta[1]) ** -0.5)


@dataclass(frozen=True)
class Gamma(ExponentialFamily):
    """η = (shape, −rate), T = (log x, x) and h = 1/x."""

    support = "positive"
    lower, upper = (0.0, -math.inf), (math.inf, 0.0)

    def natural(self, shape: float, rate: float) -> Array:
        return self.parameters([shape, -rate])

    def contains(self, x: Array) -> Array:
        return x > 0

    def statistics(self, x: ArrayLike) -> Array:
        data = self.observations(x)
        return np.stack([np.log(data), data], axis=-1)

    def log_base(self, x: ArrayLike) -> Array:
        return -np.log(self.observations(x))

    def log_normalizer(self, eta: Any) -> Any:
        return special.gammaln(eta[..., 0]) - eta[..., 0] * np.log(-eta[..., 1])

    def distribution(self, eta: Array) -> Any:
        return stats.gamma(eta[0], scale=-1 / eta[1])


@dataclass(frozen=True)
class Beta(ExponentialFamily):
    """η = (a, b), T = (log x, log(1 − x)) and h = 1 / x(1 − x)."""

    support = "strictly between 0 and 1"
    lower, upper = (0.0, 0.0), (math.inf, math.inf)

    def natural(self, a: float, b: float) -> Array:
        return self.parameters([a, b])

    def contains(self, x: Array) -> Array:
        return (x > 0) & (x < 1)

    def statistics(self, x: ArrayLike) -> Array:
        data = self.observations(x)
        return np.stack([np.log(data), np.log1p(-data)], axis=-1)

    def log_base(self, x: ArrayLike) -> Array:
        return -self.statistics(x).sum(axis=-1)

    def log_normalizer(self, eta: Any) -> Any:
        return special.betaln(eta[..., 0], eta[..., 1])

    def distribution(self, eta: Array) -> Any:
        return stats.beta(eta[0], eta[1])


def _log_of(parameter: ArrayLike) -> Array:
    if not np.all(np.greater(parameter, 0)):
        raise ValueError(f"The parameter must be positive; got {parameter!r}.")
    return np.log(parameter)
