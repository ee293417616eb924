"""Exact leave-one-out residuals for every penalty at once: eᵢ = rᵢ / (1 − hᵢ).

Both r and 1 − h are formed as what least squares leaves plus what the penalty gives back. So no
difference of nearly equal numbers arises, even where a tiny penalty all but interpolates.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel
from gramian.core.parts import Part, Parts
from gramian.core.products import project
from gramian.core.simd import PANEL, fma, lane_sum, load, splat, store
from gramian.core.summary import TRUSTED_CONDITION
from gramian.core.tiles import Strided, aligned_zeros, strided
from gramian.regression.least_squares.pinned import PINNED, Pinned, Unpenalised, weights_of
from gramian.regression.least_squares.problem import norms, ratio
from gramian.regression.least_squares.reduced import Reduced
from gramian.regression.least_squares.spectrum import ColumnSpectrum, Spectrum

GROUP = 6  # vectors that are summed into at once
MOST_REFITS = 8

Totals = tuple[Array, list[Pinned]]


def _grouped(M: Array) -> Array:
    """out[..., g, k, l] = M[..., k, g·GROUP + l], filled up with zeros."""
    groups = -(-M.shape[-1] // GROUP)
    padded = np.zeros((*M.shape[:-1], groups * GROUP))
    padded[..., : M.shape[-1]] = M
    return frozen(padded.reshape(*M.shape[:-1], groups, GROUP).swapaxes(-2, -3))


@kernel()
def _multiply(M: Array, tile: Array, out: Array) -> None:
    """out = Mᵀ·tile, for a `_grouped` M."""
    for g in range(len(M)):
        s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0, PANEL)
        for k in range(M.shape[1]):
            x = load(tile, k * PANEL, PANEL)
            s0, s1, s2 = fma(x, M[g, k, 0], s0), fma(x, M[g, k, 1], s1), fma(x, M[g, k, 2], s2)
            s3, s4, s5 = fma(x, M[g, k, 3], s3), fma(x, M[g, k, 4], s4), fma(x, M[g, k, 5], s5)
        for place, total in enumerate((s0, s1, s2, s3, s4, s5)):
            store(out, (g * GROUP + place) * PANEL, total)


class _Plan(NamedTuple):
    """A row's scores are z = (x − shift)·basis, or x − shift if there is no basis.

    z²·`lost` gives the leverage that each penalty frees, and (z·c[target])·`lost` the residual
    that it gives back. A first, infinite penalty gives back all. `level` is the leverage of the
    intercept.
    """

    shift: Array
    basis: Array
    lost: Array
    c: Array
    level: float
    counts: bool


@kernel()
def _add_squares(
    plan: _Plan, X: Strided, Y: Array, weights: Array, room: Array, total: Array, aside: Array
) -> None:
    """total[target, penalty] = Σ weight·e², with one row in each lane. Pinned rows go `aside`."""
    x, z, terms, free = room[0], room[1], room[2], room[3]
    r, own, sums = room[4], room[5], room[6:]
    for first in range(0, X.n_rows, PANEL):
        last = min(PANEL, X.n_rows - first) - 1
        for i in range(PANEL):
            at = (first + min(i, last)) * X.row_step
            for j in range(X.n_columns):
                x[j, i] = X.values[np.uintp(at + j * X.column_step)] - plan.shift[j]
        if len(plan.basis):
            _multiply(plan.basis, x, z)
        scores = z if len(plan.basis) else x
        for k in range(plan.lost.shape[1]):
            score = load(scores, k * PANEL, PANEL)
            store(terms, k * PANEL, score * score)
        _multiply(plan.lost, terms, free)
        for i in range(PANEL):
            weight, reach = weights[first + i] if i <= last else 0.0, plan.level + free[0, i]
            if weight * reach > PINNED:
                aside[first + i], weight = True, 0.0
            precision = min(weight, 1.0) if plan.counts else weight
            own[0, i], own[1, i], own[2, i] = weight, precision, 1 - precision * reach
        w, p, left = load(own, 0, PANEL), load(own, PANEL, PANEL), load(own, 2 * PANEL, PANEL)
        penalties = range(PANEL, (total.shape[1] + 1) * PANEL, PANEL)
        for at in penalties:
            store(free, at, splat(1.0, PANEL) / fma(load(free, at, PANEL), p, left))
        for t in range(len(total)):
            for k in range(plan.lost.shape[1]):
                store(terms, k * PANEL, load(scores, k * PANEL, PANEL) * splat(plan.c[t, k], PANEL))
            _multiply(plan.lost, terms, r)
            for i in range(PANEL):
                r[0, i] = Y[first + min(i, last), t] - r[0, i]
            residual, out = load(r, 0, PANEL), sums[t]
            for at in penalties:
                e = (residual + load(r, at, PANEL)) * load(free, at, PANEL)
                store(out, at, fma(e * w, e, load(out, at, PANEL)))
    for t in range(len(total)):
        for a in range(total.shape[1]):
            total[t, a] = lane_sum(load(sums[t], (a + 1) * PANEL, PANEL))


def _merge(first: Totals, second: Totals) -> Totals:
    return first[0] + second[0], first[1] + second[1]


@dataclass(frozen=True, eq=False)
class Residuals:
    """A row whose weight counts repeats gives up one of them; any other row is left out whole."""

    spectrum: Spectrum
    alphas: Array

    def _cost(self, part: Part) -> float:
        rank, targets = self.spectrum.c.shape
        return (0.5 + 0.04 * rank) * part.n_columns + targets * len(self.alphas) * (
            0.5 + 0.08 * rank
        )

    def _returned(self, rows: Unpenalised) -> Array:
        """r, as rows × targets × penalties."""
        lost, (n, targets) = self.spectrum.lost(self.alphas), rows.r.shape
        each = (self.spectrum.c[:, :, None] * lost[:, None]).reshape(-1, targets * len(self.alphas))
        r = project(rows.Z, None, each).reshape(n, targets, -1)
        r += rows.r[:, :, None]
        return r

    def _free(self, rows: Unpenalised) -> Array:
        """1 − h for one observation of each row, as rows × penalties."""
        Z, weights, free, _ = rows
        are_counts = self.spectrum.problem.tally.are_counts
        copies = np.maximum(weights, 1) if are_counts else np.ones(len(Z))
        freed = project(Z * Z, None, self.spectrum.lost(self.alphas)) * weights[:, None]
        return (freed + (free + (copies - 1))[:, None]) / copies[:, None]

    def _pinned(self, pinned: Pinned, rows: Parts, leave_out: bool) -> Array:
        """A row that has no part in a very weak direction gets one by rounding, which under a tiny
        penalty can swamp its error. The rows most in doubt are really left out.
        """
        spectrum, problem = self.spectrum, self.spectrum.problem
        found = pinned.resolve(spectrum, rows)
        errors = self._returned(found)
        if not leave_out:
            return errors
        errors /= (free := self._free(found))[:, None]
        if spectrum.condition() <= TRUSTED_CONDITION:
            return errors
        lost, w = spectrum.lost(self.alphas), found.weights
        free *= w[:, None] if problem.tally.are_counts else 1.0
        size = problem.y_spread[:, None] + norms(np.sqrt(w)[:, None, None] * errors, axis=0)
        doubt = (EPS * ratio(np.abs(spectrum.c.T) @ lost, size).max(axis=0) / free).max(axis=1)
        for k in np.argsort(-doubt)[: min(MOST_REFITS, np.count_nonzero(doubt > 1e-7))]:
            errors[k] = pinned.refit(k, problem.fit_intercept, rows, self.alphas)
        return errors

    def table(self, part: Part, *, leave_out: bool) -> Array:
        """r, or e if `leave_out`, as rows × targets × penalties."""
        spectrum, n, weights = self.spectrum, len(part.y), weights_of(part)
        table, aside = np.empty((n, len(spectrum.rss), len(self.alphas))), np.empty(n, bool)

        def work(rows: slice) -> None:
            Z = spectrum.scores(part, rows)
            h = weights[rows] * (spectrum.level + np.vecdot(Z, Z))
            aside[rows], r = h > PINNED, spectrum.centred_y(part, rows) - Z @ spectrum.c
            found = Unpenalised(Z, weights[rows], 1 - h * ~aside[rows], r)
            table[rows] = self._returned(found)
            if leave_out:
                table[rows] /= self._free(found)[:, None]

        for_rows(work, n, self._cost(part) + 5 * table[0].size)
        if len(index := np.flatnonzero(aside)):
            table[index] = self._pinned(Pinned.of(spectrum, part, index), part, leave_out)
        return table

    def _sum_squares(self, part: Part) -> Totals:
        """Σ weight·e², as targets × penalties, but for the rows that are pinned."""
        spectrum, (rank, targets) = self.spectrum, self.spectrum.c.shape
        weights, shift, basis = weights_of(part), np.zeros(rank), np.empty((0, 0))
        if spectrum.interpolates:
            pinned = Pinned.of(spectrum, part, np.flatnonzero(weights))
            return np.zeros((targets, len(self.alphas))), [pinned]
        if isinstance(spectrum, ColumnSpectrum) and not issparse(part.X):
            shift, basis = spectrum.mean, spectrum.basis
        lost = _grouped(np.concatenate([np.ones((rank, 1)), spectrum.lost(self.alphas)], axis=1))
        constants = spectrum.level, bool(spectrum.problem.tally.are_counts)
        plan = _Plan(frozen(shift), _grouped(basis), lost, frozen(spectrum.c.T), *constants)
        aside = np.zeros(len(weights), bool)

        def work(rows: slice) -> Array:
            total = np.empty((targets, len(self.alphas)))
            room = aligned_zeros(6 + targets, max(len(shift), len(self.alphas)) + GROUP, PANEL)
            X = part.X[rows] if basis.size else spectrum.scores(part, rows)
            Y = frozen(spectrum.centred_y(part, rows))
            _add_squares(plan, strided(X), Y, frozen(weights[rows]), room, total, aside[rows])
            return total

        total = summarise_rows(work, len(aside), self._cost(part))
        return total, [Pinned.of(spectrum, part, np.flatnonzero(aside))] if aside.any() else []

    def left_out_mean_squares(self, rows: Parts) -> Array:
        """Σ weight·e² for each observation, as targets × penalties."""
        problem = self.spectrum.problem
        if isinstance(problem, Reduced) and problem.source:  # not to be sent to other processes
            bare = replace(self.spectrum, problem=replace(problem, source=None))
            return replace(self, spectrum=bare).left_out_mean_squares(rows)
        total, pieces = rows.summarise(self._sum_squares, _merge)
        if pieces:
            pinned = Pinned.join(pieces)
            total += np.einsum("i,ita->ta", pinned.weights, self._pinned(pinned, rows, True) ** 2)
        return total / problem.tally.observations
