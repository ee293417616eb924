from functools import cache

import numpy as np
from scipy import stats

from gramian import probability as pr
from gramian.book.drawing import Array, Choice, Drawing, Handle, Panel, Slider, figure, number

NOISE = np.random.default_rng(0).normal(size=(250, 2))
LINE = np.linspace(-4, 4, 241)


@figure(
    u=Handle((1.5, 1.2), (-2, 2), step=0.1),
    v=Handle((-0.4, 0.5), (-2, 2), step=0.1),
    at=Handle((2, -3.4), (-3.5, 3.5), (-3.4, -3.4), step=0.1),
)
def bell(u: Array, v: Array, at: Array) -> Drawing:
    L = np.column_stack([u, v])
    joint = pr.Gaussian.from_factor([0, 0], L)
    plane = Panel((-4, 4), (-4, 4), "The joint", xlabel="$x$", ylabel="$y$", aspect=1)
    plane.points(NOISE @ L.T, 3.5, color="muted", opacity=0.6)
    for radius in (2, 1):
        plane.ellipse((0, 0), radius * L, color="purple")
    plane.arrow(L.T, color="blue", width=2)
    plane.vline(at[0], color="green", width=1.5)
    for name, point, color in (("u", u, "blue"), ("v", v, "blue"), ("at", at, "green")):
        plane.handle(name, point, color, square=name == "at")

    side = Panel((0, 1.2), (-4, 4), "The slice", xlabel="Density", aspect=0.8)
    whole = joint.marginal(1)
    if whole.rank:
        side.curve(whole.pdf(LINE), LINE, color="orange", dash=True, legend="$p(y)$")
    if not joint.std[0]:
        caption = "$x$ is always zero. Any other slice is empty, and that one tells you nothing."
        return Drawing(plane, side, caption=caption, alert=True)

    cut = joint.conditional(0, at[0])
    mean, std = cut.mean[0], cut.std[0]
    plane.line((0, 0), joint.covariance[0], color="green", dash=True, legend="mean of each slice")
    plane.segments((at[0], mean - std), (at[0], mean + std), color="green", width=7, opacity=0.6)
    plane.points((at[0], mean), 9, color="green")
    if not cut.rank:
        side.arrow((1.15, mean), (0, mean), color="green")
        caption = "The ellipse is flat, so $x$ fixes $y$. The bell is a spike, with no density."
        return Drawing(plane, side, caption=caption, alert=True)
    y = mean + std * LINE
    side.polygon(np.c_[cut.pdf(y), y], color="green", width=2.5, legend=r"$p(y \mid x)$")
    caption = (
        f"Seeing $x = {number(at[0])}$ moves the mean of $y$ to ${number(mean)}$, and takes its "
        f"deviation from ${number(whole.std[0])}$ to ${number(std)}$."
    )
    return Drawing(plane, side, caption=caption)


SOURCES = {
    "Lopsided": stats.expon(-1),
    "Flat": stats.uniform(-(3**0.5), 12**0.5),
    "Two-horned": stats.arcsine(-(2**0.5), 8**0.5),
    "Cauchy": stats.cauchy(scale=0.5),
}
EDGES = np.linspace(-4, 4, 49)
MOST, REPEATS = 40, 6000


@cache
def _sums(source: str) -> Array:
    return SOURCES[source].rvs((MOST, REPEATS), random_state=0).cumsum(axis=0)


@figure(source=Choice("Source", *SOURCES), terms=Slider("Terms", 1, MOST, 3, step=1))
def limit(source: str, terms: int) -> Drawing:
    one = Panel((-4, 4), (0, 1.05), "One draw", aspect=0.9)
    one.band(LINE, 0, SOURCES[source].pdf(LINE + 1e-9), color="blue", fill=0.25, width=2)
    counts = np.histogram(_sums(source)[terms - 1] / np.sqrt(terms), EDGES)[0]
    many = Panel((-4, 4), (0, 0.7), rf"The sum of {terms}, over $\sqrt{{{terms}}}$", aspect=1.6)
    many.bars(EDGES[1:] - 1 / 12, 6 * counts / REPEATS, 0.15, color="green", fill=0.6)
    many.curve(LINE, pr.Gaussian(0, 1).pdf(LINE), width=2.5, legend="the standard bell")
    caption = f"{counts[18:30].sum() / REPEATS:.1%} of the sums lie within 1. The bell has 68.3%."
    if source == "Cauchy":
        caption = "These tails are too heavy to have a variance. The sums spread, and never settle."
    return Drawing(one, many, caption=caption, alert=source == "Cauchy")
