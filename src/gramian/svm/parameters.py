"""From scikit-learn's parameters to a kernel."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.products import column_means
from gramian.core.sparse import shift_filled
from gramian.core.tiles import shifted_tiles
from gramian.estimator import check_choice, check_number
from gramian.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from gramian.kernels.sparse import as_dense

# Each takes gamma, degree and coef0.
KERNELS: dict[str, Callable[[float, int, float], Kernel]] = {
    "linear": lambda gamma, degree, coef0: Linear(),
    "poly": lambda gamma, degree, coef0: Polynomial(degree, gamma, coef0),
    "rbf": lambda gamma, degree, coef0: RBF(gamma),
    "sigmoid": lambda gamma, degree, coef0: Sigmoid(gamma, coef0),
}


@lru_cache(maxsize=64)
def named_kernel(name: str, gamma: float, degree: int, coef0: float) -> Kernel | None:
    """Remembered, since making a kernel costs a tenth of predicting one row."""
    return None if name == "precomputed" else KERNELS[name](gamma, degree, coef0)


def scatter(X: Any, weights: Array) -> tuple[Array, Array]:
    """The weighted mean row, and each row's squared distance from it; 0 if it has no weight."""
    if issparse(X):
        mean = column_means(X, weights)
        S, rest = shift_filled(X, mean, weights)
        squares = S.multiply(S).sum(1) - 2 * (S @ rest) + rest @ rest
        return mean, np.where(weights > 0, np.maximum(squares, 0), 0)
    rows, shift, squares = slice(0, len(X)), X[weights.argmax()].astype(float), np.empty(len(X))
    moved = sum(weights[part].dot(tile) for part, tile in shifted_tiles(X, rows, shift))
    mean = shift + moved / weights.sum()
    for part, tile in shifted_tiles(X, rows, mean):
        np.vecdot(tile, tile, out=squares[part])
    return mean, np.where(weights > 0, squares, 0)


def choose_gamma(gamma: Any, X: Any, weights: Array) -> float:
    """The number that `gamma` stands for on this data."""
    if not isinstance(gamma, str):
        return check_number("gamma", gamma, at_least=0)
    if check_choice("gamma", gamma, ("variance", "scale", "auto")) == "auto":
        return 1 / X.shape[1]
    with np.errstate(all="ignore"):
        mean, squares = scatter(X, weights)
        total = (weights / weights.sum()).dot(squares)
        if gamma == "scale":
            total += len(mean) * mean.var()
    if not total and not as_dense(X[weights > 0].max(0) - X[weights > 0].min(0)).any():
        return 1.0
    if not 1e-290 < total < 1e290:
        raise ValueError("The squares of the values in X are beyond float64: rescale X.")
    return float(1 / total)
