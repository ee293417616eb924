"""How columns become a matrix: plain data, which can be saved and applied to new rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gramian.core.arrays import Array
from gramian.tables.columns import Column, Kind, category_keys, read_column
from gramian.tables.errors import TableError, check_size, quoted
from gramian.tables.table import Cells, SparseTable, Table


@dataclass(frozen=True)
class Feature:
    """How one column is encoded.

    A number or a date takes one column of the matrix. Each of `categories` takes a 0/1 column,
    except the `baseline`, against which the others are then measured.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    baseline: str | None = None
    unit: str = ""

    @classmethod
    def of(cls, column: Column, *, baseline: bool = False) -> "Feature":
        first = column.categories[0] if baseline and column.categories else None
        return cls(column.name, column.kind, column.categories, first, column.unit)

    @property
    def names(self) -> list[str]:
        """The names of its columns in the matrix."""
        if not self.categories:
            return [self.name]
        return [f"{self.name}={label}" for label in self.categories if label != self.baseline]

    def codes(self, column: Column) -> Array:
        """The values of `column`, with its categories numbered as ours. One not seen is NaN."""
        if column.unit and self.unit and column.unit != self.unit:
            raise TableError(
                f"Column {quoted(self.name)} is in {quoted(column.unit)}, not {quoted(self.unit)}."
            )
        # A workbook holds 12% as 0.12, so a bare number beside a percentage could be either.
        if (column.unit == "%") != (self.unit == "%") and not np.isnan(column.values).all():
            raise TableError(
                f"Column {quoted(self.name)} has percent signs in only one of the two tables, so "
                "12% might be 12 or 0.12. Write it as it was for the fit."
            )
        if not self.categories or column.categories == self.categories:
            return column.values
        ours, theirs = (
            category_keys(pl.Series(labels, dtype=pl.String), self.kind)
            for labels in (self.categories, column.categories)
        )
        place = {key: float(code) for code, key in enumerate(ours)}
        recode = np.array([*(place.get(key, np.nan) for key in theirs), np.nan])
        return recode[np.nan_to_num(column.values, nan=-1).astype(np.intp)]

    def fill(self, out: Array, column: Column) -> None:
        """Write `column` into `out`, with NaN for a gap or a category not seen before."""
        codes = self.codes(column)
        if not self.categories:
            out[:, 0] = codes
            return
        shown = [code for code, label in enumerate(self.categories) if label != self.baseline]
        np.equal(codes[:, None], shown, out=out)
        out[np.isnan(codes)] = np.nan


@dataclass(frozen=True)
class Encoding:
    """The features of a matrix, in order."""

    features: tuple[Feature, ...]

    @classmethod
    def of(cls, columns: Sequence[Column], *, baselines: bool) -> "Encoding":
        """The encoding of `columns`. With `baselines`, a first category is a baseline."""
        encoding = cls(tuple(Feature.of(column, baseline=baselines) for column in columns))
        name, count = Counter(encoding.names).most_common(1)[0]
        if count > 1:
            raise TableError(f"A column and a category are both called {quoted(name)}. Rename one.")
        return encoding

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> "Encoding":
        return cls(tuple(Feature(str(name), "number") for name in names))

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix, such as "mass" or "island=Dream"."""
        return [name for feature in self.features for name in feature.names]

    @property
    def is_indicator(self) -> Array:
        """Which columns of the matrix are 0/1 marks of a category."""
        return np.array([bool(each.categories) for each in self.features for _ in each.names])

    def matrix(self, columns: Sequence[Column]) -> Array:
        """The matrix of `columns`, which are given in the order of the features."""
        n_rows, width = len(columns[0].values), len(self.names)
        check_size(n_rows, width)
        X, start = np.empty((n_rows, width), order="F"), 0
        for feature, column in zip(self.features, columns, strict=True):
            stop = start + len(feature.names)
            feature.fill(X[:, start:stop], column)
            start = stop
        return X

    def read(self, table: Table, cells: Cells) -> list[Column]:
        """The features' columns in another `table`, matched by name."""
        return [read_column(table, cells, table.find(f.name), f.kind) for f in self.features]

    def apply(self, table: Table) -> Any:
        """One row of the matrix for each row of `table`, whose columns are matched by name."""
        if isinstance(table, SparseTable):
            return table.columns(self.names)
        as_text = {table.find(each.name) for each in self.features if each.kind != "number"}
        return self.matrix(self.read(table, table.read(as_text)))
