"""`gramian predict`: a saved model's answers for a table, with an account on standard error."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import gramian
from gramian.cli.paths import check_outputs
from gramian.cli.printing import print_message
from gramian.cli.request import Reading
from gramian.core import progress
from gramian.core.files import replacing
from gramian.report.content import LISTED, counted, encoding_remark, some
from gramian.tables import Predictions, TableModel, predict_pieces
from gramian.tables.predictions import write_csv, write_parquet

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
    table, account = reading.open(), _Account()
    pieces = account.watching(predict_pieces(model, table))
    if out is None:
        with nullcontext() if sys.stdout.isatty() else progress.showing("gramian"):
            write_csv(pieces, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        write = write_parquet if out.suffix.lower() in (".parquet", ".pq") else write_csv
        with progress.showing("gramian"), replacing(out) as file:
            write(pieces, file)
    if table.text_encoding != "utf-8":
        print_message(encoding_remark(table.text_encoding))
    account.print()
    return getattr(model.estimator, "certificate_", None)


class _Account:
    """What went wrong in which rows, added up over the pieces."""

    def __init__(self) -> None:
        self.n_rows = self.unanswered = 0
        self.counts = Counter[str]()
        self.first_rows: dict[str, list[int]] = {}

    def watching(self, pieces: Iterable[Predictions]) -> Iterator[Predictions]:
        for piece in pieces:
            self.n_rows += len(piece.frame)
            self.unanswered += piece.unanswered
            for problem, rows in piece.problems.items():
                self.counts[problem] += len(rows)
                first = self.first_rows.setdefault(problem, [])
                first += rows[: LISTED - len(first)].tolist()
            yield piece

    def print(self) -> None:
        for problem, count in list(self.counts.items())[:MOST_LINES]:
            rows = some(self.first_rows[problem], count=count)
            print_message(f"{problem} in {counted(count, 'row')} ({rows}).")
        if self.unanswered:
            print_message(
                f"No answer for {self.unanswered:,} of {counted(self.n_rows, 'row')}; "
                "the last column says why."
            )
