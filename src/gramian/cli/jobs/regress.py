"""`gramian regress`: fit to all rows, and to three quarters of them to test on the rest."""

from gramian.cli.jobs import loading, steps
from gramian.cli.request import Request
from gramian.report import Report, describe
from gramian.tables import Dataset, Table


def analyse(request: Request, table: Table) -> Report:
    chosen = request.chosen
    data = loading.load(request, table)
    _check_target(data)
    model = steps.fit(request, data)
    # Least squares has its adjusted R² to guard against flattery.
    tested = request.report or not model.has_summary
    return describe(
        model, data, held_out=steps.trial(request, data) if tested else None, title=chosen.title
    )


def _check_target(data: Dataset) -> None:
    target, first = data.target, next(data.parts()).y[0]
    assert target is not None
    if target.categories:
        raise ValueError(
            f"The target {target.name!r} holds text, such as {target.categories[0][:60]!r}. "
            "To predict a class, use gramian classify."
        )
    if all((part.y == first).all() for part in data.parts()):
        raise ValueError(f"The target {target.name!r} is constant, so there is nothing to explain.")
