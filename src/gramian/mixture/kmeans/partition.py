"""Rows assigned to their nearest centres, and Lloyd's step from there."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.errors import require_finite
from gramian.core.jit import kernel
from gramian.core.parts import Part, Parts
from gramian.mixture.kmeans.distances import reassign
from gramian.mixture.kmeans.sparse import SparseAssignment, SparseRows
from gramian.mixture.sample import add_each, check_each, live_rows, weights_of

STILL = 1e-12  # of the clusters' radius: a move this short is the rounding of their sums


@kernel()
def _move_centres(centres: Array, totals: Array, travel: Array, moved: Array) -> float:
    """Move each centre to its cluster's mean, and return the longest move (−1 if one is empty)."""
    n_centres, d = centres.shape
    longest = runner_up = 0.0
    fastest, empty = 0, False
    for k in range(n_centres):
        square, filled = 0.0, totals[k, d + 1] > 0 and totals[k, d] > 0
        empty |= not filled
        for j in range(d):
            moved[k, j] = centres[k, j] + (totals[k, j] / totals[k, d] if filled else 0.0)
            square += (moved[k, j] - centres[k, j]) ** 2
            totals[k, j] = 0.0
        length = math.sqrt(square)
        travel[k] += length
        runner_up = max(runner_up, min(length, longest))
        if length > longest:
            fastest, longest = k, length
    for k in range(n_centres):
        travel[k] += runner_up if k == fastest else longest
    return -1.0 if empty else longest


@kernel()
def farthest_apart(first: Array, second: Array) -> float:
    """The longest distance between matching centres, not counting differences of rounding."""
    longest = 0.0
    for k in range(len(first)):
        square = 0.0
        for j in range(first.shape[1]):
            square += max(abs(first[k, j] - second[k, j]) - 4 * EPS * abs(first[k, j]), 0.0) ** 2
        longest = max(longest, square)
    return math.sqrt(longest)


class _Assignment:
    """The labels of one part's rows, and the margins by which most can be skipped next time."""

    def __init__(self, part: Part, fixed: bool) -> None:
        n = len(part.X)
        self.X, self.weights, self.fixed = part.X, weights_of(part, slice(0, n)), fixed
        self.plain = self.X.dtype == np.float64 and self.X.flags.c_contiguous
        self.X = frozen(self.X) if self.plain else self.X
        self.labels, self.margins, self.n_measured = np.full(n, -1, np.int32), np.zeros(n), n

    def update(self, centres: Array, travel: Array) -> tuple[Array, float]:
        """The change in the clusters' totals, and the inertia of the rows that were measured."""
        n_centres, d = centres.shape

        def summarise(block: slice) -> tuple[Array, int, float]:
            rows: slice | Array = block
            if not self.plain and self.n_measured < len(self.X) / 2:  # convert only what is needed
                doubtful = self.margins[block] <= travel[self.labels[block]]
                rows = block.start + np.flatnonzero(doubtful)
            X, weights = self.X[rows], self.weights[rows]
            if not self.plain:
                X, weights = frozen(X), frozen(weights)
            labels, margins = self.labels[rows], self.margins[rows]
            change = np.zeros((0 if self.fixed else n_centres, d + 2))
            count, inertia = reassign(X, weights, centres, travel, labels, margins, change)
            if rows is not block:
                self.labels[rows], self.margins[rows] = labels, margins
            return change, count, inertia

        cost = 0.5 + (3 + 0.2 * d + 0.02 * n_centres * (d + 4)) * self.n_measured / len(self.X)
        cost += 0 if self.plain else 0.5 * d
        change, self.n_measured, inertia = summarise_rows(summarise, len(self.X), cost, add_each)
        return change, inertia


def _assign_afresh(centres: Array, fixed: bool, part: Part) -> tuple[Array, float]:
    return _Assignment(part, fixed).update(centres, np.zeros(len(centres)))


