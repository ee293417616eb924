"""What the three estimators share: several targets, weights, and a penalty that may be chosen."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import MultiOutputMixin

from gramian.core.arrays import Array
from gramian.estimator import Estimator, Regressor, check_features, check_targets, check_weights
from gramian.regression.functions.strength import Choice


class Rows(NamedTuple):
    """The rows that have weight, with a float64 column of Y for each target."""

    X: Any
    Y: Array
    weights: Array
    present: Array  # which of the given rows these are
    flat: bool  # whether y was a vector

    def as_given(self, A: Array) -> Array:
        """Drop the last axis, of targets, if y had none."""
        return A[..., 0][()] if self.flat else A


class FunctionRegressor(MultiOutputMixin, Regressor, Estimator):
    def _rows(self, X: Any, y: Any, sample_weight: Any, *, fitting: bool) -> Rows:
        sparse = self.__sklearn_tags__().input_tags.sparse and "csr"
        X = check_features(self, X, fitting=fitting, accept_sparse=sparse)
        n = X.shape[0]
        y, weights = check_targets(y, n, several=True), check_weights(sample_weight, n)
        Y, weights = (
            np.array(y.reshape(n, -1), np.float64),
            np.ones(n) if weights is None else weights,
        )
        present = weights > 0
        X = (X if present.all() else X[present]).astype(np.float64, copy=False)
        return Rows(X, Y[present], weights[present], present, y.ndim == 1)


class PenalisedRegressor(FunctionRegressor):
    alpha: Any
    alphas: Any

    def _candidates(self) -> Array | None:
        if self.alphas is None:
            return None
        alphas = np.ravel(np.asarray(self.alphas, np.float64))
        if not (alphas.size and 0 < alphas.min() <= alphas.max() < np.inf):
            raise ValueError(f"alphas must be positive, finite numbers, not {self.alphas!r}.")
        return alphas

    def _chooses_alpha(self) -> bool:
        if isinstance(self.alpha, str) and self.alpha != "loo":
            raise ValueError(f"alpha must be a number or 'loo', not {self.alpha!r}.")
        if self.alphas is not None and not isinstance(self.alpha, str):
            raise ValueError("alphas are the candidates for alpha='loo': set that, or drop them.")
        for name in ("alphas_", "loo_errors_"):
            self.__dict__.pop(name, None)
        return isinstance(self.alpha, str)

    def _adopt(self, choice: Choice) -> float:
        self.alphas_, self.loo_errors_ = choice.alphas, choice.errors
        return choice.best
