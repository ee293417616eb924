"""From a file to a frame of cells. Polars does the parsing."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from gramian.core.arrays import Array
from gramian.tables.dates import ORDERS
from gramian.tables.errors import TableError, not_text, quoted
from gramian.tables.layout import Layout, find_layout, records
from gramian.tables.numbers import MARKS
from gramian.tables.words import find_name

_TOTAL = r"(?i)^\s*(?:grand )?(?:totals?|sum|average|mean):?\s*$"


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of a table that hold data.

    Attributes:
        frame: Text as typed, or floats for a column of plain numbers.
        rows: Each row's number as a spreadsheet shows it.
        total_row: The number of a last row that was left out for being labelled a total.
    """

    frame: pl.DataFrame
    rows: Array
    total_row: int | None


@dataclass(frozen=True, eq=False)
class Table:
    """A CSV or TSV file whose header has been found. Made by `open_table`."""

    data: bytes
    layout: Layout
    date_order: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    def find(self, name: str) -> str:
        """The column that `name` means, in any letter case."""
        return find_name(name, self.names)

    def read(self, as_text: Collection[str] = ()) -> Cells:
        """Read every row. The columns `as_text` stay as typed, even if they hold numbers."""
        frame = self._parse(as_text)
        rows = np.arange(len(frame)) + self.layout.header_row + 1
        beyond = _holds_something(frame[:, len(self.names) :])
        if beyond.any():
            raise self._too_wide(rows[beyond.argmax()])
        frame = frame[:, : len(self.names)].rename(
            dict(zip(frame.columns, self.names, strict=False))
        )
        keep = _holds_something(frame)
        if not keep.all():
            frame, rows = frame.filter(keep), rows[keep]
        if _ends_in_total(frame):
            return Cells(frame[:-1], rows[:-1], int(rows[-1]))
        return Cells(frame, rows, None)

    def _parse(self, as_text: Collection[str]) -> pl.DataFrame:
        layout = self.layout
        if _is_regular(self.data, layout.separator):
            # The first column stays text: titles, totals and rows of spaces all land there.
            plain = {
                str(j): layout.plain[name]
                for j, name in enumerate(self.names)
                if j and name in layout.plain and name not in as_text
            }
            # Polars reads 1.234 as a fraction, even where the point may be grouping thousands.
            if layout.decimal != "." and b"." in self.data:
                plain = {}
            for numeric in (plain, {}) if plain else ({},):
                try:
                    return _parse_csv(self.data, layout, layout.header_lines, numeric)
                except pl.exceptions.PolarsError:
                    continue
        return _parse_csv(self._regularised(), layout, 0, {})

    def _regularised(self) -> bytes:
        """The rows below the header, rewritten as the strict CSV that Polars takes."""
        layout, text = self.layout, io.StringIO()
        writer = csv.writer(text, delimiter=layout.separator)
        rows = enumerate(records(self.data, layout.separator, strict=True), start=1)
        for row, record in islice(rows, layout.header_row, None):
            if "".join(record[layout.width :]).strip():
                raise self._too_wide(row)
            writer.writerow(record[: layout.width])
        return text.getvalue().encode()

    def _too_wide(self, row: int) -> TableError:
        return TableError(
            f"Row {row} has more cells than the {len(self.names)} columns of the header. "
            f"Name every column, and quote any cell with {self.layout.separator!r} in it."
        )


def open_table(
    path: str | PathLike[str],
    *,
    encoding: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Open a CSV or TSV file and find its separator and header.

    Args:
        path: The file.
        encoding: The text encoding, if not UTF-8.
        header: The row of column names, from 1, or 0 for none. Found if not given.
        decimal: "." or ",". Needed only where the file leaves it open.
        dates: "day-first" or "month-first". Needed only where a column leaves it open.
    """
    if decimal not in (None, *MARKS):
        raise TableError(f"The decimal mark is '.' or ',', not {quoted(decimal)}.")
    if dates not in (None, *ORDERS):
        raise TableError(f"Dates are {' or '.join(ORDERS)}, not {quoted(dates)}.")
    try:
        data = Path(path).read_bytes()
        if encoding:
            data = data.decode(encoding).encode()
    except OSError as error:
        raise TableError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except UnicodeError:
        raise not_text(str(encoding)) from None
    except LookupError:
        raise TableError(f"There is no text encoding {quoted(encoding)}.") from None
    return Table(data, find_layout(data, header, decimal), dates)


def _is_regular(data: bytes, separator: str) -> bool:
    """False for the two forms that Polars would misread rather than refuse."""
    lone_return = re.search(rb"\r[^\n]", data[:1_000_000])
    return not lone_return and not (b'"' in data and f'{separator} "'.encode() in data)


def _parse_csv(data: bytes, layout: Layout, skip: int, numeric: dict[str, str]) -> pl.DataFrame:
    """Columns named by position: floats for those in `numeric`, with its spelling of a gap."""
    return pl.read_csv(
        data,
        has_header=False,
        separator=layout.separator,
        skip_lines=skip,
        schema={
            str(j): pl.Float64 if str(j) in numeric else pl.String for j in range(layout.width)
        },
        null_values=numeric or None,
        decimal_comma=layout.decimal == ",",
        missing_columns="insert",
        raise_if_empty=False,
    )


def _holds_something(frame: pl.DataFrame) -> Array:
    """Which rows have a cell that is more than spaces."""
    found = np.zeros(len(frame), dtype=bool)
    for cells in frame:
        if cells.dtype == pl.String:
            found |= (cells.str.strip_chars() != "").fill_null(False).to_numpy()
        else:
            found |= cells.is_not_null().to_numpy()
        if found.all():
            break
    return found


def _ends_in_total(frame: pl.DataFrame) -> bool:
    """Whether the last row starts with a word such as "Total" that no other row has there."""
    for cells in frame if len(frame) > 1 else ():
        if cells[-1] is not None:
            is_total = cells.dtype == pl.String and re.match(_TOTAL, cells[-1])
            return bool(is_total) and (cells == cells[-1]).sum() == 1
    return False
