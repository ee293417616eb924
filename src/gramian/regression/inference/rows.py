"""Inference about rows: intervals for new ones, and the influence of those that were fitted."""

from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.products import project
from gramian.regression.inference.fitted import Fitted
from gramian.regression.inference.intervals import Request
from gramian.regression.inference.results import Influence, Intervals


def intervals(fit: Fitted, X: Any, request: Request) -> Intervals:
    variance = fit.variance * fit.squared_lengths(X)
    variance[~fit.is_estimable(X)] = np.nan
    return request.answer(
        project(X, None, fit.coef) + fit.intercept, variance, fit.variance, fit.df
    )


def influence(fit: Fitted, X: Any, y: Array, weights: Array | None, index: Any) -> Influence:
    _, precision, residual, h, free = fit.observed(X, y, weights)
    free[free == 0] = np.nan  # such a row's residual says nothing
    with np.errstate(divide="ignore", invalid="ignore"):
        standardized = residual * np.sqrt(precision / (fit.variance * free))
        df_without = fit.df - 1 if fit.df > 1 else np.nan
        studentized = standardized * np.sqrt(df_without / np.maximum(fit.df - standardized**2, 0))
        cooks_distance = standardized**2 * h / (free * fit.rank)
    return Influence(index, residual, h, standardized, studentized, cooks_distance)
