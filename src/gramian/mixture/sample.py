"""The weighted rows that a model is fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel


@kernel()
def _add_moments(X: Array, weights: Array, origin: Array, sums: Array, squares: Array) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            offset = X[i, j] - origin[j]
            sums[j] += weights[i] * offset
            squares[j] += weights[i] * offset * offset


@dataclass(frozen=True, eq=False)
class Sample:
    """Finite rows in float64 and C order, with positive weights of which the largest is 1."""

    X: Array
    weights: Array

    @classmethod
    def of(cls, X: Array, weights: Array | None) -> "Sample":
        """Rows of zero weight are left out, so that they cannot affect anything."""
        if weights is None:
            return cls(frozen(X), frozen(np.ones(len(X))))
        if not weights.all():
            X, weights = X[weights > 0], weights[weights > 0]
        return cls(frozen(X), frozen(weights / weights.max()))

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each column's mean and variance. A constant column's variance is exactly zero."""
        origin = self.X[self.weights.argmax()]

        def summarise(rows: slice) -> Array:
            sums = np.zeros((2, len(origin)))
            _add_moments(self.X[rows], self.weights[rows], origin, sums[0], sums[1])
            return sums

        shift, square = summarise_rows(summarise, len(self.X), 2 + 0.3 * len(origin)) / self.total
        if not square.max() < 1e290:
            raise ValueError(f"Column {square.argmax()} of X is too large to square: rescale it.")
        if square.max() < 1e-290 and shift.any():
            raise ValueError("The differences in X are too small to square: rescale it.")
        return origin + shift, np.maximum(square - shift**2, 0)

    @cached_property
    def variances(self) -> Array:
        """Column variances to measure by: a constant column borrows the least of the others."""
        variances = self.moments[1]
        varies = variances > 1e-290
        return np.where(varies, variances, variances[varies].min() if varies.any() else 1.0)

    def rescaled(self, centre: Array, spread: Array) -> "Sample":
        Z = np.empty_like(self.X)

        def fill(rows: slice) -> None:
            np.subtract(self.X[rows], centre, out=Z[rows])
            Z[rows] /= spread

        for_rows(fill, len(Z), 10 + len(centre))
        return Sample(frozen(Z), self.weights)
