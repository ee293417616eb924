"""`gramian cluster`: groups of rows, as many as BIC favours unless the user says."""

import math
from typing import Any

import numpy as np

from gramian.cli.jobs.steps import Array, Scaling, fit, load_without_target, weights_of
from gramian.cli.models import Model
from gramian.cli.request import Request
from gramian.cli.result import Grid, Result, counted
from gramian.tables import Dataset

MOST_TRIED = 10
PATIENCE = 3  # The search ends after this many counts in a row that are no better.
SEARCH_ROWS = 20_000


def run(request: Request) -> Result:
    data, chosen = load_without_target(request), request.chosen
    scaling = Scaling.of(chosen, data)
    Z, count = scaling.apply(data.X), request.options.get("clusters")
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
    model = fit(chosen.build(clusters=count), Z, None, data.weights)

    labels = model.predict(Z)
    sizes, mass = (np.bincount(labels, w, minlength=count) for w in (None, data.weights))
    centres = scaling.undo(model.means_ if hasattr(model, "means_") else model.cluster_centers_)
    order = np.argsort(-mass, kind="stable")
    sizes, shares, centres = sizes[order], mass[order] / mass.sum(), centres[order]
    names = data.encoding.names
    clusters = [
        {"rows": size, "share": share, "centre": dict(zip(names, centre, strict=True))}
        for size, share, centre in zip(sizes, shares, centres, strict=True)
    ]
    grid = Grid(
        ["cluster", *map(str, range(1, count + 1))],
        [
            ("rows", *sizes),
            ("share", *(f"{share:.1%}" for share in shares)),
            *((f"mean {name}", *row) for name, row in zip(names, centres.T, strict=True)),
        ],
    )
    findings = {"n_clusters": count, "clusters": clusters, "bic": bics}
    summary: list[str | Grid] = [f"{counted(count, 'cluster')}, {verdict}.", grid]
    if bics:
        summary.append(Grid(["clusters", *map(str, bics)], [("BIC", *bics.values())]))
    return Result(data, model.certificate_, findings, summary)


def _search(chosen: Model, Z: Array, data: Dataset) -> dict[int, float]:
    """BIC for each count of clusters tried."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(Z))[:SEARCH_ROWS])
    Z, weights = Z[rows], weights_of(data, rows)
    # A cluster needs more rows than columns to have a shape, and two rows to have a width.
    fewest = Z.shape[1] + 1 if chosen.continuous else 2
    most = max(1, min(MOST_TRIED, len(np.unique(Z, axis=0)) // fewest))
    # Rounding piles rows onto a grid, and BIC would give each pile a cluster: spread them again.
    Z = Z + rng.uniform(-0.5, 0.5, Z.shape) * [_rounding_step(column) for column in Z.T]
    bics: dict[int, float] = {}
    for count in range(1, most + 1):
        model = fit(chosen.build(clusters=count), Z, None, weights)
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
