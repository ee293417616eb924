"""Arrays, series and frames of plain numbers, which need none of scikit-learn's general checks.

Those checks take most of a millisecond on a data frame, which is longer than a small fit.
"""

from typing import Any

import numpy as np

from gramian.core.arrays import Array

FLOATS = (np.float64, np.float32)
POLARS_NUMBERS = {"Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "UInt32", "UInt8"}


def _holds_numbers(dtype: Any, library: str) -> bool:
    if library == "polars":
        return type(dtype).__name__ in POLARS_NUMBERS
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def plain_numbers(values: Any, *ndims: int) -> Array | None:
    """`values` in float64, or in float32 if stored so. None if they need the general checks."""
    if type(values) is np.ndarray:
        if values.dtype.kind not in "biuf":
            return None
    else:
        library, kind = type(values).__module__.partition(".")[0], type(values).__name__
        if library not in ("pandas", "polars") or kind not in ("DataFrame", "Series"):
            return None
        dtypes = {values.dtype} if kind == "Series" else set(values.dtypes)
        if not all(_holds_numbers(dtype, library) for dtype in dtypes):
            return None
        mixed = library == "pandas" and len(dtypes) > 1  # with booleans, it would choose objects
        values = values.to_numpy(np.result_type(*dtypes)) if mixed else values.to_numpy()
    if values.ndim not in ndims or not values.size:
        return None
    return values if values.dtype in FLOATS else values.astype(np.float64)


def plain_names(X: Any) -> list[str] | None:
    """The column names of a plain X, if they are distinct text. An array has an empty list."""
    if not hasattr(X, "columns"):
        return []
    names = X.columns if isinstance(X.columns, list) else X.columns.tolist()
    return names if set(map(type, names)) == {str} and len(set(names)) == len(names) else None
