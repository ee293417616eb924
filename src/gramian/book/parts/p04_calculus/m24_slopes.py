from collections.abc import Callable

import numpy as np

from gramian import autodiff as ad
from gramian.book.drawing import Array, Choice, Drawing, Handle, Panel, Slider, figure, number

FUNCTIONS: dict[str, Callable] = {
    "wave": lambda x: 1.5 * np.sin(x) + 1,
    "exponential": lambda x: np.exp(x / 2) - 1,
    "kink": np.abs,
}
X = np.linspace(-4.5, 4.5, 181)


@figure(
    point=Handle((0.5, 1.7), (-2.5, 2.5), (-1.5, 3.5), step=0.1),
    name=Choice("Function", *FUNCTIONS),
    h=Slider("Step $h$", -2, 2, 1.8, step=0.05),
)
def secant(point: Array, name: str, h: float) -> Drawing:
    f, x, h = FUNCTIONS[name], point[0], round(h, 2)
    y, slope = ad.value_and_grad(f)(x)
    corner = name == "kink" and x == 0

    graph = Panel((-4.5, 4.5), (-1.5, 4), "The graph", xlabel="$x$", aspect=1.55)
    graph.curve(X, f(X), color="blue", width=3)
    if not corner:
        graph.line((x, y), (1, slope), color="green", dash=True, legend="tangent")
    graph.handle("point", (x, y), "blue")

    chart = Panel((-2.1, 2.1), (-2.2, 3.2), "The secant's slope", xlabel="$h$", aspect=0.95)
    steps = np.outer([-1, 1], np.linspace(0.001, 2.1, 60))
    chart.curve(steps, (f(x + steps) - y) / steps, color="orange")
    holes = [(0, -1), (0, 1)] if corner else [(0, slope)]
    chart.points(holes, 11, color="paper")
    chart.points(holes, 11, "ring", color="green", width=2.5)
    if not corner:
        chart.label((0, slope), f"$f'(x) = {number(slope)}$", "green", (1, 1))

    caption = f"At $h = 0$ the quotient is $0/0$. Only its limit, ${number(slope)}$, is left."
    if h:
        far = f(x + h)
        graph.polygon([(x, y), (x + h, y), (x + h, far)], color="orange", fill=0.15, width=1)
        graph.line((x, y), (h, far - y), color="orange", legend="secant")
        graph.points((x + h, far), 10, color="orange")
        graph.label((x + h / 2, y), "$h$", "orange", "below" if far > y else "above")
        chart.points((h, (far - y) / h), 10, color="orange")
        quotient = number((far - y) / h)
        caption = f"The secant has the slope ${quotient}$, and the tangent ${number(slope)}$."
    if corner:
        caption = "The two sides never agree, however small $h$ is. There is no derivative here."
    return Drawing(graph, chart, caption=caption, alert=corner or not h)


def errors(h: Array) -> Array:
    """Of the plain quotient and of the centred one."""
    quotients = [(np.sin(1 + h) - np.sin(1)) / h, (np.sin(1 + h) - np.sin(1 - h)) / (2 * h)]
    return np.abs(np.subtract(quotients, ad.grad(np.sin)(1.0)))


@figure(k=Slider("$h = 10^k$, for $k$", -17, 0, -4, step=0.1))
def tiny_steps(k: float) -> Drawing:
    h = 10.0**k
    ticks = {10.0**j: f"$10^{{{j}}}$" for j in range(-16, 1, 4)}
    chart = Panel(
        (1e-17, 1), (1e-13, 10), xlabel="$h$", ylabel="Error", log="xy", aspect=2, xticks=ticks
    )
    steps, here = np.geomspace(1e-17, 1, 201), errors(np.array(h))
    chart.vline(h, color="muted", width=1, dash=True)
    for curve, error, color in zip(errors(steps), here, ("orange", "purple"), strict=True):
        chart.curve(steps, curve, color=color)
        chart.points((h, error), 10, color=color)
    chart.label((1e-5, 1e-5), "plain", "orange", (-1, 1))
    chart.label((1e-3, 1e-7), "centred", "purple", (1, -1))
    chart.label((1e-13, 2), "rounding", "muted", "center")
    chart.label((1e-2, 2), "bending", "muted", "center")

    caption = f"The plain quotient is off by ${number(here[0], -1)}$"
    caption += f" and the centred one by ${number(here[1], -1)}$."
    if lost := 1 + h == 1:
        caption = "The computer can no longer tell $1 + h$ from 1, so the plain quotient is 0."
    return Drawing(chart, caption=caption, alert=lost)
