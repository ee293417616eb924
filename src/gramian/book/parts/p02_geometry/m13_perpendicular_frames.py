from functools import cache

import numpy as np

from gramian import linalg
from gramian.book.drawing import (
    Array,
    Camera,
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

A = np.column_stack([[1.8, 0, 0], [1.1, 1.6, 0], [0.8, 1.2, 1.5]])
FRAME = linalg.orthonormalize(A)
COLORS = ("blue", "orange", "green")
# Each move sets the weight of qᵢ in vector j: to 0 for a shadow, and to 1 for the remainder.
MOVES = {
    (0, 0): "Scale the first vector to length 1.",
    (0, 1): "Take from the second vector its shadow on $q_1$.",
    (1, 1): "What is left is perpendicular to $q_1$. Scale it to length 1.",
    (0, 2): "Take from the third vector its shadow on $q_1$.",
    (1, 2): "Take away its shadow on $q_2$ as well.",
    (2, 2): "It now stands straight up from the floor. Scale it to length 1.",
}
METHODS = ("classical", "modified", "householder")
RATIOS = 10.0 ** np.arange(14)


@figure(t=Time(18, start=0.2))
def straighten(t: float) -> Drawing:
    space = Sketch((-0.9, 2.9), (-0.65, 2), camera=Camera(-62, 24))
    x, y = np.mgrid[-0.5:2.1:0.5, -0.5:2.1:0.5]
    space.surface(x, y, 0, color="muted", opacity=0.22)
    space.segments(0, A.T, color="muted", width=1, opacity=0.6)
    space.points(A.T, 5, color="muted")

    weights, now = FRAME.R.copy(), min(int(t / 0.135), len(MOVES))
    back = 1 - phase(t, 0.94, 1)
    for k, (i, j) in enumerate(MOVES):
        share = back * phase(t, 0.135 * k + 0.04, 0.135 * k + 0.125)
        if k == now and i < j:
            tip, shadow = FRAME.Q @ weights[:, j], weights[i, j] * FRAME.Q[:, i]
            space.polygon([0 * tip, shadow, tip, tip - shadow], color="purple", fill=0.1, width=0)
            space.segments([shadow, tip], [tip, tip - shadow], color="purple", width=1.5, dash=True)
            space.segments(0, shadow, color="purple", width=12, opacity=0.3)
        weights[i, j] = between(weights[i, j], i == j, share)
    vectors = (FRAME.Q @ weights).T
    for j, (vector, color) in enumerate(zip(vectors, COLORS, strict=True)):
        name = "q" if weights[j, j] == 1 else "a" if (weights[:, j] == FRAME.R[:, j]).all() else "w"
        space.arrow(vector, label=f"${name}_{j + 1}$", color=color, width=3)
        for i in range(j):
            if weights[i, j] == 0:
                p, q = 0.16 * FRAME.Q.T[[i, j]]
                space.path([p, p + q, q], width=1)

    known = np.where(np.tri(3, k=-1), "0", "?").astype(object)
    for move in list(MOVES)[: now + 1]:
        known[move] = FRAME.R[move]
    notes = Notes(
        *("# Dot products of the arrows", f"${tex(vectors @ vectors.T, 1)}$"),
        *("# The receipts", f"$R = {tex(known, columns=COLORS)}$"),
    )
    caption = [*MOVES.values(), r"An orthonormal frame: $Q^\T Q = I$, and $A = QR$."][now]
    return Drawing(space, notes, caption=caption)


@cache
def frames(power: int) -> list[tuple[Array, float]]:
    """Each method's Q and its loss, for vectors whose singular values span this power of ten."""
    U, V = (linalg.orthonormalize(M).Q for M in np.random.default_rng(0).normal(size=(2, 8, 8)))
    vectors = U * np.geomspace(1, 1 / RATIOS[power], 8) @ V
    found = [linalg.orthonormalize(vectors, method) for method in METHODS]  # type: ignore[arg-type]
    return [(frame.Q, frame.orthogonality_loss) for frame in found]


@figure(power=Slider("Near dependence", 0, len(RATIOS) - 1, 7, step=1))
def rounding(power: int) -> Drawing:
    losses = np.array([[loss for _, loss in frames(k)] for k in range(len(RATIOS))])
    chart = Panel(
        (0.5, 2 * RATIOS[-1]),
        (1e-17, 30),
        "Loss of orthogonality",
        xlabel="Greatest stretch over least",
        log="xy",
    )
    chart.vline(RATIOS[power], color="muted", width=1, dash=True)
    for loss, method, color, at in zip(losses.T, METHODS, COLORS, (5, 10, 10), strict=True):
        chart.curve(RATIOS, loss, color=color, width=2.5)
        chart.points((RATIOS[power], loss[power]), 10, color=color)
        side = (1, -1) if method == "modified" else (-1, 1)
        chart.label((RATIOS[at], loss[at]), method.capitalize(), color, side)

    Q = frames(power)[0][0]
    table = Sketch((-1, 9), (-1, 9), r"The classical method's $Q^\T Q$")
    table.cells(np.eye(8) - np.abs(Q.T @ Q - np.eye(8)), (0, 8, 0, 8), 1, negative="red")
    ticks = np.arange(9)
    table.curve([0, 8], ticks[:, None], color="faint", width=1)
    table.curve(ticks[:, None], [0, 8], color="faint", width=1)
    ruined = bool(losses[power, 0] > 0.1)
    caption = "On paper, all three methods give the same answer, with a loss of zero."
    if ruined:
        caption = "The red cells should be empty: the last classical vectors are not perpendicular."
    return Drawing(chart, table, caption=caption, alert=ruined)
