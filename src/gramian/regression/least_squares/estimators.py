"""LinearRegression and Ridge."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.parts import Part, Parts
from gramian.core.summary import Summary
from gramian.estimator import certified_fit, check_choice, check_number
from gramian.regression.inference.methods import LinearInference
from gramian.regression.least_squares import (
    Problem,
    Solution,
    check_least_squares,
    check_positive,
    solve_least_squares,
    solve_positive,
)
from gramian.regression.least_squares.exact import ExactProducts
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.leave_one_out import Residuals
from gramian.regression.least_squares.problem import NO_FACTOR, Factorisation
from gramian.regression.least_squares.reduced import Reduced, add_rows, pose, reduce_problem
from gramian.regression.least_squares.sample import Sample
from gramian.regression.least_squares.spectral import spectrum_of
from gramian.regression.least_squares.spectrum import Spectrum
from gramian.regression.linear_model import LinearModel

SOLVER_HINTS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
FEW_PENALTIES = 4  # beyond which one spectrum costs less than a factor for each
TALL = 50  # rows for each column, from which a spectrum costs less than a second Gram matrix


def _worst(solutions: list[Solution]) -> Certificate:
    certificates = (solution.certificate for solution in solutions)
    return max(certificates, key=lambda certificate: (not certificate.ok, certificate.value))


class LeastSquares(MultiOutputMixin, LinearModel):
    """A shell over the least-squares solvers, for a subclass that says what the penalties are."""

    fit_intercept: bool
    positive: bool

    @abstractmethod
    def _alphas(self, n_targets: int) -> Array: ...

    def _pose(self, rows: Parts) -> tuple[Problem, int]:
        check_choice("positive", self.positive, (False, True))
        return pose(rows, check_choice("fit_intercept", self.fit_intercept, (False, True)))

    def _by_penalty(self, problem: Problem) -> list[tuple[Array | slice, Problem]]:
        """One problem for each distinct penalty, with the targets that it covers."""
        alphas = self._alphas(problem.Y.shape[1])
        if len(set(alphas.tolist())) == 1:
            return [(slice(None), problem.with_penalty(float(alphas[0])))]
        groups = ((alphas == alpha, float(alpha)) for alpha in np.unique(alphas))
        return [(group, problem.of_targets(group).with_penalty(a)) for group, a in groups]

    def _solutions(
        self, problem: Problem, spectrum: Spectrum | None
    ) -> Iterator[tuple[Array | slice, Problem, Solution]]:
        """Targets, with their problem and its solution."""
        alphas = self._alphas(problem.Y.shape[1])
        is_mixed = problem.is_dense and alphas.min() < alphas.max()
        if spectrum and is_mixed and (found := spectrum.solve_each(alphas)):
            # The factor suits one penalty only. Without an rss, partial_fit will not build on it.
            yield slice(None), problem, replace(found, rss=np.empty(0))
            return
        for targets, penalised in self._by_penalty(problem):
            route = spectrum.route(targets) if spectrum else None
            solve = solve_positive if self.positive else partial(solve_least_squares, route=route)
            yield targets, penalised, solve(penalised)

    def _solve(self, problem: Problem, *, flat: bool, spectrum: Spectrum | None = None) -> Sample:
        """Set the fitted attributes, with no axis of targets if `flat`."""
        n_targets, solutions = problem.Y.shape[1], []
        coef, intercept = np.empty((n_targets, problem.X.shape[1])), np.empty(n_targets)
        for targets, penalised, solution in self._solutions(problem, spectrum):
            solutions.append(solution)
            coef[targets], intercept[targets] = solution.coef, solution.intercept
            sample = Sample.of(penalised, solution)
        self.coef_, self.intercept_ = (coef[0], intercept[0]) if flat else (coef, intercept)
        if not self.fit_intercept:
            self.intercept_ = 0.0
        self.certificate_ = _worst(solutions)
        return sample

    @serial_blas()
    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The backward error of `coef_` and `intercept_` on these data."""
        problem, _ = self._pose(self._check_rows(X, y, sample_weight, fitting=False, finite=False))
        n_targets, d = problem.Y.shape[1], problem.X.shape[1]
        coef = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        if coef.shape != (n_targets, d):
            raise ValueError(
                f"coef_ has shape {np.shape(self.coef_)}, but the data have {n_targets} "
                f"target(s) and {d} column(s)."
            )
        intercept = np.broadcast_to(np.asarray(self.intercept_, dtype=np.float64), len(coef))
        check = check_positive if self.positive else check_least_squares
        with np.errstate(invalid="ignore", over="ignore"):
            problems = self._by_penalty(problem)
            return _worst([check(problem, coef[t], intercept[t]) for t, problem in problems])


