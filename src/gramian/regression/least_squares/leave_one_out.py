"""Exact leave-one-out residuals for every penalty at once: eᵢ = rᵢ / (1 − hᵢ).

Both r and 1 − h are formed as what least squares leaves plus what the penalty gives back. So no
difference of nearly equal numbers arises, even where a tiny penalty all but interpolates.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part, Parts
from gramian.core.simd import LANES, fma, load, splat, store
from gramian.regression.least_squares.reduced import Reduced
from gramian.regression.least_squares.spectrum import Spectrum

TILE_ELEMENTS = 2**16
WIDTH = 2 * LANES  # penalties in one vector
INTERPOLATED = 1e-10  # least squares fits a row exactly if its leverage is this near 1


class _Target(NamedTuple):
    """`lost` is padded to whole vectors. `level` is the leverage that an intercept gives."""

    c: Array
    lost: Array
    level: float
    counts: bool
    leave_out: bool


@kernel(REORDER)
def _residuals(target: _Target, Z: Array, y: Array, weights: Array, out: Array) -> None:
    """out[i, penalty] = r, or r / (1 − h) if leaving out. Two rows share each load of `lost`."""
    c, lost, (m, rank), n_alphas = target.c, target.lost, Z.shape, out.shape[1]
    terms, ends = np.empty((4, rank)), np.empty(4)
    for first in range(0, m, 2):
        for p in range(2):
            i = min(first + p, m - 1)
            precision = min(weights[i], 1.0) if target.counts else weights[i]
            reach, fitted = target.level, 0.0
            for k in range(rank):
                terms[p, k], terms[2 + p, k] = Z[i, k] * c[k], Z[i, k] * Z[i, k] * precision
                reach += Z[i, k] * Z[i, k]
                fitted += Z[i, k] * c[k]
            ends[p] = y[i] - fitted if weights[i] * reach < 1 - INTERPOLATED else 0.0
            ends[2 + p] = 1 - precision * reach if precision * reach < 1 - INTERPOLATED else 0.0
        for a in range(0, n_alphas, WIDTH):
            r0, r1 = splat(ends[0], WIDTH), splat(ends[1], WIDTH)
            free0, free1 = splat(ends[2], WIDTH), splat(ends[3], WIDTH)
            for k in range(rank):
                share = load(lost, k * n_alphas + a, WIDTH)
                r0, r1 = fma(share, terms[0, k], r0), fma(share, terms[1, k], r1)
                free0, free1 = fma(share, terms[2, k], free0), fma(share, terms[3, k], free1)
            if target.leave_out:
                r0, r1 = r0 / free0, r1 / free1
            store(out, first * n_alphas + a, r0)
            store(out, min(first + 1, m - 1) * n_alphas + a, r1)


@kernel()
def _add_squares(e: Array, weights: Array, total: Array) -> None:
    for i in range(len(weights)):
        for a in range(0, len(total), WIDTH):
            errors = load(e, i * len(total) + a, WIDTH)
            store(total, a, fma(errors * weights[i], errors, load(total, a, WIDTH)))


@dataclass(frozen=True, eq=False)
class Residuals:
    """A row whose weight counts repeats gives up one of them; any other row is left out whole."""

    spectrum: Spectrum
    alphas: Array

    def _pass(self, part: Part, leave_out: bool, table: Array | None = None) -> Array:
        """Weighted sums of squares (targets × penalties), with the residuals put in `table`."""
        spectrum, problem, n_alphas = self.spectrum, self.spectrum.problem, len(self.alphas)
        lost = frozen(spectrum.lost(np.pad(self.alphas, (0, -n_alphas % WIDTH), "edge")))
        shared = problem.fit_intercept / problem.weight, problem.tally.are_counts, leave_out
        targets = [_Target(frozen(c), lost, *shared) for c in spectrum.c.T]
        height = max(128, TILE_ELEMENTS // max(lost.shape))

        def work(rows: slice) -> Array:
            total = np.zeros((len(targets), lost.shape[1]))
            out = np.empty((min(height, rows.stop - rows.start), lost.shape[1]))
            for start in range(rows.start, rows.stop, height):
                tile = slice(start, min(start + height, rows.stop))
                Z = frozen(spectrum.scores(part, tile))
                weights = frozen(np.ones(len(Z)) if part.weights is None else part.weights[tile])
                Y = part.y[tile].reshape(len(Z), -1) - problem.y_mean
                for t, target in enumerate(targets):
                    _residuals(target, Z, frozen(Y[:, t]), weights, out)
                    _add_squares(out, weights, total[t])
                    if table is not None:
                        table[tile, t] = out[: len(Z), :n_alphas]
            return total[:, :n_alphas]

        cost = 0.05 * len(lost) * part.n_columns + len(targets) * (n_alphas + 0.1 * lost.size)
        return summarise_rows(work, part.X.shape[0], cost)

    def table(self, part: Part, *, leave_out: bool) -> Array:
        """r, or e if `leave_out`, as rows × targets × penalties."""
        table = np.empty((part.X.shape[0], len(self.spectrum.rss), len(self.alphas)))
        self._pass(part, leave_out, table)
        return table

    def left_out_mean_squares(self, rows: Parts) -> Array:
        """Σ weight·e² for each observation, as targets × penalties, in one pass."""
        problem = self.spectrum.problem
        bare = replace(problem, source=None) if isinstance(problem, Reduced) else problem
        portable = replace(self, spectrum=replace(self.spectrum, problem=bare))
        return rows.summarise(partial(portable._pass, leave_out=True)) / problem.tally.observations
