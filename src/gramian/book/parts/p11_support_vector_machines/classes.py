"""Two classes in the plane, and the boundaries that the figures of this part draw between them."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull

from gramian import SVC
from gramian.book.drawing import Array, Drawing, Notes, Panel, Points, Sketch

PLUS = np.array([[0.2, 1.6], [1.6, 0.6], [1.4, 2.4], [2.8, 1.4], [-0.4, 2.8], [2.6, 2.8]])
MINUS = np.array([[-0.4, -1], [-2.4, 0.2], [-1.8, -1.6], [0.8, -2.6], [-2.8, -2.4], [-0.8, -2.8]])
VIEW = (-4, 4)


def movable(start: Array) -> Points:
    return Points(start, count=(1, 12), step=0.2)


def labelled(plus: Array, minus: Array) -> tuple[Array, Array]:
    return np.r_[plus, minus], np.repeat([1.0, -1.0], [len(plus), len(minus)])


def through(first: Array, second: Array) -> tuple[Array, float]:
    """The line through two points, with w of unit length; or zero, if they are one point."""
    dx, dy = second - first
    w = np.array([-dy, dx]) / (np.hypot(dx, dy) or 1)
    return w, float(-w @ first)


def widest(X: Array, y: Array) -> SVC | None:
    """The hard-margin machine, if a line separates the classes."""
    try:
        return SVC(kernel="linear", C=np.inf).fit(X, y)
    except ValueError:
        return None


def multipliers(model: SVC, count: int) -> Array:
    """Every point's α, which is zero unless it is a support vector."""
    alpha = np.zeros(count)
    alpha[model.support_] = model.multipliers_[0]
    return alpha


def scatter(panel: Sketch, X: Array, y: Array, size: float = 10) -> None:
    panel.points(X[y > 0], size, color="blue", legend="$y = +1$")
    panel.points(X[y < 0], size - 1, "square", color="orange", legend="$y = -1$")


def drag(panel: Sketch, plus: Array, minus: Array) -> None:
    panel.handle("plus", plus, "blue")
    panel.handle("minus", minus, "orange", square=True)


def boundary(panel: Sketch, w: Array, b: float, edge: float = 0) -> None:
    """The line wᵀx + b = 0, and the band where that score lies within ±`edge`."""
    if (length := np.linalg.norm(w)) < 1e-6:
        return
    along = np.array([-w[1], w[0]]) / length
    low, middle, high = ((level - b) * w / length**2 for level in (-edge, 0, edge))
    panel.half_plane(-w, b - edge, color="blue", fill=0.07)
    panel.half_plane(w, -b - edge, color="orange", fill=0.07)
    if edge:
        far = 9 * along
        panel.polygon(
            [low - far, low + far, high + far, high - far], color="green", fill=0.1, width=0
        )
        for foot in (low, high):
            panel.line(foot, along, color="green", width=1.5, dash=True)
    panel.line(middle, along, color="green", width=3)


def hulls(panel: Sketch, groups: Sequence[Array]) -> None:
    """A rubber band round each class."""
    for P, color in zip(groups, ("blue", "orange"), strict=True):
        corners = P[ConvexHull(P, qhull_options="QJ").vertices] if len(P) > 3 else P
        panel.polygon(corners, color=color, fill=0.14, width=1)


def impasse(plus: Array, minus: Array, beside: Notes | Panel, caption: str) -> Drawing:
    """Classes that no line separates."""
    ground = Sketch(VIEW, title="The hulls meet")
    hulls(ground, (plus, minus))
    drag(ground, plus, minus)
    return Drawing(ground, beside, caption=caption, alert=True)
