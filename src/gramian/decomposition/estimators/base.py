"""What the estimators of this family share."""

from abc import abstractmethod
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_random_state

from gramian.core.arrays import Array
from gramian.core.parts import Part, Parts
from gramian.decomposition.axes.products import scores
from gramian.decomposition.axes.sparse import sparse_scores
from gramian.decomposition.latent.gaussian import AxialGaussian
from gramian.estimator import Estimator, check_features, check_number, check_rows, check_weights

NORMALIZERS = ("auto", "QR", "LU", "none")
SMALL = 2**14  # cells, below which the rows are always centred before a product
NEAR = 1e3  # deviations of a score: a mean within so many costs it at most three digits


def seed_of(random_state: Any) -> int:
    """None is a fixed seed: it only starts an iteration whose answer does not depend on it."""
    seed = random_state or 0
    if not isinstance(seed, Integral):
        seed = check_random_state(seed).randint(2**31)
    return check_number("random_state", seed, at_least=0, integer=True)


def coordinates(X: Any, mean: Array | None, V: Array, spreads: Array | float = 0.0) -> Array:
    """(X − mean)Vᵀ in the float type of X. Their usual `spreads` say how much care that needs."""
    if issparse(X):
        return np.ascontiguousarray(sparse_scores(X, mean, V), X.dtype)
    near = (
        mean is not None and X.size > SMALL and np.all(np.abs(V) @ np.abs(mean) <= NEAR * spreads)
    )
    return scores(X, mean, V, X.dtype, near=bool(near))


class Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer from rows to their scores on some components."""

    components_: Array
    _larger_than_memory = "Use PCA, or give it a sample of the rows."

    def _features(self, X: Any, *, fitting: bool = False, finite: bool = False) -> Any:
        return check_features(self, X, fitting=fitting, finite=finite, accept_sparse="csr")

    def _part(self, X: Any, sample_weight: Any, *, fitting: bool) -> Part:
        X = self._features(X, fitting=fitting)
        return Part(X, None, check_weights(sample_weight, X.shape[0]))

    def _parts(self, X: Any, sample_weight: Any, *, fitting: bool) -> Parts:
        """As `_part`, for a solver that also takes Dask collections and `Batches`."""
        return check_rows(
            self, X, None, sample_weight, fitting=fitting, finite=False, accept_sparse="csr"
        )

    def _given_scores(self, X: Any) -> Array:
        self._require_fitted()
        T = check_array(X, dtype=(np.float64, np.float32), ensure_min_features=0, input_name="X")
        if T.shape[1] != (count := self._n_features_out):
            name = type(self).__name__
            raise ValueError(f"X has {T.shape[1]} columns, but {name} has {count} components.")
        return T

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """`fit`, then `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags


class GaussianDecomposition(Decomposition):
    """A decomposition that is also a Gaussian model of the rows."""

    @abstractmethod
    def _gaussian(self) -> AxialGaussian: ...

    def get_covariance(self) -> Array:
        """The covariance matrix of the model."""
        self._require_fitted()
        return self._gaussian().covariance()

    def get_precision(self) -> Array:
        """The inverse of `get_covariance()`; if that is singular, its pseudo-inverse."""
        self._require_fitted()
        return self._gaussian().precision()

    def score_samples(self, X: Any) -> Array:
        """The log-density of each row's observed cells; −∞ if the covariance is singular."""
        X = self._features(X)
        return self._gaussian().log_density(X).astype(X.dtype, copy=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        densities = self.score_samples(X).astype(np.float64, copy=False)
        weights = check_weights(sample_weight, len(densities))
        if weights is None:
            return float(densities.mean())
        return float(np.average(densities[weights > 0], weights=weights[weights > 0]))

    def impute(self, X: Any) -> Array:
        """A copy of X in which each NaN is its expected value, given the rest of its row."""
        X = check_features(self, X, fitting=False, finite=False)
        return self._gaussian().impute(X).astype(X.dtype, copy=False)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Rows drawn from the model."""
        self._require_fitted()
        n = check_number("n_samples", n_samples, at_least=1, integer=True)
        is_generator = isinstance(random_state, np.random.Generator)
        rng = random_state if is_generator else check_random_state(random_state)
        return self._gaussian().sample(n, rng)
