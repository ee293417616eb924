import numpy as np

from gramian import BasisRidge, Ridge, hilbert
from gramian.book.drawing import (
    SERIES,
    Array,
    Choice,
    Drawing,
    Panel,
    Points,
    Sketch,
    Slider,
    figure,
    number,
)

INTERVAL, DEGREE = (0, 2), 5
T = np.linspace(*INTERVAL, 101)
BASES = {
    "powers": hilbert.Monomials(INTERVAL, DEGREE),
    "Legendre": hilbert.Legendre(INTERVAL, DEGREE),
    "bumps": hilbert.BSplines(INTERVAL, degree=DEGREE),
}
VALUES = {name: basis(T) for name, basis in BASES.items()}
GRAMS = {name: hilbert.L2(INTERVAL).gram(basis) for name, basis in BASES.items()}
START = [(0.1, 0.6), (0.35, 2), (0.65, 1.6), (1, -0.6), (1.3, -1.6), (1.6, -0.6), (1.9, 1.4)]


@figure(
    data=Points(START, INTERVAL, (-2.7, 2.7), count=(1, 14), step=0.05),
    name=Choice("Basis", *BASES),
    price=Slider(r"Penalty $\lambda$", 1e-4, 10, 0.3, log=True),
)
def bases(data: Array, name: str, price: float) -> Drawing:
    x, y = data.T
    G, theta = GRAMS[name], BasisRidge(BASES[name], alpha=price).fit(x[:, None], y).coef_
    plain = {
        other: VALUES[other] @ Ridge(price, fit_intercept=False).fit(basis(x), y).coef_
        for other, basis in BASES.items()
    }

    view = (-0.06, 2.06), (-3, 3)
    steady = Panel(*view, r"Penalty $\theta^\T G\,\theta$", aspect=1.7)
    steady.curve(T, VALUES[name] @ theta, color="green", width=3.5, legend="in any basis")
    steady.handle("data", data, "ink")
    fickle = Panel(*view, r"Penalty $\theta^\T \theta$", aspect=1.7)
    others = [curve for other, curve in plain.items() if other != name]
    fickle.curve(T, plain[name], color="orange", width=3.5, legend="in this basis")
    fickle.curve(T, others, color="muted", width=1.2, dash=True, legend="in the others")
    fickle.points(data, 8)

    low = -1.1 if name == "Legendre" else -0.1
    shapes = Panel(INTERVAL, (low, 4 if name == "powers" else 1.1), "The basis", aspect=2.6)
    for values, color in zip(VALUES[name].T, SERIES, strict=True):
        shapes.curve(T, values, color=color)
    table = Sketch((0, 15), (0, 6), "Its Gram matrix $G$")
    table.cells(0.5 * np.sqrt(np.abs(G) / G.max()), (0, 15, 0, 6), top=1)
    for (i, j), entry in np.ndenumerate(G):
        text = number(entry, 2 if entry < 10 else 0)
        table.label((2.5 * j + 1.25, 5.5 - i), text, side="center")

    caption = rf"For the green curve, $\theta^\T \theta = {number(theta @ theta)}$ in this basis, "
    caption += rf"but $\theta^\T G\,\theta = {number(theta @ G @ theta)}$ in all three. "
    caption += f"The condition number of $G$ is ${number(np.linalg.cond(G), 0)}$."
    few = len(set(x)) <= DEGREE
    if few:
        caption += " With under six inputs, even the faintest penalty decides the shape."
    return Drawing(steady, fickle, shapes, table, caption=caption, alert=few, columns=2)
