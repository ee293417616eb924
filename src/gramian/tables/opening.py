"""From a file of any kind to a `Table`. The kind is told from the content, not from the name."""

import csv
import io
import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from gramian.tables.content import Content
from gramian.tables.dates import ORDERS
from gramian.tables.errors import (
    MAX_COLUMNS,
    MAX_SPARSE_COLUMNS,
    TableError,
    check_width,
    damaged,
    quoted,
)
from gramian.tables.numbers import MARKS
from gramian.tables.parquet import ParquetTable
from gramian.tables.table import FrameTable, SparseTable, Table
from gramian.tables.text import TextTable
from gramian.tables.words import find_name

_PARQUET, _WORKBOOKS = b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# After any comments and bare labels, a line such as "-1 3:0.5".
_SVMLIGHT = re.compile(
    rb"(?:(?:#.*|[-+0-9.]*[ \t\r]*)\n)*+"
    rb"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?[ \t]+(?:[0-9]+|qid):[-+0-9.]"
)


def open_table(
    source: Any,
    *,
    encoding: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Open a CSV, TSV, Parquet, Excel or svmlight file, gzipped or not, or take a data frame.

    Args:
        source: A file, a folder of Parquet files, "-" for standard input, or a data frame.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        header: The row of column names, from 1, or 0 for none. Found if not given.
        decimal: "." or ",". Needed only where the file leaves it open.
        dates: "day-first" or "month-first". Needed only where a column leaves it open.
        sheet: The sheet of a workbook. Needed only where several hold something.
    """
    if decimal not in (None, *MARKS):
        raise TableError(f"The decimal mark is '.' or ',', not {quoted(decimal)}.")
    if dates not in (None, *ORDERS):
        raise TableError(f"Dates are {' or '.join(ORDERS)}, not {quoted(dates)}.")
    if not isinstance(source, str | os.PathLike):
        return _of_frame(pl.DataFrame(source), decimal=decimal, date_order=dates)

    path = Path(source)
    name = "standard input" if str(path) == "-" else path.absolute().name
    is_folder = str(path) != "-" and path.is_dir()
    data = Content(b"") if is_folder else Content.of(path)
    if data.head.startswith(_WORKBOOKS):
        text = Content(_sheet_as_text(data.whole(), sheet, decimal or "."))
        return TextTable.of(text, header, decimal or ".", (",",), source=name, date_order=dates)
    if sheet is not None:
        raise TableError(f"{quoted(name)} is not a workbook, so it has no sheet {quoted(sheet)}.")
    if is_folder or data.head.startswith(_PARQUET):
        files = path if is_folder or (data.path and not data.zipped) else data.whole()
        return ParquetTable.of(files, source=name, decimal=decimal, date_order=dates)
    if _SVMLIGHT.match(data.head):
        return _svmlight(data.whole(), name)
    return TextTable.of(data.encoded_in(encoding), header, decimal, source=name, date_order=dates)


def _of_frame(frame: pl.DataFrame, **about: Any) -> Table:
    check_width(frame.width, MAX_COLUMNS)
    return FrameTable(names=tuple(frame.columns), frame=frame, **about)


def _sheet_as_text(data: bytes, sheet: str | None, decimal: str) -> bytes:
    """A sheet as CSV with every digit kept, since sheets have titles and totals as CSV files do."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = shown if sheet is None else [find_name(sheet, book.sheet_names, "sheet")]
        every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        sheets = [each for each in every if each.height]
    except CalamineError as error:
        raise damaged("a workbook", error) from None
    if len(sheets) > 1:
        names = ", ".join(quoted(each.name) for each in sheets)
        raise TableError(f"The workbook has the sheets {names}. Choose one with --sheet.")

    def typed(cell: Any) -> Any:
        return repr(cell).removesuffix(".0").replace(".", decimal) if type(cell) is float else cell

    text = io.StringIO()
    for each in sheets:
        # Empty rows above the table keep the rows' numbers; empty columns beside it are dropped.
        text.write("\n" * (each.start or (0, 0))[0])
        csv.writer(text).writerows(map(typed, row) for row in each.to_python())
    return text.getvalue().encode()


def _svmlight(data: bytes, name: str) -> Table:
    from sklearn.datasets import load_svmlight_file

    try:
        # Columns keep the numbers that the file gives them, so that any two files agree.
        matrix, labels = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise damaged("svmlight", error) from None
    check_width(matrix.shape[1] - 1, MAX_SPARSE_COLUMNS)
    names = ("label", *(f"x{j}" for j in range(matrix.shape[1])))
    return SparseTable(names=names, source=name, labels=labels, matrix=matrix)
