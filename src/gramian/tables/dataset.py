"""From a table to the arrays that a model is fitted to, with an account of what was left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.tables import screening
from gramian.tables.columns import Column, Kind, read_column
from gramian.tables.encoding import Encoding, Feature
from gramian.tables.errors import MAX_CATEGORIES, MAX_CLASSES, TableError, cell_error, quoted
from gramian.tables.table import Cells, SparseTable, Table

Screen = Callable[[Column], str | None]

HELD_OUT = 0.25


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `prepare` makes of a table. Rows are numbered as a spreadsheet shows them.

    Attributes:
        X: The encoded columns: sparse from svmlight, and finite but for gaps that were kept.
        encoding: What the columns of `X` are.
        target: The target column, if one was named.
        weights: The rows' weights, all positive, if a column was named for them.
        rows: The number of each row of `X`.
        source: The name of the file.
        header_row: The row of the columns' names, or 0 if there is none.
        rows_left_out: For each reason, the rows left out for it. No row is listed twice.
        columns_left_out: For each column left out, the reason.
        notes: For some columns, how they were read.
    """

    X: Any
    encoding: Encoding
    target: Column | None
    weights: Array | None
    rows: Array
    source: str = ""
    header_row: int = 0
    rows_left_out: dict[str, Array] = field(default_factory=dict)
    columns_left_out: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def y(self) -> Array | None:
        """The target's values, which for categories are their positions."""
        return self.target.values if self.target else None

    def take(self, rows: Array) -> "Dataset":
        """The same columns, in some of the rows."""
        return replace(
            self,
            X=self.X[rows],
            target=self.target and replace(self.target, values=self.target.values[rows]),
            weights=None if self.weights is None else self.weights[rows],
            rows=self.rows[rows],
        )

    def split(self, share: float = HELD_OUT, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """Rows to fit, and a random `share` to hold out: of each class, if there are classes."""
        order = np.random.default_rng(seed).permutation(len(self.rows))
        groups, held = [order], np.zeros(len(order), dtype=bool)
        if self.target and self.target.categories:
            codes = self.target.values[order]
            groups = [order[codes == code] for code in range(len(self.target.categories))]
        for members in groups:
            held[members[: int(share * len(members) + 0.5)]] = True
        return self.take(~held), self.take(held)

    def with_classes(self) -> "Dataset":
        """With the target as categories, even if it is written in numbers."""
        target = self.target
        if target is None:
            raise TableError("There is no target to take as classes.")
        values, codes = np.unique(target.values, return_inverse=True)
        if len(values) > max(1, min(MAX_CLASSES, len(codes) / 2)):
            advice = "" if target.categories else " To predict a number, use gramian regress."
            raise TableError(
                f"The target {quoted(target.name)} has {len(values):,} classes in {len(codes):,} "
                f"rows; the limits are {MAX_CLASSES} classes and one for every two rows.{advice}"
            )
        names = tuple(
            target.categories[int(value)] if target.categories else str(value).removesuffix(".0")
            for value in values
        )
        if len(names) == 1:
            raise TableError(
                f"The target {quoted(target.name)} has only one class, {quoted(names[0])}, "
                "in the usable rows."
            )
        return replace(self, target=replace(target, values=codes, categories=names))


def prepare(
    table: Table,
    *,
    target: str | None = None,
    weights: str | None = None,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    baselines: bool = False,
    keep_gaps: bool = False,
    screen: Screen | None = None,
) -> Dataset:
    """Choose the columns of `table`, leave out the rows with gaps in them, and encode the rest.

    Args:
        table: From `open_table`.
        target: The column to predict.
        weights: The column of row weights.
        columns: The columns to use, even if they look like identifiers. By default, all.
        ignore: Columns to leave out.
        categorical: Columns whose values are categories exactly as typed, numbers included.
        baselines: Give each text column's first category no column, as suits an intercept.
        keep_gaps: Keep rows with missing cells, as NaN, for a model that takes them.
        screen: A further reason to leave a column out, such as `why_not_numeric`.
    """
    target, weights = (None if name is None else table.find(name) for name in (target, weights))
    if target and target == weights:
        raise TableError(f"Column {quoted(target)} cannot be both the target and the weights.")
    asked, ignored, exact = (set(map(table.find, each)) for each in (columns, ignore, categorical))
    cells = table.read(as_text=exact)
    if not len(cells.rows):
        raise TableError("No usable rows: there is nothing below the header.")

    def read(name: str) -> Column:
        kind: Kind | None = "exact category" if name in exact else None
        return read_column(table, cells, name, "number" if name == weights else kind)

    sparse = isinstance(table, SparseTable)
    if sparse and (odd := {target, weights, *exact} - {None, table.names[0]}):
        raise TableError(f"Column {quoted(odd.pop())} is sparse: it can only be a plain feature.")
    roles = {name: read(name) for name in (target, weights) if name}
    features, left_out, unread = [], {}, []
    for name in (name for name in table.names[sparse:] if name not in roles):
        if name in ignored or (asked and name not in asked):
            left_out[name] = "ignored" if name in ignored else "not asked for"
            continue
        if sparse:
            unread.append(name)
            continue
        wanted = name in asked or name in exact
        if not wanted and (reason := screening.why_at_a_glance(table, cells, name)):
            left_out[name] = reason
            continue
        column = read(name)
        reason = screening.why_useless(column)
        if not reason and not wanted:
            reason = screening.why_doubtful(column) or (screen(column) if screen else None)
        if reason:
            left_out[name] = reason
        else:
            features.append(column)

    keep, rows_left_out = _choose_rows(cells, [*roles.values()], features, weights, keep_gaps)
    if not keep.all():
        roles = {name: _take(column, keep) for name, column in roles.items()}
        features = [_take(column, keep) for column in features]
        left_out |= {
            c.name: "constant in the rows used" for c in features if screening.is_constant(c)
        }
        features = [column for column in features if column.name not in left_out]
    if isinstance(table, SparseTable):
        X = table.columns(unread)[keep]
        filled = X.getnnz(axis=0) > 0
        left_out |= {name: "empty" for name, kept in zip(unread, filled, strict=True) if not kept}
        encoding = Encoding.of_numbers([name for name in unread if name not in left_out])
        _check_features(encoding.features, left_out)
        X = X[:, filled]
    else:
        _check_features(features, left_out)
        encoding = Encoding.of(features, baselines=baselines)
        X = encoding.matrix(features)
    return Dataset(
        X=X,
        encoding=encoding,
        target=roles[target] if target else None,
        weights=roles[weights].values if weights else None,
        rows=cells.rows[keep],
        source=table.source,
        header_row=table.header_row,
        rows_left_out=rows_left_out,
        columns_left_out=left_out,
        notes={c.name: c.note for c in (*roles.values(), *features) if c.note},
    )


def _choose_rows(
    cells: Cells, roles: list[Column], features: list[Column], weights: str | None, keep_gaps: bool
) -> tuple[Array, dict[str, Array]]:
    columns = [*roles, *features]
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
        refuse(np.isinf(column.values), column, "the value is infinite. Correct it or empty it.")
    if cells.total_row:
        left_out["a total"] = np.array([cells.total_row])
    elif _last_row_is_sum(columns):
        leave_out("the sum of the rows above", cells.rows == cells.rows[-1])
    if keep_gaps and features:
        leave_out("missing every column", np.all([np.isnan(c.values) for c in features], axis=0))
    for column in roles if keep_gaps else columns:
        leave_out(f"missing {column.name}", np.isnan(column.values))
        if column.name == weights:
            refuse(column.values < 0, column, "a weight cannot be negative.")
            leave_out("zero weight", column.values == 0)
    if keep.sum() < 2:
        count = "Only one usable row" if keep.any() else "No usable rows"
        worst = sorted(left_out, key=lambda reason: -len(left_out[reason]))[:3]
        causes = "; ".join(f"{len(left_out[reason]):,} left out for {reason}" for reason in worst)
        raise TableError(f"{count}: {causes or 'a model needs at least two'}.")
    return keep, left_out


def _last_row_is_sum(columns: list[Column]) -> bool:
    """Whether the last row totals all the columns that it fills, two or more."""
    filled = [c.values for c in columns if c.kind == "number" and not np.isnan(c.values[-1])]
    return len(filled) > 1 and all(
        np.count_nonzero(values) > 4
        and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-6, atol=0)
        for values in filled
    )


def _take(column: Column, keep: Array) -> Column:
    """`column` in the rows to `keep`, without the categories that only other rows had."""
    values = column.values[keep]
    if not column.categories:
        return replace(column, values=values)
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    seen = np.bincount(codes[codes >= 0], minlength=len(column.categories)) > 0
    categories = tuple(label for label, kept in zip(column.categories, seen, strict=True) if kept)
    return replace(column, values=np.r_[np.cumsum(seen) - 1, np.nan][codes], categories=categories)


def _check_features(features: Sequence[Column | Feature], left_out: dict[str, str]) -> None:
    if not features:
        reasons = [f"{quoted(name)} is {reason}" for name, reason in left_out.items()]
        raise TableError(f"No usable columns: {'; '.join(reasons[:5]) or 'there are no others'}.")
    for column in features:
        if len(column.categories) > MAX_CATEGORIES:
            raise TableError(
                f"Column {quoted(column.name)} has {len(column.categories):,} categories; "
                f"the limit is {MAX_CATEGORIES:,}. Leave it out with --ignore."
            )
