from functools import cache
from typing import Any

import numpy as np

from gramian import autodiff as ad
from gramian.book.drawing import Choice, Drawing, Sketch, Time, between, figure, number, phase

NAMES = "xyabcf"
FORMULAS = ("x", "y", "a = xy", r"b = \sin x", "c = a + b", "f = c^2")
PLACES = np.array([[0, 1.35], [0, -1.35], [3.3, -1.35], [3.3, 1.35], [6.2, 0], [9, 0]])
DEPTHS = np.array([0, 0, 1, 1, 2, 3])
RADIUS = 0.6


def f(p: dict[str, Any]) -> Any:
    return np.square(p["x"] * p["y"] + np.sin(p["x"]))


STEPS = ad.trace(f, {"x": 2.0, "y": 0.7}, tangent={"x": 1.0, "y": 0.0}).steps


@cache
def local_slopes() -> dict[tuple[int, int], float]:
    slopes = {}
    for child, step in enumerate(STEPS):
        inputs = [STEPS[parent].value for parent in step.parents]
        for k, parent in enumerate(step.parents):
            slopes[parent, child] = ad.grad(getattr(np, step.operation), k)(*inputs)
    return slopes


@figure(mode=Choice("Mode", "reverse", "forward"), t=Time(20))
def sweeps(mode: str, t: float) -> Drawing:
    reverse = mode == "reverse"
    color, mark = ("green", r"\bar") if reverse else ("orange", r"\dot")
    # How many columns of arrows the values have crossed, and then the derivatives.
    valued = phase(t, [0.03, 0.13, 0.23], [0.11, 0.21, 0.31]).sum()
    swept = phase(t, [0.43, 0.57, 0.71], [0.53, 0.67, 0.81]).sum() if t > 0.37 else -1
    turns = 3 - DEPTHS if reverse else DEPTHS

    paper = Sketch((-1, 10), (-2.7, 2.7))
    for (parent, child), slope in local_slopes().items():
        along = PLACES[child] - PLACES[parent]
        along *= (RADIUS + 0.06) / np.linalg.norm(along)
        tail, tip = PLACES[parent] + along, PLACES[child] - along
        if swept > turns[child if reverse else parent]:
            paper.segments(tail, tip, color="muted", width=1.2)
        else:
            paper.arrow(tip, tail, color="muted", width=1.2)
        if 0 < (share := valued - DEPTHS[parent]) < 1:
            paper.points(between(tail, tip, share), 13, color="blue")
        elif share >= 1:
            factor = rf"${{\times}}{{{number(slope)}}}$"
            paper.label(between(tail, tip, 0.5), factor, "muted", (0.3, 1), small=True)
        start, end = (tip, tail) if reverse else (tail, tip)
        if (share := min(swept - turns[child if reverse else parent], 1)) > 0:
            paper.arrow(between(start, end, share), start, color=color, width=3.5)

    for i, (step, at) in enumerate(zip(STEPS, PLACES, strict=True)):
        known = valued >= DEPTHS[i]
        paper.ellipse(at, RADIUS, color="blue" if known else "muted", fill=0.15 * known)
        paper.label(at, f"${number(step.value)}$" if known else "", "ink", "center")
        paper.label(np.add(at, [0, 0.92]), f"${FORMULAS[i]}$", "blue", "center", small=True)
        if swept >= turns[i]:
            found = number(step.adjoint if reverse else step.tangent)
            text = f"${mark}{{{NAMES[i]}}} = {found}$"
            paper.label(np.subtract(at, [0, 0.92]), text, color, "center", small=True)

    if swept < 0:
        caption = "Run the function, and note the slope of each operation on its arrow."
    elif swept < 3 and reverse:
        caption = "Start with 1 at the output. Go back, multiplying by each arrow's slope."
    elif swept < 3:
        caption = "Start with 1 at $x$ and 0 at $y$. Go forward, multiplying by each arrow's slope."
    elif reverse:
        caption = "The two routes back to $x$ add up. One sweep has given both partial derivatives."
    else:
        caption = "This is the slope with respect to $x$ alone. For $y$, we must sweep again."
    return Drawing(paper, caption=caption)
