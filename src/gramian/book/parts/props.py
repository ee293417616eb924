"""Things that several figures draw."""

import numpy as np

from gramian.book.drawing import Array, Plane, Sketch

# A letter with no symmetry shows every turn and flip.
LETTER_F = 0.4 * np.array(
    [[0, 0], [1, 0], [1, 2], [2.5, 2], [2.5, 3], [1, 3], [1, 4], [3.3, 4], [3.3, 5], [0, 5]]
)


def drag_pair(panel: Plane | Sketch, labels: tuple[str, str], **vectors: Array) -> None:
    """Two handles, named by the keywords, as a blue arrow and an orange one."""
    colors = ("blue", "orange")
    for (name, vector), label, color in zip(vectors.items(), labels, colors, strict=True):
        panel.arrow(vector, label=label, color=color)
        panel.handle(name, vector, color)


def on_circle(point: Array) -> Array:
    """The unit vector towards a point, or e₁ for the origin: a `Handle`'s `on`."""
    length = np.hypot(*point)
    return point / length if length > 1e-9 else np.array([1.0, 0.0])
