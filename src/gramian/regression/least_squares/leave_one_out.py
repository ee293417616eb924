"""Exact leave-one-out residuals for every penalty at once: eᵢ = rᵢ / (1 − hᵢ).

Both r and 1 − h are formed as what least squares leaves plus what the penalty gives back. So no
difference of nearly equal numbers arises, even where a tiny penalty all but interpolates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.parts import Part, Parts
from gramian.regression.least_squares.spectrum import Spectrum

TILE_ELEMENTS = 2**15
INTERPOLATED = 1e-10  # least squares fits a row exactly if its leverage is this near 1


@dataclass(frozen=True, eq=False)
class Residuals:
    """A row whose weight counts repeats gives up one of them; any other row is left out whole."""

    spectrum: Spectrum
    alphas: Array

    @cached_property
    def _lost(self) -> Array:
        return self.spectrum.lost(self.alphas)

    @cached_property
    def _cost(self) -> float:
        (rank, n_targets), d = self.spectrum.c.shape, len(self.spectrum.mean)
        return 0.05 * rank * d + (2 + 0.05 * rank) * len(self.alphas) * (1 + n_targets)

    def _tiles(self, part: Part, rows: slice) -> Iterator[tuple[slice, int, Array, Array]]:
        """Rows, a target, and r and 1 − h with a column for each penalty."""
        spectrum, problem, lost = self.spectrum, self.spectrum.problem, self._lost
        height = max(128, TILE_ELEMENTS // max(lost.shape))
        for start in range(rows.start, rows.stop, height):
            tile = slice(start, min(start + height, rows.stop))
            Z = spectrum.scores(part, tile)
            squares = Z * Z
            weight = np.ones(len(Z)) if part.weights is None else part.weights[tile]
            precision = np.minimum(weight, 1) if problem.tally.are_counts else weight
            reach = squares.sum(axis=1) + problem.fit_intercept / problem.weight
            left = part.y[tile].reshape(len(Z), -1) - problem.y_mean - Z @ spectrum.c
            left[weight * reach > 1 - INTERPOLATED] = 0.0
            free = 1 - precision * reach
            squares *= precision[:, None]
            free = squares @ lost + np.where(free < INTERPOLATED, 0.0, free)[:, None]
            for t, c in enumerate(spectrum.c.T):
                r = Z @ (c[:, None] * lost)
                r += left[:, t, None]
                yield tile, t, r, free

    def _table(self, part: Part, *, divide: bool) -> Array:
        out = np.empty((part.X.shape[0], len(self.spectrum.rss), len(self.alphas)))

        def work(rows: slice) -> None:
            for tile, t, r, free in self._tiles(part, rows):
                out[tile, t] = r / free if divide else r

        for_rows(work, len(out), self._cost)
        return out

    def fitted(self, part: Part) -> Array:
        """r, as rows × targets × penalties."""
        return self._table(part, divide=False)

    def left_out(self, part: Part) -> Array:
        """e, as rows × targets × penalties."""
        return self._table(part, divide=True)

    def left_out_mean_squares(self, rows: Parts) -> Array:
        """Σ weight·e² for each observation, as targets × penalties, in one pass."""

        def of_part(part: Part) -> Array:
            def work(rows: slice) -> Array:
                total = np.zeros((len(self.spectrum.rss), len(self.alphas)))
                for tile, t, r, free in self._tiles(part, rows):
                    r /= free
                    r *= r
                    total[t] += (
                        np.ones(len(r)) if part.weights is None else part.weights[tile]
                    ) @ r
                return total

            return summarise_rows(work, part.X.shape[0], self._cost)

        return rows.summarise(of_part) / self.spectrum.problem.tally.observations
