"""Draw the chart of docs/benchmarks.md from its first table: python -m benchmarks.chart"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([\d.]+) \| ([\d.]+) \|", re.MULTILINE)

table = (DOCS / "benchmarks.md").read_text("utf-8").split("\n## ")[1]
work, peers, means, least = zip(*ROW.findall(table.replace("`", "")), strict=True)
means, least = list(map(float, means)), list(map(float, least))
places = range(len(work))

figure = Figure(figsize=(8, 0.32 * len(work) + 1), layout="constrained")
ax = figure.subplots()
ax.hlines(places, least, means, color="#9dbbdc", linewidth=3)
ax.plot(means, places, "o", color="#2469ad")
for place, mean, peer in zip(places, means, peers, strict=True):
    ax.annotate(f"{mean:g}× {peer}", (mean, place), (7, -3), textcoords="offset points", size=8)
ax.axvline(1, color="0.4", linewidth=1)
ax.set(
    xscale="log", xlim=(0.4, 8 * max(means)), xlabel="the peer's time over ours: least, and mean"
)
ax.set_xticks([0.5, 1, 2, 5, 10, 20, 50], ["½", "1", "2", "5", "10", "20", "50"])
ax.set_yticks(places, work, size=9)
ax.invert_yaxis()
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "images" / "speed.png", dpi=110)
