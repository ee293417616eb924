import numpy as np
from scipy.spatial.distance import pdist

from gramian import PCA
from gramian.book.drawing import Array, Choice, Drawing, Panel, Sketch, Slider, figure, number

ROWS, MOST = 120, 1000
RNG = np.random.default_rng(5)
CUBE = RNG.random((ROWS, MOST))
WEAVE = np.column_stack([np.eye(2), RNG.normal(0, 0.7, (2, MOST - 2))])
TABLES = {
    "fill a cube": CUBE,
    "lie near a sheet": CUBE[:, :2] @ WEAVE + RNG.normal(0, 0.02, (ROWS, MOST)),
}
BEARINGS = RNG.uniform(-np.pi, np.pi, ROWS - 1)
COMPASS = np.column_stack([np.cos(BEARINGS), np.sin(BEARINGS)])
EDGES = np.linspace(0, 2.4, 61)


def shares(gaps: Array) -> Array:
    return np.histogram(gaps / gaps.mean(), EDGES)[0] / len(gaps)


@figure(
    dimension=Slider("Dimension $D$", 2, MOST, 30, step=1, log=True),
    layout=Choice("The points", *TABLES),
)
def distances(dimension: int, layout: str) -> Drawing:
    X = np.ascontiguousarray(TABLES[layout][:, :dimension])
    gaps = pdist(X)
    mine = gaps[: ROWS - 1] / gaps[: ROWS - 1].max()
    kept = PCA(2).fit(X).explained_variance_ratio_.sum()

    view = Sketch((-1.1, 1.1), title="The view from one point")
    view.ellipse((0, 0), 1, color="muted", fill=0, width=1)
    view.ellipse((0, 0), mine.min(), color="orange", fill=0.12, dash=True, legend="nobody here")
    view.points(mine[:, None] * COMPASS, 6, color="blue")
    view.points((0, 0), 10)

    heights, centres = shares(gaps), (EDGES[1:] + EDGES[:-1]) / 2
    top = max(0.12, 1.1 * heights.max())
    chart = Panel((0, 2.4), (0, top), "Share of all pairs", xlabel="Distance ÷ mean", aspect=1.5)
    chart.bars(centres, heights, 0.036, color="blue")
    chart.curve(centres, shares(pdist(CUBE[:, :2])), color="muted", dash=True, legend="in a square")

    caption = f"The nearest point is {mine.min():.0%} as far as the farthest. The distances vary "
    caption += f"by ${number(gaps.std() / gaps.mean())}$ of their mean, and the best flat sheet "
    caption += f"retains {kept:.0%} of the variance."
    return Drawing(view, chart, caption=caption, alert=mine.min() > 0.8)
