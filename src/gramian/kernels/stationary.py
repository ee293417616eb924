"""Kernels of the difference x − c, with one length scale or one for each column."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.jit import kernel
from gramian.core.products import typical_row
from gramian.kernels.base import Derivatives, Kernel
from gramian.kernels.tiles import GAUSSIAN, MATERN, SQUARE, Formula, matrix

Scales = float | tuple[float, ...]


@kernel()
def _rescale(X: Array, origin: Array, units: Array, out: Array) -> None:
    """NumPy's broadcasting is slow on few columns."""
    for i in range(len(X)):
        for k in range(len(origin)):
            out[i, k] = (X[i, k] - origin[k]) / units[k]


def _squared_distances(X: Array, centres: Array) -> Array:
    return matrix(Formula(SQUARE, 1.0), X, centres)


def slope_of(formula: Formula) -> tuple[Formula, float]:
    """−2·dk/ds as a formula and a factor, for RBF and for Matérn's of order 1.5 or 2.5."""
    if formula.shape == GAUSSIAN:
        return formula, 1.0
    return formula._replace(degree=formula.degree - 2), formula.degree / (formula.degree - 2)


class Stationary(Kernel):
    """A function of s = Σₖ ((xₖ − cₖ) / ℓₖ)² that is 1 at s = 0."""

    length_scale: Any
    stationary = True

    @property
    def scales(self) -> Scales:
        return self.length_scale

    @property
    def isotropic(self) -> bool:
        return not isinstance(self.scales, tuple)

    @property
    def _embeds(self) -> bool:
        """Whether the points are rescaled first: by column, or since ℓ² is beyond float64."""
        given = self.length_scale or 1.0
        return isinstance(given, tuple) or not 1e-140 < given < 1e140

    def _embed(self, X: Any, centres: Any) -> tuple[Any, Any]:
        return self._in_own_units(X, centres) if self._embeds else (X, centres)

    def _about_a_centre(self, X: Any, centres: Any, units: Scales) -> tuple[Array, Array]:
        """Points about a typical centre, so that the change of units costs no digits."""
        if issparse(X) or issparse(centres):
            raise TypeError(f"{self!r} does not take sparse input: pass X.toarray().")
        self._require_columns(d := X.shape[1])
        origin = typical_row(centres, None) if len(centres) else np.zeros(d)
        each = np.full(d, units)

        def rescaled(points: Array) -> Array:
            _rescale(frozen(points), origin, each, out := np.empty(points.shape))
            return out

        return (own := rescaled(X)), own if centres is X else rescaled(centres)

    def _require_columns(self, d: int) -> None:
        if (given := len(self.scales) if isinstance(self.scales, tuple) else 1) not in (1, d):
            raise ValueError(
                f"The kernel has {given} length scales, but the points have {d} columns."
            )

    def _in_own_units(self, X: Any, centres: Any) -> tuple[Array, Array]:
        return self._about_a_centre(X, centres, self.scales)

    @property
    def _rate(self) -> float:
        """The factor on a squared distance between embedded points that makes it s."""
        return 1.0 if isinstance(self.scales, tuple) or self._embeds else self.scales**-2

    def _along(self, s: Any, t: Any) -> Any:
        self._require_columns(1)
        return (s - t) / np.ravel(self.scales)[0]

    def diagonal(self, X: Any) -> Array:
        return np.ones(X.shape[0])

    def _values(self, X: Array, centres: Array) -> Array:
        """The block on embedded points."""
        assert self.compiled is not None
        return matrix(self.compiled, X, centres)

    def _slope(self, K: Array, X: Array, centres: Array) -> Derivatives:
        """−2·dk/ds, given the values and the embedded points."""
        return Derivatives(K)

    def _derivatives(self, K: Array, X: Array, centres: Array) -> Iterator[Derivatives]:
        """From the values and the embedded points."""
        if "length_scale" in self.free:
            slope = self._slope(K, X, centres).times(self._rate)
            if X.shape[1] == np.size(self.scales):
                yield Derivatives(slope.block, slope.factor, (X, centres))
            else:
                yield slope.times(_squared_distances(X, centres))

    def block(self, X: Any, centres: Any) -> Array:
        return self._values(*self._embed(X, centres))

    def linearise(self, X: Any, centres: Any) -> tuple[Array, Iterator[Derivatives]]:
        points = self._embed(X, centres)
        return (K := self._values(*points)), self._derivatives(K, *points)


