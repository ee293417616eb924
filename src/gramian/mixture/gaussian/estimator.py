"""The Gaussian mixture estimator."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.parts import Part
from gramian.estimator import check_number
from gramian.mixture.attributes import check_proportions, check_shaped
from gramian.mixture.base import LikelihoodMixture
from gramian.mixture.em import MixtureFit
from gramian.mixture.expectation import expect
from gramian.mixture.fixed_point import unproven
from gramian.mixture.gaussian.collapse import collapsed, fair, reseeded
from gramian.mixture.gaussian.conditioning import column_indices, conditional, marginal
from gramian.mixture.gaussian.floor import inherited_floor
from gramian.mixture.gaussian.gaussians import Gaussians, Restraint
from gramian.mixture.gaussian.shell import GaussianShell
from gramian.mixture.gaussian.starts import fitted_to_shares
from gramian.mixture.sample import Sample

RESEEDINGS = 2
GAPS_ADVICE = "If few rows are complete, set covariance_prior_weight=1."


class GaussianMixture(GaussianShell[Gaussians], LikelihoodMixture[Gaussians]):
    """A mixture of Gaussians, fitted by accelerated EM to a stationary point of the likelihood.

    NaN marks a missing cell, which is integrated out exactly.

    Parameters:
        n_components: The number of Gaussians.
        covariance_type: "full", "tied", "diag" or "spherical".
        tol: The fit ends when the estimated distance to EM's fixed point is at most this, in
            standard deviations of the components.
        reg_covar: The floor added to every variance. "auto" is a millionth of each column's
            variance, or less where that would widen a narrow component. It also keeps components
            from collapsing onto one value of a column that lies on a grid.
        covariance_prior_weight: The number of imaginary rows added to each covariance. They have
            independent columns, with the table's variances over K^(2/d).
        reseed: Move a component that collapses, if that gives a better fit.
        max_iter: The most passes over the data from each start.
        n_init: The number of starts, of which the likeliest is kept.
        init_params: How the rows are first split: "kmeans", or by the nearest of some rows drawn
            by "k-means++" or by weight alone ("random_from_data" or "random").
        weights_init, means_init, precisions_init: Starting values, each optional.
        random_state: Seeds the starts and `sample`.
        warm_start: Go on from the last fit.
        verbose: Print a line for each start; from 2, also the course of the likelihood.
        verbose_interval: The iterations between those lines.

    Attributes:
        weights_, means_, covariances_: The parameters.
        precisions_, precisions_cholesky_: The inverse covariances, and their triangular factors.
        reg_covar_: The floor that was added to each column's variance.
        grid_steps_: The step of each column's grid, or 0.
        least_deviations_: For a component that would collapse onto a grid, the least deviation
            that it is allowed in each column. For any other, 0.
        covariance_prior_: The variances of the imaginary rows.
        collapsed_: Which components have only the floor's width where the table varies.
        n_samples_seen_: The total weight of the training rows.
        lower_bound_: The mean log-likelihood of the training rows, with any prior.
        lower_bounds_: The same after each iteration.
        n_iter_, converged_: The iterations from the best start, and whether they were enough.
        certificate_: The estimated distance to the fixed point.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        covariance_prior_weight: float = 0.0,
        reseed: bool = True,
        max_iter: int = 3000,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.covariance_prior_weight = covariance_prior_weight
        self.reseed = reseed
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @classmethod
    def from_parameters(cls, weights: Any, means: Any, covariances: Any, **options: Any) -> Self:
        """A model with these parameters, ready to predict, sample or take an `em_step`.

        `options` are the constructor's. Its steps add no floor unless `reg_covar` is a number.
        """
        if np.ndim(means) != 2 or not np.size(means):
            raise ValueError("means must be a matrix, with a row for each component.")
        count, d = np.shape(means)
        model = cls(count, **{"reg_covar": 0.0, **options})
        family = model._family()
        floor = 0.0 if model._automatic else check_number("reg_covar", model.reg_covar, at_least=0)
        given = check_shaped("covariances", covariances, family.public_shape(count, d))
        model._inverse("covariances", given, d)
        weights, means = check_proportions("weights", weights, count), np.asarray(means)
        mixture = family(
            weights,
            check_shaped("means", means, (count, d)),
            family.from_public(given, d),
            Restraint(np.full(d, floor)),
        )
        return model._holding(mixture)

    def _holding(self, mixture: Gaussians, names: Array | None = None) -> Self:
        self.n_features_in_ = mixture.means.shape[1]
        if names is not None:
            self.feature_names_in_ = names
        self._record(mixture, 0.0, [math.nan], unproven("It was not fitted to rows: call verify."))
        return self

    def marginal(self, columns: Any) -> Self:
        """The mixture of some columns alone, given by name or position."""
        kept = self._columns(columns)
        return self._derived(marginal(self._mixture(), kept), kept)

    def conditional(self, columns: Any, values: Any) -> Self:
        """The mixture of the other columns, given the `values` of these."""
        known = self._columns(columns)
        rest = np.setdiff1d(np.arange(self.n_features_in_), known)
        if not len(rest):
            raise ValueError("Every column is given, so none is left to describe.")
        values = check_shaped("values", np.atleast_1d(values), known.shape)
        return self._derived(conditional(self._mixture(), known, values, rest), rest)

    def _columns(self, columns: Any) -> Array:
        self._require_fitted()
        return column_indices(columns, self.n_features_in_, getattr(self, "feature_names_in_", []))

    def _derived(self, mixture: Gaussians, columns: Array) -> Self:
        names = self.feature_names_in_[columns] if hasattr(self, "feature_names_in_") else None
        options = {k: v for k, v in self.get_params().items() if not k.endswith("s_init")}
        return type(self)(**options)._holding(mixture, names)

    @property
    def n_parameters_(self) -> int:
        self._require_fitted()
        return self._mixture().n_parameters

    def _prior_share(self, total: float) -> float:
        weight = check_number("covariance_prior_weight", self.covariance_prior_weight, at_least=0)
        return weight / total

    def _restraint(self, sample: Sample, rows: Part | None = None) -> Restraint:
        return replace(
            super()._restraint(sample, rows),
            prior=sample.variances / self.n_components ** (2 / sample.n_columns),
            prior_share=self._prior_share(sample.total),
        )

    def _restrained(self, start: Gaussians, sample: Sample) -> Gaussians:
        """A start that was given whole, with the restraint that this sample calls for."""
        self._require_usable(sample)
        restraint = self._restraint(sample)
        if self._automatic:
            restraint = replace(restraint, floor=inherited_floor(sample, start))
        start = replace(start, restraint=restraint)
        return start.restrained(start.weights, start.means, start.covariances)

    def _warm_start(self, sample: Sample) -> Gaussians:
        last = self._mixture()
        start = self._restrained(last, sample)
        if start.restraint.steps is not None:
            start = start.with_restraint(least=last.restraint.least)
        return start.restrained(last.weights, last.means, last.covariances)

    def _starts(self, sample: Sample, n_components: int, n_init: int) -> Iterator[Gaussians]:
        family, d, given = self._family(), sample.n_columns, {}
        if self.weights_init is not None:
            given["weights"] = check_proportions("weights_init", self.weights_init, n_components)
        if self.means_init is not None:
            given["means"] = check_shaped("means_init", self.means_init, (n_components, d))
            n_init = 1
        if self.precisions_init is not None:
            shape = family.public_shape(n_components, d)
            precisions = check_shaped("precisions_init", self.precisions_init, shape)
            given["covariances"] = self._inverse("precisions_init", precisions, d)
        if len(given) == 3:
            yield self._restrained(family(**given, restraint=Restraint(np.zeros(d))), sample)
            return
        rows = self._pilot(sample, n_components)
        drawn = self._drawn_starts(sample, rows, n_components, given.get("means"))
        for start in islice(drawn, n_init if n_components > 1 else 1):
            yield replace(start, **given) if given else start  # type: ignore[arg-type]

    def _climb(
        self, start: Gaussians, sample: Sample, tol: float, max_iter: int
    ) -> tuple[MixtureFit[Gaussians], float]:
        climb = super()._climb

        def judged(start: Gaussians) -> tuple[MixtureFit[Gaussians], float]:
            found, merit = climb(start, sample, tol, max_iter)
            compared = fair(found.mixture, max(sample.total, sample.n_rows))
            if self._automatic and np.any(compared.tilt):
                merit = expect(compared, sample)[0] + found.mixture.log_prior()
            return found, merit

        best = judged(start)
        for _ in range(RESEEDINGS if self.reseed and self._automatic else 0):
            moved = best[0].certificate.ok and reseeded(best[0].mixture, sample.variances)
            if not moved:
                break
            other = judged(moved.with_restraint(floor=start.floor))
            if other[1] <= best[1] + tol or not other[0].certificate:
                break
            best = other
        return best

    def _finished(
        self, found: MixtureFit[Gaussians], sample: Sample, tol: float, max_iter: int
    ) -> MixtureFit[Gaussians]:
        found = super()._finished(found, sample, tol, max_iter)
        if sample.has_gaps and not self.covariance_prior_weight:
            advice = f"{found.certificate.advice} {GAPS_ADVICE}"
            return replace(found, certificate=replace(found.certificate, advice=advice))
        return found

    def _fit_shares(self, sample: Sample, X: Any, shares: Array) -> Gaussians:
        if sample.has_gaps:
            raise ValueError("fit_labelled needs complete rows, but X contains NaN.")
        self._require_usable(sample)
        restraint, X = replace(self._restraint(sample), least=None), frozen(X)
        anchors = shares @ X / shares.sum(axis=1, keepdims=True)
        return fitted_to_shares(
            self._family(), sample, X, shares, anchors, restraint, self._automatic
        )

    def _store(self, mixture: Gaussians) -> None:
        lost, prior = collapsed(mixture), mixture.restraint.prior
        if prior is None:
            prior = mixture.merged().variances[0] / len(lost) ** (2 / mixture.means.shape[1])
        self._store_gaussians(mixture)
        self.weights_, self.collapsed_, self.covariance_prior_ = mixture.weights.copy(), lost, prior

    def _from_attributes(self) -> Gaussians:
        weights = check_proportions("weights_", self.weights_, len(self.weights_))
        return self._stored_gaussians(weights)

    def _for_rows(self, total: float) -> Gaussians:
        found = self._mixture()
        prior = check_shaped("covariance_prior_", self.covariance_prior_, found.floor.shape)
        restraint = replace(found.restraint, prior=prior, prior_share=self._prior_share(total))
        return replace(found, restraint=restraint)

    def _compared(self) -> Gaussians:
        mixture = self._mixture()
        # Weights that sum to little are not counts, and say nothing of a component's rows.
        n_rows = self.n_samples_seen_ if self.n_samples_seen_ > 2 else math.inf
        return fair(mixture, n_rows) if self._automatic else mixture
