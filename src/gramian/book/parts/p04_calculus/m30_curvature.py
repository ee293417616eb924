from functools import cache
from typing import Any

import numpy as np

from gramian import linalg
from gramian import optimize as opt
from gramian.book.drawing import Array, Camera, Drawing, Handle, Panel, Sketch, Slider, figure

AXES = linalg.rotation(np.pi / 6)
RADII, TURNS = np.meshgrid(np.linspace(0, 1.4, 8), np.linspace(0, 2 * np.pi, 37))
VERDICTS = {
    "minimum": "A minimum: the ground curves up in every direction. Newton lands on it at once.",
    "maximum": "A maximum. Newton's step seeks level ground, so it climbs straight to the top.",
    "saddle": "A saddle: up one way, and down another. Newton heads for it all the same.",
    "inconclusive": "A zero eigenvalue. The test gives no verdict, and Newton has no single step.",
}


@figure(
    x=Handle((0.8, 1.5), (-1.8, 1.8), step=0.1),
    first=Slider(r"$\blue{\lambda_1}$", -2, 2, 1.6, step=0.1),
    second=Slider(r"$\orange{\lambda_2}$", -2, 2, 0.6, step=0.1),
)
def bowl(x: Array, first: float, second: float) -> Drawing:
    values = np.round([first, second], 1)
    H = AXES * values @ AXES.T
    verdict = opt.classify_hessian(np.diag(values)).verdict

    def height(P: Array) -> Array:
        return ((P @ H) * P).sum(axis=-1) / 2

    space = Sketch((-1.9, 1.9), title=r"$f = \frac12 x^\T H x$", camera=Camera(-35, 22))
    disc = RADII[..., None] * np.stack([np.cos(TURNS), np.sin(TURNS)], -1)
    space.polygon(np.c_[disc[:, -1], np.zeros(len(disc))], color="muted", fill=0.08, width=0)
    space.surface(disc[..., 0], disc[..., 1], 0.8 * height(disc), color="muted", opacity=0.5)

    ground = Sketch((-2.1, 2.1), title="From above")
    heights = height(ground.lattice(50))
    ground.heatmap(heights, 5, "purple", "muted", 0.45)
    levels = np.linspace(0.3, 2.7, 9) ** 2
    ground.contours(heights, levels, color="purple", opacity=0.6, legend="above the centre")
    ground.contours(heights, -levels, dash=True, legend="below it")
    for k, (axis, color) in enumerate(zip(AXES.T, ("blue", "orange"), strict=True), 1):
        line = np.linspace(-1.4, 1.4, 41)[:, None] * axis
        arc = np.c_[line, 0.8 * height(line)]
        space.path(arc, color=color, width=4)
        space.label(arc[-1], rf"$\lambda_{k}$", color, "above" if arc[-1, 2] >= 0 else "below")
        ground.line((0, 0), axis, color=color, width=1.5)
        ground.label(-1.8 * axis, rf"$\lambda_{k}$", color, "below")
    space.points((0, 0, 0), 9)

    gradient = H @ x
    if (steepness := np.linalg.norm(gradient)) > 1e-9:
        ground.arrow(x - 0.9 * gradient / steepness, x, "downhill", color="ink")
        if values.all():
            ground.arrow(x + linalg.solve(H, -gradient).x, x, "Newton", color="green", width=3)
    ground.handle("x", x, "ink")
    return Drawing(space, ground, caption=VERDICTS[verdict], alert=not values.all())


METHODS = {
    "Newton": (opt.Newton(), "green"),
    "L-BFGS": (opt.LBFGS(), "blue"),
    "downhill": (opt.GradientDescent(0.0015), "orange"),
}
MOST = 50


def rosenbrock(x: Array) -> Any:
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@cache
def route(name: str) -> Array:
    return opt.minimize(rosenbrock, [-1.2, 1], method=METHODS[name][0], max_steps=MOST).history.x


@figure(steps=Slider("Steps", 0, MOST, 14, step=1))
def valley(steps: int) -> Drawing:
    ground = Sketch((-1.6, 1.5), (-0.6, 1.6), "The valley")
    heights = np.log1p(rosenbrock(ground.lattice(70).T))
    ground.heatmap(heights, color="muted", opacity=0.3)
    ground.contours(heights, np.arange(1, 7), opacity=0.35)
    ground.points((1, 1), 11, "cross", width=2)
    ground.label((1, 1), "minimum", "ink", (-1, 1))

    chart = Panel((0, MOST), (1e-12, 10), "Distance left", xlabel="Steps", log="y", aspect=1)
    arrived = []
    for name, (_, color) in METHODS.items():
        whole = route(name)
        so_far, left = whole[: steps + 1], np.linalg.norm(whole - 1, axis=1).clip(1e-12)
        ground.path(so_far, color=color, width=1.5)
        ground.points(so_far, np.r_[np.full(len(so_far) - 1, 5), 12], color=color)
        chart.curve(np.arange(len(whole)), left, color=color, width=1, opacity=0.4)
        chart.curve(np.arange(len(so_far)), left[: steps + 1], color=color, width=3)
        chart.points((len(so_far) - 1, left[len(so_far) - 1]), 9, color=color)
        chart.label((len(whole) - 1, max(left[-1], 1e-9)), name, color, (-1, -1))
        if left[len(so_far) - 1] < 1e-6:
            arrived.append(name)
    caption = "Plain downhill steps must be tiny to stay between the walls, and hardly advance."
    if arrived:
        caption = (
            f"Six digits are now right for {' and '.join(arrived)}. Downhill has barely begun."
        )
    return Drawing(ground, chart, caption=caption)
