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


class Mixture(Protocol):
    """A mixture with its parameters set: all that EM needs to know of a family of components."""

    weights: Array

    @property
    def row_cost(self) -> float:
        """Roughly the nanoseconds that one row takes in a pass."""

    def log_joint(self, tile: Array, n: int, out: Array) -> None:
        """out[k, t] = log p(row t, component k)."""

    def summarise(self, X: Array, weights: Array) -> tuple[float, Array]:
        """A block's log-likelihood and expected sufficient statistics. Both merge by addition."""

    def maximised(self, summary: Array) -> Self:
        """The M-step."""

    def penalties(self) -> Array:
        """What the M-step's regulariser takes off each component's log-density."""

    def step_to(self, other: Self) -> Array:
        """`other` − self, in coordinates where the complete-data information is the identity."""

    def moved(self, step: Array) -> Self:
        """The inverse of `step_to`. What is no mixture raises LinAlgError, now or on use."""


@kernel()
def normalise(joint: Array, n: int, cutoff: float, weights: Array, totals: Array) -> None:
    """Turn log p(x, k) into weight × p(k | x), and `weights` into log p(x), in place.

    Shares below `cutoff` of the row's largest become zero. `totals` is scratch.
    """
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


def expect(mixture: Mixture, sample: Sample) -> tuple[float, Array]:
    """The mean log-likelihood, and the summary that the M-step needs."""
    total, summary = summarise_rows(
        lambda rows: mixture.summarise(sample.X[rows], sample.weights[rows]),
        len(sample.X),
        mixture.row_cost,
        merge=lambda a, b: (a[0] + b[0], a[1] + b[1]),
    )
    return total / sample.total, summary


def _posteriors(mixture: Mixture, X: Array, rows: slice) -> Iterator[tuple[slice, Array, Array]]:
    """For each piece of `rows`: the piece, p(k | x) with a line for each k, and log p(x)."""
    for piece, tile, spare in tiles(X, rows, len(mixture.weights) + 2):
        n, shares, line = piece.stop - piece.start, spare[:-2], spare[-2]
        line.fill(1)
        mixture.log_joint(tile, n, shares)
        normalise(shares, n, 0.0, line, spare[-1])
        yield piece, shares[:, :n], line[:n]


def log_densities(mixture: Mixture, X: Array) -> Array:
    """log p(x) for each row."""
    out = np.empty(len(X))

    def fill(rows: slice) -> None:
        for piece, _, log_density in _posteriors(mixture, X, rows):
            out[piece] = log_density

    for_rows(fill, len(X), mixture.row_cost)
    return out


def responsibilities(mixture: Mixture, X: Array) -> Array:
    """p(k | x) for each row and component."""
    out = np.empty((len(X), len(mixture.weights)))

    def fill(rows: slice) -> None:
        for piece, shares, _ in _posteriors(mixture, X, rows):
            out[piece] = shares.T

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
