"""A model as a tree of JSON values, with its arrays set aside.

None, booleans, integers, finite floats, strings and lists stand for themselves. All else is an
object with one key, which says what it is.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from inspect import Parameter, isroutine, signature
from typing import Any

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.storage import names
from gramian.storage.archive import DTYPE
from gramian.storage.errors import StorageError

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPANS = {"range": range, "slice": slice}
_SPARSE = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def flatten(model: Any) -> tuple[Any, list[Array]]:
    writer = _Writer()
    try:
        return writer.node(model, type(model).__name__), writer.arrays
    except RecursionError:
        raise StorageError("Cannot save a model that holds itself.") from None


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._seen: dict[int, tuple[int, Array]] = {}  # holding an array keeps its id its own

    def node(self, value: Any, where: str) -> Any:
        """`where` is the path to `value`, for an error's message."""
        kind: Any = type(value)

        def each(items: Any) -> list[Any]:
            return [self.node(item, f"{where}[{i}]") for i, item in enumerate(items)]

        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return each(value)
        if kind in _COLLECTIONS.values():
            return {kind.__name__: each(value if kind is tuple else sorted(value, key=repr))}
        if kind in _SPANS.values():
            return {kind.__name__: each((value.start, value.stop, value.step))}
        if isinstance(value, Mapping):
            pairs = [
                [self.node(k, where), self.node(v, f"{where}[{k!r}]")] for k, v in value.items()
            ]
            return {"dict": pairs}
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value), where)}
        if name := names.name_of(kind):
            state = {k: self.node(v, f"{where}.{k}") for k, v in _state(value).items()}
            return {"object": [name, state]}
        if isinstance(value, np.dtype) and DTYPE.fullmatch(value.str):
            return {"dtype": value.str}
        if sparse.issparse(value):
            value = value if kind.__name__ in _SPARSE else value.tocsr()
            parts = (value.shape, value.data, value.indices, value.indptr)
            return {"sparse": [type(value).__name__, *each(parts)]}
        if kind is np.random.RandomState:
            return {"random state": self.node(value.get_state(legacy=False), where)}
        if kind is np.random.Generator:
            return {"generator": self.node(value.bit_generator.state, where)}
        if isinstance(value, type) and (name := names.name_of(value)):
            return {"class": name}
        if hasattr(value, "__array__") and not callable(value):  # a pandas or Polars column too
            array = np.asarray(value)
            if array.dtype.kind in "OT":
                return {"objects": [list(array.shape), each(array.ravel().tolist())]}
            return {"array": self._array(array, where)}
        raise _refusal(value, where)

    def _array(self, array: Array, where: str) -> int:
        if id(array) not in self._seen:
            # The memory order is kept: it decides the order of sums, and so the last bits.
            plain = array.astype(array.dtype.newbyteorder("<"), order="K")
            if not DTYPE.fullmatch(plain.dtype.str):
                raise StorageError(f"Cannot save {where}: it is an array of {array.dtype}.")
            self._seen[id(array)] = len(self.arrays), array
            self.arrays.append(plain)
        return self._seen[id(array)][0]


def _state(value: Any) -> dict[str, Any]:
    if isinstance(value, Enum):
        return {"name": value.name}
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return vars(value)


def _refusal(value: Any, where: str) -> StorageError:
    kind = type(value)
    if isroutine(value) or (callable(value) and not kind.__module__.startswith("gramian.")):
        return StorageError(
            f"Cannot save {where}: it is a callable, {getattr(value, '__name__', kind.__name__)}, "
            "and a model file holds no code. Use a built-in choice in its place."
        )
    return StorageError(
        f"Cannot save {where}: {kind.__module__}.{kind.__qualname__} is not among the classes "
        "that a model file can hold."
    )


def rebuild(root: Any, arrays: list[Array]) -> Any:
    """The inverse of `flatten`. It makes nothing but plain data and the classes of `names`."""

    def value(node: Any) -> Any:
        if isinstance(node, list):
            return [value(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, body),) = node.items()
        if tag not in makers:
            raise names.unknown(tag)
        return makers[tag](body)

    makers: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "dict": lambda body: dict(map(_list, _list(value(body)))),
        "array": lambda body: arrays[body],
        "scalar": lambda body: arrays[body].reshape(())[()],
        "dtype": lambda body: np.dtype(body if DTYPE.fullmatch(body) else "unknown"),
        "objects": lambda body: np.fromiter(_list(value(body[1])), object).reshape(body[0]),
        "sparse": lambda body: _sparse(*value(body)),
        "random state": lambda body: _random_state(value(body)),
        "generator": lambda body: np.random.Generator(_bit_generator(value(body))),
        "class": names.class_of,
        "object": lambda body: _object(body[0], {k: value(v) for k, v in body[1].items()}),
        "tuple": lambda body: tuple(_list(value(body))),
        "set": lambda body: set(_list(value(body))),
        "frozenset": lambda body: frozenset(_list(value(body))),
        "range": lambda body: range(*_list(value(body))),
        "slice": lambda body: slice(*_list(value(body))),
    }
    return value(root)


def _list(items: Any) -> list[Any]:
    """A range in a list's place could unfold into any amount of memory."""
    if not isinstance(items, list):
        raise StorageError("it is corrupt: a list is missing")
    return items


def _sparse(kind: str, shape: tuple[int, int], *parts: Array) -> Any:
    if kind not in _SPARSE or not all(isinstance(part, np.ndarray) for part in parts):
        raise StorageError("it is corrupt: a sparse matrix is not of a known form")
    matrix = getattr(sparse, kind)(parts, shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _bit_generator(state: dict[str, Any]) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise names.unknown(state["bit_generator"])
    bits = getattr(np.random, state["bit_generator"])(0)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    random = np.random.RandomState(_bit_generator(state))
    random.set_state(state)
    return random


def _object(name: str, state: dict[str, Any]) -> Any:
    """An instance with these attributes, made without its constructor.

    A field or parameter that the file lacks was added by a later release, and gets its default.
    """
    kind: Any = names.class_of(name)
    if issubclass(kind, Enum):
        return kind[state["name"]]
    if issubclass(kind, tuple):
        return kind(**state)
    instance = object.__new__(kind)
    if is_dataclass(instance):
        declared = {field.name: field for field in fields(instance)}
        if extra := state.keys() - declared.keys():
            raise names.unknown(f"{name}.{min(extra)}")
        for key, field in declared.items():
            if key in state:
                object.__setattr__(instance, key, state[key])
            elif field.default_factory is not MISSING:
                object.__setattr__(instance, key, field.default_factory())
            elif field.default is MISSING:
                raise StorageError(f"it is corrupt: {name} has no {key}")
        return instance
    if hasattr(kind, "get_params"):
        for key, parameter in signature(kind).parameters.items():
            if parameter.default is not Parameter.empty:
                state.setdefault(key, parameter.default)
    if any(key.startswith("__") for key in state):
        raise StorageError(f"it is corrupt: {name} has a reserved attribute")
    vars(instance).update(state)
    return instance
