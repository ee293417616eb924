"""Taking the units out of a matrix, and the rounding level of what is left."""

import math
from typing import Any

import numpy as np
from scipy.linalg import blas

from gramian.core.arrays import EPS, Array

_TINY = 1e-280  # a sum of squares above this has lost nothing to underflow
_FEW = 200  # entries, up to which a slow but safe sum beats checking a quick one


def rounding_level(size: int, precision: float = EPS) -> float:
    """The relative error of data of this `precision`, once factorised at this `size`."""
    return precision + 4 * math.sqrt(size) * EPS


def largest(A: Array, axis: int | None = None) -> Any:
    sizes = np.abs(A)
    if axis is None and 0 < sizes.size <= _FEW:
        return sizes.flat[sizes.argmax()]  # a third of the overhead of a reduction
    return np.maximum.reduce(sizes, axis, initial=0.0)


def unit_of(magnitude: Any) -> Any:
    """The power of two at or just below each magnitude, which divides without rounding; 1 for 0."""
    if isinstance(magnitude, float):
        return np.float64(math.ldexp(0.5, math.frexp(magnitude or 1.0)[1]))
    if np.count_nonzero(magnitude) < np.size(magnitude):
        magnitude = magnitude + (magnitude == 0)
    return np.ldexp(0.5, np.frexp(magnitude)[1])


def lengths(A: Array, axis: int = 0) -> Any:
    """Euclidean lengths along `axis`, whose squares may overflow or underflow."""
    if A.dtype.char == "d":
        if 0 < A.size <= _FEW:
            return np.float64(blas.dnrm2(A)) if A.ndim == 1 else np.hypot.reduce(A, axis, initial=0)
        # Unlike `square` and `dot`, einsum and vdot overflow without a warning.
        if A.ndim == 1 and _TINY < (square := np.vdot(A, A)) < math.inf:
            return np.sqrt(square)
        if A.ndim == 2:
            squares = np.einsum(A, [0, 1], A, [0, 1], [1 - axis % 2])
            if squares.min(initial=1) > _TINY and squares.max(initial=1) < math.inf:
                return np.sqrt(squares)
    unit = unit_of(largest(A, axis))
    return unit * np.linalg.norm(A / np.expand_dims(unit, axis), axis=axis)


def alike(units: Array, factor: float) -> bool:
    return float(units[units.argmax()]) <= factor * float(units[units.argmin()])


def nonzero(divisor: Array) -> Array:
    """`divisor` with 1 for 0, so that a zero vector stays zero when normalised."""
    return np.where(divisor > 0, divisor, 1.0)


def geometric_rows(A: Array) -> Array:
    """Row units r from the least-squares fit of log|aᵢⱼ| ≈ log rᵢ + log cⱼ to the nonzeros.

    Unlike scaling by largest entries, this undoes any change of units whatever the zeros' pattern.
    The units are then adjusted so that each row's largest entry is near its column's.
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
    rows = np.exp2(np.round(exponents - exponents.mean()).clip(-limit, limit))
    return unit_of(largest(A / unit_of(largest(A / rows[:, None], axis=0)), axis=1))
