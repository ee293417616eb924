"""The Gaussian mixture estimator."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.estimator import (
    Estimator,
    certified_fit,
    check_choice,
    check_features,
    check_number,
    check_weights,
)
from gramian.mixture.attributes import check_enough_rows, check_shaped
from gramian.mixture.covariances import FAMILIES
from gramian.mixture.em import MixtureFit, certify_mixture, fit_mixture
from gramian.mixture.expectation import likeliest_components, log_densities, responsibilities
from gramian.mixture.fixed_point import MEASURE
from gramian.mixture.floor import inherited_floor, lowered_floor
from gramian.mixture.gaussians import TRACE, Gaussians
from gramian.mixture.sample import Sample
from gramian.mixture.starts import METHODS, starting_mixtures

FLOOR_ROUNDS = 3  # the most times that the default floor is lowered


class GaussianMixture(DensityMixin, Estimator):
    """A mixture of Gaussians, fitted by accelerated EM to a stationary point of the likelihood.

    Parameters:
        n_components: The number of Gaussians.
        covariance_type: "full", "tied", "diag" or "spherical".
        tol: The fit ends when the estimated distance to EM's fixed point is at most this, in
            standard deviations of the components.
        reg_covar: The floor added to every variance. "auto" is a millionth of each column's
            variance, or less where that would widen a narrow component.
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
        lower_bound_: The mean log-likelihood of the training rows.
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

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        n_components = check_number("n_components", self.n_components, at_least=1, integer=True)
        max_iter = check_number("max_iter", self.max_iter, at_least=0, integer=True)
        tol = check_number("tol", self.tol, at_least=0)
        warm = self.warm_start and self.__sklearn_is_fitted__()
        X = check_features(self, X, fitting=not warm)
        check_enough_rows(len(X), "n_components", n_components)
        if len(X) == 1:
            raise ValueError("A variance cannot be estimated from 1 sample.")
        sample = Sample.of(X, check_weights(sample_weight, len(X)))
        try:
            best = self._best_fit(sample, self._starts(sample, n_components, warm), tol, max_iter)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                "A component has collapsed, leaving a covariance that is not positive definite. "
                "Use reg_covar='auto' or a larger value, or fewer components."
            ) from error

        self._fitted = mixture = best.mixture
        self.weights_, self.means_ = mixture.weights.copy(), mixture.means.copy()
        self.reg_covar_ = mixture.floor.copy()
        self.covariances_ = mixture.to_public(mixture.covariances).copy()
        self.precisions_ = mixture.to_public(mixture.precisions).copy()
        self.precisions_cholesky_ = mixture.to_public(mixture.factors).copy()
        self.lower_bound_, self.lower_bounds_ = best.history[-1], best.history[1:]
        self.n_iter_, self.converged_ = len(self.lower_bounds_), best.certificate.ok
        self.certificate_ = best.certificate
        return self

    def _best_fit(
        self, sample: Sample, starts: Iterator[Gaussians], tol: float, max_iter: int
    ) -> MixtureFit[Gaussians]:
        interval = check_number("verbose_interval", self.verbose_interval, at_least=1, integer=True)
        best = None
        for start in starts:
            found = fit_mixture(start, sample, tol, max_iter)
            if self.verbose > 1:
                for step in range(interval, len(found.history), interval):
                    print(f"  step {step}: log-likelihood {found.history[step]:.6f}")
            if self.verbose:
                print(f"Log-likelihood {found.history[-1]:.6f}, {found.certificate}")
            if best is None or found.history[-1] > best.history[-1] + tol**2:
                best = found
        assert best is not None
        for _ in range(FLOOR_ROUNDS if self.reg_covar == "auto" else 0):
            floor, left = lowered_floor(best.mixture), max_iter + 1 - len(best.history)
            if floor is None or not best.certificate.ok:
                break
            found = fit_mixture(best.mixture.with_floor(floor), sample, tol, left)
            best = MixtureFit(found.mixture, best.history + found.history[1:], found.certificate)
        return best

    def _starts(self, sample: Sample, n_components: int, warm: bool) -> Iterator[Gaussians]:
        family, d = self._family(), sample.X.shape[1]
        method = check_choice("init_params", self.init_params, METHODS)
        n_init = check_number("n_init", self.n_init, at_least=1, integer=True)
        floor = None
        if self.reg_covar != "auto":
            floor = np.full(d, check_number("reg_covar", self.reg_covar, at_least=0))

        if warm:
            check_shaped("With warm_start, means_", self.means_, (n_components, d))
            last = self._read_attributes()
            yield last.with_floor(inherited_floor(sample, last) if floor is None else floor)
            return

        weights = means = covariances = None
        if self.weights_init is not None:
            weights = _check_proportions("weights_init", self.weights_init, n_components)
        if self.means_init is not None:
            means, n_init = check_shaped("means_init", self.means_init, (n_components, d)), 1
        if self.precisions_init is not None:
            shape = family.public_shape(n_components, d)
            precisions = check_shaped("precisions_init", self.precisions_init, shape)
            try:
                covariances = family.inverse(family.from_public(precisions, d))
            except np.linalg.LinAlgError as error:
                raise ValueError("precisions_init must be symmetric, positive definite.") from error
        if weights is not None and means is not None and covariances is not None:
            given = family(weights, means, covariances, np.zeros(d))
            yield given.with_floor(inherited_floor(sample, given) if floor is None else floor)
            return
        rng = check_random_state(self.random_state)
        drawn = starting_mixtures(family, sample, n_components, floor, method, rng, means)
        for start in islice(drawn, n_init):
            yield family(
                start.weights if weights is None else weights,
                start.means if means is None else means,
                start.covariances if covariances is None else covariances,
                start.floor,
            )

    def _family(self) -> type[Gaussians]:
        return FAMILIES[check_choice("covariance_type", self.covariance_type, FAMILIES)]

    def _mixture(self) -> Gaussians:
        """The mixture that the public attributes describe, factorised again only if edited."""
        fitted = self._fitted
        unedited = (
            np.array_equal(self.weights_, fitted.weights)
            and np.array_equal(self.means_, fitted.means)
            and np.array_equal(self.covariances_, fitted.to_public(fitted.covariances))
        )
        return fitted if unedited else self._read_attributes()

    def _read_attributes(self) -> Gaussians:
        family, n_components, d = self._family(), len(self.weights_), self.n_features_in_
        shape = family.public_shape(n_components, d)
        return family(
            _check_proportions("weights_", self.weights_, n_components),
            check_shaped("means_", self.means_, (n_components, d)),
            family.from_public(check_shaped("covariances_", self.covariances_, shape), d),
            check_shaped("reg_covar_", self.reg_covar_, (d,)),
        )

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """The likeliest component of each row."""
        X = check_features(self, X, fitting=False)
        return likeliest_components(self._mixture(), X)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, given each row."""
        X = check_features(self, X, fitting=False)
        return responsibilities(self._mixture(), X)

    def score_samples(self, X: Any) -> Array:
        """The log-density at each row."""
        X = check_features(self, X, fitting=False)
        return log_densities(self._mixture(), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-density of the rows."""
        log_likelihood, count = self._log_likelihood(X, sample_weight)
        return log_likelihood / count

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's criterion, 2p − 2 log L, for p free parameters. Lower is better."""
        log_likelihood, _ = self._log_likelihood(X, sample_weight)
        return 2 * self._mixture().n_parameters - 2 * log_likelihood

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian criterion, p log n − 2 log L, with weights as counts. Lower is better."""
        log_likelihood, count = self._log_likelihood(X, sample_weight)
        return self._mixture().n_parameters * math.log(count) - 2 * log_likelihood

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """The total over the rows, and their number."""
        scores = self.score_samples(X)
        weights = check_weights(sample_weight, len(scores))
        if weights is None:
            return float(scores.sum()), len(scores)
        return float((scores[weights > 0] * weights[weights > 0]).sum()), float(weights.sum())

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows from the mixture, grouped by component, and the component of each."""
        check_is_fitted(self)
        n_samples = check_number("n_samples", n_samples, at_least=1, integer=True)
        return self._mixture().draw(n_samples, check_random_state(self.random_state))

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Take a few EM steps from the fitted model, and estimate how far the rest would go."""
        X = check_features(self, X, fitting=False)
        sample = Sample.of(X, check_weights(sample_weight, len(X)))
        tol = check_number("tol", self.tol, at_least=0)
        try:
            return certify_mixture(self._read_attributes(), sample, tol)
        except ValueError as error:
            return Certificate(MEASURE, math.inf, tol, f"The parameters are invalid: {error}")


def _check_proportions(name: str, value: Any, n_components: int) -> Array:
    weights = check_shaped(name, value, (n_components,))
    if abs(weights.sum() - 1) > 1e-6 or weights.min() < 0:
        raise ValueError(f"{name} must be non-negative and sum to 1.")
    return np.maximum(weights, TRACE)
