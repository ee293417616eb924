"""The Bayesian Gaussian mixture estimator."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.parts import Parts
from gramian.estimator import check_choice, check_number
from gramian.mixture.attributes import TRACE, check_shaped
from gramian.mixture.expectation import expect
from gramian.mixture.gaussian.covariances import Diagonal, Full
from gramian.mixture.gaussian.floor import RESOLVED
from gramian.mixture.gaussian.gaussians import Gaussians, Restraint
from gramian.mixture.gaussian.shell import GaussianShell
from gramian.mixture.gaussian.variational import Posterior, Prior
from gramian.mixture.sample import Sample

WEIGHT_PRIORS = ("dirichlet_process", "dirichlet_distribution")


class BayesianGaussianMixture(GaussianShell[Posterior]):
    """A Gaussian mixture fitted by variational Bayes, which leaves needless components empty.

    Parameters that are not listed are those of `GaussianMixture`. NaN marks a missing cell.

    Parameters:
        n_components: The most components that may be used.
        weight_concentration_prior_type: "dirichlet_process" or "dirichlet_distribution".
        weight_concentration_prior: Lower values favour fewer components. By default 1 / K.
        mean_prior: Where the means are expected. By default the table's mean.
        mean_precision_prior: The rows that this expectation is worth. By default 1.
        covariance_prior: The Wishart's inverse scale. By default the table's covariance.
        degrees_of_freedom_prior: The Wishart's. By default the number of columns.

    Attributes:
        weights_, means_: The posterior means.
        precisions_, covariances_: The posterior mean precisions, and their inverses.
        weight_concentration_, mean_precision_, degrees_of_freedom_: The rest of the posterior.
        lower_bound_, lower_bounds_: The evidence lower bound of all rows, up to a constant, at the
            end and after each iteration.
        certificate_: The estimated distance to the fixed point.
    """

    _described_by = (
        *GaussianShell._described_by,
        *("mean_precision_", "mean_precision_prior_", "mean_prior_", "covariance_prior_"),
        *("weight_concentration_prior_type", "weight_concentration_prior_"),
        "degrees_of_freedom_prior_",
    )

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 3000,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def _fit_parts(self, parts: Parts) -> Self:
        super()._fit_parts(parts)
        constant, total = self.n_features_in_ / 2 * math.log(math.tau), self.n_samples_seen_
        self.lower_bound_ = total * (self.lower_bound_ + constant)
        self.lower_bounds_ = [total * (bound + constant) for bound in self.lower_bounds_]
        return self

    @property
    def _stick_breaking(self) -> bool:
        kind = self.weight_concentration_prior_type
        return (
            check_choice("weight_concentration_prior_type", kind, WEIGHT_PRIORS) == WEIGHT_PRIORS[0]
        )

    def _number(self, name: str, default: float, above: float = 0.0) -> float:
        value = getattr(self, name)
        return default if value is None else check_number(name, value, above=above)

    def _scale(self, name: str, d: int) -> Array:
        family = self._family()
        shape = (d, d) if issubclass(family, Full) else (d,) if family is Diagonal else ()
        scale = check_shaped(name, getattr(self, name), shape)[None]
        self._inverse(name, scale, d)
        return family.from_public(scale, d)

    def _table_covariance(self, sample: Sample, floor: Array) -> Array:
        """With any missing cell taken as independent of the others, and the floor if singular."""
        family, zero = self._family(), np.zeros_like(floor)
        whole = family.around(sample.means[None], sample.variances, Restraint(zero))
        covariance = whole.estimates(expect(whole, sample)[1])[2]
        covariance *= sample.total / (sample.total - 1) if sample.total >= 2 else 1
        floored = replace(
            whole,
            covariances=covariance + family.pooled(family.diagonal(floor[None]), whole.weights),
        )
        singular = floored.with_restraint(floor=floor).penalties()[0] > 0.25
        return floored.covariances if singular else covariance

    def _prior(self, sample: Sample, n_components: int, floor: Array) -> Prior:
        d, given = sample.n_columns, self.covariance_prior is not None
        mean = sample.means if self.mean_prior is None else self.mean_prior
        return Prior(
            self._stick_breaking,
            self._number("weight_concentration_prior", 1 / n_components),
            check_shaped("mean_prior", mean, (d,)),
            self._number("mean_precision_prior", 1.0),
            self._number("degrees_of_freedom_prior", d, above=d - 1),
            self._scale("covariance_prior", d) if given else self._table_covariance(sample, floor),
        )

    def _starts(self, sample: Sample, n_components: int, n_init: int) -> Iterator[Posterior]:
        prior, rows = None, self._pilot(sample, n_components)
        for start in islice(self._drawn_starts(sample, rows, n_components), n_init):
            prior = prior or self._prior(sample, n_components, start.floor)
            first = Posterior.of(_heaviest_first(start), prior, sample.total)
            if isinstance(shapes := first.gaussians, Full):  # a wide prior can drown the floor
                firmer = shapes.covariances * (1 + RESOLVED * np.eye(sample.n_columns))
                first = replace(first, gaussians=replace(shapes, covariances=firmer))
            yield first

    def _warm_start(self, sample: Sample) -> Posterior:
        last = self._for_rows(sample.total)
        return replace(last, prior=self._prior(sample, len(last.weights), last.gaussians.floor))

    def _store(self, mixture: Posterior) -> None:
        prior, sticks, tied = mixture.prior, mixture.concentrations, self.covariance_type == "tied"
        self._store_gaussians(mixture.expected)
        self.weights_, self.mean_precision_ = mixture.mean_weights, mixture.mean_precisions
        self.weight_concentration_ = sticks if prior.stick_breaking else sticks[0]
        self.degrees_of_freedom_ = mixture.degrees_of_freedom[0 if tied else slice(None)]
        self.weight_concentration_prior_ = prior.concentration
        self.mean_prior_, self.mean_precision_prior_ = prior.mean, prior.mean_precision
        self.degrees_of_freedom_prior_ = prior.degrees_of_freedom
        spherical = self.covariance_type == "spherical"
        self.covariance_prior_ = float(prior.scale[0, 0]) if spherical else prior.scale[0]

    def _from_attributes(self) -> Posterior:
        d, count = self.n_features_in_, len(self.weights_)
        counts = check_shaped("mean_precision_", self.mean_precision_, (count,))
        counts -= self.mean_precision_prior_
        if counts.min() < 0 or not counts.any():
            raise ValueError("mean_precision_ must exceed mean_precision_prior_.")
        prior = Prior(
            self._stick_breaking,
            self.weight_concentration_prior_,
            check_shaped("mean_prior_", self.mean_prior_, (d,)),
            self.mean_precision_prior_,
            self.degrees_of_freedom_prior_,
            self._family().from_public(np.array(self.covariance_prior_)[None], d),
        )
        gaussians = self._stored_gaussians(np.maximum(counts / counts.sum(), TRACE))
        return Posterior(gaussians, prior, counts.sum())

    def _for_rows(self, total: float) -> Posterior:
        stored = self._mixture()
        if not np.allclose(self.weights_, stored.mean_weights, rtol=0, atol=1e-9):
            raise ValueError("weights_ do not follow from the rest of the posterior.")
        return replace(stored, total=total)


def _heaviest_first(start: Gaussians) -> Gaussians:
    """Stick-breaking favours early components, so their order must not be left to chance."""
    heights = np.broadcast_to(start.log_heights, len(start.weights))
    order = np.lexsort((-heights, -start.weights.round(12)))
    covariances = start.covariances[order] if len(start.covariances) > 1 else start.covariances
    return replace(
        start, weights=start.weights[order], means=start.means[order], covariances=covariances
    )
