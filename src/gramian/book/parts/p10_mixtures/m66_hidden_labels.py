from functools import cache

import numpy as np

from gramian import GaussianMixture
from gramian.book.drawing import SERIES, Array, Drawing, Panel, Sketch, Time, between, figure, phase
from gramian.book.parts.p10_mixtures.crowds import outline
from gramian.probability import Gaussian

WEIGHTS = np.array([0.5, 0.3, 0.2])
MEANS = np.array([[-1.4, -0.9], [1.7, -0.3], [0, 1.9]])
COVARIANCES = np.array([[[0.9, 0.5], [0.5, 0.7]], [[0.3, -0.2], [-0.2, 0.9]], 0.3 * np.eye(2)])
COUNT, SLOW = 200, 4  # the first few draws are shown one by one
SPINS = np.r_[0.31, 0.9, 0.66, 0.12, np.random.default_rng(3).random(COUNT - SLOW)]
LABELS = np.asarray(np.searchsorted(WEIGHTS.cumsum(), SPINS))


@cache
def world() -> tuple[GaussianMixture, Array]:
    draws = [Gaussian(MEANS[k], COVARIANCES[k]).sample(COUNT, rng=k + 5) for k in range(3)]
    model = GaussianMixture.from_parameters(WEIGHTS, MEANS, COVARIANCES)
    return model, np.array(draws)[LABELS, np.arange(COUNT)]


@figure(t=Time(18, start=0.7))
def story(t: float) -> Drawing:
    model, X = world()
    progress = SLOW * t / 0.48 if t < 0.48 else between(SLOW, COUNT, phase(t, 0.48, 0.72))
    done, forgotten = int(progress), phase(t, 0.78, 0.86)
    caption = "The same two steps, again and again. Each colour's share settles near its weight."

    picker = Panel(
        (0, 1), (0, 1), "Pick a component", ylabel="A uniform number", aspect=0.72, xticks={}
    )
    ground = Sketch((-4, 4), (-3.4, 3.6), "Draw a point from it")
    if forgotten < 0.5:
        outline(ground, model)
    floors = WEIGHTS.cumsum() - WEIGHTS
    for k, (floor, weight) in enumerate(zip(floors, WEIGHTS, strict=True)):
        picker.bars(0.5, weight, 1, floor, color=SERIES[k], fill=0.15)
        picker.label((0.8, floor + weight / 2), rf"$\pi_{k + 1} = {weight}$", SERIES[k], "center")
    colors = [SERIES[k] for k in LABELS[:done]]
    across = 0.06 + 0.5 * (0.618 * np.arange(COUNT) % 1)
    picker.points(np.c_[across, SPINS][:done], 5, colors=colors, opacity=1 - 0.85 * forgotten)
    ground.points(X[:done], 6, colors=colors)
    ground.points(X[:done], 6.5, opacity=forgotten)

    if done < SLOW:
        k, moment = LABELS[done], progress - done
        height = between(0, SPINS[done], phase(moment, 0, 0.35))
        picker.hline(height, width=1.5)
        picker.points((across[done], height), 12)
        caption = "First a uniform number picks the label $z$, with the weights as its chances."
        if moment > 0.35:
            point = between(MEANS[k], X[done], phase(moment, 0.45, 0.85))
            picker.bars(0.5, WEIGHTS[k], 1, floors[k], color=SERIES[k], fill=0.25)
            ground.segments(MEANS[k], point, color=SERIES[k], width=2.5)
            ground.points(point, 13, color=SERIES[k])
            caption = (
                f"The label is $z = {k + 1}$. Then that Gaussian alone supplies the point $x$."
            )
    elif forgotten > 0.3:
        caption = "Now the labels are thrown away. These plain points are all that we get to see."
    return Drawing(picker, ground, caption=caption)
