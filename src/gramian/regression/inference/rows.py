"""Inference about rows: intervals for new ones, and the influence of those that were fitted."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from gramian.core.arrays import Array
from gramian.core.products import project
from gramian.regression.inference.fitted import Fitted
from gramian.regression.inference.results import Influence, Intervals

# A row this near leverage 1 is fitted exactly whatever its value, so its residual says nothing.
FULL_LEVERAGE = 1 - 1e-9


def squared_lengths(Z: Array) -> Array:
    return np.einsum("ij,ij->i", Z, Z)


def intervals(fit: Fitted, X: Any, noise: Any, level: float, index: Any) -> Intervals:
    """ŷ ± t·σ·√(‖z‖² + noise): `noise` is 0 for the mean, and 1 / precision for a new value."""
    prediction = project(X, None, fit.coef) + fit.intercept
    error = np.sqrt(fit.variance * (squared_lengths(fit.whitened(X)) + noise))
    error[~fit.is_estimable(X)] = np.nan
    margin = stdtrit(fit.df, (1 + level) / 2) * error
    return Intervals(index, prediction, error, prediction - margin, prediction + margin)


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
