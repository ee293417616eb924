import numpy as np

from gramian import linalg
from gramian.book.drawing import (
    Choice,
    Drawing,
    Notes,
    Panel,
    Sketch,
    Slider,
    Time,
    between,
    figure,
    phase,
    tex,
)
from gramian.book.parts.props import LETTER_F

MAPS = {
    "slanted": np.array([[1.25, 0.75], [0.25, 0.75]]),
    "symmetric": np.array([[1.3, 0.4], [0.4, 0.7]]),
    "shear": np.array([[1.0, 1], [0, 1]]),
}
FOUND = {name: linalg.diagonalize(A) for name, A in MAPS.items()}
COLORS = ("blue", "orange")
LETTER = 0.6 * LETTER_F + 0.25
STEPS = (
    "$P^{-1}$ brings the two eigenvectors onto the axes.",
    "$D$ stretches each axis by its own eigenvalue.",
    "$P$ carries the axes back, and the letter lands where $A$ would put it.",
)


@figure(kind=Choice("The map", *MAPS), t=Time(12))
def three_steps(kind: str, t: float) -> Drawing:
    A, found, identity = MAPS[kind], FOUND[kind], np.eye(2)
    shares = phase(t, [0.07, 0.35, 0.62], [0.27, 0.55, 0.82]) * (1 - phase(t, 0.94, 1))
    plane = Sketch((-1.8, 3.2), (-1.3, 2.2))
    plane.segments([(-2, 0), (0, -2)], [(4, 0), (0, 3)], color="muted", width=1)
    plane.polygon(LETTER @ A.T, color="ink", fill=0, width=1.2, dash=True)

    if found.defective:
        M = between(identity, A, shares.mean())
        plane.grid(M, step=0.5, color="purple", opacity=0.15)
        plane.line((0, 0), (1, 0), color="blue")
        plane.arrow((1, 0), label="$p_1$", color="blue", width=3)
        lines = ["# No such steps", "The eigenvalue 1 is double, but keeps only one line."]
        caption = "Defective: one eigenvector is no basis, so there is no $P$."
    else:
        # Signs are free. These keep the animation from passing through a flat grid.
        P, D = found.P * np.sign(found.P.diagonal()), found.D
        slant = shares[0] - shares[2]
        basis = between(P, identity, slant)
        if found.orthogonal:
            basis = linalg.orthonormalize(basis).Q
        arrows = basis @ between(identity, D, shares[1])
        M = arrows @ np.linalg.inv(P)
        plane.grid(arrows, step=0.5, color="purple", opacity=0.15)
        for j, color in enumerate(COLORS):
            plane.line((0, 0), arrows[:, j], color=color, width=1.2)
            plane.arrow(arrows[:, j], color=color, width=3)
            plane.label(-basis[:, j], f"line of $p_{j + 1}$", color, ((1, -1), (1, 1))[j])
        now = int(t > 0.32) + int(t > 0.59)
        factors = {"P^{-1}": np.linalg.inv(P), "D": D, "P": P}
        lines = []
        for k, (name, factor) in enumerate(factors.items()):
            shade = "green" if k == now else "muted"
            lines += [f"# Step {k + 1}", rf"$\{shade}{{{name} = {tex(factor)}}}$"]
        caption = STEPS[now]
    plane.polygon(LETTER @ M.T, color="green", fill=0.35)
    return Drawing(plane, Notes(*lines), caption=caption, alert=found.defective)


PAGES = "ABCDEF"
PLACES = np.array([[-3, 1.3], [-3, -1.3], [-0.9, 0], [1, 1.4], [3.1, 0.9], [2.3, -1.4]])
LINKS = np.array([[page in out for page in PAGES] for out in ("BC", "C", "ABD", "CE", "F", "E")])


@figure(d=Slider("Chance $d$", 0, 1, 0.7, step=0.01))
def surfer(d: float) -> Drawing:
    T = d * LINKS / LINKS.sum(axis=1, keepdims=True) + (1 - d) / len(PAGES)
    shares = linalg.stationary_distribution(T).probabilities
    radii = np.maximum(1.3 * np.sqrt(shares), 0.2)

    web = Sketch((-4, 4.2), (-2.5, 2.4))
    source, target = np.nonzero(LINKS)
    along = PLACES[target] - PLACES[source]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    aside = 0.09 * LINKS[target, source, None] * along[:, ::-1] * [1, -1]
    tails = PLACES[source] + (radii[source, None] + 0.05) * along + aside
    tips = PLACES[target] - (radii[target, None] + 0.05) * along + aside
    web.arrow(tips, tails, color="muted", width=1.5)
    ticks: dict[float, str] = dict(enumerate(PAGES, 1))
    chart = Panel((0.4, 6.6), (0, 0.55), "Share of time", aspect=1, xticks=ticks)
    for i, page in enumerate(PAGES):
        color = "orange" if page in "EF" else "blue"
        web.ellipse(PLACES[i], radii[i], color=color, fill=0.25 * (shares[i] > 0))
        web.label(PLACES[i], page, "ink", "center")
        chart.bars(i + 1, shares[i], 0.7, color=color)

    caption = f"E and F link only to each other, and hold {shares[4:].sum():.0%} of the time."
    if d == 1:
        caption = "With no jumps, E and F are a trap. All the other pages count for nothing."
    elif d == 0:
        caption = "With nothing but jumps, the links are ignored and all pages are equal."
    return Drawing(web, chart, caption=caption, alert=d in (0, 1))