@dataclass(frozen=True, repr=False)
class RBF(Stationary):
    """exp(−gamma·‖x − c‖²), or exp(−½‖(x − c) / length_scale‖²). With neither, gamma is 1."""

    gamma: float | None = None
    _: KW_ONLY
    length_scale: Scales | None = None

    tunable = ("length_scale",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gamma is None:
            object.__setattr__(self, "gamma", 1.0 if self.length_scale is None else None)
        elif self.length_scale is not None:
            raise ValueError("Give RBF either gamma or length_scale, not both.")
        elif not (np.ndim(self.gamma) == 0 and 0 <= self.gamma < math.inf):
            raise ValueError(f"gamma must be one finite number, at least 0, not {self.gamma!r}.")

    @property
    def scales(self) -> Scales:
        return self.length_scale or ((2 * self.gamma) ** -0.5 if self.gamma else math.inf)

    @property
    def compiled(self) -> Formula:
        return self.at_rate(self._rate if self.gamma is None else 2 * float(self.gamma))

    def at_rate(self, rate: float) -> Formula:
        """The formula for s = rate·‖x − c‖²."""
        return Formula(GAUSSIAN, -rate / 2)

    def hyperparameters(self) -> list[tuple[str, float]]:
        return Kernel.hyperparameters(self._by_length())

    def _with(self, values: Iterator[float]) -> Self:
        return Kernel._with(self._by_length(), values) if self.free else self

    def _by_length(self) -> Self:
        return self if self.gamma is None else self._changed(gamma=None, length_scale=self.scales)

    def on_line(self, s: Any, t: Any) -> Any:
        u = self._along(s, t)
        return np.exp(-0.5 * u * u)


@dataclass(frozen=True, repr=False, kw_only=True)
class Matern(Stationary):
    """2¹⁻ᵛ/Γ(ν)·zᵛKᵥ(z) at z = √(2ν·s): rougher than RBF, which is its limit for large `nu`.

    nu = 0.5, 1.5 and 2.5 are compiled; others call a Bessel function and are far slower.
    """

    length_scale: Scales = 1.0
    nu: float = 1.5

    tunable = ("length_scale",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.nu <= 30:
            raise ValueError(f"nu must be above 0 and at most 30 (then use RBF), not {self.nu!r}.")

    @property
    def _embeds(self) -> bool:
        return super()._embeds or self.nu not in (0.5, 1.5, 2.5)

    @property
    def compiled(self) -> Formula | None:
        return self.at_rate(self._rate) if self.nu in (0.5, 1.5, 2.5) else None

    def at_rate(self, rate: float) -> Formula:
        """The formula for s = rate·‖x − c‖², if nu is one of those compiled."""
        return Formula(MATERN, -2 * self.nu * rate, 0.0, int(2 * self.nu))

    def _bessel(self, z: Array, order: float, at_zero: float) -> Array:
        with np.errstate(all="ignore"):
            values = 2 ** (1 - self.nu) / math.gamma(self.nu) * z**order * special.kv(order, z)
        return np.where(np.isfinite(values) & (z > 1e-9 * (self.nu > 1)), values, at_zero * (z < 1))

    def _radius(self, X: Array, centres: Array) -> Array:
        return np.sqrt(2 * self.nu * self._rate * _squared_distances(X, centres))

    def _values(self, X: Array, centres: Array) -> Array:
        if self.compiled is not None:
            return super()._values(X, centres)
        return self._bessel(self._radius(X, centres), self.nu, 1.0)

    def _slope(self, K: Array, X: Array, centres: Array) -> Derivatives:
        if (formula := self.compiled) is None:
            return Derivatives(self._bessel(self._radius(X, centres), self.nu - 1, 0), 2 * self.nu)
        if self.nu == 0.5:
            z = self._radius(X, centres)
            return Derivatives(np.divide(K, z, out=z, where=z > 0))
        rougher, factor = slope_of(formula)
        return Derivatives(matrix(rougher, X, centres), factor)

    def on_line(self, s: Any, t: Any) -> Any:
        z = math.sqrt(2 * self.nu) * self._along(s, t)
        if self.nu % 1 != 0.5:
            return self._bessel(z, self.nu, 1.0)
        p, polynomial = int(self.nu), 0.0
        for i in range(p, -1, -1):
            polynomial = polynomial * z + math.comb(p, i) * 2**i / math.perm(2 * p, i)
        return polynomial * np.exp(-z)

    @property
    def smoothness(self) -> float:
        return int(self.nu) if self.nu % 1 == 0.5 else 0  # autodiff knows no Bessel function


@dataclass(frozen=True, repr=False, kw_only=True)
class RationalQuadratic(Stationary):
    """(1 + s / 2α)^−α: a mixture of RBF kernels over length scales, narrower for large `alpha`."""

    length_scale: Scales = 1.0
    alpha: float = 1.0

    tunable = ("alpha", "length_scale")
    _embeds = True

    def _ratio(self, X: Array, centres: Array) -> Array:
        return _squared_distances(X, centres) / (2 * self.alpha)

    def _values(self, X: Array, centres: Array) -> Array:
        return np.exp(-self.alpha * np.log1p(self._ratio(X, centres)))

    def _slope(self, K: Array, X: Array, centres: Array) -> Derivatives:
        return Derivatives(K / (1 + self._ratio(X, centres)))

    def _derivatives(self, K: Array, X: Array, centres: Array) -> Iterator[Derivatives]:
        if "alpha" in self.free:
            u = self._ratio(X, centres)
            yield Derivatives(K * (u / (1 + u) - np.log1p(u)), self.alpha)
        yield from super()._derivatives(K, X, centres)

    def on_line(self, s: Any, t: Any) -> Any:
        u = self._along(s, t)
        return (1 + u * u / (2 * self.alpha)) ** -self.alpha


@dataclass(frozen=True, repr=False, kw_only=True)
class Periodic(Stationary):
    """exp(−2·Σₖ sin²(π(xₖ − cₖ) / period) / ℓₖ²): RBF, after each column is wound on a circle.

    So `length_scale` is in radians, and the kernel is positive definite for any number of columns.
    """

    period: float = 1.0
    length_scale: Scales = 1.0

    tunable = ("length_scale", "period")
    isotropic = False
    _embeds = True

    @property
    def compiled(self) -> Formula:
        return Formula(GAUSSIAN, -0.5)

    def _in_own_units(self, X: Any, centres: Any) -> tuple[Array, Array]:
        def wound(A: Array) -> Array:
            angle = 2 * np.pi / self.period * np.fmod(A, self.period)
            return np.hstack([np.cos(angle) / self.scales, np.sin(angle) / self.scales])

        X, centres = self._about_a_centre(X, centres, 1.0)
        return wound(X), wound(centres)

    def linearise(self, X: Any, centres: Any) -> tuple[Array, Iterator[Derivatives]]:
        (U, V), d = self._embed(X, centres), X.shape[1]
        K = self._values(U, V)

        def derivatives() -> Iterator[Derivatives]:
            each = np.size(self.scales)
            for k in range(each if "length_scale" in self.free else 0):
                yield Derivatives(K * _squared_distances(U[:, k::each], V[:, k::each]))
            if "period" in self.free:
                total = np.zeros(K.shape)
                for k in range(d):
                    sine = np.outer(U[:, d + k], V[:, k]) - np.outer(U[:, k], V[:, d + k])
                    total += sine * np.subtract.outer(X[:, k], centres[:, k], dtype=np.float64)
                yield Derivatives(K * total, 2 * np.pi / self.period)

        return K, derivatives()

    def on_line(self, s: Any, t: Any) -> Any:
        u = self._along(np.sin(np.pi / self.period * (s - t)), 0.0)
        return np.exp(-2 * u * u)
