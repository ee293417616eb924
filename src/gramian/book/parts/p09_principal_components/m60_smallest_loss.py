import numpy as np

from gramian import PCA, LinearRegression
from gramian.book.drawing import (
    Array,
    Drawing,
    Handle,
    Panel,
    Plane,
    Points,
    Toggle,
    figure,
    number,
)
from gramian.book.parts.p09_principal_components.clouds import heading

START = [(1.4, 2.6), (2.6, 1.2), (0.8, -0.6), (-0.6, 0.8), (-1.6, -2.4), (-2.6, -1.6)]


@figure(
    X=Points(START, (-3, 3), count=(2, 12), step=0.2),
    tip=Handle((3.5, 0.6), (-3.8, 3.8)),
    compare=Toggle("Compare with regression"),
)
def budget(X: Array, tip: Array, compare: bool) -> Drawing:
    model = PCA().fit(X)
    mean, (most, least) = model.mean_, model.transform(X).var(axis=0)
    u = heading(round(np.degrees(np.arctan2(*(tip - mean)[::-1]))))
    rebuilt = mean + np.outer((X - mean) @ u, u)
    retained, lost = (np.sum(D**2) / len(X) for D in (rebuilt - mean, X - rebuilt))
    total, tie = most + least, np.isclose(most, least)

    plane = Plane((-4, 4), title="Points and their reconstructions")
    if compare and not tie:
        plane.line(mean, model.components_[0], color="purple", legend="first component")
    if compare and np.ptp(X[:, 0]):
        slope = LinearRegression().fit(X[:, :1], X[:, 1]).coef_[0]
        plane.line(mean, (1, slope), color="orange", dash=True, legend="regression")
    plane.polygon([mean, rebuilt[0], X[0]], color="muted", fill=0.12, width=1)
    plane.line(mean, u, color="blue", width=1.5)
    plane.segments(mean, rebuilt[0], color="green", width=5)
    plane.segments(X, rebuilt, color="red")
    plane.points(rebuilt, 8, color="green")
    plane.points(mean, 9, "cross", width=2)
    plane.handle("X", X, "ink")
    plane.handle("tip", mean + ((tip - mean) @ u) * u, "blue", square=True)

    top, names = 1.15 * total if total > 1e-9 else 1, {1.0: "retained", 2.0: "lost", 3.0: "total"}
    bars = Panel((0.4, 3.6), (0, top), "Variance", aspect=1, xticks=names)
    bars.bars([1, 3], retained, 0.7, color="green")
    bars.bars([2, 3], lost, 0.7, base=[0, retained], color="red")
    limits = np.array([[1, most], [2, least]])
    bars.segments(limits - [0.45, 0], np.add(limits, [0.45, 0]), dash=True, legend="best possible")
    for at, value in enumerate((retained, lost, total), 1):
        bars.label((at, value), f"${number(value)}$", boxed=True)

    caption = rf"$\green{{{number(retained)}}} + \red{{{number(lost)}}} = {number(total)}$. "
    if total < 1e-9:
        caption = "The points coincide. The mean rebuilds them all, and there is nothing to share."
    elif tie:
        caption += "The two eigenvalues are equal, so every line loses exactly half."
    elif least < 1e-9:
        caption += "The points are in a row, and the line along it loses nothing."
    elif lost - least < 2e-4 * total:
        caption += "This is the first component: it retains the most, and so loses the least."
    else:
        caption += f"The best line would lose only ${number(least)}$."
    return Drawing(plane, bars, caption=caption, alert=bool(tie or least < 1e-9))
