import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Array, Drawing, Handle, Panel, figure, number

STEP = 0.05
GRID = np.arange(-60, 61) / 20


def _crescent(x: Array, y: Array) -> Array:
    return np.maximum(1 - ((x + 1.2 - 0.6 * y**2) / 1.1) ** 2 - (y / 2.3) ** 2, 0) ** 2


JOINT = pr.Table.from_density(_crescent, x=GRID, y=GRID)
ACROSS, UP = (JOINT.marginal(name).probabilities / STEP for name in "xy")


@figure(at=Handle((-0.4, 2.6), (-2.8, 2.8), (2.6, 2.6), step=STEP))
def crescent(at: Array) -> Drawing:
    k = np.abs(GRID - at[0]).argmin()
    joint = Panel((-3, 3), (-3, 3), "The joint, $p(x, y)$", xlabel="$x$", ylabel="$y$", aspect=1.1)
    heights = JOINT.probabilities.T / JOINT.probabilities.max()
    joint.heatmap(heights, color="purple", opacity=0.75)
    joint.contours(heights, [0.03, 0.25, 0.5, 0.75], color="purple", opacity=0.6)
    joint.band(GRID, -3, 1.3 * ACROSS - 3, color="blue", fill=0.3, width=1.5, legend="$p(x)$")
    joint.polygon(np.c_[1.3 * UP - 3, GRID], color="orange", fill=0.3, legend="$p(y)$")
    joint.vline(GRID[k], color="green", width=2.5)
    joint.handle("at", at, "green")

    possible = ACROSS[k] > 0
    cut = JOINT.given(x=GRID[k]).probabilities / STEP if possible else 0 * GRID
    reach = max(1, 1.08 * cut.max())
    face = Panel((0, reach), (-3, 3), "The slice", xlabel="Density", aspect=0.9)
    face.curve(UP, GRID, color="orange", dash=True, legend="$p(y)$")
    if not possible:
        caption = "This $x$ never occurs. The slice is empty, so there is no conditional."
        return Drawing(joint, face, caption=caption, alert=True)
    face.polygon(np.c_[cut, GRID], color="green", width=2.5, legend=r"$p(y \mid x)$")
    face.polygon(np.c_[cut * ACROSS[k], GRID], color="purple", fill=0.4, legend="before scaling")
    humps = "one hump" if cut[60] == cut.max() else "two humps"
    caption = (
        f"The cut face has the area $p(x) = {number(ACROSS[k], 3)}$. Divided by that, it is a "
        f"density with {humps}."
    )
    return Drawing(joint, face, caption=caption)
