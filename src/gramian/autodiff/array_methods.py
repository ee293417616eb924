"""The methods of `ndarray`, in terms of NumPy's functions, and the casts that are refused."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError

_SAME_AS_FUNCTION = frozenset({
    "all", "any", "argmax", "argmin", "argsort", "clip", "conj", "conjugate", "cumprod", "cumsum",
    "diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round",
    "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var",
})  # fmt: skip


def _method(function: Callable) -> Callable:
    return lambda self, *args, **options: function(self, *args, **options)


def _missing(name: str) -> property:
    def refuse(_: Any) -> NoReturn:
        raise NotDifferentiableError(f"ndarray.{name} has no derivative rule.")

    return property(refuse)


def _refused(cast: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any) -> NoReturn:
        raise NotDifferentiableError(f"{cast} would drop the derivative. {advice}")

    return refuse


class ArrayMethods:
    """What makes a traced `value` look like an array."""

    __slots__ = ()
    value: Any

    dtype = np.dtype(float)
    __pandas_priority__ = 5000  # so that `series * x` is left to x
    shape = property(attrgetter("value.shape"))
    ndim = property(attrgetter("value.ndim"))
    size = property(attrgetter("value.size"))
    T = property(np.transpose)
    mT = property(np.matrix_transpose)
    real = property(np.real)
    imag = property(np.imag)

    __float__ = _refused(
        "A cast to float (by float(), a function of `math`, or assignment into a plain array)",
        "Use NumPy's functions, np.stack a list first, and fill np.zeros(shape, like=x).",
    )
    __int__ = __index__ = __trunc__ = _refused(
        "A cast to int", "np.floor(x) and np.round(x) give plain numbers."
    )
    __complex__ = _refused("A cast to complex", "Work with real and imaginary parts.")
    __reduce_ex__ = _refused("Pickling", "Keep the computation in one process.")
    item = _refused("item()", "Index the array instead.")

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __contains__(self, item: Any) -> bool:
        return bool(np.any(self == item))

    def __round__(self: Any, digits: int = 0) -> Any:
        return np.round(self, digits)

    def __repr__(self) -> str:
        return f"Tracer({self.value})"

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def reshape(self: Any, *shape: Any, order: Any = "C") -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order=order)

    def transpose(self: Any, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def copy(self: Any, order: Any = "C") -> Any:
        return np.copy(self, order)

    def __copy__(self: Any, _memo: Any = None) -> Any:
        return np.copy(self)

    __deepcopy__ = __copy__

    def flatten(self: Any, order: Any = "C") -> Any:
        return np.ravel(self, order).copy()

    def astype(self: Any, dtype: Any, *, copy: bool = True) -> Any:
        return np.astype(self, dtype, copy=copy)

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self

    def fill(self: Any, value: Any) -> None:
        self[...] = value

    def sort(self: Any, *args: Any, **options: Any) -> None:
        self[...] = np.sort(self, *args, **options)


# NumPy applies a ufunc to an array of objects by calling the method of that name. All these are set
# here because a `__getattr__` would slow every other look-up on a tracer.
for _name, _function in list(vars(np).items()):
    if _name in _SAME_AS_FUNCTION or isinstance(_function, np.ufunc):
        setattr(ArrayMethods, _name, _method(_function))
for _name in set(dir(np.ndarray)) - set(dir(ArrayMethods)) - {"base", "flags"}:
    if not _name.startswith("_"):
        setattr(ArrayMethods, _name, _missing(_name))
