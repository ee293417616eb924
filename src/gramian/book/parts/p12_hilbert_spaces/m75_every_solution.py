import numpy as np

from gramian import linalg
from gramian.book.drawing import (
    Array,
    Choice,
    Drawing,
    Handle,
    Notes,
    Plane,
    figure,
    number,
    tex,
)

TABLES = {
    "twin columns": ([[1, 1], [1, 1]], [1, 3]),
    "one row": ([[1, 2]], [3]),
    "full rank": ([[1, 0], [1, 1], [1, 2]], [2, 0, 1]),
    "all zero": ([[0, 0], [0, 0]], [1, 3]),
}
VERDICTS = {
    0: "The data see nothing. Every point of the plane fits equally badly, and zero is shortest.",
    2: r"The rank is 2, so the kernel is just zero. There is one best fit, and $\theta$ is pinned.",
}


@figure(wish=Handle((-1, 3), (-3.5, 3.5), step=0.1), table=Choice("Table", *TABLES))
def solutions(wish: Array, table: str) -> Drawing:
    X, y = (np.array(values, float) for values in TABLES[table])
    fits, spaces = linalg.least_squares(X, y), linalg.FourSubspaces(X)
    shortest, unseen = fits.x, fits.kernel.project(wish)
    length = float(np.linalg.norm(unseen))
    unseen = unseen * (min(1, 3 / length) if length > 0.1 else 0)
    theta = shortest + unseen
    loss = np.sum((y - X @ theta) ** 2)

    plane = Plane((-5.5, 5.5), (-3.6, 4.4), "The plane of weights")
    excess = np.sum(((plane.lattice(50) - shortest) @ X.T) ** 2, axis=1)
    if spaces.rank:
        plane.contours(-excess, [-32, -18, -8, -2], color="blue", fill=0.035, opacity=0.4)
    plane.ellipse((0, 0), np.linalg.norm(theta), color="muted", fill=0, width=1, dash=True)
    if spaces.rank == 1:
        row, null = X[0] / np.linalg.norm(X[0]), np.array([X[0, 1], -X[0, 0]])
        null /= np.linalg.norm(null)
        plane.line((0, 0), row, color="green", width=1, dash=True)
        plane.line((0, 0), null, color="orange", width=1, dash=True)
        plane.line(shortest, null, color="blue", width=2.5)
        plane.path(shortest + 0.3 * np.array([null, null - row, -row]), width=1)
        plane.label(-3 * row, "row space", "green", "center", boxed=True, small=True)
        plane.label(3.6 * null, "kernel", "orange", "center", boxed=True, small=True)
        plane.label(shortest + 4 * null, "best fits", "blue", "center", boxed=True, small=True)
    plane.segments((0, 0), theta, width=1.5)
    plane.arrow(shortest, color="green", width=3)
    plane.label(np.add(shortest, (0.25, 0)), "$X^+ y$", "green", "right")
    plane.arrow(theta, shortest, color="orange", width=3)
    plane.handle("wish", theta, "ink", r"$\theta$")

    split = rf"\green{{{number(shortest @ shortest)}}} + \orange{{{number(unseen @ unseen)}}}"
    notes = Notes(
        "# Data",
        rf"$X = {tex(X)} \quad y = {tex(y)}$",
        "# Predictions and loss",
        rf"$X\theta = {tex(X @ theta)} \quad L = {number(loss)}$",
        "# Squared length",
        f"${split} = {number(theta @ theta)}$",
    )
    caption = "The orange part lies in the kernel: it adds length, and changes no prediction."
    if not unseen.any():
        caption = "This is the shortest solution, where the row space crosses the line of fits."
    caption = VERDICTS.get(spaces.rank, caption)
    return Drawing(plane, notes, caption=caption, alert=spaces.rank != 1)
