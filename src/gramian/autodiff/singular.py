"""Sweeps in which a zero that is there by construction beats an infinity or a NaN.

Beside each tangent or cotangent goes a mask of its *live* entries. An entry is dead if it is zero
in the seed, in a branch not taken, never indexed, or multiplied by a constant zero; it then adds
nothing, whatever it meets. A live entry that merely happens to be zero still gives NaN with an
infinite slope: in cbrt(x)**3 at 0, the answer 0 would be wrong.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gramian.autodiff.primitives import (
    Bilinear,
    Elementwise,
    Reduction,
    align,
    restore,
    sum_to_shape,
)
from gramian.autodiff.scatter import Patch, assemble
from gramian.autodiff.tape import Node, last_uses
from gramian.autodiff.tracer import Tracer

# A tangent or cotangent, and an array that is positive at its live entries and zero elsewhere.
Masked = tuple[Any, Any]


def _counts(factor: Any) -> Any:
    """1 at all but constant zeros. A zero that an enclosing derivative varies is not constant."""
    return np.ones(factor.shape) if type(factor) is Tracer else 1.0 * (factor != 0)


def _seed(g: Any) -> Masked:
    return g, _counts(g)


def _add(first: Masked | None, second: Masked) -> Masked:
    value, live = second if first is None else (first[0] + second[0], first[1] + second[1])
    return value, np.sign(live)


def _elementwise(node: Node, position: int, g: Any, live: Any) -> Masked:
    primitive, args, parents, out = node
    rule = primitive.rules[position]
    if primitive.is_linear(parents):
        live = live * _counts(rule(np.float64(1), out, *args))
    live = live * np.ones(out.shape)
    return np.where(live > 0, rule(g, out, *args), 0.0), live


def _product(apply: Callable, node: Node, position: int, g: Any, live: Any) -> Masked:
    """`apply(g, args)` with the terms of dead entries and of constant zeros left out."""
    _, args, parents, _ = node
    other = args[1 - position]

    def times(left: Any, factor: Any) -> Any:
        return apply(left, [*args[: 1 - position], factor, *args[2 - position :]])

    counts = _counts(other) if len(parents) == 1 else np.ones(other.shape)
    bad_g, bad_other = ~np.isfinite(g), ~np.isfinite(other)
    spoilt = times(1.0 * bad_g, counts) + times(live, 1.0 * bad_other) > 0
    clean = times(np.where(bad_g, 0.0, g), np.where(bad_other, 0.0, other))
    return np.where(spoilt, times(g, other), clean), times(live, counts)


def _pull(node: Node, position: int, g: Any, live: Any) -> Masked:
    primitive, args, parents, out = node
    shape = args[position].shape

    def apply(cotangent: Any, args: list[Any]) -> Any:
        share = primitive.pull(position, cotangent, out, args)
        return assemble([share], shape) if type(share) is Patch else share

    if isinstance(primitive, Elementwise):
        share, live = _elementwise(node, position, g, live)
        return sum_to_shape(share, shape), sum_to_shape(live, shape)
    if isinstance(primitive, Bilinear):
        return _product(apply, node, position, g, live)
    if isinstance(primitive, Reduction):
        live = restore(live, shape, args[1]) * np.ones(shape)
        return np.where(live > 0, apply(g, args), 0.0), live
    return apply(g, args), apply(live, args) if primitive.is_linear(parents) else np.ones(shape)


def reverse(nodes: list[Node], seeds: Sequence[tuple[int, Any]], wanted: Sequence[int]) -> list:
    found: dict[int, Masked] = {}
    kept = set(wanted)
    for index, g in seeds:
        found[index] = _add(found.get(index), _seed(g))
    for index in range(len(nodes) - 1, -1, -1):
        if index in found:
            g, live = found[index] if index in kept else found.pop(index)
            for position, parent in nodes[index][2] if live.any() else ():
                found[parent] = _add(found.get(parent), _pull(nodes[index], position, g, live))
    return [found[index][0] if index in found else None for index in wanted]


def _push(node: Node, given: list[tuple[int, Masked]]) -> Masked:
    primitive, args, parents, out = node
    if primitive.is_linear(parents) and not isinstance(primitive, Elementwise | Bilinear):
        stacks = [(position, stack) for position, (stack, _) in given]
        masks = [(position, live) for position, (_, live) in given]
        return primitive.push(stacks, out, args), primitive.push(masks, out, args)

    def apply(position: int, stack: Any, args: list[Any]) -> Any:
        return primitive.push_one(position, stack, out, args)

    total: Any = None
    for position, (stack, live) in given:
        if isinstance(primitive, Elementwise):
            part = _elementwise(node, position, align(stack, out.ndim), align(live, out.ndim))
        elif isinstance(primitive, Bilinear):
            part = _product(partial(apply, position), node, position, stack, live)
        else:
            moving = align(live.reshape(len(live), -1).any(1), out.ndim) * np.ones(out.shape)
            part = np.where(moving > 0, apply(position, stack, args), 0.0), moving
        total = _add(total, part)
    return total


def forward(nodes: list[Node], seeds: Sequence[tuple[int, Any]], wanted: Sequence[int]) -> list:
    last_use = last_uses(nodes, wanted)
    found = {index: _seed(stack) for index, stack in seeds}
    for index, node in enumerate(nodes):
        given = [(position, found[parent]) for position, parent in node[2] if parent in found]
        if given and index in last_use:
            found[index] = _push(node, given)
            for _, parent in node[2]:
                if last_use[parent] == index:
                    found.pop(parent, None)
    return [found[index][0] if index in found else None for index in wanted]
