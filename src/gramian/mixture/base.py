"""What all mixture estimators share: restarts, mini-batches, prediction and the certificate."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import Any, Generic, Self, cast
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import issparse
from scipy.special import xlogy
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.parts import Part, Parts
from gramian.estimator import (
    Estimator,
    certified_fit,
    check_features,
    check_number,
    check_rows,
    check_weights,
)
from gramian.mixture.attributes import check_shares
from gramian.mixture.em import Family, MixtureFit, certify_mixture, fit_mixture
from gramian.mixture.expectation import (
    expect,
    joint_densities,
    likeliest_components,
    log_densities,
    responsibilities,
)
from gramian.mixture.fixed_point import MEASURE, MINI_BATCH_ADVICE, batch_fraction, unproven
from gramian.mixture.sample import Sample

# Saves each prediction from factorising again, while a model holds only its public attributes.
_BUILT: WeakKeyDictionary[Any, tuple[Any, Any]] = WeakKeyDictionary()


class MixtureEstimator(DensityMixin, Estimator, Generic[Family]):
    """A mixture fitted by EM. A subclass says how its family starts, and how it is stored."""

    n_components: int
    tol: float
    max_iter: int
    n_init: int
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    weights_: Array
    n_samples_seen_: float
    _described_by: tuple[str, ...]
    _accept_sparse: str | bool = False

    @abstractmethod
    def _starts(self, sample: Sample, n_components: int, n_init: int) -> Iterator[Family]: ...

    @abstractmethod
    def _from_attributes(self) -> Family:
        """The mixture that the attributes named in `_described_by` describe."""

    @abstractmethod
    def _for_rows(self, total: float) -> Family:
        """The fitted mixture, ready to be fitted further to rows of this weight."""

    @abstractmethod
    def _store(self, mixture: Family) -> None: ...

    @abstractmethod
    def _draw(self, counts: Array, rng: np.random.RandomState) -> Array:
        """So many random rows from each component."""

    def _mixture(self) -> Family:
        contents = (np.asarray(getattr(self, name)) for name in self._described_by)
        state = [(array.shape, array.tobytes()) for array in contents]
        if (known := _BUILT.get(self)) is None or known[0] != state:
            known = _BUILT[self] = state, self._from_attributes()
        return cast(Family, known[1])

    def _check(self, X: Any, fitting: bool = False) -> Any:
        return check_features(
            self, X, fitting=fitting, finite=False, accept_sparse=self._accept_sparse
        )

    def _rows(self, X: Any) -> Any:
        """Checked rows, as the family takes them."""
        return self._check(X)

    def _sample(self, parts: Parts) -> Sample:
        return Sample(parts)

    def _warm_start(self, sample: Sample) -> Family:
        return self._for_rows(sample.total)

    def _climb(
        self, start: Family, sample: Sample, tol: float, max_iter: int
    ) -> tuple[MixtureFit[Family], float]:
        """The fit from one start, and the merit by which starts are compared."""
        found = fit_mixture(start, sample, tol, max_iter)
        return found, found.history[-1]

    def _part(self, X: Any, sample_weight: Any, fitting: bool = False) -> Part:
        """For work that needs all rows in memory."""
        X = self._check(X, fitting)
        return Part(X, None, check_weights(sample_weight, X.shape[0]))

    def _finished(
        self, found: MixtureFit[Family], sample: Sample, tol: float, max_iter: int
    ) -> MixtureFit[Family]:
        """The best start's fit, freed of anything that only served the search."""
        return found

    def _parts(self, X: Any, sample_weight: Any, fitting: bool = False) -> Parts:
        kind = self._accept_sparse
        return check_rows(
            self, X, None, sample_weight, fitting=fitting, finite=False, accept_sparse=kind
        )

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        warm = self.warm_start and self.__sklearn_is_fitted__()
        return self._fit_parts(self._parts(X, sample_weight, fitting=not warm))

    def _fit_parts(self, parts: Parts) -> Self:
        n_components = check_number("n_components", self.n_components, at_least=1, integer=True)
        n_init = check_number("n_init", self.n_init, at_least=1, integer=True)
        max_iter = check_number("max_iter", self.max_iter, at_least=0, integer=True)
        interval = check_number("verbose_interval", self.verbose_interval, at_least=1, integer=True)
        tol = check_number("tol", self.tol, at_least=0)
        sample = self._sample(parts)
        sample.require_rows("n_components", n_components)
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            starts = self._starts(sample, n_components, n_init)
        elif len(self.weights_) == n_components:
            starts = iter([self._warm_start(sample)])
        else:
            raise ValueError(f"With warm_start, n_components must stay {len(self.weights_)}.")

        best, highest = None, -math.inf
        for start in starts:
            found, merit = self._climb(start, sample, tol, max_iter)
            for step in range(interval, len(found.history), interval) if self.verbose > 1 else ():
                print(f"  step {step}: log-likelihood {found.history[step]:.6f}")
            if self.verbose:
                print(f"Log-likelihood {found.history[-1]:.6f}, {found.certificate}")
            if best is None or merit > highest + tol**2:
                best, highest = found, merit
        assert best is not None
        best = self._finished(best, sample, tol, max_iter)
        self._record(best.mixture, sample.total, best.history, best.certificate)
        return self

    def _record(
        self, mixture: Family, total: float, history: list[float], certificate: Certificate
    ) -> None:
        """Set all fitted attributes. `history` begins with the value at the start."""
        self._store(mixture)
        self.n_samples_seen_ = total
        self.lower_bound_, self.lower_bounds_ = history[-1], history[1:]
        self.n_iter_, self.converged_ = len(history) - 1, certificate.ok
        self.certificate_ = certificate

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the first batch; then move part of the way along each later batch's EM step.

        After that `lower_bound_` is the latest batch's, before its update, and the certificate
        claims nothing: call `verify` on all the rows.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        X = self._check(X)
        weights = check_weights(sample_weight, X.shape[0], batch=True)
        if weights is not None and not weights.any():
            return self
        with serial_blas():
            batch = self._sample(Part(X, None, weights))
            seen, n_iter = self.n_samples_seen_ + batch.total, self.n_iter_
            mixture = self._for_rows(seen)
            log_likelihood, summary = expect(mixture, batch)
            if not math.isfinite(log_likelihood):
                raise ValueError("The batch holds values too large to square: rescale them.")
            target = mixture.maximised(summary * (seen / batch.total))
            mixture = mixture.blended(target, batch_fraction(batch.total, seen))
            self._record(mixture, seen, [log_likelihood], unproven(MINI_BATCH_ADVICE))
        self.n_iter_ = n_iter + 1
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """The likeliest component of each row."""
        X = self._rows(X)
        return likeliest_components(self._mixture(), X)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, given each row."""
        X = self._rows(X)
        return responsibilities(self._mixture(), X)

    def score_samples(self, X: Any) -> Array:
        """The log-density at each row; where cells are missing, that of the others."""
        X = self._rows(X)
        return log_densities(self._mixture(), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-density of the rows."""
        X = self._rows(X)
        total, count = weighted_total(log_densities(self._mixture(), X), X, sample_weight)
        return total / count

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows from the mixture, grouped by component, and the component of each."""
        self._require_fitted()
        n_samples = check_number("n_samples", n_samples, at_least=1, integer=True)
        rng = check_random_state(self.random_state)
        counts = rng.multinomial(n_samples, self.weights_ / np.sum(self.weights_))
        return self._draw(counts, rng), np.repeat(np.arange(len(counts)), counts)

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Take a few EM steps from the fitted model, and estimate how far the rest would go."""
        parts = self._parts(X, sample_weight)
        sample, tol = self._sample(parts), check_number("tol", self.tol, at_least=0)
        try:
            with serial_blas():
                return certify_mixture(self._for_rows(sample.total), sample, tol)
        except ValueError as error:
            return Certificate(MEASURE, math.inf, tol, f"The parameters are invalid: {error}")


