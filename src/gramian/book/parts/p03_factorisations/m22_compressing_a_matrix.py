from functools import cache

import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Choice, Drawing, Panel, Sketch, Slider, figure, number

ROWS, COLUMNS, MOST = 90, 120, 60
EXTENT = (0, COLUMNS, 0, ROWS)


def lighthouse() -> Array:
    y, x = np.mgrid[ROWS:0:-0.5, 0:COLUMNS:0.5]
    scene = 0.8 - 0.006 * y
    tower = (abs(x - 34) < 10 - 0.07 * y) & (y < 64)
    for where, brightness in (
        ((x > 34) & (abs(y - 69 + 0.08 * (x - 34)) < 0.13 * (x - 30)), 0.85 - 0.002 * x),
        (np.hypot(x - 13, y - 77) < 7, 1),
        (np.hypot(x - 16.5, y - 79) < 6, 0.8 - 0.006 * y),
        (y < 26, 0.3 + 0.07 * np.sin(1.5 * y + 1.5 * np.sin(0.25 * x))),
        ((x > 93) & (y > 22) & (y < 46 - 1.9 * (x - 93)), 1),
        ((x < 91.5) & (y > 22) & (y < 42 + 2.4 * (x - 91.5)), 0.92),
        ((y > 16) & (y < 21) & (abs(x - 94) < y - 7), 0.05),
        (tower, np.where(y // 9 % 2, 0.2, 0.97)),
        ((abs(x - 34) < 4) & (abs(y - 69) < 4), 1),
        ((abs(x - 34) < 8) & (abs(y - 64.5) < 1.2), 0.05),
        ((y > 73) & (y < 80 - abs(x - 34)), 0.05),
        (y < 21 - ((x - 30) / 8) ** 2 + np.sin(0.6 * x), 0.08),
    ):
        scene = np.where(where, brightness, scene)
    return scene.reshape(ROWS, 2, COLUMNS, 2).mean(axis=(1, 3))


def tartan() -> Array:
    def stripes(count: int, width: int, period: int) -> Array:
        return (np.arange(count) + 4) % period < width

    bands = ((0.3, 14, 30), (0.15, 2, 10))
    lines = (c * np.add.outer(1.0 * stripes(ROWS, *at), stripes(COLUMNS, *at)) for c, *at in bands)
    return 0.95 - sum(lines) + 0.3 * np.outer(stripes(ROWS, 4, 30), stripes(COLUMNS, 4, 30))


PICTURES = {
    "lighthouse": lighthouse(),
    "tartan": tartan(),
    "noise": np.random.default_rng(0).random((ROWS, COLUMNS)),
}


@cache
def spectrum(picture: str) -> tuple[Array, int]:
    A = PICTURES[picture]
    return np.linalg.svd(A, compute_uv=False), linalg.rank(A)


@figure(picture=Choice("Picture", *PICTURES), k=Slider("Layers $k$", 1, MOST, 8, step=1))
def layers(picture: str, k: int) -> Drawing:
    A, (s, rank) = PICTURES[picture], spectrum(picture)
    best = linalg.low_rank(A, k)

    original, kept, newest = (
        Sketch(EXTENT[:2], EXTENT[2:], title)
        for title in ("The matrix $A$", f"$A_{{{k}}}$", f"Layer {k} alone, magnified")
    )
    original.image(A, EXTENT)
    kept.image(best.matrix, EXTENT)
    if k <= rank:
        newest.cells(best.term(k - 1), EXTENT)
    else:
        newest.label((COLUMNS / 2, ROWS / 2), "Empty", "muted", "center", boxed=True)

    chart = Panel((0, ROWS + 1), (0.01, 100), "Singular values", log="y", aspect=5)
    index, heights = np.arange(1, ROWS + 1), np.maximum(s - 0.01, 0)
    chart.bars(index[:k], heights[:k], base=0.01, color="green", legend="kept")
    chart.bars(index[k:], heights[k:], base=0.01, color="muted", fill=0.4, legend="dropped")

    caption = f"{best.energy:.2%} of the energy, in {best.storage / A.size:.0%} of the numbers."
    if k >= rank:
        caption += f" The rank is {rank}, so this is exact."
    elif best.storage > A.size:
        caption += " The layers now take more room than the picture itself."
    else:
        errors = number(best.frobenius_error), number(best.operator_error)
        caption += " The Frobenius error is ${}$, and the operator error ${}$.".format(*errors)
    alert = k >= rank or best.storage > A.size
    return Drawing(original, kept, newest, chart, caption=caption, alert=alert, columns=3)
