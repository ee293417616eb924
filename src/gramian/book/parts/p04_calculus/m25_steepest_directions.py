import numpy as np

from gramian import autodiff as ad
from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Panel, Plane, figure, number
from gramian.book.parts.p04_calculus.landscape import chart, height
from gramian.book.parts.props import on_circle


@figure(x=Handle((0.2, -0.4), (-1.5, 1.5), step=0.05), u=Handle((0, 1), (-2, 2), on=on_circle))
def hillside(x: Array, u: Array) -> Drawing:
    value, gradient = ad.value_and_grad(height)(x)
    slope, steepest = gradient @ u, np.linalg.norm(gradient)

    ground = chart("The map")
    ground.line(x, u, color="ink", width=1, dash=True)
    ground.arrow(x + 0.7 * u, x, "$u$", color="orange")
    ground.arrow(x + 0.7 * gradient, x, r"$\nabla f$" * bool(steepest), color="green", width=3)
    ground.handle("x", x, "ink")

    compass = Plane((-1.6, 1.6), title="The compass")
    shadow = linalg.Subspace.span(u).project(gradient)
    compass.ellipse((0, 0), 1, color="muted", fill=0, width=1)
    compass.ellipse(gradient / 2, steepest / 2, color="green", fill=0.07, width=1)
    compass.line((0, 0), u, color="ink", width=1, dash=True)
    compass.segments((0, 0), shadow, color="purple", width=10, opacity=0.45, legend="slope")
    compass.segments(gradient, shadow, color="purple", width=1.2)
    compass.arrow(gradient, label=r"$\nabla f$", color="green", width=3)
    compass.arrow(u, label="$u$", color="orange")
    compass.handle("u", u, "orange")

    t = np.linspace(-1.5, 1.5, 61)
    walk = Panel((-1.5, 1.5), (-1.7, 1.7), "The height along $u$", aspect=1)
    walk.curve(t, height(x[:, None] + u[:, None] * t), width=2.5)
    walk.segments((-0.7, value - 0.7 * slope), (0.7, value + 0.7 * slope), color="purple", width=3)
    walk.points((0, value), 10)

    caption = f"The slope along $u$ is ${number(slope)}$, and the steepest is ${number(steepest)}$."
    if not steepest:
        kind = {2: "a summit", 0: "a saddle", -2: "the bottom of a hollow"}[round(x.sum())]
        caption = f"A critical point: the slope is zero in every direction. This one is {kind}."
    elif abs(slope) < 0.05 * steepest:
        caption += " You are walking along a contour."
    return Drawing(ground, compass, walk, caption=caption, alert=not steepest)
