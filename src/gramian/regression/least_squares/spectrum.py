"""The singular value decomposition A = U diag(s) Vᵀ, from which every ridge penalty is one product.

A is the centred, weighted X. Null directions are left out, and c = Uᵀy for each target.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.core.memory import require_memory
from gramian.core.moments import row_gram
from gramian.core.parts import Part
from gramian.core.products import back_project, column_means, project
from gramian.core.svd import graded_svd
from gramian.core.threads import interruptible
from gramian.regression.least_squares.factor import factor_by_qr
from gramian.regression.least_squares.problem import Problem, norms
from gramian.regression.least_squares.reduced import Reduced, reduce_problem
from gramian.regression.least_squares.ties import Ties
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
    ties: Ties

    def coefficients(self, fitted: Array) -> Array:
        return fitted.T @ self.basis.T

    def scores(self, part: Part, rows: slice) -> Array:
        return project(part.X[rows], self.mean, self.basis)


@dataclass(frozen=True, eq=False)
class RowSpectrum(Spectrum):
    """For a wide X, where V would be as large as the data. `Z` is U without the rows' weights."""

    Z: Array

    def coefficients(self, fitted: Array) -> Array:
        dual = self.Z @ (fitted / self.s[:, None] ** 2)
        return _combine_rows(self.problem, self.mean, dual).T

    def scores(self, part: Part, rows: slice) -> Array:
        return self.Z[rows]


def _centre(problem: Problem, mean: Array) -> Array | None:
    return mean if problem.fit_intercept and not isinstance(problem, Reduced) else None


def _combine_rows(problem: Problem, mean: Array, dual: Array) -> Array:
    weighted = dual if problem.weights is None else problem.weights[:, None] * dual
    return back_project(problem.X, _centre(problem, mean), weighted)


def _by_columns(problem: Reduced) -> ColumnSpectrum:
    factor = factor_by_qr(problem)
    # A·L has orthonormal columns, so the singular values of L are the reciprocals of A's.
    L = factor.coefficients(np.eye(factor.rank))
    reciprocals, rotation = graded_svd(L.T)
    basis = L.T @ rotation.T
    U = problem.X @ basis
    c = U.T @ problem.Y
    c += U.T @ (problem.Y - U @ c)
    rss = norms(problem.Y - U @ c, axis=0) ** 2
    return ColumnSpectrum(problem, factor.mean, 1 / reciprocals, c, rss, basis, factor.ties)


def _by_rows(problem: Problem) -> RowSpectrum | None:
    """From AAᵀ, or None if that cannot tell weak directions from null ones."""
    X, weights, (n, d) = problem.X, problem.weights, problem.X.shape
    if isinstance(problem, Reduced):
        mean, Y = problem.means[0], problem.Y
    else:
        require_finite(X)
        mean = column_means(X, weights) if problem.fit_intercept else np.zeros(d)
        Y = problem.Y - problem.y_mean
    K = row_gram(X, _centre(problem, mean), weights)
    if not 1e-280 < K.trace() < np.inf:
        return None
    values, U = interruptible(lambda: np.linalg.eigh(K), 9 * n**3)
    real = values > NULL_SHARE * values[-1]
    if values[real][0] * GRAM_CONDITION**2 < values[-1]:
        return None
    root = np.ones((n, 1)) if weights is None else np.sqrt(weights)[:, None]
    Z = np.divide(U, root, out=np.zeros_like(U), where=root > 0)
    # Beside one huge column, all that the others hold would look null.
    probes = np.random.default_rng(0).normal(size=(n, 4))
    null, every = Z[:, ~real] @ probes[~real], Z @ probes
    seen = np.abs(_combine_rows(problem, mean, np.c_[null, every])).reshape(d, 2, 4).max(axis=2)
    floor = 100 * problem.noise[0] * np.sqrt(problem.weight) * np.abs(mean)
    if np.any(seen[:, 0] > 1e-6 * seen[:, 1] + floor):
        return None
    c = U.T @ (root * Y)
    rss = norms(c[~real], axis=0) ** 2
    return RowSpectrum(problem, mean, np.sqrt(values[real]), c[real], rss, Z[:, real])


def spectrum_of(problem: Problem) -> Spectrum:
    """The spectrum of the problem's data. Its penalty must be 0."""
    n, d = problem.X.shape
    if issparse(problem.X):
        work = f"Factoring a sparse {n:,} × {d:,} matrix"
        require_memory(40.0 * min(n, d) ** 2, work, "Ridge fits it without, one penalty at a time.")
    on_rows = 0 < n < d and not (isinstance(problem, Reduced) and problem.tally.rows > d)
    return (on_rows and _by_rows(problem)) or _by_columns(reduce_problem(problem))
