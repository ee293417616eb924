"""The three kinds of panel. All take the same marks."""

from collections.abc import Mapping
from typing import Any

from gramian.book.drawing.axes import Axis
from gramian.book.drawing.camera import Camera
from gramian.book.drawing.controls import Range
from gramian.book.drawing.fields import Fields
from gramian.book.drawing.shapes import Shapes


class Panel(Shapes, Fields):
    """A chart with numbered axes. `log` is "x", "y" or "xy", and ticks map values to their text.

    `aspect` is width over height, or None to give both axes the same unit.
    """

    def __init__(
        self,
        x: Range,
        y: Range,
        title: str = "",
        *,
        xlabel: str = "",
        ylabel: str = "",
        log: str = "",
        aspect: float | None = 1.3,
        xticks: Mapping[Any, str] | None = None,
        yticks: Mapping[Any, str] | None = None,
    ) -> None:
        across, up = Axis(*x, "x" in log, xlabel, xticks), Axis(*y, "y" in log, ylabel, yticks)
        super().__init__(across, up, aspect or _equal_units(x, y), title, "chart")


class Plane(Shapes, Fields):
    """Squared paper, with the same unit on both axes. `y` is like `x` unless given."""

    def __init__(self, x: Range = (-4, 4), y: Range | None = None, title: str = "") -> None:
        super().__init__(Axis(*x), Axis(*(y or x)), _equal_units(x, y or x), title, "plane")


class Sketch(Shapes, Fields):
    """Blank paper with equal units, for diagrams, warped grids and, with a camera, space."""

    def __init__(
        self,
        x: Range = (-4, 4),
        y: Range | None = None,
        title: str = "",
        *,
        camera: Camera | None = None,
    ) -> None:
        y = y or x
        super().__init__(Axis(*x), Axis(*y), _equal_units(x, y), title, "sketch", camera)


def _equal_units(x: Range, y: Range) -> float:
    return (x[1] - x[0]) / (y[1] - y[0])
