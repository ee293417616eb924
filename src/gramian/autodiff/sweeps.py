"""The two modes: tangents pushed along a tape, and cotangents pulled back along it.

Both run first in plain arithmetic. Only a NaN in the answer calls for the slower sweeps of
singular.py, which tell whether it came from a branch that does not count.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gramian.autodiff import singular
from gramian.autodiff.scatter import Patch, PatchSum
from gramian.autodiff.tape import Node, Tape, last_uses
from gramian.autodiff.tracer import has_nan

# Node indices with their tangents or cotangents. In results, None stands for zero.
Seeds = Sequence[tuple[int, Any]]


def _has_nan(values: list[Any]) -> bool:
    return any(value is not None and has_nan(value) for value in values)


@np.errstate(all="ignore")
def reverse(tape: Tape, seeds: Seeds, wanted: Sequence[int]) -> list[Any]:
    """Cotangents of the `wanted` nodes."""
    found = _reverse(tape.nodes, seeds, wanted)
    return singular.reverse(tape.nodes, seeds, wanted) if _has_nan(found) else found


def _reverse(nodes: list[Node], seeds: Seeds, wanted: Sequence[int]) -> list[Any]:
    cotangents: list[Any] = [None] * len(nodes)
    patches: dict[int, PatchSum] = {}
    kept = set(wanted)
    for index, g in seeds:
        cotangents[index] = g if cotangents[index] is None else cotangents[index] + g
    for index in range(len(nodes) - 1, -1, -1):
        primitive, args, parents, out = nodes[index]
        g = cotangents[index]
        if index in patches:
            patched = patches.pop(index).total()
            g = cotangents[index] = patched if g is None else patched + g
        if g is None:
            continue
        if index not in kept:
            cotangents[index] = None
        for position, parent in parents:
            share = primitive.pull(position, g, out, args)
            if type(share) is Patch:
                if parent not in patches:
                    patches[parent] = PatchSum(args[position].shape)
                patches[parent].add(share)
            elif cotangents[parent] is None:
                cotangents[parent] = share
            else:
                cotangents[parent] = cotangents[parent] + share
            del share  # so that the next large array can take its memory
    return [cotangents[index] for index in wanted]


@np.errstate(all="ignore")
def forward(tape: Tape, seeds: Seeds, wanted: Sequence[int]) -> list[Any]:
    """Tangents of the `wanted` nodes. Seeds and results are stacks, one item per direction."""
    found = _forward(tape.nodes, seeds, wanted)
    return singular.forward(tape.nodes, seeds, wanted) if _has_nan(found) else found


def _forward(nodes: list[Node], seeds: Seeds, wanted: Sequence[int]) -> list[Any]:
    last_use = last_uses(nodes, wanted)
    stacks = dict(seeds)
    for index, (primitive, args, parents, out) in enumerate(nodes):
        if index not in last_use:
            continue
        tangents = []
        for position, parent in parents:
            if parent in stacks:
                tangents.append((position, stacks[parent]))
        if tangents:
            stacks[index] = primitive.push(tangents, out, args)
        for _, parent in parents:
            if last_use[parent] == index:
                stacks.pop(parent, None)
    return [stacks.get(index) for index in wanted]
