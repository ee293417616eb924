import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Panel, Plane, figure, number


@figure(b=Handle((1.2, 2.1), (-3, 3), step=0.1), a=Handle((3, 1), (-3, 3), step=0.1))
def foot(b: Array, a: Array) -> Drawing:
    line = linalg.Subspace.span(a)
    p, r = line.project(b), line.residual(b)
    miss = float(np.linalg.norm(r))

    plane = Plane((-3.8, 4), (-3.4, 4.4), "The foot of the perpendicular")
    plane.ellipse(b, miss, color="red", fill=0.05, width=1, dash=True)
    plane.line((0, 0), a, color="blue", width=1.5, opacity=0.6)
    plane.polygon([(0, 0), p, b], color="muted", fill=0.06, width=1)
    plane.segments((0, 0), p, color="green", width=8, opacity=0.35)
    plane.arrow(a, color="blue")
    plane.handle("a", a, "blue")
    plane.handle("b", b, "ink", "$b$")
    plane.label(a, "$a$", "blue", -r if miss > 1e-9 else "below")
    if miss > 1e-9:
        plane.arrow(b, p, color="red")
        plane.label(p + r / 2, "$r$", "red", "right")
        if a.any():
            along, up = 0.3 * a / np.linalg.norm(a), 0.3 * r / miss
            plane.path(p + np.array([along, along + up, up]), width=1)
    plane.points(p, 11, color="green")
    plane.label(p, "$p$", "green", -r if miss > 1e-9 else "below")

    best = linalg.least_squares(a[:, None], b).x[0]
    reach = max(2, 1.3 * abs(best))
    c = np.linspace(-reach, reach, 121)
    chart = Panel((-reach, reach), (0, 20), r"Squared distance from $b$ to $ca$", aspect=1)
    chart.curve(c, ((b - c[:, None] * a) ** 2).sum(axis=1), color="blue", width=2.5)
    chart.segments((best, 0), (best, miss**2), color="red", width=3)
    chart.points((best, miss**2), 11, color="green")
    chart.label((best, miss**2), f"$c = {number(best)}$", "green", (1, -1))

    parts = rf"\green{{{number(p @ p)}}} + \red{{{number(r @ r)}}}"
    caption = rf"The squared length of $b$ splits in two: ${number(b @ b)} = {parts}$."
    if not a.any():
        caption = "The line has shrunk to the origin. Every $c$ gives that same point."
    elif b in line:
        caption = "The point is on the line already. It is its own projection, with no residual."
    elif np.allclose(p, 0):
        caption = "The point is orthogonal to the line. It casts no shadow, and is all residual."
    return Drawing(plane, chart, caption=caption, alert=np.allclose(p, 0) or b in line)
