"""Checks of arrays that a user gives or may have edited, since kernels check no bounds."""

from typing import Any

import numpy as np

from gramian.core.arrays import EPS, Array

TRACE = 10 * EPS  # the weight left to a component that owns no row


def check_shaped(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """A float64 copy of `value`, if it is finite and has this shape."""
    array = np.array(value, dtype=np.float64, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def check_proportions(name: str, value: Any, n_components: int, least: float = TRACE) -> Array:
    weights = check_shaped(name, value, (n_components,))
    if abs(weights.sum() - 1) > 1e-6 or weights.min() < 0:
        raise ValueError(f"{name} must be non-negative and sum to 1.")
    return np.maximum(weights, least)


def check_shares(value: Any, n_rows: int, n_components: int) -> Array:
    """Each row's probability of each component, given as such or as the row's one component."""
    given = np.asarray(value)
    if given.ndim == 2:
        shares = check_shaped("responsibilities", given, (n_rows, n_components))
        if shares.min() < 0 or np.abs(shares.sum(axis=1) - 1).max() > 1e-6:
            raise ValueError("Each row's responsibilities must be non-negative and sum to 1.")
        return shares
    if given.shape != (n_rows,) or not np.isin(given, range(n_components)).all():
        raise ValueError(f"Give one label for each row, from 0 to {n_components - 1}.")
    return np.eye(n_components)[given.astype(np.intp)]


def refuse_infinity(X: Array, first_row: int = 0) -> None:
    """Name an infinite cell, if there is one. NaN is let through as a missing cell."""
    infinite = np.isinf(X)
    if infinite.any():
        row, column = np.unravel_index(infinite.argmax(), X.shape)
        place = f"row {first_row + row}, column {column}"
        raise ValueError(f"Input X contains infinity at {place} (counting from 0).")
