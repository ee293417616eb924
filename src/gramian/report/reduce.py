"""The report on a reduction: the leading components, and each column's part in them."""

from typing import Any

import numpy as np

from gramian.report.common import plot
from gramian.report.content import Chart, Grid, Trial
from gramian.tables import Dataset, TableModel


def describe(model: TableModel, data: Dataset, trial: Trial | None) -> dict[str, Any]:
    estimator, names = model.estimator, model.encoding.names
    count = estimator.transform(model.scaled(next(data.parts()).X[:1])).shape[1]
    titles = [f"PC{number}" for number in range(1, count + 1)]
    findings: dict[str, Any] = {"n_components": count}
    headline, summary, charts = {"components": str(count)}, [], []
    if (shares := getattr(estimator, "explained_variance_ratio_", None)) is not None:
        findings["explained_variance_ratio"] = shares
        headline |= {
            "of the variance kept": f"{shares.sum():.1%}",
            "in the first": f"{shares[0]:.1%}",
        }
        variance = [
            (title, f"{share:.1%}", f"{total:.1%}")
            for title, share, total in zip(titles, shares, np.cumsum(shares), strict=True)
        ]
        summary.append(Grid(["component", "share of variance", "running total"], variance))
        caption = "How much of the differences between rows each component carries."
        charts.append(Chart("Variance", caption, plot("scree", model)))
    if (axes := getattr(estimator, "components_", None)) is not None:
        findings["components"] = [dict(zip(names, row, strict=True)) for row in axes]
        loadings = [
            (name, *(f"{value:z.3f}" for value in row))
            for name, row in zip(names, axes.T, strict=True)
        ]
        summary.append(Grid(["loadings", *titles], loadings))
        if count > 1:
            caption = "Each dot is a row. Each arrow points where its column is large."
            charts.append(
                Chart("Rows and columns", caption, plot("biplot", model, data.in_memory().X))
            )
    return {
        "findings": findings,
        "headline": headline,
        "summary": summary,
        "charts": lambda: charts,
    }
