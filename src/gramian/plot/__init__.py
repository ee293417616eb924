"""Plots of fitted models, on Matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. A `model` is a fitted
estimator or a `TableModel`. Users' names are shown as typed, never as mathematics.
"""

from gramian.plot.classification import boundary, confusion, groups
from gramian.plot.clusters import bic, ellipses
from gramian.plot.components import biplot, scree
from gramian.plot.fitting import convergence, path
from gramian.plot.regression import band, coefficients, influence, predictions, quantiles, residuals

__all__ = [
    "band",
    "bic",
    "biplot",
    "boundary",
    "coefficients",
    "confusion",
    "convergence",
    "ellipses",
    "groups",
    "influence",
    "path",
    "predictions",
    "quantiles",
    "residuals",
    "scree",
]
