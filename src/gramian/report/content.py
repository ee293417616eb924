"""What a report is made of, whether it is then printed or made a page."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gramian.core.certificate import Certificate
from gramian.core.files import FilePath, replacing
from gramian.tables import Dataset, LargeDataset, TableModel

LISTED = 8

# Control codes, line breaks, and the marks that reverse the direction of text.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Grid:
    """A table for a person to read. Its first column names the rows."""

    heading: Sequence[str]
    rows: Sequence[Sequence[str | float]]

    def cells(self, most_rows: int, most_columns: int) -> tuple[list[list[str]], bool]:
        """The heading and the rows as text, and whether some had to be left off."""
        text = [
            [plain(cell) if isinstance(cell, str) else figure(cell) for cell in row[:most_columns]]
            for row in (self.heading, *self.rows[:most_rows])
        ]
        return text, len(self.rows) > most_rows or len(self.heading) > most_columns


@dataclass(frozen=True)
class Chart:
    """A plot not yet drawn, with a line on how to read it. `draw` takes `ax=`."""

    title: str
    caption: str
    draw: Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Trial:
    """A `model` fitted to `n_fitted` rows, and other rows to test it on."""

    model: TableModel
    data: Dataset
    n_fitted: int


@dataclass(frozen=True, eq=False)
class Report:
    """One fit. Made by `describe`.

    Attributes:
        findings: Its figures by name, as `--json` prints them.
        headline: The few figures that a reader wants first, as text by name.
        summary: Paragraphs and tables.
        charts: A call that gives the plots, so that only a page pays for them.
    """

    title: str
    model: TableModel
    data: Dataset
    findings: dict[str, Any] = field(default_factory=dict)
    headline: dict[str, str] = field(default_factory=dict)
    summary: Sequence[str | Grid] = ()
    charts: Callable[[], Iterable[Chart]] = tuple

    @property
    def certificate(self) -> Certificate:
        return self.model.estimator.certificate_

    @property
    def heading(self) -> str:
        return self.title + (f" for {self.data.target.name}" if self.data.target else "")

    @property
    def rows_dropped(self) -> int:
        return sum(self.data.counts_left_out.values())

    @property
    def used(self) -> str:
        count, columns = self.data.n_rows, counted(len(self.data.encoding.features), "column")
        columns += "" if self.model.scaling.is_identity else ", with numbers standardised"
        return f"Used {count:,} of {count + self.rows_dropped:,} rows and {columns}."

    def account(self) -> Iterator[str]:
        """What was left out and why, and how the rest was read."""
        data = self.data
        if isinstance(data, LargeDataset):
            yield (
                "Read the table in pieces. The fit and its figures use every row; any plots show "
                f"a sample of {data.sample_size:,}."
            )
        if data.text_encoding != "utf-8":
            yield encoding_remark(data.text_encoding)
        if data.header_row > 1:
            yield f"Took row {data.header_row} as the header, and skipped what is above it."
        by_reason: dict[str, list[str]] = {}
        for name, reason in data.columns_left_out.items():
            by_reason.setdefault(reason, []).append(name)
        yield from (f"Left out {some(names)}: {reason}." for reason, names in by_reason.items())
        for reason, rows in data.rows_left_out.items():
            count = data.counts_left_out[reason]
            yield f"Left out {counted(count, 'row')} ({some(rows, count=count)}): {reason}."
        if self.model.takes_gaps and (count := data.n_incomplete):
            yield f"Kept {counted(count, 'row')} with missing cells, which this model allows for."
        yield from (f"{name}: {note}." for name, note in data.notes.items())

    def html(self) -> str:
        """One page, which needs no other file and runs no script."""
        from gramian.report.page import render

        return render(self)

    def write(self, path: FilePath) -> None:
        """Write the page. If that fails, an older file stays whole."""
        page = self.html().encode()
        with replacing(path) as file:
            file.write(page)


def plain(text: str) -> str:
    """Users' text with its invisible controls spelt out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def figure(value: float) -> str:
    """`value` to four significant digits or to the unit, and a dash where there is none."""
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value:z.4g}"


def encoding_remark(encoding: str) -> str:
    return f"Read the file as {encoding.upper()} text, not UTF-8. If that is wrong, use --encoding."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Any, most: int = LISTED, count: int = 0) -> str:
    """The first of `items`, which may themselves be only the first of `count`."""
    count = count or len(items)
    more = f" and {count - most:,} more" if count > most else ""
    return ", ".join(map(str, items[:most])) + more
