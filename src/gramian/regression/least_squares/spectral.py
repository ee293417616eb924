"""The routes to a `Spectrum`: from AᵀA or AAᵀ where squaring is safe, and otherwise from QR."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.moments import moments, row_gram
from gramian.core.products import project
from gramian.core.summary import TRUSTED_CONDITION
from gramian.core.svd import PLAIN_CONDITION, graded_svd
from gramian.core.threads import interruptible
from gramian.regression.least_squares.dual import gram_of_rows
from gramian.regression.least_squares.factor import Factor, factor_by_gram, penalise, reveal_rank
from gramian.regression.least_squares.problem import Problem, norms
from gramian.regression.least_squares.reduced import Reduced, reduce_problem
from gramian.regression.least_squares.spectrum import (
    SKEW,
    ColumnSpectrum,
    RowSpectrum,
    Spectrum,
    centre_of,
    combine_rows,
)
from gramian.regression.least_squares.triangular import GRAM_CONDITION, invert

NULL_SHARE = 1e-13  # of the largest eigenvalue of AAᵀ, below which one is only rounding
FRAGILE = 1e6  # the condition number from which a factor's rounding shows in single rows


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
    images = combine_rows(problem, mean, np.c_[Z[:, chosen] @ probes[chosen], Z @ probes])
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
    fitted = project(X, centre_of(problem, mean), found.coefficients(found.c).T)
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
