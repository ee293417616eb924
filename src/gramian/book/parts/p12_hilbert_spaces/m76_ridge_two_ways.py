from functools import cache

import numpy as np

from gramian import Ridge, linalg, ridge_path
from gramian.book.drawing import (
    Array,
    Choice,
    Drawing,
    Handle,
    Notes,
    Panel,
    Plane,
    Slider,
    figure,
    number,
    tex,
)
from gramian.book.parts.props import drag_pair

Y = np.array([3.0, 2.0])
PRICES = np.geomspace(1e-4, 1e3, 70)


@figure(
    first=Handle((1.2, -0.2), (-1.6, 3), step=0.1),
    second=Handle((-0.2, 1), (-1.6, 3), step=0.1),
    price=Slider(r"Penalty $\lambda$", 1e-3, 30, 0.3, log=True),
)
def two_ways(first: Array, second: Array, price: float) -> Drawing:
    X = np.array([first, second])
    model, fits = Ridge(price, fit_intercept=False).fit(X, Y), linalg.least_squares(X, Y)
    theta, alpha = model.coef_, model.dual_coefficients(X, Y)

    plane = Plane((-2, 5.4), (-1.9, 3.7), "The plane of weights")
    for row, target, color, i in zip(X, Y, ("blue", "orange"), "12", strict=True):
        if row.any():
            through, name = row * target / (row @ row), f"fits row {i}"
            plane.line(through, row[::-1] * [1, -1], color=color, width=1, dash=True, legend=name)
    plane.path(ridge_path(X, Y, PRICES, fit_intercept=False).coef, color="green", legend="path")
    plane.arrow(alpha[0] * first, color="blue", width=5, opacity=0.35)
    plane.arrow(X.T @ alpha, alpha[0] * first, color="orange", width=5, opacity=0.35)
    drag_pair(plane, ("$x_1$", "$x_2$"), first=first, second=second)
    plane.points(fits.x, 14, "ring", width=2)
    plane.label(fits.x, "$X^+ y$", "ink", (1, 1))
    plane.points(theta, 11, color="green")
    plane.label(theta, r"$\theta$", "green", (-1, 1))

    notes = Notes(
        "# Primal",
        rf"$\green{{\theta}} = {tex(theta)}$",
        "# Dual",
        rf"$\alpha = {tex(alpha, rows=('blue', 'orange'))}$",
        rf"$X^\T \alpha = {tex(X.T @ alpha)}$",
        narrow=True,
    )
    caption = f"Both forms are ${number(np.linalg.norm(theta - fits.x), 3)}$ away from $X^+ y$."
    if not X.any():
        caption = r"With no rows to combine, $\theta$ is zero for every $\lambda$."
    elif fits.verdict == "many":
        caption += r" The rows span only a line, and $\theta$ never leaves it."
        if not np.allclose(X @ fits.x, Y):
            caption += r" They cannot both be fitted, so $\alpha$ grows like $1/\lambda$."
    return Drawing(plane, notes, caption=caption, alert=fits.verdict == "many")


RNG = np.random.default_rng(0)
WIDE, TARGETS = RNG.normal(size=(5, 40)) / 6, RNG.normal(size=40)
SHAPES = {"5 rows, 40 columns": WIDE, "40 rows, 5 columns": WIDE.T}
FADING = np.geomspace(1e-15, 10, 65)


def misses(X: Array, price: float) -> Array:
    """How far the primal and the dual formula, as written, land from the shortest solution."""
    (n, d), y = X.shape, TARGETS[: len(X)]
    primal = np.linalg.solve(X.T @ X + price * np.eye(d), X.T @ y)
    dual = X.T @ np.linalg.solve(X @ X.T + price * np.eye(n), y)
    return np.linalg.norm([primal, dual] - linalg.least_squares(X, y).x, axis=1)


@cache
def miss_curves(shape: str) -> Array:
    return np.array([misses(SHAPES[shape], price) for price in FADING]).T


@figure(
    price=Slider(r"Penalty $\lambda$", 1e-15, 10, 1e-11, log=True), shape=Choice("$X$", *SHAPES)
)
def limit(price: float, shape: str) -> Drawing:
    X = SHAPES[shape]
    (n, d), found, curves = X.shape, misses(X, price), miss_curves(shape)
    chart = Panel(
        (1e-15, 10), (1e-16, 10), "Distance from $X^+ y$", xlabel=r"$\lambda$", log="xy", aspect=2.6
    )
    chart.vline(price, color="muted", width=1)
    chart.curve(FADING, curves[0], color="blue", width=2.5, legend=f"primal, {d} × {d}")
    chart.curve(FADING, curves[1], color="orange", width=3, dash=True, legend=f"dual, {n} × {n}")
    chart.points(np.column_stack([(price, price), found]), 11, colors=("blue", "orange"))

    primal, dual = (np.linalg.cond(G + price * np.eye(len(G))) for G in (X.T @ X, X @ X.T))
    shown = (number(value, -1 if value > 1e3 else 1) for value in (primal, dual))
    caption = r"The condition numbers are $\blue{{{}}}$ and $\orange{{{}}}$. ".format(*shown)
    spoiled = found.max() > 2 * found.min()
    caption += "Rounding now rules the larger system." if spoiled else "The two answers agree."
    return Drawing(chart, caption=caption, alert=bool(spoiled))
