"""Changes of basis: for columns that are collinear, and for far more columns than rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from gramian.core.arrays import EPS, Array
from gramian.core.moments import moments, row_gram, triangular_factor
from gramian.core.products import back_project, column_means, project
from gramian.core.threads import interruptible
from gramian.piecewise.gap import certify
from gramian.piecewise.interior import interior_point
from gramian.piecewise.problem import Problem, Solution, centred
from gramian.piecewise.systems import LARGEST_FACTOR

WELL_POSED = 1e-2  # the least share of a column that may lie outside the span of those before


def _well_posed(X: Array, intercept: bool) -> bool:
    if X.shape[0] <= X.shape[1]:
        return False
    scatter = moments(X, centre=intercept).scatter
    try:
        L = interruptible(lambda: np.linalg.cholesky(scatter), len(scatter) ** 3 / 3)
    except np.linalg.LinAlgError:
        return False
    return bool((L.diagonal() > WELL_POSED * np.sqrt(scatter.diagonal())).all())


def _least_norm(w: Array, span: Array, scale: Array) -> Array:
    """The shortest vector like w, where scale·w matters only along the rows of `span`."""
    tied = np.flatnonzero(1 - (span * span).sum(axis=0) > 1e-12)
    if not len(tied):
        return w
    U, sizes, _ = np.linalg.svd(span[:, tied].T, full_matrices=False)
    # Among the tied columns, the directions that matter keep their whole length.
    U = U[:, sizes > 0.5]
    order = np.argsort(-scale[tied])  # QR keeps small rows accurate if they come last
    tied, U = tied[order], U[order]
    Q, R = np.linalg.qr(U * scale[tied, None])
    w = w.copy()
    w[tied] = Q @ np.linalg.solve(R.T, U.T @ (scale[tied] * w[tied]))
    return w


def solve_unpenalised(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Solve in an orthonormal basis where need be, and give the coefficients of least norm."""
    X, (n, d), origin = problem.X, problem.X.shape, problem.origin
    too_large = sparse.issparse(X) and d > LARGEST_FACTOR
    if not d or too_large or _well_posed(X, problem.intercept):
        return interior_point(problem, tol, max_iter)
    A = centred(X, origin)
    mean = np.asarray(A.mean(axis=0)) if problem.intercept else None
    R = triangular_factor(A, mean)
    scale = np.sqrt((R * R).sum(axis=0))
    noise = 4 * EPS * np.sqrt(n) * abs(origin)  # the rounding of the data as given
    scale = np.where(scale > noise, scale, np.inf)
    _, sizes, span = interruptible(lambda: np.linalg.svd(R / scale, False), 20 * R.size * len(R))
    kept = sizes > 64 * EPS * np.sqrt(d) * max(sizes.max(initial=0), 1) + abs(span) @ (
        noise / scale
    )
    sizes, span = sizes[kept], span[kept]
    if sparse.issparse(X):  # a basis would fill it in
        found = interior_point(problem, tol, max_iter)
        w, level = found.w, found.b + origin @ found.w
    else:
        T = (span / scale).T / sizes
        found = interior_point(replace(problem, X=project(A, None, T)), tol, max_iter)
        w, level = T @ found.w, found.b
    live, short = np.isfinite(scale), np.zeros(d)
    short[live] = _least_norm(w[live], span[:, live], scale[live])
    for coef in (short, w):  # with very unlike scales, shortening may disturb the fit
        b = 0.0 if mean is None else float(level + mean @ (w - coef) - origin @ coef)
        if certificate := certify(problem, coef, b, found.multipliers, tol):
            break
    return replace(found, w=coef, b=b, certificate=certificate)


def solve_in_row_space(problem: Problem, solve: Callable[[Problem], Solution]) -> Solution | None:
    """With a ridge, only the rows' inner products matter, and n columns can give the same ones.

    None if X is not very wide, or if its columns' scales are too unlike for those products.
    """
    X, (n, d) = problem.X, problem.X.shape
    if sparse.issparse(X) or d < 4 * n + 200 or n > 500:
        return None
    mean = column_means(X, None) if problem.intercept else None
    L, pivots, rank, _ = lapack.dpstrf(row_gram(X, mean), lower=True)
    if not rank or not np.isfinite(L.diagonal()).all():
        return None
    found = solve(replace(problem, X=np.tril(L)[pivots.argsort(), :rank]))
    w = back_project(X, mean, found.multipliers) / problem.ridge
    b = 0.0 if mean is None else float(found.b - mean @ w)
    certificate = certify(problem, w, b, found.multipliers, found.certificate.tolerance)
    exact = certificate.ok and certificate.value < 1e-10
    return replace(found, w=w, b=b, certificate=certificate) if exact else None
