"""What PCA and probabilistic PCA share: the same axes, from any kind of table."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.moments import r_factor
from gramian.core.parts import Part, Parts
from gramian.core.products import project
from gramian.core.summary import Summary, Tally
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.centred import Centred, Summarised
from gramian.decomposition.axes.components import (
    Components,
    Fit,
    divisor,
    errors_of_complete,
    fit_complete,
)
from gramian.decomposition.axes.costs import needs_scatter
from gramian.decomposition.axes.reading import (
    MissingCellsError,
    Sample,
    extended,
    from_summary,
    read,
    refuse_infinity,
    summarise,
)
from gramian.decomposition.axes.routes import Wanted
from gramian.decomposition.estimators.base import GaussianDecomposition, coordinates
from gramian.decomposition.latent import missing
from gramian.decomposition.latent.counts import fit_wanted
from gramian.decomposition.latent.gaussian import AxialGaussian
from gramian.decomposition.latent.incomplete import Incomplete, drop_empty_rows
from gramian.estimator import certified_fit

MOST_AXES_FROM_WEIGHTS = 1000  # large weights on a wide table must not bring d² null loadings


def _can_go_on(model: "PrincipalModel") -> bool:
    if model.__sklearn_is_fitted__() and model._summary is None and model._seen is None:
        raise AttributeError(
            "partial_fit cannot go on from this fit, which kept too little of its rows. Give the "
            "first rows to partial_fit too."
        )
    return True


class PrincipalModel(GaussianDecomposition):
    """Subclasses say how variances are estimated, and how scores are scaled."""

    _ddof: ClassVar[int]
    n_components: Any
    _summary: Summary | None = None  # of the rows given to `partial_fit`
    _seen: tuple[Tally, float] | None = None  # with that, a fit of all the axes is a summary too

    @abstractmethod
    def _seed(self) -> int | None:
        """Check the parameters, and give the start of the iterative route if it may be taken."""

    @abstractmethod
    def _score_scales(self, variances: Array) -> tuple[Array, Array] | None:
        """The factors from coordinates to scores, and back."""

    def _all(self, sample: Sample, n_columns: int) -> int:
        return min(sample.most_axes(n_columns), max(sample.rows, MOST_AXES_FROM_WEIGHTS))

    def _directions_left(self, sample: Sample, n_columns: int, count: int) -> int:
        """Over how many directions `noise_variance_` spreads the variance left out."""
        return max(n_columns - count, 1)

    def _wanted(self, sample: Sample, n_columns: int, *, growing: bool = False) -> Wanted | str:
        """While `growing`, a number that needs more rows is cut to what the rows allow."""
        given, most = self.n_components, sample.most_axes(n_columns)
        if given is None:
            return self._all(sample, n_columns)
        if isinstance(given, str) and given == "mle":
            if most < n_columns and not growing:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features.")
            return given
        limit = n_columns if growing else most
        if isinstance(given, Integral) and 0 <= int(given) <= limit:
            return min(int(given), most)
        if isinstance(given, Real) and 0 < float(given) < 1:
            return float(given)
        raise ValueError(
            f"n_components must be an integer from 0 to min(n_samples, n_features)={limit}, a "
            f"share strictly between 0 and 1, 'mle' or None, not {given!r}."
        )

    def _read(self, parts: Parts, *, fitting: bool) -> tuple[Centred | Incomplete, Sample]:
        if not isinstance(parts, Part):
            return read(parts)
        d, sample = parts.n_columns, Sample.of(parts.X.shape[0], parts.weights)
        sample.require_spread()
        scatter = fitting and needs_scatter(parts.X, self._wanted(sample, d))
        try:
            return read(parts, with_scatter=scatter)
        except MissingCellsError:
            names = getattr(self, "feature_names_in_", None)
            X, weights = drop_empty_rows(parts.X, parts.weights, names)
        if not np.isnan(X).any():
            return self._read(Part(X, None, weights), fitting=fitting)
        table = Incomplete.of(X, weights)
        return table, table.sample

    def _store(self, fit: Fit, n_samples: int) -> None:
        found, d = fit.components, len(fit.components.mean)
        self.mean_, self.components_ = found.mean, found.V
        self.explained_variance_, self.explained_variance_ratio_ = found.variances, found.shares
        self.singular_values_ = np.sqrt(found.variances) * fit.divisor**0.5
        left = self._directions_left(fit.sample, d, len(found.V))
        self.noise_variance_ = found.noise if fit.route == "em" else found.rest / left
        self.n_components_, self.n_samples_, self.n_iter_ = len(found.V), n_samples, fit.passes
        self.solver_, self.certificate_ = fit.route, fit.certificate

    def _fit(self, parts: Parts) -> Self:
        seed, (data, sample) = self._seed(), self._read(parts, fitting=True)
        sample.require_spread()
        wanted = self._wanted(sample, parts.n_columns)
        self._summary = self._seen = None
        if isinstance(data, Incomplete):
            fit = fit_wanted(data, wanted, self._ddof)
        else:
            fit = fit_complete(data, sample, wanted, seed, self._ddof)
            if isinstance(data, Summarised):
                self._summary = data.summary
            elif not fit.components.rest:
                weights = None if data.weights is None else data.weights * sample.weight_unit
                self._seen = Tally.of(sample.rows, weights), data.resolution / 2
        self._store(fit, parts.X.shape[0] if isinstance(parts, Part) else sample.rows)
        return self

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the axes. NaN marks a missing cell; whole weights act as repeated rows."""
        return self._fit(self._parts(X, sample_weight, fitting=True))

    def _summary_so_far(self) -> Summary | None:
        if self._seen is None:
            return self._summary
        R = r_factor(self.components_ * self.singular_values_[:, None])
        return Summary(self._seen[0], self.mean_, np.zeros(len(self.mean_)), R, self._seen[1])

    @available_if(_can_go_on)
    @certified_fit
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add some complete rows. The result is that of `fit` on all the rows so far."""
        seed, before = self._seed(), self._summary_so_far()
        part = self._part(X, sample_weight, fitting=before is None)
        summary = summarise(part) if before is None else extended(before, part)
        data, sample = from_summary(summary)
        wanted = self._wanted(sample, part.n_columns, growing=True)
        n_samples = part.X.shape[0] + (0 if before is None else self.n_samples_)
        self._store(fit_complete(data, sample, wanted, seed, self._ddof), n_samples)
        self._summary, self._seen = summary, None
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Check the fitted attributes against the data, and search for a stronger axis left out."""
        parts = self._parts(X, sample_weight, fitting=False)
        mean, V, variances = self._model()
        with serial_blas(), np.errstate(all="ignore"):
            data, sample = self._read(parts, fitting=False)
            if isinstance(data, Incomplete):
                rest = self.noise_variance_ * max(len(mean) - len(V), 1)
                stated, weight = Components(mean, V, variances, rest), data.total_weight
                errors = missing.errors_of_incomplete(data, stated, self._ddof)
            else:
                rest = self.noise_variance_ * self._directions_left(sample, len(mean), len(V))
                stated, weight = Components(mean, V, variances, rest), data.weight
                errors = errors_of_complete(data, sample, stated, self._ddof)
                weight *= sample.weight_unit
            deviations = np.sqrt(variances)
            restated = [
                self.singular_values_ / divisor(weight, sample, self._ddof) ** 0.5,
                np.sqrt(self.explained_variance_ratio_ * stated.total),
            ]
            errors["consistency"] = evidence.relative(restated - deviations, deviations)
        return (missing if isinstance(data, Incomplete) else evidence).certificate(**errors)

    def _model(self) -> tuple[Array, Array, Array]:
        """The mean, axes and variances, whose shapes a user may have changed."""
        mean, V, variances = (
            np.asarray(part, dtype=np.float64)
            for part in (self.mean_, self.components_, self.explained_variance_)
        )
        if mean.shape != (self.n_features_in_,) or V.shape != variances.shape + mean.shape:
            raise ValueError(
                f"components_ has shape {V.shape}, which does not fit explained_variance_ "
                f"{variances.shape}, mean_ {mean.shape} and {self.n_features_in_} columns."
            )
        return mean, V, variances

    def _gaussian(self) -> AxialGaussian:
        mean, V, variances = self._model()
        noise = float(self.noise_variance_) if len(V) < len(mean) else 0.0
        return AxialGaussian(mean, np.ones(len(mean)), V, np.maximum(variances, noise), noise)

    def transform(self, X: Any) -> Array:
        """The scores, in the float type of X. Those of a row with NaN are their expected values."""
        X = self._features(X)
        mean, V, variances = self._model()
        spreads = np.sqrt(variances)
        if scales := self._score_scales(variances):
            V, spreads = V * scales[0][:, None], spreads * scales[0]
        T = coordinates(X, mean, V, spreads)
        if not (T.size and (finite := np.isfinite(T[:, 0])).all()):  # NaN reaches every score
            refuse_infinity(X)
            if T.size:
                T[~finite] = coordinates(self._gaussian().impute(X[~finite]), mean, V)
        return T

    def inverse_transform(self, X: Any) -> Array:
        """The rows that the scores X stand for."""
        T = self._given_scores(X)
        mean, V, variances = self._model()
        scales = self._score_scales(variances)
        rows = project(T, None, V * scales[1][:, None] if scales else V)
        rows += mean
        return rows.astype(T.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
