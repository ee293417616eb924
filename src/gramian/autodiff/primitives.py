"""The kinds of operation. Each kind gets both modes from a rule that is written once.

A rule is a function of (g, out, *arguments), one for each differentiable argument. A parameter
whose name starts with an underscore is read for its shape at most, so the tape need not keep it.
Rules are ordinary NumPy code, hence differentiable themselves.
"""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.tape import LARGE, Parents
from gramian.autodiff.tracer import Tracer, record

# Argument positions, each with a stack of tangents along a new first axis.
Tangents = list[tuple[int, Any]]
_WHOLE = (slice(None),)


def _ignored(rule: Callable | None) -> set[int]:
    """Places in (out, *arguments) that the rule does not read."""
    if rule is None:
        return set()
    names = rule.__code__.co_varnames[1 : rule.__code__.co_argcount]
    return {place for place, name in enumerate(names) if name.startswith("_")}


class Primitive:
    """An operation whose last `settings` arguments are not arrays to differentiate."""

    def __init__(
        self, name: str, evaluate: Callable, *rules: Callable | None, settings: int = 0
    ) -> None:
        self.name, self.evaluate, self.settings = name, evaluate, settings
        self.rules: Sequence[Any] = [rule or self._no_rule(i) for i, rule in enumerate(rules)]
        self._ignored = [_ignored(rule) for rule in rules]

    __call__ = record

    def _no_rule(self, position: int) -> Callable:
        def refuse(*_: Any) -> None:
            raise NotDifferentiableError(
                f"{self.name} has no derivative rule for argument {position} (counting from 0)."
            )

        return refuse

    def unread(self, parents: Parents, arguments: int) -> Iterable[int]:
        """Places in (out, *arguments) whose entries neither mode needs."""
        unread = set.intersection(*(self._ignored[position] for position, _ in parents))
        return [place for place in unread if place <= arguments - self.settings]

    def is_linear(self, parents: Parents) -> bool:
        """Whether the derivative stays the same as the traced arguments move a little."""
        return False

    def pull(self, position: int, g: Any, out: Any, args: list[Any]) -> Any:
        """The share of one argument in the cotangent g of the result."""
        return self.rules[position](g, out, *args)

    def push(self, tangents: Tangents, out: Any, args: list[Any]) -> Any:
        """The stack of tangents of the result."""
        total = None
        for position, stack in tangents:
            part = self.push_one(position, stack, out, args)
            total = part if total is None else total + part
        return total

    def push_one(self, position: int, stack: Any, out: Any, args: list[Any]) -> Any:
        raise NotImplementedError


def sum_to_shape(g: Any, shape: tuple[int, ...]) -> Any:
    """The transpose of broadcasting."""
    if g.shape == shape:
        return g
    if not shape:
        return g.sum()
    extra = g.ndim - len(shape)
    kept = [extra + i for i, n in enumerate(shape) if n == g.shape[extra + i]]
    if type(g) is np.ndarray:
        # Several times quicker than `sum` when the last axis is short.
        return np.einsum(g, range(g.ndim), kept).reshape(shape)
    return g.sum(tuple(i for i in range(g.ndim) if i not in kept)).reshape(shape)


def restore(reduced: Any, shape: tuple[int, ...], axes: tuple[int, ...]) -> Any:
    """The result of a reduction, with the axes it lost from `shape` back at length 1."""
    return reduced.reshape([1 if i in axes else n for i, n in enumerate(shape)])


def align(stack: Any, ndim: int) -> Any:
    """A stack whose items have `ndim` axes, so that it broadcasts as they would."""
    missing = ndim + 1 - stack.ndim
    return stack[_WHOLE + (None,) * missing] if missing else stack


def spread(g: Any, shape: tuple[int, ...]) -> Any:
    """np.broadcast_to, which is slow to call, or a copy where that is quicker."""
    if g.shape == shape:
        return g
    if type(g) is not Tracer and prod(shape) <= LARGE:
        full = np.empty(shape)
        full[...] = g
        return full
    return np.broadcast_to(g, shape)


