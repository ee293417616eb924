"""Marks made of points and lines. Later marks cover earlier ones."""

from collections.abc import Callable, Sequence
from typing import Literal, Unpack

import numpy as np

from gramian.book.drawing.canvas import Canvas
from gramian.book.drawing.numbers import Numbers
from gramian.book.drawing.style import Style, attributes
from gramian.core.arrays import Array

Shape = Literal["dot", "square", "ring", "cross"]
_TURN = np.linspace(0, 2 * np.pi, 97)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


class Shapes(Canvas):
    def points(
        self,
        P: Numbers,
        size: Numbers = 7,
        shape: Shape = "dot",
        colors: Sequence[str] | None = None,
        **style: Unpack[Style],
    ) -> None:
        """A point, or rows of points. `size`, in pixels, and `colors` may give one value each."""
        if not np.size(P):
            return
        at = self.pixels(P).reshape(-1, 2)
        colors = [style.get("color", "ink")] * len(at) if colors is None else colors
        sizes = np.broadcast_to(size, len(at)).tolist()
        solid, cap = shape in ("dot", "square"), 'class="square"' * (shape == "square")
        groups: dict[tuple[str, float], list[str]] = {}
        for (x, y), across, color in zip(at.tolist(), sizes, colors, strict=True):
            if abs(x) + abs(y) < 1e5:  # false for NaN too
                width = across if solid else style.get("width", 1.5)
                groups.setdefault((color, width), []).append(_marker(shape, x, y, across / 2))
        for (color, width), markers in groups.items():
            look = attributes({**style, "color": color, "width": width})
            self._marks.append(f'<path d="{"".join(markers)}" {cap} {look}/>')
        self._explain(_marker(shape, 10, 6, 4), {**style, "width": 7 if solid else 1.5}, cap)

    def path(self, P: Numbers, **style: Unpack[Style]) -> None:
        """A line through rows of points, or a stack of such lines. NaN leaves a gap."""
        at = self.pixels(P)
        self._stroke(at if at.ndim == 3 else [at], style)

    def curve(self, x: Numbers, y: Numbers, **style: Unpack[Style]) -> None:
        """y against x; several curves if y has rows."""
        self.path(np.stack(np.broadcast_arrays(x, y), -1), **style)

    def segments(self, starts: Numbers, ends: Numbers, **style: Unpack[Style]) -> None:
        """One segment, or one for each row."""
        self.path(np.stack(np.broadcast_arrays(starts, ends), -2), **style)

    def line(self, through: Numbers, direction: Numbers, **style: Unpack[Style]) -> None:
        """An endless line, or nothing if the direction is zero."""
        if length := np.linalg.norm(np.asarray(direction, float)):
            reach = np.divide(direction, length) * self._reach(through)
            self.segments(np.subtract(through, reach), np.add(through, reach), **style)

    def hline(self, y: float, **style: Unpack[Style]) -> None:
        self.curve([self.x.low, self.x.high], y, **style)

    def vline(self, x: float, **style: Unpack[Style]) -> None:
        self.curve(x, [self.y.low, self.y.high], **style)

    def arrow(
        self, tip: Numbers, tail: Numbers = 0, label: str = "", **style: Unpack[Style]
    ) -> None:
        """From `tail` to `tip`, with a label past the tip; or an arrow for each row."""
        tips, tails = (np.atleast_2d(P) for P in np.broadcast_arrays(tip, tail))
        ends, starts = self.pixels(tips), self.pixels(tails)
        length = np.linalg.norm(ends - starts, axis=1, keepdims=True)
        along = (ends - starts) / np.maximum(length, 1e-9)
        width = style.get("width", 2.5)
        head = along * np.minimum(5 + 3 * width, 0.6 * length)
        wing = 0.38 * head[:, ::-1] * [1, -1]
        self._stroke(np.stack([starts, ends - 0.8 * head], 1), {**style, "width": width})
        look: Style = {"color": style.get("color", "ink"), "opacity": style.get("opacity", 1)}
        heads = np.stack([ends, ends - head + wing, ends - 0.85 * head, ends - head - wing], 1)
        self._stroke(heads, {**look, "fill": 1, "width": 0}, closed=True)
        self.label(tips[0], label, look["color"], along[0] * [1, -1] if length[0, 0] else "above")

    def polygon(self, P: Numbers, **style: Unpack[Style]) -> None:
        """A filled shape from rows of corners, or a stack of such shapes."""
        at = self.pixels(P)
        look: Style = {"fill": 0.18, "width": 1.5}
        self._stroke(at if at.ndim == 3 else [at], look | style, closed=True)

    def band(self, x: Numbers, low: Numbers, high: Numbers, **style: Unpack[Style]) -> None:
        """The area between two curves."""
        xs, lows, highs = np.broadcast_arrays(x, low, high)
        look: Style = {"width": 0}
        self.polygon(np.c_[np.r_[xs, xs[::-1]], np.r_[lows, highs[::-1]]], **(look | style))

    def half_plane(self, normal: Numbers, offset: float, **style: Unpack[Style]) -> None:
        """Shade where normal · x ≤ offset; nothing if the normal is zero."""
        if length := np.linalg.norm(np.asarray(normal, float)):
            n = np.divide(normal, length)
            foot = n * offset / length
            corners = np.array([[1, 0], [-1, 0], [-1, -2], [1, -2]]) @ [[-n[1], n[0]], n]
            look: Style = {"fill": 0.1, "width": 0}
            self.polygon(foot + self._reach(foot) * corners, **(look | style))

    def bars(
        self,
        x: Numbers,
        heights: Numbers,
        across: Numbers = 0.8,
        base: Numbers = 0,
        horizontal: bool = False,
        **style: Unpack[Style],
    ) -> None:
        """Bars centred on x and `across` wide, which rise from `base` by their heights."""
        at, rise, wide, foot = np.broadcast_arrays(np.atleast_1d(x), heights, across, base)
        xs = at[:, None] + wide[:, None] * [-0.5, 0.5, 0.5, -0.5]
        ys = foot[:, None] + rise[:, None] * [0, 0, 1, 1]
        look: Style = {"fill": 0.8, "width": 0}
        self.polygon(np.stack([ys, xs] if horizontal else [xs, ys], -1), **(look | style))

    def ellipse(self, center: Numbers, axes: Numbers, **style: Unpack[Style]) -> None:
        """The unit circle under the matrix `axes` (a covariance's square root), or a radius."""
        M = np.asarray(axes, float)
        outline = _CIRCLE @ M.T if M.ndim == 2 else _CIRCLE * M
        look: Style = {"fill": 0.1}
        self.polygon(np.add(center, outline), **(look | style))

    def angle(
        self, at: Numbers, u: Numbers, v: Numbers, radius: float, **style: Unpack[Style]
    ) -> None:
        """A wedge between two directions of the plane, the short way round."""
        first, last = (complex(*np.asarray(w, float)) for w in (u, v))
        turns = np.angle(first) + np.linspace(0, np.angle(last * first.conjugate()), 24)
        rim = radius * np.column_stack([np.cos(turns), np.sin(turns)])
        self.polygon(np.add(at, np.vstack([[0, 0], rim])), **style)

    def grid(
        self,
        warp: Numbers | Callable[[Array], Array],
        reach: float = 12,
        step: float = 1,
        **style: Unpack[Style],
    ) -> None:
        """Where a matrix, or a function of rows of points, sends the grid out to ±`reach`."""
        levels = step * np.arange(-int(reach / step), int(reach / step) + 1)
        along = np.linspace(-reach, reach, 49 if callable(warp) else 2)
        lines = np.stack(np.broadcast_arrays(levels[:, None], along), -1)
        flat = np.concatenate([lines, lines[..., ::-1]]).reshape(-1, 2)
        moved = warp(flat) if callable(warp) else flat @ np.transpose(warp)
        look: Style = {"color": "blue", "width": 1, "opacity": 0.35}
        self.path(moved.reshape(2 * len(levels), len(along), -1), **(look | style))

    def surface(self, x: Numbers, y: Numbers, z: Numbers, **style: Unpack[Style]) -> None:
        """A wire mesh through tables of coordinates, such as `np.meshgrid` gives."""
        mesh = np.stack(np.broadcast_arrays(x, y, z), -1)
        look: Style = {"color": "blue", "width": 1, "opacity": 0.55}
        self._stroke([*self.pixels(mesh), *self.pixels(mesh.swapaxes(0, 1))], look | style)

    def _reach(self, point: Numbers) -> float:
        """A distance that takes any line from this point across the whole view."""
        ends = [self.x.low, self.x.high, self.y.low, self.y.high]
        return float(np.abs(ends).sum() + np.abs(point).sum())


def _marker(shape: Shape, x: float, y: float, r: float) -> str:
    r = round(r, 1)  # rounded once, or the radius would not be half the chord of a ring's arcs
    if shape == "ring":
        arc = f"a{r:.1f} {r:.1f} 0 1 0"
        return f"M{x - r:.1f} {y:.1f}{arc} {2 * r:.1f} 0{arc} {-2 * r:.1f} 0"
    if shape == "cross":
        d = f"{2 * r:.1f}"
        return f"M{x - r:.1f} {y - r:.1f}l{d} {d}m0 -{d}l-{d} {d}"
    return f"M{x:.1f} {y:.1f}h.01"  # the cap of a thick line, which keeps its size on a phone
