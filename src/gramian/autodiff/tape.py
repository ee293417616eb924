"""The record of one evaluation."""

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from gramian.autodiff.locks import Lock

if TYPE_CHECKING:
    from gramian.autodiff.primitives import Primitive

# Above these numbers of entries, it pays to avoid keeping an array, and to avoid copying it.
MEDIUM = 1 << 10
LARGE = 1 << 15

# For each traced argument of an operation, its position and the index of the node that made it.
Parents = list[tuple[int, int]]
# Operation, arguments, parents and result. A node without parents is an input or a constant.
Node = tuple["Primitive", list[Any], Parents, Any]

_levels = count()
_NAN = np.array(np.nan).tobytes()


def _shape_only(value: Any) -> np.ndarray:
    return np.ndarray(value.shape, float, _NAN, strides=(0,) * value.ndim)


def last_uses(nodes: list[Node], wanted: Sequence[int]) -> dict[int, int]:
    """For each node that `wanted` depends on, the last node to read it."""
    last = dict.fromkeys(wanted, len(nodes))
    for index in range(len(nodes) - 1, -1, -1):
        if index in last:
            for _, parent in nodes[index][2]:
                last.setdefault(parent, index)
    return last


class Tape:
    """Nodes in the order of evaluation.

    A tape begun later has a higher `level`, and takes values of lower levels for constants: that
    keeps nested derivatives apart. A `lasting` tape copies every constant; any other is used in a
    `with` block, and locks the large ones. Only a `complete` tape keeps arrays that no rule reads.
    """

    def __init__(self, *, lasting: bool = False, complete: bool = False) -> None:
        self.level = next(_levels)
        self.nodes: list[Node] = []
        self.locks: dict[int, Lock] = {}
        self.copies: dict[tuple, np.ndarray] = {}
        self.lasting, self.complete = lasting, complete
        self.made_object_array = False
        self.recording = True
        self.largest = 1

    def __enter__(self) -> "Tape":
        return self

    def __exit__(self, *_: object) -> None:
        for lock in self.locks.values():
            lock.release()

    def protect(self, array: np.ndarray) -> np.ndarray:
        """The entries of a caller's array, safe from later writes."""
        if array.size <= MEDIUM:
            return array.copy("K")
        if array.size > LARGE and not self.lasting and Lock.fits(array):
            if id(array) not in self.locks:
                self.locks[id(array)] = Lock(array)
            return array
        # One copy serves a whole loop, for as long as the bits stay the same.
        key = id(array if array.base is None else array.base), array.shape, array.strides
        known = self.copies.get(key)
        if known is None or not np.array_equal(known.view(np.int64), array.view(np.int64)):
            known = self.copies[key] = array.copy("K")
        return known

    def retain(
        self, primitive: "Primitive", args: list[Any], parents: Parents, out: Any, lent: list[int]
    ) -> Node:
        """The node to store, where `lent` lists the positions of the caller's own arrays."""
        if self.largest > MEDIUM and not self.complete:
            values = [out, *args]
            for place in primitive.unread(parents, len(args)):
                if getattr(values[place], "size", 0) > MEDIUM:
                    values[place] = _shape_only(values[place])
            lent = [position for position in lent if values[position + 1] is args[position]]
            out, *args = values
        for position in lent:
            args[position] = self.protect(args[position])
        return primitive, args, parents, out
