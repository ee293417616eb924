"""Nested containers of arrays: dicts, lists, tuples, named tuples and dataclasses."""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from numbers import Number
from typing import Any

import numpy as np

from gramian.autodiff.tracer import Tracer, as_real

_ARRAYS = frozenset({np.ndarray, float, np.float64, Tracer})


def _is_vector(items: list) -> bool:
    """Whether a list holds only numbers, or only such lists of one length."""
    if items and all(type(item) is list for item in items):
        return len({len(item) for item in items}) == 1 and all(map(_is_vector, items))
    return bool(items) and all(
        isinstance(item, Number) or getattr(item, "ndim", None) == 0 for item in items
    )


def map_leaves(function: Callable, tree: Any, *others: Any) -> Any:
    """A tree like the first, of `function` at matching leaves. A list of numbers is one leaf."""
    if type(tree) in _ARRAYS:
        return function(tree, *others)
    if tree is None:
        return None
    if isinstance(tree, dict):
        if any(not isinstance(other, dict) or other.keys() != tree.keys() for other in others):
            raise ValueError(f"Expected a dict with the keys {list(tree)}.")
        result = copy.copy(tree)
        for key, item in tree.items():
            result[key] = map_leaves(function, item, *(other[key] for other in others))
        return result
    if isinstance(tree, tuple) or (isinstance(tree, list) and not _is_vector(tree)):
        if any(not hasattr(other, "__len__") or len(other) != len(tree) for other in others):
            raise ValueError(f"Expected a sequence of length {len(tree)}.")
        items = [map_leaves(function, *group) for group in zip(tree, *others, strict=True)]
        return getattr(tree, "_make", type(tree))(items)
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        instance = copy.copy(tree)
        for field in dataclasses.fields(tree):
            group = (getattr(owner, field.name) for owner in (tree, *others))
            object.__setattr__(instance, field.name, map_leaves(function, *group))
        return instance
    return function(tree, *others)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree of the same form with other leaves."""
    remaining = iter(new_leaves)
    if type(tree) in _ARRAYS:
        return next(remaining)
    return map_leaves(lambda _: next(remaining), tree)


def flatten(tree: Any) -> tuple[Any, Callable[[Any], Any]]:
    """All the numbers of a container as one vector, and the function that turns such a vector back.

    Both directions are differentiable, so an optimiser of vectors can work on any container.
    """
    arrays = [as_real(leaf) for leaf in leaves(tree)]
    shapes = [array.shape for array in arrays]
    edges = np.cumsum([0, *(array.size for array in arrays)]).tolist()

    def unflatten(vector: Any) -> Any:
        vector = as_real(vector)
        if vector.shape != (edges[-1],):
            raise ValueError(f"Expected a vector of {edges[-1]} numbers, not shape {vector.shape}.")
        parts = zip(edges, edges[1:], shapes, strict=False)
        return rebuild(tree, (vector[a:b].reshape(s) if s else vector[a] for a, b, s in parts))

    return np.concatenate([np.zeros(0), *(array.ravel() for array in arrays)]), unflatten
