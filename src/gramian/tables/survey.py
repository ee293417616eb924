"""What one pass over a large table shows of each column, kept in bounded memory.

A column of text is judged by the same code as in a small table, from its distinct spellings and
their counts. Where there are too many, those with a low hash stand for the rest.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.tables import screening, words
from gramian.tables.columns import FEW_VALUES, Column, Kind, as_text, plain_numbers, read_column
from gramian.tables.table import Cells, Table

MOST_SPELLINGS = 20_000


@dataclass(frozen=True, eq=False)
class Surveyed(Column):
    """A whole column's kind and counts. `values` has just those of `spellings`, or just a few."""

    n_rows: int = 0
    n_present: int = 0
    n_distinct: int = 0
    is_whole: bool = False
    spellings: pl.Series | None = None  # if they are all known

    def read(self, table: Table, cells: Cells) -> Column:
        """The column in one piece of the table."""
        if self.spellings is None:
            return read_column(replace(table, **self.reading), cells, self.name, self.kind)
        text = as_text(cells.frame[self.name])
        values = text.replace_strict(self.spellings, self.values, default=np.nan).to_numpy()
        return Column(self.name, self.kind, values, self.categories, self.unit)


@dataclass
class _Numbers:
    """Of a column of plain numbers. A repeat is seen only within a piece, or by the range."""

    n_present: int = 0
    few: Array = field(default_factory=lambda: np.empty(0))
    is_whole: bool = True
    repeats: bool = False

    def add(self, values: Array) -> None:
        if (gaps := np.isnan(values)).any():
            values = values[~gaps]
        self.n_present += len(values)
        self.is_whole = self.is_whole and bool((values == np.round(values)).all())
        if len(self.few) <= FEW_VALUES or (self.is_whole and not self.repeats):
            distinct = np.unique(values)
            self.repeats |= len(distinct) < len(values)
            both = np.union1d(self.few, distinct)
            self.few = np.union1d(both[:FEW_VALUES], both[-1:])

    def column(self, name: str, n_rows: int) -> Surveyed:
        n_distinct = len(self.few)
        if n_distinct > FEW_VALUES and not self.repeats:
            n_distinct = int(min(self.n_present, np.ptp(self.few) + 1 if self.is_whole else np.inf))
        counts: dict[str, Any] = {
            "n_rows": n_rows,
            "n_present": self.n_present,
            "n_distinct": n_distinct,
        }
        return Surveyed(name, "number", np.r_[self.few, np.nan], is_whole=self.is_whole, **counts)


@dataclass
class _Text:
    """Of any other column: every spelling of a gap, and one in `thinning` of the others."""

    listed: pl.DataFrame = field(default_factory=pl.DataFrame)
    thinning: int = 1

    def add(self, series: pl.Series, rows: Array) -> None:
        new = pl.DataFrame({"text": as_text(series), "row": rows, "count": np.ones_like(rows)})
        merged = pl.concat([self.listed, self._thinned(new)], how="diagonal")
        self.listed = merged.group_by("text").agg(pl.min("row"), pl.sum("count"))
        while len(self.listed) > MOST_SPELLINGS and self.thinning < 2**40:
            self.thinning *= 2
            self.listed = self._thinned(self.listed)

    def _thinned(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.thinning == 1:
            return frame
        gap = words.is_missing_quantity(frame["text"].str.strip_chars())
        return frame.filter(gap | (frame["text"].hash() % self.thinning == 0))

    def column(self, table: Table, name: str, kind: Kind | None, n_rows: int) -> Surveyed:
        listed = self.listed.sort("row")
        text, counts = listed["text"].alias(name), listed["count"].to_numpy()
        cells = Cells(text.to_frame(), listed["row"].to_numpy(), counts=counts)
        found = read_column(table, cells, name, kind)
        gaps = np.isnan(found.values)
        n_present = n_rows - int(counts[gaps].sum())
        all_differ = found.n_distinct == counts[~gaps].sum()
        return Surveyed(
            *(name, found.kind, found.values, found.categories, found.unit, found.note),
            reading=found.reading,
            n_rows=n_rows,
            n_present=n_present,
            n_distinct=n_present if all_differ else found.n_distinct * self.thinning,
            is_whole=found.is_whole,
            spellings=text if self.thinning == 1 else None,
        )


class Survey:
    """The columns named in `kinds`, each as the kind given there or else as what it holds."""

    def __init__(self, table: Table, kinds: Mapping[str, Kind | None]) -> None:
        self.table, self.kinds, self.n_rows, self.last_row = table, kinds, 0, 0
        self.at_a_glance: dict[str, str | None] = {}
        self.as_text = {name for name, kind in kinds.items() if kind not in (None, "number")}
        self._found: dict[str, Any] = {
            name: _Text() if name in self.as_text else _Numbers() for name in kinds
        }
        late: set[str] = set()
        for cells in self.pieces("looking at the columns"):
            for name in kinds.keys() - late:
                if not self._add(name, cells):
                    late.add(name)
            self.n_rows += len(cells.rows)
            self.last_row = cells.rows.max(initial=self.last_row)
        if late:  # Their text began below plain numbers, whose spellings were not kept.
            self.as_text |= late
            self._found |= {name: _Text() for name in late}
            for cells in self.pieces("looking at the columns again"):
                for name in late:
                    self._add(name, cells)

    def _add(self, name: str, cells: Cells) -> bool:
        series, found = cells.frame[name], self._found[name]
        if isinstance(found, _Numbers):
            if (values := plain_numbers(series, self.table.decimal)) is not None:
                found.add(values)
                return True
            if self.n_rows:
                return False
            found = self._found[name] = _Text()
            self.as_text.add(name)
            self.at_a_glance[name] = screening.why_at_a_glance(self.table, cells, name)
        found.add(series, cells.rows)
        return True

    def pieces(self, purpose: str) -> Iterator[Cells]:
        done = 0
        for cells in self.table.pieces(self.as_text):
            yield cells
            done += len(cells.rows) * len(self.table.names)
            progress.report(f"{purpose}, {min(done / max(self.table.n_cells, 1), 1):.0%}")

    def column(self, name: str) -> Surveyed:
        if isinstance(found := self._found[name], _Numbers):
            return found.column(name, self.n_rows)
        return found.column(self.table, name, self.kinds[name], self.n_rows)
