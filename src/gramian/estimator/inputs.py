"""Checks of data and parameters. Plain numbers skip scikit-learn's slower general path."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.estimator.base import Estimator
from gramian.estimator.batches import is_delivered
from gramian.estimator.plain import FLOATS, plain_names, plain_numbers


def _plain_columns(estimator: Estimator, X: Any, fitting: bool, formats: Any) -> Any:
    """X as a matrix, if it is plain and there is nothing to say about its columns. Else None."""
    if formats and sparse.issparse(X):
        ready = X.ndim == 2 and all(X.shape) and X.format in formats and X.dtype in FLOATS
        array = X if ready else None
    else:
        array = plain_numbers(X, 2)
    if array is None or (names := plain_names(X)) is None:
        return None
    if fitting:
        estimator.n_features_in_ = array.shape[1]
        if names:
            estimator.feature_names_in_ = np.array(names, object)
        elif hasattr(estimator, "feature_names_in_"):
            del estimator.feature_names_in_
        return array
    known = list(getattr(estimator, "feature_names_in_", ()))
    return array if (names, array.shape[1]) == (known, estimator.n_features_in_) else None


def check_features(estimator: Estimator, X: Any, *, fitting: bool, **options: Any) -> Any:
    """`check_columns`, for rows in memory and, unless `fitting`, an estimator that is fitted."""
    if not fitting:
        estimator._require_fitted()
    if is_delivered(X):
        raise TypeError(
            f"{type(estimator).__name__} needs all rows in memory for this, so it cannot take Dask "
            f"collections or Batches. {estimator._larger_than_memory}"
        )
    return check_columns(estimator, X, fitting=fitting, **options)


def check_columns(
    estimator: Estimator,
    X: Any,
    *,
    fitting: bool,
    finite: bool = True,
    accept_sparse: str | list[str] | bool = False,
) -> Any:
    """X as a float64 or float32 matrix in any memory order, not copied where that can be helped.

    When `fitting`, this records the columns; otherwise it checks them against the record. A solver
    that finds NaN and infinity in its own pass over a dense X sets `finite=False`. Sparse input
    comes back in the format `accept_sparse` ("csr" or "csc"), with sorted, distinct indices.
    """
    if (plain := _plain_columns(estimator, X, fitting, accept_sparse)) is not None:
        X = plain
    else:
        X = validate_data(
            estimator,
            X,
            reset=fitting,
            dtype=FLOATS,
            accept_sparse=accept_sparse,
            ensure_all_finite=False,
        )
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if finite or sparse.issparse(X):
        require_finite(X)
    return X


def require_rows(name: str, values: Array, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, {name} has {len(values)}."
        )


def require_given(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def check_targets(y: Any, n_rows: int, *, several: bool = False) -> Array:
    """Finite numbers to regress on: one for each row or, if `several`, perhaps a matrix."""
    require_given(y)
    if (plain := plain_numbers(y, 1, 2)) is not None:
        y = plain
    else:
        y = check_array(y, ensure_2d=False, dtype=FLOATS, ensure_all_finite=False, input_name="y")
    if y.ndim != 1 and not several:
        y = column_or_1d(y, warn=True)
    require_rows("y", y, n_rows)
    require_finite(y, "y")
    return y


def check_weights(sample_weight: Any, n_rows: int, *, batch: bool = False) -> Array | None:
    """Finite, non-negative float64 weights, not all zero unless in one `batch` of many."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = plain_numbers(sample_weight, 1)
    if weights is None or not np.isfinite(weights).all():
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
    weights = np.ascontiguousarray(weights, np.float64)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be one number a row, not of shape {weights.shape}.")
    require_rows("sample_weight", weights, n_rows)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()} (counting from 0).")
    if not (batch or weights.any()):
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float = -math.inf,
    above: float = -math.inf,
    at_most: float = math.inf,
    integer: bool = False,
) -> Any:
    """`value`, if it is a finite number within the bounds."""
    if isinstance(value, Integral if integer else Real):
        number = float(value)
        if math.isfinite(number) and above < number and at_least <= number <= at_most:
            return int(number) if integer else number
    bounds = {"at least": at_least, "above": above, "at most": at_most}
    limits = " and".join(f" {word} {x:g}" for word, x in bounds.items() if math.isfinite(x))
    kind = "an integer" if integer else "a finite number"
    raise ValueError(f"{name} must be {kind}{limits}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    """`value`, if it is one of `choices`."""
    if (value is None or np.isscalar(value)) and value in choices:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
