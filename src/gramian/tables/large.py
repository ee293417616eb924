"""`prepare` for a table that is never in memory whole: survey it, then spill the rows in use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.tables import sampling, selection
from gramian.tables.columns import Column
from gramian.tables.dataset import Dataset, Read
from gramian.tables.encoding import Encoding, Feature
from gramian.tables.errors import MAX_CATEGORIES, TableError, check_size, quoted
from gramian.tables.selection import Selection
from gramian.tables.spill import Spill
from gramian.tables.survey import Survey, Surveyed
from gramian.tables.table import SparseTable, Table

LISTED_ROWS = 1_000


@dataclass(frozen=True, eq=False, kw_only=True)
class LargeDataset(Dataset):
    """A `Dataset` whose rows come only from `parts()`: its own arrays have none.

    `rows_left_out` lists the first `LISTED_ROWS` for each reason, and `counts_left_out` counts all.
    `deliver` turns `gramian.Batches` into the X, y and sample_weight of a fit.
    """

    read: Read
    n_rows: int = 0
    n_incomplete: int = 0
    counts_left_out: dict[str, int] = field(default_factory=dict)
    deliver: Callable[[Any], tuple[Any, Any, Any]] = lambda batches: (batches, None, None)

    def parts(self) -> Iterator[Dataset]:
        return (part for part in self.read() if len(part.rows))

    def for_fit(self, arrays: Callable[[Dataset], tuple[Any, Any, Any]]) -> tuple[Any, Any, Any]:
        from gramian.estimator import Batches

        return self.deliver(Batches(lambda: map(arrays, self.parts())))

    def sample(self) -> Dataset:
        return self._sample

    def in_memory(self) -> Dataset:
        return self._sample

    @cached_property
    def _sample(self) -> Dataset:
        parts = list(self._chosen([self.n_rows], [self.sample_size], by_class=False))

        def joined(get: Callable[[Dataset], Any]) -> Any:
            return None if get(self) is None else np.concatenate([get(part) for part in parts])

        return replace(
            parts[0],
            X=joined(lambda part: part.X),
            target=self.target and replace(self.target, values=joined(lambda part: part.y)),
            weights=joined(lambda part: part.weights),
            rows=joined(lambda part: part.rows),
        )

    def in_folds(self, k: int) -> Dataset:
        def read() -> Iterator[Dataset]:
            for fold in range(k):
                start = 0
                for part in self.parts():
                    yield part.take(sampling.folds(start, part.n_rows, self.n_rows, k) == fold)
                    start += part.n_rows

        return replace(self, read=read)

    def _of_parts(self, read: Read, n_rows: int) -> Dataset:
        target = next(read()).take(np.arange(0)).target
        return replace(self, read=read, n_rows=n_rows, target=target)


def prepare_large(
    table: Table, *, baselines: bool = False, keep_gaps: bool = False, **choices: Any
) -> LargeDataset:
    """What `prepare` gives for the same arguments, in memory that does not grow with the rows."""
    if isinstance(table, SparseTable):
        raise TableError("An svmlight file cannot be read in pieces. Save it as Parquet or CSV.")
    chosen = Selection.of(table, **choices)
    survey = Survey(table, {name: chosen.kind(name) for name in chosen.candidates})
    selection.check_rows_below_header(survey.n_rows)
    roles = [survey.column(name) for name in chosen.roles]
    features, left_out = chosen.features(survey.column, survey.at_a_glance.get)
    for column in (*roles, *features):
        if column.categories and column.spellings is None:
            raise TableError(
                f"Column {quoted(column.name)} has about {column.n_distinct:,} categories; "
                f"the limit is {MAX_CATEGORIES:,}. Leave it out with --ignore."
            )
    kept = _Kept(survey, chosen, roles, features, keep_gaps)
    selection.check_rows_kept(kept.n_rows, kept.counts)

    # Each column with just the values that show what the kept rows have.
    shown = [replace(c, values=seen) for c, seen in zip(kept.columns, kept.seen, strict=True)]
    narrowed = [selection.take(column, slice(None)) for column in shown]
    used = selection.varying(narrowed[len(roles) :], left_out)
    selection.check_features(used, left_out)
    encoding = Encoding.of(used, baselines=baselines)
    check_size(1, len(encoding.names))
    target = narrowed[0] if chosen.target else None
    place = {column.name: j for j, column in enumerate(kept.columns)}
    all_plain = len(used) == len(features) and not encoding.is_indicator.any()

    def dataset(block: Array) -> Dataset:
        def column(name: str) -> Column:
            return replace(kept.columns[place[name]], values=block[place[name]])

        return Dataset(
            X=block[len(roles) : -1].T
            if all_plain
            else encoding.matrix([column(each.name) for each in used]),
            encoding=encoding,
            target=target and replace(target, values=Feature.of(target).codes(column(target.name))),
            weights=block[place[chosen.weights]] if chosen.weights else None,
            rows=block[-1].astype(np.int64),
        )

    # Categories widen a piece, so it is encoded a few rows at a time.
    height = max(1, 2 * table.piece_rows * len(table.names) // len(encoding.names))
    passes = count(1)

    def read() -> Iterator[Dataset]:
        number, done = next(passes), 0
        for block in kept.spill:
            for start in range(0, block.shape[1], height):
                yield dataset(block[:, start : start + height])
            done += block.shape[1]
            progress.report(f"pass {number} over the rows, {done / kept.n_rows:.0%}")

    blank = dataset(np.empty((len(place) + 1, 0)))
    return LargeDataset(
        *(blank.X, encoding, blank.target, blank.weights, blank.rows),
        **chosen.account(kept.listed, left_out, [*narrowed[: len(roles)], *used]),
        read=read,
        n_rows=kept.n_rows,
        n_incomplete=kept.n_incomplete,
        counts_left_out=kept.counts,
    )


class _Kept:
    """The second pass: the rows in use, spilled with their numbers last, and an account."""

    def __init__(
        self,
        survey: Survey,
        chosen: Selection,
        roles: list[Surveyed],
        features: list[Surveyed],
        keep_gaps: bool,
    ) -> None:
        surveyed = [*roles, *features]
        self.columns = [
            Column(c.name, c.kind, c.values, c.categories, c.unit, c.note) for c in surveyed
        ]
        self.spill, self.n_rows, self.n_incomplete = Spill(), 0, 0
        self.seen = [np.empty(0)] * len(surveyed)
        self.listed: dict[str, Array] = {}
        self.counts: dict[str, int] = {}
        sums = np.zeros(len(surveyed))
        for cells in survey.pieces("reading the rows"):
            columns = [
                replace(own, values=Feature.of(own).codes(each.read(survey.table, cells)))
                for own, each in zip(self.columns, surveyed, strict=True)
            ]
            is_sum = survey.last_row in cells.rows[-1:] and selection.last_row_is_sum(columns, sums)
            keep, left_out = chosen.rows(cells, columns, keep_gaps, is_sum)
            with np.errstate(over="ignore"):
                sums += [np.nansum(column.values) for column in columns]
            for reason, rows in left_out.items():
                self.counts[reason] = self.counts.get(reason, 0) + len(rows)
                self.listed[reason] = np.r_[self.listed.get(reason, rows[:0]), rows[:LISTED_ROWS]][
                    :LISTED_ROWS
                ]
            if keep.any():
                kept = slice(None) if keep.all() else keep
                self._add([column.values[kept] for column in columns], cells.rows[kept], keep_gaps)
        order = selection.reasons_in_order(self.columns, len(roles), self.counts)
        self.listed = {reason: self.listed[reason] for reason in order}
        self.counts = {reason: self.counts[reason] for reason in order}

    def _add(self, values: list[Array], rows: Array, keep_gaps: bool) -> None:
        self.spill.add([*values, rows])
        self.n_rows += len(rows)
        if keep_gaps:
            self.n_incomplete += int(np.any([np.isnan(x) for x in values], axis=0).sum())
        for j, (column, x) in enumerate(zip(self.columns, values, strict=True)):
            if len(self.seen[j]) < max(len(column.categories), 2) + np.isnan(self.seen[j]).any():
                telling = x if column.categories else [np.fmin.reduce(x), np.fmax.reduce(x)]
                self.seen[j] = np.union1d(self.seen[j], telling)
