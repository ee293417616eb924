"""Cotangents that are zero outside an index, so that reading n entries one by one costs O(n)."""

from typing import Any, NamedTuple

import numpy as np

from gramian.autodiff.primitives import Join
from gramian.autodiff.tracer import Tracer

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
    if len(index) == 1 or is_basic(index):
        return True
    # NumPy moves the axes of index arrays to the front unless the arrays are adjacent.
    places = [i for i, part in enumerate(index) if type(part) in (np.ndarray, int)]
    return places[-1] - places[0] < len(places)


def _add_patch(total: np.ndarray, values: Any, index: Index) -> None:
    if is_basic(index):
        total[index] += values
    else:
        np.add.at(total, index, values)


def _add_patches(*args: Any) -> np.ndarray:
    *patches, (indices, shape) = args
    total = np.zeros(shape)
    for values, index in zip(patches, indices, strict=True):
        _add_patch(total, values, index)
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


class PatchSum:
    """A running sum. Plain patches are added at once; traced ones wait for a single operation."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.known = np.zeros(shape)
        self.traced: list[Patch] = []

    def add(self, patch: Patch) -> None:
        if type(patch.values) is Tracer:
            self.traced.append(patch)
        else:
            _add_patch(self.known, *patch)

    def total(self) -> Any:
        return assemble(self.traced, self.known.shape) + self.known if self.traced else self.known
