import numpy as np

from gramian import optimize as opt
from gramian.book.drawing import Array, Drawing, Handle, Panel, Sketch, figure, number

WALLS, REACH = np.arange(1, 7), 1.5
_TURNS = np.radians(150 - 60 * WALLS)
NORMALS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]).round(15)
CORNERS = REACH * (NORMALS + np.roll(NORMALS, 1, axis=0)) / 1.5
EDGES = np.stack([CORNERS, np.roll(CORNERS, -1, axis=0)], 1)
FIELD = opt.Polyhedron(NORMALS, np.full(6, REACH))


@figure(free=Handle((1.7, 2.8), (-3.3, 3.3), (-3, 3), step=0.1))
def forces(free: Array) -> Drawing:
    x = FIELD.project(free)
    kkt = opt.check_kkt(lambda x: (x - free) @ (x - free) / 2, x, within=FIELD, scale=1)
    multipliers, gaps = kkt.multipliers, REACH - NORMALS @ x
    pushing = multipliers > 1e-9

    ground = Sketch((-3.7, 3.7), (-3.3, 3.3), "Forces on the answer")
    ground.ellipse(free, np.linalg.norm(free - x), color="blue", fill=0.07, width=1)
    ground.polygon(CORNERS, color="muted", fill=0.12)
    for ends in (EDGES[:, 0], EDGES[:, 1]):
        ground.segments(ends, ends + 5 * NORMALS, color="muted", width=1, dash=True)
    ground.path(EDGES[kkt.active], color="orange", width=5, legend="active")
    ticks = {float(k): str(k) for k in WALLS}
    sizes = {float(k): str(abs(k)) for k in range(-3, 4)}
    chart = Panel(
        (0.4, 6.6), (-3.7, 3.7), "A push or a gap", xlabel="Wall", aspect=1,
        xticks=ticks, yticks=sizes,
    )  # fmt: skip
    chart.bars(WALLS, multipliers, 0.7, color="orange", legend=r"multiplier $\lambda$")
    chart.bars(WALLS, -gaps, 0.7, color="muted", fill=0.3, legend="gap $-g$")
    for k, push, normal in zip(WALLS, multipliers, NORMALS, strict=True):
        ground.label((REACH + 0.3) * normal, f"${k}$", "muted", "center")
        if push > 1e-9:
            ground.arrow(x - push * normal, x, rf"$\lambda_{k}$", color="orange", width=3)
            chart.label((k, push), f"${number(push)}$", "orange")
    if pushing.any():
        ground.arrow(free, x, r"$-\nabla f$", color="blue", width=3)
    ground.points(x, 13, color="green", legend="the answer")
    ground.handle("free", free, "blue")

    grazing = bool((kkt.active & ~pushing).any())
    caption = (
        "The free minimum is feasible. No wall is touched, and every multiplier is zero.",
        "One wall is active, and its push cancels the pull exactly.",
        "Two walls share the load. The answer stays in the corner while the handle moves.",
    )[pushing.sum()]
    if grazing:
        caption = "A wall is touched but does not push. Its gap and its multiplier are both zero."
    return Drawing(ground, chart, caption=caption, alert=grazing)
