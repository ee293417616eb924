"""`gramian reduce`: the leading components, and each column's part in them."""

import numpy as np

from gramian.cli.jobs.steps import Scaling, fit, load_without_target
from gramian.cli.request import Request
from gramian.cli.result import Grid, Result, counted

DEFAULT_COMPONENTS = 10


def run(request: Request) -> Result:
    data = load_without_target(request)
    n_rows, n_columns = data.X.shape
    most = min(n_rows - 1, n_columns)
    count = request.options.get("components", min(DEFAULT_COMPONENTS, most))
    if count > most:
        raise ValueError(
            f"--components is {count}, but {n_rows:,} rows of {counted(n_columns, 'column')} "
            f"have at most {most:,}."
        )
    Z = Scaling.of(request.chosen, data).apply(data.X)
    model = fit(request.chosen.build(components=count), Z, None, data.weights)

    names, shares = data.encoding.names, model.explained_variance_ratio_
    titles = [f"PC{number}" for number in range(1, count + 1)]
    findings = {
        "explained_variance_ratio": shares,
        "components": [dict(zip(names, row, strict=True)) for row in model.components_],
    }
    variance = [
        (title, f"{share:.1%}", f"{total:.1%}")
        for title, share, total in zip(titles, shares, np.cumsum(shares), strict=True)
    ]
    loadings = [
        (name, *(f"{value:z.3f}" for value in row))
        for name, row in zip(names, model.components_.T, strict=True)
    ]
    summary = [
        Grid(["component", "share of variance", "running total"], variance),
        Grid(["loadings", *titles], loadings),
    ]
    return Result(data, model.certificate_, findings, summary)
