from functools import cache

import numpy as np

from gramian import hilbert
from gramian.book.drawing import Array, Choice, Drawing, Panel, Slider, figure, number

INTERVAL, MOST = (-np.pi, np.pi), 32
SPACE = hilbert.L2(INTERVAL)
T = np.linspace(-np.pi, np.pi, 481)
BASES = {
    "Fourier": hilbert.Fourier(INTERVAL, MOST // 2),
    "Haar": hilbert.Haar(INTERVAL, 5),
    "Legendre": hilbert.Legendre(INTERVAL, MOST - 1),
}
COLORS = {"Fourier": "blue", "Haar": "orange", "Legendre": "purple"}
TARGETS = {
    "pulse": 2 * hilbert.indicator(-np.pi / 2, np.pi / 4) - 1,
    "swell": hilbert.function(lambda t: 0.75 * np.exp(np.sin(2 * t)) - 1),
    "ramp": hilbert.function(lambda t: 1.1 * np.tanh(0.6 * t)),
}


@cache
def expansion(target: str, name: str) -> tuple[Array, Array]:
    """Each term on T, as a column, and the error left by the first 1, 2, … terms."""
    f, basis = TARGETS[target], BASES[name]
    p = SPACE.project(f, basis)
    squares = p.coefficients**2 * SPACE.gram(basis).diagonal()
    later = np.r_[np.cumsum(squares[:0:-1])[::-1], 0]  # Pythagoras, as the terms are orthogonal
    return basis(T) * p.coefficients, np.sqrt(SPACE.distance(f, p) ** 2 + later)[:MOST]


@figure(
    target=Choice("Function", *TARGETS),
    basis=Choice("Basis", *BASES),
    k=Slider("Terms $k$", 1, MOST, 13, step=1),
)
def approximate(target: str, basis: str, k: int) -> Drawing:
    terms, errors = expansion(target, basis)
    f, p = TARGETS[target](T), terms[:, :k].sum(axis=1)

    ticks = {-np.pi: r"$-\pi$", 0: "0", np.pi: r"$\pi$"}
    graph = Panel(INTERVAL, (-1.6, 1.6), "The function and its shadow", aspect=1.6, xticks=ticks)
    graph.band(T, f, p, color="red", fill=0.18, legend="residual")
    graph.curve(T, terms[:, k - 1], color=COLORS[basis], width=1.2, dash=True, legend="last term")
    graph.curve(T, f, width=1.5, legend="$f$")
    graph.curve(T, p, color="green", width=3, legend="$p$")

    chart = Panel((0, MOST + 1), (1e-3, 4), r"Error $\|f - p\|$", xlabel="Terms", log="y", aspect=1)
    for name, color in COLORS.items():
        curve, width = expansion(target, name)[1], 3.5 if name == basis else 1.2
        chart.curve(np.arange(1, MOST + 1), curve, color=color, width=width, legend=name)
    chart.points((k, errors[k - 1]), 11, color=COLORS[basis])

    error = errors[k - 1]
    caption = f"The error is ${number(error, 3 if error > 0.01 else -1)}$."
    if error < 1e-12:
        caption = "Nothing is left but rounding: the function lies in the span of these terms."
    elif np.abs(terms[:, k - 1]).max() < 1e-9:
        caption += " The last term adds nothing, since it is orthogonal to $f$."
    elif basis == "Fourier" and target == "ramp":
        caption += " Waves repeat, so to them the two ends of the ramp are a jump."
    elif basis != "Haar" and target == "pulse":
        caption += " More terms squeeze the ringing towards the jumps, but do not flatten it."
    return Drawing(graph, chart, caption=caption)
