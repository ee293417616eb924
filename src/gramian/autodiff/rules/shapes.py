"""Functions that rearrange, repeat or join entries."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.primitives import Join, Linear, align, sum_to_shape
from gramian.autodiff.rules.mutation import positions, view
from gramian.autodiff.rules.table import implements
from gramian.autodiff.scatter import Patch, assemble
from gramian.autodiff.tracer import RULES, Tracer, as_real, plain

RESHAPE = Linear(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, _o, _x, _shape: g.reshape(_x.shape),
    lambda stack, _o, _x, _shape: stack.reshape(len(stack), *_o.shape),
)
TRANSPOSE = Linear(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, _o, _x, axes: g.transpose([axes.index(i) for i in range(len(axes))]),
    lambda stack, _o, _x, axes: stack.transpose(0, *(axis + 1 for axis in axes)),
)
BROADCAST = Linear(
    "broadcast_to",
    np.broadcast_to,
    lambda g, _o, _x, _shape: sum_to_shape(g, _x.shape),
    lambda stack, _o, _x, _shape: np.broadcast_to(align(stack, _o.ndim), (len(stack), *_o.shape)),
)
COPY = Linear(
    "copy", lambda x, order: x.copy(order), lambda g, _o, _x, _order: g, lambda stack, *_: stack
)
# Any function that only picks entries shows which, when it is given their positions.
PICK = Linear(
    "pick",
    lambda x, pick: pick(x),
    lambda g, _o, _x, pick: assemble(
        [Patch(g, (np.asarray(pick(positions(_x.shape))),))], (_x.size,)
    ).reshape(_x.shape),
    lambda stack, _o, _x, pick: stack.reshape(len(stack), _x.size)[:, pick(positions(_x.shape))],
)


@implements(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        raise NotDifferentiableError(f"Reshaping has no derivative rule for order={order!r}.")
    shape = tuple(shape) if np.iterable(shape) else (shape,)
    return view(RESHAPE, a, shape) if order == "C" else view(RESHAPE, a.T, shape[::-1]).T


@implements(np.ravel)
def _ravel(a: Any, order: str = "C") -> Any:
    # Unlike reshape, ravel copies whatever is not contiguous.
    flat = _reshape(a, -1, order)
    return flat if plain(flat).flags.c_contiguous else flat.copy()


@implements(np.transpose)
def _transpose(a: Any, axes: Any = None) -> Any:
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return view(TRANSPOSE, a, order)


@implements(np.swapaxes)
def _swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return view(TRANSPOSE, a, tuple(order))


@implements(np.moveaxis)
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    # An empty array whose axis i has length i shows where each axis goes.
    return view(TRANSPOSE, a, np.moveaxis(np.empty(range(a.ndim)), source, destination).shape)


@implements(np.astype)
def _astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    if np.dtype(dtype) != float:
        raise NotDifferentiableError(f"A cast to {np.dtype(dtype)} would drop the derivative.")
    return np.copy(x) if copy else x


RULES[np.matrix_transpose] = RULES[np.linalg.matrix_transpose] = lambda x: _swapaxes(x, -1, -2)
RULES[np.broadcast_to] = lambda array, shape: view(BROADCAST, array, shape)
RULES[np.copy] = lambda a, order="K": COPY(a, order)
RULES[np.real] = lambda val: val
RULES[np.imag] = lambda val: np.zeros(val.shape)


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(np.broadcast_to(arg, shape) for arg in args)


def _reshaping(function: Callable, a: Any, *args: Any, **options: Any) -> Any:
    a = as_real(a)
    return a.reshape(function(plain(a), *args, **options).shape)


def _reshaping_each(function: Callable, *arrays: Any) -> Any:
    results = tuple(_reshaping(function, array) for array in arrays)
    return results if len(results) > 1 else results[0]


def _picking(function: Callable, a: Any, *args: Any, **options: Any) -> Any:
    if any(type(value) is Tracer for value in (*args, *options.values())) or "out" in options:
        raise NotDifferentiableError(
            f"numpy.{function.__name__} is differentiable in its first argument only."
        )
    args, options = copy.deepcopy((args, options))
    return view(PICK, a, lambda x: function(x, *args, **options))


def _split(function: Callable, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    before = [slice(None)] * normalize_axis_index(axis, ary.ndim)
    parts = function(np.arange(ary.shape[axis]), indices_or_sections)
    return [ary[(*before, slice(p[0], p[-1] + 1) if p.size else slice(0))] for p in parts]


RULES[np.hsplit] = lambda ary, sections: _split(np.split, ary, sections, min(ary.ndim - 1, 1))
RULES[np.vsplit] = lambda ary, sections: _split(np.split, ary, sections, 0)
RULES[np.dsplit] = lambda ary, sections: _split(np.split, ary, sections, 2)
RULES[np.unstack] = lambda x, *, axis=0: tuple(np.moveaxis(x, axis, 0))

_FAMILIES: dict[Callable, tuple[Callable, ...]] = {
    _reshaping: (np.squeeze, np.expand_dims),
    _reshaping_each: (np.atleast_1d, np.atleast_2d, np.atleast_3d),
    _split: (np.split, np.array_split),
    _picking: (
        np.flip, np.fliplr, np.flipud, np.rot90, np.roll, np.tile, np.repeat, np.resize, np.delete,
        np.take, np.take_along_axis, np.diagonal, np.linalg.diagonal,
    ),
}  # fmt: skip
for _rule, _functions in _FAMILIES.items():
    RULES.update({function: partial(_rule, function) for function in _functions})


@implements(np.diag)
def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim != 1:
        return _picking(np.diag, v, k)
    size, steps = len(v) + abs(k), np.arange(len(v))
    return assemble([Patch(v, (steps + max(-k, 0), steps + max(k, 0)))], (size, size))


RULES[np.tril] = lambda m, k=0: np.where(np.tril(np.ones(m.shape[-2:], bool), k), m, 0.0)
RULES[np.triu] = lambda m, k=0: np.where(np.triu(np.ones(m.shape[-2:], bool), k), m, 0.0)


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return _picking(np.pad, array, pad_width, mode)
    if mode != "constant":
        raise NotDifferentiableError(f"numpy.pad has no derivative rule for mode={mode!r}.")
    border = np.pad(np.zeros(array.shape), pad_width, constant_values=constant_values)
    result = np.zeros(border.shape, like=array) + border
    result[np.pad(np.ones(array.shape, bool), pad_width)] = array.ravel()
    return result


def _concatenate_stacks(stacks: list[Any], setting: Any) -> Any:
    return CONCATENATE(*stacks, (setting[0] + 1, setting[1]))


# Its setting is the axis, and where each array starts along it.
CONCATENATE: Join = Join(
    "concatenate",
    lambda *args: np.concatenate(args[:-1], args[-1][0]),
    lambda g, i, setting: g[(*[slice(None)] * setting[0], slice(*setting[1][i]))],
    _concatenate_stacks,
)
STACK: Join = Join(
    "stack",
    lambda *args: np.stack(args[:-1], args[-1]) if args[-1] else np.array(args[:-1]),
    lambda g, i, axis: g[(*[slice(None)] * axis, i)],
    lambda stacks, axis: STACK(*stacks, axis + 1),
)


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: int | None = 0) -> Any:
    arrays = [as_real(array).ravel() if axis is None else as_real(array) for array in arrays]
    axis = normalize_axis_index(axis or 0, min(array.ndim for array in arrays))
    edges = accumulate((array.shape[axis] for array in arrays), initial=0)
    return CONCATENATE(*arrays, (axis, list(pairwise(edges))))


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0) -> Any:
    arrays = [as_real(array) for array in arrays]
    return STACK(*arrays, normalize_axis_index(axis, arrays[0].ndim + 1))


@implements(np.hstack)
def _hstack(tup: Any) -> Any:
    arrays = [np.atleast_1d(as_real(array)) for array in tup]
    return _concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


@implements(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return _concatenate([a if a.ndim > 1 else a.reshape(-1, 1) for a in map(as_real, tup)], 1)


RULES[np.vstack] = lambda tup: _concatenate([np.atleast_2d(as_real(a)) for a in tup], 0)
RULES[np.dstack] = lambda tup: _concatenate([np.atleast_3d(as_real(a)) for a in tup], 2)
RULES[np.append] = lambda arr, values, axis=None: _concatenate([arr, values], axis)


@implements(np.block)
def _block(arrays: Any) -> Any:
    entries: list[Any] = []
    start = 0

    def number(item: Any) -> Any:
        nonlocal start
        if type(item) is list:
            return [number(inner) for inner in item]
        entries.append(item := as_real(item))
        start += item.size
        return positions(item.shape) + (start - item.size)

    layout = np.block(number(arrays))
    return _concatenate(entries, None)[layout]


@implements(np.sort)
def _sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return np.take_along_axis(a, np.argsort(a, axis, kind="stable"), axis)


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    before = [slice(None)] * normalize_axis_index(axis, a.ndim)
    for _ in range(n):
        a = a[(*before, slice(1, None))] - a[(*before, slice(-1))]
    return a
