"""Sums, products, extremes and the statistics made of them."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gramian.autodiff.errors import refuse_options
from gramian.autodiff.primitives import Linear, restore, spread
from gramian.autodiff.rules.table import implements
from gramian.autodiff.tracer import RULES, as_real, plain, record

Axes = tuple[int, ...]


def axes_of(a: Any, axis: Any) -> Axes:
    if axis is None:
        return tuple(range(a.ndim))
    if type(axis) is int:
        return (normalize_axis_index(axis, a.ndim),)
    return normalize_axis_tuple(axis, a.ndim)


def _shifted(axes: Axes) -> Axes:
    return tuple(axis + 1 for axis in axes)


def _unsum(g: Any, _out: Any, _x: Any, axes: Axes) -> Any:
    return spread(restore(g, _x.shape, axes) if g.ndim else g, _x.shape)


SUM = Linear("sum", np.add.reduce, _unsum, lambda stack, _o, _x, axes: stack.sum(_shifted(axes)))
CUMSUM = Linear(
    "cumsum",
    np.cumsum,
    lambda g, _o, _x, axis: np.flip(np.cumsum(np.flip(g, axis), axis), axis),
    lambda stack, _o, _x, axis: np.cumsum(stack, axis + 1),
)
# The mean of the entries that equal the extreme: ties share alike. The setting is the extreme
# itself, the axes, the mask of those entries and their number.
EXTREME = Linear(
    "extreme",
    lambda _x, setting: setting[0],
    lambda g, _o, _x, s: np.where(s[2], restore(g / s[3], _x.shape, s[1]), 0.0),
    lambda stack, _o, _x, s: np.where(s[2], stack, 0.0).sum(_shifted(s[1])) / s[3],
)


def _reduction(name: str, reduce: Callable[[Any, Axes], Any]) -> Callable:
    """Give `reduce(a, axes)` the options of np.sum."""

    def rule(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        if out is not None or dtype is not None:
            refuse_options(f"numpy.{name}", out=out, dtype=None if dtype == a.dtype else dtype)
        axes = axes_of(a, axis)
        return restore(reduce(a, axes), a.shape, axes) if keepdims else reduce(a, axes)

    return rule


def _merged(a: Any, axes: Axes) -> Any:
    """`a` with the given axes made into one, which comes first."""
    rest = [i for i in range(a.ndim) if i not in axes]
    return a.transpose([*axes, *rest]).reshape(_count(a, axes), *(a.shape[i] for i in rest))


def _count(a: Any, axes: Axes) -> int:
    return prod(a.shape[axis] for axis in axes)


def _prod(a: Any, axes: Axes) -> Any:
    # Multiplying halves needs no division, so it is right at zeros, to every order.
    a, result = _merged(a, axes), 1.0
    if not len(a):
        return np.ones(a.shape[1:])[()]
    while len(a) > 1:
        half = len(a) // 2
        if len(a) % 2:
            result = result * a[-1]
        a = a[:half] * a[half : 2 * half]
    return result * a[0]


def _extreme(ufunc: np.ufunc, a: Any, axes: Axes) -> Any:
    value = plain(a)
    best = ufunc.reduce(value, axes)
    chosen = (value == restore(best, a.shape, axes)) | (value != value)
    count = np.where(np.isnan(best), np.nan, np.count_nonzero(chosen, axes))
    return EXTREME(a, (best, axes, chosen, count))


def _logsumexp(a: Any, axes: Axes) -> Any:
    largest = plain(a).max(axes, initial=-np.inf)
    shift = restore(largest, a.shape, axes)
    if np.isinf(shift).any():  # there the result is the infinity, whatever the other entries do
        a, shift = np.where(np.isinf(shift), 0.0, a), np.where(np.isinf(shift), 0.0, shift)
    return np.log(np.exp(a - shift).sum(axes)) + largest


def _median(a: Any, axes: Axes) -> Any:
    ordered = np.sort(_merged(a, axes), 0)
    middle = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return middle * np.where(np.isnan(ordered[-1]), np.nan, 1.0)


def _nansum(a: Any, axes: Axes) -> Any:
    return np.where(np.isnan(a), 0.0, a).sum(axes)


_sum = _reduction("sum", partial(record, SUM))
_max = _reduction("max", partial(_extreme, np.maximum))
_min = _reduction("min", partial(_extreme, np.minimum))
RULES[np.sum] = _sum
RULES[np.prod] = _reduction("prod", _prod)
RULES[np.mean] = _reduction("mean", lambda a, axes: SUM(a, axes) / _count(a, axes))
RULES[np.nansum] = _reduction("nansum", _nansum)
RULES[np.nanmean] = _reduction("nanmean", lambda a, axes: _nansum(a, axes) / (a == a).sum(axes))


def _without_dtype(rule: Callable) -> Callable:
    return lambda a, axis=None, out=None, keepdims=False: rule(a, axis, None, out, keepdims)


RULES[np.max] = RULES[np.amax] = _without_dtype(_max)
RULES[np.min] = RULES[np.amin] = _without_dtype(_min)
RULES[np.ptp] = _without_dtype(lambda *args: _max(*args) - _min(*args))
RULES[np.median] = lambda a, axis=None, *, keepdims=False: _reduction("median", _median)(
    a, axis, keepdims=keepdims
)


@implements(np.var)
def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    squares = np.square(a - a.mean(axis, keepdims=True))
    return squares.sum(axis, keepdims=keepdims) / max(_count(a, axes_of(a, axis)) - ddof, 0)


@implements(np.std)
def _std(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


@implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    a, weights = as_real(a), as_real(weights)
    if weights.shape != a.shape:
        if axis is None or weights.shape != tuple(a.shape[i] for i in axes_of(a, axis)):
            raise ValueError("The shape of weights must be that of a, or of a along axis.")
        axes = axes_of(a, axis)
        shape = [n if i in axes else 1 for i, n in enumerate(a.shape)]
        weights = weights.transpose(np.argsort(axes).tolist()).reshape(shape)
    return (a * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


@implements(np.cov)
def _cov(m: Any, *, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    rows = np.atleast_2d(m if rowvar else m.T)
    centred = rows - rows.mean(1, keepdims=True)
    divisor = max(rows.shape[1] - ((not bias) if ddof is None else ddof), 0)
    return np.squeeze(centred @ centred.T / divisor)


@implements(np.cumsum)
def _cumsum(a: Any, axis: int | None = None) -> Any:
    return CUMSUM(a.ravel(), 0) if axis is None else CUMSUM(a, normalize_axis_index(axis, a.ndim))


@implements(np.cumprod)
def _cumprod(a: Any, axis: int | None = None) -> Any:
    # By doubling: after each round an entry holds the product of twice as many as before.
    a = np.moveaxis(a.ravel() if axis is None else a, axis or 0, 0)
    step = 1
    while step < len(a):
        a = np.concatenate([a[:step], a[step:] * a[:-step]])
        step *= 2
    return np.moveaxis(a, 0, axis or 0).copy()


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(as_real(y), axis, -1)
    if x is not None:
        x = as_real(x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return (dx * (y[..., 1:] + y[..., :-1]) / 2).sum(-1)


def _ufunc_method(name: str, rule: Callable) -> Callable:
    def method(a: Any, axis: Any = 0, **options: Any) -> Any:
        refuse_options(name, **{k: v for k, v in options.items() if k != "keepdims"})
        return rule(a, axis, **options)

    return method


for (_ufunc, _method), _rule in {
    (np.add, "reduce"): _sum,
    (np.multiply, "reduce"): RULES[np.prod],
    (np.maximum, "reduce"): _max,
    (np.minimum, "reduce"): _min,
    (np.logaddexp, "reduce"): _reduction("logaddexp.reduce", _logsumexp),
    (np.add, "accumulate"): _cumsum,
    (np.multiply, "accumulate"): _cumprod,
}.items():
    RULES[_ufunc, _method] = _ufunc_method(f"numpy.{_ufunc.__name__}.{_method}", _rule)
