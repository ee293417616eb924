import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Choice, Drawing, Panel, Sketch, Slider, figure, number

ARROWS = {"Common cause": ("zx", "zy"), "Common effect": ("xz", "yz"), "Chain": ("xz", "zy")}
NODES = {"x": np.array([-1.2, -0.7]), "y": np.array([1.2, -0.7]), "z": np.array([0, 0.9])}
COLORS = {"x": "blue", "y": "orange", "z": "purple"}
BITS = (0, 1)


def _joint(structure: str, strength: float) -> pr.Table:
    copy = 0.5 + strength * (np.eye(2) - 0.5)
    if structure == "Common effect":
        coins = pr.Table.from_weights(1, x=BITS, y=BITS)
        return coins.extend("z", BITS, [copy, copy[::-1]], given=["x", "y"])
    arrows = ARROWS[structure]
    joint = pr.Table.from_weights(1, **{arrows[0][0]: BITS})
    for link in arrows:
        joint = joint.extend(link[1], BITS, copy, given=link[0])
    return joint


@figure(
    structure=Choice("Structure", *ARROWS),
    observe=Choice("Observe", "Nothing", "Z = 0", "Z = 1"),
    strength=Slider("Strength of the links", 0, 1, 0.7, step=0.05),
)
def graph(structure: str, observe: str, strength: float) -> Drawing:
    joint, seen = _joint(structure, strength), observe != "Nothing"
    pair = (joint.given(z=int(observe[-1])) if seen else joint).marginal("x", "y")

    network = Sketch((-2, 2), (-1.8, 1.8), structure)
    for link in ARROWS[structure]:
        tail, tip = NODES[link[0]], NODES[link[1]]
        clear = 0.25 * (tip - tail)
        network.arrow(tip - clear, tail + clear, width=1 + 3 * strength, dash=not strength)
    for name, at in NODES.items():
        known = seen and name == "z"
        network.ellipse(at, 0.42, color=COLORS[name], fill=0.4 if known else 0.08, width=2.5)
        network.label(at, f"${observe if known else name.upper()}$", "ink", "center")

    widths = pair.marginal("x").probabilities
    middles = np.cumsum(widths) - widths / 2
    names = {middles[x]: f"$X = {x}$" for x in BITS if widths[x]}
    square = Panel((0, 1), (0, 1), "The chance that $Y = 1$", aspect=1.1, xticks=names)
    for x in np.flatnonzero(widths).tolist():
        chance, across = pair.given(x=x).probability(y=1), widths[x] - 0.012
        square.bars(middles[x], chance, across, color="orange", fill=0.6, legend="$Y = 1$")
        square.bars(middles[x], 1 - chance, across, chance, color="muted", fill=0.15)
        square.label((middles[x], chance), f"${number(chance, 3)}$")
    square.hline(pair.probability(y=1), dash=True, width=1.5, legend="not knowing $X$")

    verdict = "independent" if pair.independent("x", "y") else "dependent"
    caption = f"$X$ and $Y$ are **{verdict}** while $Z$ is {'known' if seen else 'unknown'}."
    if not strength:
        caption = "The links carry nothing, so the three are independent whatever you observe."
    elif not widths.all():
        caption = "$Z$ fixes both $X$ and $Y$, and a constant is independent of everything."
    return Drawing(network, square, caption=caption, alert=not (strength and widths.all()))
