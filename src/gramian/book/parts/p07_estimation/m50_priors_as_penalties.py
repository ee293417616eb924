from functools import cache

import numpy as np

from gramian import linalg
from gramian import probability as pr
from gramian.book.drawing import Array, Choice, Drawing, Panel, Plane, Slider, figure, number

LIKELIHOOD = pr.Gaussian([2.2, 0.9], [[0.5, 0.12], [0.12, 0.6]])
POWERS = {"Gaussian": 2, "Laplace": 1}
WIDTHS = np.geomspace(0.1, 10, 25)
GRID = np.linspace(-3, 6, 181)


def _laplace_mode(width: float) -> Array:
    return pr.maximum_a_posteriori(
        LIKELIHOOD.logpdf, lambda w: -np.abs(w).sum() / width, LIKELIHOOD.mean
    ).x


@cache
def _modes(prior: str) -> Array:
    if prior == "Laplace":
        return np.array([_laplace_mode(width) for width in WIDTHS])
    return np.array([LIKELIHOOD.product(pr.Gaussian([0, 0], width**2)).mean for width in WIDTHS])


@cache
def _laplace_mean(width: float) -> Array:
    def density(a: Array, b: Array) -> Array:
        return LIKELIHOOD.pdf(np.stack([a, b], -1)) * np.exp(-(np.abs(a) + np.abs(b)) / width)

    posterior = pr.Table.from_density(density, a=GRID, b=GRID)
    return np.array([posterior.expectation(name) for name in "ab"])


# The slider stops only at the widths whose modes are known.
WIDTH = Slider(r"Prior width $\tau$", 0.1, 10, 1, step=2 / (len(WIDTHS) - 1), log=True)


@figure(prior=Choice("Prior", *POWERS), width=WIDTH)
def shrink(prior: str, width: float) -> Drawing:
    k, modes, p = np.abs(np.log(WIDTHS / width)).argmin(), _modes(prior), POWERS[prior]
    w = modes[k]
    plane = Plane((-1.8, 3.8), (-1.8, 2.6), "The two weights")
    for share in (1, 2 / 3, 1 / 3):
        line = 2 if share == 1 else 0.6
        axes = share * LIKELIHOOD.mahalanobis(w) * LIKELIHOOD.factor
        plane.ellipse(
            LIKELIHOOD.mean, axes, color="orange", fill=0.07, width=line, legend="likelihood"
        )
        ball = share * np.linalg.norm(w, p) * linalg.unit_ball(p)
        plane.polygon(ball, color="blue", fill=0.07, width=line, legend="prior")
    plane.path(modes, color="green", width=1.5, dash=True)
    plane.points(LIKELIHOOD.mean, 9, "cross", color="orange", width=2.5)
    plane.label(LIKELIHOOD.mean, "MLE", "orange", (1, 1))
    if prior == "Laplace":
        plane.points(_laplace_mean(WIDTHS[k]), 10, "ring", color="purple", width=2, legend="mean")
    plane.points(w, 12, color="green")
    plane.label(w, "MAP", "green", (-1, 1))

    chart = Panel((0.1, 10), (-0.15, 2.5), "The MAP weights", xlabel=r"$\tau$", log="x", aspect=1)
    chart.vline(WIDTHS[k], color="muted", width=1)
    for i in (0, 1):
        chart.hline(LIKELIHOOD.mean[i], color="orange", dash=True, width=1)
        chart.curve(WIDTHS, modes[:, i], color="green", width=2.5)
        chart.points((WIDTHS[k], w[i]), 10, color="green")
        chart.label((7, modes[-4, i]), f"$w_{i + 1}$", "green", "below")

    caption = (
        "The prior outpulls the data on both weights. The mode is zero, but the mean is not.",
        "The contours touch at a corner: $w_2$ is exactly zero in the mode, but not in the mean.",
        f"The prior shrinks the estimate from $(2.2, 0.9)$ to $({number(w[0])}, {number(w[1])})$.",
    )[np.count_nonzero(w)]
    return Drawing(plane, chart, caption=caption, alert=not w.all())
