"""`gramian reduce`: the leading components, as many as the data support unless the user says."""

import gramian
from gramian.cli.jobs import steps
from gramian.cli.request import Request
from gramian.report import Report, describe
from gramian.report.content import counted
from gramian.tables import Scaling


def analyse(request: Request) -> Report:
    data = steps.load_without_target(request)
    n_rows, n_columns = data.X.shape
    most = min(n_rows - 1, n_columns)
    if (count := request.options.get("components")) is None:
        Z = Scaling.of(data).apply(data.X)
        choice = gramian.choose_components(Z, sample_weight=data.weights)
        count, verdict = choice.n_components, choice.explanation
    elif count > most:
        raise ValueError(
            f"--components is {count}, but {n_rows:,} rows of {counted(n_columns, 'column')} "
            f"have at most {most:,}."
        )
    else:
        verdict = f"{counted(count, 'component')}, as asked."
    model = steps.fit(request, data, components=count)
    return steps.with_choice(describe(model, data, title=request.chosen.title), verdict, {})
