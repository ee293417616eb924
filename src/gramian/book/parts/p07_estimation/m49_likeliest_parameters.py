from functools import cache

import numpy as np
from scipy import stats

from gramian import probability as pr
from gramian.book.drawing import Array, Choice, Drawing, Panel, Points, Slider, figure, number

START = [(x, 0) for x in (-1.4, -0.4, 0.2, 0.7, 1.9)]
LINE = np.linspace(-4, 4, 321)


@figure(data=Points(START, (-3, 3), (0, 0), count=(1, 20), step=0.1))
def peak(data: Array) -> Drawing:
    x = data[:, 0]
    fit = pr.Gaussian.fit(data[:, :1])
    mean, std = fit.mean[0], fit.std[0]
    top = max(0.6, 0.43 / std) if fit.rank else 1
    bell = Panel((-4, 4), (-0.07 * top, top), "The likeliest bell", xlabel="$x$", aspect=1.2)
    scores = Panel((-3.2, 3.2), (0.01, 3.4), "The likelihood of every bell", xlabel=r"$\mu$",
                   ylabel=r"$\sigma$", aspect=1.2)  # fmt: skip
    mu, sigma = scores.lattice(80).T
    logs = -len(x) * (np.log(sigma) + (std**2 + (mean - mu) ** 2) / (2 * sigma**2))
    below = logs - logs.max()
    scores.heatmap(np.exp(below / 3), color="purple")
    scores.contours(
        below, [-8, -4, -2, -0.5], color="purple", legend="0.5, 2, 4 and 8 below the top"
    )

    if fit.rank:
        scores.points((mean, std), 11, color="green", legend="MLE")
        line = np.union1d(LINE, mean + std * LINE[::4])
        bell.band(line, 0, fit.pdf(line), color="green", fill=0.12, width=2.5)
        bell.segments(data, np.c_[x, fit.pdf(x)], color="green", width=1.5)
        caption = (
            rf"The peak is at $\hat\mu = {number(mean)}$ and $\hat\sigma = {number(std)}$. The "
            f"standard error of the mean is ${number(std / np.sqrt(len(x)))}$."
        )
    else:
        bell.arrow((mean, 0.97), (mean, 0), color="green")
        caption = "With no spread in the data, a narrower bell always wins. There is no peak."
    bell.handle("data", data, "blue")
    return Drawing(bell, scores, caption=caption, alert=not fit.rank)


NOISES = {"Gaussian": stats.norm(), "Laplace": stats.laplace(scale=0.5**0.5)}
SIZES, REPEATS = np.arange(1, 101), 2000
EDGES = np.linspace(-1.2, 1.2, 41)
COUNTS, SPREADS = ({v: f"{v:g}" for v in at} for at in ((1.0, 3, 10, 30, 100), (0.1, 0.3, 1)))


@cache
def _estimates(noise: str) -> Array:
    """The means and the medians: estimators × sizes × experiments."""
    runs = NOISES[noise].rvs((REPEATS, len(SIZES)), random_state=0)
    return np.array([[f(runs[:, :n], axis=1) for n in SIZES] for f in (np.mean, np.median)])


@figure(noise=Choice("Noise", *NOISES), n=Slider("Observations $N$", 1, 100, 15, step=1, log=True))
def rivals(noise: str, n: int) -> Drawing:
    estimates = _estimates(noise)
    spreads = estimates.std(axis=-1)
    heights = [np.histogram(e[n - 1], EDGES)[0] / (0.06 * REPEATS) for e in estimates]
    top = max(2.5, 1.1 * np.max(heights))
    found = Panel((-1.2, 1.2), (0, top), "Where the estimates fall", xlabel="Error", aspect=1.4)
    chart = Panel(
        (1, 100),
        (0.06, 1.2),
        "Their spread",
        xlabel="$N$",
        log="xy",
        aspect=1.05,
        xticks=COUNTS,
        yticks=SPREADS,
    )
    for k, (name, color) in enumerate((("mean", "blue"), ("median", "orange"))):
        steps = np.repeat(EDGES, 2)[1:-1]
        found.band(
            steps, 0, np.repeat(heights[k], 2), color=color, fill=0.25, width=1.5, dash=bool(k)
        )
        chart.curve(SIZES, spreads[k], color=color, dash=bool(k), legend=name)
        chart.points((n, spreads[k, n - 1]), 10, color=color)
    by_mean, by_median = (number(s, 3) for s in spreads[:, n - 1])
    caption = (
        rf"The mean misses by about $\blue{{{by_mean}}}$, the median by $\orange{{{by_median}}}$."
    )
    if n <= 2:
        caption = "With one or two observations, the mean and the median are the same number."
    return Drawing(found, chart, caption=caption, alert=n <= 2)
