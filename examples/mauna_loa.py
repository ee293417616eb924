"""Forecast the CO₂ at Mauna Loa with a Gaussian process: a trend, a yearly cycle and wobbles.

The data (1958–2001) are by C. D. Keeling and T. P. Whorf of the Scripps Institution of
Oceanography. They are in the public domain, and come with statsmodels, which this script needs.
"""

import numpy as np
from matplotlib.figure import Figure
from statsmodels.datasets import co2

from gramian import GaussianProcessRegressor
from gramian.kernels import RBF, Periodic, RationalQuadratic, White

monthly = co2.load_pandas().data["co2"].resample("MS").mean().dropna()
years = (monthly.index.year + (monthly.index.month - 0.5) / 12).to_numpy()[:, None]
ppm, past = monthly.to_numpy(), years[:, 0] < 1997

trend = 10 * RBF(length_scale=50)
seasons = 0.02 * RBF(length_scale=100) * Periodic(period=1, fixed="period")
wobbles = 0.002 * RationalQuadratic(length_scale=1)
model = GaussianProcessRegressor(trend + seasons + wobbles + White(1e-4), normalize_y=True)
model.fit(years[past], ppm[past])

mean, std = model.predict(years[~past], return_std=True)
print(model.kernel_, model.certificate_, sep="\n")
print(f"1997–2001: root mean square error {np.sqrt(np.mean((mean - ppm[~past]) ** 2)):.2f} ppm")

ahead = np.linspace(1990, 2010, 600)
mean, std = model.predict(ahead[:, None], return_std=True)
figure = Figure(figsize=(9, 4), layout="constrained")
axes = figure.add_subplot(xlabel="year", ylabel="CO₂ (ppm)", xlim=(1990, 2010), ylim=(345, 395))
axes.plot(years[past], ppm[past], "k.", label="fitted")
axes.plot(years[~past], ppm[~past], ".", color="C1", label="held out")
axes.plot(ahead, mean, label="forecast")
axes.fill_between(ahead, mean - 2 * std, mean + 2 * std, alpha=0.3)
axes.legend()
figure.savefig("mauna_loa.png")
print("Wrote mauna_loa.png")
