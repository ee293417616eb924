import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Notes, Plane, figure, number, tex
from gramian.book.parts.props import drag_pair

X, BLUR = np.array([-0.6, -0.6]), 0.4


@figure(a1=Handle((2, 0.5), (-2.5, 2.5), step=0.25), a2=Handle((0.75, 1), (-2.5, 2.5), step=0.25))
def undo(a1: Array, a2: Array) -> Drawing:
    A = np.column_stack([a1, a2])
    y, rank = A @ X, linalg.rank(A)
    _, stretches, directions = np.linalg.svd(A)

    forward = Plane((-3, 3), title="The grid under $A$")
    forward.grid(A, reach=24, color="green")
    forward.ellipse(y, BLUR, color="purple", fill=0.3)
    forward.label(y - [BLUR, 0], "$y$", "purple", "left")
    drag_pair(forward, ("$a_1$", "$a_2$"), a1=a1, a2=a2)

    back = Plane((-3, 3), title="The grid under $A^{-1}$")
    # Along a lost direction the ellipse has no end, and so runs far out of view.
    back.ellipse(X, BLUR * directions.T / np.maximum(stretches, 1e-3), color="purple", fill=0.3)
    if rank == 2:
        inverse = np.linalg.inv(A)
        back.grid(inverse, reach=16, color="purple")
        back.label(X - BLUR, "$A^{-1}y$", "purple", (-1, -1))
        result = f"${tex(inverse)}$"
        caption = f"Going back multiplies an error in $y$ by up to ${number(1 / stretches[1])}$."
    else:
        back.label((0, 2.4), "No way back", "red", "center", boxed=True)
        result = "None"
        caption = "The columns are dependent. Different inputs now share an output: no inverse."

    sizes = f"${number(stretches[0])}$ and ${number(stretches[1])}$"
    notes = Notes("# Rank", str(rank), "# Singular values", sizes, "# Inverse", result, narrow=True)
    return Drawing(forward, back, notes, caption=caption, alert=rank < 2)
