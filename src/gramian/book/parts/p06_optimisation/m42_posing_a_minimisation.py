from functools import cache
from typing import Any

import numpy as np

from gramian import autodiff as ad
from gramian import optimize as opt
from gramian.book.drawing import Array, Drawing, Handle, Panel, Sketch, Toggle, figure, number

WELLS, DEPTHS = np.array([[-1.1, 1], [1.1, 1], [0, -1.2]]), np.array([0.9, 0.9, 1.4])
COLORS = ("blue", "orange", "green")
VIEW, FENCE, STEPS = (-2.4, 2.4), -0.4, 30
LATTICE = Sketch(VIEW).lattice(90)


def _cost(P: Array) -> Any:
    squares = np.sum((P[..., None, :] - WELLS) ** 2, axis=-1)
    return 0.08 * np.sum(P * P, axis=-1) - np.exp(squares / -0.8) @ DEPTHS


def _allowed(fence: bool) -> opt.Box:
    return opt.Box([-np.inf, FENCE if fence else -np.inf])


def _drain(starts: Array, fence: bool) -> Array:
    """The downhill path from a start, or from each row of starts."""
    slope, allowed = ad.grad(lambda P: np.sum(_cost(P))), _allowed(fence)
    path = [allowed.project(starts)]
    for _ in range(STEPS):
        path.append(allowed.project(path[-1] - 0.4 * slope(path[-1])))
    return np.array(path)


@cache
def _survey(fence: bool) -> tuple[Array, Array]:
    """The three minima, and which of them each point of the lattice drains into."""
    minima = np.array([opt.minimize(_cost, well, within=_allowed(fence)).x for well in WELLS])
    ends = _drain(LATTICE, fence)[-1]
    return minima, np.linalg.norm(ends[:, None] - minima, axis=-1).argmin(axis=1)


HEIGHTS = _cost(LATTICE)


@figure(start=Handle((2.1, -0.3), (-2.2, 2.2), step=0.1), fence=Toggle("Put up a fence"))
def basins(start: Array, fence: bool) -> Drawing:
    (minima, basin), path = _survey(fence), _drain(start, fence)
    values, costs = _cost(minima), _cost(path)
    lowest = np.isclose(values, values.min())
    ground = Sketch(VIEW, title="Three basins")
    chart = Panel((0, STEPS), (-1.4, 0.9), "The cost on the way", xlabel="Steps", aspect=1.1)
    feasible = (LATTICE[:, 1] >= FENCE) | (not fence)
    for k, color in enumerate(COLORS):
        ground.heatmap((basin == k) * feasible * (1.2 - HEIGHTS), 2.6, color)
        ground.label(minima[k], "global" if lowest[k] else "local", "ink", "above")
    ground.contours(HEIGHTS, np.arange(-1.2, 1, 0.2), opacity=0.45)
    if fence:
        ground.half_plane((0, 1), FENCE, color="red", legend="$g(x) > 0$")
        ground.hline(FENCE, color="red")
    ground.points(minima, 9, "cross", width=2)
    ground.segments(start, path[0], color="red", dash=True)
    ground.path(path, width=2)
    ground.points(path, 5)
    ground.handle("start", start, "ink")
    chart.hline(values.min(), color="muted", dash=True, legend="the global minimum")

    misses = np.linalg.norm(minima - path[-1], axis=1)
    k, stuck = misses.argmin(), bool(misses.min() > 0.5)
    chart.curve(np.arange(STEPS + 1), costs, color="ink" if stuck else COLORS[k], width=3)
    caption = f"This start leads to a global minimum, with the cost ${number(values[k])}$."
    if stuck:
        caption = "The walk has stalled on a watershed. The ground is level, but this is a saddle."
    elif fence and k == 2:
        caption = "A local minimum against the fence. The ground still slopes, but may not be used."
    elif not lowest[k]:
        caption = f"A local minimum, at ${number(values[k])}$. Nothing here hints at a deeper one."
    return Drawing(ground, chart, caption=caption, alert=stuck)
