"""Recover a daily temperature curve from 24 noisy monthly averages.

Joining the averages with lines flattens every peak. Telling the model that they are averages does
not. The data are simulated, so that the answer can be checked.
"""

import numpy as np
from matplotlib.figure import Figure

from gramian import hilbert, kernels


def temperature(month):
    return 10 - 9 * np.cos(np.pi * month / 6) + 3 * np.sin(np.pi * month / 2)


edges, days = np.arange(25.0), np.linspace(0, 24, 731)
months = hilbert.average(edges[:-1], edges[1:])
y = months(temperature) + np.random.default_rng(0).normal(0, 0.05, 24)

space = hilbert.RKHS(1 + kernels.RBF(length_scale=2))
f = hilbert.learn(space, months, y, noise=0.05)

joined = np.interp(days, edges[:-1] + 0.5, y)
for name, curve in (("joined averages", joined), ("learned curve", f(days))):
    print(f"{name}: typical error {np.median(np.abs(curve - temperature(days))):.3f} °C")
print(f"warming at the start of April: {f(3, derivative=1):.2f} ± {f.std(3, 1):.2f} °C a month")

figure = Figure(figsize=(9, 4), layout="constrained")
axes = figure.add_subplot(xlabel="month", ylabel="°C")
axes.stairs(y, edges, baseline=None, color="grey", label="observed averages")
axes.plot(days, temperature(days), "k:", label="truth")
axes.plot(days, f(days), label="learned")
axes.fill_between(days, f(days) - 2 * f.std(days), f(days) + 2 * f.std(days), alpha=0.3)
axes.legend()
figure.savefig("monthly_averages.png")
print("Wrote monthly_averages.png")
