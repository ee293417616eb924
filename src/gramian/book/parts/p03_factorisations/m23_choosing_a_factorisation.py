from gramian import linalg
from gramian.book.drawing import Array, Choice, Drawing, Matrix, Notes, Sketch, figure, tex

# Each kind's place on the page, and the kinds of which it is a special case.
TREE = {
    "any matrix": ((0, 4), ()),
    "tall": ((-2.2, 3), ("any matrix",)),
    "square": ((0, 3), ("any matrix",)),
    "wide": ((2.2, 3), ("any matrix",)),
    "triangular": ((-2.2, 2), ("square",)),
    "diagonalizable": ((0, 2), ("square",)),
    "invertible": ((2.2, 2), ("square",)),
    "symmetric": ((-0.9, 1), ("diagonalizable",)),
    "orthogonal": ((2.2, 1), ("diagonalizable", "invertible")),
    "diagonal": ((-2.2, 0), ("triangular", "symmetric")),
    "positive definite": ((0, 0), ("symmetric", "invertible")),
    "rotation": ((2.2, 0), ("orthogonal",)),
}
SHAPES = {"all of it": (3, 3), "two columns": (3, 2), "two rows": (2, 3)}


@figure(A=Matrix("$A$", [[2, 1, 0], [1, 2, 1], [0, 1, 2]], step=1), use=Choice("Use", *SHAPES))
def family(A: Array, use: str) -> Drawing:
    rows, columns = SHAPES[use]
    A = A[:rows, :columns]
    structure = linalg.classify(A)
    lit = {"any matrix", *structure.properties}

    tree = Sketch((-3.3, 3.3), (-0.4, 4.4))
    for kind, (at, parents) in TREE.items():
        color = "green" if kind in lit else "muted"
        for parent in parents:
            width, faded = (4, 0.6) if kind in lit else (1, 0.5)
            tree.segments(TREE[parent][0], at, color=color, width=width, opacity=faded)
        name = kind.replace("iza", "isa")
        tree.label(at, f"**{name}**" if kind in lit else name, color, "center", boxed=True)

    method = structure.factorization
    notes = Notes(
        *("# The matrix", f"${tex(A)}$", "# Rank", str(structure.rank)),
        *("# Factorisation", "None needed" if method == "none" else f"**{method}**"),
        narrow=True,
    )
    return Drawing(tree, notes, caption=structure.reason, alert="rank deficient" in structure)
