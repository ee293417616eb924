"""`gramian predict`: a saved model's answers for a table, with an account on standard error."""

import sys
from pathlib import Path
from typing import Any

import gramian
from gramian.cli.paths import check_outputs
from gramian.cli.printing import print_message
from gramian.cli.request import Reading
from gramian.core.files import replacing
from gramian.report.content import counted, some
from gramian.tables import TableModel, predict_table

MOST_LINES = 20


def run(path: Path, reading: Reading, out: Path | None) -> Any:
    out = None if str(out) == "-" else out
    check_outputs([path, reading.table], [out])
    if out and out.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz", ".tsv", ".json"):
        raise ValueError(f"Predictions are written as .csv or .parquet, not as {out.suffix}.")
    model = gramian.load(path)
    if not isinstance(model, TableModel) and not hasattr(model, "feature_names_in_"):
        raise ValueError(
            f"The model in {str(path)!r} does not know its columns' names. "
            "Fit it to a data frame, or save it as a TableModel."
        )
    model = TableModel.of(model)
    found = predict_table(model, reading.open())
    if out is None:
        found.write_csv(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        with replacing(out) as file:
            (found.write_parquet if out.suffix.lower() in (".parquet", ".pq") else found.write_csv)(
                file
            )

    for problem, rows in list(found.problems.items())[:MOST_LINES]:
        print_message(f"{problem} in {counted(len(rows), 'row')} ({some(rows)}).")
    if found.unanswered:
        print_message(
            f"No answer for {found.unanswered:,} of {counted(len(found.frame), 'row')}; "
            "the last column says why."
        )
    return getattr(model.estimator, "certificate_", None)
