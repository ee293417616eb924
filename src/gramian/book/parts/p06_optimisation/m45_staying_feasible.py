from functools import cache
from typing import Any

import numpy as np

from gramian import autodiff as ad
from gramian import optimize as opt
from gramian.book.drawing import (
    Array,
    Choice,
    Drawing,
    Handle,
    Panel,
    Sketch,
    Slider,
    figure,
    number,
)
from gramian.book.parts.props import on_circle

FREE, WEIGHTS = np.array([1.5, 0.9]), np.array([0.25, 0.75])
TURNS = np.linspace(-np.pi, np.pi, 121)
CIRCLE = np.column_stack([np.cos(TURNS), np.sin(TURNS)])


def _cost(x: Array) -> Any:
    return (x - FREE) ** 2 @ WEIGHTS


@cache
def _balances() -> Array:
    """The lowest and the highest point of the circle."""
    searches = ((opt.minimize, (1, 1)), (opt.maximize, (-1, -1)))
    return np.array([search(_cost, x, eq=lambda x: x @ x - 1).x for search, x in searches])


def _on_wire(point: Array) -> Array:
    """The nearest point of the circle, drawn to a balance so that a hand can reach it exactly."""
    x = on_circle(point)
    return next((b for b in _balances() if np.linalg.norm(x - b) < 0.04), x)


def _ground(x: tuple[float, float], y: tuple[float, float]) -> Sketch:
    ground = Sketch(x, y)
    heights = np.sqrt(_cost(ground.lattice(50)))
    ground.heatmap(heights, 3, "muted", opacity=0.3)
    ground.contours(heights, np.arange(0.2, 3, 0.25), opacity=0.35)
    ground.points(FREE, 9, "cross", width=2)
    ground.label(FREE, "free minimum", small=True)
    return ground


@figure(x=Handle((0.28, -0.96), (-2, 2), on=_on_wire))
def wire(x: Array) -> Drawing:
    value, gradient = ad.value_and_grad(_cost)(x)
    tangent = np.array([-x[1], x[0]])
    slope, pull = gradient @ tangent, -0.5 * gradient
    ground = _ground((-1.9, 2.2), (-1.8, 1.8))
    ground.ellipse(FREE, np.diag(np.sqrt(value / WEIGHTS)), color="blue", fill=0, dash=True)
    ground.path(CIRCLE, color="orange", width=3, legend="$h = 0$")
    ground.segments(x + pull, x - 0.5 * slope * tangent, color="muted", width=1)
    ground.arrow(x - 0.5 * slope * tangent, x, color="red", width=3, legend="pull along the wire")
    ground.arrow(x + pull, x, r"$-\nabla f$", color="blue", width=3)
    ground.arrow(1.55 * x, x, r"$\nabla h$", color="orange", width=2)
    ground.handle("x", x, "ink")

    angle = np.degrees(np.arctan2(x[1], x[0]))
    ticks = {float(a): f"{a}°".replace("-", "−") for a in range(-180, 181, 90)}
    chart = Panel((-180, 180), (0, 4), "The cost round the wire", aspect=1.05, xticks=ticks)
    chart.curve(np.degrees(TURNS), _cost(CIRCLE), color="orange", width=3)
    reach = np.array([-0.6, 0.6])
    chart.curve(angle + np.degrees(reach), value + slope * reach, color="ink", width=1.5, dash=True)
    chart.points((angle, value), 11)

    balanced, multiplier = abs(slope) < 1e-6, number(-gradient @ x / 2)
    caption = (
        f"A pull of ${number(abs(slope))}$ along the wire is left over. The bead can go lower."
    )
    if balanced:
        kind = "the minimum" if value < 1 else "the *maximum*"
        caption = rf"The gradients are in line, with $\lambda = {multiplier}$. This is {kind}."
    return Drawing(ground, chart, caption=caption, alert=balanced and value > 1)


ROUNDS = 12
METHODS = {
    "Penalty": (opt.Penalty(0.2, 2), "blue", "Each round doubles the spring, and lands outside."),
    "Augmented": (opt.AugmentedLagrangian(0.2, 2), "green", "The multiplier takes up the load."),
    "Interior": (opt.InteriorPoint(), "purple", "The barrier holds it off the wall, and fades."),
    "Projected": (opt.ProximalGradient(0.5), "red", "A step that leaves the disc is pulled back."),
}


@cache
def _route(name: str) -> Array:
    method = METHODS[name][0]
    found = opt.minimize(_cost, (-0.6, -0.4), within=opt.Ball(), method=method, max_steps=ROUNDS)
    return found.history.x


@figure(method=Choice("Method", *METHODS), rounds=Slider("Rounds", 1, ROUNDS, 6, step=1))
def routes(method: str, rounds: int) -> Drawing:
    ground = _ground((-1.1, 1.9), (-1.1, 1.4))
    ground.ellipse((0, 0), 1, color="orange", width=2.5, legend="feasible")
    chart = Panel((0, ROUNDS), (1e-6, 10), "Distance left", xlabel="Rounds", log="y", aspect=1)
    for name, (_, color, _) in METHODS.items():
        path = _route(name)
        left = np.linalg.norm(path - _balances()[0], axis=1).clip(1e-6)
        curve = np.c_[np.arange(len(path)), left]
        chart.path(curve, color=color, width=1.2, opacity=0.6)
        chart.label(curve[left > 3e-6][-1], name.lower(), color, (-1, -1), small=True)
        if name == method:
            ground.path(path[: rounds + 1], color=color)
            ground.points(path[: rounds + 1], 7, color=color)
            chart.path(curve[: rounds + 1], color=color, width=3.5)
            chart.points(curve[: rounds + 1][-1], 10, color=color)
    ground.points(_balances()[0], 13, "ring", legend="answer")
    ground.label(_route(method)[0], "start", "ink", "below")
    return Drawing(ground, chart, caption=METHODS[method][2])
