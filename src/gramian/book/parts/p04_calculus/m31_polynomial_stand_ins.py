from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import polynomial

from gramian import autodiff as ad
from gramian import linalg
from gramian.book.drawing import (
    Array,
    Choice,
    Drawing,
    Handle,
    Notes,
    Panel,
    Slider,
    figure,
    number,
)
from gramian.book.parts.p04_calculus.landscape import chart, height

# Each function, and the point at which it blows up.
FUNCTIONS: dict[str, tuple[Callable, complex]] = {
    "wave": (np.sin, np.inf),
    "logarithm": (np.log, 0),
    "bump": (lambda x: 1 / (1 + x**2), 1j),
}
RIM = linalg.unit_ball(2)


@lru_cache(maxsize=256)
def coefficients(name: str, centre: float, order: int) -> Array:
    return np.array(ad.taylor(FUNCTIONS[name][0], centre, order).coefficients)


@figure(
    centre=Handle((1, 0.8), (-4, 4), (-2, 2), step=0.1),
    name=Choice("Function", *FUNCTIONS),
    order=Slider("Order $n$", 0, 12, 5, step=1),
)
def stand_in(centre: Array, name: str, order: int) -> Drawing:
    f, pole = FUNCTIONS[name]
    a = max(centre[0], 0.2) if name == "logarithm" else centre[0]
    span = (-0.8, 8.5) if name == "logarithm" else (-6.5, 6.5)
    x = np.linspace(0.01 if name == "logarithm" else span[0], span[1], 401)
    c, radius = coefficients(name, a, order), abs(a - pole)
    model = polynomial.polyval(x - a, c)

    bad = x[np.abs(model - f(x)) > 0.05]
    low, high = bad[bad < a].max(initial=x[0]), bad[bad > a].min(initial=x[-1])
    view = (-1, 2) if name == "bump" else (-2.4, 2.4)
    graph = Panel(span, view, aspect=2.1)
    graph.band([low, high], *view, color="green", fill=0.1)
    if np.isfinite(radius):
        for end in (a - radius, a + radius):
            graph.vline(end, color="red", width=1.2, dash=True, legend="radius of convergence")
    if order:
        earlier = [polynomial.polyval(x - a, c[:k]) for k in range(max(1, order - 2), order + 1)]
        graph.curve(x, earlier, color="green", width=1, opacity=0.3, legend="lower orders")
    graph.curve(x, f(x), width=2, legend="$f$")
    graph.curve(x, model, color="green", width=3, legend=f"$T_{{{order}}}$")
    graph.handle("centre", (a, f(a)), "blue", "$a$")

    caption = f"The error is below 0.05 from about ${number(low, 1)}$ to ${number(high, 1)}$."
    if np.isfinite(radius):
        caption += f" Farther than ${number(radius)}$ from $a$, the series never settles."
    return Drawing(graph, caption=caption)


@figure(
    centre=Handle((-0.2, -0.3), (-1.5, 1.5), step=0.05),
    radius=Slider("Trusted radius", 0.1, 2, 0.8, step=0.05),
)
def trust(centre: Array, radius: float) -> Drawing:
    model = ad.taylor(height, centre, 2)
    value, gradient, half_hessian = model.coefficients
    # The model's lowest point is on the rim, or else it is the bottom of a bowl.
    candidates = centre + radius * RIM
    if linalg.definiteness(half_hessian) == "positive definite":
        newton = linalg.cholesky(2 * half_hessian).solve(-gradient)
        if np.linalg.norm(newton) < radius:
            candidates = (centre + newton)[None]
    best = candidates[model(candidates).argmin()]
    promised, kept = value - model(best), value - height(best)

    ground = chart("", opacity=0.35)
    X = ground.lattice(90)
    inside = np.where(np.linalg.norm(X - centre, axis=1) < radius, model(X), np.nan)
    ground.contours(inside, np.arange(-20, 21) * 0.2, color="purple", width=1.5)
    ground.ellipse(centre, radius, color="purple", fill=0.05, dash=True)
    ground.handle("centre", centre, "ink")

    s = np.linspace(-0.3, 1.3, 61)
    line = centre + s[:, None] * (best - centre)
    view = (value - 1.4 * max(promised, kept, 0.1), value + 0.7 * max(promised, -kept, 0.1))
    walk = Panel((-0.3, 1.3), view, aspect=0.9, ylabel="Height", xticks={0: "centre", 1: "step"})
    walk.curve(s, height(line.T), width=2.5, legend="truth")
    walk.curve(s, model(line), color="purple", dash=True, legend="model")
    walk.points([(0, value), (1, value - kept), (1, value - promised)], 9,
                colors=["ink", "ink", "purple"])  # fmt: skip

    share = kept / promised if promised > 1e-12 else 1
    ground.arrow(best, centre, color="green" if share > 0.25 else "red", width=3)
    cases = {
        "The centre is the bottom of the hollow. There is nowhere lower to go.": promised <= 1e-12,
        "The true ground does not fall. Refuse the step, and shrink the radius.": share <= 0,
        "Little of the promise was kept, so shrink the radius.": share < 0.25,
        "Part of the promise was kept. Take the step, and keep the radius.": share < 0.75,
        "The promise held. Take the step, and trust the next model at least as far.": True,
    }
    caption = next(text for text, holds in cases.items() if holds)
    drops = ("# Promised drop", f"${number(promised)}$", "# True drop", f"${number(kept)}$")
    return Drawing(ground, walk, Notes(*drops, narrow=True), caption=caption, alert=share < 0.25)
