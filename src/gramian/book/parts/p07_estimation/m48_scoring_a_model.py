import numpy as np

from gramian import probability as pr
from gramian.book.drawing import Drawing, Panel, Slider, figure, number

DATA = np.array([-1.1, -0.3, 0.2, 0.5, 0.8, 1.2, 1.6, 2.7])
BEST = pr.Gaussian.fit(DATA[:, None]).logpdf(DATA).sum()
VIEW, FLOOR = (-3, 4), -8
LINE = np.linspace(*VIEW, 281)


@figure(
    mu=Slider(r"Centre $\mu$", -2, 3, 0, step=0.05),
    sigma=Slider(r"Width $\sigma$", 0.15, 3, 0.9, step=0.05),
)
def score(mu: float, sigma: float) -> Drawing:
    model = pr.Gaussian(mu, sigma**2)
    logs, curve = model.logpdf(DATA), model.pdf(LINE)
    top = max(0.6, 1.08 * curve.max())
    bell = Panel(VIEW, (-0.05 * top, top), "The density at each point", xlabel="$x$")
    bell.band(LINE, 0, curve, color="blue", fill=0.1)
    bell.curve(LINE, curve, color="blue", width=2.5)
    bell.segments(np.c_[DATA, 0 * DATA], np.c_[DATA, np.exp(logs)], color="green", width=3)
    bell.points(np.c_[DATA, np.exp(logs)], 7, color="green")
    bell.points(np.c_[DATA, 0 * DATA], 9, legend="data")

    title = rf"Their logarithms add up to $\green{{\ell = {number(logs.sum(), 1)}}}$"
    ledger = Panel(VIEW, (FLOOR, 1.2), title, xlabel="$x$")
    ledger.curve(LINE, model.logpdf(LINE), color="blue", width=1.5, dash=True)
    worst = logs.argmin()
    ledger.bars(np.delete(DATA, worst), np.delete(logs, worst), 0.2, color="green")
    ledger.bars(DATA[worst], logs[worst], 0.2, color="red", legend="the greatest surprise")
    ledger.label((DATA[worst], max(logs[worst], FLOOR + 0.6)), f"${number(logs[worst], 1)}$",
                 "red", "right" if DATA[worst] > mu else "left")  # fmt: skip

    behind, ruined = BEST - logs.sum(), logs[worst] < FLOOR
    caption = f"The best bell scores ${number(BEST, 1)}$, which is ${number(behind, 1)}$ more."
    if ruined:
        caption = "This bell calls a real observation all but impossible, and pays dearly for it."
    elif behind < 0.05:
        caption = "No bell does noticeably better than this one."
    return Drawing(bell, ledger, caption=caption, alert=ruined)
