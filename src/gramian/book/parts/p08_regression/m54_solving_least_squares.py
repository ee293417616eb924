from contextlib import suppress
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
    with suppress(linalg.NotPositiveDefinite):
        found[0] = linalg.cholesky(X.T @ X).solve(X.T @ y)
    Q, R = np.linalg.qr(X)
    if R[1, 1]:
        found[1] = solve_triangular(R, Q.T @ y)
    found[2] = np.linalg.lstsq(X, y)[0]
    return found


def errors(found: Array) -> Array:
    return np.maximum(np.linalg.norm(found - TRUTH, axis=-1), FLOOR)


def rough(value: float) -> str:
    return number(value, 1 if 0.1 <= value < 1000 else -1)


@cache
def error_curves() -> Array:
    return errors(np.array([solutions(design(digits)) for digits in DIGITS])).T


@figure(digits=Slider("Shared digits", 0, 18, 7, step=0.25))
def solvers(digits: float) -> Drawing:
    X = design(digits)
    found, model = solutions(X), LinearRegression(fit_intercept=False).fit(X, X @ TRUTH)

    valley = Panel((-4, 7), (-4, 7), "The loss", xlabel="$w_1$", ylabel="$w_2$", aspect=None)
    _, s, Vt = np.linalg.svd(X, full_matrices=False)
    for level in (2, 6, 12, 20):
        half_axes = np.minimum(level / np.maximum(s, FLOOR), 150)
        valley.ellipse(TRUTH, Vt.T * half_axes, color="muted", fill=0.05, width=1)
    valley.segments(TRUTH, TRUTH + 1.5, width=1)
    valley.label(TRUTH + 1.5, "truth", "ink", (1, 1), small=True)

    chart = Panel(
        (0, 18), (FLOOR / 5, 100), "Error in the weights", xlabel="Shared digits", log="y"
    )
    chart.vline(digits, color="muted", width=1)
    chart.curve((0, 9), (FLOOR, 100), color="blue", width=1, dash=True)
    chart.curve((0, 18), (FLOOR, 100), color="orange", width=1, dash=True)
    chart.label((4.5, 1e-6), r"$\propto \kappa^2$", "blue", "left")
    chart.label((12, 1e-5), r"$\propto \kappa$", "orange", (1, -1))
    routes = (("normal equations", "blue", 26), ("QR", "orange", 18), ("SVD", "purple", 11))
    for w, curve, (name, color, size) in zip(found, error_curves(), routes, strict=True):
        chart.points(np.column_stack([DIGITS, curve]), 4.5, color=color, legend=name)
        chart.points((digits, errors(w)), 12, "ring", color=color, width=2.5)
        valley.points(w, size, "ring", color=color, width=2.5)
    chart.points((digits, errors(model.coef_)), 9, "square", color="green", legend="gramian")
    valley.points(model.coef_, 6, "square", color="green")

    caption = f"The condition number is ${rough(s[0] / max(s[1], FLOOR))}$. "
    broken = bool(np.isnan(found[0]).any())
    if model.rank_ < 2:
        caption = "The columns differ by rounding at most. The whole floor of the valley fits, "
        caption += "and the SVD takes its point nearest to the origin."
    elif broken:
        caption += r"Rounding has left $X^\T X$ with no positive second pivot, so Cholesky stops."
    else:
        caption += "The normal equations are off by ${}$, and QR by ${}$.".format(
            *(rough(float(np.linalg.norm(w - TRUTH))) for w in found[:2])
        )
    return Drawing(valley, chart, caption=caption, alert=broken)
