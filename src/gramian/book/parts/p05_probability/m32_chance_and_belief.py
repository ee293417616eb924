import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Drawing, Notes, Panel, Sketch, Slider, figure, number

DICE = pr.Table.from_weights(1, a=range(1, 7), b=range(1, 7))
THROWS = np.mgrid[1:7, 1:7].reshape(2, -1).T
CELL = 0.46 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


@figure(
    first=Slider(r"$\blue{A}$: first die at most", 0, 6, 4, step=1),
    total=Slider(r"$\orange{B}$: total at least", 2, 13, 8, step=1),
)
def dice(first: int, total: int) -> Drawing:
    faces = {k: str(k) for k in range(1, 7)}
    board = Panel(
        (0.5, 6.5), (0.5, 6.5), xlabel="First die", ylabel="Second die", aspect=1.1,
        xticks=faces, yticks=faces,
    )  # fmt: skip
    board.polygon(THROWS[:, None] + CELL, color="paper", fill=1, width=0)
    board.polygon(THROWS[:, None] + CELL, color="muted", fill=0.08, width=0)
    board.polygon(THROWS[THROWS[:, 0] <= first, None] + CELL, color="blue", fill=0.3, legend="$A$")
    board.points(THROWS[THROWS.sum(axis=1) >= total], 20, color="orange", legend="$B$")

    A = DICE.probability(lambda a: a <= first)
    B = DICE.probability(lambda a, b: a + b >= total)
    both = DICE.probability(lambda a, b: a <= first and a + b >= total)
    either = DICE.probability(lambda a, b: a <= first or a + b >= total)
    a, b, ab, union = (round(36 * p) for p in (A, B, both, either))
    notes = Notes(
        "# The events",
        rf"$P(\blue{{A}}) = {a}/36$",
        rf"$P(\orange{{B}}) = {b}/36$",
        rf"$P(A \text{{ and }} B) = {ab}/36$",
        "# Their union",
        rf"$\dfrac{{\blue{{{a}}} + \orange{{{b}}} - {ab}}}{{36}} = \dfrac{{{union}}}{{36}}$",
    )
    caption = f"Adding the two chances would count the overlap, {ab} of the 36 cells, twice."
    if not ab:
        caption = "The events have no outcome in common, so their chances simply add."
    return Drawing(board, notes, caption=caption, alert=not ab)


MOST = 1000
COUNTS = np.arange(1, MOST + 1)


@figure(
    bias=Slider("Bias $p$", 0, 1, 0.6, step=0.01),
    flips=Slider("Flips $N$", 1, MOST, 300, step=1, log=True),
)
def settle(bias: float, flips: int) -> Drawing:
    coin = pr.Table([1 - bias, bias], heads=[0, 1])
    heads = coin.sample(13 * MOST, rng=2)["heads"].reshape(13, MOST)[:, :flips]
    shares = heads.cumsum(axis=1) / COUNTS[:flips]

    across = max(8, int(np.ceil(np.sqrt(flips))))
    seats = np.column_stack([np.arange(flips) % across, -(np.arange(flips) // across)])
    tray = Sketch((-1, across), (-across, 1), "The flips")
    tray.points(seats[heads[0] == 1], 200 / across, color="blue", legend="heads")
    tray.points(seats[heads[0] == 0], 150 // across, "ring", color="muted", width=1, legend="tails")

    chart = Panel((1, MOST), (-0.03, 1.03), "Share of heads", xlabel="Flips", log="x", aspect=1.5)
    n = np.geomspace(1, MOST, 60)
    miss = 2 * np.sqrt(bias * (1 - bias) / n)
    low, high = np.clip([bias - miss, bias + miss], 0, 1)
    chart.band(n, low, high, color="green", fill=0.13, legend="two typical misses")
    shown = np.unique(np.geomspace(1, flips, 110).round().astype(int))
    chart.curve(shown, shares[1:, shown - 1], color="muted", width=1, opacity=0.4)
    chart.hline(bias, color="green", dash=True, legend="$p$")
    chart.curve(shown, shares[0, shown - 1], color="blue", width=2.5)
    chart.points((flips, shares[0, -1]), 10, color="blue")

    certain = bias in (0, 1)
    caption = f"Heads in {heads[0].sum()} of {flips}: a share of ${number(shares[0, -1], 3)}$."
    if certain:
        caption = "One outcome has all the probability. Every run is right from its first flip."
    return Drawing(tray, chart, caption=caption, alert=certain)
