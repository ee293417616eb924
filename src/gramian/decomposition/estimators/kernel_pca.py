"""The KernelPCA estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
import sklearn  # its slower parts load on first use
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array

from gramian.core.arrays import EPS, Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.decomposition.axes import evidence, preimage
from gramian.decomposition.axes.conventions import fix_signs
from gramian.decomposition.axes.costs import needs_scatter
from gramian.decomposition.axes.kernel import (
    KernelMatrix,
    certificate,
    kernel_axes,
    kernel_errors,
    require_room,
)
from gramian.decomposition.axes.products import times
from gramian.decomposition.axes.reading import centre
from gramian.decomposition.axes.routes import principal_axes
from gramian.decomposition.estimators.base import Decomposition, coordinates, seed_of
from gramian.decomposition.latent.gaussian import reciprocal
from gramian.estimator import certified_fit, check_choice, check_number, check_weights
from gramian.kernels import RBF, Custom, Kernel, Linear, Polynomial, Sigmoid

NAMES = ("linear", "cosine", "poly", "rbf", "sigmoid", "precomputed")


class KernelPCA(Decomposition):
    """Principal components in the feature space of a kernel.

    Args:
        n_components: How many; None for all whose eigenvalue is above rounding.
        kernel: "linear", "cosine", "poly", "rbf", "sigmoid", "precomputed", a `gramian.kernels`
            kernel, or a function of two rows, which is given `kernel_params`.
        gamma, degree, coef0: Of the named kernels. The default gamma is 1 / columns.
        fit_inverse_transform: Learn the way back from scores to rows, by kernel ridge regression
            of strength `alpha`.
        eigen_solver: "dense" rules out Lanczos. All choices give the same answer.
        remove_zero_eig: Drop the components of eigenvalue 0.
        random_state: Seeds the start of Lanczos. None is a fixed seed.
        copy_X: Keep a copy of X, rather than X itself, as `X_fit_`.
        tol, max_iter, iterated_power, n_jobs: Have no effect.

    Attributes:
        eigenvalues_, eigenvectors_: Of the centred kernel matrix on the rows of positive weight.
            Each vector is a column, whose weighted sum of squares is 1.
        X_fit_, gamma_: Those rows (None for a precomputed kernel), and the gamma used.
        dual_coef_, X_transformed_fit_: The regression of the rows, less their mean, on the scores.
        certificate_: Eigen-residuals and loss of orthogonality.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, NAMES)
        if self.n_components is not None:
            check_number("n_components", self.n_components, at_least=1, integer=True)
        if self.gamma is not None:
            check_number("gamma", self.gamma, at_least=0)
        for name in ("degree", "alpha", "tol"):
            check_number(name, getattr(self, name), at_least=0)
        check_number("coef0", self.coef0)
        for name in ("fit_inverse_transform", "remove_zero_eig", "copy_X"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")

    def _kernel(self) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if callable(self.kernel):
            pairwise = partial(sklearn.metrics.pairwise_kernels, metric=self.kernel)
            return Custom(partial(pairwise, **self.kernel_params or {}))
        if self.kernel == "poly":
            return Polynomial(self.degree, self.gamma_, self.coef0)  # type: ignore[arg-type]
        if self.kernel == "sigmoid":
            return Sigmoid(self.gamma_, self.coef0)
        return RBF(self.gamma_) if self.kernel == "rbf" else Linear()

    @property
    def _is_flat(self) -> bool:
        """Whether the rows are their own features, so that this is plain PCA."""
        return self.kernel in ("linear", "cosine")

    def _points(self, X: Any) -> Any:
        if self.kernel == "cosine" and X.shape[1]:
            return sklearn.preprocessing.normalize(X.astype(np.float64))
        return X

    def _rows(self, X: Any, sample_weight: Any, *, fitting: bool) -> tuple[Any, Array, Any]:
        """The rows of positive weight, the roots of their weights, and their places if not all."""
        X = self._features(X, fitting=fitting, finite=True)
        n, weights = X.shape[0], check_weights(sample_weight, X.shape[0])
        if self.kernel == "precomputed":
            if X.shape != (n, n):
                raise ValueError(f"A precomputed kernel must be square, not of shape {X.shape}.")
            X = np.asarray(X.toarray() if issparse(X) else X, np.float64)
        if weights is None or weights.all():
            return X, np.ones(n) if weights is None else np.sqrt(weights), None
        kept = np.flatnonzero(weights)
        X = X[np.ix_(kept, kept)] if self.kernel == "precomputed" else X[kept]
        return X, np.sqrt(weights[kept]), kept

    def _matrix(self, X: Any, roots: Array, count: int) -> KernelMatrix:
        if self.kernel == "precomputed":
            return KernelMatrix.of_matrix(X, roots)
        if self._is_flat:
            return KernelMatrix.of_table(centre(self._points(X), roots**2), roots)
        return KernelMatrix.of_kernel(self._kernel(), X, roots, count)

    def _certify(self, X: Any, errors: evidence.Errors) -> Certificate:
        """Large products that cancel inside a sigmoid leave an error that no residual shows."""
        if self.kernel == "sigmoid":
            blur = EPS * self.gamma_ * float(abs(X).max()) ** 2 * X.shape[1]
            if blur > evidence.TOLERANCE:
                advice = "Standardise the columns, or lower gamma."
                return Certificate("rounding of the kernel", blur, evidence.TOLERANCE, advice)
        return certificate(**errors)

    def _fit_flat(self, X: Any, roots: Array, count: int, seed: int | None) -> tuple[Array, Array]:
        weights, most = None if np.all(roots == 1) else roots**2, min(count, X.shape[1])
        data = centre(self._points(X), weights, with_scatter=needs_scatter(X, most))
        axes = principal_axes(data, most, seed)
        if self.n_components is None:
            count = most
        sigma, V = np.zeros(count), np.zeros((count, X.shape[1]))
        sigma[:most], V[:most] = axes.sigma, axes.V * (axes.sigma[:, None] > 0)
        self._origin, self._axes = data.mean * data.unit, V
        self.certificate_ = axes.certificate
        U = data.scores(V) * reciprocal(sigma)[:, None]
        # The scores on a weak axis hold rounding from the strong ones.
        U -= times(np.tril(times(U, U.T), -1), U)
        return (sigma * data.unit * roots.max()) ** 2, U

    def _fit_curved(
        self, X: Any, roots: Array, count: int, seed: int | None
    ) -> tuple[Array, Array]:
        require_room(len(roots), count if seed is not None else len(roots))
        A = self._matrix(X, roots, count)
        values, U = kernel_axes(A, count, seed)
        if self.n_components is None:
            values, U = values[values > 0], U[values > 0]
        # Rounding leaves a trace of the constant in a weak vector, and K magnifies it.
        U = A.centre(U)
        uncentred = A.product(U * roots)
        self._origin = uncentred @ roots**2 / (roots @ roots) * reciprocal(np.sqrt(values))
        errors = kernel_errors(A, values, U, A.centre(uncentred * roots))
        self.certificate_ = self._certify(X, errors)
        return values, U

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. Whole-number weights act as repeated rows; `y` is ignored."""
        self._check_parameters()
        X, roots, self._kept = self._rows(X, sample_weight, fitting=True)
        n, d = X.shape
        self.gamma_ = 1 / d if self.gamma is None else self.gamma
        if self.fit_inverse_transform:
            preimage.require_room(X, self._kernel())
        seed = None if self.eigen_solver == "dense" else seed_of(self.random_state)
        solve = self._fit_flat if self._is_flat else self._fit_curved
        values, U = solve(X, roots, min(self.n_components or n, n), seed)

        kept = (values > 0) | (not self.remove_zero_eig and self.n_components is not None)
        vectors = U[kept] / roots * (values[kept, None] > 0)
        signs = fix_signs(vectors)
        self.eigenvalues_, self.eigenvectors_ = values[kept], vectors.T
        if self._is_flat:
            self._axes = self._axes[kept] * signs[:, None]
        else:
            self._origin, self._weights = self._origin[kept] * signs, roots**2
        self.X_fit_: Any = None if self.kernel == "precomputed" else X.copy() if self.copy_X else X
        if self.fit_inverse_transform:
            self.X_transformed_fit_ = T = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
            back = preimage.fit(self._kernel(), self._points(T), X, roots, self.alpha)
            self._row_mean, self.dual_coef_ = back
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Check the eigenpairs on the rows, and search for a stronger one left out."""
        X, roots, _ = self._rows(X, sample_weight, fitting=False)
        values = self.eigenvalues_
        if self.eigenvectors_.shape != (len(roots), len(values)):
            raise ValueError(
                f"These {len(roots)} rows are not the {len(self.eigenvectors_)} fitted."
            )
        with serial_blas(), np.errstate(all="ignore"):
            A, U = self._matrix(X, roots, len(values)), self.eigenvectors_.T * roots
            errors = kernel_errors(A, values, U, A.apply(U))
            if certificate(**errors).ok:
                is_all = self.n_components is None or len(values) < self.n_components
                least = 0.0 if is_all else values.min()
                excess = max(evidence.largest_outside(A.apply, U[values > 0]) - least, 0)
                errors["omitted_variance"] = evidence.relative(excess, least, 2 * A.rounding)
        return self._certify(X, errors)

    def transform(self, X: Any) -> Array:
        """The scores. For a precomputed kernel, X holds its values against the fitted rows."""
        if self.kernel == "precomputed":  # a NaN is named before a wrong width
            check_array(X, accept_sparse=True, input_name="X")
        X = self._features(X, finite=self.kernel != "precomputed")
        if self._is_flat:
            return coordinates(self._points(X), self._origin, self._axes).astype(
                X.dtype, copy=False
            )
        C = self.eigenvectors_ * self._weights[:, None] * reciprocal(np.sqrt(self.eigenvalues_))
        if not C.size:
            T = np.empty((X.shape[0], 0))
        elif self.kernel == "precomputed":
            K = X if self._kept is None else X[:, self._kept]
            T = coordinates(K.astype(np.float64, copy=False), None, C.T) - self._origin
        else:
            T = self._kernel().times(X, self.X_fit_, C) - self._origin
        return T.astype(X.dtype, copy=False)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """`fit`, then the scores of the same rows."""
        self.fit(X, sample_weight=sample_weight)
        if sample_weight is not None or self.X_fit_ is None:
            return self.transform(X)
        return (self.eigenvectors_ * np.sqrt(self.eigenvalues_)).astype(self.X_fit_.dtype)

    def inverse_transform(self, X: Any) -> Array:
        """The rows that the scores X stand for, by the regression learnt in `fit`."""
        T = self._given_scores(X)
        if not (self.fit_inverse_transform and hasattr(self, "dual_coef_")):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        points = self._points(T), self._points(self.X_transformed_fit_)
        rows = preimage.predict(self._kernel(), *points, self.dual_coef_) + self._row_mean
        return rows.astype(T.dtype, copy=False)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
