"""NumPy's ufuncs, `where` and `clip`. At a kink the derivative is the mean of the two sides."""

import operator
from collections.abc import Callable
from math import factorial, log, pi
from typing import Any

import numpy as np

from gramian.autodiff.errors import refuse_options
from gramian.autodiff.primitives import Elementwise
from gramian.autodiff.rules.table import elementwise, implements, piecewise_constant, untraced
from gramian.autodiff.tracer import RULES, Tracer, as_real, has_nan, plain, record

_ufunc: np.ufunc
FIRST, EITHER, BOTH = [{0}], [{0}, {1}], [{0, 1}]

piecewise_constant(
    np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isclose,
    np.allclose, np.array_equal, np.isfinite, np.isinf, np.isnan, np.isneginf, np.isposinf,
    np.isreal, np.isrealobj, np.iscomplex, np.iscomplexobj, np.sign, np.signbit, np.floor, np.ceil,
    np.trunc, np.rint, np.round, np.around, np.floor_divide, np.logical_and, np.logical_or,
    np.logical_not, np.logical_xor, np.all, np.any, np.argmax, np.argmin, np.argsort,
    np.argpartition, np.argwhere, np.nonzero, np.flatnonzero, np.count_nonzero, np.searchsorted,
    np.digitize, np.shape, np.ndim, np.size, np.result_type, np.linalg.matrix_rank,
    np.diag_indices_from, np.tril_indices_from, np.triu_indices_from,
)  # fmt: skip

elementwise(
    np.add, lambda g, _o, _x, _y: g, lambda g, _o, _x, _y: g, evaluate=operator.add, linear=BOTH
)
elementwise(
    np.subtract,
    lambda g, _o, _x, _y: g,
    lambda g, _o, _x, _y: -g,
    evaluate=operator.sub,
    linear=BOTH,
)
MULTIPLY = elementwise(
    np.multiply,
    lambda g, _o, _x, y: g * y,
    lambda g, _o, x, _y: g * x,
    evaluate=operator.mul,
    linear=EITHER,
)
DIVIDE = elementwise(
    np.divide,
    lambda g, _o, _x, y: g / y,
    lambda g, out, _x, y: -(g * out) / y,
    evaluate=operator.truediv,
    linear=FIRST,
)
elementwise(np.negative, lambda g, _o, _x: -g, evaluate=operator.neg, linear=FIRST)
for _ufunc in (np.positive, np.conjugate):
    elementwise(_ufunc, lambda g, _o, _x: g, linear=FIRST)
for _ufunc in (np.deg2rad, np.radians):
    elementwise(_ufunc, lambda g, _o, _x: g * (pi / 180), linear=FIRST)
for _ufunc in (np.rad2deg, np.degrees):
    elementwise(_ufunc, lambda g, _o, _x: g * (180 / pi), linear=FIRST)
for _ufunc in (np.remainder, np.fmod):
    elementwise(
        _ufunc,
        lambda g, _o, _x, _y: g,
        lambda g, out, x, y: g * np.rint((plain(out) - plain(x)) / plain(y)),
        linear=BOTH,
    )

ABSOLUTE = elementwise(np.absolute, lambda g, _o, x: g * np.sign(x), evaluate=abs)
RULES[np.fabs] = RULES[np.absolute]
elementwise(np.copysign, lambda g, out, x, _y: g * (np.sign(x) * np.sign(out)), lambda g, *_: 0 * g)
elementwise(np.reciprocal, lambda g, out, _x: -(g * out) * out)
elementwise(np.sqrt, lambda g, out, _x: 0.5 * g / out)
elementwise(np.cbrt, lambda g, out, _x: g / (3 * out * out))
elementwise(np.exp, lambda g, out, _x: g * out)
elementwise(np.exp2, lambda g, out, _x: g * out * log(2))
elementwise(np.expm1, lambda g, _o, x: g * np.exp(x))


def on_domain(g: Any, out: Any) -> Any:
    """g, but NaN where the value is: log(-1) has no slope, though 1/x has a value there."""
    return g * np.where(np.isnan(out), np.nan, 1.0) if has_nan(out) else g


elementwise(np.log, lambda g, out, x: on_domain(g, out) / x)
elementwise(np.log2, lambda g, out, x: on_domain(g, out) / (x * log(2)))
elementwise(np.log10, lambda g, out, x: on_domain(g, out) / (x * log(10)))
elementwise(np.log1p, lambda g, out, x: on_domain(g, out) / (1 + x))
elementwise(np.sin, lambda g, _o, x: g * np.cos(x))
elementwise(np.cos, lambda g, _o, x: -np.sin(x) * g)
elementwise(np.tan, lambda g, out, _x: g * (1 + out * out))
elementwise(np.arcsin, lambda g, _o, x: g / np.sqrt((1 - x) * (1 + x)))
elementwise(np.arccos, lambda g, _o, x: -g / np.sqrt((1 - x) * (1 + x)))
elementwise(np.arctan, lambda g, _o, x: g / (1 + x * x))
elementwise(np.sinh, lambda g, _o, x: g * np.cosh(x))
elementwise(np.cosh, lambda g, _o, x: g * np.sinh(x))
elementwise(np.arcsinh, lambda g, _o, x: g / np.hypot(x, 1.0))
elementwise(np.arccosh, lambda g, _o, x: g / (np.sqrt(x - 1) * np.sqrt(x + 1)))
elementwise(np.arctanh, lambda g, out, x: on_domain(g, out) / ((1 - x) * (1 + x)))
elementwise(
    np.arctan2,
    lambda g, _o, y, x: g * (x / (r := np.hypot(x, y)) / r),
    lambda g, _o, y, x: g * (-y / (r := np.hypot(x, y)) / r),
)

