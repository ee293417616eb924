"""The prediction of every linear model."""

from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.core.products import project
from gramian.estimator.base import Estimator
from gramian.estimator.inputs import check_features

SPARSE = ["csr", "csc"]


def linear_function(estimator: Estimator, X: Any, coef: Array, intercept: Any) -> Array:
    """X coefᵀ + intercept for a user's X, checked in the same pass."""
    # A zero coefficient might hide a NaN from BLAS.
    X = check_features(estimator, X, fitting=False, finite=not np.all(coef), accept_sparse=SPARSE)
    out = project(X, None, np.asarray(coef, dtype=np.float64).T)
    out += intercept
    if not np.isfinite(out).all():
        require_finite(X)
    return out
