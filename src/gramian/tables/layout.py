"""Where the table stands in a file, judged from its first rows: separator, header and columns."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from gramian.core.arrays import Array
from gramian.tables import dates, numbers, words
from gramian.tables.content import Content
from gramian.tables.errors import MAX_COLUMNS, TableError, check_width, quoted

# A comma comes last because it loses ties: it is the one that also stands inside numbers.
SEPARATORS = ("\t", ";", "|", ",")
SAMPLE_ROWS = 1_000
SAMPLE_CELLS = 50_000
FEWEST_SAMPLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    """How to read the rows of one file.

    Attributes:
        separator: The character between cells.
        header_row: The row that holds the names, from 1; 0 if there is none.
        header_lines: The lines of text up to the end of that row.
        names: The columns' names.
        width: Cells in a row, with any empty ones after the last column.
        decimal: The decimal mark, if the first rows show it.
        plain: For each column that starts with plain numbers, how it spells a gap.
    """

    separator: str
    header_row: int
    header_lines: int
    names: tuple[str, ...]
    width: int
    decimal: str | None
    plain: dict[str, str]


def records(
    data: Content, separator: str, *, strict: bool = False, row: int = 1
) -> Iterator[list[str]]:
    """The rows of `data`, slowly, but with any line ends and with spaces before quotes.

    `row` is the number of the first, for a message.
    """
    try:
        with data.text() as text:
            for record in csv.reader(
                text, delimiter=separator, skipinitialspace=True, strict=strict
            ):
                yield record
                row += 1
    except csv.Error as error:
        raise TableError(
            f"Row {row} has a quotation mark that is not closed at the end of its cell ({error})."
        ) from None


def find_layout(
    data: Content, header_row: int | None, decimal: str | None, separators: Sequence[str]
) -> Layout:
    """The layout of the text `data`. The arguments overrule what its rows suggest."""
    separator, sample, usual_width = _split(data, header_row or 0, separators)
    width = max(map(len, sample))
    check_width(usual_width, MAX_COLUMNS)
    raw = pl.Series([cell for record in sample for cell in record + [""] * (width - len(record))])
    cells = words.tidy(raw)

    def grid(values: pl.Series) -> Array:
        return values.to_numpy().reshape(len(sample), width)

    filled, gap = grid(cells != ""), grid(words.is_missing_quantity(cells))
    if header_row is None:
        quantity = grid(numbers.is_number(cells) | dates.is_date(cells))
        header_row = _find_header(grid(cells), filled, gap, quantity)
    elif header_row < 0 or (header_row and not filled[header_row - 1 : header_row].any()):
        raise TableError(f"Row {header_row} has nothing in it, so it cannot be the header.")
    names = _names(list(grid(cells)[header_row - 1]) if header_row else None, filled)

    decimal = decimal or numbers.evident_mark(cells[header_row * width :])
    decimal = decimal or ("." if separator == "," else None)
    number = grid(raw.str.replace(decimal or ".", ".", literal=True).cast(float, strict=False))
    body = slice(header_row, None)
    is_plain = np.flatnonzero((gap | ~np.isnan(number))[body].all(axis=0) & ~gap[body].all(axis=0))
    spelt = np.where(gap & filled, grid(raw), "")[body]
    plain = {names[j]: max(spelt[:, j]) or "NA" for j in is_plain if j < len(names)}
    width = max(len(names), usual_width)
    lines = sum(1 + "".join(record).count("\n") for record in sample[:header_row])
    if lines > header_row:  # An unclosed quotation mark would have swallowed rows of data.
        list(islice(records(data, separator, strict=True), header_row))
    return Layout(separator, header_row, lines, names, width, decimal, plain)


def _split(
    data: Content, rows_above: int, separators: Sequence[str]
) -> tuple[str, list[list[str]], int]:
    """The separator that gives most rows one width; the first rows, so split; and that width."""
    splits, failure = [], None
    for separator in separators:
        try:
            sample = _sample(records(data, separator), rows_above)
        except TableError as error:  # Under a wrong separator, quotes need not pair up.
            failure = error
            continue
        widths = Counter(len(record) for record in sample if "".join(record).strip())
        if widths:
            width, rows = max(widths.items(), key=lambda item: (item[0] * item[1], item[0]))
            splits.append((rows if width > 1 else 0, separator, sample, width))
    if not splits:
        raise failure or TableError("The file is empty.")
    best = max(splits, key=lambda split: split[0])
    return (best if best[0] else splits[-1])[1:]


def _sample(rows: Iterator[list[str]], rows_above: int) -> list[list[str]]:
    sample, size = [], 0
    for record in rows:
        sample.append(record)
        size += len(record) + sum(map(len, record)) // 20
        taken = len(sample) - rows_above
        if taken >= SAMPLE_ROWS or (taken >= FEWEST_SAMPLE_ROWS and size >= SAMPLE_CELLS):
            break
    return sample


def _find_header(cells: Array, filled: Array, gap: Array, quantity: Array) -> int:
    """Of the rows above the data that put a word over a column of numbers, the fullest.

    The first cell does not count: a title has one, and a header may well lack it.
    """
    word = ~gap & ~quantity
    rest = slice(1 if filled[:, 1:].any() else 0, None)
    body = filled[:, rest].any(axis=1)
    numeric = quantity[body].sum(axis=0) >= np.maximum(word[body].sum(axis=0), 1)
    naming: Array = np.asarray((word[:, numeric] if numeric.any() else filled).any(axis=1))
    used = 2 * filled[body].sum(axis=0) > body.sum()
    complete = (filled | ~used)[:, rest].all(axis=1) & body
    starts = np.flatnonzero(complete & ~naming if numeric.any() else complete)
    candidates = np.flatnonzero(naming[: starts[0] + 1 if len(starts) else None]).tolist()

    def merit(row: int) -> tuple[int, bool]:
        return len(set(cells[row, rest]) - {""}), bool(filled[row + 1 : row + 2].any())

    header = max(candidates, key=merit, default=None)
    if header is None or 2 * merit(header)[0] < used[rest].sum():
        row = (starts[0] if len(starts) else body.argmax()) + 1
        raise TableError(
            f"Row {row} looks like data, and no row above it names the columns. "
            f"Pass --header {row} if it holds the names, or --header 0 if there are none."
        )
    return header + 1


def _names(header: list[str] | None, filled: Array) -> tuple[str, ...]:
    """The header's names up to its last, with "column N" where there is none."""
    last = np.flatnonzero([bool(name) for name in header] if header else filled.any(axis=0))[-1]
    names = tuple((header and header[j]) or f"column {j + 1}" for j in range(last + 1))
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        places = " and ".join([str(j + 1) for j, other in enumerate(names) if other == name][:2])
        raise TableError(f"Columns {places} are both named {quoted(name)}. Rename one.")
    return names
