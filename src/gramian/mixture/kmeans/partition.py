"""Rows assigned to their nearest centres, and Lloyd's step from there."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.errors import require_finite
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part, Parts
from gramian.mixture.kmeans.assignment import Assignment, assign_part, merge_parts
from gramian.mixture.kmeans.sparse import SparseRows
from gramian.mixture.sample import check_each, live_rows, weights_of

STILL = 1e-12  # of the clusters' radius: a move this short is the rounding of their sums
BORDER_STEPS = 60  # the width of border that is asked for, in lengths of the latest step


@kernel(REORDER, no_cpython_wrapper=True)
def _square_apart(first: Array, second: Array, slack: float) -> float:
    """|first − second|², with `slack` times each coordinate taken off its difference."""
    square = 0.0
    for j in range(len(first)):
        square += max(abs(first[j] - second[j]) - slack * abs(first[j]), 0.0) ** 2
    return square


@kernel()
def _move_centres(centres: Array, totals: Array, travel: Array, moved: Array) -> float:
    """Move each centre to its cluster's mean, and return the longest move (−1 if one is empty)."""
    n_centres, d = centres.shape
    longest = runner_up = 0.0
    fastest, empty = 0, False
    for k in range(n_centres):
        filled = totals[k, d + 1] > 0 and totals[k, d] > 0
        empty |= not filled
        mass = totals[k, d] if filled else np.inf
        for j in range(d):
            moved[k, j] = centres[k, j] + totals[k, j] / mass
            totals[k, j] = 0.0
        length = math.sqrt(_square_apart(centres[k], moved[k], 0.0))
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
        longest = max(longest, _square_apart(first[k], second[k], 4 * EPS))
    return math.sqrt(longest)


def _worse_served(first: tuple[float, Array], second: tuple[float, Array]) -> tuple[float, Array]:
    return second if second[0] > first[0] else first


def _worst_served(centres: Array, part: Part) -> tuple[float, Array]:
    """The row farthest from its nearest centre, and that squared distance less its rounding."""
    if issparse(part.X):
        squares = SparseRows(part.X).squares(centres).min(axis=0)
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

    A `fixed` partition takes no steps, and so need not sum its clusters. Of rows in parts, those
    near a border are kept in memory, and the parts are read again only when others could move.
    """

    def __init__(self, parts: Parts, centres: Array, fixed: bool = False) -> None:
        self.parts, self.fixed = parts, fixed
        self._start(frozen(centres))

    def _start(self, centres: Array, width: float = 0.0) -> None:
        """Measure every row. The centres may then move by `_reach` from `_anchor`."""
        self.centres = self._anchor = centres
        self._travel = np.zeros(len(centres))
        if isinstance(self.parts, Part):
            self._rows, self._reach = Assignment(self.parts, self.fixed), math.inf
            self._totals, self.inertia = self._rows.update(centres, self._travel)
        else:
            assign = partial(assign_part, centres, width)
            self._totals, self.inertia, border = self.parts.summarise(assign, merge_parts)
            self._rows = Assignment(border.rows())
            self._rows.update(centres, self._travel)
            self._reach = max(border.width / 2, STILL * math.sqrt(self.inertia / self.masses.sum()))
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
            room = np.empty_like(self.centres)
            longest = _move_centres(self.centres, self._totals, self._travel, room)
            moved = frozen(room)
            if longest < 0 and self._fill_empty(room):
                self._start(moved)
            elif longest == 0 or (longest < 0 and np.array_equal(moved, self.centres)):
                return
            elif self._reach == math.inf or farthest_apart(self._anchor, moved) <= self._reach:
                self.centres = moved
                self._totals += self._rows.update(moved, self._travel)[0]
            else:
                self._start(moved, BORDER_STEPS * farthest_apart(self.centres, moved))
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
