import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Notes, Plane, figure, number
from gramian.book.parts.props import drag_pair

WEIGHTS = np.mgrid[-6:6.1:0.5, -6:6.1:0.5].reshape(2, -1).T


@figure(u=Handle((2, 0.5), step=0.25), v=Handle((-1, 1.25), step=0.25), b=Handle((1, 3), step=0.25))
def reach(u: Array, v: Array, b: Array) -> Drawing:
    span = linalg.Subspace.span(u, v)

    plane = Plane((-5.5, 5.5), (-4, 4))
    if span.dim == 2:
        plane.band([-6, 6], -4, 4, color="green", fill=0.07)
    elif span.dim == 1:
        plane.line((0, 0), span.basis[:, 0], color="green", width=12, opacity=0.2)
    plane.points(WEIGHTS @ [u, v], 4.5, color="green", opacity=0.6)
    drag_pair(plane, ("$u$", "$v$"), u=u, v=v)
    plane.points(b, 8, color="purple")
    plane.handle("b", b, "purple", "$b$")

    def recipe(weights: Array) -> str:
        sign = "-" if weights[1] < 0 else "+"
        return rf"{number(weights[0])}\,\blue{{u}} {sign} {number(abs(weights[1]))}\,\orange{{v}}"

    target, spare = "Out of reach", "None: they are independent"
    if b in span:
        target = rf"$\purple{{b}} = {recipe(linalg.least_squares(np.c_[u, v], b).x)}$"
    if not span.independent:
        spare = f"${recipe(span.dependencies[:, 0])} = 0$"
    shape = ("A point", "A line", "The whole plane")[span.dim]
    notes = Notes("# Span", shape, "# Target", target, "# Way back to zero", spare)
    caption = (
        "Both vectors are zero. No weights can take you away from the origin.",
        "The plane has collapsed. One vector adds nothing, and every combination is on one line.",
        "Two different directions: every point of the plane is some combination of them.",
    )[span.dim]
    return Drawing(plane, notes, caption=caption, alert=span.dim < 2)
