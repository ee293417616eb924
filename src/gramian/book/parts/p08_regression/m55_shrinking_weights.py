from functools import cache

import numpy as np

from gramian import Lasso, Ridge, lasso_path, linalg, ridge_path
from gramian.book.drawing import Array, Drawing, Handle, Panel, Plane, Slider, figure, number

PRICES = np.geomspace(0.01, 300, 60)


@figure(
    free=Handle((2.6, 0.8), (-3, 3), step=0.1),
    price=Slider(r"Price $\lambda$", 0.02, 20, 2.5, log=True),
    rho=Slider("Correlation of the features", -0.9, 0.9, 0.4, step=0.05),
)
def touch(free: Array, price: float, rho: float) -> Drawing:
    X = linalg.cholesky([[1, rho], [rho, 1]]).L.T
    y = X @ free
    ridge = Ridge(price, fit_intercept=False).fit(X, y).coef_
    lasso = Lasso(price / 4, fit_intercept=False).fit(X, y).coef_
    paths = (
        ridge_path(X, y, PRICES, fit_intercept=False).coef,
        lasso_path(X, y, alphas=np.linspace(3, 0.01, 80))[1].T,
    )

    planes = []
    looks = (("Ridge", "blue", 2), ("Lasso", "orange", 1))
    for w, path, (name, color, p) in zip((ridge, lasso), paths, looks, strict=True):
        plane = Plane((-3.6, 4.4), (-3.4, 3.4), f"{name}: $({number(w[0])}, {number(w[1])})$")
        contour = np.linalg.inv(X) * np.linalg.norm(y - X @ w)
        for share in (1 / 3, 2 / 3, 1):
            plane.ellipse(free, share * contour, color="muted", fill=0.04, width=0.5 + share**4)
        plane.polygon(np.linalg.norm(w, p) * linalg.unit_ball(p), color=color, width=2)
        plane.path(path, color="green", dash=True)
        plane.points(w, 12, color="green")
        plane.label((4.3, 0), "$w_1$", "muted", (-1, -1))
        plane.label((0, 3.3), "$w_2$", "muted", (-1, -1))
        planes.append(plane)
    planes[0].handle("free", free, "ink")
    planes[1].handle("free", free, "ink")

    if not free.any():
        caption = "Least squares already gives zero, so there is nothing to shrink."
    elif not lasso.any():
        caption = "No feature is worth this price to the lasso. Ridge still keeps a little weight."
    elif lasso.all():
        caption = "The contour meets a side of the diamond, so the lasso keeps both features."
    else:
        dropped = 1 if lasso[1] else 2
        caption = f"The contour meets a corner of the diamond: $w_{dropped}$ is exactly zero."
    return Drawing(*planes, caption=caption, alert=not lasso.any())


INPUTS, T, NOISE = np.linspace(0, 1, 16), np.linspace(0, 1, 81), 0.4
SAMPLES = np.sin(6.5 * INPUTS) + np.random.default_rng(3).normal(0, NOISE, (14, 16))
GRID = np.geomspace(1e-5, 100, 43)


def bumps(t: Array) -> Array:
    return np.exp(-(((t[:, None] - np.linspace(0, 1, 16)) / 0.13) ** 2))


def smoothers(prices: Array) -> Array:
    """For each price, the matrix that takes outputs to the fitted curve: the fit is linear in y."""
    return ridge_path(bumps(INPUTS), np.eye(16), prices, fit_intercept=False).coef @ bumps(T).T


def error_parts(S: Array) -> Array:
    """Squared bias, variance and their sum, averaged over T."""
    bias = np.mean((np.sin(6.5 * INPUTS) @ S - np.sin(6.5 * T)) ** 2, axis=-1)
    variance = NOISE**2 * np.mean((S**2).sum(axis=-2), axis=-1)
    return np.array([bias, variance, bias + variance])


@cache
def error_curves() -> Array:
    return error_parts(smoothers(GRID))


@figure(price=Slider(r"Price $\lambda$", 1e-5, 100, 1e-3, log=True))
def tradeoff(price: float) -> Drawing:
    S = smoothers(np.array([price]))[0]
    bias, variance, total = error_parts(S)

    plot = Panel((0, 1), (-2, 2), "Fourteen samples, fourteen fits", xlabel="$x$", aspect=1.4)
    plot.curve(T, SAMPLES @ S, color="blue", width=1.2, opacity=0.45)
    plot.curve(T, np.sin(6.5 * INPUTS) @ S, color="orange", width=3.5, legend="average fit")
    plot.curve(T, np.sin(6.5 * T), dash=True, legend="truth")

    chart = Panel((1e-5, 100), (0, 0.3), "Error", xlabel=r"$\lambda$", log="x", aspect=1.1)
    looks = (("bias²", "orange"), ("variance", "blue"), ("sum", "green"))
    for curve, (name, color) in zip(error_curves(), looks, strict=True):
        chart.curve(GRID, curve, color=color, width=2.5, dash=name == "bias²", legend=name)
    chart.vline(price, color="muted", width=1)
    chart.points((price, total), 11, color="green")

    caption = rf"Squared bias $\orange{{{number(bias, 3)}}}$ and variance "
    caption += rf"$\blue{{{number(variance, 3)}}}$ make $\green{{{number(total, 3)}}}$. "
    caption += f"The best price brings that down to ${number(error_curves()[2].min(), 3)}$."
    return Drawing(plot, chart, caption=caption)
