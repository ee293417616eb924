"""The classical bases on an interval, and bases in several variables made from them."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy.interpolate import BSpline

from gramian.core.arrays import Array
from gramian.hilbert.functions import Basis, Interval, as_count, as_interval


@dataclass(frozen=True)
class _OnInterval(Basis):
    """A basis given by one whole number and an interval."""

    interval: Interval

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checked = as_interval(value) if name == "interval" else as_count(name, value)
            object.__setattr__(self, name, checked)

    @property
    def length(self) -> float:
        return self.interval[1] - self.interval[0]

    def _share(self, t: Array) -> Array:
        """0 at the start of the interval, and 1 at its end."""
        return (t - self.interval[0]) / self.length


@dataclass(frozen=True)
class Monomials(_OnInterval):
    """1, t, t², …, up to `degree`. They are close to dependent: `Legendre` spans the same space."""

    degree: int

    def __len__(self) -> int:
        return self.degree + 1

    def values(self, t: Array, derivative: int) -> Array:
        powers = np.arange(len(self))
        factors = np.array([math.perm(k, derivative) for k in range(len(self))], np.float64)
        return factors * t[:, None] ** np.maximum(powers - derivative, 0)

    piece_degree = property(lambda self: self.degree)


@dataclass(frozen=True)
class Legendre(_OnInterval):
    """The polynomials up to `degree` that are orthogonal on the interval, and 1 at its end."""

    degree: int

    def __len__(self) -> int:
        return self.degree + 1

    def values(self, t: Array, derivative: int) -> Array:
        u = 2 * self._share(t) - 1
        if not derivative:
            return legendre.legvander(u, self.degree)
        lowered = legendre.legder(np.eye(len(self)), derivative, 2 / self.length)
        return legendre.legvander(u, len(lowered) - 1) @ lowered

    def squared_norms(self, derivative: int) -> Array | None:
        return None if derivative else self.length / (2 * np.arange(len(self)) + 1)

    piece_degree = property(lambda self: self.degree)


@dataclass(frozen=True)
class Fourier(_OnInterval):
    """1, cos ωt, sin ωt, cos 2ωt, sin 2ωt, …, with the interval's length as the period."""

    harmonics: int

    def __len__(self) -> int:
        return 2 * self.harmonics + 1

    @property
    def _multiples(self) -> Array:
        return (np.arange(len(self)) + 1) // 2

    def values(self, t: Array, derivative: int) -> Array:
        turns = np.fmod(t, self.length) / self.length
        quarters = derivative - (np.arange(len(self)) % 2 == 0) * (self._multiples > 0)
        angles = 2 * np.pi * (np.outer(turns, self._multiples) + quarters / 4)
        return (2 * np.pi / self.length * self._multiples) ** derivative * np.cos(angles)

    def squared_norms(self, derivative: int) -> Array:
        rates = 2 * np.pi / self.length * self._multiples
        return rates ** (2 * derivative) * self.length / np.where(rates, 2, 1)


@dataclass(frozen=True)
class Haar(_OnInterval):
    """The constant and `levels` generations of square wavelets, 2^levels in all, orthonormal.

    Beyond the interval, each keeps its value at the nearer end.
    """

    levels: int

    def __len__(self) -> int:
        return int(2**self.levels)

    def values(self, t: Array, derivative: int) -> Array:
        if derivative:
            raise ValueError("Haar wavelets jump, so they have no derivatives.")
        cells = np.searchsorted(self.breaks[1:-1], t, "right")
        out = np.zeros((len(t), len(self)))
        out[:, 0] = 1
        for level in range(self.levels):
            place, half = divmod(cells >> (self.levels - level - 1), 2)
            out[np.arange(len(t)), 2**level + place] = 2 ** (level / 2) * (1 - 2 * half)
        return np.where(np.isnan(t)[:, None], np.nan, out / math.sqrt(self.length))

    def squared_norms(self, derivative: int) -> Array:
        return np.ones(len(self))

    breaks = property(lambda self: np.linspace(self.interval[0], self.interval[1], len(self) + 1))
    piece_degree = property(lambda self: 0)
    smoothness = property(lambda self: 0)


