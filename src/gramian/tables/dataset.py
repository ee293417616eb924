"""From a table to the arrays that a model is fitted to, with an account of what was left out."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.tables import sampling, screening, selection
from gramian.tables.columns import Column, read_column
from gramian.tables.encoding import Encoding
from gramian.tables.errors import MAX_CLASSES, TableError, quoted
from gramian.tables.selection import Screen, Selection
from gramian.tables.table import SparseTable, Table

Read = Callable[[], Iterator["Dataset"]]

HELD_OUT = 0.25
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 5_000_000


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
        text_encoding: How the file's bytes stand for letters.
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
    text_encoding: str = "utf-8"
    rows_left_out: dict[str, Array] = field(default_factory=dict)
    columns_left_out: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def y(self) -> Any:
        """The target's values, which for categories are their positions."""
        return self.target.values if self.target else None

    @cached_property
    def n_rows(self) -> int:
        return len(self.rows)

    @cached_property
    def n_incomplete(self) -> int:
        """How many rows have a gap."""
        return int(np.isnan(self.X).any(axis=1).sum()) if isinstance(self.X, np.ndarray) else 0

    @cached_property
    def counts_left_out(self) -> dict[str, int]:
        return {reason: len(rows) for reason, rows in self.rows_left_out.items()}

    def parts(self) -> Iterator["Dataset"]:
        """The rows, in parts that fit in memory. What is written on these serves a large table."""
        yield self

    def total(self, figure: Callable[["Dataset"], Any]) -> Any:
        return reduce(operator.add, map(figure, self.parts()))

    def for_fit(self, arrays: Callable[["Dataset"], tuple[Any, Any, Any]]) -> tuple[Any, Any, Any]:
        """The X, y and sample_weight for an estimator, given how to make those of one part."""
        return arrays(self)

    def in_memory(self) -> "Dataset":
        """All the rows or, of a large table, `sample()`."""
        return self

    @property
    def sample_size(self) -> int:
        dense_width = self.X.shape[1] if isinstance(self.X, np.ndarray) else 1
        return min(self.n_rows, SAMPLE_ROWS, max(SAMPLE_ROWS // 10, SAMPLE_CELLS // dense_width))

    def sample(self) -> "Dataset":
        """Enough random rows for a picture, or to choose the size of a model."""
        if self.sample_size == self.n_rows:
            return self
        return next(self._chosen([self.n_rows], [self.sample_size], by_class=False))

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
        by_class, sizes = bool(self.target and self.target.categories), [self.n_rows]
        if self.target and by_class:
            k = len(self.target.categories)
            sizes = self.total(lambda part: np.bincount(part.y.astype(np.intp), None, k)).tolist()
        counts = [int(share * size + 0.5) for size in sizes]
        read = partial(self._chosen, sizes, counts, by_class=by_class, seed=seed)
        fitted = self._of_parts(partial(read, others=True), self.n_rows - sum(counts))
        return fitted, self._of_parts(read, sum(counts))

    def in_folds(self, k: int) -> "Dataset":
        """Reordered so that k runs of rows are random folds, even if the table was sorted."""
        return self.take(np.argsort(sampling.folds(0, self.n_rows, self.n_rows, k), kind="stable"))

    def _of_parts(self, read: Read, n_rows: int) -> "Dataset":
        return next(read())

    def _chosen(
        self,
        sizes: list[int],
        counts: list[int],
        *,
        by_class: bool,
        seed: int = 0,
        others: bool = False,
    ) -> Iterator["Dataset"]:
        """`counts[k]` of the `sizes[k]` rows of each group k, however the rows come in parts."""
        seen = [0] * len(sizes)
        for part in self.parts():
            chosen = np.zeros(part.n_rows, dtype=bool)
            for k, (size, count) in enumerate(zip(sizes, counts, strict=True)):
                members = np.flatnonzero(part.y == k) if by_class else np.arange(part.n_rows)
                chosen[members[sampling.picks(seen[k], len(members), size, count, seed)]] = True
                seen[k] += len(members)
            yield part.take(chosen != others)

    def with_classes(self) -> "Dataset":
        """With the target as categories, even if it is written in numbers."""
        target = self.target
        if target is None:
            raise TableError("There is no target to take as classes.")
        values, n_seen = np.empty(0), 0
        for part in self.parts():
            values, n_seen = np.union1d(values, np.asarray(part.y)), n_seen + part.n_rows
            if len(values) > MAX_CLASSES:
                break
        if len(values) > max(1, min(MAX_CLASSES, n_seen / 2)):
            advice = "" if target.categories else " To predict a number, use gramian regress."
            raise TableError(
                f"The target {quoted(target.name)} has {len(values):,} classes in {n_seen:,} "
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

        def numbered(part: Dataset) -> Dataset:
            codes = np.searchsorted(values, np.asarray(part.y))
            return replace(part, target=replace(target, values=codes, categories=names))

        return self._of_parts(lambda: map(numbered, self.parts()), self.n_rows)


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
    chosen = Selection.of(table, target, weights, columns, ignore, categorical, screen)
    cells = table.read(as_text=chosen.exact)
    selection.check_rows_below_header(len(cells.rows))

    def read(name: str) -> Column:
        return read_column(table, cells, name, chosen.kind(name))

    if isinstance(table, SparseTable):
        if odd := {*chosen.roles, *chosen.exact} - {table.names[0]}:
            raise TableError(
                f"Column {quoted(odd.pop())} is sparse: it can only be a plain feature."
            )
        roles, features = list(map(read, chosen.roles)), list[Column]()
        left_out = {name: why for name in table.names[1:] if (why := chosen.why_not(name))}
    else:
        roles = list(map(read, chosen.roles))
        features, left_out = chosen.features(read, partial(screening.why_at_a_glance, table, cells))

    ends_in_sum = selection.last_row_is_sum([*roles, *features])
    keep, rows_left_out = chosen.rows(cells, [*roles, *features], keep_gaps, ends_in_sum)
    selection.check_rows_kept(keep.sum(), {why: len(rows) for why, rows in rows_left_out.items()})
    if not keep.all():
        roles = [selection.take(column, keep) for column in roles]
        features = selection.varying([selection.take(c, keep) for c in features], left_out)
    if isinstance(table, SparseTable):
        unread = [name for name in table.names[1:] if name not in left_out]
        X = table.columns(unread)[keep]
        filled = X.getnnz(axis=0) > 0
        left_out |= {name: "empty" for name, kept in zip(unread, filled, strict=True) if not kept}
        encoding = Encoding.of_numbers([name for name in unread if name not in left_out])
        selection.check_features(encoding.features, left_out)
        X = X[:, filled]
    else:
        selection.check_features(features, left_out)
        encoding = Encoding.of(features, baselines=baselines)
        X = encoding.matrix(features)
    return Dataset(
        X=X,
        encoding=encoding,
        target=roles[0] if chosen.target else None,
        weights=roles[-1].values if chosen.weights else None,
        rows=cells.rows[keep],
        **chosen.account(rows_left_out, left_out, [*roles, *features]),
    )
