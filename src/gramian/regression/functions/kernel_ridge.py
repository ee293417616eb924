"""Ridge regression in the space of a kernel."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels
from sklearn.utils import Tags

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.memory import fits_in_memory
from gramian.core.products import project
from gramian.core.threads import serial_blas
from gramian.estimator import certified_fit, check_choice, check_features, check_number
from gramian.kernels import RBF, Custom, Kernel, Linear, Polynomial, Sigmoid
from gramian.kernels.blockwise import runs
from gramian.regression.functions.shell import PenalisedRegressor, Rows
from gramian.regression.functions.strength import choose_for_features, choose_for_kernel
from gramian.regression.functions.system import System, solve
from gramian.regression.least_squares import Problem, check_least_squares, solve_least_squares

MOST_MONOMIALS = 2500
ROWS = 2048  # whose monomials are formed at once, to predict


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
        tol: The largest relative residual that counts as solved.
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
        linear, intercept = _needs_features(kernel, rows, alpha), bool(self.fit_intercept)
        posed = rows._replace(X=_features(kernel, rows.X)) if linear else rows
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
        for targets, system in self._systems(posed):
            if linear:
                coef[:, targets], a[:, targets], b[targets], certificate = _solve_linear(system)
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
                kernel, n = self._kernel(), X.shape[0]
                parts = [X] if isinstance(kernel, Linear) else (X[i] for i in runs(0, n, ROWS))
                f = np.concatenate(
                    [project(_features(kernel, A), None, self.coef_.T) for A in parts]
                )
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
            rows = rows._replace(X=_features(self._kernel(), rows.X))
        with serial_blas():
            for targets, system in self._systems(rows):
                if hasattr(self, "coef_"):
                    coef = np.atleast_2d(self.coef_)[targets]
                    found = check_least_squares(_primal(system), coef, b[targets]).certificate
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
        return Custom(partial(pairwise_kernels, metric=name, filter_params=True, **options))

    def _pose(self, rows: Rows) -> tuple[Kernel, Any]:
        """A kernel, and the points to give it."""
        if self.kernel != "precomputed":
            return self._kernel(), rows.X
        if (shape := (len(rows.present), rows.X.shape[1]))[0] != shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {shape}.")
        K = rows.X if rows.present.all() else rows.X[:, rows.present]
        return Custom(partial(_look_up, K)), np.arange(K.shape[0], dtype=np.float64)[:, None]

    def _systems(self, rows: Rows) -> list[tuple[Array, System]]:
        """One for each penalty, with a mask of its targets."""
        alphas = np.broadcast_to(self.alpha_, rows.Y.shape[1])
        whole = System(*self._pose(rows), rows.Y, rows.weights, 0.0, bool(self.fit_intercept))
        return [
            (alphas == alpha, replace(whole, Y=rows.Y[:, alphas == alpha], alpha=float(alpha)))
            for alpha in np.unique(alphas)
        ]


def _needs_features(kernel: Kernel, rows: Rows, alpha: Any) -> bool:
    """For a linear kernel, and for a polynomial one whose rounding would swamp the penalty."""
    if not isinstance(kernel, Polynomial) or not kernel.positive_definite:
        return isinstance(kernel, Linear)
    count = math.comb(rows.X.shape[1] + int(kernel.degree), int(kernel.degree))
    if count > MOST_MONOMIALS or not fits_in_memory(24.0 * count * len(rows.Y)):
        return False
    return bool(np.min(alpha) < 1e7 * EPS * (rows.weights @ kernel.diagonal(rows.X)) < np.inf)


def _features(kernel: Kernel, X: Any) -> Any:
    if isinstance(kernel, Linear):
        return X
    with np.errstate(over="ignore", invalid="ignore"):
        return kernel.features(X.toarray() if issparse(X) else X)


def _primal(system: System) -> Problem:
    weights = None if (system.weights == 1).all() else system.weights
    return Problem(system.X, system.Y, weights, system.alpha, system.fit_intercept)


def _solve_linear(system: System) -> tuple[Array, Array, Array, Certificate]:
    """Slopes, dual weights and intercepts by least squares: XXᵀ would square the conditioning."""
    X, weights = system.X, system.weights
    found = solve_least_squares(_primal(system))
    if system.alpha:
        a = (system.Y - project(X, None, found.coef.T) - found.intercept) / system.noise[:, None]
    else:  # the shortest a with Xᵀa = w, and Σa = 0 if there is an intercept
        dense = X.toarray() if issparse(X) else X
        centred = dense - weights / weights.sum() @ dense if system.fit_intercept else dense
        root = np.sqrt(weights)[:, None]
        a = root * np.linalg.lstsq((root * centred).T, found.coef.T)[0]
    return found.coef.T, a, found.intercept, found.certificate
