from functools import cache

import numpy as np

from gramian import PCA, choose_components
from gramian.book.drawing import Array, Drawing, Panel, Sketch, Slider, figure

SIDE, ROWS, MOST, SHOWN = 10, 300, 30, 10
RNG = np.random.default_rng(1)
COUNTS = np.arange(1, MOST + 1)


def patterns() -> Array:
    """A ring, two bars, a dot and a diagonal, from the strongest to the faintest."""
    x, y = np.meshgrid(*2 * [np.arange(SIDE) - 4.5])
    shapes = [abs(np.hypot(x, y) - 4) < 0.8, abs(x) < 1, abs(y) < 1, np.hypot(x, y) < 2.2, x == y]
    return np.reshape(shapes, (5, -1)) * np.array([[1], [1], [0.9], [0.8], [0.7]])


CLEAN = RNG.normal(size=(ROWS, 5)) @ patterns()
NOISE = RNG.normal(size=CLEAN.shape)


@cache
def analysis(noise: float) -> tuple[PCA, Array, list[int]]:
    """The fit, its errors from the noisy and the clean pictures at each K, and the rules' picks."""
    X = CLEAN + noise * NOISE
    model = PCA(MOST).fit(X)
    layers = model.transform(X).T[:, :, None] * model.components_[:, None]
    rebuilt = model.mean_ + np.cumsum(layers, axis=0)
    errors = np.array([np.mean((rebuilt - target) ** 2, axis=(1, 2)) for target in (X, CLEAN)])
    rules = ("variance", "elbow", "evidence")
    return model, errors, [choose_components(X, rule).n_components for rule in rules]


@figure(
    k=Slider("Components $K$", 1, MOST, 5, step=1),
    noise=Slider("Noise", 0, 3, 0.75, step=0.25),
)
def scree(k: int, noise: float) -> Drawing:
    model, errors, picks = analysis(noise)
    seen = (CLEAN + noise * NOISE)[:SHOWN]
    rebuilt = model.mean_ + model.transform(seen)[:, :k] @ model.components_[:k]

    variances = model.explained_variance_
    cliff = Panel((0, MOST + 1), (0, 70), "Eigenvalues", xlabel="Component", aspect=1.9)
    cliff.bars(COUNTS[:k], variances[:k], color="green", legend="kept")
    cliff.bars(COUNTS[k:], variances[k:], color="muted", fill=0.4, legend="dropped")

    top = 1.1 * errors.max()
    chart = Panel((0, MOST + 1), (0, top), "Mean squared error", xlabel="$K$", aspect=1.9)
    chart.curve(COUNTS, errors[0], color="blue", width=2.5, legend="from the noisy pictures")
    chart.curve(COUNTS, errors[1], color="orange", width=2.5, dash=True, legend="from the clean")
    chart.points(np.column_stack([(k, k), errors[:, k - 1]]), 10, colors=("blue", "orange"))

    gallery = Sketch((-1.5, SHOWN), (0, 3))
    rows = {"clean": CLEAN[:SHOWN], "rebuilt": rebuilt, "noisy": seen}
    for level, (name, pictures) in enumerate(rows.items()):
        gallery.label((-0.75, level + 0.5), name, "muted", "center", small=True)
        for i, picture in enumerate(pictures.reshape(-1, SIDE, SIDE)):
            gallery.image(0.5 + picture / 4.5, (i + 0.04, i + 0.96, level + 0.04, level + 0.96))

    caption = f"You retain {model.explained_variance_ratio_[:k].sum():.0%} of the variance. "
    caption += "The 90% rule keeps {}, the elbow {}, and the evidence {}.".format(*picks)
    if noise == 0:
        caption += " With no noise, every eigenvalue after the fifth is exactly zero."
    return Drawing(cliff, chart, gallery, caption=caption, alert=noise == 0, columns=2)
