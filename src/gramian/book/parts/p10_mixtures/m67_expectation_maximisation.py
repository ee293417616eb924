from functools import lru_cache

import numpy as np

from gramian import GaussianMixture, linalg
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
from gramian.book.parts.p10_mixtures.crowds import cloud, outline, share_out

X = np.r_[
    cloud((-1.7, -1), linalg.rotation(0.7) * [0.9, 0.35], 36, 1),
    cloud((1.9, -0.6), linalg.rotation(1.9) * [0.8, 0.35], 30, 2),
    cloud((-0.1, 2), np.diag([0.6, 0.4]), 24, 3),
]
MOST = 15
SHOWN = (-3.6, -2.3)  # most starts score far lower, but the later rounds are the story
COLLAPSED = 1e-4  # a variance that no real group of these points comes near


@lru_cache(maxsize=4)
def run(means: tuple[tuple[float, ...], ...]) -> tuple[list[GaussianMixture], list[float]]:
    """The model after each round, until one collapses, and their mean log-likelihoods."""
    start = GaussianMixture.from_parameters([1 / 3] * 3, means, [np.eye(2)] * 3, reg_covar=1e-9)
    models = [start]
    while len(models) <= MOST and narrowest(models[-1]) > COLLAPSED:
        models.append(models[-1].em_step(X))
    return models, [start.score(X), *models[-1].lower_bounds_]


def narrowest(model: GaussianMixture) -> float:
    return float(np.linalg.eigvalsh(model.covariances_).min())


@figure(
    first=Handle((-2.8, 0.6), step=0.2),
    second=Handle((-0.2, -2.6), step=0.2),
    third=Handle((-2, 2.8), step=0.2),
    rounds=Slider("Rounds", 0, MOST, 3, step=1),
)
def climb(first: Array, second: Array, third: Array, rounds: int) -> Drawing:
    starts = {"first": first, "second": second, "third": third}
    means = tuple(tuple(start) for start in starts.values())
    models, scores = run(means)
    now = min(rounds, len(models) - 1)
    shares = models[now].predict_proba(X)

    ground = Sketch((-4, 4), title="Colours are responsibilities")
    outline(ground, models[now], numbered=False)
    share_out(ground, X, shares)
    trails = np.array([model.means_ for model in models[: now + 1]])
    for k, (name, start) in enumerate(starts.items()):
        ground.path(trails[:, k], color=SERIES[k], width=1.5, dash=True)
        ground.handle(name, start, SERIES[k], f"start {k + 1}")
    ground.points(trails[-1], 10, "cross", width=2.5, legend="the means now")

    chart = Panel((0, MOST + 0.5), SHOWN, "Mean log-likelihood", xlabel="Rounds", aspect=1)
    chart.curve(np.arange(len(scores)), scores, color="muted", width=1)
    chart.curve(np.arange(now + 1), scores[: now + 1], width=3)
    chart.points(np.c_[np.arange(now + 1), scores[: now + 1]], np.r_[[6] * now, 12])
    chart.label((now, np.clip(scores[now], *SHOWN)), f"${number(scores[now])}$", side=(1, -1))

    counts = ", ".join(rf"\{SERIES[k]}{{{number(n, 1)}}}" for k, n in enumerate(shares.sum(axis=0)))
    caption = f"The components hold ${counts}$ of the {len(X)} points."
    twins, collapsed = len(set(means)) < 3, narrowest(models[now]) <= COLLAPSED
    if collapsed:
        caption = "A component has collapsed onto a point or two, where its density has no limit."
    elif twins:
        caption = "Identical starts get identical shares and updates. EM can never part them."
    return Drawing(ground, chart, caption=caption, alert=twins or collapsed)


VALUES = np.array([-2.6, -2.2, -1.7, -0.4, 0, 0.3, 0.5, 1.6, 2, 2.3, 2.6, 3.1])[:, None]
GUESSES = np.linspace(-4, 4, 81)


def pair(mean: float) -> GaussianMixture:
    return GaussianMixture.from_parameters([0.5, 0.5], [[0], [mean]], np.ones((2, 1, 1)))


@lru_cache(maxsize=1)
def log_joints() -> Array:
    """log p(xᵢ, k) for each guess, value and component."""
    return np.array([pair(mean).log_joint(VALUES) for mean in GUESSES])


@figure(guess=Handle((0.6, -3.1), (-3.5, 3.5), (-3.1, -3.1), step=0.05))
def bound(guess: Array) -> Drawing:
    old = pair(guess[0])
    q = old.predict_proba(VALUES)
    best = q[:, 1] @ VALUES[:, 0] / q[:, 1].sum()
    new = pair(best)
    before, promised, after = old.score(VALUES), new.jensen_bound(VALUES, q), new.score(VALUES)

    chart = Panel((-4, 4), (-3.15, -1.95), xlabel=r"The second mean, $\mu_2$", aspect=2.3)
    likelihoods = np.logaddexp.reduce(log_joints(), axis=2).mean(axis=1)
    bounds = (q * (log_joints() - np.log(q))).sum(axis=2).mean(axis=1)
    chart.band(GUESSES, -20, bounds, color="purple", fill=0.08)
    chart.curve(GUESSES, likelihoods, width=3, legend="mean log-likelihood")
    chart.curve(GUESSES, bounds, color="purple", dash=True, legend="the bound from this guess")
    chart.segments(guess, (guess[0], before), color="blue", width=1)
    chart.arrow((best, after), (best, promised), color="green", width=2)
    chart.points(
        [(guess[0], before), (best, promised), (best, after)],
        10,
        colors=["blue", "purple", "green"],
    )
    chart.label((best, after), "next guess", "green", (-np.sign(best), 1))
    chart.handle("guess", guess, "blue", "guess")
    stuck = abs(best - guess[0]) < 0.03
    caption = (
        f"Moving to the top of the bound promises a gain of ${number(promised - before, 3)}$. "
        f"The likelihood really gains ${number(after - before, 3)}$."
    )
    if stuck:
        caption = "The bound peaks almost where it touches. EM stalls on any level ground."
    return Drawing(chart, caption=caption, alert=bool(stuck))
