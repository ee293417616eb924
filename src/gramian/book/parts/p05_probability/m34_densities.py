import numpy as np
from scipy import stats

from gramian.book.drawing import Array, Choice, Drawing, Handle, Panel, Slider, figure, number

FAMILIES = {
    "Normal": lambda w: stats.norm(1, w / 2),
    "Uniform": lambda w: stats.uniform(1 - w, 2 * w),
    "Exponential": lambda w: stats.expon(scale=w),
    "Gamma": lambda w: stats.gamma(2 / w**2, scale=w**2 / 2),
    "Beta": lambda w: stats.beta(1.5 / w, 2.5 / w),
}
VIEW = (-0.6, 2.6)


@figure(
    a=Handle((0.6, 0), (-0.5, 2.5), (0, 0), step=0.05),
    b=Handle((1.2, 0), (-0.5, 2.5), (0, 0), step=0.05),
    family=Choice("Shape", *FAMILIES),
    width=Slider("Width", 0.3, 1.2, 0.7, step=0.02),
)
def area(a: Array, b: Array, family: str, width: float) -> Drawing:
    shape, x = FAMILIES[family](width), np.linspace(*VIEW, 401)
    low, high = sorted([a[0], b[0]])
    inside, heights = np.linspace(low, high, 240), shape.pdf(x)
    top = max(1.5, 1.08 * heights.max())

    density = Panel(VIEW, (-0.06 * top, top), "Density $p(x)$")
    density.band(inside, 0, shape.pdf(inside), color="green", fill=0.35)
    density.curve(x, heights, width=2.5)
    total = Panel(VIEW, (-0.06, 1.05), "Area so far, $F(x)$")
    total.curve(x, shape.cdf(x), width=2.5)
    for name, end, color in (("a", a, "blue"), ("b", b, "orange")):
        level = shape.cdf(end[0])
        density.segments(end, (end[0], shape.pdf(end[0])), color=color)
        density.handle(name, end, color, f"${name}$")
        total.path([end, (end[0], level), (-0.45, level)], color=color, dash=True, width=1.5)
        total.points((end[0], level), 9, color=color)
    below, above = shape.cdf([low, high]).round(3)
    total.bars(-0.45, above - below, 0.1, below, color="green")
    total.label((-0.4, (below + above) / 2), f"${number(above - below, 3)}$", "green", "right")

    caption = (
        f"The chance of falling between ${number(low)}$ and ${number(high)}$ is "
        f"${number(above, 3)} - {number(below, 3)} = {number(above - below, 3)}$."
    )
    if low == high:
        caption = f"One point has no area, though the density there is ${number(shape.pdf(low))}$."
    return Drawing(density, total, caption=caption, alert=low == high)
