from functools import cache

import numpy as np

from gramian import SVC
from gramian.book.drawing import Array, Drawing, Handle, Panel, Sketch, Slider, figure, number
from gramian.book.parts.p11_support_vector_machines import classes

X, Y = classes.labelled(classes.PLUS, classes.MINUS)


@cache
def record() -> float:
    return float(SVC(kernel="linear", C=np.inf).fit(X, Y).margin_[0])


@figure(
    first=Handle((-3.2, 1.2), step=0.1),
    second=Handle((3.2, -0.8), step=0.1),
    length=Slider(r"Scale of $w$ and $b$", 0.25, 2, 1.5, step=0.05),
)
def room(first: Array, second: Array, length: float) -> Drawing:
    unit, offset = classes.through(first, second)
    distances = X @ unit + offset
    margins = Y * distances
    margin = margins.min()
    nearest = np.isclose(margins, margin)

    ground = Sketch(classes.VIEW, title="The empty band")
    classes.boundary(ground, unit, offset, max(margin, 0))
    feet = X - distances[:, None] * unit
    color = "green" if margin > 0 else "red"
    ground.segments(X, feet, color="muted", width=1, opacity=0.5)
    ground.segments(X[nearest], feet[nearest], color=color, width=3.5)
    classes.scatter(ground, X, Y)
    middle = (first + second) / 2
    ground.arrow(middle + length * unit, middle, "$w$", color="purple")
    ground.handle("first", first, "green")
    ground.handle("second", second, "green")

    chart = Panel(
        (0, 13), (-3, 7), "Each point's margin", xlabel="Least first", aspect=1, xticks={}
    )
    places = 1 + np.argsort(np.argsort(margins))
    for side, hue in ((Y > 0, "blue"), (Y < 0, "orange")):
        chart.bars(places[side], margins[side], color=hue, fill=0.6)
    scores = np.c_[places, length * margins]
    chart.points(scores, 8, "ring", color="purple", legend=r"before dividing by $\|w\|$")
    chart.hline(margin, color=color, legend=r"the least, $\gamma$")

    caption = rf"The margin is $\gamma = {number(margin)}$. The best line has ${number(record())}$."
    if not unit.any():
        caption = "The handles coincide, so $w = 0$. There is no line to measure a distance from."
    elif margin <= 1e-12:
        caption = (
            f"The margin is ${number(margin)}$: a point is not on its own side, so no band fits."
        )
    return Drawing(ground, chart, caption=caption, alert=margin <= 1e-12)
