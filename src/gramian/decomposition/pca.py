"""The PCA estimator."""

from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_random_state

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import for_rows
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.products import project
from gramian.core.threads import serial_blas
from gramian.core.tiles import shifted_tiles
from gramian.decomposition import evidence
from gramian.decomposition.axes import Wanted, needs_scatter, principal_axes, remainder
from gramian.decomposition.centred import Centred, centre
from gramian.decomposition.dimension import count_by_evidence
from gramian.decomposition.products import scores
from gramian.estimator import (
    Estimator,
    certified_fit,
    check_choice,
    check_features,
    check_number,
    check_weights,
)

SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")
MOST_AXES_FROM_WEIGHTS = 1000  # large weights on a wide table must not bring d² null loadings


class _Sample(NamedTuple):
    """How many observations some weighted rows stand for.

    A row of weight w counts as w observations if w ≥ 1, and as one light observation otherwise. So
    whole weights give the variance of repeated rows, and fractions that of reliability weights.
    """

    rows: int
    size: float
    heaviest: float

    @classmethod
    def of(cls, n_rows: int, weights: Array | None) -> Self:
        if weights is None:
            return cls(n_rows, n_rows, 1.0)
        share = weights / weights.max()
        size = weights.sum() * share.sum() / (share @ np.minimum(weights, 1))
        return cls(int(np.count_nonzero(weights)), float(size), float(weights.max()))

    def most_axes(self, n_columns: int) -> int:
        return min(n_columns, max(self.rows, round(self.size)))

    def deviation_unit(self, data: Centred) -> float:
        """What turns a singular value of `data` into a standard deviation."""
        return data.unit / (data.weight * (1 - 1 / self.size)) ** 0.5


