"""`gramian regress`: fit to all rows, and to three quarters of them to test on the rest."""

import numpy as np

from gramian.cli.jobs import steps
from gramian.cli.request import Request
from gramian.report import Report, describe
from gramian.tables import Column


def analyse(request: Request) -> Report:
    chosen = request.chosen
    data = steps.load(request)
    assert data.target is not None
    _check_target(data.target)
    model = steps.fit(request, data)
    # Least squares has its adjusted R² to guard against flattery.
    tested = request.report or not model.has_summary
    return describe(
        model, data, held_out=steps.trial(request, data) if tested else None, title=chosen.title
    )


def _check_target(target: Column) -> None:
    if target.categories:
        raise ValueError(
            f"The target {target.name!r} holds text, such as {target.categories[0][:60]!r}. "
            "To predict a class, use gramian classify."
        )
    if np.ptp(target.values) == 0:
        raise ValueError(f"The target {target.name!r} is constant, so there is nothing to explain.")
