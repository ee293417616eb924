import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Panel, Plane, figure, number, tex
from gramian.book.parts.props import LETTER_F, drag_pair

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@figure(a1=Handle((2, 0.5), (-2, 2), step=0.25), a2=Handle((-0.75, 1.5), (-2, 2), step=0.25))
def area(a1: Array, a2: Array) -> Drawing:
    A = np.column_stack([a1, a2])
    det, trace = float(linalg.eliminate(A).determinant), np.trace(A)
    color = "green" if det > 0 else "red"

    plane = Plane((-3.5, 3.5), (-3, 3.2), "The unit square, and its image")
    plane.grid(A, reach=20, color=color, opacity=0.18)
    plane.polygon(SQUARE, color="muted", fill=0.08, width=1, dash=True)
    plane.polygon(SQUARE @ A.T, color=color, fill=0.2, width=1.5 if det else 6)
    plane.polygon((0.3 * LETTER_F + [0.3, 0.2]) @ A.T, color=color, fill=0.55, width=0)
    drag_pair(plane, ("$a_1$", "$a_2$"), a1=a1, a2=a2)
    plane.label(np.clip(a1 + a2, -2.9, 3.1), f"area ${number(det)}$", color, a1 + a2)

    t = np.linspace(-0.6, 0.6, 61)
    chart = Panel((-0.6, 0.6), (-1.5, 4), "Area under $I + tA$", xlabel="$t$", aspect=0.95)
    chart.line((0, 1), (1, trace), color="purple", dash=True, legend=f"slope ${number(trace)}$")
    areas = np.linalg.det(np.eye(2) + t[:, None, None] * A)
    chart.curve(t, areas, color="green", width=2.5, legend=r"$\det(I + tA)$")
    chart.points((0, 1), 9)

    caption = f"${tex(A, columns=['blue', 'orange'])}$ has determinant ${number(det)}$"
    caption += f" and trace ${number(trace)}$."
    if det < 0:
        caption += " The plane is turned over."
    elif det == 0:
        caption += " The square is flat, so there is no inverse."
    return Drawing(plane, chart, caption=caption, alert=det == 0)
