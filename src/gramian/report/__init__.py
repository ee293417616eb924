"""An account of a fit: as figures for a program, as text, and as one self-contained web page.

`describe` makes a `Report`, through one module for each kind of model. Plots are drawn, and
Matplotlib is loaded, only when the page is written.
"""

from importlib import import_module
from typing import Any

import numpy as np

from gramian.report.content import Chart, Grid, Report, Trial
from gramian.tables import Column, Dataset, TableModel

__all__ = ["Chart", "Grid", "Report", "Trial", "describe"]


def describe(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    held_out: Any = None,
    title: str | None = None,
) -> Report:
    """The report on a fitted estimator or `TableModel`.

    Args:
        X, y, sample_weight: What it was fitted to. X may be a `Dataset`, which has the other two.
        held_out: Rows that it has not seen, as a `Dataset` or a pair (X, y); or a `Trial`.
        title: What to call the model.
    """
    model = TableModel.of(model)
    data = _dataset(model, X, y, sample_weight)
    if held_out is not None and not isinstance(held_out, Trial):
        rows = held_out if isinstance(held_out, Dataset) else _dataset(model, *held_out)
        held_out = Trial(model, rows, data.n_rows)
    if data.target is None and model.task in ("regress", "classify"):
        raise ValueError("A report on a regressor or a classifier needs y.")
    kind = import_module(f"gramian.report.{model.task}")
    parts = kind.describe(model, data, held_out)
    if held_out and not held_out.model.estimator.certificate_.ok:
        doubt = "The fit behind the held-out figures is not certified, so they may be off."
        parts["summary"].append(doubt)
    return Report(title or type(model.estimator).__name__, model, data, **parts)


def _dataset(model: TableModel, X: Any, y: Any = None, weights: Any = None) -> Dataset:
    if isinstance(X, Dataset):
        return X
    X, name = model.matrix(X), model.target or str(getattr(y, "name", None) or "y")
    if y is not None and np.shape(y) != X.shape[:1]:
        raise ValueError(f"A report needs one y for each of {X.shape[0]} rows, not {np.shape(y)}.")
    target = None if y is None else Column(name, "number", np.asarray(y))
    weights = None if weights is None else np.asarray(weights, dtype=np.float64)
    return Dataset(X, model.encoding, target, weights, rows=np.arange(X.shape[0]))
