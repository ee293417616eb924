from functools import cache

import numpy as np
from scipy.linalg import solve_triangular

from gramian import LinearRegression, linalg
from gramian.book.drawing import Array, Drawing, Panel, Slider, figure, number

T, Z = np.random.default_rng(0).normal(size=(2, 30))
TRUTH = np.array([2.5, 0.5])
DIGITS = np.arange(0, 18.1, 0.25)
FLOOR = 1e-16


def design(digits: float) -> Array:
    return np.column_stack([T, T + 10.0**-digits * Z])


def solutions(X: Array) -> Array:
    """The weights by the normal equations, QR and the SVD; NaN where a route breaks down."""
    y, found = X @ TRUTH, np.full((3, 2), np.nan)
    if linalg.definiteness(X.T @ X) == "positive definite":
        found[0] = linalg.cholesky(X.T @ X).solve(X.T @ y)
    Q, R = np.linalg.qr(X)
    if R[1, 1]:
        found[1] = solve_triangular(R, Q.T @ y)
    found[2] = np.linalg.lstsq(X, y)[0]
    return found


def errors(found: Array) -> Array:
    return np.maximum(np.linalg.norm(found - TRUTH, axis=-1), FLOOR)


@cache
def error_curves() -> Array:
    return errors(np.array([solutions(design(digits)) for digits in DIGITS])).T


@figure(digits=Slider("Digits on which the columns agree", 0, 18, 1, step=0.25))
def solvers(digits: float) -> Drawing:
    X = design(digits)
    found, model = solutions(X), LinearRegression(fit_intercept=False).fit(X, X @ TRUTH)

    valley = Panel((-2, 5), (-2, 5), "The loss", xlabel="$w_1$", ylabel="$w_2$", aspect=None)
    _, s, Vt = np.linalg.svd(X, full_matrices=False)
    for level in (1, 3, 6, 10):
        half_axes = np.minimum(level / np.maximum(s, FLOOR), 150)
        valley.ellipse(TRUTH, Vt.T * half_axes, color="muted", fill=0.05, width=1)
    valley.label(TRUTH, "truth", "ink", (1, 1), small=True)

    chart = Panel((0, 18), (FLOOR / 5, 100), "Error in the weights", xlabel="Digits", log="y")
    chart.vline(digits, color="muted", width=1)
    routes = (("normal equations", "blue", 26), ("QR", "orange", 18), ("SVD", "purple", 11))
    for w, curve, (name, color, size) in zip(found, error_curves(), routes, strict=True):
        chart.curve(DIGITS, curve, color=color, dash=name == "SVD", legend=name)
        chart.points((digits, errors(w)), 9, color=color)
        valley.points(w, size, "ring", color=color, width=2.5)
    chart.points((digits, errors(model.coef_)), 9, "square", color="green", legend="gramian")
    valley.points(model.coef_, 6, "square", color="green")

    caption = f"The condition number is ${number(s[0] / max(s[1], FLOOR), -1)}$. "
    broken = bool(np.isnan(found[0]).any())
    if model.rank_ < 2:
        caption = "The columns differ by rounding at most. The whole floor of the valley fits, "
        caption += "and the SVD takes its point nearest to the origin."
    elif broken:
        caption += r"The matrix $X^\T X$ is singular to within rounding, though $X$ is not."
    else:
        caption += "The normal equations are off by ${}$, and QR by ${}$.".format(
            *(number(np.linalg.norm(w - TRUTH), -1) for w in found[:2])
        )
    return Drawing(valley, chart, caption=caption, alert=broken)
