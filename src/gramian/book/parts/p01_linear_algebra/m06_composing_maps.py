import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Choice, Drawing, Plane, Time, figure, phase, tex
from gramian.book.parts.props import LETTER_F

# Each map as it stands a share s of the way from the identity.
MAPS = {
    "shear": lambda s: np.array([[1, s], [0, 1]]),
    "stretch": lambda s: np.diag([1 + 0.6 * s, 1 - 0.4 * s]),
    "zoom": lambda s: (1 + 0.5 * s) * np.eye(2),
    "turn": lambda s: linalg.rotation(s * np.pi / 2),
}


def scene(title: str, M: Array, halfway: Array, color: str) -> Plane:
    plane = Plane((-4, 3.5), (-1.5, 4), title)
    plane.grid(M, color=color)
    for earlier in (np.eye(2), halfway):
        plane.polygon(LETTER_F @ earlier.T, color="muted", fill=0.05, width=1, dash=True)
    plane.polygon(LETTER_F @ M.T, color=color, fill=0.4, width=2)
    plane.label((3.5, -1.5), f"${tex(M, 1)}$", color, (-1, 1))
    return plane


@figure(kind=Choice("$A$ is a quarter turn, and $B$ is a", *MAPS), t=Time(9, start=0.7))
def two_orders(kind: str, t: float) -> Drawing:
    A, B = MAPS["turn"], MAPS[kind]
    kept = 1 - phase(t, 0.9, 1)
    first, second = kept * phase(t, 0.05, 0.3), kept * phase(t, 0.38, 0.63)

    left = scene("$AB$: first $B$, then $A$", A(second) @ B(first), B(first), "blue")
    right = scene("$BA$: first $A$, then $B$", B(second) @ A(first), A(first), "orange")

    commutator = A(1) @ B(1) - B(1) @ A(1)
    if t < 0.34:
        caption = "The matrix written on the right acts first."
    elif t < 0.63:
        caption = "The other matrix acts on whatever the first one left."
    elif np.allclose(commutator, 0):
        caption = "Both orders end in the same place: these two maps commute."
    else:
        caption = r"The same two moves, and two different endings: $AB \neq BA$."
    return Drawing(left, right, caption=caption)
