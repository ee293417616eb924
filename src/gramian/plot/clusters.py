"""Plots of mixtures and clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gramian.core.arrays import Array
from gramian.plot import canvas
from gramian.plot.classification import groups
from gramian.tables import TableModel


def ellipses(
    model: Any, X: Any, *, columns: tuple[int, int] = (0, 1), ax: Axes | None = None
) -> Axes:
    """The rows in two columns by cluster, with each centre.

    A Gaussian mixture also gets the ellipses that hold 50% and 95% of each component.
    """
    model, pair = TableModel.of(model), list(columns)
    estimator, X = model.estimator, model.matrix(X)
    X = X[canvas.thinned(X.shape[0])]
    means = estimator.means_ if hasattr(estimator, "means_") else estimator.cluster_centers_
    ax = groups(
        canvas.dense(X[:, pair]),
        model.predict(X),
        names=[model.encoding.names[j] for j in pair],
        classes=[f"cluster {k + 1}" for k in range(len(means))],
        ax=ax,
    )
    scale = np.broadcast_to(model.scaling.scale, X.shape[1])[pair]
    angles = np.linspace(0, 2 * np.pi, 100)
    for k, centre in enumerate(model.scaling.undo(means)[:, pair]):
        ax.plot(*centre, "P", color=canvas.colour(k), markeredgecolor="white", markersize=9)
        if hasattr(estimator, "covariances_"):
            variances, directions = np.linalg.eigh(_covariance(estimator, k, pair))
            unit = (np.c_[np.cos(angles), np.sin(angles)] * abs(variances) ** 0.5) @ directions.T
            for share, width in ((0.5, 1.4), (0.95, 0.8)):
                outline = centre + np.sqrt(-2 * np.log1p(-share)) * unit * scale
                ax.plot(*outline.T, color=canvas.colour(k), linewidth=width)
    return ax


def _covariance(mixture: Any, k: int, pair: list[int]) -> Array:
    kind = mixture.covariance_type
    own = mixture.covariances_ if kind == "tied" else mixture.covariances_[k]
    if kind == "spherical":
        return own * np.eye(2)
    return np.diag(own[pair]) if kind == "diag" else own[np.ix_(pair, pair)]


def bic(scores: Any, *, criterion: str = "BIC", ax: Axes | None = None) -> Axes:
    """A criterion against the number of clusters, with a ring on the lowest.

    `scores` maps a count to its score, or a covariance type to such a map.
    """
    curves = scores if isinstance(next(iter(scores.values())), Mapping) else {"": scores}
    ax = canvas.axes(ax, "clusters", criterion)
    lines = [
        ax.plot(list(curve), list(curve.values()), "o-", color=canvas.colour(k), markersize=4)[0]
        for k, curve in enumerate(curves.values())
    ]
    points = [
        (score, count) for c in curves.values() for count, score in c.items() if np.isfinite(score)
    ]
    if points:
        ax.plot(*min(points)[::-1], "o", markersize=12, fillstyle="none", color=canvas.INK)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(curves) > 1:
        canvas.legend(ax, lines, curves)
    return ax
