"""`gramian reduce`: the leading components, as many as the data support unless the user says."""

import gramian
from gramian.cli.jobs import loading, steps
from gramian.cli.request import Request
from gramian.report import Report, describe
from gramian.report.content import counted
from gramian.tables import Scaling, Table


def analyse(request: Request, table: Table) -> Report:
    data = loading.load_without_target(request, table)
    n_rows, n_columns = data.n_rows, data.X.shape[1]
    most = min(n_rows - 1, n_columns)
    if (count := request.options.get("components")) is None:
        few = data.sample()
        choice = gramian.choose_components(Scaling.of(data).apply(few.X), sample_weight=few.weights)
        count, verdict = choice.n_components, choice.explanation + steps.on_sample(data)
    elif count > most:
        raise ValueError(
            f"--components is {count}, but {n_rows:,} rows of {counted(n_columns, 'column')} "
            f"have at most {most:,}."
        )
    else:
        verdict = f"{counted(count, 'component')}, as asked."
    model = steps.fit(request, data, components=count)
    return steps.with_choice(describe(model, data, title=request.chosen.title), verdict, {})
