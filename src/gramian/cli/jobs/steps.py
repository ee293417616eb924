"""The steps that all fitting jobs share: fit, test on held-out rows."""

from dataclasses import replace
from typing import Any

from gramian.cli.models import LARGE
from gramian.cli.request import Request
from gramian.report import Chart, Report, Trial
from gramian.tables import Dataset, TableModel

FEWEST_HELD_OUT = 3
FOLDS = 5


def fit(request: Request, data: Dataset, **options: Any) -> TableModel:
    chosen = request.chosen
    estimator = chosen.build(**request.options | options)
    if request.out:
        estimator.set_params(**chosen.when_saved)
    if data.n_rows > LARGE:
        estimator.set_params(**chosen.when_large)
    return TableModel.fit(
        estimator,
        data.in_folds(FOLDS) if chosen.shuffled and not request.options else data,
        standardise=chosen.standardised,
        standardise_target=chosen.standardised_target,
    )


def on_sample(data: Dataset) -> str:
    """A sentence to add if a choice was made on `data.sample()`, and that is not all rows."""
    size = data.sample_size
    return f" The choice was made on a sample of {size:,} rows." if size < data.n_rows else ""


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
    if held_out.n_rows < FEWEST_HELD_OUT:
        return None
    return Trial(fit(replace(request, out=None), fitted), held_out, fitted.n_rows)
