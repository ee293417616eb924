"""The singular value decomposition A = U diag(s) Vᵀ, from which every ridge penalty is one product.

A is the centred, weighted X. Null directions are left out, and c = Uᵀy for each target.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.moments import row_gram
from gramian.core.parts import Part
from gramian.core.products import back_project, project
from gramian.core.svd import graded_svd
from gramian.core.threads import interruptible
from gramian.regression.least_squares.dual import DualSolver, factor_rows, gram_of_rows
from gramian.regression.least_squares.factor import Factor, penalise, reveal_rank
from gramian.regression.least_squares.primal import PrimalSolver
from gramian.regression.least_squares.problem import Problem, norms
from gramian.regression.least_squares.reduced import Reduced, reduce_problem
from gramian.regression.least_squares.solve import Solver
from gramian.regression.least_squares.triangular import GRAM_CONDITION

NULL_SHARE = 1e-13  # of the largest eigenvalue of AAᵀ, below which one is only rounding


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
    def scores(self, part: Part, rows: slice) -> Array:
        """Those rows of U, without their weights."""

    @abstractmethod
    def solver(self, problem: Problem) -> Solver | None:
        """A route to the exact solution at one penalty, which reuses the work done here."""

    def kept(self, alphas: Array) -> Array:
        """s² / (s² + α): the share of each direction (row) that each penalty (column) keeps."""
        return 1 / (1 + (np.sqrt(alphas) / self.s[:, None]) ** 2)

    def lost(self, alphas: Array) -> Array:
        """1 − `kept`, without the subtraction."""
        with np.errstate(divide="ignore"):
            return 1 / (1 + (self.s[:, None] / np.sqrt(alphas)) ** 2)

    def path(self, alphas: Array) -> tuple[Array, Array]:
        """Ridge coefficients (penalties × targets × columns) and intercepts."""
        fitted = self.kept(alphas)[:, :, None] * self.c[:, None, :]
        coef = self.coefficients(fitted.reshape(len(self.s), len(alphas) * len(self.rss)))
        coef = coef.reshape(len(alphas), len(self.rss), len(self.mean))
        return coef, self.problem.y_mean - coef @ self.mean

    def grid(self) -> Array:
        """Penalties from none to speak of up to one that leaves nothing, close where they bite."""
        low, high = (self.s.min() ** 2, self.s.max() ** 2) if len(self.s) else (1.0, 1.0)
        decades = np.log10(high) - np.log10(low) + 4
        middle = np.geomspace(low / 100, high * 100, min(int(6 * decades + 0.5) + 1, 100))
        below, above = np.array([-12, -9, -7, -6, -5, -4, -3]), np.array([3, 4, 6])
        return np.r_[low * 10.0**below, middle, high * 10.0**above]


@dataclass(frozen=True, eq=False)
class ColumnSpectrum(Spectrum):
    """`basis` is V / s, so that U = A·basis."""

    basis: Array
    unpenalised: Factor

    def coefficients(self, fitted: Array) -> Array:
        return fitted.T @ self.basis.T

    def scores(self, part: Part, rows: slice) -> Array:
        return project(part.X[rows], self.mean, self.basis)

    def solver(self, problem: Problem) -> Solver:
        factor = penalise(problem, self.unpenalised, problem.X)
        return PrimalSolver(problem, factor, problem.Y.T @ problem.X)


@dataclass(frozen=True, eq=False)
class RowSpectrum(Spectrum):
    """For a wide X, where V would be as large as the data. `Z` is U without the rows' weights."""

    Z: Array
    gram: Array

    def coefficients(self, fitted: Array) -> Array:
        dual = self.Z @ (fitted / self.s[:, None] ** 2)
        return _combine_rows(self.problem, self.mean, dual).T

    def scores(self, part: Part, rows: slice) -> Array:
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


def _by_columns(problem: Reduced) -> ColumnSpectrum:
    revealed = reveal_rank(problem, *problem.triangle())
    factor = penalise(problem, revealed, problem.X)
    # A·L has orthonormal columns, so the singular values of L are the reciprocals of A's.
    L = factor.coefficients(np.eye(factor.rank))
    reciprocals, rotation = graded_svd(L.T)
    basis = L.T @ rotation.T
    U = problem.X @ basis
    c = U.T @ problem.Y
    c += U.T @ (problem.Y - U @ c)
    rss = _squares(problem.Y - U @ c)
    return ColumnSpectrum(problem, factor.mean, 1 / reciprocals, c, rss, basis, revealed)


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
    on_rows = 0 < n < d and not (isinstance(problem, Reduced) and problem.tally.rows > d)
    found = (on_rows and _by_rows(problem)) or _by_columns(reduce_problem(problem))
    for name, sizes in (("X", found.s), ("y", norms(found.c, axis=0))):
        if not np.all((sizes == 0) | ((sizes > 1e-130) & (sizes < 1e130))):
            raise ValueError(f"The spread of {name} is too extreme to square. Change its units.")
    return found
