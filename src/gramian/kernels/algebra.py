"""Constants and noise, and the sums, products and powers of kernels."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.kernels.base import Block, Derivatives, Kernel


@dataclass(frozen=True, repr=False)
class Constant(Kernel):
    """The same `variance` for all pairs. `2.0 * kernel` is `Constant(2.0) * kernel`."""

    variance: float = 1.0

    tunable = ("variance",)
    stationary = isotropic = True

    def __repr__(self) -> str:
        return super().__repr__() if self.fixed else f"Constant({self.variance:.4g})"

    def block(self, X: Any, centres: Any) -> Array:
        return np.full((X.shape[0], centres.shape[0]), self.variance)

    def _sums(self, X: Any, centres: Any, weights: Array, groups: Array) -> Array:
        totals = np.array([run.sum(1) for run in np.split(weights, groups[1:-1], axis=1)])
        return np.multiply.outer(totals, self.diagonal(X))

    def diagonal(self, X: Any) -> Array:
        return np.full(X.shape[0], self.variance)

    def on_line(self, s: Any, t: Any) -> Any:
        return self.variance + 0 * s

    def features(self, X: ArrayLike) -> Array:
        return np.sqrt(self.diagonal(np.asarray(X)))[:, None]

    def linearise(self, X: Any, centres: Any) -> tuple[Block, Iterator[Derivatives]]:
        return self.variance, iter([Derivatives(self.variance)] * len(self.free))


@dataclass(frozen=True, repr=False)
class White(Kernel):
    """Independent noise on each observation. It shows in `kernel(X)`, never in `kernel(X, Z)`."""

    variance: float = 1.0

    tunable = ("variance",)
    stationary = isotropic = noisy = True

    def block(self, X: Any, centres: Any) -> Array:
        return np.zeros((X.shape[0], centres.shape[0]))

    def _sums(self, X: Any, centres: Any, weights: Array, groups: Array) -> Array:
        return np.zeros((len(groups) - 1, len(weights), X.shape[0]))

    def diagonal(self, X: Any) -> Array:
        return np.zeros(X.shape[0])

    def noise(self, X: Any) -> Array:
        return np.full(X.shape[0], self.variance)

    def on_line(self, s: Any, t: Any) -> Any:
        return 0 * s

    def linearise(self, X: Any, centres: Any) -> tuple[Block, Iterator[Derivatives]]:
        return 0.0, iter([Derivatives(0.0)] * len(self.free))

    def noise_derivatives(self, X: Any) -> Array:
        return np.full((len(self.free), X.shape[0]), self.variance)


class _Composite(Kernel):
    """A kernel made of others."""

    parts: tuple[Kernel, ...]

    @property
    def positive_definite(self) -> bool:
        return all(part.positive_definite for part in self.parts)

    @property
    def smoothness(self) -> float:
        return min(part.smoothness for part in self.parts)

    @property
    def stationary(self) -> bool:
        return all(part.stationary for part in self.parts)

    @property
    def isotropic(self) -> bool:
        return all(part.isotropic for part in self.parts)

    @property
    def noisy(self) -> bool:
        return any(part.noisy for part in self.parts)

    def hyperparameters(self) -> list[tuple[str, float]]:
        return [named for part in self.parts for named in part.hyperparameters()]


@dataclass(frozen=True, repr=False)
class _Combination(_Composite):
    parts: tuple[Kernel, ...]

    @classmethod
    def of(cls, *operands: Any) -> Self:
        kernels = [k if isinstance(k, Kernel) else Constant(k) for k in operands]
        return cls(tuple(chain(*(k.parts if isinstance(k, cls) else [k] for k in kernels))))

    def _with(self, values: Iterator[float]) -> Self:
        return self._changed(parts=tuple([part._with(values) for part in self.parts]))


class Sum(_Combination):
    """k₁ + k₂ + …: the functions of all `parts`, added."""

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))

    @property
    def _signals(self) -> Sequence[Kernel]:
        return [part for part in self.parts if type(part) is not White] or self.parts

    def block(self, X: Any, centres: Any) -> Array:
        return reduce(operator.iadd, (part.block(X, centres) for part in self._signals))

    def _sums(self, X: Any, centres: Any, weights: Array, groups: Array) -> Array:
        return reduce(np.add, (part._sums(X, centres, weights, groups) for part in self._signals))

    def diagonal(self, X: Any) -> Array:
        return reduce(np.add, (part.diagonal(X) for part in self._signals))

    def noise(self, X: Any) -> Array:
        return reduce(np.add, (part.noise(X) for part in self.parts))

    def on_line(self, s: Any, t: Any) -> Any:
        return sum(part.on_line(s, t) for part in self.parts)

    def features(self, X: ArrayLike) -> Array:
        return np.hstack([part.features(X) for part in self.parts])

    def linearise(self, X: Any, centres: Any) -> tuple[Block, Iterator[Derivatives]]:
        values, derivatives = zip(*(part.linearise(X, centres) for part in self.parts), strict=True)
        terms = [value for value in values if isinstance(value, np.ndarray) or value]
        return reduce(operator.add, terms or [0.0]), chain(*derivatives)

    def noise_derivatives(self, X: Any) -> Array:
        return np.concatenate([part.noise_derivatives(X) for part in self.parts])


def _row_products(A: Array, B: Array) -> Array:
    """The features of a product of kernels: all products of a column of A and one of B."""
    count = A.shape[1] * B.shape[1]
    require_memory(8.0 * len(A) * count, f"A map to {count:,} features", "Use the kernel itself.")
    return (A[:, :, None] * B[:, None, :]).reshape(len(A), count)


class Product(_Combination):
    """k₁·k₂·…: points are alike only if they are alike under all `parts`."""

    def __repr__(self) -> str:
        return " * ".join(f"({k!r})" if isinstance(k, Sum) else repr(k) for k in self.parts)

    def _factored(self) -> tuple[float, list[Kernel]]:
        """The product of the constants, and the other parts."""
        scale = math.prod(k.variance for k in self.parts if isinstance(k, Constant))
        return scale, [k for k in self.parts if not isinstance(k, Constant)] or [Constant()]

    def block(self, X: Any, centres: Any) -> Array:
        scale, parts = self._factored()
        K = reduce(operator.imul, (part.block(X, centres) for part in parts))
        return K if scale == 1 else np.multiply(K, scale, out=K)

    def _sums(self, X: Any, centres: Any, weights: Array, groups: Array) -> Array:
        scale, parts = self._factored()
        if len(parts) == 1:
            return parts[0]._sums(X, centres, scale * weights, groups)
        return super()._sums(X, centres, weights, groups)

    def diagonal(self, X: Any) -> Array:
        return reduce(np.multiply, (part.diagonal(X) for part in self.parts))

    def noise(self, X: Any) -> Array:
        signal: Block = 1.0
        noise = np.zeros(X.shape[0])
        for part in self.parts if self.noisy else ():
            d, s = part.diagonal(X), part.noise(X)
            signal, noise = signal * d, noise * (d + s) + signal * s
        return noise

    def on_line(self, s: Any, t: Any) -> Any:
        return math.prod(part.on_line(s, t) for part in self.parts)

    def features(self, X: ArrayLike) -> Array:
        return reduce(_row_products, (part.features(X) for part in self.parts))

    def linearise(self, X: Any, centres: Any) -> tuple[Block, Iterator[Derivatives]]:
        values, slopes = zip(*(part.linearise(X, centres) for part in self.parts), strict=True)

        def derivatives() -> Iterator[Derivatives]:
            for i, own in enumerate(slopes):
                others = reduce(operator.mul, values[:i] + values[i + 1 :])
                yield from (some.times(others) for some in own)

        return reduce(operator.mul, values), derivatives()


@dataclass(frozen=True, repr=False)
class Power(_Composite):
    """kᵖ for a whole exponent: a product whose factors share their hyperparameters."""

    base: Kernel
    exponent: int

    def __post_init__(self) -> None:
        if self.exponent < 1 or self.exponent != int(self.exponent):
            raise ValueError(f"A kernel's power must be 1, 2, 3, …, not {self.exponent!r}.")

    def __repr__(self) -> str:
        return f"({self.base!r}) ** {self.exponent}"

    @property
    def _product(self) -> Product:
        return Product((self.base,) * int(self.exponent))

    parts = property(lambda self: (self.base,))

    def _with(self, values: Iterator[float]) -> Self:
        return self._changed(base=self.base._with(values))

    def block(self, X: Any, centres: Any) -> Array:
        return self.base.block(X, centres) ** self.exponent

    def diagonal(self, X: Any) -> Array:
        return self.base.diagonal(X) ** self.exponent

    def noise(self, X: Any) -> Array:
        return self._product.noise(X)

    def on_line(self, s: Any, t: Any) -> Any:
        return self._product.on_line(s, t)

    def features(self, X: ArrayLike) -> Array:
        return self._product.features(X)

    def linearise(self, X: Any, centres: Any) -> tuple[Block, Iterator[Derivatives]]:
        K, derivatives = self.base.linearise(X, centres)
        slope = self.exponent * K ** (self.exponent - 1)
        return K**self.exponent, (some.times(slope) for some in derivatives)
