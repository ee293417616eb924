"""Marks that show a value at every point: contours, heat maps and pictures."""

import base64
import io
import math
import zlib
from typing import Any, Unpack

import contourpy
import numpy as np
from PIL import Image

from gramian.book.drawing.canvas import Canvas
from gramian.book.drawing.numbers import Numbers
from gramian.book.drawing.style import Style, css_color
from gramian.core.arrays import Array

Extent = tuple[float, float, float, float]  # left, right, bottom, top


class Fields(Canvas):
    def lattice(self, count: int = 60) -> Array:
        """count² points over the view, as rows. `contours` and `heatmap` take a value for each."""
        return np.stack(np.meshgrid(self.x.spaced(count), self.y.spaced(count)), -1).reshape(-1, 2)

    def contours(self, values: Numbers, levels: Numbers, **style: Unpack[Style]) -> None:
        """Lines on which the values equal each level. With `fill`, shade what lies above each."""
        Z = _square(values)
        across, down = np.linspace(0, self.width, len(Z)), np.linspace(self.height, 0, len(Z))
        tracer = contourpy.contour_generator(across, down, Z, fill_type="OuterOffset")
        look: Style = {"color": "muted", "width": 1}
        look |= style
        heights = np.ravel(levels).astype(float)
        for level in heights if "fill" in style else ():
            outlines, offsets = tracer.filled(level, np.inf)[:2]
            rings = [r for P, at in zip(outlines, offsets, strict=True) for r in _cut(P, at)]
            self._stroke(rings, {**look, "width": 0}, closed=True)
        lines = [np.asarray(line) for level in heights for line in tracer.lines(level)]
        self._stroke(lines, {**look, "fill": 0})

    def heatmap(
        self,
        values: Numbers,
        top: float | None = None,
        color: str = "blue",
        negative: str = "orange",
        opacity: float = 0.6,
    ) -> None:
        """Tint the view from clear at zero to full colour at ±`top`, by default the largest."""
        Z = _square(values)[::-1]
        dx, dy = (size / (len(Z) - 1) / 2 for size in (self.width, self.height))
        box = _box(-dx, -dy, self.width + dx, self.height + dy)  # samples are the cells' centres
        self._tint(Z, top, box, (color, negative), opacity, "smooth")

    def cells(
        self,
        M: Numbers,
        extent: Extent,
        top: float | None = None,
        color: str = "blue",
        negative: str = "orange",
    ) -> None:
        """A matrix as tinted cells, with its first row at the top."""
        self._tint(np.atleast_2d(M), top, self._extent(extent), (color, negative), 1, "sharp")

    def image(self, brightness: Numbers, extent: Extent) -> None:
        """A picture from black at 0 to white at 1, whatever the theme."""
        source = _png(np.asarray(brightness, float))
        self._marks.append(f'<image class="sharp" {self._extent(extent)} href="{source}"/>')

    def _extent(self, extent: Extent) -> str:
        left, right, bottom, top = extent
        return _box(*self.pixels([[left, top], [right, bottom]]).ravel())

    def _tint(
        self, Z: Array, top: float | None, box: str, colors: tuple[str, str], alpha: float, how: str
    ) -> None:
        """The picture is only a mask, so that the colour follows the theme."""
        Z = Z / (top or np.abs(Z[np.isfinite(Z)]).max(initial=0) or 1)
        for strength, color in zip((Z, -Z), colors, strict=True):
            if (strength > 0).any():
                picture = f'<image class="{how}" {box} href="{_png(strength)}"/>'
                name = f"mask{zlib.crc32(picture.encode())}"
                self._marks.append(
                    f'<mask id="{name}">{picture}</mask><rect {box} mask="url(#{name})" '
                    f'style="fill:{css_color(color)}" opacity="{alpha}"/>'
                )


def _square(values: Numbers) -> Array:
    flat = np.asarray(values, float).ravel()
    return flat.reshape(math.isqrt(len(flat)), -1)


def _cut(points: Any, offsets: Any) -> list[Array]:
    return np.split(points, offsets[1:-1])


def _box(left: float, top: float, right: float, bottom: float) -> str:
    size = f'width="{right - left:.1f}" height="{bottom - top:.1f}"'
    return f'x="{left:.1f}" y="{top:.1f}" {size} preserveAspectRatio="none"'


def _png(brightness: Array) -> str:
    levels = np.round(255 * np.clip(np.nan_to_num(brightness), 0, 1)).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(levels).save(file, "png", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