class Elementwise(Primitive):
    """A rule multiplies g by a partial derivative: a diagonal map, which is its own transpose.

    `linear` lists the sets of positions in which the operation is piecewise linear.
    """

    def __init__(
        self,
        name: str,
        evaluate: Callable,
        *rules: Callable | None,
        settings: int = 0,
        linear: Sequence[set[int]] = (),
    ) -> None:
        super().__init__(name, evaluate, *rules, settings=settings)
        self.linear = linear

    def is_linear(self, parents: Parents) -> bool:
        return any(all(position in group for position, _ in parents) for group in self.linear)

    def pull(self, position: int, g: Any, out: Any, args: list[Any]) -> Any:
        if type(g) is np.ndarray and g.size > LARGE and 0 in g.strides:
            # The cotangent of a sum repeats itself: work on one copy, for as long as that lasts.
            once = g[tuple(slice(None if stride else 1) for stride in g.strides)]
            share = spread(self.rules[position](once, out, *args), g.shape)
        else:
            share = self.rules[position](g, out, *args)
        shape = args[position].shape
        return share if share.shape == shape else sum_to_shape(share, shape)

    def push(self, tangents: Tangents, out: Any, args: list[Any]) -> Any:
        total: Any = None
        shape = out.shape
        for position, stack in tangents:
            if stack.ndim <= len(shape):
                stack = align(stack, len(shape))
            part = self.rules[position](stack, out, *args)
            total = part if total is None else total + part
        return total if total.shape[1:] == shape else spread(total, (len(total), *shape))


class Reduction(Primitive):
    """A function of the entries along some axes, which are its setting.

    The rule multiplies g, entry by entry, by the gradient.
    """

    def pull(self, position: int, g: Any, out: Any, args: list[Any]) -> Any:
        return self.rules[0](restore(g, args[0].shape, args[1]), out, *args)

    def push_one(self, position: int, stack: Any, out: Any, args: list[Any]) -> Any:
        return self.rules[0](stack, out, *args).sum(tuple(axis + 1 for axis in args[1]))


class Linear(Primitive):
    """A map that moves and adds entries of one array. The rule is its transpose.

    It is its own derivative; `stacked(stack, out, *arguments)` is the map over a new first axis.
    """

    def __init__(
        self, name: str, evaluate: Callable, rule: Callable, stacked: Callable, settings: int = 1
    ) -> None:
        super().__init__(name, evaluate, rule, settings=settings)
        self.stacked = stacked

    def is_linear(self, parents: Parents) -> bool:
        return True

    def push(self, tangents: Tangents, out: Any, args: list[Any]) -> Any:
        return self.stacked(tangents[0][1], out, *args)


class Join(Primitive):
    """A map that moves and adds entries of any number of arrays, followed by one setting.

    `part(g, position, setting)` is its transpose, and `stacked(stacks, setting)` is the map over a
    new first axis.
    """

    def __init__(self, name: str, evaluate: Callable, part: Callable, stacked: Callable) -> None:
        super().__init__(name, evaluate, settings=1)
        self.part, self.stacked = part, stacked

    def unread(self, parents: Parents, arguments: int) -> Iterable[int]:
        return range(arguments)

    def is_linear(self, parents: Parents) -> bool:
        return True

    def pull(self, position: int, g: Any, out: Any, args: list[Any]) -> Any:
        return self.part(g, position, args[-1])

    def push(self, tangents: Tangents, out: Any, args: list[Any]) -> Any:
        given, height = dict(tangents), len(tangents[0][1])
        stacks = [
            given[i] if i in given else np.zeros((height, *np.shape(arg)))
            for i, arg in enumerate(args[:-1])
        ]
        return self.stacked(stacks, args[-1])


class Bilinear(Primitive):
    """A sum of products of entries of two arrays. The rules are its two transposes.

    `stacked(position, stack, *arguments)` is the product with a stack in place of one factor.
    """

    def __init__(
        self, name: str, evaluate: Callable, *rules: Callable, stacked: Callable, settings: int = 0
    ) -> None:
        super().__init__(name, evaluate, *rules, settings=settings)
        self.stacked = stacked

    def is_linear(self, parents: Parents) -> bool:
        return len(parents) == 1

    def push_one(self, position: int, stack: Any, out: Any, args: list[Any]) -> Any:
        return self.stacked(position, stack, *args)
