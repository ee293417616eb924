"""Turns a loop's time into stages."""

from typing import Any

import numpy as np

from gramian.book.drawing.numbers import Numbers


def phase(t: Numbers, start: Numbers, end: Numbers) -> Any:
    """0 until `start` and 1 after `end`, with a gentle departure and arrival."""
    s = np.clip(np.subtract(t, start) / np.subtract(end, start), 0, 1)
    return s * s * (3 - 2 * s)


def between(first: Numbers, last: Numbers, share: Numbers) -> Any:
    """`first` at a share of 0, and exactly `last` at 1."""
    return np.multiply(first, np.subtract(1, share)) + np.multiply(last, share)
