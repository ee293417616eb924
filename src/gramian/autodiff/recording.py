"""One evaluation of a function on a tape, and the derivatives that can be read from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gramian.autodiff import sweeps
from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.locks import CHANGED
from gramian.autodiff.tape import Tape
from gramian.autodiff.tracer import ESCAPED, Tracer, as_real, detached, variable
from gramian.autodiff.trees import map_leaves, rebuild

# Entries in the largest stack of tangents: directions go through the tape in groups that fit cache.
_STACK_ENTRIES = 1 << 17
_OBJECTS = (
    "np.array([...]) of traced numbers is an array of objects, which few functions take: "
    "write np.stack([...]) or np.array([...], like=x)."
)


def _own(value: Any) -> Any:
    """A result that shares memory with nothing; a number for a 0-d array."""
    if type(value) is np.ndarray:
        return value.copy() if value.ndim else value[()]
    return detached(value)


def _is_fresh(g: Any) -> bool:
    """Whether a rule made this array, so that it needs no copy unless it is shared."""
    return type(g) is np.ndarray and g.ndim > 0 and g.base is None and g.flags.writeable


class Recording:
    """f(x), where x and the result are arrays or containers of arrays."""

    def __init__(self, tape: Tape, f: Callable, x: Any) -> None:
        self.tape = tape
        self.inputs: list[Any] = []  # the leaves of x, which are the first nodes of the tape
        self.outputs: list[Any] = []
        self.output_nodes: dict[int, int] = {}  # for the outputs that depend on x
        traced = map_leaves(self._enter, x)
        # f may rearrange the containers it is given, and its closure those of the caller.
        self._x = map_leaves(detached, traced)
        try:
            self._y = map_leaves(self._leave, f(traced))
        except ValueError as error:
            if isinstance(error.__cause__, NotDifferentiableError):  # NumPy rewords a failed cast
                raise error.__cause__.with_traceback(error.__traceback__) from None
            if tape.locks and "read-only" in str(error):
                raise NotDifferentiableError(CHANGED) from error
            raise
        except TypeError as error:
            if tape.made_object_array and not isinstance(error, NotDifferentiableError):
                raise NotDifferentiableError(f"{error}. {_OBJECTS}") from error
            raise
        finally:
            tape.recording = False
        for lock in tape.locks.values():
            lock.check()

    def _enter(self, leaf: Any) -> Tracer:
        tracer = variable(self.tape, as_real(leaf))
        self.inputs.append(tracer.value)
        return tracer

    def _leave(self, leaf: Any) -> Any:
        leaf = as_real(leaf)
        if type(leaf) is Tracer:
            if not leaf.tape.recording:
                raise NotDifferentiableError(ESCAPED)
            if leaf.tape is self.tape:
                self.output_nodes[len(self.outputs)] = leaf.index
                leaf = leaf.value
        self.outputs.append(leaf)
        return leaf

    def like_input(self, new_leaves: Any) -> Any:
        return rebuild(self._x, new_leaves)

    def like_output(self, new_leaves: Any) -> Any:
        return rebuild(self._y, new_leaves)

    @property
    def value(self) -> Any:
        return map_leaves(_own, self._y)

    def tangent_seeds(self, tangent: Any) -> sweeps.Seeds:
        return [(i, v[None]) for i, v in enumerate(_matching(self._x, tangent, "tangent"))]

    def cotangent_seeds(self, cotangent: Any) -> sweeps.Seeds:
        given = _matching(self._y, cotangent, "cotangent")
        return [(node, given[i]) for i, node in self.output_nodes.items()]

    def pull(self, seeds: sweeps.Seeds) -> list[Any]:
        """From cotangents of some outputs, the cotangent of each input."""
        found = sweeps.reverse(self.tape, seeds, range(len(self.inputs)))
        taken = {id(seed) for _, seed in seeds}
        for i, g in enumerate(found):
            if g is None:
                found[i] = np.zeros(self.inputs[i].shape)[()]
            elif id(g) in taken or not _is_fresh(g):
                found[i] = _own(g)
            taken.add(id(found[i]))
        return found

    def push(self, seeds: sweeps.Seeds, height: int) -> list[Any]:
        """From stacks of `height` tangents for some inputs, the stack for each output."""
        found = sweeps.forward(self.tape, seeds, list(self.output_nodes.values()))
        stacks = dict(zip(self.output_nodes, found, strict=True))
        return [
            np.zeros((height, *y.shape)) if stacks.get(i) is None else stacks[i]
            for i, y in enumerate(self.outputs)
        ]

    def pullback(self, cotangent: Any) -> Any:
        """Jᵀu for a cotangent u shaped like the value."""
        return self.like_input(self.pull(self.cotangent_seeds(cotangent)))

    def pushforward(self, tangent: Any) -> Any:
        """Jv for a tangent v shaped like x."""
        seeds = self.tangent_seeds(tangent)
        return self.like_output(_own(stack[0]) for stack in self.push(seeds, 1))

    def jacobian(self, mode: str = "auto") -> Any:
        """For each output, a container like x of blocks shaped output × input."""
        height = max(1, _STACK_ENTRIES // self.tape.largest)
        if mode == "auto":
            # A sweep costs a fixed amount per node, about that of arithmetic on 2,000 entries.
            columns, rows = (sum(a.size for a in side) for side in (self.inputs, self.outputs))
            passes = sum(-(-x.size // height) for x in self.inputs)
            work = self.tape.largest / 2000
            mode = "forward" if 2 * passes + columns * work <= rows * (1 + work) else "reverse"
        if mode == "forward":
            by_input = [self._columns(i, height) for i in range(len(self.inputs))]
            blocks = [[column[i] for column in by_input] for i in range(len(self.outputs))]
        else:
            blocks = [self._rows(i) for i in range(len(self.outputs))]
        return self.like_output(map(self.like_input, blocks))

    def _columns(self, position: int, height: int) -> list[Any]:
        x = self.inputs[position]
        groups = [[np.zeros((0, *y.shape)) for y in self.outputs]] if not x.size else []
        for start in range(0, x.size, height):
            count = min(height, x.size - start)
            basis = np.eye(count, x.size, start).reshape(count, *x.shape)
            groups.append(self.push([(position, basis)], count))
        return [
            _own(np.concatenate(stacks).reshape(x.size, y.size).T.reshape(y.shape + x.shape))
            for y, *stacks in zip(self.outputs, *groups, strict=True)
        ]

    def _rows(self, position: int) -> list[Any]:
        y = self.outputs[position]
        if not y.size or position not in self.output_nodes:
            return [np.zeros(y.shape + x.shape) for x in self.inputs]
        node = self.output_nodes[position]
        rows = [self.pull([(node, np.eye(1, y.size, i).reshape(y.shape))]) for i in range(y.size)]
        return [
            np.stack(parts).reshape(y.shape + x.shape)[()]
            for x, *parts in zip(self.inputs, *rows, strict=True)
        ]


def _matching(model: Any, tree: Any, name: str) -> list[Any]:
    """The leaves of `tree`, checked to have the shapes of those of `model`."""
    found = []

    def check(expected: Any, leaf: Any) -> None:
        found.append(leaf := as_real(leaf))
        if leaf.shape != expected.shape:
            raise ValueError(f"The {name} has shape {leaf.shape}; expected {expected.shape}.")

    map_leaves(check, model, tree)
    return found
