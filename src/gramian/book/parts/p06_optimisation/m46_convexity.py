from collections.abc import Callable
from typing import Any

import numpy as np

from gramian import autodiff as ad
from gramian import optimize as opt
from gramian.book.drawing import Array, Choice, Drawing, Handle, Panel, Plane, figure, number

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "Two hollows": lambda x: 0.35 * (x**2 - 1.5) ** 2 + 0.2 * x + 0.5,
    "Parabola": lambda x: 0.6 * x**2 + 0.2,
    "Logistic loss": lambda x: np.logaddexp(0, -1.5 * x),
    "One dimple": lambda x: 2.2 - 2 * np.exp(-(x**2)),
}
VIEW = (-2.2, 2.2)
GRID = np.linspace(*VIEW, 177)


@figure(
    a=Handle((-1.05, 1), (-2, 2), (-1, 4), step=0.05),
    b=Handle((1.7, 1), (-2, 2), (-1, 4), step=0.05),
    shape=Choice("Function", *FUNCTIONS),
)
def chord(a: Array, b: Array, shape: str) -> Drawing:
    f, ends = FUNCTIONS[shape], np.sort([a[0], b[0]])
    x, heights = np.linspace(ends[0], ends[1], 100), f(GRID)
    line, tangent = np.interp(x, ends, f(ends)), ad.taylor(f, a[0], 1)(GRID)
    graph = Panel(VIEW, (-0.5, 3.3), "Chord and tangent", aspect=1.5)
    graph.band(x, np.minimum(f(x), line), line, color="green", fill=0.15)
    graph.band(x, line, np.maximum(f(x), line), color="red", fill=0.45, legend="above the chord")
    sunk = np.minimum(heights, tangent)
    graph.band(GRID, sunk, tangent, color="red", fill=0.15, legend="below the tangent")
    graph.curve(GRID, tangent, color="blue", dash=True, width=1.5)
    graph.curve(GRID, heights, width=3)
    graph.curve(x, line, color="green", width=2.5)
    for name, end, color in (("a", a[0], "blue"), ("b", b[0], "orange")):
        graph.handle(name, (end, f(end)), color, f"${name}$")

    bend = ad.hvp(lambda x: np.sum(f(x)), GRID, np.ones_like(GRID))
    second = Panel(VIEW, (-3, 6), "Curvature $f''$", aspect=0.9)
    second.band(GRID, np.minimum(bend, 0), 0, color="red", fill=0.45, legend="negative")
    second.curve(GRID, bend, color="purple", width=2.5)

    tests = {"chord": f(x) - line, "tangent": tangent - heights}
    failed = [name for name, excess in tests.items() if excess.max() > 1e-9]
    caption = "Both tests pass, and they would anywhere: the curvature is never negative."
    if failed:
        caption = (
            f"The {' and the '.join(failed)} cut{'s' * (len(failed) == 1)} the graph: not convex."
        )
    elif bend.min() < 0:
        caption = "Both tests pass here, which proves nothing. They fail elsewhere."
    if a[0] == b[0]:
        caption = "The ends coincide. The chord has shrunk to a point, and tests nothing."
    return Drawing(graph, second, caption=caption, alert=a[0] == b[0])


CORNERS = np.array([[2, -1], [2, 0.5], [0.5, 2], [-1.5, 1], [-2, -1], [0, -2]])
NORMALS = (np.roll(CORNERS, -1, axis=0) - CORNERS) @ [[0, -1], [1, 0]]
WALLS = (NORMALS, np.sum(NORMALS * CORNERS, axis=1))


@figure(
    aim=Handle((3, 1.8), (-3.8, 3.8), (-2.6, 2.6), step=0.2),
    cost=Choice("Cost", "Linear", "Quadratic"),
)
def programme(aim: Array, cost: str) -> Drawing:
    plane = Plane((-5, 5), (-3, 3))
    plane.polygon(CORNERS, color="orange", width=2.5, legend="feasible")
    tied = CORNERS[:0]
    if cost == "Linear":
        best = opt.linear_program(-aim, ineq=WALLS).x
        tied = CORNERS[np.isclose(CORNERS @ aim, best @ aim)]
        for share in (-1, -0.5, 0, 0.5, 1, 1.5):
            plane.line(
                share * best, aim[::-1] * [1, -1], color="blue", width=2 if share == 1 else 0.6
            )
        plane.arrow(aim, label="$-c$", color="blue")
    else:
        best = opt.quadratic_program(np.eye(2), -aim, ineq=WALLS).x
        for more in (0, 0.7, 1.4, 2.1):
            radius = np.linalg.norm(aim - best) + more
            plane.ellipse(aim, radius, color="blue", fill=0, width=0.6 if more else 2)
    plane.points(best, 14, color="green", legend="best")
    plane.handle("aim", aim, "blue")

    caption = (
        f"The thick contour just touches the set, at $({number(best[0])}, {number(best[1])})$."
    )
    if len(tied) > 1:
        plane.polygon(tied, color="green", width=6)
        caption = "The contours are parallel to an edge, so all of that edge is equally good."
        if not aim.any():
            caption = "The cost is zero everywhere, so every feasible point is a solution."
    elif cost == "Quadratic" and np.allclose(best, aim):
        caption = "The free minimum is feasible, and the walls play no part."
    return Drawing(plane, caption=caption, alert=len(tied) > 1)
