from contextlib import suppress
from functools import cache

import numpy as np

from gramian import SVC
from gramian.book.drawing import (
    Array,
    Camera,
    Choice,
    Drawing,
    Sketch,
    Slider,
    Time,
    between,
    figure,
    number,
    phase,
)
from gramian.book.parts.p11_support_vector_machines import classes
from gramian.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid

NOISE = np.random.default_rng(1)


def circle(radius: float, count: int) -> Array:
    turns = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.c_[np.cos(turns), np.sin(turns)]


def shaken(P: Array) -> Array:
    return P + NOISE.normal(0, 0.17, P.shape)


ARC = circle(2, 26)[:14] - [1, 0.5]
SETS = {
    "moons": classes.labelled(shaken(ARC), shaken(-ARC)),
    "rings": classes.labelled(shaken(circle(2.7, 18)), shaken(circle(1.1, 10))),
}


@cache
def lifted() -> tuple[Array, Array]:
    """The rings with ‖x‖² as a third feature, and the weights of the plane that parts them."""
    X, y = SETS["rings"]
    features = np.c_[X, (X**2).sum(axis=1)]
    model = SVC(kernel="linear", C=np.inf).fit(features, y)
    return features, np.r_[model.coef_[0], model.intercept_]


@figure(t=Time(12, start=0.6))
def lift(t: float) -> Drawing:
    (features, (*w, steep, b)), (X, y) = lifted(), SETS["rings"]
    back = 1 - phase(t, 0.9, 1)
    rise, cut = 0.45 * phase(t, 0.1, 0.4) * back, phase(t, 0.45, 0.58) * back
    camera = Camera(-70 + 25 * rise, between(50, 12, rise / 0.45))
    space = Sketch(
        (-4.6, 4.6), (-3.2, 5.2), r"With a third feature, $x_1^2 + x_2^2$", camera=camera
    )
    square = 3.2 * np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])
    radii, turns = np.meshgrid(np.linspace(0, 3.1, 7), np.linspace(0, 2 * np.pi, 25))
    bowl = (radii * np.cos(turns), radii * np.sin(turns), rise * radii**2)
    space.polygon(np.c_[square, np.zeros(4)], color="muted", fill=0.06, width=0)
    space.surface(*bowl, color="muted", opacity=0.3)
    center = -np.array(w) / (2 * steep)
    rim = center + circle(np.sqrt(center @ center - b / steep), 60)
    sheet = np.c_[square, -rise * (square @ w + b) / steep]
    space.polygon(sheet, color="green", fill=0.15, width=1, opacity=cut)
    space.polygon(
        np.c_[rim, rise * (rim**2).sum(axis=1)], color="green", fill=0, width=3, opacity=cut
    )
    classes.scatter(space, features * [1, 1, rise], y)

    ground = Sketch(classes.VIEW, title="Back in the plane")
    ground.polygon(rim, color="green", fill=0.08, width=3, opacity=cut)
    classes.scatter(ground, X, y)
    caption = "No line separates a ring from its inside."
    if cut > 0:
        caption = "Up there a flat plane parts the classes. Seen from above, its cut is a circle."
    elif rise > 0:
        caption = "Each point rises by its squared distance from the centre."
    return Drawing(space, ground, caption=caption)


def make_kernel(name: str, width: float) -> Kernel:
    scale = 1 / width**2
    return {
        "RBF": RBF(scale / 2),
        "linear": Linear(),
        "quadratic": Polynomial(2, 1, 1),
        "cubic": Polynomial(3, 1, 1),
        "sigmoid": Sigmoid(scale, -1),
    }[name]


@figure(
    name=Choice("Kernel", "RBF", "linear", "quadratic", "cubic", "sigmoid"),
    data=Choice("Data", *SETS),
    width=Slider(r"Width $\sigma$", 0.15, 5, 1.2, log=True),
)
def machine(name: str, data: str, width: float) -> Drawing:
    (X, y), kernel = SETS[data], make_kernel(name, width)
    verdict, hard = kernel.check(X), None
    if verdict:
        with suppress(ValueError):
            hard = SVC(kernel=kernel, C=np.inf).fit(X, y)
    model = hard or SVC(kernel=kernel, C=1).fit(X, y)

    ground = Sketch(classes.VIEW, title="The score, and its boundary")
    scores = model.decision_function(ground.lattice(64))
    ground.heatmap(scores, 2, opacity=0.25)
    ground.contours(scores, [-1, 1], color="green", dash=True)
    ground.contours(scores, 0, color="green", width=3)
    classes.scatter(ground, X, y, 9)
    ground.points(X[model.support_], 18, "ring", width=1, legend="support vector")

    count, first = len(X), int((y > 0).sum())
    table = Sketch((-3, count + 1), (-1, count + 3), "The Gram matrix, sorted by class")
    table.cells(kernel(X), (0, count, 0, count), color="purple", negative="muted")
    for middle, size, color in (
        (first / 2, first, "blue"),
        ((first + count) / 2, count - first, "orange"),
    ):
        table.bars(middle, 0.6, size - 0.3, count + 0.6, color=color)
        table.bars(count - middle, 0.6, size - 0.3, -1.2, horizontal=True, color=color)

    caption = f"Separated, with {len(model.support_)} of the {count} points as support vectors."
    if not verdict:
        caption = (
            f"This Gram matrix has the eigenvalue ${number(verdict.smallest_eigenvalue)}$, so no "
            "features could give it. The curve comes from capping the multipliers at 1."
        )
    elif not hard:
        caption = "These features cannot separate the classes. Multipliers are capped at 1 instead."
    elif len(model.support_) == count:
        caption = "Every point is a support vector. The machine has memorised them one by one."
    return Drawing(ground, table, caption=caption, alert=not hard or len(model.support_) == count)
