"""Indexing, views and writes, with the meaning they have in NumPy.

A write makes a new array and points the tracer at it. A view remembers how it was made from its
source: a write to it goes to the source, and a write to the source remakes its views.
"""

import operator
import weakref
from typing import Any

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.primitives import Join, Linear, Primitive
from gramian.autodiff.rules.table import implements
from gramian.autodiff.scatter import Index, Patch, assemble, is_basic, keeps_first_axis
from gramian.autodiff.tracer import ESCAPED, RULES, Tracer, as_real, plain, record, variable


def positions(shape: tuple[int, ...]) -> np.ndarray:
    """An array of the given shape that holds the flat index of each entry."""
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def view(primitive: Primitive, x: Tracer, setting: Any) -> Tracer:
    """Record an operation that may return a view, and link the two tracers if it does."""
    result = record(primitive, x, setting)
    value = plain(result)
    if type(value) is np.ndarray and np.may_share_memory(value, plain(x)):
        result.source = primitive, x, setting
        if x.views is None:
            x.views = []
        x.views.append(weakref.ref(result))
    return result


def _point(target: Tracer, new: Tracer) -> None:
    target.value, target.tape, target.index = new.value, new.tape, new.index
    if target.views:
        alive = [child for reference in target.views if (child := reference()) is not None]
        target.views = [weakref.ref(child) for child in alive]
        for child in alive:
            _point(child, record(*child.source))


def _frozen_part(part: Any) -> Any:
    if type(part) in (int, slice) or part is None or part is Ellipsis:
        return part
    if isinstance(part, np.integer | Tracer):
        return operator.index(part)
    array = np.array(part)
    return array if array.size or array.dtype == bool else array.astype(int)


def _frozen(index: Any) -> Index:
    """The index as a tuple, with copies of any arrays."""
    return tuple(map(_frozen_part, index)) if type(index) is tuple else (_frozen_part(index),)


def _index_stack(stack: Any, _out: Any, _x: Any, index: Index) -> Any:
    if keeps_first_axis(index):
        return stack[(slice(None), *index)]
    return np.stack([item[index] for item in stack])


GETITEM = Linear("index", operator.getitem, lambda g, _o, _x, index: Patch(g, index), _index_stack)


@implements(operator.getitem)
def _getitem(x: Tracer, index: Any) -> Any:
    if type(index) is int and x.value.ndim == 1:  # the commonest case, and never a view
        return record(GETITEM, x, (index,))
    return view(GETITEM, x, _frozen(index))


def _assign(x: Any, values: Any, index: Index) -> np.ndarray:
    result = np.array(x, order="K")
    result[index] = values
    return result


def _assign_stacks(stacks: list[Any], index: Index) -> Any:
    if keeps_first_axis(index):
        return ASSIGN(*stacks, (slice(None), *index))
    return np.stack([ASSIGN(x, values, index) for x, values in zip(*stacks, strict=True)])


# A copy of x with `values` at an index that names no entry twice and has the shape of `values`.
ASSIGN: Join = Join(
    "assign",
    _assign,
    lambda g, position, index: g[index] if position else _cleared(g, index),
    _assign_stacks,
)


def _cleared(g: Any, index: Index) -> Any:
    return ASSIGN(g, np.zeros(plain(g)[index].shape), index)


def _unravel(flat: np.ndarray, shape: tuple[int, ...]) -> Index:
    return np.unravel_index(flat, shape) if shape else (np.array(flat.size > 0),)


@implements(operator.setitem)
def _setitem(x: Tracer, index: Any, values: Any) -> None:
    if type(plain(x)) is not np.ndarray:
        raise TypeError("A traced number does not support item assignment.")
    index, values = _frozen(index), as_real(values)
    shape = plain(x)[index].shape
    if values.shape != shape:
        extra = max(0, values.ndim - len(shape))  # NumPy drops leading axes of length 1
        values = np.broadcast_to(values.reshape(values.shape[extra:]), shape)
    if x.source is not None:
        primitive, base, setting = x.source
        flat = np.ravel(primitive.evaluate(positions(base.shape), setting)[index])
        return _setitem(base, _unravel(flat, base.shape), values.reshape(-1))
    if x.ndim and not is_basic(index):
        # Of several writes to one entry, the last counts.
        flat, last = np.unique(positions(x.shape)[index].ravel()[::-1], return_index=True)
        index, values = _unravel(flat, x.shape), values.reshape(-1)[values.size - 1 - last]
    return _point(x, ASSIGN(x, values, index))


def _require_traced(target: Any) -> None:
    if type(target) is not Tracer:
        raise NotDifferentiableError(
            "Writing into a plain array (by `+=`, `out=` or the like) would drop the derivative. "
            "Write `a = a + b`, or make the array by np.zeros(shape, like=x)."
        )


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = None) -> None:
    _require_traced(dst)
    old, new = plain(dst), plain(src)
    whole = type(src) is Tracer and dst.source is None and type(old) is type(new) is np.ndarray
    if whole and (old.shape, old.strides) == (new.shape, new.strides):
        _point(dst, src)
    else:
        _setitem(dst, ..., src)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    _require_traced(a)
    count, values = min(a.shape), as_real(val).reshape(-1)
    a[(np.arange(count),) * a.ndim] = values[np.arange(count) % values.size]


@implements((np.add, "at"))
def _add_at(a: Any, indices: Any, b: Any) -> None:
    _require_traced(a)
    index = _frozen(indices)
    a += assemble([Patch(np.broadcast_to(as_real(b), plain(a)[index].shape), index)], a.shape)


def _writable(like: Tracer, array: Any) -> Any:
    """A constant array as a tracer, so that traced values can be written into it."""
    if type(array) is Tracer or array.dtype != float:
        return array
    if not like.tape.recording:
        raise NotDifferentiableError(ESCAPED)
    return variable(like.tape, array)


def _enter_creators(create: Any, create_like: Any) -> None:
    RULES[create] = lambda like, *args, **options: _writable(like, create(*args, **options))
    RULES[create_like] = lambda a, *args, **options: _writable(
        a, create_like(plain(a), *args, **options)
    )


_enter_creators(np.zeros, np.zeros_like)
_enter_creators(np.ones, np.ones_like)
RULES[np.empty], RULES[np.empty_like] = RULES[np.zeros], RULES[np.zeros_like]
RULES[np.eye] = lambda like, *args, **options: _writable(like, np.eye(*args, **options))


@implements(np.full_like)
def _full_like(a: Tracer, fill_value: Any, *args: Any, **options: Any) -> Any:
    result = np.zeros_like(a, *args, **options)
    result[...] = fill_value
    return result


@implements(np.full)
def _full(like: Tracer, shape: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Any:
    return np.astype(_writable(like, np.zeros(shape, **options)) + fill_value, dtype)


@implements(np.asarray)
def _asarray(like: Tracer, a: Any, dtype: Any = None) -> Any:
    return _writable(like, np.astype(as_real(a), dtype, copy=type(a) is not Tracer))


@implements(np.array)
def _array(like: Tracer, object: Any, dtype: Any = None) -> Any:
    return np.copy(_asarray(like, object, dtype))
