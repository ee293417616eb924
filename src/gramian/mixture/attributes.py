"""Checks of arrays that a user gives or may have edited, since kernels check no bounds."""

from typing import Any

import numpy as np

from gramian.core.arrays import Array


def check_shaped(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """A float64 copy of `value`, if it is finite and has this shape."""
    array = np.array(value, dtype=np.float64, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def check_enough_rows(n_rows: int, name: str, wanted: int) -> None:
    if n_rows < wanted:
        raise ValueError(f"Too few rows: n_samples={n_rows} should be >= {name}={wanted}.")
