import numpy as np

from gramian import linalg
from gramian.book.drawing import Drawing, Notes, Plane, Slider, figure, number, tex

Z = np.random.default_rng(3).normal(size=(350, 2))
COLORS = ("blue", "orange")


@figure(
    rho=Slider(r"Correlation $\rho$", -1.2, 1.2, 0.75, step=0.05),
    spread=Slider("Spread $s_2$", 0.5, 1.5, 1.25, step=0.25),
)
def cloud(rho: float, spread: float) -> Drawing:
    rho = round(rho, 2)
    Sigma = np.array([[1, rho * spread], [rho * spread, spread**2]])
    before, after = Plane((-3.2, 3.2), title="Noise $z$"), Plane((-3.2, 3.2), title="$x = Lz$")
    clouds = [(before, np.eye(2))]
    try:
        root = linalg.cholesky(Sigma)
    except linalg.NotPositiveDefinite as error:
        pivot, factor = error.pivot, f"Stops at pivot {error.index + 1}"
        if abs(rho) == 1:
            clouds.append((after, np.c_[linalg.square_root(Sigma), [0, 0]]))
            caption = "The second pivot is zero. The cloud is a line, as $x_1$ fixes $x_2$."
        else:
            X = after.lattice()
            after.contours(-((X @ Sigma) * X).sum(axis=1), 0, color="red", fill=0.15)
            after.arrow(error.witness, label="$w$", color="red")
            after.label((0, -2.6), "No such cloud", "red", "center", boxed=True)
            caption = r"A negative pivot. Along $w$, the squared spread $w^\T \Sigma w$ is below 0."
    else:
        clouds.append((after, root.L))
        pivot, factor = root.pivots[1], f"${tex(root.L, columns=COLORS)}$"
        caption = f"Of the squared spread of $x_2$, {1 - rho**2:.0%} is its own."
        caption += f" Area is scaled by ${number(np.exp(root.logdet() / 2))}$."

    for plane, L in clouds:
        plane.points(Z @ L.T, 4, color="green" if plane is after else "muted", opacity=0.55)
        plane.ellipse((0, 0), 2 * L, color="green" if plane is after else "muted", fill=0.06)
        for column, color in zip(L.T, COLORS, strict=True):
            plane.arrow(column, color=color, width=3)
    lines = ("# Covariance", f"${tex(Sigma)}$", "# Factor $L$", factor)
    notes = Notes(*lines, "# Pivots", f"$1$ and ${number(pivot)}$", narrow=True)
    return Drawing(before, after, notes, caption=caption, alert=abs(rho) >= 1)
