import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Notes, Plane, Points, Slider, figure, tex

COLORS = ("blue", "orange")
CAPTIONS = {
    "one": "The lines cross once. Each step may turn a line, but never moves the crossing.",
    "none": "The lines are parallel. Elimination ends in a row that says 0 equals something else.",
    "many": "Only one condition remains, or none. A row becomes 0 = 0, and solutions are endless.",
}


def equation(pair: Array) -> list[int]:
    """[a, b, c] for the line ax + by = c through two points; all zero if they coincide."""
    p, q = pair.astype(int)
    row = np.array([q[1] - p[1], p[0] - q[0], p[0] * q[1] - p[1] * q[0]])
    sign = -1 if tuple(row) < (0, 0, 0) else 1
    return (sign * row // max(np.gcd.reduce(row), 1)).tolist()


@figure(
    first=Points([[-3, -1], [3, 2]], (-4, 4), step=1),
    second=Points([[0, 3], [3, -3]], (-4, 4), step=1),
    step=Slider("Elimination step", 0, 5, 0, step=1),
)
def elimination(first: Array, second: Array, step: int) -> Drawing:
    rows = np.array([equation(first), equation(second)])
    work = linalg.eliminate(rows[:, :2], rows[:, 2])
    history = [("The equations as given", work.start)]
    history += [(str(operation), M) for operation, M in work.replay()]
    done, M = history[min(step, len(history) - 1)]

    plane = Plane((-6, 6), (-4.6, 4.6))
    for name, pair, row, color in zip(("first", "second"), (first, second), M, COLORS, strict=True):
        plane.line(pair[0], pair[1] - pair[0], color=color, width=1, dash=True)
        a, b, c = row.astype(float)
        if a or b:
            plane.line(np.multiply((a, b), c / (a * a + b * b)), (-b, a), color=color, width=3)
        plane.handle(name, pair, color, square=name == "second")
    answer = {"none": "None", "many": "Infinitely many"}.get(work.verdict)
    if not answer:
        answer = rf"$x = {work.x[0]},\; y = {work.x[1]}$"
        plane.points(work.x.astype(float), 18, "ring", color="green", width=2.5, fill=0.25)

    stage = "# Finished" if step >= len(work.steps) else f"# Step {step} of {len(work.steps)}"
    table = rf"$[A \mid b] = {tex(M, rows=COLORS)}$"
    notes = Notes(stage, done.replace("-", "−"), table, "# Solution", answer)
    return Drawing(plane, notes, caption=CAPTIONS[work.verdict], alert=work.verdict != "one")
