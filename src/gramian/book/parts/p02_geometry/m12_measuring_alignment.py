import numpy as np

from gramian import linalg
from gramian.book.drawing import (
    Array,
    Drawing,
    Handle,
    Notes,
    Plane,
    Sketch,
    Slider,
    figure,
    number,
    tex,
)
from gramian.book.parts.props import drag_pair


@figure(
    u=Handle((2, 0), (-2.5, 2.5), step=0.1),
    v=Handle((0, 1.5), (-2.5, 2.5), step=0.1),
    weight=Slider("Weight $M_{11}$", 0.25, 2, 1, step=0.05),
    coupling=Slider("Coupling $M_{12}$", -1.2, 1.2, 0.5, step=0.05),
)
def geometry(u: Array, v: Array, weight: float, coupling: float) -> Drawing:
    M = np.round([[weight, coupling], [coupling, 1]], 2)
    reach = max(3, 0.5 + np.sqrt(max(u @ M @ u, v @ M @ v, 0)))
    drawn = Plane((-3, 3), title="On paper")
    felt = Sketch((-reach, reach), title="The same paper, as $M$ measures it")
    lines = ["# The matrix", f"$M = {tex(M)}$", "# Product", rf"$u^\T M v = {number(u @ M @ v)}$"]

    if linalg.definiteness(M) != "positive definite":
        X = drawn.lattice()
        squares = ((X @ M) * X).sum(axis=1)
        drawn.contours(squares, 1, color="purple", width=2)
        drawn.contours(-squares, 0, color="red", fill=0.2)
        drawn.line((0, 0), (1, -coupling), color="red", dash=True)
        felt.label((0, 0), "No inner product", "red", "center", boxed=True)
        alert = True
        caption = r"The ellipse has burst. Along the red line, $x^\T M x$ is no longer positive."
    else:
        inner = linalg.InnerProduct(M)
        drawn.ellipse((0, 0), inner.from_euclidean(np.eye(2)), color="purple", width=2)
        felt.grid(inner.to_euclidean(np.eye(2)), reach=16, color="purple", opacity=0.2)
        felt.ellipse((0, 0), 1, color="purple", width=2)
        a, b = inner.to_euclidean(u), inner.to_euclidean(v)
        gap = inner.cauchy_schwarz_gap(u, v)
        alert = bool(gap < 1e-9)
        caption = "The zero vector is orthogonal to everything, and makes no angle."
        if u.any() and v.any():
            angle = np.degrees(inner.angle(u, v))
            felt.angle((0, 0), a, b, 0.6, color="green", fill=0.35)
            lines += ["# Angle", rf"$\green{{\theta}} = {number(angle, 1)}^\circ$"]
            paper = np.degrees(linalg.InnerProduct().angle(u, v))
            caption = f"The dot product sees {paper:.0f}°, and $M$ sees {angle:.0f}°."
            if alert:
                caption = "On one line, the vectors meet the Cauchy–Schwarz bound, whatever $M$ is."
            elif np.isclose(angle, 90):
                caption += " Under $M$ they are orthogonal."
        felt.arrow(a, label="$u$", color="blue")
        felt.arrow(b, label="$v$", color="orange")
        lines += ["# Cauchy–Schwarz gap", f"${number(gap)}$"]
    drag_pair(drawn, ("$u$", "$v$"), u=u, v=v)
    return Drawing(drawn, felt, Notes(*lines, narrow=True), caption=caption, alert=alert)
