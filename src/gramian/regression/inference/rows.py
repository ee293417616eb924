"""Inference about rows: intervals for new ones, and the influence of those that were fitted."""

from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.products import project
from gramian.regression.inference.fitted import Fitted
from gramian.regression.inference.intervals import Request
from gramian.regression.inference.results import Influence, Intervals

# A row this near leverage 1 is fitted exactly whatever its value, so its residual says nothing.
FULL_LEVERAGE = 1 - 1e-9


def squared_lengths(Z: Array) -> Array:
    return np.einsum("ij,ij->i", Z, Z)


def intervals(fit: Fitted, X: Any, request: Request) -> Intervals:
    variance = fit.variance * squared_lengths(fit.whitened(X))
    variance[~fit.is_estimable(X)] = np.nan
    return request.answer(
        project(X, None, fit.coef) + fit.intercept, variance, fit.variance, fit.df
    )


def influence(fit: Fitted, X: Any, y: Array, weights: Array | None, index: Any) -> Influence:
    residual = fit.residuals(X, y, weights)
    _, precision = fit.copies_and_precisions(weights)
    h = np.minimum(precision * squared_lengths(fit.whitened(X)), 1.0)
    free = np.where(h < FULL_LEVERAGE, 1 - h, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        standardized = residual * np.sqrt(precision / (fit.variance * free))
        df_without = fit.df - 1 if fit.df > 1 else np.nan
        studentized = standardized * np.sqrt(df_without / np.maximum(fit.df - standardized**2, 0))
        cooks_distance = standardized**2 * h / (free * fit.rank)
    return Influence(index, residual, h, standardized, studentized, cooks_distance)
