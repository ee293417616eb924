"""Kernels of the difference x − c, with one length scale or one for each column."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.products import typical_row
from gramian.kernels.base import Kernel
from gramian.kernels.tiles import GAUSSIAN, MATERN, Formula

Scales = float | tuple[float, ...]


@kernel()
def _times_squared_difference(slope: Array, x: Array, c: Array, out: Array) -> None:
    for i in range(len(x)):
        for j in range(len(c)):
            out[i, j] = slope[i, j] * (x[i] - c[j]) ** 2


def _by_column(slope: Array, X: Array, centres: Array) -> Iterator[Array]:
    """slope·(xₖ − cₖ)² for each column k."""
    slope = np.ascontiguousarray(slope)
    for x, c in zip(X.T.copy(), centres.T.copy(), strict=True):
        _times_squared_difference(slope, x, c, out := np.empty(slope.shape))
        yield out


class Stationary(Kernel):
    """A function of s = Σₖ ((xₖ − cₖ) / ℓₖ)² that is 1 at s = 0."""

    length_scale: Any
    stationary = True

    @property
    def scales(self) -> Scales:
        return self.length_scale

    @property
    def _embeds(self) -> bool:
        return isinstance(self.scales, tuple) or self.compiled is None

    def _embed(self, X: Any, centres: Any) -> tuple[Any, Any]:
        return self._in_own_units(X, centres) if self._embeds else (X, centres)

    def _shifted(self, X: Any, centres: Any) -> tuple[Array, Array]:
        """Points about a typical centre, so that a change of units costs no digits."""
        if issparse(X) or issparse(centres):
            raise TypeError(f"{self!r} does not take sparse input: pass X.toarray().")
        self._require_columns(X.shape[1])
        origin = typical_row(centres, None) if len(centres) else np.zeros(X.shape[1])
        return X - origin, centres - origin

    def _require_columns(self, d: int) -> None:
        if (given := np.size(self.scales)) not in (1, d):
            raise ValueError(
                f"The kernel has {given} length scales, but the points have {d} columns."
            )

    def _in_own_units(self, X: Any, centres: Any) -> tuple[Array, Array]:
        X, centres = self._shifted(X, centres)
        return X / self.scales, centres / self.scales

    @property
    def _rate(self) -> float:
        """The factor on a squared distance between embedded points that makes it s."""
        return 1.0 if isinstance(self.scales, tuple) else self.scales**-2

    def _along(self, s: Any, t: Any) -> Any:
        self._require_columns(1)
        return (s - t) / np.ravel(self.scales)[0]

    def diagonal(self, X: Any) -> Array:
        return np.ones(X.shape[0])

    @abstractmethod
    def _slope(self, K: Array, X: Array, centres: Array) -> Array:
        """−2·dk/ds, given the values and the points in the kernel's own units."""

    def _scale_derivatives(self, K: Array, X: Array, centres: Array) -> Iterator[Array]:
        if "length_scale" in self.free:
            X, centres = self._in_own_units(X, centres)
            slope = self._slope(K, X, centres)
            if np.size(self.scales) > 1:
                yield from _by_column(slope, X, centres)
            else:
                yield slope * cdist(X, centres, "sqeuclidean")

    def linearise(self, X: Any, centres: Any) -> tuple[Array, Iterator[Array]]:
        K = self.block(X, centres)
        return K, self._scale_derivatives(K, X, centres)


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
        elif not (np.ndim(self.gamma) == 0 and self.gamma >= 0):
            raise ValueError(f"gamma must be one number, at least 0, not {self.gamma!r}.")

    @property
    def scales(self) -> Scales:
        return self.length_scale or ((2 * self.gamma) ** -0.5 if self.gamma else math.inf)

    @property
    def compiled(self) -> Formula:
        return Formula(GAUSSIAN, -self._rate / 2 if self.gamma is None else -float(self.gamma))

    @property
    def theta(self) -> Array:
        return np.log(np.ravel(self.scales) if self.free else [])

    def with_theta(self, theta: Array) -> Self:
        scales: Any = np.exp(theta).reshape(np.shape(self.scales)) if self.free else None
        return replace(self, gamma=None, length_scale=scales) if self.free else self

    def _slope(self, K: Array, X: Array, centres: Array) -> Array:
        return K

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
        return isinstance(self.scales, tuple) or self.nu not in (0.5, 1.5, 2.5)

    @property
    def compiled(self) -> Formula | None:
        if self.nu not in (0.5, 1.5, 2.5):
            return None
        return Formula(MATERN, -2 * self.nu * self._rate, 0.0, int(2 * self.nu))

    def _bessel(self, z: Array, order: float, at_zero: float) -> Array:
        with np.errstate(all="ignore"):
            values = 2 ** (1 - self.nu) / math.gamma(self.nu) * z**order * special.kv(order, z)
        return np.where(np.isfinite(values) & (z > 1e-9 * (self.nu > 1)), values, at_zero * (z < 1))

    def block(self, X: Any, centres: Any) -> Array:
        if self.compiled is not None:
            return super().block(X, centres)
        z = math.sqrt(2 * self.nu) * cdist(*self._in_own_units(X, centres))
        return self._bessel(z, self.nu, 1.0)

    def _slope(self, K: Array, X: Array, centres: Array) -> Array:
        z = math.sqrt(2 * self.nu) * cdist(X, centres)
        if self.nu == 1.5:
            return 3 * K / (1 + z)
        if self.nu == 2.5:
            return 5 * K * (1 + z) / (3 + z * (3 + z))
        if self.nu == 0.5:
            return np.divide(K, z, out=z, where=z > 0)
        return 2 * self.nu * self._bessel(z, self.nu - 1, 0.0)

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

    def _ratio(self, X: Array, centres: Array) -> Array:
        return cdist(X, centres, "sqeuclidean") / (2 * self.alpha)

    def block(self, X: Any, centres: Any) -> Array:
        return np.exp(-self.alpha * np.log1p(self._ratio(*self._in_own_units(X, centres))))

    def _slope(self, K: Array, X: Array, centres: Array) -> Array:
        return K / (1 + self._ratio(X, centres))

    def _scale_derivatives(self, K: Array, X: Array, centres: Array) -> Iterator[Array]:
        if "alpha" in self.free:
            u = self._ratio(*self._in_own_units(X, centres))
            yield self.alpha * K * (u / (1 + u) - np.log1p(u))
        yield from super()._scale_derivatives(K, X, centres)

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

    @property
    def compiled(self) -> Formula:
        return Formula(GAUSSIAN, -0.5)

    @property
    def _embeds(self) -> bool:
        return True

    def _in_own_units(self, X: Any, centres: Any) -> tuple[Array, Array]:
        def wound(A: Array) -> Array:
            angle = 2 * np.pi / self.period * np.fmod(A, self.period)
            return np.hstack([np.cos(angle) / self.scales, np.sin(angle) / self.scales])

        X, centres = self._shifted(X, centres)
        return wound(X), wound(centres)

    def _slope(self, K: Array, X: Array, centres: Array) -> Array:
        return K

    def _scale_derivatives(self, K: Array, X: Array, centres: Array) -> Iterator[Array]:
        (U, V), d = self._in_own_units(X, centres), X.shape[1]
        if "length_scale" in self.free and np.size(self.scales) > 1:
            yield from (K * cdist(U[:, k::d], V[:, k::d], "sqeuclidean") for k in range(d))
        else:
            yield from super()._scale_derivatives(K, X, centres)
        if "period" in self.free:
            total = np.zeros(K.shape)
            for k in range(d):
                sine = np.outer(U[:, d + k], V[:, k]) - np.outer(U[:, k], V[:, d + k])
                total += sine * np.subtract.outer(X[:, k], centres[:, k], dtype=np.float64)
            yield 2 * np.pi / self.period * K * total

    def on_line(self, s: Any, t: Any) -> Any:
        u = self._along(np.sin(np.pi / self.period * (s - t)), 0.0)
        return np.exp(-2 * u * u)
