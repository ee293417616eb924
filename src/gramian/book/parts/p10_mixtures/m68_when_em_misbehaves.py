from functools import cache

import numpy as np

from gramian import GaussianMixture, linalg
from gramian.book.drawing import Drawing, Panel, Sketch, Slider, figure, number
from gramian.book.parts.p10_mixtures.crowds import cloud, outline, share_out

X = np.r_[
    cloud((-2, -1.2), linalg.rotation(-0.6) * [0.7, 0.3], 26, 4),
    cloud((1.6, -1.3), 0.5 * np.eye(2), 24, 5),
    cloud((-0.4, 1.8), linalg.rotation(0.3) * [0.8, 0.35], 24, 6),
    [[3.3, 1.3]],
]
COUNTS = np.arange(1, 6)


@cache
def fit(count: int, exponent: int, seed: int) -> tuple[GaussianMixture, float]:
    """A fit with the floor as its only guard, and its plain BIC."""
    model = GaussianMixture(
        count, reg_covar=10.0**exponent, init_params="k-means++", random_state=seed
    ).fit(X)
    return model, model.bic(X)


@cache
def guarded() -> list[float]:
    return [GaussianMixture(int(k), random_state=0).fit(X).bic(X) for k in COUNTS]


@figure(
    count=Slider("Components $K$", 1, 5, 4, step=1),
    exponent=Slider(r"Floor, $\log_{10} \varepsilon$", -12, 0, -8, step=1),
    seed=Slider("Random start", 1, 8, 2, step=1),
)
def collapse(count: int, exponent: int, seed: int) -> Drawing:
    models, plain = zip(*(fit(int(k), exponent, seed) for k in COUNTS), strict=True)
    model = models[count - 1]
    floor = 10.0**exponent
    spikes = np.linalg.eigvalsh(model.covariances_)[:, 0] < 1.001 * floor

    ground = Sketch((-4, 4), title=f"The fit with $K = {count}$")
    outline(ground, model, numbered=False)
    share_out(ground, X, model.predict_proba(X))
    ground.points(model.means_[spikes], 22, "ring", color="red", width=2)
    for mean in model.means_[spikes]:
        ground.label(mean - [0, 0.25], "collapsed", "red", "below")

    ticks = {float(k): str(k) for k in COUNTS}
    chart = Panel(
        (0.6, 5.4), (370, 650), "BIC: lower is better", xlabel="$K$", aspect=1, xticks=ticks
    )
    chart.bars(count, 700, 0.5, color="muted", fill=0.12)
    chart.curve(COUNTS, plain, color="purple", dash=True, legend="from this start and floor")
    chart.points(np.c_[COUNTS, plain], 12, "ring", color="purple")
    chart.curve(COUNTS, guarded(), color="green", legend="with gramian's default guards")
    chart.points(np.c_[COUNTS, guarded()], 7, color="green")

    score = f"The log-likelihood is ${number(len(X) * model.score(X), 1)}$"
    caption = f"{score}, and BIC prefers $K = {COUNTS[np.argmin(plain)]}$ from this start."
    if spikes.any():
        caption = f"{score}, but a component has no width except the floor. Lower it, and watch."
    if exponent == 0:
        caption = "This floor is wider than the groups themselves, and smears them together."
    return Drawing(ground, chart, caption=caption, alert=bool(spikes.any()) or exponent == 0)
