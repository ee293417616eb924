import numpy as np
from scipy import stats

from gramian import probability as pr
from gramian.book.drawing import Drawing, Panel, Slider, figure, number

THETA = np.linspace(0.002, 0.998, 250)


@figure(
    heads=Slider("Heads", 0, 50, 7, step=1),
    tails=Slider("Tails", 0, 50, 3, step=1),
    a=Slider("Prior heads $a$", 0.5, 30, 2, step=0.5),
    b=Slider("Prior tails $b$", 0.5, 30, 2, step=0.5),
)
def coin(heads: int, tails: int, a: float, b: float) -> Drawing:
    prior = pr.BetaBinomial(a, b)
    posterior = prior.update([1] * heads + [0] * tails)
    belief = posterior.distribution
    before, after = prior.distribution.pdf(THETA), belief.pdf(THETA)
    likelihood = stats.beta.pdf(THETA, heads + 1, tails + 1)
    top = max(3.6, 1.1 * np.max([before, after, likelihood], axis=0)[5:-5].max())

    chart = Panel((0, 1), (0, top), "Belief", xlabel=r"Chance of heads $\theta$", aspect=1.7)
    low, high = belief.interval(0.95)
    inside = np.linspace(max(low, 0.002), min(high, 0.998), 120)
    chart.band(inside, 0, belief.pdf(inside), color="green", fill=0.2, legend="middle 95%")
    chart.curve(THETA, before, color="blue", legend="prior")
    chart.curve(THETA, likelihood, color="orange", dash=True, legend="likelihood, scaled")
    chart.curve(THETA, after, color="green", width=3.5, legend="posterior")

    tallest = max(12, 1.2 * posterior.a, 1.2 * posterior.b)
    tally = Panel((0.4, 2.6), (0, tallest), "Counts", aspect=0.7, xticks={1: "heads", 2: "tails"})
    tally.bars([1, 2], [a, b], color="blue", fill=0.6, legend="imagined")
    tally.bars([1, 2], [heads, tails], base=[a, b], color="orange", fill=0.6, legend="seen")
    for k, count in enumerate((posterior.a, posterior.b), 1):
        tally.label((k, count), f"${number(count)}$", "green")

    caption = (
        rf"$\operatorname{{Beta}}({number(posterior.a)}, {number(posterior.b)})$ has the mean "
        f"${number(belief.mean(), 3)}$, with 95% between ${number(low)}$ and ${number(high)}$."
    )
    if not heads + tails:
        caption = "With no flips the likelihood is flat, and the posterior is the prior."
    return Drawing(chart, tally, caption=caption, alert=not heads + tails)
