"""A small matrix R with RᵀR = AᵀA in which small singular values survive, and its SVD."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack

from gramian.core.arrays import EPS, Array
from gramian.core.moments import triangular_factor
from gramian.core.threads import interruptible
from gramian.decomposition.centred import Centred, centre

Result = TypeVar("Result")

GRAM_ERROR = 16 * EPS  # of an entry of AᵀA, relative to the norms of its two columns
LEAST_PIVOT = 1e-4  # a column is doubtful if the others explain all but this share of it


def dense(call: Callable[[], Result], matrix: Array) -> Result:
    """Run a factorisation of `matrix`, listening for Ctrl-C if it is long."""
    return call() if matrix.size * min(matrix.shape) < 1e9 else interruptible(call)


def householder_factor(data: Centred) -> Array:
    """R by QR of the data, which is right whatever their condition."""
    return triangular_factor(data.X, data.mean, data.weights)


def cholesky_factor(data: Centred, tolerance: float) -> Array:
    """R from AᵀA for the columns that it vouches for, and from the data for the rest.

    Cholesky is blind to the scale of a column, so only near dependence makes one doubtful. What the
    sound columns leave of the doubtful ones is measured on the data, and factored in its turn.
    """
    live = np.flatnonzero(data.norms)
    if not live.size:
        return np.empty((0, len(data.norms)))
    norms = data.norms[live]
    correlation = data.column_gram()[np.ix_(live, live)] / norms / norms[:, None]
    pivoted, order, rank, _ = lapack.dpstrf(correlation, tol=LEAST_PIVOT)
    sound, doubtful = live[order[:rank] - 1], live[order[rank:] - 1]
    upper = np.triu(pivoted[:rank])
    inverse = lapack.dtrtri(upper[:, :rank])[0]
    if GRAM_ERROR * np.sum(inverse**2) > tolerance or len(doubtful) > rank:
        return householder_factor(data)
    R = np.zeros((rank, len(data.norms)))
    R[:, live[order - 1]] = upper * norms[order - 1]
    if not doubtful.size:
        return R

    inverse /= data.norms[sound, None]

    def leftovers() -> tuple[Array, Array]:
        combinations = np.zeros((len(doubtful), len(data.norms)))
        combinations[np.arange(len(doubtful)), doubtful] = 1
        combinations[:, sound] = -(inverse @ R[:, doubtful]).T
        T = data.scores(combinations)
        return T, np.sqrt(np.einsum("ij,ij->i", T, T)) > data.arithmetic_noise(combinations) / 2

    T, real = leftovers()
    if real.any():
        R[:, doubtful] += (data.loadings(T)[:, sound] @ inverse).T
        T, real = leftovers()
    if not real.any():
        return R
    unweighted = T[real] if data.weights is None else T[real] / np.sqrt(data.weights)
    rest = centre(unweighted.T, data.weights, with_scatter=True)
    corner = cholesky_factor(rest, tolerance) * rest.unit
    below = np.zeros((len(corner), len(data.norms)))
    below[:, doubtful[real]] = corner
    return np.concatenate([R, below])


def quick_svd(R: Array) -> tuple[Array, Array]:
    """Singular values and right vectors, with errors relative to the largest value."""
    V, singular_values, _ = dense(lambda: np.linalg.svd(R.T, full_matrices=False), R)
    return singular_values, V.T


def jacobi_svd(R: Array) -> tuple[Array, Array]:
    """The same for R no taller than wide, with errors relative to each value in any units."""
    # joba=2 pivots rows and columns; jobv=3 and jobp=0 ask for left vectors alone, unperturbed.
    values, V, _, scaling, _, _ = dense(lambda: lapack.dgejsv(R.T, joba=2, jobv=3, jobp=0), R)
    return values * (scaling[0] / scaling[1]), V.T
