import numpy as np

from gramian.book.drawing import Array, Drawing, Panel, Sketch, figure, number
from gramian.book.parts.p11_support_vector_machines import classes

PLUS = np.array([[-1.6, 1.2], [2, 1.6], [-0.2, 2.6], [1.2, 3], [-2.6, 2.8]])
MINUS = np.array([[-0.2, -1], [-2.4, -2], [2.4, -1.8], [0.6, -2.8], [-1.2, -3]])


def scales(top: float, yticks: dict[float, str] | None = None) -> Panel:
    sides = {1.0: "$y = +1$", 2.0: "$y = -1$"}
    title = "The two sides balance"
    return Panel((0.4, 2.6), (0, top), title, aspect=0.75, xticks=sides, yticks=yticks)


@figure(plus=classes.movable(PLUS), minus=classes.movable(MINUS))
def forces(plus: Array, minus: Array) -> Drawing:
    X, y = classes.labelled(plus, minus)
    if (model := classes.widest(X, y)) is None:
        chart = scales(1, yticks={})
        for place, color in enumerate(("blue", "orange"), 1):
            chart.bars(place, 2, 0.85, color=color, fill=0.2, width=1.5)
            chart.arrow((place, 0.95), (place, 0.6), color=color)
            chart.label((place, 0.5), "no limit", color, "center")
        caption = "The classes can push ever harder and still cancel, so the dual is unbounded."
        return classes.impasse(plus, minus, chart, caption)
    w, b = model.coef_[0], model.intercept_[0]
    alpha = classes.multipliers(model, len(X))
    shares, held = 2 * alpha / alpha.sum(), alpha > 1e-7 * alpha.max()
    idle = ~held & (y * (X @ w + b) < 1 + 1e-6)

    ground = Sketch(classes.VIEW, title="Rings and arrows show each share of the load")
    classes.boundary(ground, w, b, 1)
    push = -(y * shares)[:, None] * w / np.linalg.norm(w)
    ground.arrow(X[held] + 1.1 * push[held], X[held], color="purple")
    ground.points(X[held], 20 + 26 * shares[held], "ring", color="purple", width=2)
    classes.drag(ground, plus, minus)

    total = alpha.sum() / 2
    chart = scales(1.15 * total)
    for place, (side, color) in enumerate(((y > 0, "blue"), (y < 0, "orange")), 1):
        base = 0.0
        for i in np.flatnonzero(side & held):
            name = rf"\alpha_{{{i + 1}}}"
            chart.bars(place, alpha[i], 0.85, base, color=color, fill=0.2, width=1.5)
            if shares[i] > 0.07:
                text = f"${name} = {number(alpha[i], 3 if total < 1 else 1)}$"
                chart.label((place, base + alpha[i] / 2), text, color, "center", small=True)
            ground.label(X[i] - 0.4 * push[i] / shares[i], f"${name}$", color, y[i] * w)
            base += alpha[i]

    dual = alpha.sum() - np.sum((alpha * y @ X) ** 2) / 2
    caption = (
        rf"The dual reaches ${number(dual, 3)}$, and $\frac12\|w\|^2 = {number(w @ w / 2, 3)}$. "
        "They agree, so both are optimal."
    )
    if idle.any():
        caption = r"A point touches the band with $\alpha = 0$. Touching need not mean pushing."
    return Drawing(ground, chart, caption=caption, alert=bool(idle.any()))
