"""The fitted functions of all pairs of classes, evaluated from scikit-learn's attributes."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.core.threads import serial_blas
from gramian.kernels import Kernel
from gramian.svm.pairs import pairs_of

BATCH_VALUES = 2**21  # intermediate values held at once


def call_kernel(function: Callable[[Array, Array], Any], X: Array, centres: Array) -> Array:
    """The matrix that a user's kernel function returns, checked."""
    K = np.asarray(function(np.asarray(X, np.float64), np.asarray(centres, np.float64)), np.float64)
    if K.shape != (shape := (len(X), len(centres))):
        raise ValueError(f"The kernel must return a matrix of shape {shape}, not {K.shape}.")
    require_finite(K, "kernel matrix")
    return K


@dataclass(eq=False)
class Machine:
    """f = Σ aⱼ k(xⱼ, ·) + b for each pair, with the support vectors in runs by class.

    `kernel` is a `Kernel`, a function, or None where the rows given are kernel values. For a
    linear kernel, `coef` holds Σ aⱼxⱼ.
    """

    kernel: Any
    support: Array
    vectors: Array
    n_support: Array
    dual_coef: Array
    intercept: Array
    coef: Array | None

    def __post_init__(self) -> None:
        k, n = len(self.n_support), len(self.support)
        shapes = np.shape(self.dual_coef), np.shape(self.intercept)
        if shapes != ((k - 1, n), (k * (k - 1) // 2,)) or self.n_support.sum() != n:
            raise ValueError("The shapes of the fitted attributes no longer agree: fit again.")

    def pair_sums(self, K: Array) -> Array:
        """Σⱼ aⱼ·K[i, j] for each pair and row i, where K has a column for each support vector."""
        ends = self.n_support.cumsum().tolist()
        runs = map(slice, [0, *ends], ends)
        sums = np.array([self.dual_coef[:, run].dot(K[:, run].T) for run in runs])
        return pairs_of(len(ends)).combine(sums)

    def linear_weights(self) -> Array:
        """Σ aⱼxⱼ for each pair. As Σa = 0, a shift changes only the rounding."""
        return self.pair_sums((self.vectors - self.vectors[:1]).T)

    def values(self, X: Array) -> Iterator[tuple[slice, Array]]:
        """Batches of rows, each with f indexed by pair and row."""
        width = X.shape[1] if isinstance(self.kernel, Kernel) else len(self.support)
        size = max(64, BATCH_VALUES // (len(self.n_support) ** 2 + width))
        for start in range(0, len(X), size):
            rows = slice(start, start + size)
            with serial_blas() if len(X) > 1 else nullcontext(), np.errstate(all="ignore"):
                values = self._sums(X[rows]) + self.intercept[:, None]
            yield rows, values

    def _sums(self, X: Array) -> Array:
        if self.coef is not None:
            return self.coef @ X.T
        if isinstance(self.kernel, Kernel):
            sums = self.kernel.group_sums(X, self.vectors, self.dual_coef, self.n_support)
            return pairs_of(len(self.n_support)).combine(sums)
        if self.kernel is None:
            return self.pair_sums(X.take(self.support, 1))
        return self.pair_sums(call_kernel(self.kernel, X, self.vectors))
