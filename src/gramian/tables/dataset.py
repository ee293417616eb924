"""From a table to the arrays that a model is fitted to, with an account of what was left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gramian.core.arrays import Array
from gramian.tables import screening
from gramian.tables.columns import Column, Kind, read_column
from gramian.tables.encoding import Encoding
from gramian.tables.errors import MAX_CATEGORIES, TableError, cell_error, quoted
from gramian.tables.reading import Cells, Table

Screen = Callable[[Column], str | None]


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `prepare` makes of a table. Rows are numbered as a spreadsheet shows them.

    Attributes:
        X: The encoded columns, all finite.
        encoding: What the columns of `X` are.
        target: The target column, if one was named.
        weights: The rows' weights, all positive, if a column was named for them.
        rows: The number of each row of `X`.
        header_row: The row of the columns' names, or 0 if there is none.
        rows_left_out: For each reason, the rows left out for it. No row is listed twice.
        columns_left_out: For each column left out, the reason.
        notes: For some columns, how they were read.
    """

    X: Array
    encoding: Encoding
    target: Column | None
    weights: Array | None
    rows: Array
    header_row: int
    rows_left_out: dict[str, Array]
    columns_left_out: dict[str, str]
    notes: dict[str, str]


def prepare(
    table: Table,
    *,
    target: str | None = None,
    weights: str | None = None,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    baselines: bool = False,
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

    roles = {name: read(name) for name in (target, weights) if name}
    features, left_out = [], {}
    for name in (name for name in table.names if name not in roles):
        if name in ignored or (asked and name not in asked):
            left_out[name] = "ignored" if name in ignored else "not asked for"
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

    keep, rows_left_out = _choose_rows(cells, [*roles.values(), *features], weights)
    if not keep.all():
        roles = {name: _take(column, keep) for name, column in roles.items()}
        features = [_take(column, keep) for column in features]
        left_out |= {
            c.name: "constant in the rows used" for c in features if screening.is_constant(c)
        }
        features = [column for column in features if column.name not in left_out]
    _check_features(features, left_out)
    encoding = Encoding.of(features, baselines=baselines)
    return Dataset(
        X=encoding.matrix(features),
        encoding=encoding,
        target=roles[target] if target else None,
        weights=roles[weights].values if weights else None,
        rows=cells.rows[keep],
        header_row=table.layout.header_row,
        rows_left_out=rows_left_out,
        columns_left_out=left_out,
        notes={c.name: c.note for c in (*roles.values(), *features) if c.note},
    )


def _choose_rows(
    cells: Cells, columns: list[Column], weights: str | None
) -> tuple[Array, dict[str, Array]]:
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
    for column in columns:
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
    codes = values.astype(np.intp)
    seen = np.bincount(codes, minlength=len(column.categories)) > 0
    categories = tuple(label for label, kept in zip(column.categories, seen, strict=True) if kept)
    return replace(column, values=(np.cumsum(seen) - 1.0)[codes], categories=categories)


def _check_features(features: list[Column], left_out: dict[str, str]) -> None:
    if not features:
        reasons = [f"{quoted(name)} is {reason}" for name, reason in left_out.items()]
        raise TableError(f"No usable columns: {'; '.join(reasons[:5]) or 'there are no others'}.")
    for column in features:
        if len(column.categories) > MAX_CATEGORIES:
            raise TableError(
                f"Column {quoted(column.name)} has {len(column.categories):,} categories; "
                f"the limit is {MAX_CATEGORIES:,}. Leave it out with --ignore."
            )
