import numpy as np
from scipy import stats

from gramian import probability as pr
from gramian.book.drawing import SERIES, Array, Drawing, Panel, Points, Slider, figure, number


@figure(n=Slider("Trials $n$", 1, 40, 10, step=1), p=Slider("Chance $p$", 0, 1, 0.35, step=0.01))
def counts(n: int, p: float) -> Drawing:
    k = np.arange(16 if n <= 15 or n * p < 5 else 41)
    binomial, poisson = stats.binom.pmf(k, n, p), stats.poisson.pmf(k, n * p)
    top = max(0.32, 1.08 * binomial.max(), 1.08 * poisson.max())
    wins = Panel((-0.7, k[-1] + 0.7), (0, top), "Successes in $n$ trials", xlabel="$k$", aspect=1.5)
    wins.bars(k, binomial, color="blue", fill=0.5, legend="binomial" if n > 1 else "Bernoulli")
    wins.points(np.c_[k, poisson], 8, "ring", color="orange", width=2, legend="Poisson")

    waits = Panel(
        (-0.7, 12.7), (0, max(0.5, 1.08 * p)), "Failures before a success", xlabel="$k$", aspect=1.1
    )
    geometric = stats.geom.pmf(k[:13], p, loc=-1) if 0 < p < 1 else p * (k[:13] == 0)
    waits.bars(k[:13], geometric, color="green", fill=0.6, legend="geometric")

    gap = np.abs(binomial - poisson).max()
    caption = (
        f"On average there are ${number(n * p)}$ successes. The Poisson distribution with that "
        f"average is off by at most ${number(gap, 3)}$."
    )
    if p == 0:
        caption = "No trial succeeds. The wait never ends, so it has no distribution at all."
    elif p == 1:
        caption = "Every trial succeeds: the count is certain, and there is no wait."
    return Drawing(wins, waits, caption=caption, alert=p in (0, 1))


DROPS = np.random.default_rng(1).uniform((0, 0.2), (1, 0.97), (600, 2))


@figure(
    cuts=Points([(0.2, 0.08), (0.65, 0.08), (0.85, 0.08)], (0, 1), (0.08, 0.08), step=0.01),
    drops=Slider("Drops", 5, len(DROPS), 120, step=1, log=True),
)
def stick(cuts: Array, drops: int) -> Drawing:
    edges = np.r_[0, np.sort(cuts[:, 0]), 1]
    chances = pr.Table(np.diff(edges), piece="ABCD").probabilities
    pieces = np.searchsorted(edges[1:-1], DROPS[:drops, 0])
    shares = np.bincount(pieces, minlength=4) / drops

    rain = Panel((-0.01, 1.01), (0, 1), "Even rain on a stick", aspect=1.6, yticks={})
    top = max(0.6, 1.1 * chances.max(), 1.1 * shares.max())
    chart = Panel((0.4, 4.6), (0, top), "Mass", aspect=1, xticks=dict(enumerate("ABCD", 1)))
    for k, (chance, color) in enumerate(zip(chances, SERIES, strict=False)):
        middle = edges[k] + chance / 2
        rain.bars(middle, 0.1, chance, 0.03, color=color, fill=0.35)
        rain.points(DROPS[:drops][pieces == k], 6, color=color)
        rain.label((middle, 0.08), "ABCD"[k] * int(chance > 0.07), "ink", "center")
        chart.bars(k + 1, chance, color=color, fill=0.55)
    rain.segments(cuts, cuts * [1, 0] + [0, 1], color="muted", width=1, dash=True)
    rain.handle("cuts", cuts, "ink")
    chart.points(np.c_[range(1, 5), shares], 10, legend="share of the drops")

    caption = f"The shares miss the chances by at most ${number(np.abs(shares - chances).max())}$."
    if not chances.all():
        caption = "A piece of no length catches no drop: that class has probability zero."
    return Drawing(rain, chart, caption=caption, alert=not chances.all())
