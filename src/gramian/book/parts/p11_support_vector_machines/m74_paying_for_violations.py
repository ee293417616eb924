import numpy as np

from gramian import SVC, SVR
from gramian.book.drawing import Array, Drawing, Panel, Sketch, Slider, figure, number
from gramian.book.parts.p11_support_vector_machines import classes

PLUS = np.r_[classes.PLUS, [[-1, -0.2], [2.8, -0.2]]]
MINUS = np.r_[classes.MINUS, [[1, -0.4], [-2.8, 1.4]]]


@figure(
    plus=classes.movable(PLUS),
    minus=classes.movable(MINUS),
    price=Slider("Price $C$", 0.01, 100, 0.1, log=True),
)
def slack(plus: Array, minus: Array, price: float) -> Drawing:
    X, y = classes.labelled(plus, minus)
    model = SVC(kernel="linear", C=price, tol=1e-6).fit(X, y)
    w, b = model.coef_[0], model.intercept_[0]
    margins = y * (X @ w + b)
    slacks = np.maximum(1 - margins, 0)
    paying, touching = slacks > 1e-4, abs(margins - 1) <= 1e-4
    flat = np.linalg.norm(w) < 1e-4

    ground = Sketch(classes.VIEW, title="The band, and who pays for it")
    if not flat:
        classes.boundary(ground, w, b, 1)
        goals = X + (y * slacks)[:, None] * w / (w @ w)
        ground.segments(X[paying], goals[paying], color="red", width=2.5, legend="slack")
    ground.points(X[touching], 26, "ring", color="green", width=2, legend="on the margin")
    classes.drag(ground, plus, minus)

    chart = Panel((-2, 4), (-0.2, 3.2), "The hinge", xlabel=r"$y_i(w^\T x_i + b)$", aspect=1)
    chart.bars(0, 5, 2, -1, color="green", fill=0.08)
    chart.path([(-2, 1), (0, 1), (0, 0), (4, 0)], color="muted", dash=True, legend="a mistake")
    chart.path([(-2, 3), (1, 0), (4, 0)], width=2, legend=r"the slack $\xi$")
    spots = np.c_[margins, slacks]
    chart.segments(spots[paying] * [1, 0], spots[paying], color="red")
    chart.points(spots[y > 0], 10, color="blue")
    chart.points(spots[y < 0], 9, "square", color="orange")

    caption = (
        rf"The cost is $\green{{{number(w @ w / 2, 3)}}}$ for $\frac12\|w\|^2$, plus "
        rf"$\red{{{number(price * slacks.sum(), 3)}}}$ for slack. Points that pay: {paying.sum()}. "
        f"On the wrong side: {(margins < 0).sum()}."
    )
    if flat:
        caption = "No direction is worth its price, so $w = 0$. Every point gets the same score."
    elif not paying.any():
        caption = "Nobody pays. This is the hard margin, and a higher price changes nothing."
    elif not touching.any():
        caption += " No point is on the margin, so $b$ could slide a little at no cost."
    return Drawing(ground, chart, caption=caption, alert=bool(flat))


TIMES = np.linspace(0.2, 5.8, 36)
READINGS = np.sin(1.3 * TIMES) + np.random.default_rng(2).normal(0, 0.2, len(TIMES))
LINE = np.linspace(0, 6, 121)


@figure(epsilon=Slider(r"Half-width $\varepsilon$", 0, 1.6, 0.25, step=0.05))
def tube(epsilon: float) -> Drawing:
    model = SVR(C=3, gamma=0.5, epsilon=epsilon).fit(TIMES[:, None], READINGS)
    curve, fitted = (model.predict(x[:, None]) for x in (LINE, TIMES))
    edges = READINGS.clip(fitted - epsilon, fitted + epsilon)
    P = np.c_[TIMES, READINGS]

    chart = Panel((0, 6), (-2, 2), xlabel="$x$", ylabel="$y$", aspect=2.4)
    chart.band(LINE, curve - epsilon, curve + epsilon, color="green", fill=0.14)
    chart.curve(LINE, curve, color="green", width=3)
    chart.segments(P, np.c_[TIMES, edges], color="red", width=2.5, legend="slack")
    chart.points(P, 6)
    chart.points(P[model.support_], 15, "ring", color="purple", legend="support vector")
    count = len(model.support_)
    caption = (
        f"{count} of the {len(P)} points hold the curve up. The rest lie in the tube for free."
    )
    if not count:
        caption = "A level tube holds every point, so the flattest fit of all costs nothing."
    elif not epsilon:
        caption = "With no tube, the loss is the absolute error, and every point has a say."
    return Drawing(chart, caption=caption, alert=not (count and epsilon))
