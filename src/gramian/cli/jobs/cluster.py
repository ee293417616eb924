"""`gramian cluster`: groups of rows, as many as BIC favours unless the user says."""

from typing import Any

import numpy as np

import gramian
from gramian.cli.jobs import loading, steps
from gramian.cli.request import Request
from gramian.core.arrays import Array
from gramian.report import Chart, Report, describe
from gramian.report.common import plot
from gramian.report.content import counted
from gramian.tables import Dataset, Scaling, Table, TableModel

MOST_TRIED = 10
ROWS_A_CLUSTER = 20
PATIENCE = 3  # The search of k-means ends after this many counts in a row that are no better.

# For each shape of cluster, the BIC of each count.
Scores = dict[str, dict[int, float]]


def analyse(request: Request, table: Table) -> Report:
    data, count = loading.load_without_target(request, table), request.options.get("clusters")
    if count and count > data.n_rows:
        raise ValueError(f"--clusters is {count}, but there are only {data.n_rows:,} usable rows.")
    choose = _mixture if request.chosen.estimator == "GaussianMixture" else _kmeans
    model, scores = choose(request, data, count)
    report = describe(model, data, title=request.chosen.title)

    found, shape = report.findings["n_clusters"], getattr(model.estimator, "covariance_type", None)
    verdict = counted(found, "cluster") + (f" with {shape} covariances" if shape else "")
    if count:
        verdict += ". The count is as asked." + (steps.on_sample(data) if shape else "")
        return steps.with_choice(report, verdict, {"bic": scores})
    most = max(map(max, scores.values()))
    verdict += f": the lowest BIC of the counts up to {most}.{steps.on_sample(data)}"
    verdict += " More may fit better: try --clusters." if found == most else ""
    caption = "BIC weighs the fit against the number of parameters. The lowest is chosen."
    chart = Chart("How many clusters", caption, plot("bic", scores))
    return steps.with_choice(report, verdict, {"bic": scores}, chart)


def _mixture(request: Request, data: Dataset, count: int | None) -> tuple[TableModel, Scores]:
    n_rows, n_columns = data.n_rows, data.X.shape[1]
    if not isinstance(data.X, np.ndarray):
        raise ValueError("A Gaussian mixture does not suit sparse columns. Use --model kmeans.")
    if n_rows <= n_columns:
        raise ValueError(
            f"{n_rows:,} rows are too few to show the shape of a cluster in {n_columns:,} "
            "columns. Choose fewer with --columns, or use --model kmeans."
        )
    scaling, few = Scaling.of(data), data.sample()
    choice = gramian.choose_mixture(scaling.apply(few.X), count, sample_weight=few.weights)
    scores: Scores = {}
    for each in sorted(choice.candidates, key=lambda each: each.n_components):
        scores.setdefault(each.covariance_type, {})[each.n_components] = each.value
    model = TableModel(choice.model, data.encoding, scaling=scaling)
    if few is not data:
        model.estimator.set_params(warm_start=True)
        model.refit(data).estimator.set_params(warm_start=False)
    return model, scores


def _kmeans(request: Request, data: Dataset, count: int | None) -> tuple[TableModel, Scores]:
    if count:
        return _fit_kmeans(request, data, count), {}
    few, rng = data.sample(), np.random.default_rng(0)
    Z = steps.fit(request, few, clusters=1).scaled(few.X)
    most = min(MOST_TRIED, len(few.rows) // 2)
    if isinstance(Z, np.ndarray):
        most = max(1, min(most, len(np.unique(Z, axis=0)) // 2))
        # Rounding piles rows onto a grid, and BIC would give each pile a cluster: spread them.
        Z = Z + rng.uniform(-0.5, 0.5, Z.shape) * np.apply_along_axis(_rounding_step, 0, Z)
    bics: dict[int, float] = {}
    for k in range(1, most + 1):
        model = request.chosen.build(clusters=k).fit(Z, sample_weight=few.weights)
        bics[k] = _bic(model, few.weights)
        if k - min(bics, key=bics.__getitem__) >= PATIENCE:
            break
    return _fit_kmeans(request, data, min(bics, key=bics.__getitem__)), {"spherical": bics}


def _fit_kmeans(request: Request, data: Dataset, count: int) -> TableModel:
    """The restarts see only a sample, if it has rows enough, and the best goes on to all."""
    estimator, scaling = request.chosen.build(clusters=count), Scaling.of(data)
    model = TableModel(estimator, data.encoding, scaling=scaling)
    if ROWS_A_CLUSTER * count <= data.sample_size < data.n_rows:
        estimator.set_params(init=model.refit(data.sample()).estimator.cluster_centers_, n_init=1)
    return model.refit(data)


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
