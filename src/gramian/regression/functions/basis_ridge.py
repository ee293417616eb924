"""Least squares in a basis, with a penalty on the norm of the function itself."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.memory import require_memory
from gramian.core.threads import interruptible
from gramian.estimator import certified_fit, check_features, check_number
from gramian.hilbert import L2, Additive, Basis, BSplines, Expansion, Roughness, Space, Span, Tensor
from gramian.linalg.scaling import lengths, nonzero
from gramian.regression.functions.features import rounding_error
from gramian.regression.functions.shell import PenalisedRegressor, Rows
from gramian.regression.functions.strength import choose_for_basis
from gramian.regression.least_squares import Problem, Solution, solve_least_squares

TOLERANCE = 1e-6
PIECES, FEWEST_PIECES, FUNCTIONS = 40, 3, 240  # of the default splines: for a column, and in all
# With slopes free, a column that is nearly all zeros would pass through its few other rows.
DEFAULT_SPACE = Roughness(relative=True, tension=30.0)
ADVICE = (
    "The basis is too near dependent for float64, or the coefficients are not the solution. Use an "
    "orthogonal basis of the same space (Legendre for Monomials), fewer functions or more alpha. "
    "If the penalty dwarfs the data, lower alpha or use Roughness(relative=True)."
)


def default_basis(X: Array) -> Basis:
    """A cubic spline in each column, with knots spread evenly over its distinct values.

    The ends are level, since the slope at the last few rows says little of a value far beyond.
    """
    pieces = int(np.clip(FUNCTIONS // X.shape[1], FEWEST_PIECES, PIECES))
    axes: list[Basis] = []
    for column in X.T:
        distinct = np.unique(column)
        basis: Basis
        if len(distinct) == 1:
            ends = [distinct[0], distinct[0] + max(1.0, abs(distinct[0]))]
            basis = BSplines(ends, 2, level_ends=True)
        else:
            places = np.linspace(0, len(distinct) - 1, pieces + 1).round().astype(int)
            knots = distinct[places]
            # Knots that all but coincide add nothing, save a huge penalty that float64 blurs.
            apart = np.diff(knots, prepend=-np.inf) > 1e-5 * (knots[-1] - knots[0])
            basis = BSplines(np.r_[knots[apart][:-1], knots[-1]], level_ends=True)
        axes.append(basis[1:] if axes else basis)  # one constant is enough
    return Additive(*axes) if len(axes) > 1 else axes[0]


def _dependence(basis: Basis, space: Space) -> float:
    """How much larger than their sum the terms θⱼψⱼ can be, in L²."""
    if isinstance(basis, Additive | Tensor):
        each = [_dependence(axis, space) for axis in basis.axes]
        return float(np.prod(each) if isinstance(basis, Tensor) else max(each))
    if isinstance(getattr(basis, "basis", basis), BSplines):
        return 1.0  # their condition does not depend on the knots
    B = L2(space.interval).root(basis)
    values = interruptible(lambda: np.linalg.svdvals(B / nonzero(lengths(B))), B.size * len(basis))
    return float(values[0] / values[-1]) if len(values) == len(basis) and values[-1] else np.inf


class BasisRidge(PenalisedRegressor):
    """Minimise Σ wᵢ(yᵢ − f(xᵢ))² + alpha·‖f‖² over f = Σθⱼψⱼ, so that θ = (ΨᵀΨ + αG)⁻¹Ψᵀy.

    The penalty is on f and not on θ, so two bases of one space give the same function.

    Args:
        basis: A `gramian.hilbert` basis with a variable for each column of X, or a list of
            functions. By default, a sum of one cubic spline for each column, level beyond its rows.
        space: The `gramian.hilbert` space whose norm is the penalty. By default L², or
            `Roughness(relative=True, tension=30)` for the default basis.
        alpha: A number, or "loo" for the best by leave-one-out.
        alphas: The candidates for "loo"; by default they span all that make a difference.

    Attributes:
        basis_, space_, alpha_: Those used. After "loo", `loo_errors_` has the mean squared error
            for each of `alphas_`.
        coef_: θ, with a row for each target if there are several.
        norm_: ‖f‖.
        certificate_: An estimate of the error in f, relative to y.
    """

    def __init__(
        self,
        basis: Any = None,
        *,
        space: Space | None = None,
        alpha: Any = "loo",
        alphas: Any = None,
    ) -> None:
        self.basis = basis
        self.space = space
        self.alpha = alpha
        self.alphas = alphas

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._rows(X, y, sample_weight, fitting=True)
        self.basis_, self.space_ = self._settle(rows.X)
        A, n = self._stack(rows), len(rows.Y)
        if self._chooses_alpha():
            choice = choose_for_basis(A[:n], A[n:], rows.Y, rows.weights, self._candidates())
            self.alpha_ = self._adopt(choice)
        else:
            self.alpha_ = check_number("alpha", self.alpha, at_least=0)
        problem = self._problem(A, rows)
        found = solve_least_squares(problem)
        self.coef_ = rows.as_given(found.coef.T).T
        self.norm_ = rows.as_given(lengths(A[n:] @ found.coef.T))
        self.certificate_ = self._certify(problem, found, found.coef, n)
        return self

    @property
    def function_(self) -> Expansion | list[Expansion]:
        """f, which can be called and differentiated; a list of them for several targets."""
        theta = self.coef_
        return self.basis_ @ theta if theta.ndim == 1 else [self.basis_ @ row for row in theta]

    def predict(self, X: Any) -> Array:
        X = check_features(self, X, fitting=False)
        with serial_blas():
            return self.basis_.evaluate(self._points(X), self.coef_.T, 0)

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The distance of `coef_` from a fresh solution, and what rounding leaves uncertain."""
        rows = self._rows(X, y, sample_weight, fitting=False)
        with serial_blas():
            problem = self._problem(self._stack(rows), rows)
            found = solve_least_squares(problem)
            return self._certify(problem, found, np.atleast_2d(self.coef_), len(rows.Y))

    def _settle(self, X: Array) -> tuple[Basis, Space]:
        if not isinstance(self.space, Space | None):
            raise TypeError(
                "space must be L2, Sobolev or Roughness. For a kernel, use KernelRidge."
            )
        if self.basis is None:
            return default_basis(X), self.space or DEFAULT_SPACE
        basis = self.basis if isinstance(self.basis, Basis) else Span(self.basis)
        if basis.n_variables != X.shape[1]:
            raise ValueError(
                f"The basis has {basis.n_variables} variable(s), but X has {X.shape[1]} columns. "
                "Combine one basis for each column with Tensor or Additive."
            )
        space = self.space or L2()
        if basis.n_variables == 1 and basis.interval is None and space.interval is None:
            space = replace(space, interval=(X.min(), X.max()))
        return basis, space

    def _points(self, X: Array) -> Array:
        return X if self.basis_.n_variables > 1 else X[:, 0]

    def _stack(self, rows: Rows) -> Array:
        """Ψ above a root B of G. Least squares on the two never squares their conditioning."""
        n, m = len(rows.Y), len(self.basis_)
        work = f"Fitting {m:,} functions to {n:,} rows"
        require_memory(8.0 * m * (2 * n + 12 * m), work, "Use fewer functions, or KernelRidge.")
        with np.errstate(all="ignore"):
            Psi = self.basis_(self._points(rows.X))
        require_finite(Psi, "to the fit, the matrix of basis values,")
        return np.vstack([Psi, self.space_.root(self.basis_)])

    def _problem(self, A: Array, rows: Rows) -> Problem:
        extra = len(A) - len(rows.Y)
        weights = np.r_[rows.weights, np.full(extra, self.alpha_)]
        return Problem(A, np.pad(rows.Y, ((0, extra), (0, 0))), weights, 0.0, False)

    def _certify(self, problem: Problem, found: Solution, coef: Array, n: int) -> Certificate:
        """For a problem whose first n rows are the data."""
        A, weights, size = problem.X, problem.weights, nonzero(problem.y_size)
        assert weights is not None
        condition = found.certificate.details["condition number"]
        dependence = _dependence(self.basis_, self.space_)
        error = rounding_error(problem, found)
        if found.factor is not None and found.factor.rank < A.shape[1]:
            # What was dropped may be a function that the rows see, drowned by the penalty's size.
            seen, penalty = map(np.linalg.norm, np.split(np.sqrt(weights)[:, None] * A, [n]))
            error += EPS * size * penalty / (seen or 1)
        if coef is not found.coef:
            error += lengths(np.sqrt(weights)[:, None] * (A @ (coef - found.coef).T))
        value = np.max([*(error / size), EPS * dependence, 0 if found.certificate.ok else np.inf])
        details = {"condition number": condition, "condition of the basis": dependence}
        return Certificate("estimated relative error", value, TOLERANCE, ADVICE, details)
