"""A hill, a hollow and two passes, for the modules that walk on them."""

from typing import Any

import numpy as np

from gramian.book.drawing import Array, Sketch


def height(x: Array) -> Any:
    """The coordinates are x[0] and x[1], which may be arrays."""
    return x[0] - x[0] ** 3 / 3 + 0.7 * (x[1] - x[1] ** 3 / 3)


def chart(title: str, opacity: float = 0.5) -> Sketch:
    paper = Sketch((-2.1, 2.1), title=title)
    heights = height(paper.lattice(50).T)
    paper.heatmap(heights, opacity=opacity)
    paper.contours(heights, np.arange(-6, 7) * 0.2, opacity=opacity + 0.1)
    return paper
