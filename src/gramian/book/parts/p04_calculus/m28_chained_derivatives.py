from itertools import pairwise

import numpy as np

from gramian import autodiff as ad
from gramian.book.drawing import Array, Drawing, Panel, Sketch, Slider, figure, number

WEIGHTS = (
    np.array([[1.4], [-1.0], [1.2]]),
    np.array([[1.0, 0.6, -0.9], [0.5, -0.9, 0.7], [-0.8, 0.4, 1.2]]),
    np.array([[0.9, 1.0, -0.6]]),
)
SHIFTS = (np.array([1.2, 0.1, -1.3]), np.array([-0.8, 0.2, 0.9]), np.zeros(1))
INPUTS = np.linspace(-4, 4, 161)
PLACES = [
    np.column_stack([np.full(n, 2.2 * k), 1.55 * ((n - 1) / 2 - np.arange(n))])
    for k, n in enumerate((1, 3, 3, 1))
]


def layers(x: Array, gain: float) -> list[Array]:
    values = [x]
    for W, b in zip(WEIGHTS, SHIFTS, strict=True):
        values.append(np.tanh(gain * (values[-1] @ W.T + b)))
    return values


@figure(
    x=Slider("Input", -4, 4, -0.5, step=0.05),
    gain=Slider("Scale of the weights", 0, 2, 1, step=0.05),
)
def nudge(x: float, gain: float) -> Drawing:
    values, nudges = ad.jvp(lambda x: layers(x, gain), np.array([x]), np.ones(1))

    net = Sketch((-0.7, 7.3), (-2.6, 2.3), "A nudge of 1, on its way through")
    for k, (sources, targets) in enumerate(pairwise(PLACES)):
        J = (1 - values[k + 1] ** 2)[:, None] * gain * WEIGHTS[k]
        net.segments(np.repeat(sources, len(targets), 0), np.tile(targets, (len(sources), 1)),
                     color="faint", width=1)  # fmt: skip
        for (i, j), part in np.ndenumerate(J * nudges[k]):
            color, width = "blue" if part > 0 else "orange", 9 * np.tanh(abs(part))
            net.segments(sources[j], targets[i], color=color, width=width, opacity=0.55)
            if part < -0.02:
                net.segments(sources[j], targets[i], color="orange", width=1.5, dash=True)
    names = ("input", "layer 1", "layer 2", "output")
    for places, rates, name in zip(PLACES, nudges, names, strict=True):
        net.label((places[0, 0], -2.35), name, "muted", "center")
        for at, rate in zip(places, rates, strict=True):
            color = "muted" if abs(rate) < 0.005 else "blue" if rate > 0 else "orange"
            net.ellipse(at, 0.5, color="paper", fill=1)
            net.ellipse(at, 0.5, color=color, fill=0.35 * np.tanh(abs(rate)))
            net.label(at, f"${number(rate)}$", "ink", "center")

    y, slope = values[-1][0], nudges[-1][0]
    chart = Panel((-4, 4), (-1.2, 1.2), "The output", xlabel="Input", aspect=1)
    chart.curve(INPUTS, layers(INPUTS[:, None], gain)[-1][:, 0], width=2.5)
    chart.line((x, y), (1, slope), color="green", dash=True)
    chart.points((x, y), 11, color="green")

    caption = f"Nine routes add up to a slope of ${number(slope)}$ at the output."
    if stalled := bool(np.abs(nudges[1]).max() < 0.05):
        caption = "The first layer is saturated, so the nudge dies there and the output is level."
    if gain < 0.1:
        caption = "Weights this small pass on next to nothing."
    return Drawing(net, chart, caption=caption, alert=stalled or gain < 0.1)
