"""A model's answers for a table, one row for each of its rows, and writing them out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.tables import numbers
from gramian.tables.columns import Column
from gramian.tables.errors import quoted
from gramian.tables.model import TableModel
from gramian.tables.survey import Survey
from gramian.tables.table import Cells, SparseTable, Table

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"


@dataclass(frozen=True, eq=False)
class Predictions:
    """What `predict_table` returns.

    Attributes:
        frame: The table's columns, then the model's, then a "note" on what a row lacks.
        problems: For each problem found, such as "missing mass", the rows that have it.
        unanswered: How many rows got no answer.
        as_typed: The same as `frame`, but with the numbers that the model read as they were typed.
    """

    frame: pl.DataFrame
    problems: dict[str, Array]
    unanswered: int
    as_typed: pl.DataFrame

    def write_csv(self, file: BinaryIO, *, with_heading: bool = True) -> None:
        """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
        heading = pl.DataFrame([list(_inert(pl.Series(self.frame.columns)))], orient="row")
        body = pl.DataFrame([_inert(column) for column in self.as_typed])
        # Through Python's own write, whose errors tell a closed pipe from a full disk.
        for rows in [heading] * with_heading + list(body.iter_slices(50_000)):
            file.write(rows.write_csv(include_header=False).encode())

    def write_parquet(self, file: BinaryIO) -> None:
        self.frame.write_parquet(file)


def write_csv(pieces: Iterable[Predictions], file: BinaryIO) -> None:
    for place, piece in enumerate(pieces):
        piece.write_csv(file, with_heading=not place)


def write_parquet(pieces: Iterable[Predictions], file: BinaryIO) -> None:
    """One file, with only a few of the `pieces` in memory at a time."""
    frames, failures = (piece.frame for piece in pieces), []
    first = next(frames)

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], frames)
        except Exception as error:  # Polars would reword it
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(file)
    if failures:
        raise failures[0]


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime, pl.Boolean):
        return column
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):  # CSV has no form for these
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        column = pl.Series(column.name, cells, dtype=pl.String)
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA).fill_null(False)
    if not risky.any():
        return text
    risky &= ~numbers.is_number(text.str.strip_chars()).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(column.name)


def predict_table(model: TableModel, table: Table) -> Predictions:
    """Apply `model` to `table`. A row that it cannot answer keeps its place, with the reason."""
    cells = table.read(table.names, every_row=True)
    return _predict(model, table, cells, partial(model.encoding.read, table))


def predict_pieces(model: TableModel, table: Table) -> Iterator[Predictions]:
    """What `predict_table` gives, a piece at a time if `table` is large."""
    if not table.is_large:
        yield predict_table(model, table)
        return
    features = model.encoding.features
    survey = Survey(table, {table.find(each.name): each.kind for each in features})
    columns = [survey.column(table.find(each.name)) for each in features]
    for cells in table.pieces(table.names, every_row=True):
        if len(cells.rows):
            yield _predict(model, table, cells, lambda c: [each.read(table, c) for each in columns])
            progress.report(f"predicting, {min(cells.rows[-1] / max(survey.last_row, 1), 1):.0%}")


def _predict(
    model: TableModel, table: Table, cells: Cells, read: Callable[[Cells], list[Column]]
) -> Predictions:
    frame = parsed = cells.frame
    problems = {}
    if isinstance(table, SparseTable):
        X, usable = model.encoding.apply(table), np.ones(len(cells.rows), dtype=bool)
    else:
        total = cells.rows == cells.total_row
        columns = read(_without(cells, total))
        X = model.encoding.matrix(columns)
        parsed = frame.with_columns(
            pl.Series(column.name, column.values, nan_to_null=True)
            for column in columns
            if column.kind == "number" and frame[column.name].dtype == pl.String
        )
        problems = {"a total": total}
        problems |= {text: rows & ~total for text, rows in _problems(model, columns, X)}
        gaps = np.isnan(X).all(axis=1) if model.takes_gaps else np.isnan(X).any(axis=1)
        usable = np.asarray(~gaps & ~np.isinf(X).any(axis=1))
    problems = {text: rows for text, rows in problems.items() if rows.any()}

    # With no usable row, a row of zeros still shows which columns the model gives.
    rows: Any = X if usable.all() else X[usable]
    outputs = model.outputs(rows if usable.any() else np.zeros((1, X.shape[1])))
    place = pl.Series(np.cumsum(usable) - 1).set(pl.Series(~usable), None)
    added = [
        pl.Series(name, values, nan_to_null=True).gather(place) for name, values in outputs.items()
    ]
    note = pl.Series("note", [None] * len(usable), dtype=pl.String)
    for text, these in problems.items():
        note = (note + f"; {text}").fill_null(text).zip_with(pl.Series(these), note).alias("note")
    for column in (*added, note):
        name = column.name
        while name in frame.columns:
            name = f"({name})"
        frame = frame.with_columns(column.alias(name))
    numbered = {text: cells.rows[these] for text, these in problems.items()}
    return Predictions(frame.with_columns(parsed), numbered, int((~usable).sum()), frame)


def _without(cells: Cells, rows: Array) -> Cells:
    """`cells` with these rows emptied."""
    if not rows.any():
        return cells
    return replace(
        cells, frame=cells.frame.select(pl.when(pl.Series(~rows)).then(pl.all()).name.keep())
    )


def _problems(model: TableModel, columns: list[Column], X: Array) -> Iterator[tuple[str, Array]]:
    start = 0
    for feature, column in zip(model.encoding.features, columns, strict=True):
        missing = np.isnan(column.values)
        yield f"missing {feature.name}", missing
        yield f"infinite {feature.name}", np.isinf(column.values)
        if (unseen := np.isnan(X[:, start]) & ~missing).any():
            known = feature.codes(replace(column, values=np.arange(len(column.categories))))
            labels = [column.categories[code] for code in np.flatnonzero(np.isnan(known))]
            shown = ", ".join(map(quoted, labels[:3])) + (", …" if len(labels) > 3 else "")
            yield f"unseen {feature.name} ({shown})", unseen
        start += len(feature.names)
