"""LinearRegression and Ridge."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.threads import serial_blas
from gramian.estimator import certified_fit, check_choice, check_number
from gramian.regression.inference.fitted import Sample
from gramian.regression.inference.methods import LinearInference
from gramian.regression.least_squares import (
    Problem,
    Solution,
    check_least_squares,
    check_positive,
    solve_least_squares,
    solve_positive,
)
from gramian.regression.least_squares.problem import NO_FACTOR, Factorisation
from gramian.regression.linear_model import LinearModel

SOLVER_HINTS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def _worst(solutions: list[Solution]) -> Certificate:
    certificates = [solution.certificate for solution in solutions]
    return certificates[int(np.argmax([certificate.value for certificate in certificates]))]


class _LeastSquares(MultiOutputMixin, LinearModel):
    fit_intercept: bool
    positive: bool

    @abstractmethod
    def _alphas(self, n_targets: int) -> Array: ...

    def _problems(
        self, X: Any, y: Array, weights: Array | None
    ) -> list[tuple[Array | slice, Problem]]:
        """One problem for each distinct penalty, with the targets that it covers."""
        check_choice("positive", self.positive, (False, True))
        fit_intercept = check_choice("fit_intercept", self.fit_intercept, (False, True))
        Y = y.reshape(len(y), -1)
        alphas = self._alphas(Y.shape[1])
        problem = Problem(X, Y, weights, float(alphas[0]), fit_intercept)
        if (alphas == alphas[0]).all():
            return [(slice(None), problem)]
        groups = ((alphas == alpha, float(alpha)) for alpha in np.unique(alphas))
        return [(group, replace(problem, Y=Y[:, group], alpha=alpha)) for group, alpha in groups]

    def _solve(self, X: Any, y: Array, weights: Array | None) -> tuple[Problem, Solution]:
        """Set the fitted attributes, and give the last problem with its solution."""
        solve = solve_positive if self.positive else solve_least_squares
        n_targets, solutions = y[0].size, []
        coef, intercept = np.empty((n_targets, X.shape[1])), np.empty(n_targets)
        for targets, problem in self._problems(X, y, weights):
            solutions.append(solution := solve(problem))
            coef[targets], intercept[targets] = solution.coef, solution.intercept
        self.coef_, self.intercept_ = (coef[0], intercept[0]) if y.ndim == 1 else (coef, intercept)
        if not self.fit_intercept:
            self.intercept_ = 0.0
        self.certificate_ = _worst(solutions)
        return problem, solution

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The backward error of `coef_` and `intercept_` on these data."""
        X, y, weights = self._check_data(X, y, sample_weight, fitting=False, finite=False)
        coef = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        if coef.shape != (y[0].size, X.shape[1]):
            raise ValueError(
                f"coef_ has shape {np.shape(self.coef_)}, but the data have {y[0].size} "
                f"target(s) and {X.shape[1]} column(s)."
            )
        intercept = np.broadcast_to(np.asarray(self.intercept_, dtype=np.float64), len(coef))
        check = check_positive if self.positive else check_least_squares
        with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
            problems = self._problems(X, y, weights)
            return _worst([check(problem, coef[t], intercept[t]) for t, problem in problems])


class LinearRegression(_LeastSquares, LinearInference):
    """Least squares: minimises Σᵢ weightᵢ (yᵢ − xᵢ·w − b)², and among equal fits ‖w‖.

    Args:
        fit_intercept: Whether to fit b, or hold it at 0.
        positive: Whether to keep every coefficient at or above 0.
        copy_X, tol, n_jobs: Accepted for scikit-learn's sake. X is never changed, the answer is
            always refined to full precision, and threadpoolctl sets the threads.

    Attributes:
        coef_, intercept_: w and b, in float64.
        rank_: The rank of the centred X.
        singular_: Its singular values, computed when asked for.
        certificate_: The backward error, with the condition number and estimated correct digits.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _alphas(self, n_targets: int) -> Array:
        return np.zeros(n_targets)

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._check_data(X, y, sample_weight, fitting=True, finite=False)
        self._sample = Sample.of(*self._solve(X, y, weights))
        return self

    def _factor(self) -> Factorisation:
        self._require_fitted()
        if self._sample.factor is None:
            raise AttributeError(f"No rank_ or singular_: {NO_FACTOR}.")
        return self._sample.factor

    @property
    def rank_(self) -> int:
        return self._factor().rank

    @property
    def singular_(self) -> Array:
        values = self._factor().singular_values()
        return np.pad(values, (0, min(self._sample.shape) - len(values)))


class Ridge(_LeastSquares):
    """Ridge regression: minimises Σᵢ weightᵢ (yᵢ − xᵢ·w − b)² + alpha‖w‖².

    Args:
        alpha: The strength of the penalty: a number, or one for each target.
        fit_intercept: Whether to fit b, which is not penalised, or hold it at 0.
        positive: Whether to keep every coefficient at or above 0.
        copy_X, max_iter, tol, solver, random_state: Accepted for scikit-learn's sake. The route
            follows the data's shape and conditioning, and always ends at full precision.

    Attributes:
        coef_, intercept_: w and b, in float64.
        solver_: The route taken: "gram", "row gram", "qr" or "iterative".
        n_iter_: Ones: each target is solved once, to the end.
        certificate_: The backward error, with the condition number and estimated correct digits.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _alphas(self, n_targets: int) -> Array:
        alphas = [
            check_number("alpha", alpha, at_least=0) for alpha in np.ravel(self.alpha).tolist()
        ]
        if len(alphas) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} target(s).")
        return np.broadcast_to(alphas, n_targets)

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice("solver", self.solver, SOLVER_HINTS)
        X, y, weights = self._check_data(X, y, sample_weight, fitting=True, finite=False)
        _, solution = self._solve(X, y, weights)
        if len(self.coef_) == 1 and y.ndim == 2:  # as scikit-learn's Ridge has it
            self.coef_ = self.coef_[0]
        self.solver_, self.n_iter_ = solution.route, np.ones(y[0].size, dtype=int)
        return self
