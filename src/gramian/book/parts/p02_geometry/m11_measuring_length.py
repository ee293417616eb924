import numpy as np

from gramian import linalg
from gramian.book.drawing import (
    Array,
    Drawing,
    Handle,
    Panel,
    Plane,
    Points,
    Slider,
    Toggle,
    figure,
    number,
)

POWERS = np.linspace(0.5, 8, 151)


@figure(
    x=Handle((1.5, 1), (-2, 2), step=0.1),
    p=Slider("Power $p$", 0.5, 8, 1.4, step=0.1),
    limit=Toggle(r"Go to $p = \infty$"),
)
def ball(x: Array, p: float, limit: bool) -> Drawing:
    p = np.inf if limit else round(p, 1)
    outline, length = linalg.unit_ball(p), np.linalg.norm(x, p)
    name = rf"\|x\|_{{{number(p)}}}"

    plane = Plane((-2.4, 2.4), title="The unit ball, and a copy through $x$")
    for known in (1, 2, np.inf):
        plane.polygon(linalg.unit_ball(known, 64), color="muted", fill=0, width=1, opacity=0.5)
    plane.polygon(length * outline, color="green", fill=0.05, dash=True)
    plane.polygon(outline, color="blue", fill=0.25, width=2.5)
    if p < 1:
        plane.segments((1, 0), (0, 1), color="red", width=3)
    plane.arrow(x, label="$x$", color="green")
    plane.handle("x", x, "green")

    chart = Panel((0, 8.4), (0, 6), "The length of $x$", xlabel="$p$", aspect=1.05)
    chart.hline(np.abs(x).max(), color="muted", width=1, dash=True, legend="largest entry")
    chart.curve(POWERS, [np.linalg.norm(x, q) for q in POWERS], color="green", width=2.5)
    here = (min(p, 8.25), min(length, 6))
    chart.points(here, 11, color="green")
    chart.label(here, f"${name} = {number(length)}$", "green", (1, 1))

    caption = {
        1: "A diamond. The length is the sum of the sizes of the entries.",
        2: "A disc. This is the only one of these lengths that turning leaves unchanged.",
        np.inf: "A square. Only the largest entry counts.",
    }.get(p, "As $p$ grows the ball swells, so a smaller multiple of it reaches $x$.")
    if p < 1:
        caption = "No norm: the red short cut between two points of the ball leaves the ball."
    elif not x.all():
        caption = "With at most one entry in use, every $p$ gives the same length."
    return Drawing(plane, chart, caption=caption, alert=p < 1)


@figure(y=Points([[1, 0], [2, 0], [2.5, 0], [3.5, 0], [9, 0]], (0, 10), (0, 0), step=0.1))
def summary(y: Array) -> Drawing:
    values, c = y[:, 0], np.linspace(-0.5, 10.5, 111)
    mean, median = values.mean(), float(np.median(values))
    chart = Panel((-0.5, 10.5), (-0.6, 7), xlabel="The summary $c$", ylabel="Loss", aspect=2.6)
    losses = (
        (2, mean, "mean", "blue", "root mean squared error"),
        (1, median, "median", "orange", "mean absolute error"),
    )
    for p, best, name, color, legend in losses:
        errors = values - np.r_[c, best][:, None]
        loss = np.linalg.norm(errors, p, axis=1) / len(values) ** (1 / p)
        chart.curve(c, loss[:-1], color=color, width=2.5, dash=p == 1, legend=legend)
        chart.segments((best, 0), (best, loss[-1]), color=color, width=1)
        chart.points((best, loss[-1]), 10, color=color)
        chart.label((best, loss[-1]), name, color, "above" if p == 2 else (-1, -1))
    chart.handle("y", y, "ink")
    return Drawing(chart, caption=f"The mean is ${number(mean)}$, the median ${number(median)}$.")
