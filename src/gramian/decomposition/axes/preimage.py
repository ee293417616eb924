"""The way back from kernel scores T to rows X: kernel ridge regression about the mean row."""

from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.products import column_means
from gramian.core.threads import interruptible
from gramian.kernels import Kernel, Linear


def require_room(X: Any, kernel: Kernel) -> None:
    if issparse(X):
        raise ValueError("fit_inverse_transform needs dense rows: pass X.toarray().")
    if not isinstance(kernel, Linear):
        way_out = "Use fewer rows, or set fit_inverse_transform=False."
        require_memory(16.0 * len(X) ** 2, f"Learning to reconstruct {len(X):,} rows", way_out)


def fit(kernel: Kernel, T: Array, X: Array, roots: Array, alpha: float) -> tuple[Array, Array]:
    """The mean row, and D with (K + alpha / weights) D = X − mean."""
    mean = column_means(X, roots**2)
    Y = (X - mean) * roots[:, None]
    if isinstance(kernel, Linear) or not T.size:
        # What lies outside the span of T reaches no prediction, so it is left out of D.
        U, values, _ = np.linalg.svd(T * roots[:, None], full_matrices=False)
        real = values > 1e-14 * values[:1]
        U = U[:, real] / np.sqrt(values[real] ** 2 + alpha)
        return mean, U @ (U.T @ Y) * roots[:, None]

    K = np.ascontiguousarray(kernel(T, T))
    if np.any(roots != 1):
        K *= roots
        K *= roots[:, None]
    K[np.diag_indices_from(K)] += alpha
    solve = lapack.dposv if kernel.positive_definite else lapack.dsysv
    *_, D, failed = interruptible(lambda: solve(K.T, Y, overwrite_a=True), len(K) ** 3)
    if failed:
        raise ValueError(f"The kernel matrix of the scores is singular: raise alpha above {alpha}.")
    return mean, D * roots[:, None]


def predict(kernel: Kernel, T: Array, fitted: Array, D: Array) -> Array:
    if isinstance(kernel, Linear) or not T.size:
        return T @ (fitted.T @ D)
    return kernel.times(T, fitted, D)
