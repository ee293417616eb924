import numpy as np

from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Matrix, Plane, Toggle, figure, number

ANCHOR = np.array([-1.0, 1.75])


@figure(
    x=Handle(ANCHOR, step=0.05),
    A=Matrix("$A$", [[1, 2], [-0.5, -1]], limit=3),
    held=Toggle("Keep $x$ on the dashed line", True),
)
def lost(x: Array, A: Array, held: bool) -> Drawing:
    four = linalg.FourSubspaces(A)
    inputs, outputs = Plane(title="Inputs"), Plane(title="Outputs")

    if four.rank == 1:
        if held:
            x = ANCHOR + four.null.project(x - ANCHOR)
        kernel, kept = four.null.basis[:, 0], four.row.project(x)
        inputs.line((0, 0), kernel, color="orange", width=7, opacity=0.4, legend="null space")
        inputs.line((0, 0), four.row.basis[:, 0], color="blue", opacity=0.6, legend="row space")
        inputs.line(x, kernel, color="muted", width=1, dash=True)
        inputs.arrow(kept, color="blue")
        inputs.label(kept / 2, "kept", "blue", "right")
        inputs.arrow(x, kept, color="orange")
        inputs.label((x + kept) / 2, "lost", "orange")
        reach = four.column.basis[:, 0]
        outputs.line((0, 0), reach, color="green", width=7, opacity=0.25, legend="column space")
    elif four.rank == 2:
        outputs.band([-4, 4], -4, 4, color="green", fill=0.1, legend="column space")
    else:
        inputs.band([-4, 4], -4, 4, color="orange", fill=0.1, legend="null space")
    inputs.handle("x", x, "ink", "$x$")
    y = A @ x
    outputs.arrow(y, label="$Ax$", color="green")

    lesson = (
        "Every direction is lost.",
        "Moving along the null space changes nothing.",
        "No direction is lost, so every move shows.",
    )[four.rank]
    counts = (
        f"Rank {four.rank}, nullity {four.nullity}, and $Ax = ({number(y[0])}, {number(y[1])})$."
    )
    return Drawing(inputs, outputs, caption=f"{counts} {lesson}", alert=four.rank == 0)
