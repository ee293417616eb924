"""The rows of a fit, with repeats merged."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.moments import r_factor
from gramian.core.products import typical_row
from gramian.kernels import Kernel
from gramian.linalg.scaling import lengths
from gramian.regression.functions.factors import noise_floor


@dataclass(frozen=True, eq=False)
class Observations:
    """Distinct rows. One of weight w is the mean of w draws, which `scatter` about it.

    `alpha` is each draw's noise variance, beyond the kernel's own.
    """

    X: Array
    Y: Array
    weights: Array
    alpha: Array
    scatter: Array
    first: Array  # where each row first stood

    @classmethod
    def merged(cls, X: Array, Y: Array, weights: Array, alpha: Array) -> Self:
        """Repeats of a point become one row. The rows are sorted, so their order cannot matter."""
        order, new = X[:, 0].argsort(kind="stable"), np.ones(len(X), bool)
        if not np.diff(X[order, 0]).all():
            keys = np.column_stack([X, alpha])
            keys = keys[order := np.lexsort(keys.T[::-1])]
            new[1:] = (keys[1:] != keys[:-1]).any(1)
        Y, weights = Y[order], weights[order]
        starts, group = np.flatnonzero(new), new.cumsum() - 1
        total, offsets = np.add.reduceat(weights, starts), Y - Y[starts][group]
        shift = np.add.reduceat(weights[:, None] * offsets, starts) / total[:, None]
        scatter = np.add.reduceat(weights * ((offsets - shift[group]) ** 2).sum(1), starts)
        first = order[starts]
        return cls(X[first], Y[starts] + shift, total, alpha[first], scatter, first)

    def __len__(self) -> int:
        return len(self.X)

    @cached_property
    def spread(self) -> Array:
        """The deviation of each column."""
        shifted = self.X - self.X[0]
        shifted -= shifted.mean(0)
        return lengths(shifted) / math.sqrt(len(self))

    @cached_property
    def power(self) -> float:
        """The mean square of the draws, or 1 if they are all zero."""
        with np.errstate(over="ignore"):
            squares = self.weights @ (self.Y**2).mean(1) + self.scatter.sum() / self.Y.shape[1]
        if self.Y.any() and not 1e-250 < squares < 1e250:
            raise ValueError("The squares of the values in y are beyond float64: rescale y.")
        return float(squares / self.weights.sum()) or 1.0

    def take(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def sample(self, count: int) -> Self:
        if count >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), count, replace=False)))

    def narrowed(self) -> Self:
        """With the same distances between rows, in no more columns than there are rows."""
        if self.X.shape[1] <= 2 * len(self):
            return self
        return replace(self, X=np.ascontiguousarray(r_factor((self.X - self.X[0]).T).T))

    @cached_property
    def repeated(self) -> bool:
        return bool((self.weights != 1).any() or self.scatter.any())

    @cached_property
    def columns(self) -> Array:
        """Xᵀ about a typical row, so that a change of units costs no digits."""
        return np.ascontiguousarray((self.X - typical_row(self.X, None)).T)

    def variances(self, kernel: Kernel) -> tuple[Array, Array, Array]:
        return self.floored(kernel.diagonal(self.X), kernel.noise(self.X))

    def floored(self, diagonal: Array, white: Array | float) -> tuple[Array, Array, Array]:
        """k(x, x), the noise of one draw, and that of each row's mean.

        The last is no less than float64 can tell beside K.
        """
        draw = white + self.alpha
        return diagonal, draw, np.maximum(draw / self.weights, noise_floor(len(self)) * diagonal)

    def repeats_likelihood(self, variance: Array) -> float:
        """What the draws add to the log-likelihood of their means."""
        if not self.repeated:
            return 0.0
        rows, t = (variance > 0) & ((self.weights != 1) | (self.scatter > 0)), self.Y.shape[1]
        w, s = self.weights[rows], variance[rows]
        return -0.5 * float(
            np.sum(t * ((w - 1) * np.log(2 * np.pi * s) + np.log(w)) + self.scatter[rows] / s)
        )
