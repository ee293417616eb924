"""From a column of cells to numbers, dates or categories.

Text is judged one distinct spelling at a time, so a long column costs little more than a short one.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from gramian.core.arrays import Array
from gramian.tables import dates, numbers, words
from gramian.tables.errors import TableError, cell_error, quoted
from gramian.tables.table import Cells, Table

Kind = Literal["number", "date", "category", "exact category"]

# Up to this many values such as 1st, 2nd, 3rd are categories, not numbers in several units.
FEW_VALUES = 20
_WAYS_OUT = "Correct it, or name the column in --ignore or --categorical."


@dataclass(frozen=True, eq=False)
class Column:
    """One column, as floats.

    Attributes:
        name: Its name in the header.
        kind: What it holds. An exact category is one whose letter case counts.
        values: Numbers, days since 1970, or positions in `categories`. NaN marks a gap.
        categories: Each category's commonest spelling, in alphabetical order.
        unit: The currency or unit written with the numbers.
        note: What a reader of the results should know about how the column was read.
        reading: The decimal mark or the order of dates that its cells settled.
    """

    name: str
    kind: Kind
    values: Array
    categories: tuple[str, ...] = ()
    unit: str = ""
    note: str = ""
    reading: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def n_rows(self) -> int:
        return len(self.values)

    @cached_property
    def n_present(self) -> int:
        return self.n_rows - int(np.isnan(self.values).sum())

    @cached_property
    def n_distinct(self) -> int:
        return len(self.categories or np.unique(self.values[~np.isnan(self.values)]))

    @cached_property
    def is_whole(self) -> bool:
        return bool(np.array_equal(self.values, np.round(self.values), equal_nan=True))


@dataclass(frozen=True, eq=False)
class _Spellings:
    """A column's distinct spellings, in order of first appearance."""

    name: str
    text: pl.Series
    count: Array
    first_row: Array
    position: Array  # of each cell's spelling

    def error(self, where: pl.Series, problem: str) -> TableError:
        first = int(where.to_numpy().argmax())
        return cell_error(self.first_row[first], self.name, f"{quoted(self.text[first])} {problem}")

    def mostly(self, these: pl.Series, among: pl.Series) -> bool:
        """Whether `these` are half of the cells, or half of the spellings."""
        cells, all_cells = (self.count[mask.to_numpy()].sum() for mask in (these, among))
        return cells > 0 and (2 * cells >= all_cells or 2 * these.sum() > among.sum())

    def spread(self, values: pl.Series, present: pl.Series) -> Array:
        """Give each cell the value of its spelling, from `values` for those `present`."""
        each = np.full(len(present), np.nan)
        each[present.to_numpy()] = values.to_numpy()
        return each[self.position]


def read_column(table: Table, cells: Cells, name: str, kind: Kind | None = None) -> Column:
    """The column `name`, as the `kind` given, or else as what most of its cells hold."""
    series, decimal = cells.frame[name], table.decimal
    if kind in (None, "number") and (plain := plain_numbers(series, decimal)) is not None:
        return Column(name, "number", plain)
    spellings = _spellings(as_text(series), cells)
    if kind in ("category", "exact category"):
        return _categories(spellings, kind)
    text = numbers.standard_symbols(spellings.text)
    present = ~words.is_missing_quantity(text)
    if kind == "date" or (not kind and spellings.mostly(dates.is_date(text), present)):
        return _dates(spellings, text, present, table.date_order)
    if kind == "number" or _holds_numbers(spellings, text, present):
        return _numbers(spellings, text, present, decimal)
    return _categories(spellings, "category")


def _numbers_or_text(series: pl.Series) -> pl.Series:
    """A typed column as a CSV file would hold it, so that every kind of file is read alike."""
    dtype = series.dtype
    if dtype.is_numeric() or dtype == pl.String:
        return series
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise TableError(
            f"Column {quoted(series.name)} holds {dtype.base_type()} values, not numbers, dates or "
            "text. Leave it out with --ignore."
        )
    if dtype == pl.Duration:
        return series.dt.total_microseconds() / dates.MICROSECONDS_A_DAY
    return series.cast(pl.String)


def as_text(series: pl.Series) -> pl.Series:
    series = _numbers_or_text(series)
    if series.dtype.is_float():  # The code 7 is "7" in every kind of file.
        series = series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String).fill_null("")


def plain_numbers(series: pl.Series, decimal: str | None) -> Array | None:
    """The short way, for a column that Polars can read as it stands."""
    series = _numbers_or_text(series)
    if series.dtype == pl.String:
        if len(series) > 1000 and plain_numbers(series[:1000], decimal) is None:
            return None
        if decimal != "." and series.str.contains(".", literal=True).any():
            return None
        text = series.str.replace(",", ".", literal=True) if decimal == "," else series
        floats = text.cast(pl.Float64, strict=False)
        if floats.null_count() > series.null_count():
            floats = text.str.strip_chars().cast(pl.Float64, strict=False)
            unread = series.filter(floats.is_null()).drop_nulls().unique()
            if not words.is_missing_quantity(unread.str.strip_chars()).all():
                return None
        series = floats
    # NumPy joins the pieces of a long column sooner than Polars does.
    return np.concatenate([piece.to_numpy() for piece in series.cast(pl.Float64).get_chunks()])


