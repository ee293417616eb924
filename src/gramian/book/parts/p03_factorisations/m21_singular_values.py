import numpy as np

from gramian import linalg
from gramian.book.drawing import (
    Array,
    Drawing,
    Matrix,
    Notes,
    Plane,
    Time,
    between,
    figure,
    number,
    phase,
    tex,
)
from gramian.book.parts.props import LETTER_F

COLORS = ("blue", "orange")
LETTER = 0.6 * (LETTER_F - [0.6, 1])


def partly(Q: Array, share: float) -> Array:
    """A share of the way from the identity to an orthogonal Q, flipping as it turns if Q does."""
    flip = np.diag([1, between(1, np.sign(np.linalg.det(Q)), share)])
    return linalg.rotation(share * np.arctan2(Q[1, 0], Q[0, 0])) @ flip


@figure(A=Matrix("$A$", [[1.2, 0], [1.6, 2]], limit=3, step=0.2), t=Time(12))
def circle(A: Array, t: float) -> Drawing:
    U, s, Vt = np.linalg.svd(A)
    # A pair uᵢ, vᵢ may change sign together. Make V the smaller of the two possible turns.
    signs = np.array([1, np.sign(np.linalg.det(Vt))]) * np.copysign(1, Vt[0, 0])
    U, Vt = U * signs, signs[:, None] * Vt
    shares = phase(t, [0.07, 0.35, 0.62], [0.27, 0.55, 0.82]) * (1 - phase(t, 0.94, 1))
    M = partly(U, shares[2]) @ np.diag(between(1, s, shares[1])) @ partly(Vt, shares[0])
    now, rank = int(t > 0.32) + int(t > 0.59), linalg.rank(A)

    reach = 1.1 * max(s[0], 1.5)
    plane = Plane((-1.3 * reach, 1.3 * reach), (-reach, reach))
    plane.ellipse((0, 0), A, color="ink", fill=0, width=1.2, dash=True)
    plane.ellipse((0, 0), M, color="green", fill=0.12, width=2)
    plane.polygon(LETTER @ M.T, color="green", fill=0.3, width=0)
    stage = sum([shares[0] > 0.95, shares[1] > 0.05, shares[2] > 0.5])
    name = ("v_#", "e_#", r"\sigma_# e_#", r"\sigma_# u_#")[stage]
    for i, (v, color) in enumerate(zip(Vt, COLORS, strict=True), 1):
        plane.arrow(M @ v, label=f"${name.replace('#', str(i))}$", color=color, width=3)

    lines = []
    for k, (name, factor) in enumerate({r"V^\T": Vt, r"\Sigma": np.diag(s), "U": U}.items()):
        shade = "green" if k == now else "muted"
        lines += [f"# {('First', 'Then', 'Last')[k]}", rf"$\{shade}{{{name} = {tex(factor)}}}$"]
    motion = "turns" if np.linalg.det(U) > 0 else "flips and turns"
    caption = (
        r"$V^\T$ turns two special directions onto the axes. The circle looks the same.",
        rf"$\Sigma$ stretches one axis by ${number(s[0])}$, and the other by ${number(s[1])}$.",
        f"$U$ {motion} the result into place.",
    )[now]
    if rank < 2:
        caption += f" The rank is {rank}, so the ellipse collapses to a {('point', 'line')[rank]}."
    elif now == 2:
        caption += f" The condition number is ${number(s[0] / max(s[1], 1e-300))}$."
    return Drawing(plane, Notes(*lines), caption=caption, alert=rank < 2)
