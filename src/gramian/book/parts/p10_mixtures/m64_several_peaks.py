from functools import cache

import numpy as np

from gramian import BernoulliMixture, GaussianMixture
from gramian.book.drawing import (
    SERIES,
    Array,
    Drawing,
    Handle,
    Panel,
    Sketch,
    Slider,
    figure,
    number,
)
from gramian.probability import Gaussian

LINE = np.linspace(-7, 7, 281)


@figure(
    first=Handle((-2, 0), (-4, 4), (0, 0), step=0.1),
    second=Handle((2.5, 0), (-4, 4), (0, 0), step=0.1),
    weight=Slider(r"Weight $\blue{\pi_1}$", 0, 1, 0.6, step=0.05),
)
def peaks(first: Array, second: Array, weight: float) -> Drawing:
    weights, means = np.array([weight, 1 - weight]), np.array([first[0], second[0]])
    mixture = GaussianMixture.from_parameters(weights, means[:, None], np.ones((2, 1, 1)))
    parts = np.exp(mixture.log_joint(LINE[:, None])).T
    density, mean = parts.sum(axis=0), weights @ means
    single = Gaussian(mean, 1 + weights @ (means - mean) ** 2).pdf(LINE[:, None])

    chart = Panel((-7, 7), (-0.02, 0.42), xlabel="$x$", ylabel="Density", aspect=2.4)
    for part, color in zip(parts, SERIES, strict=False):
        chart.band(LINE, 0, part, color=color, fill=0.22)
    chart.curve(LINE, single, color="muted", dash=True, legend="the best single Gaussian")
    chart.curve(LINE, density, color="green", width=3, legend="the mixture")
    tops = 1 + np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:]))
    chart.points(np.c_[LINE[tops], density[tops]], 10, color="green")
    chart.handle("first", first, "blue", r"$\mu_1$")
    chart.handle("second", second, "orange", r"$\mu_2$")

    plain = np.isclose(weights, 0).any() or means[0] == means[1]
    caption = "Two components, yet one peak. You cannot count groups by counting peaks."
    if plain:
        caption = "The mixture is a single Gaussian. No data could reveal a second component."
    elif len(tops) > 1:
        ratio = np.interp(mean, LINE, single) / np.interp(mean, LINE, density)
        caption = (
            f"Two peaks. The single Gaussian has its own at ${number(mean)}$, where it claims "
            f"${number(ratio, 1)}$ times the true density."
        )
    return Drawing(chart, caption=caption, alert=bool(plain))


ROWS = (
    "##### ..#.. ..#.. ..#.. ..#..",
    "#.... #.... #.... #.... #####",
    ".###. #...# #...# #...# .###.",
)
LETTERS = np.array([[mark == "#" for mark in rows.replace(" ", "")] for rows in ROWS])
LUCK = np.random.default_rng(0).random((240, 25))


@cache
def learn(count: int, noise: float) -> tuple[Array, BernoulliMixture]:
    pictures = (LETTERS[np.arange(len(LUCK)) % 3] ^ (noise > LUCK)).astype(float)
    return pictures, BernoulliMixture(count, random_state=0).fit(pictures)


@figure(
    count=Slider("Components $K$", 1, 4, 3, step=1),
    noise=Slider("Share of pixels flipped", 0.05, 0.5, 0.1, step=0.05),
)
def stencils(count: int, noise: float) -> Drawing:
    pictures, model = learn(count, round(noise, 2))
    sheet = Sketch((0, 35), (0, 28), f"20 of the {len(pictures)} pictures")
    across, up = np.divmod(np.arange(20), 4)
    sheet.bars(7 * across + 3.5, 5, 5, 7 * up + 1, color="muted", fill=0.14)
    which, row, column = np.nonzero(pictures[:20].reshape(-1, 5, 5))
    sheet.bars(7 * across[which] + column + 1.5, 1, 1, 7 * up[which] + 5 - row, color="ink")

    learnt = Sketch((0, 24), (0, 24), "Each component's probabilities")
    for place, k in enumerate(np.argsort(-model.weights_)):
        left, bottom = 1.5 + 12 * (place % 2), 14.5 - 12 * (place // 2)
        extent = (left, left + 9, bottom, bottom + 9)
        learnt.cells(model.probabilities_[k].reshape(5, 5), extent, 1, SERIES[place])
        weight = rf"$\pi_{place + 1} = {number(model.weights_[k])}$"
        learnt.label((left + 4.5, bottom), weight, SERIES[place], "below", small=True)
    captions = (
        "One component can only average the pictures, and the letters blur together.",
        "With a component too few, some letters must share a stencil.",
        "No picture came with a label. Three components are enough to hold the three letters.",
        "There is no fourth letter, so the spare component fits accidents of the noise.",
    )
    if noise > 0.37:
        drowned = "The noise all but drowns the letters. The fit still returns groups, real or not."
        return Drawing(sheet, learnt, caption=drowned, alert=True)
    return Drawing(sheet, learnt, caption=captions[count - 1])