def _spellings(series: pl.Series, cells: Cells) -> _Spellings:
    first = series.arg_unique()
    distinct = series.gather(first)
    position = (
        series.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
        .cast(pl.Int64)
        .to_numpy()
    )
    count = np.bincount(position, cells.counts, minlength=len(distinct))
    return _Spellings(
        series.name, words.tidy(distinct), count, cells.rows[first.to_numpy()], position
    )


def _holds_numbers(spellings: _Spellings, text: pl.Series, present: pl.Series) -> bool:
    number = numbers.is_number(text)
    if not spellings.mostly(number, present):
        return False
    units = numbers.units(text.filter(number))
    if 2 * (units == "").sum() >= len(units) or (numbers.is_currency(units) | (units == "%")).any():
        return True
    if number.sum() > FEW_VALUES:
        return units.n_unique() <= 3
    # A few values are measurements, not codes such as 2A or 3rd, if a space sets off one unit.
    return units.n_unique() == 1 and bool(text.filter(present).str.contains(r"[0-9] \D").all())


def _numbers(
    spellings: _Spellings, text: pl.Series, present: pl.Series, decimal: str | None
) -> Column:
    fits = {mark: numbers.is_number(text, mark) for mark in numbers.MARKS}
    marks = [mark for mark in numbers.MARKS if (fits[mark] == present).all()]
    if not marks:
        stray = present & ~(fits["."] | fits[","])
        if stray.any():
            raise spellings.error(stray, f"is not a number, unlike the rest. {_WAYS_OUT}")
        usual = max(fits, key=lambda mark: fits[mark].sum())
        raise spellings.error(present & ~fits[usual], f"lacks its column's decimal mark {usual!r}.")
    mark = decimal if decimal in marks else marks[0]
    if len(marks) > 1 and not decimal and (open_ := text.str.contains("[0-9][.,][0-9]")).any():
        raise spellings.error(
            open_, "may have a decimal mark or a thousands mark. Pass --decimal . or --decimal ,"
        )
    unit = _unit(spellings, text, present)
    values = spellings.spread(numbers.parse_numbers(text.filter(present), mark), present)
    note = f"numbers in {unit}, as written" if unit else ""
    return Column(spellings.name, "number", values, unit=unit, note=note, reading={"decimal": mark})


def _unit(spellings: _Spellings, text: pl.Series, present: pl.Series) -> str:
    """The one unit of a column of numbers. Only a currency may be left off some of them."""
    units = numbers.units(text)
    if numbers.is_currency(units.filter(present)).any():
        present = present & (units != "")
    if not present.any():
        return ""
    counts = units.filter(present).unique_counts()
    unit = units.filter(present).unique(maintain_order=True)[int(counts.to_numpy().argmax())]
    if (odd := present & (units != unit)).any():
        others = f"in {quoted(unit)}" if unit else "plain numbers"
        raise spellings.error(odd, f"is unlike the rest, which are {others}. {_WAYS_OUT}")
    return str(unit)


def _dates(spellings: _Spellings, text: pl.Series, present: pl.Series, order: str | None) -> Column:
    stray = present & ~dates.is_date(text)
    if stray.any():
        raise spellings.error(stray, f"is not a date, unlike the rest. {_WAYS_OUT}")
    # Only dates that start 1/2 or 1-2 can be read both ways. With points, the day comes first.
    two_way = text.str.contains("^[0-9]{1,2}[-/][0-9]")
    orders = [order] if order else dates.ORDERS[: 2 if two_way.any() else 1]
    readings = [(dates.parse_dates(text.filter(present), order), order) for order in orders]
    (days, order), *others = sorted(readings, key=lambda reading: reading[0].null_count())
    if days.has_nulls():
        unread = present.clone().scatter(present.arg_true(), days.is_null())
        raise spellings.error(unread, "is not a real date, read as the rest of its column is.")
    if others and not others[0][0].has_nulls() and not days.equals(others[0][0]):
        raise spellings.error(
            two_way, "may have the day or the month first. Pass --dates day-first or month-first."
        )
    # Two-digit years turn over between 69 and 70, which tears a run of birthdays a century apart.
    short = present & ~text.str.contains("[0-9]{4}")
    if short.any() and np.ptp(days.filter(short.filter(present)).to_numpy()) > 80 * 365:
        raise spellings.error(short, "is in a column of unclear centuries. Use four-digit years.")
    note = "dates, as days since 1970-01-01"
    settled = {"date_order": order} if two_way.any() else {}
    return Column(
        spellings.name, "date", spellings.spread(days, present), note=note, reading=settled
    )


def _categories(spellings: _Spellings, kind: Kind) -> Column:
    present = ~words.is_missing_category(spellings.text)
    text = spellings.text.filter(present)
    keys = category_keys(text, kind)
    labels = (
        pl.DataFrame({"key": keys, "text": text, "count": spellings.count[present.to_numpy()]})
        .group_by("key", "text")
        .sum()
        .sort("key", "count", "text", descending=[False, True, False])
    )
    chosen = labels["key"].is_first_distinct()
    note = ""
    if not chosen.all():
        other = int((~chosen).to_numpy().argmax())
        note = f"{quoted(labels['text'][other])} taken as {quoted(labels['text'][other - 1])}"
        note += f", and {more} more likewise" if (more := (~chosen).sum() - 1) else ""
    values = spellings.spread(keys.rank("dense") - 1, present)
    return Column(spellings.name, kind, values, tuple(labels["text"].filter(chosen)), note=note)


def category_keys(labels: pl.Series, kind: Kind) -> pl.Series:
    """What two `labels` must share to be one category."""
    return labels if kind == "exact category" else words.fold(labels)
