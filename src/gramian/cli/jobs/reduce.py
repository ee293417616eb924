"""`gramian reduce`: the leading components, as many as the data support unless the user says."""

from gramian.cli.jobs import steps
from gramian.cli.request import Request
from gramian.report import Report, describe
from gramian.report.content import counted


def analyse(request: Request) -> Report:
    data = steps.load_without_target(request)
    n_rows, n_columns = data.X.shape
    most = min(n_rows - 1, n_columns)
    count = request.options.get("components", min(10, most))
    if count > most:
        raise ValueError(
            f"--components is {count}, but {n_rows:,} rows of {counted(n_columns, 'column')} "
            f"have at most {most:,}."
        )
    return describe(steps.fit(request, data, components=count), data, title=request.chosen.title)
