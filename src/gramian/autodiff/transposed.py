"""Operations with a rule for one mode. The other is its transpose, which the engine finds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.primitives import Primitive
from gramian.autodiff.recording import Recording
from gramian.autodiff.tape import Tape


def transpose(linear: Callable, shape: tuple[int, ...]) -> Callable:
    """The transpose of a linear map on arrays of the given shape."""
    try:
        # Any point would do, but a rule may take a short cut at zero.
        return Recording(Tape(lasting=True), linear, np.ones(shape)).pullback
    except NotDifferentiableError:
        # A map that cannot be traced is still known by what it does to a basis.
        size = np.prod(shape, dtype=int)
        images = [linear(np.eye(1, size, i).reshape(shape)[()]) for i in range(size)]
        return lambda g: (np.stack(images).reshape(size, -1) @ g.ravel()).reshape(shape)


class Pulled(Primitive):
    """Its rules take a cotangent of the result to a cotangent of an argument."""

    def push_one(self, position: int, stack: Any, out: Any, args: list[Any]) -> Any:
        push = transpose(lambda g: self.pull(position, g, out, args), out.shape)
        return np.stack([push(tangent) for tangent in stack])


class Pushed(Primitive):
    """Its rules take a tangent of an argument to a tangent of the result."""

    def pull(self, position: int, g: Any, out: Any, args: list[Any]) -> Any:
        return transpose(lambda t: self.rules[position](t, out, *args), args[position].shape)(g)

    def push_one(self, position: int, stack: Any, out: Any, args: list[Any]) -> Any:
        return np.stack([self.rules[position](tangent, out, *args) for tangent in stack])
