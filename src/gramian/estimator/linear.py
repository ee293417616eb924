"""The prediction of every linear model."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.core.products import LEAST_CELLS, project
from gramian.estimator.base import Estimator
from gramian.estimator.inputs import check_features
from gramian.estimator.scores import Classifier

SPARSE = ["csr", "csc"]
NARROW = 5  # up to so many columns, BLAS and a second pass are quicker than a loop


def linear_function(estimator: Estimator, X: Any, coef: Array, intercept: Any) -> Array:
    """X coefᵀ + intercept for a user's X, checked in the same pass."""
    X = check_features(estimator, X, fitting=False, finite=False, accept_sparse=SPARSE)
    coef, shift = np.asarray(coef, dtype=np.float64), None
    if not (coef.all() or sparse.issparse(X)):  # a zero might hide a NaN from BLAS
        if X.size >= LEAST_CELLS and X.flags.forc and coef.size == X.shape[1] > NARROW:
            shift = np.zeros(coef.size)  # which calls for the loop that multiplies every entry
        else:
            require_finite(X)
    out = project(X, shift, coef.T)
    out += intercept
    if not np.isfinite(out).all():
        require_finite(X)
    return out


class LinearClassifier(Classifier, Estimator):
    """A classifier with a line of `coef_` for each class, or one line for two."""

    classes_: Array
    coef_: Any
    intercept_: Array

    def decision_function(self, X: Any) -> Array:
        """A score for each class or, for two classes, one that is positive for the second."""
        coef = self._dense_coef()
        return linear_function(self, X, coef[0] if len(coef) == 1 else coef, self.intercept_)

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix, which saves space if an L1 penalty has left many zeros."""
        self.coef_ = sparse.csr_matrix(self._dense_coef())
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self.coef_ = self._dense_coef()
        return self

    def _dense_coef(self) -> Array:
        self._require_fitted()
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return np.asarray(coef, float)
