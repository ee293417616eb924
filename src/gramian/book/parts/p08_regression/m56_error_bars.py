import numpy as np

from gramian import BayesianRidge, GaussianProcessRegressor
from gramian.book.drawing import Array, Choice, Drawing, Panel, Points, Slider, figure, number
from gramian.kernels import RBF

T = np.linspace(-5, 5, 81)
DRAWS = np.random.default_rng(2).normal(size=(7, len(T)))
START = [(-3.2, -1.2), (-2.6, -0.4), (-2, -0.7), (2, 1.1), (2.6, 0.6), (3.2, 1.2)]
KERNEL = RBF(length_scale=1)
COLUMNS = {"line": 2, "cubic": 4}


def belief(model: str, data: Array, sigma: float) -> tuple[Array, Array]:
    """The mean and the covariance of the curve's values on T."""
    x, y = data.T
    if model not in COLUMNS:
        if not len(data):
            return 0 * T, KERNEL(T[:, None])
        process = GaussianProcessRegressor(KERNEL, alpha=sigma**2, optimizer=None)
        return process.fit(x[:, None], y).predict(T[:, None], return_cov=True)
    seen, asked = (np.vander(t / 3, COLUMNS[model]) for t in (x, T))
    if not len(data):
        return 0 * T, asked @ asked.T
    fit = BayesianRidge(noise_variance=sigma**2, prior_variance=1, fit_intercept=False).fit(seen, y)
    return fit.predict(asked), asked @ fit.posterior_.covariance @ asked.T


@figure(
    data=Points(START, (-4.8, 4.8), (-2.8, 2.8), count=(0, 20), step=0.05),
    model=Choice("Model", "Gaussian process", *COLUMNS),
    sigma=Slider(r"Noise $\sigma$", 0.05, 1, 0.3, step=0.05),
)
def band(data: Array, model: str, sigma: float) -> Drawing:
    mean, covariance = belief(model, data, sigma)
    doubt = np.sqrt(np.maximum(covariance.diagonal(), 0))
    whole = np.hypot(doubt, sigma)
    # The symmetric square root changes smoothly, so the draws do not jump during a drag.
    values, V = np.linalg.eigh(covariance)
    curves = mean + DRAWS @ (V * np.sqrt(np.maximum(values, 0))) @ V.T

    plot = Panel((-5, 5), (-3.2, 3.2), xlabel="$x$", ylabel="$y$", aspect=2.3)
    for spread, fill, name in ((whole, 0.1, "a new value"), (doubt, 0.22, "the curve")):
        low, high = mean - 1.96 * spread, mean + 1.96 * spread
        plot.band(T, low, high, color="green", fill=fill, legend=f"95% for {name}")
    plot.curve(T, curves, color="purple", width=1, opacity=0.6, legend="draws")
    plot.curve(T, mean, color="green", width=3, legend="mean")
    plot.handle("data", data, "ink")

    middle = len(T) // 2
    caption = rf"At $x = 0$ the curve has the deviation $\green{{{number(doubt[middle])}}}$, "
    caption += f"and a new value has ${number(whole[middle])}$."
    misses = np.abs(data[:, 1] - np.interp(data[:, 0], T, mean))
    outside = int(np.sum(misses > 3 * np.interp(data[:, 0], T, whole)))
    if not len(data):
        caption = "With no data, this is the prior: what the model believes before it looks."
    elif outside:
        caption += f" The fit misses {outside} of the points by over three deviations, and the "
        caption += "band takes no notice."
    elif not np.ptp(data[:, 0]):
        caption += " All the data are at one input, so any slope there comes from the prior."
    return Drawing(plot, caption=caption, alert=bool(outside) or not len(data))
