"""What every regressor of the form X·coef_ + intercept_ shares."""

from functools import partial
from typing import Any

from sklearn.utils import Tags

from gramian.core.arrays import Array
from gramian.core.parts import Parts
from gramian.estimator import (
    Estimator,
    Regressor,
    check_features,
    check_rows,
    check_targets,
    check_weights,
)
from gramian.estimator.linear import linear_function


class LinearModel(Regressor, Estimator):
    coef_: Array
    intercept_: Any
    _larger_than_memory = "Use Ridge or Lasso, or give it a sample of the rows."
    _sparse_format = "csr"  # the one that the solver reads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        return linear_function(self, X, self.coef_, self.intercept_)

    def _check_rows(
        self, X: Any, y: Any, sample_weight: Any, *, fitting: bool, finite: bool = True
    ) -> Parts:
        """For a solver that also takes Dask collections and `Batches`."""
        several = self.__sklearn_tags__().target_tags.multi_output
        options = {"finite": finite, "accept_sparse": self._sparse_format}
        targets = partial(check_targets, several=several)
        return check_rows(self, X, y, sample_weight, fitting=fitting, targets=targets, **options)

    def _check_data(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        fitting: bool,
        finite: bool = True,
        batch: bool = False,
    ) -> tuple[Any, Array, Array | None]:
        X = check_features(
            self, X, fitting=fitting, finite=finite, accept_sparse=self._sparse_format
        )
        several = self.__sklearn_tags__().target_tags.multi_output
        n = X.shape[0]
        return X, check_targets(y, n, several=several), check_weights(sample_weight, n, batch=batch)