class _Incremental(LeastSquares):
    _sample: Sample
    _products: ExactProducts | None

    def _fit(self, problem: Problem, y_ndim: int) -> None:
        spectrum, penalties = None, set(self._alphas(problem.Y.shape[1]).tolist())
        few = 1 if len(problem.Y) >= TALL * problem.X.shape[1] else FEW_PENALTIES
        if len(penalties) > few and min(penalties) > 0 and problem.is_dense:
            with suppress(ValueError):  # bad cells are named later, and extreme units are solved
                spectrum = spectrum_of(problem)
        self._sample = self._solve(problem, flat=y_ndim == 1, spectrum=spectrum)

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._check_rows(X, y, sample_weight, fitting=True, finite=False)
        problem, y_ndim = self._pose(rows)
        self._fit(reduce_problem(problem) if self.positive else problem, y_ndim)
        self._products = None
        return self

    def _rows_so_far(self) -> Summary:
        coef, sample = np.atleast_2d(self.coef_), self._sample
        whole = len(sample.rss) == len(coef) and sample.fit_intercept == self.fit_intercept
        if summary := sample.merged or (sample.summary(coef) if whole else None):
            return summary
        raise ValueError(
            "partial_fit cannot add to this fit, which kept no summary of its rows. "
            "Give those rows to partial_fit of a new estimator instead."
        )

    @certified_fit
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is the fit to all rows so far, whatever their split and order."""
        first = not self.__sklearn_is_fitted__()
        batch = Part(*self._check_data(X, y, sample_weight, fitting=first, batch=True))
        given, y_ndim = self._pose(batch)
        summary = add_rows(None if first else self._rows_so_far(), batch)
        if first:
            self._products = ExactProducts.of(batch)
        elif self._products:
            self._products = (more := ExactProducts.of(batch)) and self._products + more
        self._fit(Reduced.of(summary, batch.n_columns, given.fit_intercept, self._products), y_ndim)
        return self


class LinearRegression(_Incremental, LinearInference):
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
        count = min(int(self._sample.tally.rows), self.n_features_in_)
        return np.pad(values, (0, count - len(values)))


class Ridge(_Incremental):
    """Ridge regression: minimises Σᵢ weightᵢ (yᵢ − xᵢ·w − b)² + alpha‖w‖².

    Args:
        alpha: The strength of the penalty: a number, or one for each target.
        fit_intercept: Whether to fit b, which is not penalised, or hold it at 0.
        positive: Whether to keep every coefficient at or above 0.
        copy_X, max_iter, tol, solver, random_state: Accepted for scikit-learn's sake. The route
            follows the data's shape and conditioning, and always ends at full precision.

    Attributes:
        coef_, intercept_: w and b, in float64.
        solver_: The route taken: "gram", "row gram", "qr", "active set" or "iterative".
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
        return np.array(alphas * (n_targets // len(alphas)), dtype=np.float64)

    def _fit(self, problem: Problem, y_ndim: int) -> None:
        check_choice("solver", self.solver, SOLVER_HINTS)
        super()._fit(problem, y_ndim)
        if len(self.coef_) == 1 and y_ndim == 2:  # as scikit-learn's Ridge has it
            self.coef_ = self.coef_[0]
        factor = self._sample.factor
        self.solver_ = factor.route if factor else "active set" if self.positive else "iterative"
        self.n_iter_ = np.ones(problem.Y.shape[1], dtype=int)
        if not isinstance(factor, Factor):  # of no further use, and large
            self._sample = replace(self._sample, factor=None)

    @serial_blas()
    def dual_coefficients(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """The a with `coef_` = Xᵀa, one for each row of the data of the fit: (XXᵀ + αI)⁻¹y."""
        X, y, weights = self._check_data(X, y, sample_weight, fitting=False, finite=False)
        problem, _ = self._pose(Part(X, y, weights))
        alphas = self._alphas(problem.Y.shape[1])
        if self.positive or not alphas.all():
            raise ValueError("Dual coefficients need alpha > 0 and positive=False.")
        path = Residuals(spectrum_of(problem), alphas).table(Part(X, y, weights), leave_out=False)
        dual = path.diagonal(axis1=1, axis2=2) / alphas
        return (dual if weights is None else dual * weights[:, None]).reshape(y.shape)
