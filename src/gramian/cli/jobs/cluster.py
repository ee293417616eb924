"""`gramian cluster`: groups of rows, as many as BIC favours unless the user says."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gramian.cli.jobs import steps
from gramian.cli.models import Model
from gramian.cli.request import Request
from gramian.core.arrays import Array
from gramian.report import Report, describe
from gramian.report.content import counted
from gramian.tables import Dataset, Scaling

MOST_TRIED = 10
PATIENCE = 3  # The search ends after this many counts in a row that are no better.
SEARCH_ROWS = 20_000


def analyse(request: Request) -> Report:
    data, chosen = steps.load_without_target(request), request.chosen
    Z, count = Scaling.of(data).apply(data.X), request.options.get("clusters")
    if count and count > len(Z):
        raise ValueError(f"--clusters is {count}, but there are only {len(Z):,} usable rows.")
    if chosen.continuous and len(Z) <= Z.shape[1]:
        raise ValueError(
            f"{len(Z):,} rows are too few to show the shape of a cluster in {Z.shape[1]:,} "
            "columns. Choose fewer with --columns, or use --model kmeans."
        )
    bics, verdict = {}, "as asked"
    if count is None:
        bics = _search(chosen, Z, data)
        count = min(bics, key=bics.__getitem__)
        verdict = f"the lowest BIC of the counts up to {max(bics)}"
        if len(Z) > SEARCH_ROWS:
            verdict += f" on a sample of {SEARCH_ROWS:,} rows"
        if count == max(bics):
            verdict += ". More may fit better: try --clusters"
    report = describe(steps.fit(request, data, clusters=count), data, title=chosen.title)
    return replace(
        report,
        findings=report.findings | {"bic": bics},
        summary=[f"{counted(count, 'cluster')}, {verdict}.", *report.summary],
    )


def _search(chosen: Model, Z: Array, data: Dataset) -> dict[int, float]:
    """BIC for each count of clusters tried."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(Z))[:SEARCH_ROWS])
    Z, weights = Z[rows], data.take(rows).weights
    # A cluster needs more rows than columns to have a shape, and two rows to have a width.
    fewest = Z.shape[1] + 1 if chosen.continuous else 2
    most = max(1, min(MOST_TRIED, len(np.unique(Z, axis=0)) // fewest))
    # Rounding piles rows onto a grid, and BIC would give each pile a cluster: spread them again.
    Z = Z + rng.uniform(-0.5, 0.5, Z.shape) * [_rounding_step(column) for column in Z.T]
    bics: dict[int, float] = {}
    for count in range(1, most + 1):
        model = chosen.build(clusters=count).fit(Z, sample_weight=weights)
        if not hasattr(model, "bic"):
            bics[count] = _bic(model, weights)
        elif count > 1 and np.bincount(model.predict(Z), minlength=count).min() < fewest:
            bics[count] = math.inf  # On so few rows a Gaussian's likelihood has no bound.
        else:
            bics[count] = model.bic(Z, weights)
        if count - min(bics, key=bics.__getitem__) >= PATIENCE:
            break
    return bics


def _rounding_step(column: Array) -> float:
    """The least gap between values, or 0 if they are too few to be a rounded measurement."""
    gaps = np.diff(np.unique(column))
    return float(gaps.min()) if len(gaps) > 1 else 0.0


def _bic(kmeans: Any, weights: Array | None) -> float:
    """BIC of k-means, seen as round Gaussians of one variance with each row given to one."""
    k, d = kmeans.cluster_centers_.shape
    sizes = np.bincount(kmeans.labels_, weights)
    sizes, n = sizes[sizes > 0], sizes.sum()
    variance = kmeans.inertia_ / (n * d)
    log_likelihood = sizes @ np.log(sizes / n) - n * d / 2 * (np.log(2 * np.pi * variance) + 1)
    return float(k * (d + 1) * np.log(n) - 2 * log_likelihood)
