"""Regression: each folder holds one family's solvers, and its estimators in `estimators.py`."""

from gramian.regression.least_squares.estimators import LinearRegression, Ridge

__all__ = ["LinearRegression", "Ridge"]
