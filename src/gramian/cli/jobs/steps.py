"""The steps that all fitting jobs share: load the table, fit, test on held-out rows."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import gramian
from gramian import tables
from gramian.cli.models import LARGE
from gramian.cli.request import Request
from gramian.cli.startup import wake_numba
from gramian.report import Chart, Report, Trial
from gramian.tables import Dataset, TableModel

FEWEST_HELD_OUT = 3


def load(request: Request, **choices: Any) -> Dataset:
    """The table of `request`, prepared with the job's own `choices`."""
    table = request.reading.open()

    def names(given: Sequence[str] | None) -> list[str]:
        """Names are separated by commas, unless the whole is a column's name."""
        split = ([each] if each in table.names else each.split(",") for each in given or ())
        return [name for parts in split for name in parts if name.strip()]

    with ThreadPoolExecutor(1) as reader:
        data = reader.submit(
            tables.prepare,
            table,
            target=request.target,
            weights=request.weights,
            columns=names(request.columns),
            ignore=names(request.ignore),
            categorical=names(request.categorical),
            baselines=request.chosen.baselines,
            keep_gaps=request.chosen.takes_gaps,
            **choices,
        )
        getattr(gramian, request.chosen.estimator)  # its import takes as long as a large file
        if not data.done():
            wake_numba()
        return data.result()


def load_without_target(request: Request) -> Dataset:
    """The table for a job that predicts nothing, to which a target is only a column to skip."""
    screen = tables.why_not_continuous if request.chosen.continuous else tables.why_not_numeric
    ignore = [*(request.ignore or ()), *([request.target] if request.target else ())]
    return load(replace(request, target=None, ignore=ignore), screen=screen)


def fit(request: Request, data: Dataset, **options: Any) -> TableModel:
    chosen = request.chosen
    estimator = chosen.build(**request.options | options)
    if request.out:
        estimator.set_params(**chosen.when_saved)
    if len(data.rows) > LARGE:
        estimator.set_params(**chosen.when_large)
    return TableModel.fit(
        estimator,
        data,
        standardise=chosen.standardised,
        standardise_target=chosen.standardised_target,
    )


def with_choice(report: Report, verdict: str, findings: dict[str, Any], *charts: Chart) -> Report:
    """`report`, led by how the size of its model was chosen."""
    return replace(
        report,
        findings=report.findings | {"chosen_by": verdict} | findings,
        summary=[verdict, *report.summary],
        charts=lambda: [*report.charts(), *charts],
    )


def trial(request: Request, data: Dataset) -> Trial | None:
    """A fit, with its scaling and tuning, that never sees the rows it is then tested on."""
    fitted, held_out = data.split()
    if len(held_out.rows) < FEWEST_HELD_OUT:
        return None
    return Trial(fit(replace(request, out=None), fitted), held_out, len(fitted.rows))
