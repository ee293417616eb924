"""Plots of principal components."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gramian.plot import canvas
from gramian.plot.canvas import ACCENT, INK, MAIN
from gramian.tables import TableModel

MOST_BARS, MOST_ARROWS = 50, 8


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance, and the running total."""
    shares = TableModel.of(model).estimator.explained_variance_ratio_[:MOST_BARS]
    counts = np.arange(1, len(shares) + 1)
    ax = canvas.axes(ax, "component", "share of variance")
    bars = ax.bar(counts, shares, color=MAIN, width=0.65)
    (total,) = ax.plot(counts, np.cumsum(shares), "o-", color=ACCENT, markersize=4)
    ax.set_ylim(0, 1.04)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.legend(ax, [bars, total], ["each", "running total"])
    return ax


def biplot(
    model: Any, X: Any, *, components: tuple[int, int] = (0, 1), ax: Axes | None = None
) -> Axes:
    """The rows' scores on two components, with arrows for the columns that weigh most in them."""
    model, pair = TableModel.of(model), list(components)
    pca, X = model.estimator, model.matrix(X)
    if max(pair) >= len(pca.components_):
        raise ValueError(
            f"There is no component {max(pair)}: the model has {len(pca.components_)}."
        )
    scores = np.asarray(pca.transform(model.scaled(X[canvas.thinned(X.shape[0])])))[:, pair]
    shares = getattr(pca, "explained_variance_ratio_", None)
    titles = (f"PC{k + 1}" + ("" if shares is None else f" ({shares[k]:.0%})") for k in pair)
    ax = canvas.axes(ax, *titles)
    canvas.dots(ax, *scores.T)

    loadings = pca.components_[pair].T
    lengths = np.hypot(*loadings.T)
    longest = np.argsort(-lengths, kind="stable")[:MOST_ARROWS]
    tips = loadings[longest] * 0.8 * abs(scores).max(axis=0) / lengths.max()
    room = 0.13 * abs(scores[:, 1]).max()
    arrow = {"arrowstyle": "->", "color": ACCENT, "shrinkA": 0, "shrinkB": 0}
    backing = {"color": "white", "alpha": 0.75, "pad": 1, "linewidth": 0}
    floor = {True: -np.inf, False: -np.inf}  # on each side, names stack upwards clear of each other
    for k in np.argsort(tips[:, 1]):
        x, y = tips[k]
        floor[x > 0] = height = max(y + np.sign(y) * room / 2, floor[x > 0] + room)
        ax.annotate("", (x, y), (0, 0), arrowprops=arrow)
        name = canvas.label(model.encoding.names[longest[k]])
        ax.text(
            x,
            height,
            name,
            color=INK,
            size="small",
            ha="center",
            va="center",
            bbox=backing,
            zorder=4,
            parse_math=False,
        )
        ax.update_datalim([(1.3 * x, height)])
    ax.autoscale_view()
    return ax
