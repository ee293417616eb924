"""Plots of how a fit came about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gramian.plot import canvas

MOST_NAMED, MOST_LINES = 8, 100


def path(
    alphas: Any,
    coefs: Any,
    *,
    names: Sequence[str] | None = None,
    chosen: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient against the penalty. `coefs` has a row for each column of X."""
    alphas, coefs = np.asarray(alphas), np.asarray(coefs)
    if coefs.ndim != 2 or coefs.shape[1] != len(alphas):
        raise ValueError(
            f"coefs needs a column for each of {len(alphas)} alphas, not {coefs.shape}."
        )
    order = np.argsort(-abs(coefs).max(axis=1), kind="stable")
    ax = canvas.axes(ax, "penalty (alpha)", "coefficient")
    lines = [
        ax.plot(alphas, coefs[j], color=canvas.colour(k))[0]
        for k, j in enumerate(order[:MOST_NAMED])
    ]
    for j in order[MOST_NAMED:MOST_LINES]:
        ax.plot(alphas, coefs[j], color=canvas.FAINT, linewidth=0.6, alpha=0.6, zorder=1)
    if chosen is not None:
        ax.axvline(chosen, **canvas.GUIDE)
    ax.set_xscale("log")
    canvas.legend(ax, lines, [f"x{j}" if names is None else names[j] for j in order[:MOST_NAMED]])
    return ax


def convergence(fit: Any, *, ax: Axes | None = None) -> Axes:
    """The distance from the last value at each step, on a log scale.

    `fit` is a mixture, a result of `gramian.optimize.minimize`, or the objective's values.
    """
    fit = getattr(fit, "estimator", fit)
    if hasattr(fit, "history"):
        steps, values = fit.history.step, fit.history.value
    elif hasattr(fit, "fit") and not hasattr(fit, "lower_bounds_"):
        raise ValueError(f"This {type(fit).__name__} keeps no history of its steps.")
    else:
        values = np.asarray(getattr(fit, "lower_bounds_", fit), dtype=np.float64)
        steps = np.arange(1, len(values) + 1)
    distance = abs(values - values[-1])
    ax = canvas.axes(ax, "step", "distance from the final value")
    marker = "o" if len(steps) < 50 else ""
    ax.plot(
        steps[distance > 0], distance[distance > 0], color=canvas.MAIN, marker=marker, markersize=4
    )
    if distance.any():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
