"""The summaries behind least squares and PCA: centred products of columns, of rows, or a QR factor.

Each is weighted, in float64, and carries a NaN or an infinity in X through to its diagonal. X is a
dense array, or a CSR matrix with sorted, distinct indices.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.core.gram import gram
from gramian.core.jit import kernel
from gramian.core.products import column_means, typical_row
from gramian.core.sparse import shift_filled, sparse_gram
from gramian.core.threads import interruptible

# A shift this many standard deviations from the mean costs about two digits.
FAR_SHIFT = 8.0
BLOCK_CELLS = 2**16  # that are given to QR at once


@dataclass(frozen=True, eq=False)
class Moments:
    """With A = X − mean and W = diag(weights): scatter = AᵀWA and cross = (Y − y_mean)ᵀWA."""

    weight: float
    mean: Array
    scatter: Array
    cross: Array


@kernel()
def _mirror(lower: Array, u: Array, v: Array, scale: Array) -> None:
    """Turn a lower triangle into the symmetric diag(scale)·(G − uvᵀ − vuᵀ)·diag(scale)."""
    for first in range(0, len(u), 16):  # strips keep the transposed writes in cache
        for b in range(min(first + 16, len(u))):
            for a in range(max(first, b), min(first + 16, len(u))):
                value = (lower[a, b] - u[a] * v[b] - v[a] * u[b]) * scale[a] * scale[b]
                lower[a, b] = lower[b, a] = value


@kernel()
def _centre(products: Array, weight: float, mean: Array, scratch: Array) -> bool:
    """Move `mean` from the shift to the mean, and `products` with it. Was the shift near?"""
    d, near = len(mean), True
    for j in range(d):
        scratch[0, j], scratch[1, j], scratch[2, j] = products[d, j] / weight, products[d, j] / 2, 1
        mean[j] += scratch[0, j]
    _mirror(products, scratch[0], scratch[1], scratch[2])
    for j in range(d):
        near &= not scratch[0, j] * products[d, j] > FAR_SHIFT**2 * products[j, j]
    return near


def unshifted_moments(X: Any, weights: Array, centre: bool, Y: Array) -> Moments:
    """Those of a sparse X, which lose digits in any column whose mean is far above its spread."""
    d, weight = X.shape[1], float(weights.sum())
    scatter, offset = sparse_gram(X, weights), centre * (weights @ X) / weight
    _mirror(scatter, offset, offset * (weight / 2), np.ones(d))
    Y = weights[:, None] * Y
    return Moments(weight, offset, scatter, Y.T @ X - np.outer(Y.sum(axis=0), offset))


def _sparse_moments(X: Any, weights: Array, centre: bool, Y: Array) -> Moments:
    mean = column_means(X, weights) if centre else np.zeros(X.shape[1])
    shifted, _ = shift_filled(X, mean, weights)
    return replace(unshifted_moments(shifted, weights, centre, Y), mean=mean)


def moments(
    X: Any,
    weights: Array | None = None,
    *,
    centre: bool = True,
    Y: Array | None = None,
    y_mean: Array | None = None,
) -> Moments:
    """The d × d summary of the columns, in one pass. Without `centre`, the mean is taken as 0."""
    n, d = X.shape
    if issparse(X):
        Y = np.empty((n, 0)) if Y is None else Y if y_mean is None else Y - y_mean
        return _sparse_moments(X, np.ones(n) if weights is None else weights, centre, Y)
    weight = float(n if weights is None else weights.sum())
    mean = typical_row(X, weights) if centre else np.zeros(d)
    for _ in range(2):
        products = gram(X, shift=mean, weights=weights, Y=Y, y_shift=y_mean)
        if _centre(products, weight if centre else np.inf, mean, np.empty((3, d))):
            break
    return Moments(weight, mean, products[:d], products[d + 1 :])


def row_gram(X: Any, mean: Array | None, weights: Array | None = None) -> Array:
    """The n × n matrix AAᵀ, where A = √weights · (X − mean) and `mean` is the columns' mean."""
    n, d = X.shape
    if issparse(X):
        X, _ = shift_filled(X, np.zeros(d) if mean is None else mean, weights)
        K = sparse_gram(X.T.tocsr())
    else:
        K = gram(X.T, row_shift=mean)[:n]
    share = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    drift = np.zeros(n)
    with np.errstate(invalid="ignore", over="ignore"):
        if mean is not None:  # the shift was rounded, or only partial
            _mirror(K, drift, drift, np.ones(n))
            drift = K @ share
            drift -= share @ drift / 2
        _mirror(K, drift, np.ones(n), np.ones(n) if weights is None else np.sqrt(weights))
    return K


def r_factor(A: Array) -> Array:
    """The R of A = QR."""
    return interruptible(lambda: np.asarray(np.linalg.qr(A, mode="r")), 2 * A.size * min(A.shape))


def triangular_factor(X: Any, mean: Array | None, weights: Array | None = None) -> Array:
    """Upper triangular (if wide, trapezoidal) R with RᵀR = AᵀA, for A = √weights · (X − mean).

    Householder QR of each block, merged by QR again: slower than `moments`, but it does not square
    the condition number.
    """
    n, d = X.shape
    lead = int(mean is not None)  # a column of ones takes up the rounding of the mean
    height = max(8 * d, BLOCK_CELLS // (d + 1))

    def factor(*parts: Array) -> Array:
        return r_factor(np.concatenate(parts))

    def work(chunks: slice) -> Array:
        R = np.empty((0, lead + d))
        for start in range(chunks.start * height, chunks.stop * height, height):
            rows = slice(start, min(start + height, n))
            A = np.ones((rows.stop - start, lead + d), order="F")
            block = X[rows].toarray() if issparse(X) else X[rows]
            np.subtract(block, 0.0 if mean is None else mean, out=A[:, lead:])
            if weights is not None:
                A = (A * np.sqrt(weights[rows, None]))[weights[rows] > 0]
            R = factor(R, A)
        return R

    R = summarise_rows(work, -(-n // height), 0.1 * height * d * d, merge=factor)
    return R[lead:, lead:]
