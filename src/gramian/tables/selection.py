"""Which columns and rows of a table are used, and the reason for each that is not."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gramian.core.arrays import Array
from gramian.tables import screening
from gramian.tables.columns import Column, Kind
from gramian.tables.encoding import Feature
from gramian.tables.errors import MAX_CATEGORIES, TableError, cell_error, quoted
from gramian.tables.table import Cells, Table

Screen = Callable[[Column], str | None]
AnyColumn = TypeVar("AnyColumn", bound=Column)

_TOTAL, _SUM, _ALL_MISSING = "a total", "the sum of the rows above", "missing every column"
_NO_WEIGHT = "zero weight"


@dataclass(frozen=True, eq=False)
class Selection:
    """What the user asked of the columns, under the names that the table has for them."""

    table: Table
    target: str | None
    weights: str | None
    asked: set[str]
    ignored: set[str]
    exact: set[str]
    screen: Screen | None

    @classmethod
    def of(
        cls,
        table: Table,
        target: str | None = None,
        weights: str | None = None,
        columns: Sequence[str] = (),
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        screen: Screen | None = None,
    ) -> "Selection":
        target, weights = (None if name is None else table.find(name) for name in (target, weights))
        if target and target == weights:
            raise TableError(f"Column {quoted(target)} cannot be both the target and the weights.")
        asked, ignored, exact = (set(map(table.find, n)) for n in (columns, ignore, categorical))
        return cls(table, target, weights, asked, ignored, exact, screen)

    @property
    def roles(self) -> list[str]:
        return [name for name in (self.target, self.weights) if name]

    @property
    def candidates(self) -> list[str]:
        """The columns that have to be read."""
        return [name for name in self.table.names if name in self.roles or not self.why_not(name)]

    def kind(self, name: str) -> Kind | None:
        if name == self.weights:
            return "number"
        return "exact category" if name in self.exact else None

    def why_not(self, name: str) -> str | None:
        if name in self.ignored:
            return "ignored"
        return "not asked for" if self.asked and name not in self.asked else None

    def features(
        self, read: Callable[[str], AnyColumn], glance: Callable[[str], str | None]
    ) -> tuple[list[AnyColumn], dict[str, str]]:
        """The columns to use, and the reason for each of the others."""
        features, left_out = [], {}
        for name in (name for name in self.table.names if name not in self.roles):
            wanted = name in self.asked or name in self.exact
            if not (reason := self.why_not(name) or (None if wanted else glance(name))):
                column = read(name)
                reason = screening.why_useless(column)
                if not reason and not wanted:
                    reason = screening.why_doubtful(column) or (self.screen and self.screen(column))
            if reason:
                left_out[name] = reason
            else:
                features.append(column)
        return features, left_out

    def rows(
        self, cells: Cells, columns: list[Column], keep_gaps: bool, ends_in_sum: bool
    ) -> tuple[Array, dict[str, Array]]:
        """Which rows to keep, and the numbers of the others. `columns` starts with the roles."""
        roles, features = columns[: len(self.roles)], columns[len(self.roles) :]
        keep = np.ones(len(cells.rows), dtype=bool)
        left_out = {}

        def leave_out(reason: str, these: Array) -> None:
            if (these := these & keep).any():
                left_out[reason] = cells.rows[these]
                keep[these] = False

        def refuse(these: Array, column: Column, problem: str) -> None:
            if these.any():
                raise cell_error(cells.rows[these.argmax()], column.name, problem)

        for column in columns:
            refuse(
                np.isinf(column.values), column, "the value is infinite. Correct it or empty it."
            )
        if cells.total_row:
            left_out[_TOTAL] = np.array([cells.total_row])
        elif ends_in_sum:
            leave_out(_SUM, cells.rows == cells.rows[-1])
        if keep_gaps and features:
            leave_out(_ALL_MISSING, np.all([np.isnan(c.values) for c in features], axis=0))
        for column in roles if keep_gaps else columns:
            leave_out(f"missing {column.name}", np.isnan(column.values))
            if column.name == self.weights:
                refuse(column.values < 0, column, "a weight cannot be negative.")
                leave_out(_NO_WEIGHT, column.values == 0)
        return keep, left_out

    def account(
        self,
        rows_left_out: dict[str, Array],
        columns_left_out: dict[str, str],
        used: Sequence[Column],
    ) -> dict[str, Any]:
        """The fields of a `Dataset` that say how it was made."""
        return {
            "source": self.table.source,
            "header_row": self.table.header_row,
            "text_encoding": self.table.text_encoding,
            "rows_left_out": rows_left_out,
            "columns_left_out": columns_left_out,
            "notes": {column.name: column.note for column in used if column.note},
        }


def reasons_in_order(columns: list[Column], n_roles: int, found: Collection[str]) -> list[str]:
    """The reasons `found` in several pieces, in the order that `Selection.rows` tries them."""
    missing = [f"missing {column.name}" for column in columns]
    every = [_TOTAL, _SUM, _ALL_MISSING, *missing[:n_roles], _NO_WEIGHT, *missing[n_roles:]]
    return [reason for reason in every if reason in found]


@np.errstate(all="ignore")  # an infinite value is refused later, by its row
def last_row_is_sum(columns: list[Column], above: Array | None = None) -> bool:
    """Whether the last row totals all the columns that it fills, two or more.

    `above` has each column's sum in earlier pieces.
    """
    filled = [
        (column.values, 0 if above is None else above[j])
        for j, column in enumerate(columns)
        if column.kind == "number" and not np.isnan(column.values[-1])
    ]
    return len(filled) > 1 and all(
        (start or np.count_nonzero(values) > 4)
        and np.isclose(start + np.nansum(values[:-1]), values[-1], rtol=1e-6, atol=0)
        for values, start in filled
    )


def take(column: Column, keep: Array | slice) -> Column:
    """`column` in the rows to `keep`, without the categories that only other rows had."""
    values = column.values[keep]
    if not column.categories:
        return replace(column, values=values)
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    seen = np.bincount(codes[codes >= 0], minlength=len(column.categories)) > 0
    categories = tuple(label for label, kept in zip(column.categories, seen, strict=True) if kept)
    return replace(column, values=np.r_[np.cumsum(seen) - 1, np.nan][codes], categories=categories)


def varying(features: list[Column], left_out: dict[str, str]) -> list[Column]:
    """The `features` that still vary once rows are left out. The others join `left_out`."""
    left_out |= {c.name: "constant in the rows used" for c in features if screening.is_constant(c)}
    return [column for column in features if column.name not in left_out]


def check_rows_below_header(n_rows: int) -> None:
    if not n_rows:
        raise TableError("No usable rows: there is nothing below the header.")


def check_rows_kept(n_rows: int, left_out: Mapping[str, int]) -> None:
    if n_rows < 2:
        count = "Only one usable row" if n_rows else "No usable rows"
        worst = sorted(left_out, key=lambda reason: -left_out[reason])[:3]
        causes = "; ".join(f"{left_out[reason]:,} left out for {reason}" for reason in worst)
        raise TableError(f"{count}: {causes or 'a model needs at least two'}.")


def check_features(features: Sequence[Column | Feature], left_out: dict[str, str]) -> None:
    if not features:
        reasons = [f"{quoted(name)} is {reason}" for name, reason in left_out.items()]
        raise TableError(f"No usable columns: {'; '.join(reasons[:5]) or 'there are no others'}.")
    for column in features:
        if len(column.categories) > MAX_CATEGORIES:
            raise TableError(
                f"Column {quoted(column.name)} has {len(column.categories):,} categories; "
                f"the limit is {MAX_CATEGORIES:,}. Leave it out with --ignore."
            )
