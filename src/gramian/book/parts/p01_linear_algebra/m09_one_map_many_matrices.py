import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Notes, Sketch, figure, tex
from gramian.book.parts.props import drag_pair

A = np.array([[1.25, 0.75], [0.75, 1.25]])
COLORS = ("blue", "orange")


@figure(p1=Handle((1.5, 0), (-2, 2), step=0.25), p2=Handle((-0.5, 1.5), (-2, 2), step=0.25))
def same_map(p1: Array, p2: Array) -> Drawing:
    P = np.column_stack([p1, p2])
    is_basis = linalg.rank(P) == 2

    paper = Sketch((-4.2, 4.2), (-3, 3))
    paper.grid(P, reach=30, color="muted", opacity=0.3)
    paper.ellipse((0, 0), 1.5, color="green", fill=0, width=1.5, dash=True)
    paper.ellipse((0, 0), 1.5 * A, color="green")
    result, caption = "None", "These two are no basis, so $P$ has no inverse to translate with."
    if is_basis:
        B = linalg.change_basis(A, P)
        for j, color in enumerate(COLORS):
            image = A @ P[:, j]
            paper.path([(0, 0), B[0, j] * p1, image], color=color, width=1.2, dash=True)
            paper.arrow(image, label=f"$Ap_{j + 1}$", color=color, opacity=0.5)
        result = f"$P^{{-1}}AP = {tex(B, columns=COLORS)}$"
        caption = "Each column gives the coordinates of a pale arrow on your grid."
        if np.allclose([B[0, 1], B[1, 0]], 0):
            caption = "Diagonal! In this basis the map only doubles one axis and halves the other."
    drag_pair(paper, ("$p_1$", "$p_2$"), p1=p1, p2=p2)

    notes = Notes("# In the standard basis", f"$A = {tex(A)}$", "# In your basis", result)
    return Drawing(paper, notes, caption=caption, alert=not is_basis)
