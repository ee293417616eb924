"""Cotangents that are zero outside an index, so that reading n entries one by one costs O(n)."""

from typing import Any, NamedTuple

import numpy as np

from gramian.autodiff.primitives import Join

Index = tuple[Any, ...]


class Patch(NamedTuple):
    """`values` at `where`, and zero elsewhere."""

    values: Any
    where: Index


def is_basic(index: Index) -> bool:
    """Whether the index holds no array, and so names no entry twice."""
    return np.ndarray not in map(type, index)


def keeps_first_axis(index: Index) -> bool:
    """Whether a slice put before the index stays the first axis of the result."""
    return is_basic(index) or (
        np.ptp(places := [i for i, x in enumerate(index) if type(x) in (np.ndarray, int)])
        < len(places)
    )


def _add_patches(*args: Any) -> np.ndarray:
    *patches, (indices, shape) = args
    total = np.zeros(shape)
    for values, index in zip(patches, indices, strict=True):
        if is_basic(index):
            total[index] += values
        else:
            np.add.at(total, index, values)
    return total


def _add_stacked_patches(stacks: list[Any], setting: Any) -> Any:
    indices, shape = setting
    if all(map(keeps_first_axis, indices)):
        shifted = [(slice(None), *index) for index in indices]
        return SCATTER(*stacks, (shifted, (len(stacks[0]), *shape)))
    return np.stack([SCATTER(*patches, setting) for patches in zip(*stacks, strict=True)])


SCATTER = Join(
    "scatter", _add_patches, lambda g, i, setting: g[setting[0][i]], _add_stacked_patches
)


def assemble(patches: list[Patch], shape: tuple[int, ...]) -> Any:
    """The sum of patches, as an array."""
    values, indices = zip(*patches, strict=True)
    return SCATTER(*values, (indices, shape))
