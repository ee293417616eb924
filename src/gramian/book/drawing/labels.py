"""Places labels clear of each other, of handles and of the panel's edges.

Labels are HTML over the SVG, so they hold real mathematics and stay legible on a phone. Their sizes
are only estimated here; the style sheet, which knows them, keeps each inside its panel.
"""

import math
import re
from dataclasses import dataclass

from gramian.book.drawing.style import css_color
from gramian.book.typeset import inline

SIDES = {"right": (1, 0), "left": (-1, 0), "above": (0, 1), "below": (0, -1), "center": (0, 0)}
GAP, HANDLE_GAP = 7, 14  # pixels between a label and its point

Box = tuple[float, float, float, float]  # centre, half-width and half-height


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    color: str
    side: tuple[float, float]  # on screen, so y points down; (0, 0) centres it and fixes it
    classes: str = ""


def place(labels: list[Label], handles: list[Box], width: float, height: float) -> str:
    taken, html = list(handles), []
    for label in labels:
        glyphs = re.sub(r"\\(mathbf|text|mathrm|hat)|[${}_^]", "", label.text)
        half = 4.0 * len(re.sub(r"\\[A-Za-z]+", "m", glyphs)) + 2
        on_handle = any(math.dist(box[:2], (label.x, label.y)) < 6 for box in handles)
        gap, options = HANDLE_GAP if on_handle else GAP, []
        for turn in (0, 1, -1, 2, -2, 3, -3, 4) if any(label.side) else (0,):
            dx, dy = _direction(label.side, turn)
            box = (label.x + dx * (half + gap), label.y + dy * (9 + gap), half, 9.0)
            inside = _overlap(box, (width / 2, height / 2, width / 2, height / 2))
            cost = sum(_overlap(box, other) for other in taken) + 36 * half - inside + 8 * abs(turn)
            options.append((cost, dx, dy, box))
        _, dx, dy, box = min(options)
        taken.append(box)
        html.append(
            f'<span class="label {label.classes}" style="--x:{100 * label.x / width:.2f};'
            f"--y:{100 * label.y / height:.2f};--dx:{dx:.2f};--dy:{dy:.2f};--gap:{gap}px;"
            f'color:{css_color(label.color)}">{inline(label.text)}</span>'
        )
    return "".join(html)


def _direction(side: tuple[float, float], eighths: int) -> tuple[float, float]:
    """The side turned by eighths of a circle, as a point on the square of half-width 1."""
    if not any(side):
        return 0, 0
    angle = math.atan2(side[1], side[0]) + eighths * math.pi / 4
    dx, dy = math.cos(angle), math.sin(angle)
    longest = max(abs(dx), abs(dy))
    return dx / longest, dy / longest


def _overlap(a: Box, b: Box) -> float:
    across = min(a[0] + a[2], b[0] + b[2]) - max(a[0] - a[2], b[0] - b[2])
    down = min(a[1] + a[3], b[1] + b[3]) - max(a[1] - a[3], b[1] - b[3])
    return max(across, 0) * max(down, 0)
