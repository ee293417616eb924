from functools import cache

import numpy as np

from gramian import LinearRegression, hilbert, linalg
from gramian.book.drawing import (
    Array,
    Camera,
    Drawing,
    Handle,
    Panel,
    Sketch,
    Slider,
    figure,
    number,
)

INPUTS = np.arange(3.0)
X = np.column_stack([np.ones(3), INPUTS])
HAT = linalg.Subspace(X).projector
# Columns: level, tilt and bend. In this frame, the column space is the floor.
FRAME = np.array([[1, -1, 1], [1, 0, -2], [1, 1, 1]]) / np.sqrt([3, 2, 6])
CAMERA = Camera(25, 24)


@figure(
    tip=Handle((1.8, 1.6), (-3.6, 3.6), (-2.6, 2.8), step=0.05),
    mean=Slider("Mean of $y$", -1.5, 1.5, 1, step=0.1),
)
def shadow(tip: Array, mean: float) -> Drawing:
    level, view = mean * np.sqrt(3), CAMERA.frame[:2]
    tilt, bend = np.linalg.solve(view[:, 1:], tip - level * view[:, 0])
    y = FRAME @ [level, tilt, bend if abs(bend) > 0.15 else 0]
    fit = HAT @ y
    r, top, foot = y - fit, y @ FRAME, fit @ FRAME
    exact = np.allclose(r, 0)

    space = Sketch((-5, 5), (-3.6, 3.2), "One axis for each observation", camera=CAMERA)
    across, along = np.meshgrid(np.linspace(-3, 3, 7), np.linspace(-4, 4, 9))
    corners = [(-3, -4, 0), (3, -4, 0), (3, 4, 0), (-3, 4, 0)]
    space.polygon(corners, color="blue", fill=0.07, width=0)
    space.surface(across, along, 0, opacity=0.2)
    space.label((-3, -2, 0), "all lines", "blue", "above", small=True)
    for column, name in zip(X.T, (r"$\mathbf{1}$", "$x$"), strict=True):
        space.arrow(column @ FRAME, label=name, color="blue", width=2)
    space.arrow(foot, color="green", width=3)
    space.label(foot, r"$\hat{y}$", "green", (1, -1))
    space.arrow(top, width=2)
    if not exact:
        back, up = -0.35 * foot / max(np.linalg.norm(foot), 1e-9), [0, 0, 0.35 * np.sign(bend)]
        space.path(foot + np.array([back, back + up, up]), width=1)
        space.segments(foot, top, color="red", width=3)
        space.label((foot + top) / 2, "$r$", "red", "right")
    space.handle("tip", CAMERA.project(top), "ink", "$y$")

    ticks = {0.0: "0", 1.0: "1", 2.0: "2"}
    plot = Panel((-0.4, 2.4), (-6, 7), "One dot for each", xlabel="$x$", aspect=0.9, xticks=ticks)
    plot.line((0, fit[0]), (1, fit[1] - fit[0]), color="green", width=3)
    plot.segments(np.c_[INPUTS, fit], np.c_[INPUTS, y], color="red", width=3)
    plot.points(np.c_[INPUTS, y], 10)

    def listed(v: Array) -> str:
        return f"({', '.join(number(entry, 1) for entry in v)})"

    caption = rf"$y = {listed(y)}$ splits into $\green{{{listed(fit)}}} + \red{{{listed(r)}}}$."
    if exact:
        caption = "Now $y$ lies in the plane and is its own shadow: the three dots are in line."
    return Drawing(space, plot, caption=caption, alert=exact)


ROWS, T = 12, np.linspace(-1, 1, 161)
SEEN, UNSEEN = np.linspace(-1, 1, ROWS), np.linspace(-0.98, 0.98, 60)
TRAIN, TEST = (
    np.column_stack([x, np.sin(3.5 * x) + np.random.default_rng(seed).normal(0, 0.3, len(x))])
    for seed, x in ((6, SEEN), (1, UNSEEN))
)


@cache
def polynomial(columns: int) -> tuple[Array, float, float]:
    """The fit on T, and its mean squared errors in training and in the test."""
    basis = hilbert.Legendre((-1, 1), columns - 1)
    model = LinearRegression(fit_intercept=False).fit(basis(SEEN), TRAIN[:, 1])
    train, test = (np.mean((y - model.predict(basis(x))) ** 2) for x, y in (TRAIN.T, TEST.T))
    return model.predict(basis(T)), float(train), float(test)


@figure(columns=Slider("Columns $d$", 1, ROWS, 10, step=1))
def overfit(columns: int) -> Drawing:
    curve, train, test = polynomial(columns)
    plot = Panel((-1.05, 1.05), (-2.2, 2.2), f"Degree {columns - 1}", xlabel="$x$", aspect=1.4)
    plot.points(TEST, 6, "ring", color="orange")
    plot.curve(T, curve, color="green", width=3)
    plot.points(TRAIN, 9, color="blue")

    counts = np.arange(1, ROWS + 1)
    errors = np.array([polynomial(int(d))[1:] for d in counts]).T
    chart = Panel((0.5, ROWS + 0.5), (-0.03, 0.8), "Mean squared error", xlabel="$d$", aspect=1.1)
    chart.hline(0.3**2, color="muted", width=1, legend="noise")
    chart.curve(counts, errors[0], color="blue", width=2.5, legend="training")
    chart.curve(counts, errors[1], color="orange", width=2.5, dash=True, legend="test")
    chart.points([(columns, train), (columns, test)], 11, colors=("blue", "orange"))

    caption = rf"The error is $\blue{{{number(train, 3)}}}$ in training, and "
    caption += rf"$\orange{{{number(test, 3)}}}$ in the test."
    if columns == ROWS:
        caption += " Twelve columns reach any twelve outputs, so the perfect fit proves nothing."
    return Drawing(plot, chart, caption=caption, alert=columns == ROWS)
