"""The report on a clustering: each cluster's size and centre, the largest first."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gramian.report.common import plot, telling_pair
from gramian.report.content import Chart, Grid, Trial
from gramian.tables import Dataset, TableModel


def describe(model: TableModel, data: Dataset, trial: Trial | None) -> dict[str, Any]:
    estimator, names = model.estimator, model.encoding.names
    means = estimator.means_ if hasattr(estimator, "means_") else estimator.cluster_centers_

    def measure(part: Dataset) -> Any:
        labels = model.predict(part.X)
        return np.array([np.bincount(labels, w, len(means)) for w in (None, part.weights)])

    sizes, mass = data.total(measure)
    order = np.argsort(-mass, kind="stable")
    sizes, shares, centres = (
        sizes[order].astype(np.int64),
        mass[order] / mass.sum(),
        model.scaling.undo(means)[order],
    )
    clusters = [
        {
            "cluster": k + 1,
            "rows": size,
            "share": share,
            "centre": dict(zip(names, centre, strict=True)),
        }
        for k, size, share, centre in zip(order, sizes, shares, centres, strict=True)
    ]
    grid = Grid(
        ["cluster", *map(str, order + 1)],
        [
            ("rows", *sizes),
            ("share", *(f"{share:.1%}" for share in shares)),
            *((f"mean {name}", *row) for name, row in zip(names, centres.T, strict=True)),
        ],
    )
    return {
        "findings": {"n_clusters": len(means), "clusters": clusters},
        "headline": {"clusters": str(len(means)), "of rows in the largest": f"{shares[0]:.1%}"},
        "summary": [grid],
        "charts": lambda: _charts(model, data),
    }


def _charts(model: TableModel, data: Dataset) -> Iterator[Chart]:
    data = data.sample()
    if pair := telling_pair(data, model.predict(data.X)):
        yield Chart(
            "The clusters",
            "In two columns that tell them apart. Any ellipses hold 50% and 95% of a cluster.",
            plot("ellipses", model, data.X, columns=pair),
        )
    if len(getattr(model.estimator, "lower_bounds_", ())) > 10:
        caption = "How far the mean log-likelihood was from its final value, step by step."
        yield Chart("Convergence", caption, plot("convergence", model))
