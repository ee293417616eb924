from collections.abc import Callable

import numpy as np

from gramian import autodiff as ad
from gramian import linalg
from gramian.book.drawing import (
    Array,
    Choice,
    Drawing,
    Handle,
    Sketch,
    Slider,
    figure,
    number,
    tex,
)

# The coordinates are x[0] and x[1], which may be arrays.
MAPS: dict[str, Callable] = {
    "ripple": lambda x: x + 0.5 * np.sin(1.5 * x[::-1]),
    "squaring": lambda x: np.stack([(x[0] ** 2 - x[1] ** 2) / 2, x[0] * x[1]]),
    "fold": lambda x: np.stack([x[0] + 0.4 * x[1], 0.7 * x[1] ** 2 - 0.15 * x[0] ** 2 - 1]),
}
COLORS = ("blue", "orange")
OUTLINE = (linalg.unit_ball(np.inf, 64) + 1) / 2


@figure(
    x=Handle((0.6, 0.4), (-1.5, 1), step=0.1),
    name=Choice("Map", *MAPS),
    side=Slider("Side of the square", 0.1, 1, 0.8, step=0.05),
)
def patch(x: Array, name: str, side: float) -> Drawing:
    f, steps = MAPS[name], side * OUTLINE
    y, J = f(x), ad.jacobian(f)(x)
    image, forecast = f((x + steps).T).T, y + steps @ J.T
    det, flat = np.linalg.det(J), linalg.rank(J) < 2

    before, after = Sketch((-2.1, 2.1), title="Inputs"), Sketch((-2.8, 2.8), title="Outputs")
    before.grid(np.eye(2), 2, 0.25, color="muted")
    after.grid(lambda P: f(P.T).T, 2, 0.25, color="muted")
    if name == "fold":
        crease = np.linspace(-2, 2, 81)
        P = np.stack([crease, -0.12 / 1.4 * crease])  # det J = 1.4 x₂ + 0.12 x₁
        before.path(P.T, color="red", width=1.5)
        before.label(P[:, 8], "crease", "red")
        after.path(f(P).T, color="red", width=1.5)
    both = np.r_[image, forecast]
    middle, reach = (both.max(axis=0) + both.min(axis=0)) / 2, 0.6 * np.ptp(both, axis=0).max()
    across, up = ((c - reach, c + reach) for c in middle)
    close = Sketch(across, up, "The image, close up")
    close.grid(lambda P: f((x + P).T).T, 3 * side, side / 4, color="muted")
    before.polygon(x + steps, color="green", fill=0.3)
    for j, color in enumerate(COLORS):
        before.arrow(x + side * np.eye(2)[j], x, color=color)
    for panel in (after, close):
        panel.polygon(image, color="green", fill=0.3)
        panel.polygon(forecast, color="ink", fill=0, dash=True)
        for j, color in enumerate(COLORS):
            panel.arrow(y + side * J[:, j], y, color=color)
    before.handle("x", x, "ink")
    before.label(x, "$x$", "ink", (-1, -1))
    after.points(y, 8)
    after.label(y, "$f(x)$", "ink", (-1, -1))

    gap = np.linalg.norm(image - forecast, axis=1).max()
    caption = f"$J = {tex(J, columns=COLORS)}$ scales area by ${number(abs(det))}$"
    if flat:
        caption += ". It is singular, so the forecast is flat and cannot be undone."
    else:
        caption += ", and flips it" * bool(det < 0) + f". The worst error is ${number(gap, 3)}$."
    return Drawing(before, after, close, caption=caption, alert=flat)
