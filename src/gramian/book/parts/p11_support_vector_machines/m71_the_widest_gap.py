import numpy as np

from gramian.book.drawing import Array, Drawing, Notes, Sketch, figure, number, tex
from gramian.book.parts.p11_support_vector_machines import classes


@figure(plus=classes.movable(classes.PLUS), minus=classes.movable(classes.MINUS))
def gap(plus: Array, minus: Array) -> Drawing:
    X, y = classes.labelled(plus, minus)
    if (model := classes.widest(X, y)) is None:
        notes = Notes("# Infeasible", r"No $w$ and $b$ give every point $y_i(w^\T x_i + b) \ge 1$.")
        caption = "Some place lies in both hulls, and would have to be on both sides of the line."
        return classes.impasse(plus, minus, notes, caption)
    w, b, margin = model.coef_[0], model.intercept_[0], model.margin_[0]
    touching = y * (X @ w + b) < 1 + 1e-6
    alpha = classes.multipliers(model, len(X))
    ends = np.array([np.average(X[side], 0, alpha[side]) for side in (y > 0, y < 0)])

    ground = Sketch(classes.VIEW, title="The widest band")
    classes.boundary(ground, w, b, 1)
    classes.hulls(ground, (plus, minus))
    ground.segments(*ends, width=2.5, legend="the shortest bridge between the hulls")
    ground.points(ends, 7)
    ground.points(X[touching], 26, "ring", color="green", width=2, legend="touches the band")
    classes.drag(ground, plus, minus)
    notes = Notes(
        "# The solution",
        f"$w = {tex(w)}, \\quad b = {number(b)}$",
        "# Its cost",
        rf"$\frac12\|w\|^2 = {number(w @ w / 2)}$",
        "# The margin",
        rf"$1/\|w\| = \green{{{number(margin)}}}$",
        "# The band, and the bridge",
        rf"$2/\|w\| = {number(2 * margin)}$",
    )
    caption = f"{touching.sum()} of the {len(X)} points touch the band. The rest have no say in it."
    if margin < 0.1:
        caption = "The gap is nearly shut. To climb from $-1$ to $1$ across it, $w$ must be huge."
    return Drawing(ground, notes, caption=caption, alert=margin < 0.1)
