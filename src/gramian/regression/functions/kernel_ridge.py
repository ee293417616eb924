"""Ridge regression in the space of a kernel."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels
from sklearn.utils import Tags

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.products import project
from gramian.estimator import certified_fit, check_choice, check_features, check_number
from gramian.kernels import RBF, Custom, Kernel, Linear, Polynomial, Sigmoid
from gramian.regression.functions.features import (
    check_by_features,
    combine,
    features,
    needs_features,
    solve_by_features,
)
from gramian.regression.functions.laplacian import Laplacian
from gramian.regression.functions.shell import PenalisedRegressor, Rows
from gramian.regression.functions.strength import choose_for_features, choose_for_kernel
from gramian.regression.functions.system import System, solve, worth_storing
from gramian.regression.least_squares import Problem


def _look_up(K: Array, rows: Array, columns: Array) -> Array:
    return K[np.ix_(rows[:, 0].astype(np.intp), columns[:, 0].astype(np.intp))]


def _worst(certificates: list[Certificate]) -> Certificate:
    return max(certificates, key=lambda c: (not c.ok, c.value / c.tolerance))


class KernelRidge(PenalisedRegressor):
    """Minimise Σ wᵢ(yᵢ − f(xᵢ) − b)² + alpha·‖f‖² over the functions f of a kernel's space.

    Parameters and fitted attributes are scikit-learn's, with these additions.

    Args:
        alpha: A number, one for each target, or "loo" for the best by leave-one-out.
        kernel: A name that scikit-learn knows, a function of two rows, or a `Kernel`.
        fit_intercept: Whether to fit an unpenalised b.
        alphas: The candidates for "loo"; by default they span the kernel's eigenvalues.
        tol: The largest relative residual, or error of a fit on monomials, that counts as solved.
        max_iter: The most steps of conjugate gradients.

    Attributes:
        alpha_: The penalty used. After "loo", `loo_errors_` has the error for each of `alphas_`.
        coef_: For the linear kernel, the slopes; for a polynomial one that is solved by least
            squares, the weights of `Polynomial.features`.
        solver_: What preconditioned the `n_iter_` steps, or "least squares" if there is a `coef_`.
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        alphas: Any = None,
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.alphas = alphas
        self.tol = tol
        self.max_iter = max_iter

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X or, for a precomputed kernel, to their square kernel matrix."""
        self._check_parameters()
        rows = self._rows(X, y, sample_weight, fitting=True)
        kernel, points = self._pose(rows)
        alpha = 0.0 if self._chooses_alpha() else self._given_alpha(rows.Y.shape[1])
        linear = needs_features(kernel, rows.X, rows.weights, np.min(alpha))
        intercept = bool(self.fit_intercept)
        posed = rows._replace(X=features(kernel, rows.X)) if linear else rows
        if not self._chooses_alpha():
            self.alpha_ = alpha
        elif linear:
            problem = Problem(posed.X, rows.Y, rows.weights, 0.0, intercept)
            self.alpha_ = self._adopt(choose_for_features(problem, self._candidates()))
        else:
            task = kernel, points, rows.Y, rows.weights, intercept
            self.alpha_ = self._adopt(choose_for_kernel(*task, self._candidates()))

        a, b = np.empty(rows.Y.shape), np.empty(rows.Y.shape[1])
        coef, certificates = np.empty((posed.X.shape[1] * linear, len(b))), []
        for targets, system in self._systems(posed, linear):
            if linear:
                solved = solve_by_features(system, self.tol)
                coef[:, targets], a[:, targets], b[targets], certificate = solved
                self.solver_, self.n_iter_ = "least squares", 1
            else:
                found = solve(system, self.tol, self.max_iter)
                a[:, targets], b[targets], certificate = found.a, found.b, found.certificate
                self.solver_, self.n_iter_ = found.route, max(1, found.steps)
            certificates.append(certificate)

        self.X_fit_ = self._kept_rows(X, rows)
        dual = np.zeros((len(rows.present), len(b)))
        dual[rows.present] = a
        self.dual_coef_, self.intercept_ = rows.as_given(dual), rows.as_given(b)
        self.__dict__.pop("coef_", None)
        if linear:
            self.coef_ = rows.as_given(coef).T
        self.certificate_ = _worst(certificates)
        return self

    def predict(self, X: Any) -> Array:
        X = check_features(self, X, fitting=False, accept_sparse="csr")
        with serial_blas():
            if hasattr(self, "coef_"):
                f = combine(self._kernel(), X, self.coef_.T)
            elif self.kernel == "precomputed":
                f = project(X, None, self.dual_coef_)
            else:
                f = self._kernel().times(X, self.X_fit_, self.dual_coef_)
        if not np.isfinite(f).all():
            raise ValueError("The kernel overflows float64 on these rows.")
        return f + self.intercept_

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The residual of the fitted attributes on the training rows, in their order."""
        rows = self._rows(X, y, sample_weight, fitting=False)
        dual, kept = self.dual_coef_.reshape(len(self.dual_coef_), -1), self._kept_rows(X, rows)
        if (
            dual.shape != (len(rows.present), rows.Y.shape[1])
            or dual[~rows.present].any()
            or (kept != self.X_fit_).sum()
        ):
            advice = "These are not the rows that were fitted, in their order."
            return Certificate("relative residual", np.inf, self.tol, advice)
        a, b, certificates = dual[rows.present], np.atleast_1d(self.intercept_), []
        if hasattr(self, "coef_"):
            rows = rows._replace(X=features(self._kernel(), rows.X))
        with serial_blas():
            for targets, system in self._systems(rows, hasattr(self, "coef_")):
                if hasattr(self, "coef_"):
                    coef = np.atleast_2d(self.coef_)[targets]
                    found = check_by_features(system, coef, b[targets], self.tol)
                else:
                    found = system.check(a[:, targets], b[targets], self.tol)
                certificates.append(found)
        return _worst(certificates)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, (*PAIRWISE_KERNEL_FUNCTIONS, "precomputed"))
        if self.gamma is not None:
            check_number("gamma", self.gamma, at_least=0)
        check_number("degree", self.degree, at_least=0)
        check_number("coef0", self.coef0)
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        check_choice("fit_intercept", self.fit_intercept, (True, False))

    def _given_alpha(self, n_targets: int) -> Any:
        if not np.ndim(self.alpha):
            return check_number("alpha", self.alpha, at_least=0)
        if np.shape(self.alpha) not in ((1,), (n_targets,)):
            raise ValueError(f"alpha must be one number, or one for each of {n_targets} targets.")
        return np.array([check_number("alpha", alpha, at_least=0) for alpha in self.alpha])

    def _kept_rows(self, X: Any, rows: Rows) -> Any:
        if self.kernel == "precomputed":
            return np.empty((0, 0))
        if not rows.present.all():
            return check_features(self, X, fitting=True, accept_sparse="csr").astype(np.float64)
        return rows.X.copy()

    def _kernel(self) -> Kernel:
        name = self.kernel
        if isinstance(name, Kernel):
            return name
        if callable(name):
            return Custom(partial(pairwise_kernels, metric=name, **self.kernel_params or {}))
        gamma = 1 / self.n_features_in_ if self.gamma is None else self.gamma
        if name == "linear":
            return Linear()
        if name in ("poly", "polynomial") and self.degree % 1 == 0:
            return Polynomial(int(self.degree), gamma, self.coef0)
        if name in ("rbf", "sigmoid"):
            return RBF(gamma) if name == "rbf" else Sigmoid(gamma, self.coef0)
        gamma = 1.0 if self.gamma is None and name == "chi2" else gamma  # chi2_kernel's default
        options = {"gamma": gamma, "degree": self.degree, "coef0": self.coef0}
        theirs = partial(pairwise_kernels, metric=name, filter_params=True, **options)
        return Laplacian(theirs, gamma=gamma) if name == "laplacian" else Custom(theirs)

    def _pose(self, rows: Rows) -> tuple[Kernel, Any]:
        """A kernel, and the points to give it."""
        if self.kernel != "precomputed":
            return self._kernel(), rows.X
        if (shape := (len(rows.present), rows.X.shape[1]))[0] != shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {shape}.")
        K = rows.X if rows.present.all() else rows.X[:, rows.present]
        return Custom(partial(_look_up, K)), np.arange(K.shape[0], dtype=np.float64)[:, None]

    def _systems(self, rows: Rows, linear: bool) -> list[tuple[Any, System]]:
        """One for each penalty, with a mask of its targets."""
        kernel, points = self._pose(rows)
        if self.kernel == "precomputed" and rows.present.all() and not issparse(rows.X):
            K = rows.X
        else:
            K = None if linear else worth_storing(kernel, points, rows.Y.shape[1])
        pose = partial(System, kernel, points, fit_intercept=bool(self.fit_intercept), matrix=K)
        if not np.ndim(self.alpha_):
            return [(slice(None), pose(rows.Y, rows.weights, float(self.alpha_)))]
        alphas = np.broadcast_to(self.alpha_, rows.Y.shape[1])
        return [
            (alphas == alpha, pose(rows.Y[:, alphas == alpha], rows.weights, float(alpha)))
            for alpha in np.unique(alphas)
        ]
