import numpy as np

from gramian.book.drawing import Array, Choice, Drawing, Panel, Points, Slider, figure, number
from gramian.hilbert import RKHS, average, learn, value
from gramian.kernels import RBF, Brownian, Matern

T = np.linspace(0, 10, 101)
SPACES = {
    "Gaussian": RKHS(RBF(length_scale=1)),
    "exponential": RKHS(Matern(length_scale=1.5, nu=0.5)),
    "min(s, t)": RKHS(Brownian()),
}


@figure(
    values=Points([(1, 1), (2.5, -0.8), (8.8, 0.9)], (0, 10), (-2, 2), count=(1, 8), step=0.1),
    means=Points([(5.5, 1.2)], (1.5, 8.5), (-2, 2), count=(1, 3), step=0.1),
    kernel=Choice("Kernel", *SPACES),
    width=Slider("Interval width", 0.2, 3, 3, step=0.2),
    price=Slider(r"Penalty $\lambda$", 1e-4, 10, 0.01, log=True),
)
def representers(values: Array, means: Array, kernel: str, width: float, price: float) -> Drawing:
    space, n, half = SPACES[kernel], len(values), np.array([width / 2, 0])
    left, right = means - half, means + half
    seen = [value(values[:, 0]), average(left[:, 0], right[:, 0])]
    f = learn(space, seen, np.r_[values[:, 1], means[:, 1]], alpha=price)
    terms = f.coefficients[:, None] * space.gram(seen, value(T))

    fit = Panel((-0.2, 10.2), (-2.4, 2.4), "The observations and the fit", aspect=2.7)
    fit.bars(means[:, 0], means[:, 1], width, color="orange", fill=0.1)
    fit.segments(left, right, color="orange", width=2.5)
    fit.curve(T, terms.sum(axis=0), color="green", width=3.5)
    fit.handle("values", values, "blue")
    fit.handle("means", means, "orange", square=True)

    reach = max(2.4, 1.1 * np.abs(terms).max())
    parts = Panel((-0.2, 10.2), (-reach, reach), r"The terms $\alpha_i a_i$", aspect=3.8)
    for i, term in enumerate(terms):
        parts.band(T, 0, term, color="blue" if i < n else "orange", fill=0.08)
    parts.curve(T, terms[:n], color="blue", legend="for a value")
    parts.curve(T, terms[n:], color="orange", width=2.5, dash=True, legend="for an average")

    caption = rf"A ${len(terms)} \times {len(terms)}$ system gives the best of all functions, with "
    caption += rf"$\|f\|^2 = \alpha^\T K \alpha = {number(f.norm**2)}$."
    x, y = values.T
    clash = bool(np.any((x[:, None] == x) & (y[:, None] != y)))
    pinned = kernel == "min(s, t)" and bool(np.any(x == 0))
    if clash:
        caption = "Two values disagree at one place, and $K$ is singular. Their terms pull against "
        caption += "each other, and only the sum of the two matters."
    elif pinned:
        caption = "Every function of this space is 0 at the origin. The representer of that value "
        caption += "is zero, so observing it changes nothing."
    elif reach > 12:
        caption += " Nearly parallel representers need large terms that almost cancel."
    return Drawing(fit, parts, caption=caption, alert=clash or pinned, columns=1)
