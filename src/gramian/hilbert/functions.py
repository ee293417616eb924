"""Functions as vectors, and lists of functions that span a subspace."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian import autodiff
from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.memory import require_memory

Interval = tuple[float, float]
BLOCK_VALUES = 2**18


def as_interval(interval: Any) -> Interval:
    ends = np.asarray(interval, np.float64)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"An interval is two finite numbers (a, b) with a < b, not {interval!r}.")
    return float(ends[0]), float(ends[1])


def as_count(name: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def differentiate(f: Callable[[Any], Any], order: int) -> Callable[[Any], Any]:
    """A derivative of a function that acts on each element of an array."""
    if not order:
        return f
    lower = differentiate(f, order - 1)
    return lambda t: autodiff.jvp(lower, t, np.ones(np.shape(t)))[1]


class Function(ABC):
    """A vector that can be called. Functions add, subtract, and scale by a number."""

    __array_ufunc__ = None  # so that a NumPy number times a function reaches __rmul__

    @abstractmethod
    def __call__(self, t: ArrayLike, derivative: int = 0) -> Any:
        """The values, or those of a derivative, at each point of t."""

    @abstractmethod
    def as_basis(self) -> "Basis":
        """A basis of this function alone, which tells quadrature of its kinks and jumps."""

    def __add__(self, other: Any) -> "Expansion":
        return Span(self, other) @ [1.0, 1.0]

    __radd__ = __add__

    def __sub__(self, other: Any) -> "Expansion":
        return Span(self, other) @ [1.0, -1.0]

    def __rsub__(self, other: Any) -> "Expansion":
        return Span(self, other) @ [-1.0, 1.0]

    def __mul__(self, factor: float) -> "Expansion":
        return Span(self) @ [factor] if isinstance(factor, Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Expansion":
        return self * (1 / divisor)

    def __neg__(self) -> "Expansion":
        return self * -1.0


class Basis(ABC):
    """Functions ψ₀, ψ₁, … in order.

    `basis(t)` is the matrix of their values, `basis[j]` is one of them, `basis[i:j]` some of them,
    and `basis @ θ` is Σθⱼψⱼ.

    Attributes:
        interval: Where the functions live, or None if that is left to a space.
    """

    interval: Interval | None
    __array_ufunc__ = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def values(self, t: Array, derivative: int) -> Array:
        """The matrix for a checked vector of points or, with several variables, rows of them."""

    def combine(self, t: Array, coefficients: Array, derivative: int) -> Array:
        return self.values(t, derivative) @ coefficients

    @property
    def n_variables(self) -> int:
        return 1

    @property
    def breaks(self) -> Array:
        """Points where a function is known to have a kink or a jump."""
        return np.empty(0)

    @property
    def piece_degree(self) -> float:
        """The functions' degree as polynomials between breaks; infinite if they are none."""
        return math.inf

    @property
    def smoothness(self) -> float:
        """The highest derivative that is a function, as far as is known."""
        return math.inf

    def squared_norms(self, derivative: int) -> Array | None:
        """Those of the derivatives in L² of the basis's interval, if they are orthogonal there."""
        return None

    def __call__(self, t: ArrayLike, derivative: int = 0) -> Array:
        """Ψ[i, j] = ψⱼ(tᵢ), or a derivative of ψⱼ."""
        return self.evaluate(t, None, derivative)

    def evaluate(self, t: ArrayLike, coefficients: Array | None, derivative: int) -> Array:
        """Ψ or Ψ @ coefficients, a block of points at a time."""
        points, d = np.asarray(t, np.float64), self.n_variables
        derivative = as_count("derivative", derivative)
        if d > 1 and (points.shape[-1:] != (d,) or derivative):
            raise ValueError(f"This basis takes rows of {d} numbers, and has no single derivative.")
        shape = points.shape[:-1] if d > 1 else points.shape
        points = points.reshape(-1, d) if d > 1 else points.ravel()
        width = (len(self),) if coefficients is None else coefficients.shape[1:]
        work = f"Evaluating {math.prod(width):,} functions at {len(points):,} points"
        require_memory(8.0 * len(points) * math.prod(width), work, "Use fewer of either.")
        out, step = np.empty((len(points), *width)), max(64, BLOCK_VALUES // (len(self) or 1))

        def fill(rows: slice) -> None:
            for start in range(rows.start, rows.stop, step):
                part = slice(start, min(start + step, rows.stop))
                if coefficients is None:
                    out[part] = self.values(points[part], derivative)
                else:
                    out[part] = self.combine(points[part], coefficients, derivative)

        # Autodiff, and the user's own functions, stay on the caller's thread.
        own = derivative or self.piece_degree == math.inf
        fill(slice(0, len(points))) if own else for_rows(fill, len(points), 3.0 * len(self))
        return out.reshape((*shape, *width))[()]

    def __matmul__(self, coefficients: ArrayLike) -> "Expansion":
        theta = np.array(coefficients, np.float64)
        if theta.shape != (len(self),):
            raise ValueError(
                f"{len(self)} functions take as many numbers, not shape {theta.shape}."
            )
        return Expansion(self, theta)

    def __getitem__(self, index: int | slice) -> Any:
        chosen = np.asarray(range(len(self))[index])
        matrix = np.equal.outer(np.arange(len(self)), chosen).astype(np.float64)
        return Combinations(self, matrix) if chosen.ndim else Expansion(self, matrix)

    def __iter__(self) -> Iterator["Expansion"]:
        return (self[j] for j in range(len(self)))

    def gram(self, space: Any = None) -> Array:
        """G[i, j] = ⟨ψᵢ, ψⱼ⟩ in a `Space`; by default, in L² of the basis's interval."""
        from gramian.hilbert.spaces import L2

        return (space or L2()).gram(self)


@dataclass(frozen=True, eq=False)
class Expansion(Function):
    """Σ coefficients[j]·basis[j]."""

    basis: Basis
    coefficients: Array

    def __call__(self, t: ArrayLike, derivative: int = 0) -> Any:
        return self.basis.evaluate(t, self.coefficients, derivative)

    def as_basis(self) -> Basis:
        return Combinations(self.basis, self.coefficients[:, None])


@dataclass(frozen=True, eq=False)
class Combinations(Basis):
    """The functions whose coefficients in `basis` are the columns of `matrix`."""

    basis: Basis
    matrix: Array

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    def values(self, t: Array, derivative: int) -> Array:
        return self.basis.combine(t, self.matrix, derivative)

    def combine(self, t: Array, coefficients: Array, derivative: int) -> Array:
        return self.basis.combine(t, self.matrix @ coefficients, derivative)

    interval = property(lambda self: self.basis.interval)
    n_variables = property(lambda self: self.basis.n_variables)
    breaks = property(lambda self: self.basis.breaks)
    piece_degree = property(lambda self: self.basis.piece_degree)
    smoothness = property(lambda self: self.basis.smoothness)


@dataclass(frozen=True, eq=False)
class _Callable(Basis):
    """One function of the user's."""

    f: Callable[[Any], Any]
    known_breaks: tuple[float, ...] = ()
    degree: float = math.inf
    order: float = math.inf
    interval: Interval | None = None

    def __len__(self) -> int:
        return 1

    def values(self, t: Array, derivative: int) -> Array:
        try:
            found = np.asarray(differentiate(self.f, derivative)(t))
        except (TypeError, ValueError) as error:
            error.add_note("A function is given a whole array of points: write it with NumPy.")
            raise
        if np.iscomplexobj(found) or found.shape not in ((), t.shape):
            raise ValueError(
                "A function must return one real number for each point, not "
                f"{found.dtype} of shape {found.shape} for {len(t)} points."
            )
        return np.broadcast_to(found.astype(np.float64), t.shape)[:, None]

    breaks = property(lambda self: np.array(self.known_breaks))
    piece_degree = property(lambda self: self.degree)
    smoothness = property(lambda self: self.order)


def _constant(value: float, t: Any) -> Any:
    return value + 0 * t


def _between(a: float, b: float, t: Any) -> Any:
    return (a <= t) & (t <= b)


def function(f: Callable[[Any], Any], breaks: ArrayLike = ()) -> Expansion:
    """A NumPy function as a vector. Naming its kinks and jumps spares the search for them."""
    return _Callable(f, tuple(np.ravel(breaks).astype(float).tolist())) @ [1.0]


def indicator(a: float, b: float) -> Expansion:
    """1 on [a, b], and 0 elsewhere."""
    ends = as_interval((a, b))
    return _Callable(partial(_between, *ends), ends, degree=0, order=0) @ [1.0]


def _as_basis(item: Any) -> Basis:
    if isinstance(item, Basis):
        return item
    if isinstance(item, Real):
        return _Callable(partial(_constant, float(item)), degree=0)
    if isinstance(item, Function):
        return item.as_basis()
    if callable(item):
        return _Callable(item)
    raise TypeError(f"Expected a function, a number or a basis, not {type(item).__name__}.")


class Differentiable(_Callable):
    """A function that knows its own derivatives."""

    def values(self, t: Array, derivative: int) -> Array:
        return self.f(t, derivative)[:, None]  # type: ignore[call-arg]


@dataclass(frozen=True, eq=False, init=False)
class Span(Basis):
    """The given functions in order: NumPy callables, numbers, `Function`s or whole bases."""

    members: tuple[Basis, ...]
    interval: Interval | None

    def __init__(self, *items: Any, interval: Any = None, members: Any = ()) -> None:
        items = (*items[0],) if len(items) == 1 and isinstance(items[0], list | tuple) else items
        bases = tuple(map(_as_basis, (*items, *members)))
        if not bases or any(basis.n_variables > 1 for basis in bases):
            raise ValueError("This takes at least one function, and only those of one variable.")
        own = {basis.interval for basis in bases} - {None}
        shared = own.pop() if len(own) == 1 else None
        object.__setattr__(self, "members", bases)
        object.__setattr__(self, "interval", shared if interval is None else as_interval(interval))

    def __len__(self) -> int:
        return sum(map(len, self.members))

    def values(self, t: Array, derivative: int) -> Array:
        return np.hstack([basis.values(t, derivative) for basis in self.members])

    breaks = property(lambda self: np.concatenate([basis.breaks for basis in self.members]))
    piece_degree = property(lambda self: max(basis.piece_degree for basis in self.members))
    smoothness = property(lambda self: min(basis.smoothness for basis in self.members))


def singles(*functions: Any) -> Span:
    """Their span, where each must be one function and not a list or a basis of several."""
    members = [Span(f) for f in functions]
    if (count := max(map(len, members))) != 1:
        raise ValueError(f"This takes one function here, not {count}: pick one, as in basis[0].")
    return Span(*members)
