"""A small matrix R with RᵀR = AᵀA in which small singular values survive, and its SVD."""

from functools import partial

import numpy as np
from scipy.linalg import lapack, qr

from gramian.core.arrays import Array
from gramian.core.moments import r_factor, triangular_factor
from gramian.core.summary import Summary
from gramian.core.svd import graded_svd
from gramian.core.threads import interruptible
from gramian.decomposition.axes.centred import ARITHMETIC_ERROR, GRAM_ERROR, Centred
from gramian.decomposition.axes.products import times

LARGEST_ANGLE = 0.01
MOST_SCALES = 8  # each far below the rounding of the last


def careful_factor(data: Centred) -> Array:
    """R as QR of the data gives it, which is right whatever their condition."""
    if data.centred and not data.is_wide:
        return Summary.of(data.X, data.weights).R
    return triangular_factor(data.X, data.mean if data.centred else None, data.weights)


def cholesky_factor(data: Centred, tolerance: float) -> Array | None:
    """R from AᵀA, if the rounding of that moves no variance by more than `tolerance` of itself.

    Cholesky is blind to the scale of a column, so only near dependence stands in the way.
    """
    live = np.flatnonzero(data.norms)
    norms = data.norms[live]
    correlation = data.gram[np.ix_(live, live)] / norms / norms[:, None]
    upper, order, rank, _ = lapack.dpstrf(correlation, tol=GRAM_ERROR / tolerance)
    upper = np.triu(upper)
    if rank < len(live) or GRAM_ERROR * np.sum(lapack.dtrtri(upper)[0] ** 2) > tolerance:
        return None
    R = np.zeros((rank, len(data.norms)))
    R[:, live[order - 1]] = upper * norms[order - 1]
    return R


def without_rounding(R: Array) -> Array:
    """R with as many rows as its rank, where what rounding left of a dependent column is 0.

    Beside a copy of a large column, that remnant would swamp a faint axis of small ones.
    """
    levels = ARITHMETIC_ERROR * np.linalg.norm(R, axis=0)
    for _ in range(MOST_SCALES):
        pivoted = partial(qr, R, mode="r", pivoting=True)
        upper, order = interruptible(pivoted, 10 * R.size * len(R))
        upper *= np.hypot.accumulate(upper[::-1])[::-1] > levels[order]
        upper = upper[upper.any(axis=1)]
        R = upper[:, order.argsort()]
        if upper.diagonal().all():  # or a remnant was a pivot, and hid those of smaller columns
            break
    return R


def quick_svd(R: Array) -> tuple[Array, Array]:
    """Singular values and right vectors, with errors relative to the largest value."""
    V, values, _ = interruptible(lambda: np.linalg.svd(R.T, False), 20 * R.size * len(R))
    return values, V.T


def careful_svd(R: Array) -> tuple[Array, Array]:
    """The same for R no taller than wide, with errors relative to each value in any units."""
    # With its largest rows first and its columns pivoted, QR keeps each row of Rᵀ to its own scale.
    order = (-np.abs(R).max(axis=0)).argsort(kind="stable")
    Q, upper, _ = interruptible(
        lambda: qr(R.T[order], mode="economic", pivoting=True), 10 * R.size * len(R)
    )
    values, turn = graded_svd(upper.T)
    return values, (turn @ Q.T)[:, order.argsort()]


def rotation(couplings: Array, weak: Array, strong: Array) -> Array:
    """The small angles that cancel vᵢᵀSvⱼ between weak axes i and strong axes j, of such variances.

    This is first-order perturbation theory, so it leaves near pairs and large angles alone.
    """
    gaps = strong - weak[:, None]
    is_small = (gaps > strong / 2) & (np.abs(couplings) < LARGEST_ANGLE * gaps)
    return couplings / np.where(is_small, gaps, np.inf)


def polish(R: Array, sigma: Array, V: Array) -> tuple[Array, Array]:
    """Rotate out of each weak axis the traces of stronger ones, which could swamp its variance."""
    T = times(V, R.T)
    # Unlike TTᵀ, QR does not couple two weak axes through the traces that they share.
    upper = r_factor(T.T)
    couplings = np.zeros((len(V), len(V)))
    couplings[:, : len(upper)] = upper.T * upper.diagonal()
    angles = rotation(couplings, sigma**2, sigma**2)
    V = V + times(angles.T - angles, V)
    return np.linalg.norm(times(V, R.T), axis=1) * (sigma > 0), V
