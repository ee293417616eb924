"""The TruncatedSVD estimator."""

from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.parts import Part
from gramian.core.products import project
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.centred import Centred
from gramian.decomposition.axes.components import require_float64_variance
from gramian.decomposition.axes.costs import needs_scatter
from gramian.decomposition.axes.reading import Sample, centre
from gramian.decomposition.axes.routes import principal_axes
from gramian.decomposition.estimators.base import NORMALIZERS, Decomposition, coordinates, seed_of
from gramian.estimator import certified_fit, check_choice, check_number

CANCELLED = 0.01  # a difference of squares this small is measured again, about the mean


def _unit(data: Centred, part: Part) -> float:
    """What turns a singular value of `data` into one of the weighted table."""
    return data.unit * (1.0 if part.weights is None else float(part.weights.max()) ** 0.5)


def _variances(data: Centred, sigma: Array, V: Array) -> tuple[Array, Array]:
    """The variance of the scores on each axis, and its share of that of all the columns."""
    roots = np.ones(data.X.shape[0]) if data.weights is None else np.sqrt(data.weights)
    level = data.loadings(roots[None] / data.weight**0.5)[0]
    squares, total, unit = sigma**2 - (V @ level) ** 2, data.total - level @ level, data.unit
    if np.any(squares < CANCELLED * sigma**2) or total < CANCELLED * data.total:
        about_mean = centre(data.X, data.weights)
        T, total, unit = about_mean.scores(V), about_mean.total, unit * about_mean.unit
        squares = np.einsum("ij,ij->i", T, T)
    return squares / data.weight * unit * unit, squares / (total or 1)


class TruncatedSVD(Decomposition):
    """The leading singular values and right vectors of X, which is not centred and may be sparse.

    Args:
        n_components: How many. There are at most min(rows, columns).
        algorithm, n_iter, n_oversamples, power_iteration_normalizer, tol: Have no effect: the
            routes are those of `PCA`, and iteration goes on until the certificate holds.
        random_state: Seeds the start of the iterative route. None is a fixed seed.

    Attributes:
        components_, singular_values_: The vectors, as rows, and their values.
        explained_variance_, explained_variance_ratio_: Of the scores, with the divisor N.
        solver_, certificate_: As for `PCA`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    def _count(self, part: Part) -> int:
        check_choice("algorithm", self.algorithm, ("arpack", "randomized"))
        check_number("n_iter", self.n_iter, at_least=0, integer=True)
        check_number("n_oversamples", self.n_oversamples, at_least=1, integer=True)
        check_choice("power_iteration_normalizer", self.power_iteration_normalizer, NORMALIZERS)
        check_number("tol", self.tol, at_least=0)
        count = check_number("n_components", self.n_components, at_least=1, integer=True)
        if count > part.n_columns:
            raise ValueError(f"n_components={count} must be at most n_features={part.n_columns}.")
        return min(count, Sample.of(part.X.shape[0], part.weights).most_axes(part.n_columns))

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the vectors. Whole-number weights act as repeated rows; `y` is ignored."""
        part = self._part(X, sample_weight, fitting=True)
        count = self._count(part)
        scatter = needs_scatter(part.X, count)
        data = centre(part.X, part.weights, with_scatter=scatter, centred=False)
        require_float64_variance(data.unit * (data.total / data.weight) ** 0.5)
        axes = principal_axes(data, count, seed_of(self.random_state))
        self.components_, self.singular_values_ = axes.V, axes.sigma * _unit(data, part)
        self.explained_variance_, self.explained_variance_ratio_ = _variances(
            data, axes.sigma, axes.V
        )
        self.solver_, self.certificate_ = axes.route, axes.certificate
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Check the fitted attributes against the data, and search for a stronger axis left out."""
        part = self._part(X, sample_weight, fitting=False)
        with serial_blas(), np.errstate(all="ignore"):
            data = centre(part.X, part.weights, centred=False)
            sigma, V = self.singular_values_ / _unit(data, part), self.components_
            errors = evidence.errors_on_data(data, sigma, V)
            if evidence.certificate(**errors).ok:
                errors |= evidence.omissions(data, sigma, V)
                variances, shares = _variances(data, sigma, V)
                misses = (
                    (self.explained_variance_ - variances) / (variances.max() or 1),
                    self.explained_variance_ratio_ - shares,
                )
                errors["consistency"] = np.abs(misses).max()
        return evidence.certificate(**errors)

    def transform(self, X: Any) -> Array:
        """The coordinates of each row on the components."""
        X = self._features(X)
        T = coordinates(X, None, self.components_)
        if not np.isfinite(T[:, 0]).all():
            require_finite(X)
        return T

    def inverse_transform(self, X: Any) -> Array:
        """The rows that have the coordinates X and lie in the span of the components."""
        T = self._given_scores(X)
        return project(T, None, self.components_).astype(T.dtype, copy=False)
