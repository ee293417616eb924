"""scikit-learn's two default scores. Plain targets skip its checks, which outlast a prediction."""

from typing import Any

import numpy as np
import sklearn  # its slower parts load on first use
from sklearn.base import ClassifierMixin, RegressorMixin

from gramian.estimator.plain import plain_numbers


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of y that the predictions explain."""
        predicted, known = self.predict(X), plain_numbers(y, 1)
        if sample_weight is None and known is not None and known.shape == np.shape(predicted):
            known = known.astype(np.float64, copy=False)
            with np.errstate(all="ignore"):
                lost = np.square(known - predicted).sum() / np.square(known - known.mean()).sum()
            if np.isfinite(lost):
                return float(1 - lost)
        return sklearn.metrics.r2_score(y, predicted, sample_weight=sample_weight)


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted."""
        predicted = self.predict(X)
        known = y.to_numpy() if hasattr(y, "to_numpy") else y
        plain = type(known) is type(predicted) is np.ndarray and known.shape == predicted.shape
        if plain and sample_weight is None and known.dtype.kind == predicted.dtype.kind in "ibU":
            return float(np.mean(known == predicted))
        return sklearn.metrics.accuracy_score(y, predicted, sample_weight=sample_weight)
