"""The E-step for any family of components: one pass over tiles, with no N × K array."""

import math
from collections.abc import Iterator
from typing import Protocol, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel
from gramian.core.simd import PANEL, exp, load, maximum, splat, store, where_less
from gramian.mixture.sample import Sample
from gramian.mixture.tiles import tiles

NEGLIGIBLE = 1e-17  # a responsibility below this is lost beside the row's others


class Mixture(Protocol):
    """A mixture with its parameters set: all that EM needs to know of a family of components."""

    weights: Array

    @property
    def row_cost(self) -> float:
        """Roughly the nanoseconds that one row takes in a pass."""

    def log_joint(self, tile: Array, n: int, out: Array) -> None:
        """out[k, t] = log p(row t, component k)."""

    def empty_summary(self) -> Array:
        """The sufficient statistics of no rows. Summaries merge by addition."""

    def accumulate(self, tile: Array, n: int, shares: Array, room: Array, summary: Array) -> None:
        """Add rows, given each component's share of their weight; `room` is one line over a tile."""

    def maximised(self, summary: Array) -> Self:
        """The M-step."""

    def penalties(self) -> Array:
        """What the M-step's regulariser takes off each component's log-density."""

    def step_to(self, other: Self) -> Array:
        """`other` − self, in coordinates where the complete-data information is the identity."""

    def moved(self, step: Array) -> Self:
        """The inverse of `step_to`. Raises LinAlgError if the result is no mixture."""


@kernel()
def _normalise(joint: Array, n: int, cutoff: float, weights: Array, totals: Array) -> None:
    """Turn log p(x, k) into weight × p(k | x), and `weights` into log p(x), in place."""
    width = joint.shape[1]
    for t in range(0, n, PANEL):
        peak, total = splat(-1e308, PANEL), splat(0.0, PANEL)
        for k in range(len(joint)):
            peak = maximum(peak, load(joint, k * width + t, PANEL))
        for k in range(len(joint)):
            share = exp(load(joint, k * width + t, PANEL) - peak)
            share = where_less(share, cutoff, 0.0, share)
            store(joint, k * width + t, share)
            total += share
        scale = load(weights, t, PANEL) / total
        for k in range(len(joint)):
            store(joint, k * width + t, load(joint, k * width + t, PANEL) * scale)
        store(weights, t, peak)
        store(totals, t, total)
    for t in range(n):
        weights[t] += math.log(totals[t])


def _posteriors(
    mixture: Mixture, X: Array, weights: Array | None, rows: slice, cutoff: float, n_spare: int = 0
) -> Iterator[tuple[slice, Array, Array, Array, Array]]:
    """For each piece of `rows`: the piece, its tile, weight × p(k | x), log p(x), spare lines."""
    n_components = len(mixture.weights)
    for piece, tile, spare in tiles(X, rows, n_components + 2 + n_spare):
        n, shares, line = piece.stop - piece.start, spare[:n_components], spare[n_components]
        line[:n], line[n:] = 1 if weights is None else weights[piece], 0
        mixture.log_joint(tile, n, shares)
        _normalise(shares, n, cutoff, line, spare[n_components + 1])
        yield piece, tile, shares, line[:n], spare[n_components + 2 :]


def expect(mixture: Mixture, sample: Sample) -> tuple[float, Array]:
    """The mean log-likelihood, and the summary that the M-step needs."""

    def summarise(rows: slice) -> tuple[float, Array]:
        total, summary = 0.0, mixture.empty_summary()
        for piece, tile, shares, log_density, room in _posteriors(
            mixture, sample.X, sample.weights, rows, NEGLIGIBLE, sample.X.shape[1] + 1
        ):
            total += log_density.dot(sample.weights[piece])
            mixture.accumulate(tile, len(log_density), shares, room, summary)
        return total, summary

    total, summary = summarise_rows(
        summarise, len(sample.X), mixture.row_cost, lambda a, b: (a[0] + b[0], a[1] + b[1])
    )
    return float(total / sample.total), summary


def log_densities(mixture: Mixture, X: Array) -> Array:
    """log p(x) for each row."""
    out = np.empty(len(X))

    def fill(rows: slice) -> None:
        for piece, _, _, log_density, _ in _posteriors(mixture, X, None, rows, 0.0):
            out[piece] = log_density

    for_rows(fill, len(X), mixture.row_cost)
    return out


def responsibilities(mixture: Mixture, X: Array) -> Array:
    """p(k | x) for each row and component."""
    out = np.empty((len(X), len(mixture.weights)))

    def fill(rows: slice) -> None:
        for piece, _, shares, log_density, _ in _posteriors(mixture, X, None, rows, 0.0):
            out[piece] = shares[:, : len(log_density)].T

    for_rows(fill, len(X), mixture.row_cost)
    return out


def likeliest_components(mixture: Mixture, X: Array) -> Array:
    """The k with the largest p(k | x) for each row."""
    out = np.empty(len(X), np.intp)

    def fill(rows: slice) -> None:
        for piece, tile, joint in tiles(X, rows, len(mixture.weights)):
            n = piece.stop - piece.start
            mixture.log_joint(tile, n, joint)
            joint[:, :n].argmax(axis=0, out=out[piece])

    for_rows(fill, len(X), mixture.row_cost)
    return out
