"""The singular value decomposition A = U diag(s) Vᵀ, from which every ridge penalty is one product.

A is the centred, weighted X. Null directions are left out, and c = Uᵀy for each target.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.moments import Moments, moments, row_gram
from gramian.core.parts import Part
from gramian.core.products import back_project, project
from gramian.core.summary import TRUSTED_CONDITION
from gramian.core.svd import graded_svd
from gramian.core.threads import interruptible
from gramian.regression.least_squares.dual import DualSolver, factor_rows, gram_of_rows
from gramian.regression.least_squares.factor import Factor, factor_by_gram, penalise, reveal_rank
from gramian.regression.least_squares.primal import PrimalSolver
from gramian.regression.least_squares.problem import Problem, norms
from gramian.regression.least_squares.reduced import Reduced, reduce_problem
from gramian.regression.least_squares.solve import Solver
from gramian.regression.least_squares.triangular import GRAM_CONDITION, row_norms

NULL_SHARE = 1e-13  # of the largest eigenvalue of AAᵀ, below which one is only rounding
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

    @property
    def level(self) -> float:
        """The leverage that the intercept gives a row of weight 1."""
        return float(self.problem.fit_intercept / self.problem.weight)

    @property
    def interpolates(self) -> bool:
        return len(self.s) + self.problem.fit_intercept >= self.problem.tally.rows

    def centred_y(self, part: Part, rows: slice | Array) -> Array:
        return part.y[rows].reshape(-1, len(self.rss)) - self.problem.y_mean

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
        low, high = (self.s.min() ** 2, self.s.max() ** 2) if len(self.s) else (1.0, 1.0)
        first, last = math.log(low / 100), math.log(high * 100)
        steps = min(round(6 * (last - first) / math.log(10)), 99)
        middle = np.exp(first + (last - first) / steps * np.arange(steps + 1))
        return np.concatenate([low * FAR_BELOW, middle, high * FAR_ABOVE])


@dataclass(frozen=True, eq=False)
class ColumnSpectrum(Spectrum):
    """`basis` is V / s, so that U = A·basis.

    The few rows [R, Y] have the same products as [A, y], but for those of one target with another.
    `moments` are what they came from, unless that was a QR factorisation.
    """

    basis: Array
    unpenalised: Factor
    R: Array
    Y: Array
    moments: Moments | None

    def coefficients(self, fitted: Array) -> Array:
        return fitted.T @ self.basis.T

    def scores(self, part: Part, rows: slice | Array) -> Array:
        return project(part.X[rows], self.mean, self.basis)

    def _ridge(self, alphas: Array) -> Array:
        """With a Newton step: the basis has the rounding errors of its longest column in each."""
        coef, each = super()._ridge(alphas), np.repeat(alphas, len(self.rss))
        residuals = np.tile(self.Y.T, (len(alphas), 1)) - coef @ self.R.T
        slope = residuals @ self.R - each[:, None] * coef
        return coef + self.coefficients(self.kept(each) * (slope @ self.basis).T)

    def solver(self, problem: Problem) -> Solver:
        factor = None
        if self.moments:
            fresh = replace(self.moments, scatter=self.moments.scatter.copy())
            factor = factor_by_gram(problem, fresh)
        factor = factor or penalise(problem, self.unpenalised, self.R)
        if problem.Y is self.problem.Y:
            return PrimalSolver(problem, factor, self.Y.T @ self.R)
        return PrimalSolver(problem, factor, np.zeros((problem.Y.shape[1], len(self.mean))))


@dataclass(frozen=True, eq=False)
class RowSpectrum(Spectrum):
    """For a wide X, where V would be as large as the data. `Z` is U without the rows' weights."""

    Z: Array
    gram: Array

    def coefficients(self, fitted: Array) -> Array:
        dual = self.Z @ (fitted / self.s[:, None] ** 2)
        return _combine_rows(self.problem, self.mean, dual).T

    def scores(self, part: Part, rows: slice | Array) -> Array:
        return self.Z[rows]

    def solver(self, problem: Problem) -> Solver | None:
        if isinstance(problem, Reduced) or problem.tally.rows < len(self.gram):
            return None
        factor = factor_rows(problem, _centre(problem, self.mean), self.gram.copy())
        return DualSolver(problem, factor) if factor else None


def _centre(problem: Problem, mean: Array) -> Array | None:
    return mean if problem.fit_intercept and not isinstance(problem, Reduced) else None


def _combine_rows(problem: Problem, mean: Array, dual: Array) -> Array:
    weighted = dual if problem.weights is None else problem.weights[:, None] * dual
    return back_project(problem.X, _centre(problem, mean), weighted)


@np.errstate(over="ignore")
def _squares(residuals: Array) -> Array:
    return norms(residuals, axis=0) ** 2


