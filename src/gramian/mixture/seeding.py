"""Random starting centres.

Rows are drawn by weight from a line-up that depends on their values alone. So one seed gives the
same centres whatever the order of the rows, and whether a row is weighted or repeated.
"""

import math

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, fma, lane_sum, load, splat
from gramian.mixture.distances import try_seeds
from gramian.mixture.sample import Sample
from gramian.mixture.tiles import round_up, tile_of

STRIDE = 8 * PANEL  # rows that `_draw` steps over at a time


@kernel()
def _draw(weights: Array, factors: Array, fractions: Array, drawn: Array) -> None:
    """Draw rows by inverting the running sum of weight × factor; row 0 if that is all zero."""
    ends, total = np.empty((len(weights) + STRIDE - 1) // STRIDE), 0.0
    for stride in range(len(ends)):
        mass = splat(0.0, PANEL)
        for t in range(stride * STRIDE, min((stride + 1) * STRIDE, len(weights)), PANEL):
            mass = fma(load(weights, t, PANEL), load(factors, t, PANEL), mass)
        total += lane_sum(mass)
        ends[stride] = total
    for i in range(len(fractions)):
        stride, left = 0, fractions[i] * total
        while stride < len(ends) - 1 and ends[stride] <= left:
            stride += 1
        left -= ends[stride - 1] if stride else 0.0
        drawn[i] = 0
        for t in range(stride * STRIDE, min((stride + 1) * STRIDE, len(weights))):
            if left >= 0 and weights[t] * factors[t] > 0:
                drawn[i] = t
                left -= weights[t] * factors[t]


def _line_up(sample: Sample) -> Array:
    """The order of the rows along a direction in which different rows are unlikely to tie."""
    X, (n, d) = sample.X, sample.X.shape
    direction = np.sin(np.arange(1.0, d + 1) ** 2) / np.sqrt(sample.variances)
    keys = np.empty(n)
    for_rows(lambda rows: np.dot(X[rows], direction, out=keys[rows]), n, 0.3 * d)
    keys -= keys.min()
    # Sorting is several times faster than argsort, so each key carries its row in its low bits.
    low_bits, packed = (1 << n.bit_length()) - 1, keys.view(np.int64)
    packed &= ~low_bits
    packed |= np.arange(n)
    packed.sort()
    packed &= low_bits
    return packed


class Seeder:
    """Draws any number of sets of starting centres from one sample."""

    def __init__(self, sample: Sample, rng: np.random.RandomState) -> None:
        self.X, self.rng = sample.X, rng
        self.order = _line_up(sample)
        self.tile = tile_of(sample.X, self.order)
        self.weights = np.zeros(round_up(len(self.X), PANEL))
        self.weights[: len(self.X)] = sample.weights[self.order]

    def plus_plus(self, n_centres: int) -> Array:
        """Rows by greedy k-means++: each the best of a few drawn by their squared distance."""
        return self._choose(n_centres, 2 + int(math.log(n_centres)), by_distance=True)

    def at_random(self, n_centres: int) -> Array:
        """Rows drawn by weight alone, all different as far as the data allow."""
        return self._choose(n_centres, 1, by_distance=False)

    def _choose(self, n_centres: int, n_trials: int, *, by_distance: bool) -> Array:
        chosen = np.empty(n_centres, np.intp)
        nearest, factors = np.full(len(self.weights), np.inf), np.ones(len(self.weights))
        trials = np.empty((2, n_trials, len(self.weights)))
        for k, fractions in enumerate(self.rng.random_sample((n_centres, n_trials))):
            drawn = np.empty(n_trials if k else 1, np.intp)
            _draw(self.weights, factors, fractions[: len(drawn)], drawn)
            rows = self.order[drawn]
            best = self._inertias(frozen(self.X[rows]), nearest, trials[k % 2]).argmin()
            chosen[k], nearest = rows[best], trials[k % 2, best]
            factors = nearest if by_distance else np.sign(nearest)
            progress.report(f"choosing centre {k + 1} of {n_centres}")
        return chosen

    def _inertias(self, seeds: Array, nearest: Array, out: Array) -> Array:
        def summarise(panels: slice) -> Array:
            start, stop = panels.start * PANEL, panels.stop * PANEL
            return try_seeds(self.tile, start, stop, seeds, self.weights, nearest, out)

        cost = PANEL * (0.2 * len(seeds) + 0.1 * seeds.shape[1])
        return summarise_rows(summarise, len(self.weights) // PANEL, cost)
