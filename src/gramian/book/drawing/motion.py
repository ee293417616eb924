"""Turns a loop's time into stages."""

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array


def phase(t: ArrayLike, start: ArrayLike, end: ArrayLike) -> Array:
    """0 until `start` and 1 after `end`, with a gentle departure and arrival."""
    s = np.clip(np.subtract(t, start) / np.subtract(end, start), 0, 1)
    return s * s * (3 - 2 * s)


def between(first: ArrayLike, last: ArrayLike, share: ArrayLike) -> Array:
    """`first` at a share of 0, and exactly `last` at 1."""
    return np.multiply(first, np.subtract(1, share)) + np.multiply(last, share)
