import numpy as np

from gramian import autodiff as ad
from gramian import optimize as opt
from gramian.book.drawing import Array, Drawing, Panel, Sketch, Slider, figure, number

ROWS, STEPS, LONGEST = 32, 40, 0.4
_RNG = np.random.default_rng(1)
# Each row has a bowl of its own, and their centres average to the origin.
CENTRES = _RNG.normal(size=(ROWS, 2)) * [2, 0.35]
CENTRES -= CENTRES.mean(axis=0)
DRAWS = np.array([_RNG.permutation(ROWS) for _ in range(STEPS)])


@figure(
    step=Slider(r"Step $\alpha$", 0.01, LONGEST, 0.17, step=0.005),
    kappa=Slider(r"Conditioning $\kappa$", 1, 20, 10, step=1),
    batch=Slider("Batch", 1, ROWS, ROWS, step=1),
)
def descend(step: float, kappa: int, batch: int) -> Drawing:
    curvatures = np.array([1, kappa])
    bowl, method = opt.classify_hessian(np.diag(curvatures)), opt.GradientDescent(step)
    slope = ad.grad(lambda x, rows: np.mean((x - CENTRES[rows]) ** 2 @ (curvatures / 2)))
    path: list[Array] = [np.array([-3.4, 1])]
    for k, rows in enumerate(DRAWS[:, :batch]):
        path.append(method.move(path[-1], slope(path[-1], rows), k, {}))

    ground = Sketch((-3.9, 1.5), (-1.9, 1.9), "Forty steps")
    heights = np.sqrt(ground.lattice(60) ** 2 @ curvatures)
    ground.heatmap(heights, 9, "muted", opacity=0.35)
    ground.contours(heights, np.arange(0.5, 9, 0.8), opacity=0.4)
    near = np.array([x for x in path if abs(x[1]) < 200])
    ground.path(near, color="green")
    ground.points(near, 6, color="green")
    ground.points((0, 0), 10, "cross", width=2)
    ground.label(path[0], "start", "green")

    chart = Panel((0, LONGEST), (0, 1.5), "Error kept by a step", xlabel=r"$\alpha$", aspect=1)
    steps = np.linspace(0, LONGEST, 161)
    chart.band([0, LONGEST], 1, 1.5, color="red", fill=0.1)
    chart.label((0, 1.4), "diverges", "red", "right")
    chart.vline(step, color="green", width=1.5)
    for curvature, color, name in ((1, "blue", "along"), (kappa, "orange", "across")):
        factors = np.abs(1 - steps * curvature)
        chart.curve(steps, factors, color=color, dash=name == "across", legend=name)
        chart.points((step, abs(1 - step * curvature)), 10, color=color)
    chart.points((bowl.best_step, bowl.contraction), 12, "ring", legend="best")

    kept = round(np.abs(1 - step * curvatures).max(), 9)
    caption = (
        f"Each step keeps up to ${number(kept, 3)}$ of the error. The best step, "
        f"${number(bowl.best_step, 3)}$, would keep ${number(bowl.contraction, 3)}$."
    )
    if kept > 1:
        caption = f"Beyond the limit of ${number(bowl.step_limit, 3)}$, every bounce is higher."
    elif kept == 1:
        caption = "Exactly at the limit, the bounces from wall to wall never die away."
    elif batch < ROWS:
        caption = "Each batch pulls towards a minimum of its own, so the walk never comes to rest."
    return Drawing(ground, chart, caption=caption, alert=kept >= 1)
