"""The singular value decomposition A = U diag(s) Vᵀ, from which every ridge penalty is one product.

A is the centred, weighted X. Null directions are left out, and c = Uᵀy for each target.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import blas

from gramian.core.arrays import Array
from gramian.core.moments import FAR_SHIFT
from gramian.core.parts import Part
from gramian.core.products import back_project, project
from gramian.core.summary import TRUSTED_CONDITION
from gramian.core.svd import PLAIN_CONDITION
from gramian.regression.least_squares.dual import DualSolver, RowFactor
from gramian.regression.least_squares.factor import Factor, penalise
from gramian.regression.least_squares.primal import PrimalSolver
from gramian.regression.least_squares.problem import Problem, Solution, ratio
from gramian.regression.least_squares.reduced import Reduced
from gramian.regression.least_squares.solve import Route, Solver

ALL = slice(None)
SKEW = 1e-9  # the largest cosine between two directions that count as orthogonal
FAR_BELOW, FAR_ABOVE = 10.0 ** np.array([-12, -9, -7, -6, -5, -4, -3]), np.array([1e3, 1e4, 1e6])


@dataclass(frozen=True, eq=False)
class Spectrum(ABC):
    """`rss` is what least squares leaves of each target."""

    problem: Problem
    mean: Array
    s: Array
    c: Array
    rss: Array

    @abstractmethod
    def coefficients(self, fitted: Array) -> Array:
        """For each column f of `fitted`, a row w of least norm with Aw = Uf."""

    @abstractmethod
    def scores(self, part: Part, rows: slice | Array) -> Array:
        """Those rows of U, without their weights."""

    @abstractmethod
    def solver(self, problem: Problem) -> Solver | None:
        """A route to the exact solution at one penalty, which reuses the work done here."""

    def route(self, targets: Array | slice) -> Route:
        """`solver`, for problems that have only these of the targets."""
        return self.solver

    def solve_each(self, alphas: Array) -> Solution | None:
        """All targets at once, each at its own penalty, or None if they must be solved apart."""
        return None

    @property
    def level(self) -> float:
        """The leverage that the intercept gives a row of weight 1."""
        return float(self.problem.fit_intercept / self.problem.weight)

    @property
    def interpolates(self) -> bool:
        return len(self.s) + self.problem.fit_intercept >= self.problem.tally.rows

    def centred_y(self, part: Part, rows: slice | Array) -> Array:
        return part.y[rows].reshape(-1, len(self.rss)) - self.problem.y_mean

    def condition(self, alpha: float = 0.0) -> float:
        """Of A with the penalty, on the directions that the data see."""
        sizes, root = self.s.tolist() or [1.0], math.sqrt(alpha)
        return math.hypot(max(sizes), root) / math.hypot(min(sizes), root)

    def kept(self, alphas: Array) -> Array:
        """s² / (s² + α): the share of each direction (row) that each penalty (column) keeps."""
        return 1 / (1 + (np.sqrt(alphas) / self.s[:, None]) ** 2)

    def lost(self, alphas: Array) -> Array:
        """1 − `kept`, without the subtraction."""
        with np.errstate(divide="ignore"):
            return 1 / (1 + (self.s[:, None] / np.sqrt(alphas)) ** 2)

    def _ridge(self, alphas: Array) -> Array:
        """Coefficients, with a row for each penalty and target."""
        fitted = self.kept(alphas)[:, :, None] * self.c[:, None, :]
        return self.coefficients(fitted.reshape(len(self.s), len(alphas) * len(self.rss)))

    def path(self, alphas: Array) -> tuple[Array, Array]:
        """Ridge coefficients (penalties × targets × columns) and intercepts."""
        coef = self._ridge(alphas).reshape(len(alphas), len(self.rss), len(self.mean))
        return coef, self.problem.y_mean - coef @ self.mean

    def grid(self) -> Array:
        """Penalties from none to speak of up to one that leaves nothing, close where they bite."""
        low, high = min(sizes := self.s.tolist() or [1.0]) ** 2, max(sizes) ** 2
        first, last = math.log(low / 100), math.log(high * 100)
        steps = min(round(6 * (last - first) / math.log(10)), 99)
        middle = np.exp(first + (last - first) / steps * np.arange(steps + 1))
        return np.concatenate([low * FAR_BELOW, middle, high * FAR_ABOVE])


@dataclass(frozen=True, eq=False)
class ColumnSpectrum(Spectrum):
    """`basis` is V / s, so that U = A·basis.

    The few rows [R, Y] have the same products with the columns as [A, y].
    """

    basis: Array
    unpenalised: Factor
    R: Array
    Y: Array

    @cached_property
    def shift(self) -> Array:
        """The means that would cost digits if they were not taken out before a product."""
        far = (
            math.sqrt(self.problem.weight) * np.abs(self.mean) > FAR_SHIFT * self.unpenalised.spread
        )
        return np.where(far & (self.unpenalised.spread > 0), self.mean, 0.0)

    def fitted(self, X: Any, V: Array) -> Array:
        """(X − mean) V."""
        out = project(X, self.shift if self.shift.any() else None, V)
        out -= (self.mean - self.shift) @ V
        return out

    def coefficients(self, fitted: Array) -> Array:
        return fitted.T @ self.basis.T

    def scores(self, part: Part, rows: slice | Array) -> Array:
        return self.fitted(part.X[rows], self.basis)

    def _ridge(self, alphas: Array) -> Array:
        """With a Newton step: the basis has the rounding errors of its longest column in each."""
        each, ties = np.repeat(alphas, len(self.rss)), self.unpenalised.ties
        coef = super()._ridge(alphas)
        residuals = np.tile(self.Y.T, (len(alphas), 1)) - coef @ self.R.T
        slope = residuals @ self.R - each[:, None] * coef
        coef += self.coefficients(self.kept(each) * (slope @ self.basis).T)
        return ties.lift(ties.reduce(coef))  # the step is blind along ties

    def route(self, targets: Array | slice) -> Route:
        return partial(self.solver, targets=targets)

    def solve_each(self, alphas: Array) -> Solution | None:
        least = float(alphas.min())
        if not least or self.unpenalised.route != "gram" or self.condition() > PLAIN_CONDITION:
            return None
        damping = np.hypot(self.s, math.sqrt(least)) / np.hypot(self.s, np.sqrt(alphas)[:, None])
        return self.solver(self.problem.with_penalty(least)).solve_each(alphas, damping)

    def solver(self, problem: Problem, targets: Array | slice = ALL) -> PrimalSolver:
        factor, alpha = self.unpenalised, problem.alpha
        if alpha and self.condition() <= PLAIN_CONDITION:
            # The basis whitens the penalised problem too, but for the length of each column.
            kept = self.s / np.hypot(self.s, math.sqrt(alpha))
            W = (factor.ties.reduce(self.basis.T) * factor.scale).T * kept
            condition = min(factor.condition, self.condition(alpha))
            factor = replace(
                factor, W=W, condition=condition, contraction=factor.contraction + SKEW
            )
        else:
            factor = penalise(problem, factor, self.R)
        units = ratio(problem.y_spread, self.problem.y_spread[targets])
        return PrimalSolver(problem, factor, (self.Y[:, targets] * units).T @ self.R)


@dataclass(frozen=True, eq=False)
class RowSpectrum(Spectrum):
    """For a wide X, where V would be as large as the data. `Z` is U without the rows' weights."""

    Z: Array

    def coefficients(self, fitted: Array) -> Array:
        dual = self.Z @ (fitted / self.s[:, None] ** 2)
        return combine_rows(self.problem, self.mean, dual).T

    def scores(self, part: Part, rows: slice | Array) -> Array:
        return self.Z[rows]

    def _ridge(self, alphas: Array) -> Array:
        """With a Newton step, if squaring has cost the weak directions more than four digits."""
        coef, problem = super()._ridge(alphas), self.problem
        if self.condition() <= TRUSTED_CONDITION:
            return coef
        kept = self.kept(np.repeat(alphas, len(self.rss)))
        fitted = project(problem.X, centre_of(problem, self.mean), coef.T)
        reached = self.Z.T * (1 if problem.weights is None else problem.weights) @ fitted
        return coef + self.coefficients(kept * (kept * np.tile(self.c, len(alphas)) - reached))

    def solver(self, problem: Problem) -> Solver | None:
        n, size = len(self.Z), math.sqrt(self.s @ self.s)
        if isinstance(problem, Reduced) or len(self.s) + problem.fit_intercept < n:
            return None
        offsets = 1 + blas.dnrm2(self.mean) * math.sqrt(problem.weight) / size
        if (condition := self.condition(problem.alpha)) * offsets * problem.rounding > 1e-3:
            return None
        scale = np.ones(n) if problem.weights is None else problem.weights**-0.5
        W, mean = self.Z / np.hypot(self.s, math.sqrt(problem.alpha)), centre_of(problem, self.mean)
        factor = RowFactor(mean, np.arange(n), scale, W, 0.0, size, condition, offsets)
        return DualSolver(problem, factor)


def centre_of(problem: Problem, mean: Array) -> Array | None:
    return mean if problem.fit_intercept and not isinstance(problem, Reduced) else None


def combine_rows(problem: Problem, mean: Array, dual: Array) -> Array:
    weighted = dual if problem.weights is None else problem.weights[:, None] * dual
    return back_project(problem.X, centre_of(problem, mean), weighted)
