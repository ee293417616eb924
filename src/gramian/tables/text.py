"""From CSV or TSV text to a frame of cells. Polars does the parsing."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, tee
from typing import Any, TextIO

import numpy as np
import polars as pl

from gramian.core.arrays import Array
from gramian.tables.content import HEAD_BYTES, Content
from gramian.tables.errors import TableError
from gramian.tables.layout import SEPARATORS, Layout, find_layout, records
from gramian.tables.table import Cells, Table

_TOTAL = r"(?i)^\s*(?:grand )?(?:totals?|sum|average|mean):?\s*$"


@dataclass(frozen=True, eq=False, kw_only=True)
class TextTable(Table):
    """Text whose separator and header have been found. A piece has `rows_above` it in its file."""

    data: Content
    layout: Layout
    rows_above: int = 0
    ends_file: bool = True

    @classmethod
    def of(
        cls,
        data: Content,
        header: int | None,
        decimal: str | None,
        separators: Sequence[str] = SEPARATORS,
        **about: Any,
    ) -> "TextTable":
        layout = find_layout(data, header, decimal, separators)
        found = {name: getattr(layout, name) for name in ("names", "header_row", "decimal")}
        n_cells = int(data.heads * _count_lines(data.head) * len(layout.names))
        about |= {"text_encoding": data.encoding, "n_cells": n_cells}
        return cls(data=data, layout=layout, **found, **about)

    def read(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Cells:
        return replace(self, data=self.data.in_utf8())._read(as_text, every_row)[0]

    def pieces(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Iterator[Cells]:
        size = self.piece_rows * len(self.data.head) // _count_lines(self.data.head)
        layout, rows_above = replace(self.layout, header_row=0, header_lines=0), self.header_row
        with self.data.text() as text:
            list(islice(self._splitter(text), self.header_row))
            block: str | None = self._block(text, size)
            while block is not None:
                following = self._block(text, size)
                # A short end joins the piece before, so that a total has rows to be told from.
                block, rest = (
                    (block + following, None) if len(following) < size else (block, following)
                )
                piece = replace(
                    self,
                    data=Content(block.encode()),
                    layout=layout,
                    rows_above=rows_above,
                    ends_file=rest is None,
                )
                cells, n_rows = piece._read(as_text, every_row)
                yield cells
                block, rows_above = rest, rows_above + n_rows

    def _splitter(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True)

    def _block(self, text: TextIO, size: int) -> str:
        """The next `size` characters, and the rest of the row that they end in."""
        block = text.read(size) + text.readline()
        if '"' not in block:
            return block
        lines, (ahead, more) = io.StringIO(block, newline="").readlines(), tee(text)
        rows = self._splitter(chain(lines, ahead))
        with suppress(csv.Error):  # parsing the piece will name the row
            next((row for row in rows if rows.line_num >= len(lines)), None)
        return block + "".join(islice(more, max(rows.line_num - len(lines), 0)))

    def _read(self, as_text: Collection[str], every_row: bool) -> tuple[Cells, int]:
        """The cells, and how many rows there are, blank ones included."""
        frame = self._parse(as_text)
        rows = np.arange(len(frame)) + self.rows_above + self.layout.header_row + 1
        beyond = _holds_something(frame[:, len(self.names) :])
        if beyond.any():
            raise self._too_wide(rows[beyond.argmax()])
        frame = frame[:, : len(self.names)].rename(
            dict(zip(frame.columns, self.names, strict=False))
        )
        keep = _holds_something(frame)
        filled = frame if keep.all() else frame.filter(keep)
        total = int(rows[keep][-1]) if self.ends_file and _ends_in_total(filled) else None
        if not every_row:
            end = -1 if total else None
            return Cells(filled[:end], rows[keep][:end], total), len(rows)
        if not keep.all():
            keep |= self._has_cells(len(keep))
        return Cells(frame.filter(keep), rows[keep], total), len(rows)

    def _has_cells(self, n_rows: int) -> Array:
        """Which rows are cells, if only empty ones, and not blank lines."""
        body = islice(records(self.data, self.layout.separator), self.layout.header_row, None)
        widths = np.fromiter(map(len, body), dtype=np.intp)[:n_rows]
        return np.pad(widths, (0, n_rows - len(widths))) >= min(2, len(self.names))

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

    def _regularised(self) -> Content:
        """The rows below the header, rewritten as the strict CSV that Polars takes."""
        layout, text = self.layout, io.StringIO()
        writer = csv.writer(text, delimiter=layout.separator)
        first = self.rows_above + 1
        rows = enumerate(records(self.data, layout.separator, strict=True, row=first), first)
        for row, record in islice(rows, layout.header_row, None):
            if "".join(record[layout.width :]).strip():
                raise self._too_wide(row)
            writer.writerow(record[: layout.width])
        return Content(text.getvalue().encode())

    def _too_wide(self, row: int) -> TableError:
        return TableError(
            f"Row {row} has more cells than the {len(self.names)} columns of the header. "
            f"Name every column, and quote any cell with {self.layout.separator!r} in it."
        )


def _count_lines(text: bytes) -> int:
    start = text[:HEAD_BYTES]
    lines = max(start.count(b"\n"), start.count(b"\r"), 1)
    return lines * len(text) // len(start)


def _is_regular(data: Content, separator: str) -> bool:
    """False for the two forms that Polars would misread rather than refuse."""
    lone_return = re.search(rb"\r[^\n]", data.head[:HEAD_BYTES])
    return not lone_return and not (b'"' in data and f'{separator} "'.encode() in data)


def _parse_csv(data: Content, layout: Layout, skip: int, numeric: dict[str, str]) -> pl.DataFrame:
    """Columns named by position: floats for those in `numeric`, with its spelling of a gap."""
    return pl.read_csv(
        data.path or data.head,
        glob=False,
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
    for cells in sorted(frame, key=lambda cells: cells.dtype == pl.String):  # the quickest first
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
