import numpy as np

from gramian import LinearRegression
from gramian.book.drawing import Array, Drawing, Handle, Panel, Toggle, figure, number

INPUTS = np.arange(1.0, 8)
Y = np.array([2.1, 1.1, 3.2, 2.3, 4.0, 3.2, 5.1])
X = np.column_stack([np.ones(7), INPUTS])
CORNERS = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])


@figure(
    first=Handle((0.4, 2.4), (0, 8), (0, 6), step=0.1),
    second=Handle((7.8, 3.4), (0, 8), (0, 6), step=0.1),
    reveal=Toggle("Show the best line"),
)
def squares(first: Array, second: Array, reveal: bool) -> Drawing:
    best = LinearRegression(fit_intercept=False).fit(X, Y).coef_
    least = np.sum((Y - X @ best) ** 2)
    data, (run, rise) = np.column_stack([INPUTS, Y]), second - first

    plot = Panel((-0.4, 8.4), (-0.4, 6.4), "The data", xlabel="$x$", ylabel="$y$", aspect=None)
    bowl = Panel((-3, 5), (-0.6, 1.6), "The loss", xlabel="Intercept", ylabel="Slope", aspect=1)
    losses = ((Y - bowl.lattice(70) @ X.T) ** 2).sum(axis=1)
    bowl.contours(-losses, -least - np.array([1, 4, 9, 16, 25, 36]) ** 1.4, color="blue", fill=0.05)
    bowl.points(best, 10, "cross", color="green", width=2.5, legend="least squares")
    if reveal:
        plot.line((0, best[0]), (1, best[1]), color="green", dash=True, width=2.5)

    if run:
        w = np.array([first[1] - first[0] * rise / run, rise / run])
        r = Y - X @ w
        sides = np.column_stack([np.copysign(r, -r * w[1]), -r])  # on the side clear of the line
        plot.polygon(data[:, None] + CORNERS * sides[:, None], color="red", width=1)
        plot.segments(data, np.column_stack([INPUTS, X @ w]), color="red", width=2.5)
        bowl.points(w, 12, color="blue", legend="your line")
        caption = rf"$\hat{{y}} = {number(w[0])} {'-+'[int(w[1] >= 0)]} {number(abs(w[1]))}\,x$"
        caption += rf" has the loss $\red{{{number(r @ r)}}}$. "
        if np.allclose(w, best):
            caption += "No line does better: the residuals neither lift it nor turn it."
        else:
            caption += f"The least possible is ${number(least)}$."
    elif rise:
        caption = "An upright line has no slope, and gives no single prediction for any input."
    else:
        caption = "The handles coincide, and one point does not fix a line."

    plot.line(first, (run, rise), color="blue", width=3)
    plot.points(data, 9)
    plot.handle("first", first)
    plot.handle("second", second)
    return Drawing(plot, bowl, caption=caption, alert=not run)
