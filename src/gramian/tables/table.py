"""What every kind of file is once it is open: named columns of cells."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gramian.core.arrays import Array
from gramian.tables.errors import TableError, cell_error, quoted
from gramian.tables.words import find_name

LARGE_CELLS = 25_000_000
PIECE_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of a table that hold data.

    Attributes:
        frame: Text as typed, or values of the type that the file gives them.
        rows: Each row's number as a spreadsheet shows it.
        total_row: The number of a last row that is labelled a total.
        counts: How many rows each stands for, if not one.
    """

    frame: pl.DataFrame
    rows: Array
    total_row: int | None = None
    counts: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(ABC):
    """Made by `open_table`.

    Attributes:
        names: The columns' names.
        source: The file's name, for a reader of the results.
        header_row: The row of the names, from 1, or 0 if they stand in no row.
        decimal: The decimal mark of numbers written as text, if it is known.
        date_order: How to read a date such as 1/2/2024, if the user has said.
        text_encoding: How the file's bytes stand for letters.
        n_cells: About how many cells a file that can be read in pieces has.
    """

    names: tuple[str, ...]
    source: str = ""
    header_row: int = 0
    decimal: str | None = None
    date_order: str | None = None
    text_encoding: str = "utf-8"
    n_cells: int = 0

    @property
    def is_large(self) -> bool:
        return self.n_cells > LARGE_CELLS

    @property
    def piece_rows(self) -> int:
        return max(1, PIECE_CELLS // len(self.names))

    def find(self, name: str) -> str:
        """The column that `name` means, in any letter case."""
        return find_name(name, self.names)

    @abstractmethod
    def read(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Cells:
        """Read the rows. The columns `as_text` stay as typed, even if they hold numbers.

        Rows of empty cells and a total are left out, unless `every_row` is asked for.
        """

    def pieces(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Iterator[Cells]:
        """What `read` gives, in one or more pieces of about `piece_rows` rows."""
        yield self.read(as_text, every_row=every_row)


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameTable(Table):
    """A data frame, whose columns have their types already."""

    frame: pl.DataFrame

    def read(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Cells:
        return Cells(self.frame, np.arange(len(self.frame)) + 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseTable(Table):
    """An svmlight file: the column "label", then x0, x1, … in a sparse `matrix`."""

    labels: Array
    matrix: Any

    def read(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Cells:
        """The labels alone: the other columns are never made dense."""
        return Cells(pl.DataFrame({self.names[0]: self.labels}), np.arange(len(self.labels)) + 1)

    def columns(self, names: Sequence[str]) -> Any:
        """The matrix of these columns. One past the file's last is all zeros, and so unwritten."""
        if odd := [name for name in names if not re.fullmatch("x[0-9]{1,9}", name)]:
            raise TableError(f"An svmlight file has columns x0, x1, …, and no {quoted(odd[0])}.")
        places, wide = [int(name[1:]) for name in names], self.matrix.copy()
        wide.resize(wide.shape[0], max(wide.shape[1], max(places, default=0) + 1))
        chosen = wide[:, places]
        if not np.isfinite(chosen.data).all():
            entries, first = chosen.tocoo(), np.isfinite(chosen.data).argmin()
            raise cell_error(entries.row[first] + 1, names[entries.col[first]], "is not finite.")
        return chosen
