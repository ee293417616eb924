"""Random starting centres.

Rows are drawn by weight from a line-up that depends on their values alone. So one seed gives the
same centres whatever the order of the rows, and whether a row is weighted or repeated.
"""

import math

import numpy as np
from scipy.sparse import issparse

from gramian.core import progress
from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part
from gramian.core.simd import PANEL
from gramian.mixture.fixed_point import TIE
from gramian.mixture.kmeans.distances import squared_distances
from gramian.mixture.kmeans.sparse import SparseRows
from gramian.mixture.pilot import skew_direction
from gramian.mixture.tiles import empty_tile, tile_of

TINY = 1e-200  # as a cap on squared distances, it makes all rows but the chosen equally likely


@kernel(REORDER)
def _take_best(squares: Array, weights: Array, nearest: Array, running: Array) -> int:
    """The line of `squares` that lowers the inertia most. It lowers `nearest`.

    `running` becomes the running sum of weight × nearest.
    """
    best, least = 0, np.inf
    for k in range(len(squares)):
        inertia = 0.0
        for t in range(len(weights)):
            inertia += weights[t] * min(nearest[t], squares[k, t])
        if inertia < least * (1 - TIE):
            best, least = k, inertia
    line, total = squares[best], 0.0
    for t in range(len(weights)):
        nearest[t] = min(nearest[t], line[t])
        total += weights[t] * nearest[t]
        running[t] = total
    return best


def _line_up(keys: Array) -> Array:
    """The order of the keys. Each carries its row, since sort is much faster than argsort."""
    keys -= keys.min()
    low_bits, packed = (1 << len(keys).bit_length()) - 1, keys.view(np.int64)
    packed &= ~low_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= low_bits
    return packed


class Seeder:
    """Draws any number of sets of starting centres from rows with positive weights."""

    def __init__(self, rows: Part, rng: np.random.RandomState) -> None:
        assert rows.weights is not None
        self.X, self.rng = rows.X, rng
        self.order = _line_up(self.X @ skew_direction(rows.n_columns))
        self.weights = rows.weights[self.order] / rows.weights.max()
        self.running_weight = self.weights.cumsum()
        self.table = SparseRows(self.X) if issparse(self.X) else tile_of(self.X, self.order)

    def plus_plus(self, n_centres: int) -> Array:
        """Rows by greedy k-means++: each the best of a few drawn by their squared distance."""
        return self._choose(n_centres, 2 + int(math.log(n_centres)), np.inf)

    def at_random(self, n_centres: int) -> Array:
        """Rows drawn by weight alone, all different as far as the data allow."""
        return self._choose(n_centres, 1, TINY)

    def _choose(self, n_centres: int, n_trials: int, cap: float) -> Array:
        n, chosen = len(self.order), []
        nearest, running = np.full(n, cap), self.running_weight.copy()
        draws = self.rng.random_sample(1), *self.rng.random_sample((n_centres - 1, n_trials))
        for fractions in draws:
            # Once every row is a centre the sums are all zero, and the first row is drawn.
            trials = self.order[running.searchsorted(fractions * running[-1], "right") % n]
            chosen.append(trials[_take_best(self._squares(trials), self.weights, nearest, running)])
            progress.report(f"choosing centre {len(chosen)} of {n_centres}")
        return self._rows(chosen)

    def _rows(self, rows: Array | list[int]) -> Array:
        table = self.table
        return table.filled(rows) if isinstance(table, SparseRows) else frozen(self.X[rows])

    def _squares(self, rows: Array) -> Array:
        """A line for each of some rows, with its squared distances from the line-up."""
        seeds, table = self._rows(rows), self.table
        if isinstance(table, SparseRows):
            return table.squares(seeds).take(self.order, axis=1)
        out = empty_tile(len(seeds), len(self.order))
        for_rows(
            lambda some: squared_distances(
                table, some.start * PANEL, some.stop * PANEL, seeds, out
            ),
            -(-len(self.order) // PANEL),
            PANEL * 0.04 * seeds.size,
        )
        return out