def _reciprocal(values: Array) -> Array:
    """1 / values, but 0 for 0."""
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Principal component analysis: the orthogonal axes along which the rows vary most.

    Args:
        n_components: A number of axes; a share between 0 and 1 of the variance to exceed; "mle" for
            Minka's choice; or None for min(rows, columns).
        copy: Has no effect: X is never changed.
        whiten: Scale the scores to unit variance. Those on an axis of no variance are 0.
        svd_solver: "full" and "covariance_eigh" rule out the iterative route. Otherwise the route
            follows from the shape and the conditioning, and all give the same answer.
        tol, iterated_power, n_oversamples, power_iteration_normalizer: Have no effect: iteration
            goes on until the certificate holds.
        random_state: Seeds the start of the iterative route. None is a fixed seed.

    Attributes:
        components_: The axes, as rows. The largest loading of each is positive.
        explained_variance_, explained_variance_ratio_, singular_values_: One value for each axis.
        noise_variance_: The mean of the variances left out.
        mean_, n_components_, n_samples_: The centre, and the numbers of axes and rows.
        solver_: The route taken: "covariance", "gram", "lanczos" or "svd".
        certificate_: Eigen-residuals, each relative to its own variance, and loss of orthogonality.
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_choice("copy", self.copy, (True, False))
        check_choice("whiten", self.whiten, (True, False))
        check_choice("svd_solver", self.svd_solver, SOLVERS)
        check_number("tol", self.tol, at_least=0)
        if self.iterated_power != "auto":
            check_number("iterated_power", self.iterated_power, at_least=0, integer=True)
        check_number("n_oversamples", self.n_oversamples, at_least=1, integer=True)
        normalizers = ("auto", "QR", "LU", "none")
        check_choice("power_iteration_normalizer", self.power_iteration_normalizer, normalizers)

    def _wanted(self, sample: _Sample, n_columns: int) -> Wanted:
        given, most = self.n_components, sample.most_axes(n_columns)
        if given is None:
            return min(most, max(sample.rows, MOST_AXES_FROM_WEIGHTS))
        if isinstance(given, str) and given == "mle":
            if most < n_columns:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features.")
            return most
        if isinstance(given, Integral) and 0 <= int(given) <= most:
            return int(given)
        if isinstance(given, Real) and 0 < float(given) < 1:
            return float(given)
        raise ValueError(
            f"n_components must be an integer from 0 to min(n_samples, n_features)={most}, a share "
            f"strictly between 0 and 1, 'mle' or None, not {given!r}."
        )

    def _seed(self) -> int | None:
        seed = self.random_state or 0
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        seed = check_number("random_state", seed, at_least=0, integer=True)
        return None if self.svd_solver in ("full", "covariance_eigh") else seed

    def _rows(self, X: Any, sample_weight: Any, *, fitting: bool) -> tuple[Array, Any, _Sample]:
        X = check_features(self, X, fitting=fitting, finite=False)
        weights = check_weights(sample_weight, len(X))
        sample = _Sample.of(len(X), weights)
        if sample.size <= 1:
            raise ValueError("PCA needs at least 2 rows to find a variance, but has 1 sample.")
        return X, weights, sample

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the axes. Whole-number weights act as repeated rows; `y` is ignored."""
        self._check_parameters()
        X, weights, sample = self._rows(X, sample_weight, fitting=True)
        wanted, seed = self._wanted(sample, X.shape[1]), self._seed()
        scatter = needs_scatter((sample.rows, X.shape[1]), wanted)
        data = centre(X, weights, with_scatter=scatter)
        axes = principal_axes(data, wanted, seed)
        sigma, V = axes.sigma, axes.V
        if self.n_components == "mle":
            count = count_by_evidence(sigma**2, sample.size)
            sigma, V = sigma[:count], V[:count].copy()

        unit = sample.deviation_unit(data)
        if data.total and not 1e-150 < unit * data.total**0.5 < 1e150:
            raise ValueError(
                f"X has a spread of about {unit * data.total**0.5:.0e}, whose square, the variance,"
                " is outside the range of float64. Change its units."
            )
        left_out = sample.most_axes(X.shape[1]) - len(V)
        self.mean_ = data.mean * data.unit
        self.components_ = V
        self.explained_variance_ = (sigma * unit) ** 2
        self.explained_variance_ratio_ = sigma**2 / (data.total or 1)
        self.singular_values_ = sigma * (data.unit * sample.heaviest**0.5)
        self.noise_variance_ = remainder(data, sigma, V) * unit * unit / max(left_out, 1)
        self.n_components_, self.n_samples_ = len(V), len(X)
        self.solver_, self.certificate_ = axes.route, axes.certificate
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Check the fitted attributes against the data, and search for a stronger axis left out."""
        X, weights, sample = self._rows(X, sample_weight, fitting=False)
        mean, V, variances = self._model()
        with serial_blas(), np.errstate(all="ignore"):
            data = centre(X, weights)
            unit = sample.deviation_unit(data)
            sigma = np.sqrt(variances) / unit
            errors = evidence.errors_on_data(data, sigma, V)
            spread, slack = data.norms / data.weight**0.5, 4 * EPS * np.abs(data.mean)
            errors["mean"] = evidence.relative(mean / data.unit - data.mean, spread, slack)
            if evidence.certificate(**errors).ok:  # the rest means nothing for other axes
                errors["omitted_variance"] = evidence.omitted_variance(data, sigma, V)
                left_out = max(sample.most_axes(X.shape[1]) - len(V), 1)
                rest = remainder(data, sigma, V) ** 0.5
                stated_rest = np.sqrt(self.noise_variance_ * left_out) / unit
                noise = evidence.noise_outside(data, V)
                errors["noise_variance"] = evidence.relative(stated_rest - rest, rest, noise)
                restated = np.array(
                    [
                        self.singular_values_ / (data.unit * sample.heaviest**0.5),
                        np.sqrt(self.explained_variance_ratio_ * data.total),
                    ]
                )
                errors["consistency"] = evidence.relative(restated - sigma, sigma)
        return evidence.certificate(**errors)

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

    def transform(self, X: Any) -> Array:
        """The scores: the coordinates of each row on the axes, in the float type of X."""
        X = check_features(self, X, fitting=False, finite=False)
        mean, V, variances = self._model()
        if self.whiten:
            V = V * _reciprocal(np.sqrt(variances))[:, None]
        T = scores(X, mean, V, X.dtype)
        if not (T.size and np.isfinite(T[:, 0]).all()):  # NaN and infinity reach every score
            require_finite(X)
        return T

    def inverse_transform(self, X: Any) -> Array:
        """The rows that have the scores X and lie in the span of the axes."""
        self._require_fitted()
        mean, V, variances = self._model()
        T = check_array(X, dtype=(np.float64, np.float32), ensure_min_features=0, input_name="X")
        if T.shape[1] != len(V):
            raise ValueError(f"X has {T.shape[1]} columns, but PCA has {len(V)} components.")
        rows = project(T, None, V * np.sqrt(variances)[:, None] if self.whiten else V)
        rows += mean
        return rows.astype(T.dtype, copy=False)

    def _gaussian(self) -> tuple[Array, Array, float]:
        """Probabilistic PCA: the axes, the variance along each, and that in other directions."""
        self._require_fitted()
        _, V, variances = self._model()
        noise = float(self.noise_variance_) if len(V) < V.shape[1] else 0.0
        return V, np.maximum(variances, noise), noise

    def get_covariance(self) -> Array:
        """The covariance matrix of the probabilistic PCA model."""
        return _spectral_matrix(*self._gaussian())

    def get_precision(self) -> Array:
        """The inverse of `get_covariance()`; if that is singular, its pseudo-inverse."""
        V, variances, noise = self._gaussian()
        return _spectral_matrix(V, _reciprocal(variances), 1 / noise if noise else 0.0)

    def score_samples(self, X: Any) -> Array:
        """Each row's log-density under probabilistic PCA; −∞ if the covariance is singular."""
        X = check_features(self, X, fitting=False)
        V, variances, noise = self._gaussian()
        n, d = X.shape
        others = d - len(V)
        if not variances.all() or (others and not noise):
            return np.full(n, -np.inf, dtype=X.dtype)
        distances = np.empty(n)

        def work(rows: slice) -> None:
            for part, tile in shifted_tiles(X, rows, self.mean_):
                T = tile @ V.T
                distances[part] = T**2 @ (1 / variances)
                if others:
                    tile -= T @ V
                    distances[part] += np.einsum("ij,ij->i", tile, tile) / noise

        for_rows(work, n, d * (1 + 0.06 * len(V)))
        log_det = np.log(variances).sum() + (others * np.log(noise) if others else 0)
        return (-(distances + log_det + d * np.log(2 * np.pi)) / 2).astype(X.dtype, copy=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        densities = self.score_samples(X).astype(np.float64, copy=False)
        weights = check_weights(sample_weight, len(densities))
        if weights is None:
            return float(densities.mean())
        return float(np.average(densities[weights > 0], weights=weights[weights > 0]))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """`fit`, then `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _spectral_matrix(V: Array, along: Array, elsewhere: float) -> Array:
    """The symmetric matrix with eigenvalues `along` on the rows of V and `elsewhere` outside."""
    matrix = (V.T * (along - elsewhere)) @ V
    matrix[np.diag_indices_from(matrix)] += elsewhere
    return matrix
