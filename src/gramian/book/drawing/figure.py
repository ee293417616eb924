"""A figure: a pure function from its controls to a drawing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian.book.drawing.canvas import Canvas
from gramian.book.drawing.controls import Choice, Control, Points, Slider, Time
from gramian.book.drawing.numbers import number
from gramian.book.typeset import inline
from gramian.core.blas import serial_blas

State = dict[str, Any]


class Notes:
    """A column of read-outs beside the panels. A line that starts with "# " is a small heading."""

    def __init__(self, *lines: str, narrow: bool = False) -> None:
        self.lines, self.narrow = lines, narrow

    def html(self) -> str:
        rows = (
            f"<h4>{inline(line[2:])}</h4>" if line.startswith("# ") else f"<p>{inline(line)}</p>"
            for line in self.lines
        )
        return f'<div class="notes{" narrow" * self.narrow}">{"".join(rows)}</div>'


class Drawing:
    """Panels side by side, wrapping as the page narrows, over a caption that says what they show.

    `alert` marks the caption of a degenerate position. With `columns`, rows hold that many panels.
    """

    def __init__(
        self, *panels: Canvas | Notes, caption: str, alert: bool = False, columns: int = 0
    ) -> None:
        self.panels, self.caption, self.alert = panels, caption, alert
        self.columns = columns or len(panels)

    def html(self) -> str:
        panels = [panel.html() for panel in self.panels]
        rows = ("".join(panels[i : i + self.columns]) for i in range(0, len(panels), self.columns))
        return "".join(f'<div class="row">{row}</div>' for row in rows) + (
            f'<p class="status{" alert" if self.alert else ""}">{inline(self.caption)}</p>'
        )


@dataclass(frozen=True)
class Figure:
    """A state holds the settings of any controls; the rest stay where they start."""

    function: Callable[..., Drawing]
    controls: Mapping[str, Control]

    @property
    def clock(self) -> tuple[str, Time] | None:
        return next(((n, c) for n, c in self.controls.items() if isinstance(c, Time)), None)

    @property
    def setup(self) -> dict[str, dict[str, Any]]:
        """What the page's script needs to know of each control."""
        wanted = ("start", "step", "fewest", "most", "seconds")
        return {
            name: {key: getattr(control, key) for key in wanted if hasattr(control, key)}
            for name, control in self.controls.items()
        }

    def read(self, state: Any) -> State:
        """The function's arguments, each within its bounds. Raises ValueError for a bad state."""
        if not isinstance(state, dict) or not state.keys() <= self.controls.keys():
            raise ValueError(f"expected an object with keys among {', '.join(self.controls)}")
        return {name: c.read(state.get(name, c.start)) for name, c in self.controls.items()}

    def draw(self, values: State) -> dict[str, Any]:
        """The drawing's HTML, and what to show beside each slider."""
        shown = {
            name: inline(f"${_reading(values[name])}$")
            for name, control in self.controls.items()
            if type(control) is Slider
        }
        with serial_blas():  # on a busy machine, its threads wait far longer than they work
            return {"html": self.function(**values).html(), "shown": shown}

    def frame(self, state: State) -> dict[str, Any]:
        return self.draw(self.read(state))

    def extremes(self) -> list[State]:
        """The start, each control alone at each of its extremes, and all at once at either end."""
        ends = {name: control.extremes() for name, control in self.controls.items()}
        alone = [{name: setting} for name, settings in ends.items() for setting in settings]
        together = [{name: settings[i] for name, settings in ends.items()} for i in (0, -1)]
        return [{}, *alone, *together, *self._sparsest()]

    def _sparsest(self) -> list[State]:
        """Each choice on the fewest points that can be fitted, where solvers take other routes."""
        controls = self.controls.items()
        few = {name: c.start[: max(c.fewest, 1)] for name, c in controls if isinstance(c, Points)}
        choices = [(name, c.options) for name, c in controls if isinstance(c, Choice) and few]
        return [{**few, name: option} for name, options in choices for option in options]

    def random(self, rng: np.random.Generator) -> State:
        return {name: control.random(rng) for name, control in self.controls.items()}


def _reading(value: float) -> str:
    size = abs(value)
    return number(value, -1 if 1e-300 < size < 1e-3 else 3 if size < 1 else 2 if size < 100 else 0)


def figure(**controls: Control) -> Callable[[Callable[..., Drawing]], Figure]:
    """Make a figure of a function that takes one argument for each control."""
    return lambda function: Figure(function, controls)
