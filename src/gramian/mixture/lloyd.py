"""Lloyd's iteration for k-means, run until the centres are near a fixed point."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import TypeVar

import numpy as np

from gramian.core import progress
from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.jit import kernel
from gramian.core.simd import PANEL
from gramian.mixture.distances import reassign, squared_distances
from gramian.mixture.fixed_point import MEASURE, ROUNDING, TIE, remaining_distance
from gramian.mixture.sample import Sample
from gramian.mixture.tiles import empty_tile, tiles

SPAN = 3  # single steps are too erratic to give a rate, so spans of several are compared


@dataclass(frozen=True, eq=False)
class Clustering:
    centres: Array
    labels: Array
    inertia: float
    n_iter: int
    certificate: Certificate


def distances_to(X: Array, centres: Array) -> Array:
    """The distance from each row to each centre, in the precision of X."""
    centres, out = frozen(centres), np.empty((len(X), len(centres)), X.dtype)

    def measure(rows: slice) -> None:
        for piece, tile, squares in tiles(X, rows, len(centres)):
            n = piece.stop - piece.start
            squared_distances(tile, 0, n, centres, squares)
            np.sqrt(squares[:, :n].T, out=out[piece])

    for_rows(measure, len(X), 2 * len(centres) + 0.03 * centres.size)
    return out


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
def _farthest_apart(first: Array, second: Array) -> float:
    """The longest distance between matching centres, not counting differences of rounding."""
    longest = 0.0
    for k in range(len(first)):
        square = 0.0
        for j in range(first.shape[1]):
            square += max(abs(first[k, j] - second[k, j]) - 4 * EPS * abs(first[k, j]), 0.0) ** 2
        longest = max(longest, square)
    return math.sqrt(longest)


class Partition:
    """Rows assigned to their nearest centres. `inertia` is not updated by `steps`.

    A `fixed` partition takes no steps, and so need not sum its clusters.
    """

    def __init__(self, X: Array, weights: Array, centres: Array, fixed: bool = False) -> None:
        self.X, self.weights, self.fixed = X, weights, fixed
        self._start(frozen(centres))

    def _start(self, centres: Array) -> None:
        self.centres = centres
        self.labels = np.full(len(self.X), -1, np.int32)
        self._margins, self._travel = np.zeros(len(self.X)), np.zeros(len(centres))
        self._n_measured = len(self.X)
        self._totals, self.inertia = self._reassign()
        if not math.isfinite(self.inertia):
            require_finite(self.X)
            raise ValueError("The distances in X are too large to square: rescale it.")

    def _reassign(self) -> tuple[Array, float]:
        n_centres, d = self.centres.shape

        def summarise(rows: slice) -> tuple[Array, int, float]:
            change = np.zeros((0 if self.fixed else n_centres, d + 2))
            n_measured, inertia = reassign(
                frozen(self.X[rows]),
                self.weights[rows],
                self.centres,
                self._travel,
                self.labels[rows],
                self._margins[rows],
                empty_tile(d + n_centres + 3, PANEL),
                change,
            )
            return change, n_measured, inertia

        cost = 0.5 + (3 + 0.2 * d + 0.02 * n_centres * (d + 4)) * self._n_measured / len(self.X)
        change, self._n_measured, inertia = summarise_rows(
            summarise, len(self.X), cost, lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2])
        )
        return change, inertia

    @property
    def counts(self) -> Array:
        return self._totals[:, -1]

    def next_move(self) -> float:
        """The longest distance from a centre to the mean of its cluster."""
        moved = np.empty_like(self.centres)
        _move_centres(self.centres, self._totals.copy(), self._travel.copy(), moved)
        return _farthest_apart(self.centres, frozen(moved))

    def steps(self) -> Iterator[Array]:
        """The centres after each of Lloyd's steps, ending at a fixed point."""
        while True:
            moved = np.empty_like(self.centres)
            longest = _move_centres(self.centres, self._totals, self._travel, moved)
            if longest < 0 and self._fill_empty(moved):
                self._start(frozen(moved))
            elif longest == 0 or (longest < 0 and np.array_equal(moved, self.centres)):
                return
            else:
                self.centres = frozen(moved)
                self._totals += self._reassign()[0]
            yield self.centres

    def _fill_empty(self, centres: Array) -> bool:
        """Put the centres of empty clusters on the worst served rows, if any row is off centre."""
        squares = np.empty(len(self.X))

        def measure(rows: slice) -> None:
            own = centres[self.labels[rows]]
            excess = np.maximum(np.abs(self.X[rows] - own) - 4 * EPS * np.abs(own), 0)
            squares[rows] = np.einsum("ij,ij->i", excess, excess)

        for_rows(measure, len(self.X), 5 * centres.shape[1])
        filled = False
        for k in np.flatnonzero(self.counts == 0):
            if squares.max() > 0:
                centres[k], filled = self.X[squares.argmax()], True
                np.minimum(squares, distances_to(self.X, centres[k, None])[:, 0] ** 2, out=squares)
        return filled


Found = TypeVar("Found", Clustering, Partition)


def least_inertia(candidates: Iterable[Found]) -> Found:
    return reduce(
        lambda best, new: new if new.inertia < best.inertia * (1 - TIE) else best, candidates
    )


def _distance_ahead(path: deque[Array]) -> float:
    """From the first centres of `path` to the fixed point; a short path has ended on it."""
    if len(path) <= 2 * SPAN:
        return _farthest_apart(path[0], path[-1])
    first, second = _farthest_apart(path[0], path[SPAN]), _farthest_apart(path[SPAN], path[-1])
    return remaining_distance(first, second)


def _certificate(distance: float, inertia: float, total: float, tol: float) -> Certificate:
    radius = math.sqrt(inertia / total)
    value = distance / radius if radius else math.inf if distance else 0.0
    return Certificate(MEASURE, value, max(math.sqrt(tol), ROUNDING), "Raise max_iter, or tol.")


def certify_centres(sample: Sample, centres: Array, tol: float) -> Certificate:
    """How far any centre has still to go, in units of the clusters' root-mean-square radius."""
    return lloyd(sample, centres, tol, max_iter=0).certificate


def lloyd(sample: Sample, centres: Array, tol: float, max_iter: int) -> Clustering:
    """Iterate until no centre is estimated to be over √tol cluster radii from the fixed point.

    The estimate for a step comes from the steps after it, so anyone can repeat it from the centres.
    """
    partition = Partition(sample.X, sample.weights, centres)
    inertia, path, steps = partition.inertia, deque([partition.centres]), partition.steps()
    n_iter = 0
    while True:
        path.extend(islice(steps, 2 * SPAN + 1 - len(path)))
        while len(path) <= 2 * SPAN and len(path) > 1 and n_iter < max_iter:
            path.popleft()  # the fixed point itself is in reach
            n_iter += 1
        distance, last = _distance_ahead(path), n_iter == max_iter or len(path) == 1
        # The inertia only falls, so an old one lets through every step worth measuring afresh.
        if last or distance**2 * sample.total <= tol * inertia:
            fresh = Partition(sample.X, sample.weights, path[0])
            inertia, labels = fresh.inertia, fresh.labels
            distance = max(distance, fresh.next_move())
            certificate = _certificate(distance, inertia, sample.total, tol)
            if certificate.ok or n_iter == max_iter:
                return Clustering(np.array(path[0]), labels, inertia, n_iter, certificate)
            if last:  # the running totals had gathered rounding
                steps = fresh.steps()
                path.append(next(steps, path[0]))
        path.popleft()
        n_iter += 1
        progress.report(f"k-means step {n_iter}")
