import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Array, Drawing, Handle, Notes, Plane, Points, figure, number, tex
from gramian.book.parts.props import on_circle

START = [(-2, -1.4), (-1.4, 0), (-0.6, -1), (0, 0.6), (0.8, -0.2), (1.2, 1.4), (2, 0.8)]
DIAL = 3.5


@figure(
    X=Points(START, (-3, 3), count=(2, 16), step=0.2),
    dial=Handle((0.96 * DIAL, -0.28 * DIAL), (-4, 4), on=lambda p: DIAL * on_circle(p)),
)
def cloud(X: Array, dial: Array) -> Drawing:
    fit, a = pr.Gaussian.fit(X), dial / DIAL
    shadow = a @ fit
    plane = Plane((-4, 4))
    axes = fit.factor @ np.eye(fit.rank, 2)  # a flat cloud has fewer than two
    for radius in (2, 1):
        plane.ellipse(fit.mean, radius * axes, color="green")
    feet = np.outer(X @ a, a)
    plane.line((0, 0), a, color="orange", width=1)
    plane.segments(X, feet, color="muted", width=1, opacity=0.5)
    ends = np.outer(shadow.mean + shadow.std * [-1, 1], a)
    plane.path(ends, color="orange", width=9, opacity=0.45, legend="one deviation each way")
    plane.points(feet, 5, color="orange")
    plane.points(fit.mean, 10, "cross", color="green", width=2.5, legend="mean")
    plane.handle("X", X, "blue")
    plane.handle("dial", dial, "orange", "$a$", square=True)

    rho = fit.correlation[0, 1] if fit.std.min() > 1e-9 else np.nan
    notes = Notes(
        "# Mean and covariance",
        rf"$\mu = {tex(fit.mean)}$",
        rf"$\green{{\Sigma}} = {tex(fit.covariance)}$",
        "# Correlation",
        rf"$\rho = {number(rho)}$",
        "# Variance of the shadows",
        rf"$\orange{{a}}^\T \Sigma\,\orange{{a}} = {number(shadow.covariance[0, 0])}$",
    )
    least, most = np.linalg.eigvalsh(fit.covariance)
    caption = (
        "The points coincide. Nothing varies, so there is no correlation to speak of.",
        "The points lie on a line. The ellipse is flat, and across it the variance is zero.",
        f"As $a$ turns, the variance runs between the eigenvalues, ${number(least)}$ and "
        f"${number(most)}$.",
    )[fit.rank]
    return Drawing(plane, notes, caption=caption, alert=fit.rank < 2)
