"""Random starting centres.

Rows are drawn by weight from a line-up that depends on their values alone. So one seed gives the
same centres whatever the order of the rows, and whether a row is weighted or repeated.
"""

import math

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.parts import Part
from gramian.core.simd import PANEL, fma, lane_sum, load, minimum, splat, store
from gramian.mixture.fixed_point import TIE
from gramian.mixture.kmeans.distances import squared_distances
from gramian.mixture.kmeans.sparse import SparseRows
from gramian.mixture.pilot import skew_direction
from gramian.mixture.tiles import round_up, tile_of

STRETCH = 256  # rows whose total mass is kept, so that a draw searches only one stretch
TINY = 1e-200  # as a cap on squared distances, it makes all rows but the chosen equally likely


@kernel()
def _try_seeds(
    tile: Array, weights: Array, nearest: Array, seeds: Array, start: int, masses: Array
) -> None:
    """Lower `nearest` by the last seed, then find each stretch's inertia with each seed added."""
    last, squares = len(seeds) - 1, np.empty((len(seeds), STRETCH))
    for stretch in range(len(masses)):
        first = (start + stretch) * STRETCH
        n = min(STRETCH, len(weights) - first)
        squared_distances(tile, first, first + n, seeds, squares)
        for t in range(0, n, PANEL):
            least = minimum(
                load(nearest, first + t, PANEL), load(squares, last * STRETCH + t, PANEL)
            )
            store(nearest, first + t, least)
        for k in range(last + 1):
            mass = splat(0.0, PANEL)
            for t in range(0, n, PANEL):
                least = minimum(
                    load(nearest, first + t, PANEL), load(squares, k * STRETCH + t, PANEL)
                )
                mass = fma(least, load(weights, first + t, PANEL), mass)
            masses[stretch, k] = lane_sum(mass)


@kernel()
def _draw(
    tile: Array, weights: Array, nearest: Array, seed: Array, ends: Array, fractions: Array
) -> Array:
    """Draw rows by weight × squared distance, with `seed` added; row 0 if all of that is zero.

    `ends` is the running sum of that mass at the end of each stretch.
    """
    drawn, squares = np.empty(len(fractions), np.intp), np.empty((1, STRETCH))
    for i in range(len(fractions)):
        stretch, left = 0, fractions[i] * ends[-1]
        while stretch < len(ends) - 1 and ends[stretch] <= left:
            stretch += 1
        left -= ends[stretch - 1] if stretch else 0.0
        first, stop = stretch * STRETCH, min((stretch + 1) * STRETCH, len(weights))
        squared_distances(tile, first, stop, seed, squares)
        drawn[i] = 0
        for t in range(first, stop):
            mass = weights[t] * min(nearest[t], squares[0, t - first])
            if left >= 0 and mass > 0:
                drawn[i], left = t, left - mass
    return drawn


def _line_up(X: Array, variances: Array) -> Array:
    """The order of the rows along a direction in which different rows are unlikely to tie."""
    n, d = X.shape
    keys = X @ (skew_direction(d) / np.sqrt(variances))
    keys -= keys.min()
    # Sorting is several times faster than argsort, so each key carries its row in its low bits.
    low_bits, packed = (1 << n.bit_length()) - 1, keys.view(np.int64)
    packed &= ~low_bits
    packed |= np.arange(n)
    packed.sort()
    packed &= low_bits
    return packed


class Seeder:
    """Draws any number of sets of starting centres from rows with positive weights."""

    def __init__(self, rows: Part, variances: Array, rng: np.random.RandomState) -> None:
        assert rows.weights is not None
        self.X, self.rng = rows.X, rng
        self.order = _line_up(self.X, variances)
        self.weights = rows.weights[self.order] / rows.weights.max()
        self.running_weight = self.weights.cumsum()
        self._lay_out()

    def _lay_out(self) -> None:
        self.tile, n = tile_of(self.X, self.order), len(self.X)
        self.weights = np.append(self.weights, np.zeros(round_up(n, PANEL) - n))

    def plus_plus(self, n_centres: int) -> Array:
        """Rows by greedy k-means++: each the best of a few drawn by their squared distance."""
        return self._choose(n_centres, 2 + int(math.log(n_centres)), np.inf)

    def at_random(self, n_centres: int) -> Array:
        """Rows drawn by weight alone, all different as far as the data allow."""
        return self._choose(n_centres, 1, TINY)

    def _choose(self, n_centres: int, n_trials: int, cap: float) -> Array:
        target = self.rng.random_sample() * self.running_weight[-1]
        chosen = [self.order[self.running_weight.searchsorted(target)]]
        nearest = np.full(len(self.weights), cap)
        masses = self._masses(chosen, nearest)[:, 0]
        for fractions in self.rng.random_sample((n_centres - 1, n_trials)):
            rows = self.order[self._drawn(nearest, chosen[-1], masses.cumsum(), fractions)]
            trials = self._masses([*rows, chosen[-1]], nearest)[:, :-1]
            inertias = trials.sum(axis=0)
            best = (inertias <= inertias.min() * (1 + TIE)).argmax()
            chosen.append(rows[best])
            masses = trials[:, best]
            progress.report(f"choosing centre {len(chosen)} of {n_centres}")
        return self._seeds(chosen)

    def _seeds(self, rows: list[int]) -> Array:
        return frozen(self.X[rows])

    def _drawn(self, nearest: Array, latest: int, ends: Array, fractions: Array) -> Array:
        return _draw(self.tile, self.weights, nearest, self._seeds([latest]), ends, fractions)

    def _masses(self, rows: list[int], nearest: Array) -> Array:
        seeds = self._seeds(rows)
        masses = np.empty((math.ceil(len(self.weights) / STRETCH), len(seeds)))
        for_rows(
            lambda part: _try_seeds(
                self.tile, self.weights, nearest, seeds, part.start, masses[part]
            ),
            len(masses),
            STRETCH * (0.2 * len(seeds) + 0.15 * seeds.shape[1]),
        )
        return masses


class SparseSeeder(Seeder):
    """The same draws from a sparse table, where each row is a stretch of its own."""

    def _lay_out(self) -> None:
        self.rows = SparseRows(self.X[self.order], n_centres=4)

    def _seeds(self, rows: list[int]) -> Array:
        return frozen(self.X[rows].toarray())

    def _drawn(self, nearest: Array, latest: int, ends: Array, fractions: Array) -> Array:
        return ends.searchsorted(fractions * ends[-1], side="right") % len(ends)

    def _masses(self, rows: list[int], nearest: Array) -> Array:
        squares = self.rows.squares(self._seeds(rows))
        np.minimum(nearest, squares[:, -1], out=nearest)
        return np.minimum(squares, nearest[:, None]) * self.weights[:, None]
