"""Taking the units out of a matrix, and the rounding level of what is left."""

import math

import numpy as np

from gramian.core.arrays import EPS, Array

_TINY = 1e-280  # a sum of squares above this has lost nothing to underflow


def rounding_level(size: int, precision: float = EPS) -> float:
    """The relative error of data of this `precision`, once factorised at this `size`."""
    return precision + 4 * math.sqrt(size) * EPS


def largest(A: Array, axis: int | None = None) -> Array:
    return np.abs(A).max(axis=axis, initial=0.0)


def unit_of(magnitude: Array) -> Array:
    """The power of two at or just below each magnitude, which divides without rounding; 1 for 0."""
    return np.ldexp(0.5, np.frexp(magnitude + (magnitude == 0))[1])


def lengths(A: Array, axis: int = 0) -> Array:
    """Euclidean lengths along `axis`, whose squares may overflow or underflow."""
    if A.dtype == float:
        # Unlike `square` and `dot`, einsum and vdot overflow without a warning.
        if A.ndim == 1 and _TINY < (square := np.vdot(A, A)) < math.inf:
            return np.sqrt(square)
        if A.ndim == 2:
            squares = np.einsum(A, [0, 1], A, [0, 1], [1 - axis % 2])
            if squares.min(initial=1) > _TINY and squares.max(initial=1) < math.inf:
                return np.sqrt(squares)
    unit = unit_of(largest(A, axis))
    return unit * np.linalg.norm(A / np.expand_dims(unit, axis), axis=axis)


def nonzero(divisor: Array) -> Array:
    """`divisor` with 1 for 0, so that a zero vector stays zero when normalised."""
    return np.where(divisor > 0, divisor, 1.0)


def equilibrate(A: Array, rows: Array) -> tuple[Array, Array]:
    """Units for rows and columns that give each a largest entry near 1, starting from `rows`."""
    sizes = np.abs(A)
    sizes /= rows[:, None]
    columns = unit_of(sizes.max(axis=0, initial=0.0))
    np.divide(np.abs(A, out=sizes), columns, out=sizes)
    rows = unit_of(sizes.max(axis=1, initial=0.0))
    sizes /= rows[:, None]
    return rows, columns * unit_of(lengths(sizes))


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
    short = np.linalg.lstsq(laplacian, logs.sum(axis=0) - means @ pattern, rcond=cut)[0]
    exponents = short if wide else means - pattern @ short / counts
    limit = np.finfo(float).maxexp // 4
    return np.exp2(np.round(exponents - exponents.mean()).clip(-limit, limit))