# 1 - tanh² loses every digit in the tails.
SECH_SQUARED = Elementwise(
    "sech²", lambda x: (np.cosh(x) ** 2) ** -1, lambda g, out, x: -2 * g * out * np.tanh(x)
)
elementwise(np.tanh, lambda g, _o, x: SECH_SQUARED(x) * g)

# 1 / (1 + exp(-x)), for use in rules, where overflow is silent.
LOGISTIC: Elementwise = Elementwise(
    "logistic", lambda x: 1 / (1 + np.exp(-x)), lambda g, out, x: g * out * LOGISTIC(-x)
)


def _share(g: Any, _out: Any, x: Any, y: Any) -> Any:
    """eˣ / (eˣ + eʸ). Two impossible events tie, so that they leave the others' slopes alone."""
    gap = x - y
    return g * LOGISTIC(np.where(x == y, np.nan_to_num(gap), gap) if has_nan(gap) else gap)


elementwise(np.logaddexp, _share, lambda g, _o, x, y: _share(g, _o, y, x))
RULES[np.logaddexp2] = lambda x, y: np.logaddexp(as_real(x) * log(2), as_real(y) * log(2)) / log(2)

# x / length, and 0 where the length is 0. Its own derivative there is infinite, as it should be.
DIRECTION = Elementwise(
    "direction",
    lambda x, length: x / np.where(length == 0, 1.0, length),
    lambda g, _o, _x, length: g / length,
    lambda g, out, _x, length: -(g * out) / length,
)
elementwise(
    np.hypot,
    lambda g, out, x, _y: g * DIRECTION(x, out),
    lambda g, out, _x, y: g * DIRECTION(y, out),
)


def _power_by_base(g: Any, _out: Any, x: Any, p: Any) -> Any:
    if type(p) in (int, float):
        return g * p * x ** (p - 1) if p else g * 0.0
    # x⁰ is flat at x = 0 too.
    return g * (p * x ** (p - 1 + ((p == 0) & (x == 0))))


def _power_by_exponent(g: Any, out: Any, x: Any, p: Any) -> Any:
    # 0ᵖ is flat for p > 0.
    return g * (out * np.log(x + ((x == 0) & (p > 0))))


POWER = Elementwise("power", operator.pow, _power_by_base, _power_by_exponent)
SQUARE = Elementwise("square", lambda x: x * x, lambda g, _o, x: 2.0 * g * x)


@implements(np.square)
def _square(x: Any) -> Any:
    # |x|² and ‖x‖² are smooth at 0, which the chain rule through the kink cannot tell.
    primitive, args, parents, _ = x.tape.nodes[x.index]
    if primitive not in SMOOTH_SQUARES:
        return record(SQUARE, x)
    return SMOOTH_SQUARES[primitive](Tracer(args[0], x.tape, parents[0][1]), *args[1:])


# For an operation with a kink at 0, its square as a function of the same arguments.
SMOOTH_SQUARES: dict[Any, Callable] = {ABSOLUTE: _square}


@implements(np.power, np.float_power)
def _power(x: Any, p: Any) -> Any:
    return _square(x) if isinstance(p, int | float) and p == 2 else record(POWER, x, p)


def _chosen(g: Any, out: Any, x: Any, rival: Any) -> Any:
    """The share of x in whichever of x and its rival was picked."""
    out, x, rival = plain(out), plain(x), plain(rival)
    share, tied = x == out, x == rival
    if np.count_nonzero(tied):
        share = share - 0.5 * tied
    return on_domain(g, out) * share


for _ufunc in (np.maximum, np.minimum, np.fmax, np.fmin):
    elementwise(_ufunc, _chosen, lambda g, out, x, y: _chosen(g, out, y, x), linear=BOTH)

WHERE = Elementwise(
    "where",
    lambda x, y, condition: np.where(condition, x, y),
    lambda g, _o, _x, _y, condition: np.where(condition, g, 0.0),
    lambda g, _o, _x, _y, condition: np.where(condition, 0.0, g),
    settings=1,
    linear=BOTH,
)


@implements(np.where)
def _where(condition: Any, *branches: Any) -> Any:
    condition = np.array(untraced(condition), bool)
    return WHERE(*map(as_real, branches), condition) if branches else np.nonzero(condition)


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@implements(np.clip)
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, min: Any = None, max: Any = None
) -> Any:
    refuse_options("numpy.clip", out=out)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.positive(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@implements(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    filled = np.nan_to_num(plain(x), nan=nan, posinf=posinf, neginf=neginf)
    return np.where(np.isfinite(x), x, filled)[()]


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = as_real(x)
    total = np.zeros(x.shape)
    for coefficient in as_real(p):
        total = total * x + coefficient
    return total


_SINC_SERIES = [(-1) ** k / factorial(2 * k + 1) for k in range(12, -1, -1)]


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    # The derivatives of sin(t) / t cancel badly near 0.
    t, near = pi * x, abs(plain(x)) < 0.3
    small, large = np.where(near, t, 0.0), np.where(near, 1.0, t)
    return np.where(near, _polyval(_SINC_SERIES, small * small), np.sin(large) / large)[()]
