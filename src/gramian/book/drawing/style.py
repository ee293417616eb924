"""How a mark looks. Colours are names that each theme gives a value."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from gramian.book.drawing.numbers import Numbers
from gramian.book.typeset import COLORS

SERIES = ("blue", "orange", "green", "purple", "red", "muted")
_NAMES = (*COLORS, "ink", "faint", "paper")


class Style(TypedDict, total=False):
    color: str
    width: float  # of the outline, in pixels; 0 for none
    dash: bool
    fill: float  # the opacity of the inside
    opacity: float
    legend: str


def css_color(color: str) -> str:
    if color.startswith("color-mix("):
        return color
    if color not in _NAMES:
        raise ValueError(f"A colour is one of {', '.join(_NAMES)}, or a blend; got {color!r}.")
    return f"var(--{color})"


def blend(weights: Numbers, colors: Sequence[str] = SERIES) -> str:
    """The colour of something shared among classes, such as a point by its responsibilities."""
    mixed, total = css_color(colors[0]), 0.0
    for weight, color in zip(np.ravel(weights).tolist(), colors, strict=False):
        total += weight
        if weight > 0.005 * total:
            mixed = f"color-mix(in oklab,{css_color(color)} {weight / total:.0%},{mixed})"
    return mixed if mixed.startswith("color-mix(") else colors[0]


def attributes(style: Style) -> str:
    """SVG attributes for a style."""
    return (
        f'style="color:{css_color(style.get("color", "ink"))}" '
        f'stroke-width="{style.get("width", 2):.3g}" fill-opacity="{style.get("fill", 0):.3g}"'
        + (f' opacity="{style["opacity"]:.3g}"' if "opacity" in style else "")
        + (' stroke-dasharray="4 6"' if style.get("dash") else "")
    )
