"""Pieces that reports on several kinds of model share."""

from collections.abc import Callable
from typing import Any

import numpy as np

import gramian
from gramian.core.arrays import Array
from gramian.report.content import figure
from gramian.tables import Dataset, TableModel


def plot(name: str, *arguments: Any, **options: Any) -> Callable[..., Any]:
    """A call of `gramian.plot.<name>`, to be made when there are axes to draw on."""
    return lambda ax: getattr(gramian.plot, name)(*arguments, **options, ax=ax)


def term_names(model: TableModel) -> list[str]:
    """The intercept, under a name that no column has, and then the columns."""
    intercept, names = "intercept", model.encoding.names
    while intercept in names:
        intercept = f"({intercept})"
    return [intercept, *names]


def settings(model: TableModel) -> tuple[dict[str, float], list[str]]:
    """The values that tune the fit, whether chosen or given, and a sentence that lists them."""
    estimator, found = model.estimator, {}
    # In a Bayesian model alpha is no penalty, but the noise's precision or variance.
    bayesian = hasattr(estimator, "sample_y")
    for name in (
        () if bayesian else ("alpha", "l1_ratio", "quantile", "df", "C", "gamma", "epsilon")
    ):
        value = getattr(estimator, f"{name}_", getattr(estimator, name, None))
        if isinstance(value, int | float) and 0 < value < np.inf:
            found[name] = value
    how = ", after cross-validation" if type(estimator).__name__.endswith("CV") else ""
    listed = ", ".join(f"{name} {figure(value)}" for name, value in found.items())
    return found, [f"Fitted with {listed}{how}."] if found else []


def telling_pair(data: Dataset, labels: Array) -> tuple[int, int] | None:
    """The two number columns in which the groups' means lie farthest apart, given the spread."""
    numeric = np.flatnonzero(~data.encoding.is_indicator)
    if len(numeric) < 2 or not isinstance(data.X, np.ndarray):
        return None
    X = data.X[:, numeric]
    X = np.nan_to_num(X - np.nansum(X, axis=0) / np.maximum(np.isfinite(X).sum(axis=0), 1))
    X /= np.where(X.any(axis=0), abs(X).max(axis=0), 1)
    members = [labels == label for label in np.unique(labels)]

    def best(X: Array) -> int:
        between = sum(rows.sum() * X[rows].mean(axis=0) ** 2 for rows in members)
        total = (X**2).sum(axis=0)
        return int(np.argmax(np.where(total > 1e-12, between / np.maximum(total, 1e-12), -1)))

    # The second column is judged on what the first does not already show.
    x = X[:, (first := best(X))]
    second = best(X - np.outer(x, x @ X / (x @ x or 1)))
    return (int(numeric[first]), int(numeric[second])) if first != second else None
