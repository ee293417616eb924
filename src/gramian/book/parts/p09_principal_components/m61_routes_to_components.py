import numpy as np

from gramian import KernelPCA, linalg
from gramian.book.drawing import (
    Drawing,
    Panel,
    Sketch,
    Slider,
    Time,
    between,
    figure,
    number,
    phase,
)
from gramian.book.parts.p09_principal_components.clouds import heading

STEPS, TOP = 8, 1.6
AXES = linalg.rotation(np.radians(20))
OTHERS = np.array([heading(d) for d in range(5, 360, 10)]) @ AXES.T


@figure(
    t=Time(12),
    ratio=Slider(r"$\lambda_2 / \lambda_1$", 0.1, 1, 0.5, step=0.05),
    start=Slider("Start angle", 5, 90, 80, step=5),
)
def power(t: float, ratio: float, start: int) -> Drawing:
    S, first = AXES * [TOP, TOP * ratio] @ AXES.T, AXES @ heading(start)
    runs = (linalg.power_iteration(S, first, max_iter=k + 1) for k in range(STEPS + 1))
    iterates = np.array([run.vector for run in runs])
    step, within = divmod(min(t * (STEPS + 1), STEPS), 1)
    k = int(step)

    now = np.vstack([iterates[k], OTHERS @ np.linalg.matrix_power(S, k)])
    now /= np.linalg.norm(now, axis=1, keepdims=True)
    now = between(now, now @ S, phase(within, 0.05, 0.5))
    now = between(now, now / np.linalg.norm(now, axis=1, keepdims=True), phase(within, 0.55, 0.95))

    disc = Sketch((-1.8, 1.8), (-1.65, 1.65), "Stretch, then reset the length")
    disc.ellipse((0, 0), S, color="green", fill=0.06, width=0)
    disc.ellipse((0, 0), 1, color="muted", fill=0, width=1)
    disc.line((0, 0), AXES[:, 0], color="green", dash=True, legend="first component")
    disc.segments((0, 0), iterates[: k + 1], color="blue", width=1, opacity=0.4)
    disc.points(now[1:], 6, color="orange")
    disc.arrow(now[0], label="$v$", color="blue", width=3)

    along, across = np.abs(iterates @ AXES).T
    angles = np.degrees(np.arctan2(across, along))
    trail = np.column_stack([np.arange(STEPS + 1), angles])
    chart = Panel((-0.3, STEPS + 0.3), (0.01, 150), "Degrees to go", xlabel="Step", log="y")
    chart.path(trail, color="muted", width=1, dash=True)
    chart.path(trail[: k + 1], color="blue", width=2.5)
    chart.points(trail[: k + 1], 9, color="blue")

    caption = f"Step {k}: ${number(angles[k])}$ degrees to go. "
    caption += f"Each step multiplies the tangent of that angle by ${number(ratio)}$."
    if ratio == 1:
        caption = "The eigenvalues tie. Nothing turns, since every direction is already widest."
    elif start == 90:
        caption = "This start has no part along the first axis to amplify, and stays on the "
        caption += "second. A random start avoids that."
    return Drawing(disc, chart, caption=caption, alert=ratio == 1 or start == 90)


RNG = np.random.default_rng(0)
RING = np.array([heading(d) for d in range(0, 360, 9)])
RINGS = np.vstack([0.7 * RING, 2.4 * RING]) + RNG.normal(0, 0.1, (80, 2))


@figure(gamma=Slider(r"Sharpness $\gamma$", 0.01, 10, 0.5, log=True))
def rings(gamma: float) -> Drawing:
    model = KernelPCA(2, kernel="rbf", gamma=gamma).fit(RINGS)
    scores = model.transform(RINGS)
    # An axis has no sign of its own; fix one, so that the picture does not flicker.
    signs = np.where(scores[:40].sum(axis=0) + 20 * scores[5] < 0, -1, 1)
    scores = scores * signs
    reach = 1.15 * np.abs(scores).max()

    data = Sketch((-3.6, 3.6), (-3, 3), "The data")
    field = signs[0] * model.transform(data.lattice(45))[:, 0]
    data.heatmap(field, color="green", negative="purple", opacity=0.4)
    data.contours(field, np.linspace(field.min(), field.max(), 9)[1:-1], opacity=0.6)
    chart = Panel((-reach, reach), (-reach, reach), "The scores", xlabel="First", ylabel="Second")
    for panel, P in ((data, RINGS), (chart, scores)):
        panel.points(P[:40], 7, color="blue")
        panel.points(P[40:], 7, "square", color="orange")

    inner, outer = scores[:40, 0], scores[40:, 0]
    apart = inner.min() > outer.max() or inner.max() < outer.min()
    caption = "The first score alone tells the inner ring from the outer."
    if not apart and gamma < 1:
        caption = "So wide a kernel sees mostly position, and the first score mixes the rings."
    elif not apart:
        caption = "The kernel is too narrow to span a ring, and the components pick out patches."
    return Drawing(data, chart, caption=caption, alert=not apart)
