"""Kernel functions k(x, c) on the rows of matrices."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.kernels.tiles import GAUSSIAN, POWER, TANH, Formula, evaluate


def _points(X: ArrayLike, centres: ArrayLike) -> tuple[Array, Array]:
    X, centres = np.asarray(X), np.asarray(centres)
    if X.ndim != 2 or centres.ndim != 2 or X.shape[1] != centres.shape[1]:
        raise ValueError(
            "A kernel takes two matrices with the same number of columns, "
            f"not shapes {X.shape} and {centres.shape}."
        )
    return X, centres


class Kernel(ABC):
    """A symmetric function of two points, evaluated in float64 on all cores."""

    @property
    @abstractmethod
    def formula(self) -> Formula:
        """The kernel as the compiled loop takes it."""

    @property
    def positive_definite(self) -> bool:
        """Whether every matrix of this kernel is known to be positive semi-definite."""
        return True

    def __call__(self, X: ArrayLike, centres: ArrayLike) -> Array:
        """The matrix K with K[i, j] = k(X[i], centres[j])."""
        X, centres = _points(X, centres)
        return evaluate(self.formula, centres, np.arange(len(centres)), X)[:, : len(centres)]

    def times(self, X: ArrayLike, centres: ArrayLike, weights: ArrayLike) -> Array:
        """K @ weights for a vector or a matrix of weights, without storing K."""
        columns = np.asarray(weights).T
        sums = self.group_sums(X, centres, np.atleast_2d(columns), [columns.shape[-1]])[0]
        return sums[0] if columns.ndim == 1 else sums.T

    def group_sums(
        self, X: ArrayLike, centres: ArrayLike, weights: ArrayLike, sizes: ArrayLike
    ) -> Array:
        """S[g, r, i] = Σ weights[r, j]·K[i, j] over the gᵗʰ run of centres, of length sizes[g]."""
        (X, centres), weights, sizes = _points(X, centres), np.asarray(weights), np.asarray(sizes)
        groups = np.zeros(len(sizes) + 1, np.intp)
        groups[1:] = sizes.cumsum()
        if weights.shape[1:] != (len(centres),) or not len(weights):
            raise ValueError(f"Each of the {len(centres)} centres needs a weight in every sum.")
        if groups[-1] != len(centres) or sizes.min() < 0:
            raise ValueError(f"Groups of sizes {sizes} do not make up {len(centres)} centres.")
        sums = evaluate(self.formula, X, np.arange(len(X)), centres, weights, groups)
        return sums[:, : len(X)].reshape(len(sizes), len(weights), len(X))


@dataclass(frozen=True)
class Linear(Kernel):
    """⟨x, c⟩."""

    @property
    def formula(self) -> Formula:
        return Formula(POWER, 1.0)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma·⟨x, c⟩ + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if self.degree < 0 or self.degree != int(self.degree):
            raise ValueError(f"degree must be a whole number, at least 0, not {self.degree!r}.")

    @property
    def formula(self) -> Formula:
        return Formula(POWER, float(self.gamma), float(self.coef0), int(self.degree))

    @property
    def positive_definite(self) -> bool:
        return self.gamma >= 0 and self.coef0 >= 0


@dataclass(frozen=True)
class RBF(Kernel):
    """exp(−gamma·‖x − c‖²)."""

    gamma: float = 1.0

    def __post_init__(self) -> None:
        if not self.gamma >= 0:
            raise ValueError(f"gamma must be at least 0, not {self.gamma!r}.")

    @property
    def formula(self) -> Formula:
        return Formula(GAUSSIAN, -float(self.gamma))


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """tanh(gamma·⟨x, c⟩ + coef0)."""

    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def formula(self) -> Formula:
        return Formula(TANH, float(self.gamma), float(self.coef0))

    @property
    def positive_definite(self) -> bool:
        return False
