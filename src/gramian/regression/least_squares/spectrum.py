"""The singular value decomposition A = U diag(s) Vᵀ, from which every ridge penalty is one product.

A is the centred, weighted X. Null directions are left out, and c = Uᵀy for each target.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.moments import FAR_SHIFT, moments, row_gram
from gramian.core.parts import Part
from gramian.core.products import back_project, project
from gramian.core.summary import TRUSTED_CONDITION
from gramian.core.svd import PLAIN_CONDITION, graded_svd
from gramian.core.threads import interruptible
from gramian.regression.least_squares.dual import DualSolver, RowFactor, gram_of_rows
from gramian.regression.least_squares.factor import Factor, factor_by_gram, penalise, reveal_rank
from gramian.regression.least_squares.primal import PrimalSolver
from gramian.regression.least_squares.problem import Problem, Solution, norms, ratio
from gramian.regression.least_squares.reduced import Reduced, reduce_problem
from gramian.regression.least_squares.solve import Route, Solver
from gramian.regression.least_squares.triangular import GRAM_CONDITION, invert

ALL = slice(None)
NULL_SHARE = 1e-13  # of the largest eigenvalue of AAᵀ, below which one is only rounding
FRAGILE = 1e6  # the condition number from which a factor's rounding shows in single rows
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
        return _combine_rows(self.problem, self.mean, dual).T

    def scores(self, part: Part, rows: slice | Array) -> Array:
        return self.Z[rows]

    def _ridge(self, alphas: Array) -> Array:
        """With a Newton step, if squaring has cost the weak directions more than four digits."""
        coef, problem = super()._ridge(alphas), self.problem
        if self.condition() <= TRUSTED_CONDITION:
            return coef
        kept = self.kept(np.repeat(alphas, len(self.rss)))
        fitted = project(problem.X, _centre(problem, self.mean), coef.T)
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
        W, mean = self.Z / np.hypot(self.s, math.sqrt(problem.alpha)), _centre(problem, self.mean)
        factor = RowFactor(mean, np.arange(n), scale, W, 0.0, size, condition, offsets)
        return DualSolver(problem, factor)


def _centre(problem: Problem, mean: Array) -> Array | None:
    return mean if problem.fit_intercept and not isinstance(problem, Reduced) else None


def _combine_rows(problem: Problem, mean: Array, dual: Array) -> Array:
    weighted = dual if problem.weights is None else problem.weights[:, None] * dual
    return back_project(problem.X, _centre(problem, mean), weighted)


@np.errstate(over="ignore")
def _squares(residuals: Array) -> Array:
    return norms(residuals, axis=0) ** 2


def _eigh(M: Array) -> tuple[Array, Array]:
    if len(M) > 600:  # SciPy's call is the quicker, but need not let Ctrl-C be heard
        return interruptible(lambda: np.linalg.eigh(M))
    values, vectors, failed = lapack.dsyevd(M.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return values, vectors


def _is_orthogonal(L: Array) -> bool:
    unit = L / norms(L, axis=0)
    return bool(np.abs(unit.T @ unit - np.eye(L.shape[1])).max(initial=0) <= SKEW)


@np.errstate(all="ignore")
def _orthogonalise(L: Array) -> Array:
    """L times a rotation that makes its columns orthogonal."""
    if 0 < (products := L.T @ L).trace() < np.inf:  # an eigensolver is twice as quick
        values, Q = _eigh(products)
        turned = L @ Q  # it often does better than it is sure to
        if values[-1] <= PLAIN_CONDITION * values[0] or _is_orthogonal(turned):
            return turned
    for _ in range(3):  # a turn leaves the rounding of the longest column in the shortest
        if _is_orthogonal(L := L @ graded_svd(L)[1].T):
            break
    return L


def _basis(factor: Factor) -> tuple[Array, Array]:
    """V / s and s. The factor's coefficients give orthonormal fitted values, however rotated."""
    basis = _orthogonalise(factor.ties.lift(factor.W.T / factor.scale).T)
    return basis, 1 / norms(basis, axis=0)


def _by_qr(problem: Reduced, penalised: bool) -> ColumnSpectrum:
    R, Y = problem.X, problem.Y
    factor = reveal_rank(replace(problem, alpha=float(penalised)), *problem.triangle())
    # However vague a tie, the penalty shares among its columns.
    basis, s = _basis(penalise(problem, replace(factor, vagueness=np.inf), R))
    U = R @ basis
    if factor.condition > FRAGILE:
        order = np.argsort(-s)  # rounding has tilted weak directions towards strong ones
        U, T = interruptible(lambda: np.linalg.qr(U[:, order]), 4 * U.size * len(s))
        basis = basis[:, order] @ invert(T)[0]
        s = 1 / norms(basis, axis=0)
    c = U.T @ Y
    c += U.T @ (Y - U @ c)
    return ColumnSpectrum(problem, factor.mean, s, c, _squares(Y - U @ c), basis, factor, R, Y)


