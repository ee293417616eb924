"""Kernels of the inner product ⟨x, c⟩, and the user's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.cholesky import runs
from gramian.core.errors import require_finite
from gramian.core.memory import require_memory
from gramian.kernels.base import Kernel, as_points
from gramian.kernels.tiles import POWER, TANH, Formula


def _squares(X: Any) -> Array:
    X = X.astype(np.float64, copy=False)
    return np.ravel(X.multiply(X).sum(1)) if issparse(X) else np.einsum("ij,ij->i", X, X)


@dataclass(frozen=True, repr=False)
class Linear(Kernel):
    """⟨x, c⟩."""

    @property
    def compiled(self) -> Formula:
        return Formula(POWER, 1.0)

    def diagonal(self, X: Any) -> Array:
        return _squares(X)

    def on_line(self, s: Any, t: Any) -> Any:
        return s * t

    def features(self, X: ArrayLike) -> Array:
        return np.array(as_points(X, X)[0], np.float64)


@dataclass(frozen=True, repr=False)
class Polynomial(Kernel):
    """(gamma·⟨x, c⟩ + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree < 0 or self.degree != int(self.degree):
            raise ValueError(f"degree must be a whole number, at least 0, not {self.degree!r}.")

    @property
    def compiled(self) -> Formula:
        return Formula(POWER, float(self.gamma), float(self.coef0), int(self.degree))

    @property
    def positive_definite(self) -> bool:
        return self.gamma >= 0 and self.coef0 >= 0

    def diagonal(self, X: Any) -> Array:
        return (self.gamma * _squares(X) + self.coef0) ** self.degree

    def on_line(self, s: Any, t: Any) -> Any:
        return (self.gamma * s * t + self.coef0) ** self.degree

    def features(self, X: ArrayLike) -> Array:
        """Weighted monomials: of all degrees up to `degree`, or of that alone if coef0 is 0."""
        if not self.positive_definite:
            return super().features(X)
        Z, degree = math.sqrt(self.gamma) * Linear().features(X), int(self.degree)
        if self.coef0:
            Z = np.column_stack([np.full(len(Z), math.sqrt(self.coef0)), Z])
        count = math.comb(Z.shape[1] + degree - 1, degree)
        work = f"A map to {count:,} features"
        require_memory(
            8.0 * count * (2 * len(Z) + 3 * degree),
            work,
            "Use the kernel itself, which never forms them.",
        )
        terms = np.array(list(combinations_with_replacement(range(Z.shape[1]), degree)), np.intp)
        features, ways, run = np.ones((len(Z), count)), np.ones(count), np.zeros(count)
        for k, columns in enumerate(terms.T):  # `ways` becomes the multinomial coefficient
            run = 1 + run * (columns == terms[:, k - 1])
            ways *= (k + 1) / run
            features *= Z[:, columns]
        return np.multiply(features, np.sqrt(ways), out=features)


@dataclass(frozen=True, repr=False)
class Sigmoid(Kernel):
    """tanh(gamma·⟨x, c⟩ + coef0), which in general is not positive definite."""

    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def compiled(self) -> Formula:
        return Formula(TANH, float(self.gamma), float(self.coef0))

    @property
    def positive_definite(self) -> bool:
        return False

    def diagonal(self, X: Any) -> Array:
        return np.tanh(self.gamma * _squares(X) + self.coef0)

    def on_line(self, s: Any, t: Any) -> Any:
        return np.tanh(self.gamma * s * t + self.coef0)

    @np.errstate(all="ignore")
    def squared_rounding(self, X: Any, centres: Any) -> Array:
        """Of each entry of the block. The argument's may be huge, but tanh is flat far from 0."""
        sizes = np.outer(*(np.sqrt(abs(self.gamma) * _squares(A)) for A in (X, centres)))
        shift = EPS * (sizes + abs(self.coef0))
        z = np.abs(Polynomial(1, self.gamma, self.coef0).block(X, centres))
        slope = np.cosh(np.maximum(z - (X.shape[1] + 2) * shift, 0)) ** -2
        return (EPS + np.fmin(shift * slope, 2)) ** 2


@dataclass(frozen=True, repr=False)
class Brownian(Kernel):
    """min(x, c) for x, c ≥ 0, multiplied over the columns. Its space has ‖f‖² = ∫f′², f(0) = 0."""

    @staticmethod
    def _checked(X: Any) -> Any:
        if np.min(X, initial=0) < 0:
            raise ValueError(f"The Brownian kernel takes no negative numbers, such as {np.min(X)}.")
        return X

    def block(self, X: Any, centres: Any) -> Array:
        K = np.ones((len(X), len(centres)))
        for x, c in zip(self._checked(X).T, self._checked(centres).T, strict=True):
            K *= np.minimum.outer(x, c)
        return K

    def diagonal(self, X: Any) -> Array:
        return self._checked(X).prod(1, np.float64)

    def on_line(self, s: Any, t: Any) -> Any:
        return self._checked(t)

    @property
    def smoothness(self) -> float:
        return 0


@dataclass(frozen=True, repr=False)
class Custom(Kernel):
    """A function from two matrices of rows to the matrix of their kernel values.

    It is called on tiles, from several threads. Set `definite` to vouch that it is positive
    definite; `check` tests that on given rows.
    """

    function: Callable[[Any, Any], ArrayLike]
    definite: bool = False

    @property
    def positive_definite(self) -> bool:
        return self.definite

    def block(self, X: Any, centres: Any) -> Array:
        K: Any = self.function(*(A.astype(np.float64, copy=False) for A in (X, centres)))
        K = np.array(K.toarray() if issparse(K) else K, np.float64)
        if K.shape != (shape := (X.shape[0], centres.shape[0])):
            raise ValueError(f"The kernel must return a matrix of shape {shape}, not {K.shape}.")
        require_finite(K, "kernel matrix")
        return K

    def diagonal(self, X: Any) -> Array:
        parts = (X[rows] for rows in runs(0, X.shape[0], 32))
        return np.hstack([[], *(self.block(part, part).diagonal() for part in parts)])

    def on_line(self, s: Any, t: Any) -> Any:
        S, T = np.reshape(s, (-1, 1)), np.reshape(t, (-1, 1))
        pieces = [self.block(S[rows], T[rows]).diagonal() for rows in runs(0, len(S), 64)]
        return np.hstack([[], *pieces]).reshape(np.shape(s))

    @property
    def smoothness(self) -> float:
        return 0  # as far as is known
