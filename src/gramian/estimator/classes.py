"""The classes of a classifier's rows, and their weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from gramian.core.arrays import Array
from gramian.core.parts import Parts
from gramian.estimator.inputs import check_number, require_given, require_rows

COUNTED_LABELS = 16


def _counted(y: Array) -> tuple[Array, Array] | None:
    """A few small whole numbers need no sort."""
    low, high = float(y.min()), float(y.max())
    if not -COUNTED_LABELS < low <= high < COUNTED_LABELS:
        return None
    codes = y.astype(np.intp, copy=False)
    if y.dtype.kind == "f" and not np.array_equal(codes, y):
        return None
    codes = codes - int(low) if low else codes
    present = np.bincount(codes) > 0
    classes = (np.flatnonzero(present) + int(low)).astype(y.dtype)
    return classes, codes if present.all() else (np.cumsum(present) - 1)[codes]


def _looked_up(y: Array) -> tuple[Array, Array] | None:
    """Python strings are much quicker to hash than to sort."""
    names: set[Any] = set(y) if isinstance(y[0], str) else {None}
    if not all(isinstance(name, str) for name in names):
        return None
    places = {name: place for place, name in enumerate(sorted(names))}
    return np.array(list(places), object), np.fromiter(map(places.get, y), np.intp, len(y))


def number_classes(y: Any, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's index into them."""
    require_given(y)
    values = y.to_numpy() if hasattr(y, "to_numpy") else y
    if type(values) is np.ndarray and values.shape == (n_rows,):
        kind = values.dtype.kind
        if kind == "U":
            return np.unique(values, return_inverse=True)
        if found := _looked_up(values) if kind == "O" else kind in "biuf" and _counted(values):
            return found
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    require_rows("y", y, n_rows)
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def class_totals(rows: Parts, n_classes: int) -> Array:
    """The weight of each class, for rows whose y is the index of their class."""
    return rows.summarise(lambda part: np.bincount(part.y, part.weights, n_classes))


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
