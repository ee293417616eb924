"""A rectangle with coordinates, which collects paths, labels and handles as HTML."""

from collections.abc import Iterable
from html import escape

import numpy as np

from gramian.book.drawing.axes import Axis
from gramian.book.drawing.camera import Camera
from gramian.book.drawing.labels import SIDES, Box, Label, place
from gramian.book.drawing.numbers import Numbers
from gramian.book.drawing.style import Style, attributes, css_color
from gramian.book.typeset import inline
from gramian.core.arrays import Array

FAR = 1e6  # pixels; browsers lose their way beyond this


class Canvas:
    """Coordinates become pixels of a nominal size, which the page scales to fit."""

    def __init__(
        self, x: Axis, y: Axis, aspect: float, title: str, kind: str, camera: Camera | None = None
    ) -> None:
        self.x, self.y, self.title, self.kind, self.camera = x, y, title, kind, camera
        self.width = min(380 * aspect, 880)
        self.height = self.width / aspect
        self._marks: list[str] = []
        self._labels: list[Label] = []
        self._handles: list[str] = []
        self._taken: list[Box] = []
        self._legend: dict[str, str] = {}
        self._point_sets: list[str] = []

    def pixels(self, points: Numbers) -> Array:
        """Points lie along the last axis, with three coordinates if there is a camera."""
        P = np.asarray(points, float)
        if self.camera and P.shape[-1] == 3:
            P = self.camera.project(P)
        if P.shape[-1] != 2:
            raise ValueError(f"Points need two coordinates, or three and a camera; got {P.shape}.")
        P = np.clip(P, -1e100, 1e100)
        across, up = self.x.share(P[..., 0]), self.y.share(P[..., 1])
        return np.clip(np.stack([across * self.width, (1 - up) * self.height], -1), -FAR, FAR)

    def label(
        self,
        at: Numbers,
        text: str,
        color: str = "ink",
        side: str | Numbers = "above",
        *,
        boxed: bool = False,
        small: bool = False,
    ) -> None:
        """Text beside a point, unless that is out of view. `side` is a direction or its name.

        It moves to another side if that is crowded, except from the "center".
        """
        x, y = self.pixels(at)
        dx, dy = SIDES[side] if isinstance(side, str) else np.asarray(side, float)
        if text and -1 <= x <= self.width + 1 and -1 <= y <= self.height + 1:
            classes = "boxed " * boxed + "small" * small
            self._labels.append(Label(x, y, text, color, (dx, -dy), classes))

    def handle(
        self, name: str, at: Numbers, color: str = "blue", label: str = "", square: bool = False
    ) -> None:
        """Show the `Handle` of this name, or every row of the `Points`, for the reader to drag.

        `square` tells a second class from the first without relying on colour.
        """
        if self.x.log or self.y.log:
            raise ValueError("A handle needs linear axes.")
        P = np.asarray(at, float)
        if P.ndim == 2:
            self._point_sets.append(name)
        for i, point in enumerate(P.reshape(-1, 2)):
            x, y = np.clip(self.pixels(point), 0, [self.width, self.height])
            row = f' data-row="{i}"' * (P.ndim == 2) + " data-square" * square
            self._taken.append((x, y, 9, 9))
            self._handles.append(
                f'<button class="handle" data-name="{escape(name)}"{row} '
                f'data-at="{point[0]:.6g} {point[1]:.6g}" style="left:{x / self.width:.2%};'
                f'top:{y / self.height:.2%};color:{css_color(color)}" aria-label="{escape(name)} '
                f'at {point[0]:.3g}, {point[1]:.3g}. Move it with the arrow keys."></button>'
            )
            self.label(point, label, color, (1, 1))

    def html(self) -> str:
        view = f"{self.x.low} {self.x.high} {self.y.low} {self.y.high}"
        grid, ticks = self._axes()
        legend = "".join(f"<span>{key}{inline(text)}</span>" for text, key in self._legend.items())
        return (
            f'<div class="panel {self.kind}" style="--aspect:{self.width / self.height:.4f}">'
            f'<h4>{inline(self.title)}</h4><div class="plot" data-view="{view}" '
            f'data-sets="{" ".join(self._point_sets)}">'
            f'<svg viewBox="0 0 {self.width:.1f} {self.height:.1f}" aria-hidden="true">'
            f"{grid}{''.join(self._marks)}</svg><div>{ticks}</div>"
            f"<div>{place(self._labels, self._taken, self.width, self.height)}</div>"
            f'<div>{"".join(self._handles)}</div></div><div class="legend">{legend}</div></div>'
        )

    def _stroke(self, lines: Iterable[Array], style: Style, closed: bool = False) -> None:
        """One path through each array of pixels."""
        self._marks.append(f'<path d="{path_data(lines, closed)}" {attributes(style)}/>')
        self._explain("M2 2h16v8H2z" if style.get("fill") else "M1 6h18", style)

    def _explain(self, swatch: str, style: Style, extra: str = "") -> None:
        if "legend" in style:
            key = f'<svg viewBox="0 0 20 12"><path d="{swatch}" {extra} {attributes(style)}/></svg>'
            self._legend[style["legend"]] = key

    def _axes(self) -> tuple[str, str]:
        """The grid as SVG, and the ticks and the axes' names as HTML."""
        if self.kind == "sketch":
            return "", ""
        lines, ticks = {"grid": "", "zero": ""}, []
        for name, axis, size in (("x", self.x, self.width), ("y", self.y, self.height)):
            squares = 11 * size / min(self.width, self.height)
            most = squares if self.kind == "plane" else min(10, max(4, size / 55))
            for value, text in axis.ticks(most).items():
                share = float(axis.share(value))
                lines["zero" if value == 0 else "grid"] += (
                    f"M{share * size:.1f} 0V{self.height:.1f}"
                    if name == "x"
                    else f"M0 {(1 - share) * size:.1f}H{self.width:.1f}"
                )
                if self.kind == "chart":
                    style = f"--at:{share:.2%}"
                    ticks.append(f'<span class="tick {name}" style="{style}">{inline(text)}</span>')
            if axis.label:
                ticks.append(f'<span class="axis {name}">{inline(axis.label)}</span>')
        return "".join(f'<path class="{k}" d="{d}"/>' for k, d in lines.items()), "".join(ticks)


def path_data(lines: Iterable[Array], closed: bool = False) -> str:
    """SVG path data, with a gap wherever a point is NaN."""
    pieces = []
    for line in lines:
        gaps = np.isnan(line).any(axis=1)
        runs = np.split(line, np.flatnonzero(np.diff(gaps)) + 1) if gaps.any() else [line]
        for run in runs:
            if len(run) > 1 and not np.isnan(run[0]).any():
                template = "M" + "%.1f %.1f " * len(run) + "z" * closed
                pieces.append(template % tuple(run.ravel().tolist()))
    return "".join(pieces)
