import numpy as np

from gramian import PCA, linalg
from gramian.book.drawing import Array, Drawing, Handle, Panel, Plane, Slider, figure, number
from gramian.book.parts.p09_principal_components.clouds import ROUND, heading

WIDE, REACH = 1.5, 3.4
DEGREES = np.arange(0, 181, 2)
HEADINGS = np.array([heading(d) for d in DEGREES.tolist()])


def on_rim(point: Array) -> Array:
    return REACH * heading(round(np.degrees(np.arctan2(point[1], point[0]))))


@figure(
    tip=Handle(REACH * heading(75), (-4, 4), on=on_rim),
    narrow=Slider("Width of the cloud", 0, WIDE, 0.6, step=0.05),
)
def turn(tip: Array, narrow: float) -> Drawing:
    X = ROUND * [WIDE, narrow] @ linalg.rotation(np.radians(30)).T
    S, u, model = X.T @ X / len(X), tip / REACH, PCA().fit(X)
    most, least = model.transform(X).var(axis=0)
    scores, tie = X @ u, narrow == WIDE

    plane = Plane((-4, 4), title="The points and their shadows")
    plane.segments(X, np.outer(scores, u), color="muted", width=1, opacity=0.3)
    plane.line((0, 0), u, color="blue", width=1)
    plane.points(X, 5, color="muted")
    plane.points(np.outer(scores, u), 7, color="green", opacity=0.75)
    plane.arrow(1.4 * S @ u, label="$Su$", color="orange")
    plane.handle("tip", tip, "blue", "$u$")

    ticks = {float(d): f"{d}°" for d in range(0, 181, 45)}
    chart = Panel((0, 180), (0, 2.8), "Variance of the scores", xlabel="Angle", xticks=ticks)
    chart.curve(DEGREES, np.sum(HEADINGS @ S * HEADINGS, axis=1), color="green", width=2.5)
    for value, name in ((most, r"\lambda_1"), (least, r"\lambda_2"))[: 2 - tie]:
        chart.hline(value, color="muted", width=1, dash=True)
        chart.label((165, value), f"${name}$", "muted")
    angle = round(np.degrees(np.arctan2(u[1], u[0]))) % 180
    chart.segments((angle, 0), (angle, scores.var()), color="blue")
    chart.points((angle, scores.var()), 12, color="blue")

    caption = rf"The variance along $u$ is $\green{{{number(scores.var())}}}$. "
    if tie:
        caption += "The cloud is round: every direction is an eigenvector, and none is the widest."
    elif np.isclose(scores.var(), most):
        caption += "This is the first principal component, and $Su$ lies along $u$."
    elif np.isclose(scores.var(), least):
        caption += "This is the other eigenvector, the narrowest direction."
        caption += " All the shadows coincide." * (narrow == 0)
    else:
        caption += f"Turn towards $Su$, and it climbs to ${number(most)}$."
    return Drawing(plane, chart, caption=caption, alert=tie)
