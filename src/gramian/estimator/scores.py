"""scikit-learn's two default scores. Plain targets skip its checks, which outlast a prediction."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import sklearn  # its slower parts load on first use
from sklearn.base import ClassifierMixin, RegressorMixin

from gramian.core.arrays import Array
from gramian.core.parts import Part
from gramian.estimator.batches import Batches, is_dask
from gramian.estimator.classes import number_classes
from gramian.estimator.inputs import check_targets
from gramian.estimator.plain import plain_numbers
from gramian.estimator.rows import Targets, check_rows


def _in_parts(X: Any, y: Any) -> bool:
    return isinstance(X, Batches) or (is_dask(X) and is_dask(y))


def _by_part(
    model: Any, data: tuple[Any, Any, Any], targets: Targets, figures: Callable[..., Any]
) -> tuple[Array, Array]:
    """The weight of each part, and its `figures(y, predicted, weights)`.

    It takes one pass, since a Dask X and y that are computed apart may be shuffled apart.
    """
    rows = check_rows(
        model, *data, fitting=False, targets=targets, finite=False, accept_sparse="csr"
    )
    unnamed = copy(model)
    vars(unnamed).pop("feature_names_in_", None)  # a part's names have been checked and dropped

    def of_part(part: Part) -> list[Any]:
        w = np.ones(len(part.y)) if part.weights is None else part.weights
        return [(w.sum(), figures(part.y, unnamed.predict(part.X), w))] if w.any() else []

    if not (found := rows.summarise(of_part)):
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return np.array([weight for weight, _ in found]), np.array([each for _, each in found])


def _squares(y: Array, predicted: Array, weights: Array) -> Array:
    """For each target: its mean, its variance and the mean squared error."""
    y, mean = y.reshape(len(y), -1).astype(float), partial(np.average, axis=0, weights=weights)
    centre = y[0] + mean(y - y[0])
    errors = y - predicted.reshape(y.shape)
    return np.array([centre, mean((y - centre) ** 2), mean(errors**2)])


def _r2_of_parts(weights: Array, squares: Array) -> float:
    centres, within, lost = squares.swapaxes(0, 1)
    between = _squares(centres, centres, weights)[1] * weights.sum()
    total, lost = weights @ within + between, weights @ lost
    # A constant target scores 1 if it is met exactly, and otherwise 0.
    return float(np.mean(1 - np.divide(lost, total, out=np.sign(lost), where=total > 0)))


def _labels(y: Any, n_rows: int) -> Array:
    return np.take(*number_classes(y, n_rows))


def _accuracy(y: Any, predicted: Array, sample_weight: Any) -> float:
    known = y.to_numpy() if hasattr(y, "to_numpy") else y
    plain = type(known) is type(predicted) is np.ndarray and known.shape == predicted.shape
    if plain and sample_weight is None and known.dtype.kind == predicted.dtype.kind in "ibU":
        return float(np.mean(known == predicted))
    return sklearn.metrics.accuracy_score(y, predicted, sample_weight=sample_weight)


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², the share of the variance of y that the predictions explain."""
        if _in_parts(X, y):
            targets = partial(check_targets, several=True)
            return _r2_of_parts(*_by_part(self, (X, y, sample_weight), targets, _squares))
        predicted, known = self.predict(X), plain_numbers(y, 1)
        if sample_weight is None and known is not None and known.shape == np.shape(predicted):
            known = known.astype(np.float64, copy=False)
            with np.errstate(all="ignore"):
                lost = np.square(known - predicted).sum() / np.square(known - known.mean()).sum()
            if np.isfinite(lost):
                return float(1 - lost)
        return sklearn.metrics.r2_score(y, predicted, sample_weight=sample_weight)


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted."""
        if _in_parts(X, y):
            weights, shares = _by_part(self, (X, y, sample_weight), _labels, _accuracy)
            return float(np.average(shares, weights=weights))
        return _accuracy(y, self.predict(X), sample_weight)
