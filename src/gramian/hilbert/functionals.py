"""Linear measurements of a function: values, derivatives, averages, and any mix of them."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gramian.core.arrays import Array
from gramian.hilbert.functions import Basis, as_count, singles
from gramian.hilbert.quadrature import resolving_rule


@dataclass(frozen=True, eq=False)
class Functionals:
    """A list of measurements, each a combination of atoms. Calling it measures a function.

    Lists of one length add and subtract entry by entry, and scale by a number or a vector.

    Attributes:
        low, high: For each atom, a row: its point in both, or the ends of its interval.
        orders: The derivative that each atom takes.
        mix: A sparse matrix with a row for each measurement and a column for each atom.
    """

    low: Array
    high: Array
    orders: Array
    mix: Any

    __array_ufunc__ = None  # so that `array * functionals` reaches __rmul__

    @classmethod
    def join(cls, items: Any) -> "Functionals":
        """One list from several."""
        if isinstance(items, Functionals):
            return items
        items = list(items)
        if not items or not all(isinstance(item, Functionals) for item in items):
            raise TypeError("In an RKHS, observations are `value`, `derivative` or `average`.")
        if len({item.low.shape[1] for item in items}) > 1:
            raise ValueError("These measurements are of functions of unlike numbers of variables.")
        low, high, orders = (
            np.concatenate([getattr(item, name) for item in items])
            for name in ("low", "high", "orders")
        )
        return cls(low, high, orders, sparse.block_diag([item.mix for item in items], "csr"))

    @property
    def spread(self) -> Array:
        """Which atoms are averages."""
        return self.high[:, 0] > self.low[:, 0]

    def __len__(self) -> int:
        return int(self.mix.shape[0])

    def __call__(self, f: Any) -> Array:
        if self.low.shape[1] > 1:
            return self.mix @ f(self.low)
        f, low, high = singles(f), self.low[:, 0], self.high[:, 0]
        atoms = np.empty(len(low))
        for order in np.unique(self.orders[~self.spread]):
            chosen = (self.orders == order) & ~self.spread
            atoms[chosen] = f(low[chosen], order)[:, 0]
        if self.spread.any():
            atoms[self.spread] = _averages(f, low[self.spread], high[self.spread])
        return self.mix @ atoms

    def __add__(self, other: "Functionals") -> "Functionals":
        if not isinstance(other, Functionals):
            return NotImplemented
        if len(self) != len(other):
            raise ValueError(
                f"Lists of {len(self)} and {len(other)} measurements cannot be added entry by "
                "entry. To observe both, pass them in a list: [first, second]."
            )
        return replace(self.join([self, other]), mix=sparse.hstack([self.mix, other.mix], "csr"))

    def __mul__(self, factors: ArrayLike) -> "Functionals":
        if not isinstance(factors, Real | np.ndarray | list | tuple):
            return NotImplemented
        each = np.broadcast_to(np.asarray(factors, np.float64), len(self))
        if not np.isfinite(each).all():
            raise ValueError("A measurement can only be scaled by a finite number.")
        return replace(self, mix=sparse.diags_array(each, format="csr") @ self.mix)

    __rmul__ = __mul__

    def __truediv__(self, divisors: ArrayLike) -> "Functionals":
        return self * (1 / np.asarray(divisors, np.float64))

    def __neg__(self) -> "Functionals":
        return self * -1.0

    def __sub__(self, other: "Functionals") -> "Functionals":
        return self + -other


def _averages(f: Basis, a: Array, b: Array) -> Array:
    """Of one function, from each a to its b. What it does between the intervals is never asked."""
    edges = np.unique(np.r_[a, b, np.clip(f.breaks, a.min(), b.max())])
    covered = np.sort(a).searchsorted(edges, "right") > np.sort(b).searchsorted(edges, "right")

    def piece_of(t: Array) -> Array:
        return np.minimum(edges.searchsorted(t, "right"), len(edges) - 1) - 1

    def values(t: Array) -> Array:
        out, inside = np.zeros((len(t), 1)), covered[piece_of(t)]
        out[inside] = f(t[inside])
        return out

    nodes, weights = resolving_rule(values, edges)
    pieces = np.bincount(piece_of(nodes), weights * values(nodes)[:, 0], len(edges))
    return np.add.reduceat(pieces, edges.searchsorted(np.c_[a, b].ravel()))[::2] / (b - a)


def _atoms(low: Array, high: Array, order: int) -> Functionals:
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        raise ValueError("The points of a measurement must be finite.")
    return Functionals(
        low, high, np.full(len(low), order), sparse.eye_array(len(low), format="csr")
    )


def value(t: ArrayLike) -> Functionals:
    """f(t) for each number of t or, for a function of several variables, each row of a matrix."""
    points = np.array(t, np.float64)
    if points.ndim > 2:
        raise ValueError(f"Points are numbers or rows of a matrix, not of shape {points.shape}.")
    points = points if points.ndim == 2 else points.reshape(-1, 1)
    return _atoms(points, points, 0)


def derivative(t: ArrayLike, order: int = 1) -> Functionals:
    """f′(t), or a higher derivative, for each number of t."""
    points = np.array(t, np.float64).reshape(-1, 1)
    return _atoms(points, points, as_count("order", order))


def average(a: ArrayLike, b: ArrayLike) -> Functionals:
    """The mean of f from a to b, for each pair of numbers."""
    low, high = (np.array(end, np.float64).reshape(-1, 1) for end in np.broadcast_arrays(a, b))
    if (low > high).any():
        i = (low > high).argmax()
        raise ValueError(f"An average runs from a up to b, not from {low[i, 0]} to {high[i, 0]}.")
    return _atoms(low, high, 0)
