import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Notes, Plane, figure, tex
from gramian.book.parts.props import LETTER_F, drag_pair


def describe(A: Array) -> str:
    kinds, rank = linalg.classify(A), linalg.rank(A)
    cases = {
        "Everything lands on the origin. This map, too, is linear.": rank == 0,
        "The identity: every point stays where it was.": np.allclose(A, np.eye(2)),
        "A projection: the plane falls onto a line, whose points stay put.": np.allclose(A @ A, A),
        "The plane is flattened to a line, and some lines are crushed to points.": rank == 1,
        "A rotation: the letter turns, and keeps its size and shape.": "rotation" in kinds,
        "A reflection: the letter appears in mirror writing.": "reflection" in kinds,
        "A stretch along the axes; a negative entry also flips.": "diagonal" in kinds,
        "A shear: layers slide over each other.": A[0, 0] == A[1, 1] == 1 and not A.all(),
        "The grid lines stay straight, parallel and evenly spaced.": True,
    }
    return next(caption for caption, holds in cases.items() if holds)


@figure(a1=Handle((1.3, 0.4), (-2.5, 2.5), step=0.1), a2=Handle((-0.6, 1), (-2.5, 2.5), step=0.1))
def warp(a1: Array, a2: Array) -> Drawing:
    A = np.column_stack([a1, a2])
    letter = 0.75 * LETTER_F + 0.3

    before, after = Plane((-3, 3), title="Before"), Plane((-3, 3), title="After")
    for plane, M in ((before, np.eye(2)), (after, A)):
        plane.grid(M, reach=20, color="green")
        plane.polygon(letter @ M.T, color="green", fill=0.3)
    before.arrow((1, 0), label="$e_1$", color="blue")
    before.arrow((0, 1), label="$e_2$", color="orange")
    drag_pair(after, ("$Ae_1$", "$Ae_2$"), a1=a1, a2=a2)

    notes = Notes("# The matrix", f"$A = {tex(A, columns=['blue', 'orange'])}$", narrow=True)
    return Drawing(before, after, notes, caption=describe(A), alert=linalg.rank(A) < 2)
