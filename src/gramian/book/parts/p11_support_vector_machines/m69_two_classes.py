from functools import cache

import numpy as np

from gramian import optimize as opt
from gramian.book.drawing import Array, Choice, Drawing, Handle, Panel, Sketch, figure
from gramian.book.parts.p11_support_vector_machines import classes

SETS = {
    "apart": classes.labelled(classes.PLUS, classes.MINUS),
    "one stray": classes.labelled(classes.PLUS, np.r_[classes.MINUS, [[1.6, 1.6]]]),
    "crosswise": classes.labelled(np.array([[2, 2], [-2, -2]]), np.array([[2, -2], [-2, 2]])),
}


@cache
def separable(name: str) -> bool:
    X, y = SETS[name]
    rows = y[:, None] * np.c_[X, np.ones(len(X))]
    return opt.linear_program(np.zeros(3), ineq=(-rows, -np.ones(len(X)))).certificate.ok


@figure(
    first=Handle((-3, -1.2), step=0.1),
    second=Handle((3, 1), step=0.1),
    data=Choice("Data", *SETS),
)
def mistakes(first: Array, second: Array, data: str) -> Drawing:
    X, y = SETS[data]
    w, b = classes.through(first, second)
    wrong = y * (X @ w + b) <= 1e-12

    ground = Sketch(classes.VIEW, title="Blue is predicted where $w$ points")
    classes.boundary(ground, w, b)
    classes.scatter(ground, X, y)
    ground.points(X[wrong], 22, "ring", color="red", width=2, legend="a mistake")
    middle = (first + second) / 2
    ground.arrow(middle + w, middle, "$w$", color="green")
    ground.handle("first", first, "green")
    ground.handle("second", second, "green")

    turns = np.linspace(-180, 180, 721)
    turned = complex(*w) * np.exp(1j * np.radians(turns))
    counts = (y[:, None] * ((X - middle) @ [turned.real, turned.imag]) <= 1e-12).sum(axis=0)
    chart = Panel(
        (-180, 180),
        (-0.5, len(X) + 0.5),
        "Mistakes, if you turn the line",
        xlabel="Degrees, about the foot of $w$",
        aspect=1,
        xticks={float(turn): f"${turn}$" for turn in range(-180, 181, 90)},
    )
    chart.band(turns, 0, counts, color="red", fill=0.08)
    chart.curve(turns, counts, color="red")
    chart.points((0, wrong.sum()), 12, color="green")
    chart.label((0, wrong.sum()), "now", "green", (-1, 1))

    caption = f"Mistakes: {wrong.sum()} of {len(X)}. Some line makes none: can you find one?"
    if not w.any():
        caption = (
            "One point fixes no line. With $w = 0$ every score is zero, and nothing is decided."
        )
    elif not separable(data):
        classes.hulls(ground, (X[y > 0], X[y < 0]))
        caption = f"Mistakes: {wrong.sum()} of {len(X)}. The hulls meet, so no line can be perfect."
    elif not wrong.any():
        caption = (
            "No mistakes. Many other lines do as well, and the count cannot choose among them."
        )
    return Drawing(ground, chart, caption=caption, alert=not (w.any() and separable(data)))
