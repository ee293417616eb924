"""From scikit-learn's parameters to a kernel and to each row's penalty."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.estimator import check_choice, check_number
from gramian.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid

# Each takes gamma, degree and coef0.
KERNELS: dict[str, Callable[[float, int, float], Kernel]] = {
    "linear": lambda gamma, degree, coef0: Linear(),
    "poly": lambda gamma, degree, coef0: Polynomial(degree, gamma, coef0),
    "rbf": lambda gamma, degree, coef0: RBF(gamma),
    "sigmoid": lambda gamma, degree, coef0: Sigmoid(gamma, coef0),
}


def _column_moments(X: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and variance of each column; a constant column has exactly none."""
    # The heaviest row is within √n deviations of the mean, so the subtraction loses little.
    share, origin = weights / weights.sum(), X[weights.argmax()].astype(np.float64)

    def summarise(rows: slice) -> Array:
        with np.errstate(all="ignore"):
            shifted = X[rows] - origin
            shifted[share[rows] == 0] = 0
            return np.array([share[rows] @ shifted, share[rows] @ np.square(shifted, shifted)])

    offset, square = summarise_rows(summarise, len(X), 1.5 * X.shape[1])
    return origin + offset, np.maximum(square - offset**2, 0)


def choose_gamma(gamma: Any, X: Array, weights: Array) -> float:
    """The number that `gamma` stands for on this data."""
    if not isinstance(gamma, str):
        return check_number("gamma", gamma, at_least=0)
    if check_choice("gamma", gamma, ("variance", "scale", "auto")) == "auto":
        return 1 / X.shape[1]
    with np.errstate(all="ignore"):
        mean, variance = _column_moments(X, weights)
        total = variance.sum() + (len(mean) * mean.var() if gamma == "scale" else 0)
    if not total and np.ptp(X[weights > 0], axis=0).max() == 0:
        return 1.0
    if not 1e-290 < total < 1e290:
        raise ValueError("The squares of the values in X are beyond float64: rescale X.")
    return float(1 / total)


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """The factor on C for each class, given the total weight of its rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        unknown = [name for name in class_weight if name not in names]
        if unknown and any(name not in class_weight for name in names):
            raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
        factors = [class_weight.get(name, 1) for name in names]
        return np.array([check_number("A class weight", x, at_least=0) for x in factors])
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)
