"""Rows that arrive in parts: one array in memory, a file read in pieces, or a cluster's partitions.

A solver that reaches its rows only through `Parts.summarise` runs on all of these unchanged. Inside
a part, it splits the rows among threads with `core.blocks`.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeVar

from gramian.core.arrays import Array

Summary = TypeVar("Summary")
Merge = Callable[[Summary, Summary], Summary]


@dataclass(frozen=True, eq=False)
class Part:
    """At least one row, held in memory. Alone, it is the whole of a table.

    `position` tells the parts of one table apart, and is the same in every pass.
    """

    X: Any
    y: Any = None
    weights: Array | None = None
    position: int = 0

    def __getitem__(self, rows: Any) -> "Part":
        X, y, weights = (None if a is None else a[rows] for a in (self.X, self.y, self.weights))
        return Part(X, y, weights, self.position)

    @property
    def n_columns(self) -> int:
        return int(self.X.shape[1])

    def summarise(
        self, summarise: Callable[["Part"], Summary], merge: Merge[Summary] = operator.add
    ) -> Summary:
        return summarise(self)


class Parts(Protocol):
    @property
    def n_columns(self) -> int: ...

    def summarise(
        self, summarise: Callable[[Part], Summary], merge: Merge[Summary] = operator.add
    ) -> Summary:
        """The merge of `summarise(part)` over all parts in row order: one pass over the rows.

        Both functions may run in another process, so they change nothing and capture only small
        values. `merge` is associative, and a summary's size does not grow with the rows.
        """


@dataclass(frozen=True, eq=False)
class Stream:
    """Parts that `read` yields afresh for each pass, so that only one is in memory at a time."""

    read: Callable[[], Iterable[Part]]
    n_columns: int

    def summarise(
        self, summarise: Callable[[Part], Summary], merge: Merge[Summary] = operator.add
    ) -> Summary:
        return reduce(merge, map(summarise, self.read()))


@dataclass(frozen=True, eq=False)
class _Changed:
    parts: Parts
    change: Callable[[Part], Part]
    n_columns: int

    def summarise(
        self, summarise: Callable[[Part], Summary], merge: Merge[Summary] = operator.add
    ) -> Summary:
        change = self.change  # so that the function does not hold the parts
        return self.parts.summarise(lambda part: summarise(change(part)), merge)


def changed(parts: Parts, change: Callable[[Part], Part], n_columns: int | None = None) -> Parts:
    """The parts after a change: made now if they are in memory, or else as each is read."""
    if isinstance(parts, Part):
        return change(parts)
    return _Changed(parts, change, n_columns or parts.n_columns)
