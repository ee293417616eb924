"""The inference methods of LinearRegression: they check their input, and call the mathematics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.estimator import check_choice, check_features, check_number
from gramian.regression.inference import rows, terms
from gramian.regression.inference.fitted import Fitted
from gramian.regression.inference.intervals import Request, check_level, row_labels
from gramian.regression.inference.results import Influence, Intervals, Summary
from gramian.regression.least_squares.sample import Sample
from gramian.regression.linear_model import LinearModel


class LinearInference(LinearModel):
    """With several targets, each method takes the position of one as `target`."""

    _sample: Sample

    def _fitted(self, target: int | None) -> Fitted:
        self._require_fitted()
        coef = np.atleast_2d(self.coef_)
        if target is None and len(coef) > 1:
            raise ValueError(f"The model has {len(coef)} targets: choose one with target=.")
        t = check_number("target", target or 0, at_least=0, at_most=len(coef) - 1, integer=True)
        return Fitted(self._sample, t, coef[t], np.broadcast_to(self.intercept_, len(coef))[t])

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, target: int | None
    ) -> tuple[Any, Array, Array | None]:
        if X is None or y is None:
            raise ValueError("The model keeps no rows: pass the X and y that it was fitted to.")
        X, y, weights = self._check_data(X, y, sample_weight, fitting=False)
        return X, y[:, target or 0] if y.ndim == 2 else y, weights

    @serial_blas()
    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        covariance: str | None = None,
        groups: Any = None,
        level: float = 0.95,
        names: Sequence[str] | None = None,
        target: int | None = None,
    ) -> Summary:
        """The table of coefficients, with tests and measures of fit.

        Args:
            X, y, sample_weight: The data of the fit. Only robust standard errors need them.
            covariance: "classical", "HC3" for unequal noise, or "clustered". The default is
                "clustered" if `groups` are given, and otherwise "classical".
            groups: A label for each row. Noise may be correlated within a group.
            level: The coverage of the intervals.
            names: Of the columns. The default is those of the data frame, or x0, x1, ….
        """
        fit = self._fitted(target)
        kind = covariance or ("classical" if groups is None else "clustered")
        check_choice("covariance", kind, ("classical", "HC3", "clustered"))
        if (kind == "clustered") != (groups is not None):
            raise ValueError('groups and covariance="clustered" go together.')
        if names is None:
            names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(fit.coef))])
        if len(names) != len(fit.coef):
            raise ValueError(f"There are {len(names)} names for {len(fit.coef)} columns.")
        if kind == "classical":
            found = terms.classical(fit)
        elif kind == "HC3":
            found = terms.hc3(fit, *self._training_data(X, y, sample_weight, target))
        else:
            X, y, weights = self._training_data(X, y, sample_weight, target)
            groups = check_array(groups, ensure_2d=False, dtype=None, input_name="groups")
            if len(groups) != len(y):
                raise ValueError(f"There are {len(groups)} group labels for {len(y)} rows.")
            found = terms.clustered(fit, X, y, weights, column_or_1d(groups))
        return terms.summarise(fit, list(map(str, names)), found, check_level(level))

    @serial_blas()
    def predict_interval(
        self,
        X: Any,
        *,
        kind: str = "prediction",
        level: float = 0.95,
        precision: Any = None,
        target: int | None = None,
    ) -> Intervals:
        """Intervals for a new value at each row ("prediction"), or for its mean ("confidence").

        After a fit with precision weights, `precision` gives those of the new rows (default 1).
        """
        fit = self._fitted(target)
        new = check_features(self, X, fitting=False, accept_sparse=self._sparse_format)
        return rows.intervals(fit, new, Request.of(X, new.shape[0], kind, level, precision))

    @serial_blas()
    def influence(
        self, X: Any, y: Any, sample_weight: Any = None, *, target: int | None = None
    ) -> Influence:
        """Leverage, scaled residuals and Cook's distance for each row of the data of the fit."""
        fit = self._fitted(target)
        return rows.influence(fit, *self._training_data(X, y, sample_weight, target), row_labels(X))
