"""Values that write what is done to them on a tape. Nothing here knows a particular derivative."""

import operator
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gramian.autodiff.array_methods import ArrayMethods
from gramian.autodiff.errors import NotDifferentiableError, refuse_options
from gramian.autodiff.tape import MEDIUM, Tape

if TYPE_CHECKING:
    from gramian.autodiff.primitives import Primitive

# What to call in place of a NumPy function, a ufunc or a (ufunc, method) that is given a tracer.
RULES: dict[Any, Callable] = {}

_FLOAT = np.dtype(float)
_NUMBERS = frozenset({float, int, np.float64})
ESCAPED = (
    "A traced value outlived the call that was being differentiated, perhaps in a cache or an "
    "attribute. Return it from the function, or store stop_gradient(value)."
)


def _name(function: Any) -> str:
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else function.__name__


def _no_rule(name: str) -> NotDifferentiableError:
    return NotDifferentiableError(
        f"{name} has no derivative rule. Write it with other functions, or give it a `custom_rule`."
    )


class Tracer(ArrayMethods):
    """Stands for `value`, the result of node `index` of `tape`.

    Values never change. Writing to a tracer points it at a new node, and `source` and `views`
    (see rules/mutation.py) carry the write to the tracers that NumPy would have share its memory.
    """

    __slots__ = ("__weakref__", "index", "source", "tape", "value", "views")

    def __init__(self, value: Any, tape: Tape, index: int) -> None:
        self.value = value
        self.tape = tape
        self.index = index
        self.source: Any = None
        self.views: Any = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        rule = RULES.get(ufunc if method == "__call__" else (ufunc, method))
        if rule is None:
            raise _no_rule(_name(ufunc) + ("" if method == "__call__" else f".{method}"))
        if not options:
            return rule(*args)
        (out,) = options.pop("out", (None,))
        if method == "__call__":
            refuse_options(_name(ufunc), **options)
            options = {}
        result = rule(*args, **options)
        if out is not None:
            np.copyto(out, result)
        return result if out is None else out

    def __array_function__(self, function: Any, _types: Any, args: Any, options: Any) -> Any:
        rule = RULES.get(function)
        if rule is None:
            raise _no_rule(_name(function))
        if function in CREATORS:
            args = (self, *args)
        try:
            return rule(*args, **options)
        except TypeError as error:
            # NumPy has accepted the arguments, so a call that does not bind uses an option we lack.
            if error.__traceback__ and error.__traceback__.tb_next is None:
                given = f"{len(args)} positional arguments and the options {sorted(options)}"
                raise _no_rule(f"{_name(function)} with {given}") from None
            raise

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.ndim or dtype not in (None, object):
            raise NotDifferentiableError(
                "Conversion to a plain array (by np.array, np.asarray, assignment into a plain "
                "array, or a library that calls them) would drop the derivative. Use the value as "
                "it is, join with np.stack, or fill an array made by np.zeros(shape, like=x). "
                "For scipy.special.logsumexp, write np.logaddexp.reduce."
            )
        # np.array([a, b]) of traced numbers becomes an array of objects, which loses nothing.
        self.tape.made_object_array = True
        holder = np.empty(1, object)
        holder[0] = self
        return holder.reshape(())

    def __getitem__(self, index: Any) -> Any:
        return RULES[operator.getitem](self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        RULES[operator.setitem](self, index, value)

    __hash__ = None  # type: ignore[assignment]


# Functions that reach a tracer only by `like=`; their rules take that tracer first.
CREATORS = frozenset[Any]({np.array, np.asarray, np.empty, np.eye, np.full, np.ones, np.zeros})


def _define_operator(name: str, ufunc: np.ufunc, arithmetic: bool) -> None:
    def in_place(self: Tracer, other: Any) -> Any:
        result = RULES[ufunc](self, other)
        if type(plain(self)) is not np.ndarray:
            return result
        np.copyto(self, result)  # type: ignore[arg-type]
        return self

    setattr(Tracer, f"__{name}__", lambda *operands: RULES[ufunc](*operands))
    if arithmetic:
        setattr(Tracer, f"__r{name}__", lambda self, other: RULES[ufunc](other, self))
        setattr(Tracer, f"__i{name}__", in_place)


for _method, _ufunc in {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power,
    "matmul": np.matmul, "mod": np.remainder, "floordiv": np.floor_divide,
}.items():  # fmt: skip
    _define_operator(_method, _ufunc, arithmetic=True)
for _method, _ufunc in {
    "neg": np.negative, "pos": np.positive, "abs": np.absolute, "lt": np.less, "le": np.less_equal,
    "gt": np.greater, "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
}.items():  # fmt: skip
    _define_operator(_method, _ufunc, arithmetic=False)


def plain(value: Any) -> Any:
    """The NumPy value under any number of tracers."""
    while type(value) is Tracer:
        value = value.value
    return value


def has_nan(value: Any) -> bool:
    # A sum of squares is NaN only if an entry is, and is the quickest pass there is.
    value = plain(value)
    square = np.vdot(value, value) if value.ndim else value
    return square != square


def detached(value: Any) -> Any:
    """The same value, out of reach of later writes to a tracer."""
    return Tracer(value.value, value.tape, value.index) if type(value) is Tracer else value


def as_real(value: Any) -> Any:
    """A tracer or a float64 array, from anything that NumPy would take for a real array."""
    if type(value) is Tracer or (type(value) is np.ndarray and value.dtype is _FLOAT):
        return value
    if isinstance(value, list | tuple) and any(
        isinstance(item, Tracer | list | tuple) for item in value
    ):
        return np.stack([as_real(item) for item in value])
    if isinstance(value, np.ma.MaskedArray | np.matrix):
        raise NotDifferentiableError(f"A {type(value).__name__} is not supported: use an ndarray.")
    array = np.asarray(value)
    if array.dtype == object and any(type(item) is Tracer for item in array.flat):
        return np.stack(list(array.flat)).reshape(array.shape)
    if array.dtype.kind == "c":
        raise NotDifferentiableError("Derivatives with complex numbers are not supported.")
    if array.dtype.kind not in "biuf" and not all(isinstance(x, Real) for x in array.flat):
        raise NotDifferentiableError(f"Expected real numbers, not {type(value).__name__}.")
    return array.astype(float, copy=False)


def variable(tape: Tape, value: Any) -> Tracer:
    """Put an input on the tape."""
    if type(value) is np.ndarray:
        tape.largest = max(tape.largest, value.size)
        value = tape.protect(value) if value.ndim else value[()]
    value = detached(value)
    tape.nodes.append((None, [], [], value))  # type: ignore[arg-type]
    return Tracer(value, tape, len(tape.nodes) - 1)


def record(primitive: "Primitive", *args: Any) -> Any:
    """Evaluate a primitive, and note it on the tape of every tracer among its arguments."""
    tape = None
    for arg in args:
        if type(arg) is Tracer and (tape is None or arg.tape.level > tape.level):
            tape = arg.tape
    if tape is None:
        return primitive.evaluate(*args)
    if not tape.recording:
        raise NotDifferentiableError(ESCAPED)

    values, parents, lent = list(args), [], []
    nested = False
    for position in range(len(args) - primitive.settings):
        arg = args[position]
        kind = type(arg)
        if kind is Tracer:
            if arg.tape is tape:
                values[position] = value = arg.value
                parents.append((position, arg.index))
                nested = nested or type(value) is Tracer
            else:
                values[position] = detached(arg)
                nested = True
        elif kind is np.ndarray and arg.dtype is _FLOAT:
            lent.append(position)
        elif kind not in _NUMBERS:
            operands = len(args) - primitive.settings
            return record(primitive, *map(_as_operand, args[:operands]), *args[operands:])

    out = record(primitive, *values) if nested else primitive.evaluate(*values)
    if type(out) is not np.float64 and out.size > tape.largest:
        tape.largest = out.size
    nodes = tape.nodes
    if lent or tape.largest > MEDIUM:
        nodes.append(tape.retain(primitive, values, parents, out, lent))
    else:
        nodes.append((primitive, values, parents, out))
    return Tracer(out, tape, len(nodes) - 1)


def _as_operand(value: Any) -> Any:
    value = as_real(value)
    # An unpickled array has a dtype that equals float64 without being the same object.
    return value if value.dtype is _FLOAT else value.view(_FLOAT)
