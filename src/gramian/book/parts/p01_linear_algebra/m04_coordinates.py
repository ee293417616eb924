from gramian import linalg
from gramian.book.drawing import Array, Drawing, Handle, Notes, Sketch, figure, tex
from gramian.book.parts.props import drag_pair

X = (3, 2)


@figure(b1=Handle((1.25, -0.25), (-3, 3), step=0.25), b2=Handle((-0.75, 1.25), (-3, 3), step=0.25))
def address(b1: Array, b2: Array) -> Drawing:
    span = linalg.Subspace.span(b1, b2)
    is_basis = span.dim == 2

    paper = Sketch((-4.5, 6.5), (-3.5, 4))
    paper.grid(list(zip(b1, b2, strict=True)), reach=30, color="blue", opacity=0.25)
    lines = ["# In the standard basis", f"${tex(X)}$", "# In your basis"]
    if is_basis:
        c = span.coordinates(X)
        corner = c[0] * b1
        paper.polygon([(0, 0), corner, X, c[1] * b2], color="green", fill=0.08, width=0)
        paper.segments((0, 0), corner, color="blue", dash=True)
        paper.segments(corner, X, color="orange", dash=True)
        lines.append(f"${tex(c, rows=['blue', 'orange'])}$")
        caption = "Count grid lines from the origin: first along $b_1$, then along $b_2$."
    elif X in span:
        lines.append("Many addresses")
        caption = "This is no basis. The point is on the line, but endless routes lead to it."
    else:
        lines.append("No address")
        caption = "This is no basis. The grid has folded flat, and no route leads to the point."
    drag_pair(paper, ("$b_1$", "$b_2$"), b1=b1, b2=b2)
    paper.points(X, 12, color="green")
    paper.label(X, "$x$", "green", (1, 1))
    return Drawing(paper, Notes(*lines), caption=caption, alert=not is_basis)
