"""Variational Bayes for a Gaussian mixture, as one more family for the EM loop.

Each component has a Normal–Wishart posterior. It is held as a Gaussian, with the posterior mean
and the inverse of the mean precision, and with the share N_k / N of the rows as its weight. The
E-step is then the Gaussian one with other constants, and the M-step adds the prior to its result.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import betaln, digamma, gammaln

from gramian.core.arrays import Array
from gramian.mixture.gaussian.gaussians import Gaussians


@dataclass(frozen=True, eq=False)
class Prior:
    """`scale` is the inverse scale matrix of the Wishart, in the shape of one covariance."""

    stick_breaking: bool
    concentration: float
    mean: Array
    mean_precision: float
    degrees_of_freedom: float
    scale: Array


@dataclass(frozen=True, eq=False)
class Posterior:
    """The approximate posterior, given rows whose weights sum to `total`."""

    gaussians: Gaussians
    prior: Prior
    total: float

    @classmethod
    def of(cls, estimate: Gaussians, prior: Prior, total: float) -> Self:
        """The posterior for rows whose fit of greatest likelihood is `estimate`."""
        own = cls(estimate, prior, total)
        offsets, pull = estimate.means - prior.mean, prior.mean_precision / own.mean_precisions
        apart = estimate.pooled(estimate.scaled(estimate.outer(offsets), pull), estimate.weights)
        scatter = prior.scale + estimate.scaled(estimate.covariances + apart, own._rows)
        covariances = estimate.scaled(scatter, 1 / own.degrees_of_freedom)
        means = estimate.means - pull[:, None] * offsets
        return cls(estimate.restrained(estimate.weights, means, covariances), prior, total)

    @property
    def weights(self) -> Array:
        return self.gaussians.weights

    @property
    def row_cost(self) -> float:
        return self.gaussians.row_cost

    @property
    def locations(self) -> Array:
        return self.gaussians.locations

    @property
    def margins(self) -> Array:
        return self.weights

    def rounding(self, gaps: bool) -> float:
        return self.expected.rounding(gaps)

    @cached_property
    def counts(self) -> Array:
        return self.total * self.weights

    @property
    def _rows(self) -> Array:
        """The rows behind each covariance. As in scikit-learn, a tied one has their mean."""
        tied = len(self.gaussians.covariances) == 1
        return np.full(1, self.total / len(self.weights)) if tied else self.counts

    @property
    def mean_precisions(self) -> Array:
        return self.prior.mean_precision + self.counts

    @property
    def degrees_of_freedom(self) -> Array:
        return self.prior.degrees_of_freedom + self._rows

    @cached_property
    def concentrations(self) -> tuple[Array, ...]:
        """The Dirichlet's parameters, or both of each stick's Beta."""
        if not self.prior.stick_breaking:
            return (self.prior.concentration + self.counts,)
        later = np.append(self.counts[:0:-1].cumsum()[::-1], 0.0)
        return 1 + self.counts, self.prior.concentration + later

    @property
    def mean_weights(self) -> Array:
        weights = self.concentrations[0]
        if self.prior.stick_breaking:
            taken, left = self.concentrations
            weights = (
                taken / (taken + left) * np.append(1.0, (left / (taken + left))[:-1].cumprod())
            )
        return weights / weights.sum()

    @cached_property
    def _log_weights(self) -> Array:
        """E log πₖ."""
        if not self.prior.stick_breaking:
            return digamma(self.concentrations[0]) - digamma(self.concentrations[0].sum())
        taken, left = self.concentrations
        whole = digamma(taken + left)
        return digamma(taken) - whole + np.append(0.0, (digamma(left) - whole)[:-1].cumsum())

    @cached_property
    def _halves(self) -> Array:
        return (self.degrees_of_freedom[:, None] - np.arange(len(self.prior.mean))) / 2

    @cached_property
    def _height_loss(self) -> Array:
        """½ (E log |Λ| − log |E Λ|)."""
        return (digamma(self._halves) - np.log(self._halves[:, :1])).sum(axis=1) / 2

    @cached_property
    def expected(self) -> Gaussians:
        """Components whose log-density is the expected one."""
        tilt = self._log_weights - np.log(self.weights) + self._height_loss
        return replace(self.gaussians, tilt=tilt - len(self.prior.mean) / 2 / self.mean_precisions)

    def with_restraint(self, **changes: Any) -> Self:
        return replace(self, gaussians=self.gaussians.with_restraint(**changes))

    def log_prior(self) -> float:
        """−KL(posterior ‖ prior) for each row, without the prior's own normalising constants."""
        own, prior, d = self.expected, self.prior, len(self.prior.mean)
        nu, beta = self.degrees_of_freedom, self.mean_precisions
        if prior.stick_breaking:
            weights = betaln(*self.concentrations).sum()
        else:
            weights = gammaln(self.concentrations[0]).sum() - gammaln(self.concentrations[0].sum())
        weights -= self.counts @ self._log_weights
        distances = (own.whiten(own.means - prior.mean) ** 2).sum(axis=1)
        means = d * (self.counts / beta - np.log(beta)) - prior.mean_precision * distances
        half_log_det = own.log_heights + d / 2 * math.log(math.tau)
        traces = (own.precisions * prior.scale).reshape(len(nu), -1).sum(axis=1)
        precisions = prior.degrees_of_freedom * half_log_det - self._rows * self._height_loss
        precisions += nu * d / 2 * (1 + np.log(2 / nu)) + gammaln(self._halves).sum(axis=1)
        precisions -= traces / 2
        return float(weights + means.sum() / 2 + len(beta) * precisions.mean()) / self.total

    def log_joints(self, X: Array, rows: slice) -> Iterator[tuple[slice, Array]]:
        return self.expected.log_joints(X, rows)

    def summarise(self, X: Array, weights: Array, gaps: bool) -> tuple[float, Array]:
        return self.expected.summarise(X, weights, gaps)

    def maximised(self, summary: Array) -> Self:
        own = self.gaussians
        return self.of(type(own)(*own.estimates(summary), own.restraint), self.prior, self.total)

    def penalties(self) -> Array:
        return self.expected.penalties()

    def step_to(self, other: Self) -> Array:
        return self.expected.step_to(other.gaussians)

    def moved(self, step: Array) -> Self:
        return replace(self, gaussians=self.expected.moved(step))

    def blended(self, other: Self, fraction: float) -> Self:
        return replace(self, gaussians=self.gaussians.blended(other.gaussians, fraction))
