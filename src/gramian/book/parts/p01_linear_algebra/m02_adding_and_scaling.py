import numpy as np
from numpy.polynomial import Polynomial

from gramian.book.drawing import Array, Drawing, Handle, Panel, Plane, Slider, figure, number
from gramian.book.parts.props import drag_pair


@figure(
    u=Handle((2.5, -0.5), (-3, 3), step=0.1),
    v=Handle((-0.5, 1.5), (-2, 2), step=0.1),
    c=Slider("Scalar $c$", -2, 2, 1.8, step=0.1),
)
def head_to_tail(u: Array, v: Array, c: float) -> Drawing:
    total = u + c * v
    reach = max(4, np.abs(total).max() + 0.5)

    plane = Plane(title="As arrows")
    plane.polygon([[0, 0], u, total, c * v], color="green", fill=0.07, width=0)
    plane.path([[0, 0], c * v, total], color="muted", width=1, dash=True)
    plane.arrow(total, u, color="orange", opacity=0.55)
    plane.label(u + c * v / 2, "$cv$", "orange", "right")
    plane.arrow(total, label="$u + cv$", color="green", width=3)
    drag_pair(plane, ("$u$", "$v$"), u=u, v=v)

    graph = Panel((-1, 1), (-reach, reach), "As polynomials $x_1 t + x_2 t^2$", aspect=1)
    t = np.linspace(-1, 1, 61)
    for x, color, name in ((u, "blue", "$u$"), (c * v, "orange", "$cv$"), (total, "green", "sum")):
        graph.curve(t, Polynomial([0, *x])(t), color=color, width=2.5, legend=name)

    if np.allclose(total, 0):
        return Drawing(plane, graph, caption="The two cancel, leaving the zero vector.", alert=True)
    if not (c * v).any():
        return Drawing(plane, graph, caption="Here $cv = 0$, so the sum is just $u$.", alert=True)
    U, V, sum_ = (f"({number(a)}, {number(b)})" for a, b in (u, v, total))
    scalar = f"{'-' if c < 0 else '+'}{number(abs(c))}"
    return Drawing(plane, graph, caption=rf"$\blue{{{U}}}{scalar}\orange{{{V}}}=\green{{{sum_}}}$")
