"""A user's data, checked, as `Parts`: whether in memory, in batches or on Dask."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from gramian.core.arrays import Array
from gramian.core.parts import Part, Parts, Stream
from gramian.estimator.base import Estimator
from gramian.estimator.batches import Batches, is_dask, is_delivered
from gramian.estimator.classes import number_classes
from gramian.estimator.inputs import check_columns, check_features, check_weights

Targets = Callable[[Any, int], Any]
COLUMN_RECORD = ("n_features_in_", "feature_names_in_")


@dataclass(frozen=True, eq=False)
class _PartCheck:
    """Checks one part wherever it is read. `blank` is an unfitted copy that knows the columns."""

    blank: Estimator
    targets: Targets | None
    options: dict[str, Any]

    def __call__(self, position: int, X: Any, y: Any, weights: Any) -> Part | None:
        if not (n := np.shape(X)[0]):
            return None
        try:
            X = check_columns(self.blank, X, fitting=False, **self.options)
            y = self.targets(y, n) if self.targets else None
            return Part(X, y, check_weights(weights, n, batch=True), position)
        except ValueError as error:
            error.add_note("Rows are counted within one batch or partition.")
            raise


def _first_row(X: Any) -> Any:
    if is_dask(X):
        from gramian.estimator.cluster import one_row

        return one_row(X)
    for rows, _, _ in X:
        if np.shape(rows)[0]:
            return rows[:1]
    raise ValueError("X has no rows.")


def _stream(batches: Batches, check: _PartCheck, n_columns: int) -> Stream:
    counts = set()

    def read() -> Iterator[Part]:
        n_rows = 0
        for position, batch in enumerate(batches):
            if part := check(position, *batch):
                n_rows += part.X.shape[0]
                yield part
        counts.add(n_rows)
        if len(counts) > 1 or not n_rows:
            raise ValueError("The batches differ from one pass to the next: yield them afresh.")

    return Stream(read, n_columns)


def check_rows(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    fitting: bool,
    targets: Targets | None = None,
    **options: Any,
) -> Parts:
    """A single `Part` for data in memory. Any other is checked a part at a time, in each pass.

    `targets(y, n_rows)` checks y, which is ignored without it. `options` go to `check_features`.
    """
    if not is_delivered(X):
        X = check_features(estimator, X, fitting=fitting, **options)
        n = X.shape[0]
        return Part(X, targets(y, n) if targets else None, check_weights(sample_weight, n))
    check_features(estimator, _first_row(X), fitting=fitting, **options | {"finite": False})
    blank, n_columns = clone(estimator), estimator.n_features_in_
    vars(blank).update({k: v for k, v in vars(estimator).items() if k in COLUMN_RECORD})
    check = _PartCheck(blank, targets, options)
    if is_dask(X):
        from gramian.estimator.cluster import Partitions

        return Partitions(X, y if targets else None, sample_weight, check, n_columns)
    if y is not None or sample_weight is not None:
        raise ValueError("With Batches, y and sample_weight come inside each batch.")
    return _stream(X, check, n_columns)


def check_labelled_rows(
    estimator: Estimator, X: Any, y: Any, sample_weight: Any, *, fitting: bool, **options: Any
) -> tuple[Array, Parts]:
    """The sorted classes, and rows whose y is an index into them. Finding them takes a pass."""

    def rows(targets: Targets) -> Parts:
        return check_rows(
            estimator, X, y, sample_weight, fitting=fitting, targets=targets, **options
        )

    if isinstance(found := rows(number_classes), Part):
        return found.y[0], Part(found.X, found.y[1], found.weights)
    classes = found.summarise(lambda part: part.y[0], np.union1d)

    def indices(y: Any, n_rows: int) -> Array:
        present, which = number_classes(y, n_rows)
        return np.searchsorted(classes, present)[which]

    return classes, rows(indices)
