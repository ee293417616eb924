from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramian import autodiff as ad
from gramian import linalg
from gramian.book.drawing import Array, Choice, Drawing, Matrix, Sketch, Toggle, figure, number

X, Y = np.array([1.0, -1, 2]), np.array([3.0, 0, 1])
CELL = 0.47 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Identity(NamedTuple):
    """A function and its input, and the text and value of its derivative and of a common slip."""

    text: str
    f: Callable
    at: Array
    right: tuple[str, Array]
    slip: tuple[str, Array]


def identities(A: Array) -> dict[str, Identity]:
    r, inverse = Y - A @ X, np.linalg.pinv(A)
    return {
        "dot product": Identity(r"a^\T x", lambda x: A[0] @ x, X, ("a", A[0]), ("x", X)),
        "linear map": Identity("Ax", lambda x: A @ x, X, ("A", A), (r"A^\T", A.T)),
        "quadratic form": Identity(
            r"x^\T A x", lambda x: x @ A @ x, X, (r"(A + A^\T)x", (A + A.T) @ X), ("2Ax", 2 * A @ X)
        ),
        "squared error": Identity(
            r"\|y - Ax\|^2",
            lambda x: np.sum((Y - A @ x) ** 2),
            X,
            (r"-2A^\T(y - Ax)", -2 * A.T @ r),
            ("-2A(y - Ax)", -2 * A @ r),
        ),
        "trace": Identity(
            r"\operatorname{tr} AX", lambda M: np.trace(A @ M), A, (r"A^\T", A.T), ("A", A)
        ),
        "log determinant": Identity(
            r"\log\lvert\det A\rvert",
            lambda M: np.linalg.slogdet(M)[1],
            A,
            (r"(A^{-1})^\T", inverse.T),
            ("A^{-1}", inverse),
        ),
    }


def table(title: str, values: Array, top: float, colors: tuple[str, str]) -> Sketch:
    paper, M = Sketch((-2, 2), (-1.55, 1.55), title), values.reshape(3, -1)
    for (i, j), value in np.ndenumerate(M):
        at = np.array([j - (M.shape[1] - 1) / 2, 1 - i])
        color = colors[int(value < 0)] if abs(value) > 1e-9 * top else "faint"
        paper.polygon(at + CELL, color=color, fill=0.06 + 0.4 * min(abs(value) / top, 1))
        paper.label(at, f"${number(value)}$", "ink", "center")
    return paper


@figure(
    name=Choice("Function", *reversed(identities(np.eye(3)))),
    A=Matrix("$A$", [[2, 1, 0], [-1, 3, 2], [0, 1, 1]], limit=5, step=1),
    slip=Toggle("Make a common slip"),
)
def check(name: str, A: Array, slip: bool) -> Drawing:
    identity = identities(A)[name]
    text, formula = identity.slip if slip else identity.right
    titles = (f"The formula ${text}$", f"Differentiating ${identity.text}$", "The difference")
    if name == "log determinant" and linalg.rank(A) < 3:
        panels = [table(title, np.zeros((3, 0)), 1, ("red", "red")) for title in titles]
        for panel in panels:
            panel.label((0, 0), "Undefined", "red", "center", boxed=True)
        caption = r"The determinant is zero. Its logarithm is $-\infty$, and has no slope."
        return Drawing(*panels, caption=caption, alert=True)

    automatic = ad.jacobian(identity.f)(identity.at)
    top, agree = np.abs([formula, automatic]).max() or 1, np.allclose(formula, automatic)
    panels = [
        table(titles[0], formula, top, ("blue", "orange")),
        table(titles[1], automatic, top, ("blue", "orange")),
        table(titles[2], formula - automatic, top, ("red", "red")),
    ]
    caption = "Every entry agrees." if agree else "The right shape, but the wrong numbers."
    if slip and agree:
        caption = "The slip goes unnoticed! Test formulas on numbers with no pattern."
    caption += {
        "dot product": " Here $a$ is the first row of $A$, and $x = (1, -1, 2)$.",
        "quadratic form": " Here $x = (1, -1, 2)$.",
        "squared error": " Here $x = (1, -1, 2)$ and $y = (3, 0, 1)$.",
    }.get(name, "")
    return Drawing(*panels, caption=caption, alert=slip)