def _orthogonalise(L: Array) -> Array:
    """L times a rotation that makes its columns orthogonal."""
    with np.errstate(all="ignore"):
        # From a few dozen columns, this is twice as quick as the SVD, and it is easily checked.
        if L.shape[1] > 24 and np.isfinite(products := L.T @ L).all():
            turned = L @ interruptible(lambda: np.linalg.eigh(products), 9 * len(L) ** 3)[1]
            unit = turned / row_norms(turned.T)
            if np.abs(unit.T @ unit - np.eye(len(products))).max(initial=0) <= SKEW:
                return turned
    return L @ graded_svd(L)[1].T


def _by_columns(
    problem: Problem, factor: Factor, R: Array, Y: Array, found: Moments | None = None
) -> ColumnSpectrum:
    # However vague a tie, the penalty shares among its columns.
    shared = factor if found else penalise(problem, replace(factor, vagueness=np.inf), R)
    # These coefficients give orthonormal fitted values, and still do once they are rotated.
    basis = _orthogonalise(shared.coefficients(np.eye(factor.rank)).T)
    U = R @ basis
    c = U.T @ Y
    c += U.T @ (Y - U @ c)
    s, rss = 1 / norms(basis, axis=0), _squares(Y - U @ c)
    return ColumnSpectrum(problem, factor.mean, s, c, rss, basis, factor, R, Y, found)


def _by_qr(problem: Reduced) -> ColumnSpectrum:
    return _by_columns(problem, reveal_rank(problem, *problem.triangle()), problem.X, problem.Y)


def _by_gram(problem: Problem) -> ColumnSpectrum | None:
    """From AᵀA, or None if that would not hold every direction to about 12 digits."""
    X, total = problem.X, problem.y_spread
    if not np.all((total > 1e-130) & (total < 1e130)):
        return None
    centre = problem.fit_intercept
    found = moments(X, problem.weights, centre=centre, Y=problem.Y, y_mean=problem.y_mean)
    factor = factor_by_gram(problem, replace(found, scatter=found.scatter.copy()))
    if not factor or row_norms(factor.W).max(initial=0) > TRUSTED_CONDITION:
        return None
    explained = factor.whiten(found.cross)
    coef, rss = factor.coefficients(explained), total**2 - row_norms(explained) ** 2
    if np.any(rss < 1e-5 * (total + row_norms(coef * factor.spread)) ** 2):  # too few digits left
        intercept = problem.y_mean - coef @ factor.mean
        slope, _, rss = problem.gradient(factor.mean, factor.spread, coef, intercept)
        step = factor.whiten(slope)
        explained, rss = explained + step, np.maximum(rss - row_norms(step) ** 2, 0)
    R = np.concatenate([factor.whiten(found.scatter).T, np.zeros((1, X.shape[1]))])
    return _by_columns(problem, factor, R, np.concatenate([explained.T, np.sqrt([rss])]), found)


def _is_null(problem: Problem, mean: Array, Z: Array, chosen: Array) -> bool:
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
    values, U = interruptible(lambda: np.linalg.eigh(K), 9 * n**3)
    real = values > NULL_SHARE * values[-1]
    if values[real][0] * GRAM_CONDITION**2 < values[-1]:
        return None
    root = np.ones((n, 1)) if weights is None else np.sqrt(weights)[:, None]
    Z = np.divide(U, root, out=np.zeros_like(U), where=root > 0)
    if real.sum() < problem.tally.rows - problem.fit_intercept and not _is_null(
        problem, mean, Z, ~real
    ):
        return None
    c = U.T @ (root * Y)
    rss = _squares(c[~real])
    return RowSpectrum(problem, mean, np.sqrt(values[real]), c[real], rss, Z[:, real], K)


def spectrum_of(problem: Problem) -> Spectrum:
    """The spectrum of the problem's data. Its penalty must be 0."""
    n, d = problem.X.shape
    if issparse(problem.X):
        work = f"Factoring a sparse {n:,} × {d:,} matrix"
        require_memory(40.0 * min(n, d) ** 2, work, "Ridge fits it without, one penalty at a time.")
    if isinstance(problem, Reduced):
        quick = _by_rows(problem) if 0 < n < d and problem.tally.rows <= d else None
    else:
        quick = _by_rows(problem) if n <= d else None if problem.is_wide else _by_gram(problem)
    found = quick or _by_qr(reduce_problem(problem))
    for name, sizes in (("X", found.s), ("y", norms(found.c, axis=0))):
        if not np.all((sizes == 0) | ((sizes > 1e-130) & (sizes < 1e130))):
            raise ValueError(f"The spread of {name} is too extreme to square. Change its units.")
    return found
