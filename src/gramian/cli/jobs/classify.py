"""`gramian classify`: test on a quarter of each class, and then fit to all rows."""

from gramian.cli.jobs import loading, steps
from gramian.cli.request import Request
from gramian.report import Report, describe
from gramian.tables import Table


def analyse(request: Request, table: Table) -> Report:
    data = loading.load(request, table).with_classes()
    trial = steps.trial(request, data)
    return describe(steps.fit(request, data), data, held_out=trial, title=request.chosen.title)
