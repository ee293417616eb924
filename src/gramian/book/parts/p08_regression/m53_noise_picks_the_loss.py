import numpy as np

from gramian import LinearRegression, QuantileRegressor, StudentTRegressor
from gramian.book.drawing import Array, Drawing, Handle, Panel, Slider, figure, number

INPUTS = np.linspace(0.5, 4.5, 9)
GOOD = np.column_stack([INPUTS, 2 + 0.6 * INPUTS + 0.3 * np.sin(2.4 * np.arange(9))])
R = np.linspace(-8, 8, 161)


@figure(
    stray=Handle((5, -1), (0, 14), (-1.5, 8.5), step=0.1),
    nu=Slider(r"Degrees of freedom $\nu$", 1, 100, 3, log=True),
)
def outlier(stray: Array, nu: float) -> Drawing:
    data = np.vstack([GOOD, stray])
    models = (LinearRegression(), QuantileRegressor(alpha=0), StudentTRegressor(df=nu, tol=1e-3))
    pulls = (R, np.where(abs(R) < 0.01, np.nan, np.sign(R)), (nu + 1) * R / (nu + R**2))
    looks = (("Gaussian", "blue"), ("Laplace", "orange"), ("Student-t", "green"))

    plot = Panel((-0.4, 14.4), (-2, 9), "Three fits", xlabel="$x$", ylabel="$y$", aspect=1.5)
    chart = Panel((-8, 8), (-4, 4), "The pull of a point", xlabel="Residual", aspect=1)
    slopes = []
    for model, pull, (name, color) in zip(models, pulls, looks, strict=True):
        model.fit(data[:, :1], data[:, 1])
        slopes.append(model.coef_[0])
        through, along, dash = (0, model.intercept_), (1, slopes[-1]), name == "Laplace"
        width = 2 if name == "Gaussian" else 3.5
        plot.line(through, along, color=color, width=width, dash=dash, legend=name)
        chart.curve(R, pull, color=color, width=width, dash=dash)
    chart.label((3, 3), "Gaussian", "blue", "left", small=True)
    chart.label((6, 1), "Laplace", "orange", "above", small=True)
    chart.label((-5.5, pulls[2][25]), "Student-t", "green", "above", small=True)
    plot.points(GOOD, 8)
    plot.handle("stray", stray, "red")

    caption = r"The slopes are $\blue{{{}}}$, $\orange{{{}}}$ and $\green{{{}}}$. "
    caption = caption.format(*map(number, slopes))
    fooled = stray[0] > 7 and abs(slopes[1] - 0.6) > 0.2
    if fooled:
        caption += "With so long a lever, one point outweighs nine even for the absolute loss."
    elif np.ptp(slopes) < 0.06:
        caption += "The point hardly turns any of the lines."
    else:
        caption += "The other points were made with a slope of $0.6$."
    return Drawing(plot, chart, caption=caption, alert=bool(fooled))
