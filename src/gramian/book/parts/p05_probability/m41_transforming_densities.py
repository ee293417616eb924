from functools import partial

import numpy as np
from scipy import stats

from gramian import autodiff as ad
from gramian import probability as pr
from gramian.book.drawing import Array, Drawing, Handle, Panel, Slider, Toggle, figure, number

BASE = pr.Gaussian(0, 1)
CUTS = np.r_[-3.5, stats.norm.ppf(np.arange(1, 12) / 12), 3.5]
STRIPES = np.linspace(CUTS[:-1], CUTS[1:], 24).T
EDGE = 3.5


def _wave(centre: float, r: float, x: Array) -> Array:
    """Has the slope (1 − r)/(1 + r) at the centre, and is undone by changing the sign of r."""
    return x - 2 * np.arctan2(r * np.sin(x - centre), 1 + r * np.cos(x - centre))


def _folded(centre: float) -> pr.Transformed:
    branches = [lambda y, s=s: centre + s * np.sqrt(y + 2) for s in (1, -1)]
    return pr.Transformed(BASE, lambda x: (x - centre) ** 2 - 2, branches)


@figure(
    at=Handle((0.8, 0.8), (-2, 2), step=0.1),
    squeeze=Slider("Bend", -0.7, 0.7, 0.4, step=0.05),
    fold=Toggle("Fold instead"),
)
def bend(at: Array, squeeze: float, fold: bool) -> Drawing:
    centre = at[0]
    there, back = partial(_wave, centre, squeeze), partial(_wave, centre, -squeeze)
    image = _folded(centre) if fold else pr.Transformed(BASE, there, back)
    Y = image.forward(STRIPES)
    heights = np.minimum(image.pdf(Y + 1e-9), 9)

    view = (-EDGE, EDGE)
    chart = Panel(view, view, "The map", xlabel="$x$", ylabel="$y$", aspect=1.15)
    side = Panel((0, 1.5), view, "The new density", xlabel="$p_Y(y)$", aspect=0.8)
    for k, (x, y, height) in enumerate(zip(STRIPES, Y, heights, strict=True)):
        fill = 0.55 if k % 2 else 0.25
        chart.band(x, -EDGE, 3.5 * BASE.pdf(x) - EDGE, color="blue", fill=fill)
        if k % 2 and k < len(STRIPES) - 1:
            route = [(x[0], -EDGE), *zip(x, y, strict=True), (x[-1], -EDGE)]
            chart.polygon(route, color="blue", fill=0.08, width=0)
            route = [(EDGE, y[0]), *zip(x, y, strict=True), (EDGE, y[-1])]
            chart.polygon(route, color="green", fill=0.13, width=0)
        if not fold:
            side.polygon(np.c_[np.r_[0, height, 0], np.r_[y[0], y, y[-1]]], color="green",
                         fill=fill, width=0)  # fmt: skip
    if fold:
        y = np.linspace(0.02, 2.4, 120) ** 2 - 2
        side.polygon(np.c_[np.r_[0, image.pdf(y), 0], np.r_[-2, y, 4]], color="green", fill=0.4)
    chart.curve(STRIPES.ravel(), Y.ravel(), width=3)
    chart.handle("at", (centre, image.forward(centre)), "orange")
    side.curve(BASE.pdf(STRIPES.ravel()), STRIPES.ravel(), color="blue", dash=True, legend="before")

    slope = ad.grad(there)(centre)
    caption = (
        f"At the handle the slope is ${number(slope)}$, so the density there is multiplied by "
        f"${number(1 / slope)}$."
    )
    if fold:
        caption = "Two branches land on each $y$. At the crease, the density has no upper limit."
    return Drawing(chart, side, caption=caption, alert=fold)
