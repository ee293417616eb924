"""The labels of rows, kept from step to step so that only the doubtful ones are measured again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.parts import Part
from gramian.mixture.kmeans.distances import reassign
from gramian.mixture.kmeans.sparse import SparseRows, reassign_sparse
from gramian.mixture.sample import add_each, weights_of

BORDER_NUMBERS = 2**21  # in the rows that a border keeps
BORDER_SHARE, FEW_ROWS = 8, 1024  # a part gives at most one row in 8, unless those are few
_ONES = frozen(np.empty(0))  # as weights


class Assignment:
    """The labels of rows in memory. A `fixed` one is updated once, and sums no clusters."""

    def __init__(self, part: Part, fixed: bool = False) -> None:
        X, n = part.X, part.X.shape[0]
        self.weights = _ONES if part.weights is None else frozen(part.weights)
        self.converts = not issparse(X) and not (X.dtype == np.float64 and X.flags.c_contiguous)
        self.X: Any = SparseRows(X) if issparse(X) else X if self.converts else frozen(X)
        self.labels = np.empty(n, np.int32) if fixed else np.full(n, -1, np.int32)
        self.margins, self.fixed, self.in_doubt = np.empty(0 if fixed else n), fixed, 1.0

    def update(self, centres: Array, travel: Array) -> tuple[Array, float]:
        """The change in the clusters' totals, and the inertia of the rows that were measured."""
        (count, d), n = centres.shape, len(self.labels)
        given: Any
        if isinstance(self.X, SparseRows):
            measure, given = reassign_sparse, self.X.laid_out(centres)
            # Each block has a change as large as the centres, so there must be few.
            cost = self.X.row_cost(count) * min(1, 0.1 * n / d)
        else:
            measure, given, cost = reassign, centres, 3 + 0.2 * d + 0.02 * count * (d + 4)

        def summarise(block: slice) -> tuple[Array, int, float]:
            rows: Any = block
            if self.converts and self.in_doubt < 0.5:  # convert only what is needed
                doubtful = self.margins[block] <= travel[self.labels[block]]
                rows = block.start + np.flatnonzero(doubtful)
            X, weights = self.X[rows], self.weights[rows] if len(self.weights) else _ONES
            if self.converts:
                X, weights = frozen(X), frozen(weights)
            labels, margins = self.labels[rows], self.margins[rows]
            change = np.zeros((0 if self.fixed else count, d + 2))
            n_measured, inertia = measure(X, weights, given, travel, labels, margins, change)
            if rows is not block:
                self.labels[rows], self.margins[rows] = labels, margins
            return change, n_measured, inertia

        cost = 0.5 + cost * self.in_doubt + 0.5 * d * self.converts
        change, n_measured, inertia = summarise_rows(summarise, n, cost, add_each)
        self.in_doubt = n_measured / max(n, 1)
        return change, inertia


@dataclass(frozen=True, eq=False)
class Border:
    """All rows whose centre leads the runner-up by less than `width`, and perhaps a few more.

    No other row changes cluster until a centre has moved half as far. Each piece holds some rows,
    their weights and their leads.
    """

    width: float
    pieces: list[tuple[Array, Array, Array]]

    def merged(self, other: "Border") -> "Border":
        both = Border(min(self.width, other.width), self.pieces + other.pieces)
        if sum(X.size for X, _, _ in both.pieces) <= 2 * BORDER_NUMBERS and len(both.pieces) < 256:
            return both
        return _narrowed(*both._joined(), both.width, BORDER_NUMBERS)

    def _joined(self) -> tuple[Array, Array, Array]:
        X, weights, leads = map(np.concatenate, zip(*self.pieces, strict=True))
        return X, weights, leads

    def rows(self) -> Part:
        X, weights, leads = self._joined()
        return Part(X, None, weights)[leads < self.width]


def _narrowed(X: Array, weights: Array, leads: Array, width: float, numbers: int) -> Border:
    """The border of these rows, made narrow enough to hold at most so many numbers."""
    most = numbers // X.shape[1]
    if np.count_nonzero(leads < width) > most:
        width = np.partition(leads, most)[most]
    near = np.flatnonzero(leads < width)
    return Border(width, [(frozen(X[near]), weights[near], leads[near])])


def assign_part(centres: Array, width: float, part: Part) -> tuple[Array, float, Border]:
    """The totals of a part's clusters, its inertia, and its border of at most this width."""
    rows, weights = Assignment(part), weights_of(part, slice(0, len(part.X)))
    totals, inertia = rows.update(centres, np.zeros(len(centres)))
    numbers = min(BORDER_NUMBERS, max(len(weights) // BORDER_SHARE, FEW_ROWS) * part.n_columns)
    return totals, inertia, _narrowed(part.X, weights, rows.margins, width, numbers)


def merge_parts(
    first: tuple[Array, float, Border], second: tuple[Array, float, Border]
) -> tuple[Array, float, Border]:
    return first[0] + second[0], first[1] + second[1], first[2].merged(second[2])
