"""Undo a blur: each reading is the inner product, in L², of the signal with a bell curve.

Two peaks that the blur has merged come apart again. The data are simulated.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from gramian import hilbert


def signal(t):
    return np.exp(-(((t - 0.44) / 0.04) ** 2)) + 0.8 * np.exp(-(((t - 0.56) / 0.04) ** 2))


space, places, t = hilbert.L2((0, 1)), np.linspace(0, 1, 80), np.linspace(0, 1, 401)
bells = [norm(place, 0.06).pdf for place in places]
y = [space.inner(signal, bell) for bell in bells] + np.random.default_rng(0).normal(0, 1e-4, 80)

f = hilbert.learn(space, bells, y)

blurred = hilbert.function(lambda t: np.interp(t, places, y), breaks=places)
print(f"distance from the signal: blurred {space.distance(blurred, signal):.3f},", end=" ")
print(f"restored {space.distance(f, signal):.3f}")
print(f"estimated noise {f.noise[0]:.1e}, ‖f‖ = {f.norm:.3f} against {space.norm(signal):.3f}")

figure = Figure(figsize=(9, 4), layout="constrained")
axes, error = figure.add_subplot(xlabel="t"), 2 * f.standard_error(t)
axes.plot(places, y, ".", color="grey", label="readings")
axes.plot(t, signal(t), "k:", label="truth")
axes.plot(t, f(t), label="restored")
axes.fill_between(t, f(t) - error, f(t) + error, alpha=0.3, label="two standard errors")
axes.legend()
figure.savefig("undo_a_blur.png")
print("Wrote undo_a_blur.png")