@dataclass(frozen=True, repr=False)
class BSplines(Basis):
    """Piecewise polynomials that join as smoothly as they can at the `knots`.

    The knots are sorted, and repeats dropped; the outer two are the ends of the interval. Beyond
    those, each function goes on as a straight line or, if `level_ends`, keeps its last value.
    """

    knots: Any
    degree: int = 3
    level_ends: bool = False

    def __post_init__(self) -> None:
        knots = np.unique(np.asarray(self.knots, np.float64))
        if len(knots) < 2 or not np.isfinite(knots).all():
            raise ValueError("B-splines need at least two distinct knots, all of them finite.")
        object.__setattr__(self, "knots", tuple(knots.tolist()))
        object.__setattr__(self, "degree", as_count("degree", self.degree))

    def __repr__(self) -> str:
        knots, ends = f"<{len(self.knots)} knots on {self.interval}>", ", level_ends=True"
        return f"BSplines({knots}, degree={self.degree}{ends if self.level_ends else ''})"

    def __len__(self) -> int:
        return len(self.knots) + self.degree - 1

    def values(self, t: Array, derivative: int) -> Array:
        return self.combine(t, np.eye(len(self)), derivative)

    def combine(self, t: Array, coefficients: Array, derivative: int) -> Array:
        spline = BSpline(np.pad(self.knots, self.degree, "edge"), coefficients, self.degree)
        inside = np.clip(t, self.knots[0], self.knots[-1])
        out = spline(inside, derivative)
        beyond, degree_beyond = (
            np.flatnonzero((t < inside) | (t > inside)),
            0 if self.level_ends else 1,
        )
        if derivative > degree_beyond:
            out[beyond] = 0
        elif derivative < degree_beyond and len(beyond):
            out[beyond] += (spline(inside[beyond], 1).T * (t - inside)[beyond]).T
        return out

    interval = property(lambda self: (self.knots[0], self.knots[-1]))
    breaks = property(lambda self: np.array(self.knots))
    piece_degree = property(lambda self: self.degree)
    smoothness = property(lambda self: self.degree)


@dataclass(frozen=True, init=False)
class Multivariate(Basis):
    """A basis in several variables, made of one for each."""

    axes: tuple[Basis, ...]

    def __init__(self, *bases: Basis, axes: Any = ()) -> None:
        bases = (*bases, *axes)
        if len(bases) < 2 or not all(isinstance(b, Basis) and b.n_variables == 1 for b in bases):
            raise ValueError(f"{type(self).__name__} takes two or more bases of one variable each.")
        object.__setattr__(self, "axes", bases)

    def _along_axes(self, t: Array) -> list[Array]:
        return [basis.values(column, 0) for basis, column in zip(self.axes, t.T, strict=True)]

    interval = None
    n_variables = property(lambda self: len(self.axes))
    piece_degree = property(lambda self: max(basis.piece_degree for basis in self.axes))


class Tensor(Multivariate):
    """All products ψᵢ(x₀)·φⱼ(x₁)·…, with the last index running fastest."""

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    def values(self, t: Array, derivative: int) -> Array:
        def products(A: Array, B: Array) -> Array:
            return (A[:, :, None] * B[:, None, :]).reshape(len(t), -1)

        return reduce(products, self._along_axes(t))


class Additive(Multivariate):
    """Sums f₀(x₀) + f₁(x₁) + …, whose squared norm is the sum of those of the terms."""

    def __len__(self) -> int:
        return sum(map(len, self.axes))

    def values(self, t: Array, derivative: int) -> Array:
        return np.hstack(self._along_axes(t))

    def combine(self, t: Array, coefficients: Array, derivative: int) -> Array:
        pieces = np.split(coefficients, np.cumsum([len(basis) for basis in self.axes[:-1]]))
        terms = zip(self.axes, t.T, pieces, strict=True)
        return reduce(np.add, (basis.combine(x, piece, 0) for basis, x, piece in terms))
