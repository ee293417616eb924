import numpy as np

from gramian.book.drawing import Drawing, Sketch, Time, between, figure, phase

ROWS = ["38983", "51089", "00276", "05991", "00178", "62069", "49984"]
PICTURE = np.array([[int(digit) for digit in row] for row in ROWS])
CELL = 0.47 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


@figure(t=Time(12, start=0.05))
def unrolling(t: float) -> Drawing:
    x = PICTURE.ravel()
    index = np.arange(x.size)
    row, column = np.unravel_index(index, PICTURE.shape)
    in_picture = np.column_stack([17 + 1.25 * (column - 2), 9.6 - 1.25 * row])
    in_list = np.column_stack([index, np.zeros(x.size)])
    # Rows leave from the top, one after another, and all come back together.
    moved = phase(t, 0.08 + 0.075 * row, 0.2 + 0.075 * row) * (1 - phase(t, 0.9, 0.99))
    centers = between(in_picture, in_list, moved[:, None])

    paper = Sketch((-1, 35), (-4.8, 10.6))
    for center, value in zip(in_picture, x, strict=True):
        paper.polygon(center + 1.25 * CELL, color="muted", fill=0.03 + value / 40, width=0)
    paper.polygon(in_list[:, None] + CELL, color="faint", fill=0, width=1)
    squares = centers[:, None] + between(1.25, 1, moved)[:, None, None] * CELL
    paper.polygon(squares, color="paper", fill=1, width=0)
    for center, square, value in zip(centers, squares, x, strict=True):
        paper.polygon(square, color="blue", fill=0.05 + value / 10, width=0)
        paper.label(center, str(value), "paper" if value > 5 else "ink", "center", small=True)
    grown = 0.35 * x * phase(moved, 0.8, 1)
    paper.bars(index, grown, 0.6, base=-4.4, color="blue", fill=0.45)

    arrived = int((moved == 1).sum())
    if arrived < x.size:
        caption = f"A picture with 7 rows and 5 columns. So far {arrived} pixels are in the list."
    else:
        paper.hline(-4.4 + 0.35 * x.mean(), color="orange", dash=True)
        caption = f"One vector of 35 numbers. They sum to {x.sum()}; the dashes mark their mean."
    return Drawing(paper, caption=caption)
