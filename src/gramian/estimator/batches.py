"""Rows that are not in memory all at once: `Batches`, and Dask collections."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Batches:
    """A table too large for memory, to be given to `fit`, `verify` or `predict` in place of X.

    Args:
        read: Called once for each pass, it yields the same rows in the same order, in batches. A
            batch is X, or a tuple (X, y) or (X, y, sample_weight).
    """

    read: Callable[[], Iterable[Any]]

    def __post_init__(self) -> None:
        if not callable(self.read):
            raise TypeError("Batches takes a function that yields the batches afresh at each call.")

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:
        for batch in self.read():
            X, y, weights, *_ = (
                (*batch, None, None) if isinstance(batch, tuple) else (batch, None, None)
            )
            yield X, y, weights


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def is_delivered(X: Any) -> bool:
    return isinstance(X, Batches) or is_dask(X)


def row_wise(method: Method) -> Method:
    """Let a method with one result for each row of X work lazily on rows that come in parts."""

    @wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(X, Batches):
            return (method(self, rows, *args, **kwargs) for rows, _, _ in X if np.shape(rows)[0])
        if is_dask(X):
            from gramian.estimator.cluster import lazily

            return lazily(method, self, X, *args, **kwargs)
        return method(self, X, *args, **kwargs)

    return cast(Method, wrapper)
