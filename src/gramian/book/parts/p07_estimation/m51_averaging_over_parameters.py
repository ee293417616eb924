from functools import cache
from typing import Any

import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Array, Drawing, Panel, Sketch, Slider, Toggle, figure, number

MOST, BIAS = 500, 0.7
FLIPS = np.r_[1, 1, 1, 0, 1, 0, 1, 1, 0, 1, np.random.default_rng(1).random(MOST - 10) < BIAS]
PRIOR = pr.BetaBinomial(2, 2)
THETA = np.linspace(0, 1, 301)
STYLES = (("MLE", "orange"), ("MAP", "blue"), ("predictive", "green"))


@cache
def _answers() -> Array:
    """The MLE, the MAP and the predictive chance of heads after each flip."""
    beliefs = [PRIOR.update(FLIPS[:n]) for n in range(1, MOST + 1)]
    shares = FLIPS.cumsum() / np.arange(1, MOST + 1)
    return np.array([shares, [b.mode for b in beliefs], [b.a / (b.a + b.b) for b in beliefs]])


@figure(n=Slider("Flips $N$", 1, MOST, 5, step=1, log=True))
def converge(n: int) -> Drawing:
    belief, answers = PRIOR.update(FLIPS[:n]).distribution, _answers()
    heights, (low, high) = belief.pdf(THETA), belief.interval(0.95)
    top = max(3.4, 1.32 * heights.max())
    hill = Panel((0, 1.02), (0, top), "The posterior", xlabel=r"$\theta$", aspect=1.2)
    inside = np.linspace(low, high, 80)
    hill.band(inside, 0, belief.pdf(inside), color="purple", legend="95% credible")
    hill.curve(THETA, heights, color="purple", width=2.5)
    chart = Panel((1, MOST), (0.45, 1.02), "The chance of heads", xlabel="$N$", log="x", aspect=1.2)
    chart.hline(BIAS, color="muted", dash=True, width=1.5, legend="truth")
    for k, (answer, (name, color)) in enumerate(zip(answers, STYLES, strict=True)):
        tip = (answer[n - 1], top * (0.95 - 0.08 * k))
        hill.segments((tip[0], 0), tip, color=color)
        hill.label(tip, name, color, (-1, 0.3))
        chart.curve(np.arange(1, MOST + 1), answer, color=color, width=1, opacity=0.3)
        chart.curve(np.arange(1, n + 1), answer[:n], color=color, width=2.5, legend=name)
        chart.points((n, tip[0]), 9, color=color)

    mle, peak, mean = (number(answer, 3) for answer in answers[:, n - 1])
    certain = bool(FLIPS[:n].all())
    caption = (
        f"With {FLIPS[:n].sum():.0f} heads in {n}, the answers are "
        rf"$\orange{{{mle}}}$, $\blue{{{peak}}}$ and $\green{{{mean}}}$."
    )
    if certain:
        caption = f"No tails yet. The MLE calls them impossible, but the predictive is ${mean}$."
    return Drawing(hill, chart, caption=caption, alert=certain)


DRAWS = 400


def _log_posterior(a: Array, b: Array) -> Any:
    return -(a**2) / 2 - 2.5 * (b - 0.7 * a - 0.3 * a**2) ** 2


@cache
def _chain() -> Array:
    found = pr.mcmc(lambda t: _log_posterior(*t), [0, 0], draws=DRAWS, warmup=150, chains=1, rng=0)
    return found.draws


@cache
def _gaussian(mean_field: bool) -> pr.Gaussian:
    return pr.variational(lambda t: _log_posterior(*t), [0, 0], mean_field=mean_field).gaussian


@figure(
    draws=Slider("Draws", 2, DRAWS, 200, step=1, log=True),
    independent=Toggle("Independent variables"),
)
def approximate(draws: int, independent: bool) -> Drawing:
    chain, q = _chain()[:draws], _gaussian(independent)
    sampled, fitted = (Sketch((-3.2, 3.2), (-1.8, 3.8), t) for t in ("MCMC", "Variational"))
    logs = _log_posterior(*sampled.lattice(60).T)
    for panel in (sampled, fitted):
        panel.heatmap(np.exp(logs / 2), color="purple", opacity=0.45)
        panel.contours(logs, [np.log(0.05)], color="purple", legend="95% of the posterior")
    sampled.path(chain[-8:], color="blue", width=1.2, legend="latest moves")
    sampled.points(chain, 4.5, color="blue")
    fitted.ellipse(q.mean, q.ellipsoid(0.95), color="orange", width=2.5, legend="95% of $q$")
    fitted.points(q.mean, 8, color="orange")
    caption = (
        "Across the page, the true deviation is $1$. The draws give "
        rf"$\blue{{{number(chain[:, 0].std())}}}$, and $q$ gives $\orange{{{number(q.std[0])}}}$."
    )
    return Drawing(sampled, fitted, caption=caption)
