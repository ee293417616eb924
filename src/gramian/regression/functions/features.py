"""Kernel ridge as least squares on the kernel's features, since K squares their conditioning."""

import math
from typing import Any

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.cholesky import Triangle, runs
from gramian.core.memory import fits_in_memory
from gramian.core.moments import triangular_factor
from gramian.core.products import column_means, project
from gramian.core.threads import interruptible
from gramian.kernels import Kernel, Linear, Polynomial
from gramian.kernels.sparse import as_dense
from gramian.linalg.scaling import lengths
from gramian.linalg.triangular import graded_qr
from gramian.regression.functions.system import System
from gramian.regression.least_squares import (
    Problem,
    Solution,
    check_least_squares,
    solve_least_squares,
)

FEW_MONOMIALS, MOST_MONOMIALS = 2500, 200_000
MOST_FLOPS = 2e10  # of a factorisation, for more than a few monomials
VALUES = 2**22  # of monomials, that are formed at once to predict
ADVICE = (
    "The monomials are too near dependent for float64: standardise the columns, or raise alpha."
)


def needs_features(kernel: Kernel, X: Any, weights: Array, alpha: float) -> bool:
    """For a linear kernel, and for a polynomial one whose rounding would swamp the penalty."""
    if not isinstance(kernel, Polynomial) or not kernel.positive_definite:
        return isinstance(kernel, Linear)
    n, count = X.shape[0], math.comb(X.shape[1] + int(kernel.degree), int(kernel.degree))
    if count > MOST_MONOMIALS or (count > FEW_MONOMIALS and n * count * min(n, count) > MOST_FLOPS):
        return False
    with np.errstate(over="ignore"):
        swamped = alpha < 1e7 * EPS * (weights @ kernel.diagonal(X)) < np.inf
    return bool(swamped) and fits_in_memory(64.0 * count * n)


def features(kernel: Kernel, X: Any) -> Any:
    if isinstance(kernel, Linear):
        return X
    with np.errstate(over="ignore", invalid="ignore"):
        return kernel.features(as_dense(X))


def combine(kernel: Kernel, X: Any, coef: Array) -> Array:
    """Φ(X) @ coef."""
    if isinstance(kernel, Linear):
        return project(X, None, coef)
    parts = runs(0, X.shape[0], 1 + VALUES // len(coef))
    return np.concatenate([features(kernel, X[rows]) @ coef for rows in parts])


def rounding_error(problem: Problem, found: Solution) -> Array:
    """To first order, rounding X moves each target's fit by ε·(‖terms‖ + condition·‖residual‖)."""
    X, weights = problem.X, np.ones(len(problem.Y)) if problem.weights is None else problem.weights
    sizes = np.sqrt(np.einsum("i,ij,ij->j", weights, X, X))
    sizes = sizes if np.isfinite(sizes).all() else lengths(np.sqrt(weights)[:, None] * X)
    terms = lengths(found.coef * sizes, axis=1)
    condition = found.certificate.details["condition number"]
    return EPS * (terms + condition * np.minimum(np.sqrt(found.rss), problem.y_size))


def _primal(system: System) -> Problem:
    weights = None if (system.weights == 1).all() else system.weights
    return Problem(system.X, system.Y, weights, system.alpha, system.fit_intercept)


def _by_graded_qr(problem: Problem) -> tuple[Array, Array, Array]:
    """Slopes, intercepts and their `rounding_error`, with no decision on rank.

    (w, r / √α) is the shortest solution of Φw + r = y. Graded QR finds that to the rounding of each
    monomial, however their sizes differ.
    """
    m, both, root = problem.X.shape[1], np.hstack([problem.X, problem.Y]), math.sqrt(problem.alpha)
    weights = np.ones(len(both)) if problem.weights is None else problem.weights
    mean = column_means(both, weights) if problem.fit_intercept else None
    T, sizes = triangular_factor(both, mean, weights), lengths(np.sqrt(weights)[:, None] * both)[:m]
    T, beyond = T[:m], T[m:, m:]
    stack = np.vstack([T[:, :m].T, root * np.eye(len(T))])
    Q, R, order = interruptible(lambda: graded_qr(stack), 20.0 * stack.size * len(T))
    inverse = Triangle(R.T)
    z = Q @ inverse.whiten(T[order, m:])
    residual = np.hypot(root * lengths(z[m:]), lengths(beyond))
    condition = lengths(inverse.unwhiten(Q[:m].T * sizes).ravel())
    error = EPS * (lengths(sizes[:, None] * z[:m]) + condition * residual)
    b = np.zeros(z.shape[1]) if mean is None else mean[m:] - mean[:m] @ z[:m]
    return z[:m].T, b, error


def _fit_monomials(system: System) -> tuple[Array, Array, Array]:
    """Slopes, intercepts, and the error in the fit. Unlike the data, monomials are rounded."""
    problem, (n, m) = _primal(system), system.X.shape
    if n > m or not system.alpha:
        found = solve_least_squares(problem)
        whole = found.factor is not None and found.factor.rank >= m - system.fit_intercept
        if not system.alpha or (whole and found.certificate.ok):
            error = rounding_error(problem, found) + (0 if found.certificate.ok else np.inf)
            return found.coef, found.intercept, error
    return _by_graded_qr(problem)


def _certify(system: System, error: Array, tolerance: float) -> Certificate:
    size = system.y_size * system.unit * math.sqrt(system.weights.sum())
    return Certificate("estimated relative error", (error / size).max(), tolerance, ADVICE)


def solve_by_features(system: System, tolerance: float) -> tuple[Array, Array, Array, Certificate]:
    """Slopes, dual weights and intercepts, for a system whose X holds the features."""
    if isinstance(system.kernel, Linear):
        found = solve_least_squares(_primal(system))
        coef, b, certificate = found.coef, found.intercept, found.certificate
    else:
        coef, b, error = _fit_monomials(system)
        certificate = _certify(system, error, tolerance)
    if system.alpha:
        a = (system.Y - project(system.X, None, coef.T) - b) / system.noise[:, None]
    else:  # the shortest a with Xᵀa = w, and Σa = 0 if there is an intercept
        dense, root = as_dense(system.X), np.sqrt(system.weights)[:, None]
        centred = dense - system.share @ dense if system.fit_intercept else dense
        a = root * np.linalg.lstsq((root * centred).T, coef.T)[0]
    return coef.T, a, b, certificate


def check_by_features(system: System, coef: Array, b: Array, tolerance: float) -> Certificate:
    if isinstance(system.kernel, Linear):
        return check_least_squares(_primal(system), coef, b).certificate
    fresh, level, error = _fit_monomials(system)
    gap = system.X @ (coef - fresh).T + (b - level)
    return _certify(system, error + lengths(np.sqrt(system.weights)[:, None] * gap), tolerance)
