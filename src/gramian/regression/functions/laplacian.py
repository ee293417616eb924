"""scikit-learn's "laplacian" kernel, exp(−gamma·‖x − c‖₁), compiled for dense rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, exp, load, maximum, splat, store
from gramian.kernels import Custom
from gramian.kernels.lanes import padded


@kernel()
def _fill(gamma: float, X: Array, columns: Array, out: Array) -> None:
    """`columns` holds the centres, and is padded as `out` is."""
    m = out.shape[1]
    for j in range(0, m, PANEL):
        for i in range(len(X)):
            total = splat(0.0, PANEL)
            for k in range(X.shape[1]):
                c = load(columns, k * m + j, PANEL)
                total += maximum(c - X[i, k], X[i, k] - c)
            store(out, i * m + j, exp(total * -gamma))


@dataclass(frozen=True, repr=False)
class Laplacian(Custom):
    """Sparse rows go to `function`."""

    definite: bool = True
    gamma: float = 1.0

    def block(self, X: Any, centres: Any) -> Array:
        if issparse(X) or issparse(centres):
            return super().block(X, centres)
        m, d = centres.shape
        columns, out = padded(d, m, np.float64), padded(len(X), m, np.float64)
        columns[:, :m], columns[:, m:] = centres.T, 0
        _fill(float(self.gamma), frozen(X), columns, out)
        return out[:, :m]

    def diagonal(self, X: Any) -> Array:
        return np.ones(X.shape[0])
