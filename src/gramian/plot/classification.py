"""Plots of a classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from gramian.plot import canvas
from gramian.plot.canvas import INK, MAIN
from gramian.tables import TableModel

GRID = 200
MOST_NUMBERED, MOST_NAMED = 12, 30


def groups(
    points: Any,
    labels: Any,
    *,
    names: Sequence[str] = ("", ""),
    classes: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Points in two columns, coloured by label. With `classes`, a label indexes them."""
    points, shown = np.asarray(points), canvas.thinned(len(labels))
    if classes is None:
        classes, labels = np.unique(labels, return_inverse=True)  # type: ignore[assignment]
    assert classes is not None
    points, labels = points[shown], np.asarray(labels)[shown]
    ax = canvas.axes(ax, *names)
    marks = [
        canvas.dots(
            ax, points[labels == k, 0], points[labels == k, 1], canvas.colour(k), len(shown)
        )
        for k in range(len(classes))
    ]
    canvas.legend(ax, marks, classes)
    return ax


def boundary(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The regions of a classifier of two columns.

    A support vector machine of two classes also gets its margins, and rings on its support vectors.
    """
    model = TableModel.of(model)
    estimator, X = model.estimator, canvas.dense(model.matrix(X))
    if X.shape[1] != 2:
        raise ValueError(f"A boundary is drawn for a model of 2 columns, not {X.shape[1]}.")
    classes = model.class_names
    labels = np.searchsorted(estimator.classes_, y)
    ax = groups(X, labels, names=model.encoding.names, classes=classes, ax=ax)
    pad = 0.06 * np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    u, v = np.meshgrid(*np.linspace(X.min(axis=0) - pad, X.max(axis=0) + pad, GRID).T)
    Z = model.scaled(np.c_[u.ravel(), v.ravel()])
    regions = np.searchsorted(estimator.classes_, estimator.predict(Z)).reshape(u.shape)
    colours = ListedColormap([canvas.colour(k) for k in range(len(classes))])
    ax.pcolormesh(
        u,
        v,
        regions,
        cmap=colours,
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.13,
        zorder=0,
        rasterized=True,
    )
    if len(classes) == 2 and hasattr(estimator, "decision_function"):
        levels = (
            [0]
            if hasattr(estimator, "predict_log_proba") and not hasattr(estimator, "support_")
            else [-1, 0, 1]
        )
        styles = ["dashed" if level else "solid" for level in levels]
        scores = estimator.decision_function(Z).reshape(u.shape)
        ax.contour(u, v, scores, levels, colors=INK, linewidths=1, linestyles=styles)
        if hasattr(estimator, "support_vectors_") and estimator.support_vectors_.shape[0] <= 300:
            vectors = model.scaling.undo(canvas.dense(estimator.support_vectors_))
            ax.scatter(
                vectors[:, 0], vectors[:, 1], 60, facecolors="none", edgecolors=INK, linewidths=0.6
            )
    return ax


def confusion(
    matrix: Any, classes: Sequence[object] | None = None, *, ax: Axes | None = None
) -> Axes:
    """A confusion matrix with a row for each actual class, shaded by the share of that row."""
    matrix = np.asarray(matrix, dtype=np.float64)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals > 0, totals, 1)
    ax = canvas.axes(ax, "predicted", "actual")
    shades = LinearSegmentedColormap.from_list("shades", ["#f4f7fb", MAIN])
    ax.imshow(shares, cmap=shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.grid(False)
    if len(matrix) <= MOST_NAMED:
        names = range(len(matrix)) if classes is None else classes
        crowded = sum(len(canvas.label(name)) + 1 for name in names) > 45
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        canvas.ticks(ax.xaxis, names, **slant)
        canvas.ticks(ax.yaxis, names)
    if len(matrix) <= MOST_NUMBERED:
        for (i, j), count in np.ndenumerate(matrix):
            ink = "white" if shares[i, j] > 0.6 else INK if count else canvas.FAINT
            text = f"{count:,.0f}" if count.is_integer() or count > 99 else f"{count:.3g}"
            ax.text(j, i, text, ha="center", va="center", color=ink)
    return ax