def _by_gram(problem: Problem) -> ColumnSpectrum | None:
    """From AᵀA, or None if that would not hold every direction to about 12 digits."""
    X, total, centre = problem.X, problem.y_spread, problem.fit_intercept
    if not (total.all() and _can_square(total)):
        return None
    found = moments(X, problem.weights, centre=centre, Y=problem.Y, y_mean=problem.y_mean)
    G, factor = found.scatter.copy(), factor_by_gram(problem, found)
    if not factor or any(np.vecdot(factor.W, factor.W) > TRUSTED_CONDITION**2):
        return None
    if len(factor.ties.tied) and X.dtype != np.float64:  # such ties may not bind under a penalty
        return None
    basis, s = _basis(factor)
    if len(factor.ties.tied) and any(norms(basis) * factor.spread > TRUSTED_CONDITION):
        return None  # sharing leans on the small difference of two large columns
    c = basis.T @ found.cross.T
    coef, rss = c.T @ basis.T, total**2 - np.vecdot(c.T, c.T)
    if any(rss < 1e-5 * (total**2 + ((coef * factor.spread) ** 2).sum(axis=1))):  # it cancelled
        intercept = problem.y_mean - coef @ factor.mean
        slope, _, rss = problem.gradient(factor.mean, factor.spread, coef, intercept)
        step = slope @ basis
        c, rss = c + step.T, np.maximum(rss - np.vecdot(step, step), 0)
    return ColumnSpectrum(problem, factor.mean, s, c, rss, basis, factor, basis.T @ G, c)


def _can_square(sizes: Array) -> bool:
    return all(size == 0 or 1e-130 < size < 1e130 for size in sizes.tolist())


def _is_null(problem: Problem, mean: Array, Z: Array, chosen: slice) -> bool:
    """Ask each column, since beside a huge one all that the others hold would look null."""
    probes = np.random.default_rng(0).normal(size=(len(Z), 4))
    images = _combine_rows(problem, mean, np.c_[Z[:, chosen] @ probes[chosen], Z @ probes])
    null, every = np.abs(images).reshape(len(mean), 2, 4).max(axis=2).T
    floor = 100 * problem.noise[0] * np.sqrt(problem.weight) * np.abs(mean)
    return bool(np.all(null <= 1e-6 * every + floor))


def _by_rows(problem: Problem) -> RowSpectrum | None:
    """From AAᵀ, or None if that cannot tell weak directions from null ones."""
    X, weights, (n, d) = problem.X, problem.weights, problem.X.shape
    if isinstance(problem, Reduced):
        mean, Y, K = problem.means[0], problem.Y, row_gram(X, None)
    else:
        (centre, K), Y = gram_of_rows(problem), problem.Y - problem.y_mean
        mean = np.zeros(d) if centre is None else centre
    if not 1e-280 < K.trace() < np.inf:
        return None
    values, U = _eigh(K)
    nulls = int(np.searchsorted(values, NULL_SHARE * values[-1], "right"))
    deficient = n - nulls < problem.tally.rows - problem.fit_intercept
    # Null directions hold residuals, which rounding lets into the weak ones.
    if values[nulls] * (GRAM_CONDITION / (10 if deficient else 1)) ** 2 < values[-1]:
        return None
    root = np.ones((n, 1)) if weights is None else np.sqrt(weights)[:, None]
    if problem.fit_intercept and not isinstance(problem, Reduced):
        U -= (U.T @ root / problem.weight * root.T).T  # rounding tilts weak directions towards ones
    Z = U if weights is None else np.divide(U, root, out=np.zeros_like(U), where=root > 0)
    if deficient and not _is_null(problem, mean, Z, slice(nulls)):
        return None
    c = U.T @ (root * Y)
    s, rss = np.sqrt(values[nulls:]), _squares(c[: nulls if deficient else 0])
    found = RowSpectrum(problem, mean, s, c[nulls:], rss, Z[:, nulls:])
    if not deficient:
        return found
    # Rounding lets some of the fit leak into the null directions, so they are shown the residuals.
    fitted = project(X, _centre(problem, mean), found.coefficients(found.c).T)
    return replace(found, rss=_squares(U[:, :nulls].T @ (root * (Y - fitted))))


def spectrum_of(problem: Problem, *, penalised: bool = True) -> Spectrum:
    """The spectrum of the problem's data, whose own penalty must be 0.

    Unless all its uses are `penalised`, directions within the rounding of float32 data are null.
    """
    n, d = problem.X.shape
    if issparse(problem.X):
        work = f"Factoring a sparse {n:,} × {d:,} matrix"
        require_memory(40.0 * min(n, d) ** 2, work, "Ridge fits it without, one penalty at a time.")
    quick: Spectrum | None
    if isinstance(problem, Reduced):
        quick = _by_rows(problem) if 0 < n < d and problem.tally.rows <= d else None
    else:
        quick = _by_rows(problem) if n <= d else None if problem.is_wide else _by_gram(problem)
    found = quick or _by_qr(reduce_problem(problem), penalised)
    for name, sizes in (("X", found.s), ("y", norms(found.c, axis=0))):
        if not _can_square(sizes):
            raise ValueError(f"The spread of {name} is too extreme to square. Change its units.")
    return found
