"""Which solution to return when dependent columns leave a choice."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from gramian.core.arrays import EPS, Array
from gramian.regression.lasso.factor import DEPENDENT

NEGLIGIBLE = 1e-9


def least_norm(G: Array, R: Array, basis: Array, tied: Array, signs: Array, w: Array) -> Array:
    """The solution of least norm, given one solution w and the factor R of G on its `basis`.

    All solutions make the same fit, from the `tied` columns alone, and keep to `signs` (0: any).
    """
    w, norms, tied = w.copy(), np.sqrt(np.abs(G.diagonal())), tied.copy()
    tied[basis] = False
    extra = np.flatnonzero(tied)
    if not len(extra) or not len(basis):
        return w
    half = solve_triangular(R, G[extra][:, basis].T / norms[extra], trans="T", check_finite=False)
    left = G[extra][:, extra] / np.outer(norms[extra], norms[extra]) - half.T @ half
    values, vectors = np.linalg.eigh(left)
    vectors = vectors[:, values <= DEPENDENT * len(extra)]
    if not vectors.size:
        return w
    spanned = solve_triangular(R, half @ vectors, check_finite=False) * norms[basis, None]
    null, columns = np.concatenate([-spanned, vectors]), np.concatenate([basis, extra])
    involved = np.flatnonzero(np.abs(null).max(axis=1) > NEGLIGIBLE)
    # With the largest rows first, QR is accurate in each row whatever the columns' units.
    involved = involved[np.argsort(norms[columns[involved]])]
    columns = columns[involved]
    null = qr(null[involved] / norms[columns, None], mode="economic", pivoting=True)[0]

    least, signs = w[columns] - null @ (w[columns] @ null), signs[columns]
    scale = np.abs(w[columns]).max()
    if np.any(signs * least < -1e-14 * scale):
        from scipy.optimize import nnls  # slow to import, and seldom needed

        # The shortest z with signs·(least + null·z) ≥ 0 follows from non-negative least squares.
        E = np.vstack([null.T * signs, -signs * least / scale - 1e-14])
        unit = np.eye(len(E))[-1]
        misfit = E @ nnls(E, unit, maxiter=30 * len(columns))[0] - unit
        if not misfit[-1] < -EPS:  # rounding has left no z at all
            return w
        least -= scale * null @ misfit[:-1] / misfit[-1]
    least[(signs != 0) & (signs * least <= 1e-13 * scale)] = 0.0
    change = least - w[columns]
    harm = np.abs(change @ G[columns][:, columns] / norms[columns]).max()
    if harm <= 10 * DEPENDENT * (np.abs(w) @ norms):  # else rounding has misled the choice
        w[columns] = least
    return w


def share_among_copies(values: Array, marks: Array, weights: Array, positive: bool) -> Array:
    """Each row of `values`, spread evenly over columns of one weight and, up to sign, one mark."""
    signs = np.ones(len(marks)) if positive else np.where(marks < 0, -1.0, 1.0)
    order = np.lexsort((signs * marks, weights))
    marks = (signs * marks)[order]
    new = (np.diff(marks) > 1e-14 * np.abs(marks[1:])) | (np.diff(weights[order]) != 0)
    groups = np.empty(len(marks), np.intp)
    groups[order] = np.concatenate([[0], np.cumsum(new)])
    counts = np.bincount(groups)
    return np.array([signs * (np.bincount(groups, signs * w) / counts)[groups] for w in values])
