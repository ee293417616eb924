from functools import cache

import numpy as np

from gramian import GaussianMixture, linalg
from gramian.book.drawing import Array, Drawing, Handle, Panel, Sketch, Slider, figure, number
from gramian.book.parts.p10_mixtures.crowds import cloud, outline

LONG = np.array([1.1, 0.35])
X = np.r_[
    cloud((-1.3, -0.6), linalg.rotation(np.radians(50)) * LONG, 52, 1),
    cloud((1.9, 0.5), 0.55 * np.eye(2), 28, 2),
]
FLOOR = -12


@cache
def best_score() -> float:
    return GaussianMixture(2, random_state=0).fit(X).score(X)


@figure(
    first=Handle((-1.2, 0.2), step=0.1),
    second=Handle((1.4, 1.2), step=0.1),
    weight=Slider(r"Weight $\blue{\pi_1}$", 0.05, 0.95, 0.5, step=0.05),
    tilt=Slider(r"Tilt of $\blue{\Sigma_1}$", -90, 90, 25, step=5),
    size=Slider("Size of both", 0.03, 3, 1.2, log=True),
)
def contours(first: Array, second: Array, weight: float, tilt: int, size: float) -> Drawing:
    axes = size * linalg.rotation(np.radians(tilt)) * LONG
    covariances = [axes @ axes.T, (0.55 * size) ** 2 * np.eye(2)]
    model = GaussianMixture.from_parameters([weight, 1 - weight], [first, second], covariances)
    scores = model.score_samples(X)
    order = np.argsort(scores)

    ground = Sketch((-4, 4), title="The density $p(x)$")
    heights = model.score_samples(ground.lattice(56))
    ground.heatmap(np.exp(heights / 2), color="green", opacity=0.4)
    ground.contours(heights, np.arange(-8, 0), color="green", opacity=0.45)
    outline(ground, model, numbered=False)
    ground.points(X, 5)
    ground.points(X[order[:3]], 15, "ring", color="red", legend="the three worst explained")
    ground.handle("first", first, "blue", r"$\mu_1$")
    ground.handle("second", second, "orange", r"$\mu_2$", square=True)

    chart = Panel(
        (0, len(X) + 1),
        (FLOOR, 2),
        r"Each point's $\log p(x_i)$",
        xlabel=f"Worst first, cut off at ${FLOOR}$",
        aspect=1,
    )
    places, bars = 1 + np.arange(len(X)), scores[order].clip(FLOOR)
    chart.bars(places[3:], bars[3:], color="muted", fill=0.5)
    chart.bars(places[:3], bars[:3], color="red")
    chart.hline(scores.mean(), color="green", legend="the mean")
    chart.hline(best_score(), dash=True, width=1.5, legend="the mean for the best fit")

    lost = int((np.exp(scores) == 0).sum())
    caption = (
        f"The log-likelihood is ${number(scores.sum(), 1)}$. "
        f"The best fit of two Gaussians reaches ${number(len(X) * best_score(), 1)}$."
    )
    if lost:
        caption = (
            f"The density rounds to zero at {lost} of the points, so its logarithm would be "
            rf"$-\infty$. Log-sum-exp still gets the total: ${number(scores.sum(), 0)}$."
        )
    return Drawing(ground, chart, caption=caption, alert=lost > 0)
