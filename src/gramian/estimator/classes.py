"""The classes of a classifier's rows, and their weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.parts import Parts
from gramian.estimator.inputs import check_labels, check_number

COUNTED_LABELS = 16


def number_classes(y: Any, n_rows: int) -> tuple[Array, Array]:
    """`check_labels`, which for a few small whole numbers can count them and need not sort."""
    values = y.to_numpy() if hasattr(y, "to_numpy") else y
    if type(values) is np.ndarray and values.shape == (n_rows,) and values.dtype.kind in "biuf":
        low, high = float(values.min()), float(values.max())
        if -COUNTED_LABELS < low <= high < COUNTED_LABELS:
            codes = values.astype(np.intp, copy=False)
            if values.dtype.kind != "f" or np.array_equal(codes, values):
                codes = codes - int(low) if low else codes
                present = np.bincount(codes) > 0
                classes = (np.flatnonzero(present) + int(low)).astype(values.dtype)
                return classes, codes if present.all() else (np.cumsum(present) - 1)[codes]
    return check_labels(y, n_rows)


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
