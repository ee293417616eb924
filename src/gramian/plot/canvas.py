"""What all plots share: the axes, the colours, users' text, and thinning a crowd of points."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gramian.core.arrays import Array

COLOURS = (
    *("#2a6fb0", "#e08a1e", "#2a9d78", "#c8475f", "#7d63b8"),
    *("#4fb3d9", "#8c6239", "#d97fc0", "#8a9a2b", "#5b6675"),
)
MAIN, ACCENT, INK, FAINT = COLOURS[0], COLOURS[3], "#1d2733", "#8793a1"
GUIDE: dict[str, Any] = {"color": FAINT, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 1.5}
MOST_POINTS = 4_000
LONGEST_LABEL = 32


def axes(ax: Axes | None, xlabel: str = "", ylabel: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_xlabel(label(xlabel, 70), parse_math=False)
    ax.set_ylabel(label(ylabel, 50), parse_math=False)
    return ax


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def label(text: object, longest: int = LONGEST_LABEL) -> str:
    """On one line, and cut in the middle if long: names often differ only at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def ticks(axis: Any, names: Sequence[object], **style: Any) -> None:
    axis.set_ticks(range(len(names)), [label(name) for name in names], parse_math=False, **style)


def legend(ax: Axes, handles: Sequence[Any], names: Iterable[object]) -> None:
    if 0 < len(handles) <= len(COLOURS):
        # Set afterwards, since Matplotlib takes a leading underscore to mean "hide me".
        box = ax.legend(handles, ["name"] * len(handles), fontsize="small", framealpha=0.85)
        for text, name in zip(box.get_texts(), names, strict=True):
            text.set(text=label(name), parse_math=False)


def thinned(n_rows: int, notable: Array | None = None) -> Array:
    """The rows to draw: all, or a seeded sample and the 50 with the largest `notable`."""
    if n_rows <= MOST_POINTS:
        return np.arange(n_rows)
    rows = np.random.default_rng(0).choice(n_rows, MOST_POINTS, replace=False)
    if notable is None:
        return np.sort(rows)
    return np.union1d(rows, np.argpartition(np.nan_to_num(notable), -50)[-50:])


def dots(ax: Axes, x: Any, y: Any, color: str = MAIN, crowd: int | None = None) -> Any:
    """Smaller and fainter as the `crowd` grows."""
    crowd = max(crowd or len(x), 1)
    size, alpha = np.clip(400 / crowd**0.5, 7, 28), np.clip(12 / crowd**0.45, 0.3, 0.8)
    return ax.scatter(x, y, s=size, color=color, alpha=alpha, linewidths=0, rasterized=crowd > 500)


def dense(X: Any) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()
