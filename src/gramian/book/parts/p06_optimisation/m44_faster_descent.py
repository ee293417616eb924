from collections.abc import Callable
from typing import Any

import numpy as np

from gramian import autodiff as ad
from gramian import optimize as opt
from gramian.book.drawing import Array, Choice, Drawing, Handle, Panel, Sketch, Slider, figure

STEPS, STEP = 60, 0.25
SCHEDULES: dict[str, Callable[[int], float]] = {
    "Fixed": lambda k: STEP,
    "Step": opt.StepDecay(STEP, 15),
    "Polynomial": opt.PolynomialDecay(STEP, 15),
    "Cosine": opt.Cosine(STEP, STEPS),
    "Restarts": opt.Cosine(STEP, 20, restarts=True),
}
RIVALS: dict[str, Callable[[Any, float], opt.FirstOrder]] = {
    "Adam": opt.Adam,
    "NAdam": lambda step, beta: opt.Adam(step, beta, nesterov=True),
    "AdamW": lambda step, beta: opt.Adam(step, beta, weight_decay=0.2),
    "RMSProp": lambda step, beta: opt.RMSProp(step),
    "AdaGrad": lambda step, beta: opt.AdaGrad(step),
}


def _valley(x: Array, y: Array) -> Any:
    return 0.04 * x**2 + 2 * (y - 0.5 * np.sin(1.2 * x)) ** 2


@figure(
    start=Handle((-3.4, 1), (-3.8, 1.4), (-1.5, 1.5), step=0.1),
    beta=Slider(r"Momentum $\beta$", 0, 0.95, 0.8, step=0.01),
    rival=Choice("Adaptive", *RIVALS),
    schedule=Choice("Schedule", *SCHEDULES),
)
def race(start: Array, beta: float, rival: str, schedule: str) -> Drawing:
    step = SCHEDULES[schedule]
    methods = (opt.GradientDescent(step), opt.Momentum(step, beta), RIVALS[rival](step, beta))
    memories: list[dict[str, Array]] = [{} for _ in methods]
    slopes = ad.grad(lambda x, y: np.sum(_valley(x, y)), (0, 1))  # of all the racers at once
    visited = [np.tile(start, (3, 1))]
    for k in range(STEPS):
        racers = zip(
            methods, visited[-1], np.transpose(slopes(*visited[-1].T)), memories, strict=True
        )
        visited.append(np.array([m.move(x, g, k, memory) for m, x, g, memory in racers]))
    paths = np.swapaxes(visited, 0, 1)
    costs = _valley(paths[..., 0], paths[..., 1])

    ground = Sketch((-4.1, 1.6), (-1.8, 1.8), "A winding valley")
    heights = np.sqrt(_valley(*ground.lattice(60).T))
    ground.heatmap(heights, color="muted", opacity=0.35)
    ground.contours(heights, [0.15, 0.3, 0.5, 0.75, 1.1, 1.6, 2.2], opacity=0.35)
    chart = Panel((0, STEPS), (1e-8, 10), "Cost", xlabel="Steps", log="y", aspect=1.1)
    names, counts = ("plain descent", "momentum", rival), np.arange(STEPS + 1)
    for path, cost, name, color in zip(
        paths, costs, names, ("orange", "blue", "green"), strict=True
    ):
        ground.path(path, color=color, width=1.8)
        ground.points(path, np.r_[np.full(STEPS, 4), 13], color=color)
        chart.curve(counts, cost.clip(1e-8), color=color, dash=color == "green", legend=name)
    ground.points((0, 0), 10, "cross", width=2)
    ground.handle("start", start, "ink", "start")
    plan = Panel(
        (0, STEPS), (0, 0.3), r"Step size $\alpha$", aspect=6.5, yticks={0: "0", STEP: "0.25"}
    )
    plan.band(
        counts, 0, [step(min(k, STEPS - 1)) for k in counts.tolist()], color="purple", width=2
    )

    caption = f"After sixty steps, {names[costs[:, -1].argmin()]} is lowest."
    if not start.any():
        caption = "At the minimum there is no gradient, so nothing moves."
    elif not beta:
        caption = r"With $\beta = 0$ the ball has no memory, and follows plain descent exactly."
    return Drawing(
        ground, chart, plan, caption=caption, alert=not (beta and start.any()), columns=2
    )
