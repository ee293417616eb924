"""Checks that several distributions share."""

from typing import Any

from numpy.typing import ArrayLike

from gramian.autodiff.tracer import Tracer
from gramian.linalg.inputs import as_numbers


def as_points(x: ArrayLike, name: str) -> Any:
    """Finite real numbers, or the values being differentiated as they are."""
    return x if isinstance(x, Tracer) else as_numbers(x, name, real=True, copy=None)


def require_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must be a probability between 0 and 1; got {level}.")
    return level
