import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Matrix, Panel, Plane, figure, number
from gramian.book.parts.props import on_circle

CIRCLE = linalg.unit_ball(2, 72)
SNAP = 0.05  # how near a hand must come to an eigenvector


@figure(v=Handle((0.1, 1), (-3, 3), on=on_circle), A=Matrix("$A$", [[1.5, 1], [0.5, 1]], limit=3))
def align(v: Array, A: Array) -> Drawing:
    found = linalg.diagonalize(A)
    real = [each for each in found.eigenspaces if each.value.imag == 0]
    reach = max(2.5, np.linalg.norm(A, 2) + 0.4)

    plane = Plane((-reach, reach), title="The circle, and where it goes")
    plane.segments(CIRCLE, CIRCLE @ A.T, color="muted", width=1, opacity=0.35)
    plane.ellipse((0, 0), A, color="green", fill=0.05, width=1)
    plane.ellipse((0, 0), 1, color="blue", fill=0, width=1.5)
    span, heights = (-1.2 * reach, 1.2 * reach), (-(reach**2) / 2, reach**2)
    chart = Panel(span, heights, r"$\det(A - \lambda I)$", xlabel=r"$\lambda$", aspect=1)
    grid = np.linspace(*span, 81)
    chart.curve(grid, np.polyval(np.poly(A), grid).real, width=2.5)

    caption = "The map knocks $v$ off its line. Bring it onto a dashed line."
    for each, color in zip(real, ("purple", "orange"), strict=False):
        value, line = each.value.real, each.space.orthonormal_basis[:, 0].real
        plane.line((0, 0), line * (each.space.dim == 1), color=color, width=1.5, dash=True)
        plane.label(0.85 * reach * line * np.sign(line[1] or 1), f"${number(value)}$", color)
        chart.points((value, 0), 11, color=color)
        chart.label((value, 0), f"${number(value)}$", color, (1 if color == "purple" else -1, -1))
        if np.linalg.norm(each.space.residual(v)) < SNAP:
            v = on_circle(each.space.project(v).real)
            plane.line((0, 0), v, color=color, width=12, opacity=0.2)
            caption = rf"An eigenvector: $\green{{Av}} = {number(value)}\,\blue{{v}}$."
    plane.angle((0, 0), v, A @ v, 0.45, color="red", width=0, fill=0.3)
    plane.arrow(A @ v, label="$Av$", color="green", width=3)
    plane.arrow(v, label="$v$", color="blue")
    plane.handle("v", v, "blue")

    if not real:
        root = complex(found.values[0])
        pair = rf"{number(root.real)} \pm {number(abs(root.imag))}i"
        caption = f"No line stays put. The parabola misses the axis, and its roots are ${pair}$."
    elif found.defective:
        caption += " The root is double, yet there is only one such line."
    elif len(real) == 1:
        caption += " The root is double, and every direction will do."
    return Drawing(plane, chart, caption=caption, alert=len(real) < 2)
