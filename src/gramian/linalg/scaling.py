"""Taking the units out of a matrix, and the rounding level of what is left."""

import math

import numpy as np
from scipy import linalg

from gramian.core.arrays import EPS, Array


def rounding_level(size: int, precision: float = EPS) -> float:
    """The relative error of data of this `precision`, once factorised at this `size`."""
    return precision + 4 * math.sqrt(size) * EPS


def largest(A: Array, axis: int | None = None) -> Array:
    return np.abs(A).max(axis=axis, initial=0.0)


def unit_of(magnitude: Array) -> Array:
    """The power of two at or just below each magnitude, which divides without rounding; 1 for 0."""
    return np.where(magnitude > 0, np.ldexp(0.5, np.frexp(magnitude)[1]), 1.0)


def lengths(A: Array, axis: int = 0) -> Array:
    """Euclidean lengths along `axis`, whose squares may overflow or underflow."""
    unit = unit_of(largest(A, axis))
    return unit * np.linalg.norm(A / np.expand_dims(unit, axis), axis=axis)


def nonzero(divisor: Array) -> Array:
    """`divisor` with 1 for 0, so that a zero vector stays zero when normalised."""
    return np.where(divisor > 0, divisor, 1.0)


def equilibrate(A: Array, rows: Array) -> tuple[Array, Array]:
    """Units for rows and columns that give each a largest entry near 1, starting from `rows`."""
    columns = unit_of(largest(A / rows[:, None], axis=0))
    rows = unit_of(largest(A / columns, axis=1))
    return rows, columns * unit_of(lengths(A / columns / rows[:, None]))


def geometric_rows(A: Array) -> Array:
    """Row units r from the least-squares fit of log|aᵢⱼ| ≈ log rᵢ + log cⱼ to the nonzeros.

    Unlike scaling by largest entries, this undoes any change of units whatever the zeros' pattern.
    """
    pattern = (A != 0).astype(float)
    logs = np.log2(nonzero(np.abs(A)))
    if wide := A.shape[0] < A.shape[1]:
        pattern, logs = pattern.T, logs.T
    counts = nonzero(pattern.sum(axis=1))
    means = logs.sum(axis=1) / counts
    laplacian = np.diag(pattern.sum(axis=0)) - pattern.T @ (pattern / counts[:, None])
    cut = rounding_level(len(pattern) ** 2)
    short = linalg.lstsq(laplacian, logs.sum(axis=0) - means @ pattern, cond=cut)[0]
    exponents = short if wide else means - pattern @ short / counts
    limit = np.finfo(float).maxexp // 4
    return np.exp2(np.round(exponents - exponents.mean()).clip(-limit, limit))


def graded_qr(A: Array) -> tuple[Array, Array, Array]:
    """Q, R and `order` with A[:, order] = QR, accurate row by row however their sizes differ.

    Householder QR has that property once rows are sorted by size and columns are pivoted.
    """
    by_size = np.argsort(-largest(A, axis=1), kind="stable")
    sorted_Q, R, order = linalg.qr(A[by_size], mode="economic", pivoting=True, check_finite=False)
    Q = np.empty_like(sorted_Q)
    Q[by_size] = sorted_Q
    return Q, R, order