class LikelihoodMixture(MixtureEstimator[Family]):
    """A mixture fitted by maximum likelihood: it has criteria, and EM can be run by hand."""

    @abstractmethod
    def _fit_shares(self, sample: Sample, X: Any, shares: Array) -> Family:
        """The M-step for rows that component k holds with the weights `shares[k]`."""

    @property
    @abstractmethod
    def n_parameters_(self) -> int:
        """The number of free parameters."""

    def _compared(self) -> Family:
        """The mixture whose likelihood counts when models are compared."""
        return self._mixture()

    def _fair_total(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        X = self._rows(X)
        return weighted_total(log_densities(self._compared(), X), X, sample_weight)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's criterion, 2p − 2 log L, for p free parameters. Lower is better."""
        log_likelihood, _ = self._fair_total(X, sample_weight)
        return 2 * self.n_parameters_ - 2 * log_likelihood

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian criterion, p log n − 2 log L, with weights as counts. Lower is better."""
        log_likelihood, count = self._fair_total(X, sample_weight)
        return self.n_parameters_ * math.log(count) - 2 * log_likelihood

    def log_joint(self, X: Any) -> Array:
        """log p(x, k) for each row and component."""
        X = self._rows(X)
        return joint_densities(self._mixture(), X)

    def jensen_bound(self, X: Any, responsibilities: Any, sample_weight: Any = None) -> float:
        """The mean of Σₖ qₖ log(p(x, k) / qₖ): at most `score`, and equal if q is `predict_proba`.

        Given a label for each row in place of q, it is the mean complete-data log-likelihood.
        """
        joint = self.log_joint(X)
        q = check_shares(responsibilities, *joint.shape)
        bounds = (q * joint - xlogy(q, q)).sum(axis=1)
        total, count = weighted_total(bounds, self._rows(X), sample_weight)
        return total / count

    def em_step(self, X: Any, sample_weight: Any = None) -> Self:
        """A new model, one plain EM step on from this one."""
        sample = self._sample(self._parts(X, sample_weight))
        mixture = self._for_rows(sample.total)
        mixture = mixture.maximised(expect(mixture, sample)[1])
        history = [*(self.lower_bounds_ or []), expect(mixture, sample)[0] + mixture.log_prior()]
        stepped = copy(self)
        certificate = unproven("One step shows nothing of it: call verify.")
        stepped._record(mixture, sample.total, [math.nan, *history], certificate)
        return stepped

    def fit_labelled(self, X: Any, labels: Any, sample_weight: Any = None) -> Self:
        """The M-step alone: fit rows whose components are known, as labels or responsibilities."""
        n_components = check_number("n_components", self.n_components, at_least=1, integer=True)
        fitted = copy(self)
        sample = fitted._sample(fitted._part(X, sample_weight, fitting=True))
        rows = sample.parts
        assert isinstance(rows, Part)
        shares = check_shares(labels, rows.X.shape[0], n_components).T
        shares = shares if rows.weights is None else shares * rows.weights
        if not shares.any(axis=1).all():
            raise ValueError(f"Component {shares.any(axis=1).argmin()} is given no row.")
        live = shares.any(axis=0)
        mixture = fitted._fit_shares(sample, rows.X[live], shares[:, live])
        certificate = unproven("The fit to known labels need not be one of EM: call verify.")
        fitted._record(mixture, sample.total, [expect(mixture, sample)[0]], certificate)
        self.__dict__ = fitted.__dict__
        return self


def weighted_total(scores: Array, X: Any, sample_weight: Any) -> tuple[float, float]:
    """The sum of the scores, and the number of rows. A row with every cell missing is no row."""
    weights = check_weights(sample_weight, len(scores))
    suspects = np.flatnonzero(np.isnan(X[:, 0])) if not issparse(X) else np.empty(0, np.intp)
    if weights is None and not len(suspects):
        return float(scores.sum()), len(scores)
    weights = np.ones(len(scores)) if weights is None else weights.copy()
    if len(suspects):
        weights[suspects[np.isnan(X[suspects]).all(axis=1)]] = 0
    if not weights.any():
        raise ValueError("X has no row with both a value and a weight above zero.")
    return float(scores[weights > 0] @ weights[weights > 0]), float(weights.sum())
