"""Plots of a regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from gramian.core.arrays import Array
from gramian.plot import canvas
from gramian.plot.canvas import ACCENT, GUIDE, MAIN
from gramian.tables import TableModel

MOST_BARS = 20


def _fitted(model: TableModel, X: Any, y: Any) -> tuple[Array, Array]:
    fitted, y = model.predict(X), np.asarray(y, dtype=np.float64)
    if fitted.size != len(fitted) or y.size != len(fitted):
        raise ValueError(
            f"This plot needs one target for each of {len(fitted)} rows, not {y.shape}."
        )
    return fitted.ravel(), y.ravel() - fitted.ravel()


def predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Actual against predicted values. A perfect model lies on the diagonal."""
    model = TableModel.of(model)
    fitted, errors = _fitted(model, X, y)
    name, shown = model.target or "value", canvas.thinned(len(fitted), abs(errors))
    ax = canvas.axes(ax, f"predicted {name}", f"actual {name}")
    canvas.dots(ax, fitted[shown], (fitted + errors)[shown])
    ax.axline((fitted.mean(), fitted.mean()), slope=1, **GUIDE)
    return ax


def residuals(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Residuals against fitted values, with their mean in bands of equally many rows."""
    model = TableModel.of(model)
    fitted, errors = _fitted(model, X, y)
    shown = canvas.thinned(len(fitted), abs(errors))
    ax = canvas.axes(ax, f"fitted {model.target or 'value'}", "residual")
    canvas.dots(ax, fitted[shown], errors[shown])
    ax.axhline(0, **GUIDE)
    if (count := min(len(fitted) // 30, 20)) > 2:
        bands = np.array_split(np.argsort(fitted), count)
        ax.plot(*([v[rows].mean() for rows in bands] for v in (fitted, errors)), color=ACCENT)
    return ax


def quantiles(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Sorted residuals against the normal distribution's. Normal noise lies on the line."""
    errors = np.sort(_fitted(TableModel.of(model), X, y)[1])
    normal = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
    shown = canvas.thinned(len(errors), abs(normal))
    ax = canvas.axes(ax, "normal quantile", "residual")
    canvas.dots(ax, normal[shown], errors[shown])
    low, high = np.quantile(errors, [0.25, 0.75])
    ax.axline((0, (low + high) / 2), slope=(high - low) / (2 * ndtri(0.75)), **GUIDE)
    return ax


def influence(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Studentised residual against leverage. The three largest Cook's distances get `labels`."""
    model = TableModel.of(model)
    y = model.target_scaling.apply(np.asarray(y, dtype=np.float64))
    found = model.estimator.influence(model.scaled(X), y, sample_weight)
    x, height, cook = found.leverage, found.studentized, np.nan_to_num(found.cooks_distance)
    shown = canvas.thinned(len(x), cook)
    ax = canvas.axes(ax, "leverage", "studentised residual")
    canvas.dots(ax, x[shown], height[shown])
    ax.axhline(0, **GUIDE)
    names = np.arange(len(x)) if labels is None else np.asarray(labels)
    for row in shown[np.argsort(-cook[shown])[:3]]:
        point = x[row], height[row]
        ax.plot(*point, "o", color=ACCENT, markersize=5)
        text = canvas.label(names[row])
        ax.annotate(text, point, (5, 3), textcoords="offset points", size="small", parse_math=False)
    ax.margins(0.08)
    return ax


def coefficients(model: Any, X: Any = None, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """The largest slopes, with 95% intervals where the model has them.

    Given X, a number column's slope is per standard deviation, so that the slopes compare.
    """
    model = TableModel.of(model)
    found, unit = model.coefficients(output), np.ones(len(model.encoding.names))
    if X is not None and isinstance(X := model.matrix(X), np.ndarray):
        unit = np.where(model.encoding.is_indicator, 1, [np.std(column) for column in X.T])
    estimate = found["estimate"][1:] * unit
    order = np.argsort(-abs(estimate), kind="stable")[:MOST_BARS]
    ax = canvas.axes(ax, "effect of one standard deviation" if (unit != 1).any() else "coefficient")
    places = np.arange(len(order))
    if "lower" in found:
        ends = ((found[end][1:] * unit)[order] for end in ("lower", "upper"))
        ax.hlines(places, *ends, color=MAIN, linewidth=3, alpha=0.4, capstyle="round")
    ax.plot(estimate[order], places, "o", color=MAIN, markersize=5)
    ax.axvline(0, **GUIDE)
    canvas.ticks(ax.yaxis, np.array(model.encoding.names, dtype=object)[order].tolist())
    ax.set_ylim(len(order) - 0.4, -0.6)
    return ax


def band(model: Any, X: Any, y: Any = None, *, column: int = 0, ax: Axes | None = None) -> Axes:
    """The prediction along one `column`, with its 95% band where the model has one.

    The other columns stay at their means, and each point of `y` is moved to match.
    """
    model = TableModel.of(model)
    X = model.matrix(X)
    x = canvas.dense(X[:, [column]]).ravel()
    line = np.tile(np.ravel(X.mean(axis=0)), (300, 1))
    line[:, column] = grid = np.linspace(x.min(), x.max(), len(line))
    found = model.outputs(line)
    ax = canvas.axes(ax, model.encoding.names[column], model.target or "prediction")
    if y is not None:
        shown = canvas.thinned(len(x))
        heights = np.asarray(y, dtype=np.float64)[shown]
        if X.shape[1] > 1:
            heights = (
                np.interp(x[shown], grid, found["prediction"])
                + _fitted(model, X[shown], heights)[1]
            )
        canvas.dots(ax, x[shown], heights)
    if "lower" in found:
        ax.fill_between(grid, found["lower"], found["upper"], color=MAIN, alpha=0.14, linewidth=0)
    ax.plot(grid, found["prediction"], color=ACCENT)
    return ax
