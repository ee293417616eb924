"""Products of the columns in twice the working precision, for rows that come a few at a time.

Each merge of a triangular factor rounds, so many small batches would end less accurate than one QR.
For those, these products cost little, and let refinement reach the exact solution without the rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.parts import Part
from gramian.regression.least_squares.residual import Sums, gradient, merge_sums, residual_sums

MOST_COLUMNS, MOST_PRODUCTS = 64, 3e6  # of a batch, for about a millisecond
FAR_OFFSET = 1e6  # a mean this many deviations from 0 leaves the products 20 digits


@dataclass(frozen=True, eq=False)
class ExactProducts:
    """[Y, X, 1]ᵀ W [X, 1]."""

    sums: Sums

    @classmethod
    def of(cls, batch: Part) -> Self | None:
        (n, d), Y = batch.X.shape, batch.y.reshape(len(batch.y), -1)
        width = Y.shape[1] + d + 1
        if issparse(batch.X) or width > MOST_COLUMNS or n * width * d > MOST_PRODUCTS:
            return None
        targets = Part(batch.X, np.c_[Y, batch.X, np.ones(n)], batch.weights)
        with np.errstate(invalid="ignore", over="ignore"):
            sums = residual_sums(targets, np.zeros((width, d + 1)), np.zeros(width))
        return cls((sums[0].copy(), sums[1].copy(), sums[2]))

    def __add__(self, other: Self) -> Self:
        with np.errstate(invalid="ignore", over="ignore"):
            return type(self)(merge_sums(self.sums, other.sums))

    @staticmethod
    def serve(level: Array, spread: Array) -> bool:
        """Whether columns of such norms, along the ones and across them, keep their digits."""
        size = np.hypot(level, spread)
        moderate = (size == 0) | ((size > 1e-100) & (size < 1e100))
        return bool(np.all(moderate & ((spread == 0) | (size <= FAR_OFFSET * spread))))

    def gradient(self, coef: Array, intercept: Array) -> Array:
        """[X, 1]ᵀWr for each target."""
        mix = np.r_[np.eye(len(coef)), -coef.T, -intercept[None]]
        halves = Part(np.r_[self.sums[0], self.sums[1]], np.r_[mix, mix])
        zeros = np.zeros((len(coef), halves.n_columns))
        return gradient(halves, zeros, zeros[:, 0], zeros[:, 0]).columns