def _worse_served(first: tuple[float, Array], second: tuple[float, Array]) -> tuple[float, Array]:
    return second if second[0] > first[0] else first


def _worst_served(centres: Array, part: Part) -> tuple[float, Array]:
    """The row farthest from its nearest centre, and that squared distance less its rounding."""
    if issparse(part.X):
        squares = SparseRows(part.X, len(centres)).squares(centres, nearest=True)[:, 0]
        worst = (squares * (weights_of(part, slice(0, len(squares))) > 0)).argmax()
        part = Part(part.X[[worst]].toarray(), None, weights_of(part, slice(worst, worst + 1)))

    def search(rows: slice) -> tuple[float, Array]:
        X, _ = live_rows(part, rows)
        if not len(X):
            return 0.0, centres[0]
        own = centres[Partition(Part(X), centres, fixed=True).labels]
        excess = np.maximum(np.abs(X - own) - 4 * EPS * np.abs(own), 0)
        squares = np.einsum("ij,ij->i", excess, excess)
        return squares.max(), X[squares.argmax()].copy()

    return summarise_rows(search, len(part.X), 5 * part.n_columns, _worse_served)


class Partition:
    """Rows assigned to their nearest centres. `inertia` is not updated by `steps`.

    A `fixed` partition takes no steps, and so need not sum its clusters. Rows in memory keep their
    labels from step to step; rows in parts are all measured each time.
    """

    def __init__(self, parts: Parts, centres: Array, fixed: bool = False) -> None:
        self.parts, self.fixed = parts, fixed
        self._start(frozen(centres))

    def _start(self, centres: Array) -> None:
        self.centres, self._travel = centres, np.zeros(len(centres))
        if isinstance(self.parts, Part):
            self._rows: _Assignment | SparseAssignment = (
                SparseAssignment(self.parts, self.fixed, len(centres))
                if issparse(self.parts.X)
                else _Assignment(self.parts, self.fixed)
            )
            self._totals, self.inertia = self._rows.update(centres, self._travel)
        else:
            assign = partial(_assign_afresh, centres, self.fixed)
            self._totals, self.inertia = self.parts.summarise(assign, add_each)
        if not math.isfinite(self.inertia):
            check_each(self.parts, require_finite)
            raise ValueError("The distances in X are too large to square: rescale it.")

    @property
    def labels(self) -> Array:
        """Only for rows in memory."""
        return self._rows.labels

    @property
    def masses(self) -> Array:
        return self._totals[:, -2]

    def means(self) -> Array:
        """The mean of each cluster; for an empty one, its centre."""
        moved = np.empty_like(self.centres)
        _move_centres(self.centres, self._totals.copy(), self._travel.copy(), moved)
        return frozen(moved)

    def steps(self) -> Iterator[Array]:
        """The centres after each of Lloyd's steps, ending at a fixed point."""
        while True:
            moved = np.empty_like(self.centres)
            longest = _move_centres(self.centres, self._totals, self._travel, moved)
            if longest < 0 and self._fill_empty(moved):
                self._start(frozen(moved))
            elif longest == 0 or (longest < 0 and np.array_equal(moved, self.centres)):
                return
            elif isinstance(self.parts, Part):
                self.centres = frozen(moved)
                self._totals += self._rows.update(self.centres, self._travel)[0]
            else:
                radius = math.sqrt(self.inertia / self.masses.sum())
                if farthest_apart(self.centres, frozen(moved)) <= STILL * radius:
                    return
                self._start(frozen(moved))
            yield self.centres

    def _fill_empty(self, centres: Array) -> bool:
        """Put the centres of empty clusters on the worst served rows, if any row is off centre."""
        empty, filled = self._totals[:, -1] == 0, False
        for k in np.flatnonzero(empty):
            search = partial(_worst_served, frozen(centres[~empty]))
            square, row = self.parts.summarise(search, _worse_served)
            if not square:
                break
            centres[k], empty[k], filled = row, False, True
        return filled
