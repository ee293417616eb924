"""The E-step for any family of components: one pass over tiles, with no N × K array."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import (
    LANES,
    PANEL,
    exp,
    fma,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where_less,
)
from gramian.mixture.attributes import TRACE
from gramian.mixture.sample import Sample

NEGLIGIBLE = 1e-17  # a responsibility below this is lost beside the row's others
WIDE = 6 * LANES  # lanes enough to hide the latency of exp's polynomial
_ROOTS = np.array([[2.0**p, 2.0**-p, p * math.log(2)] for p in (16, 8, 4, 2, 1, 0.5)])
_SERIES = 2 / np.arange(21.0, 0, -2)


class Mixture(Protocol):
    """A mixture with its parameters set: all that EM needs to know of a family of components."""

    @property
    def weights(self) -> Array: ...

    @property
    def row_cost(self) -> float:
        """Roughly the nanoseconds that one row takes in a pass."""

    @property
    def locations(self) -> Array:
        """Where each component lies, in deviations of the widest."""

    @property
    def margins(self) -> Array:
        """How far each probability is from its bounds. These come first in a step."""

    def rounding(self, gaps: bool) -> float:
        """How far rounding alone may put a step from the exact one."""

    def log_joints(self, X: Any, rows: slice) -> Iterator[tuple[slice, Array]]:
        """Pieces of `rows`, each with a tile whose line k is log p(row, component k)."""

    def summarise(self, X: Any, weights: Array, gaps: bool) -> tuple[float, Array]:
        """A block's log-likelihood and expected sufficient statistics. Both merge by addition."""

    def maximised(self, summary: Array) -> Self:
        """The M-step."""

    def penalties(self) -> Array:
        """What the M-step's regulariser takes off each component's log-density."""

    def log_prior(self) -> float:
        """What a prior adds to the mean log-likelihood."""

    def step_to(self, other: Self) -> Array:
        """`other` − self, in coordinates where the complete-data information is the identity."""

    def moved(self, step: Array) -> Self:
        """Undoes `step_to` to first order. What is no mixture raises LinAlgError, now or later."""

    def blended(self, other: Self, fraction: float) -> Self:
        """The fit to the rows of both, where `other` has this fraction of the weight."""


@kernel()
def moved_weights(weights: Array, step: Array) -> Array:
    """The weights after a step. A dying component fades, and does not spoil the whole jump."""
    moved, total = np.empty(len(weights)), 0.0
    for k in range(len(weights)):
        least = max(0.1 * weights[k], min(weights[k], TRACE))
        moved[k] = max(weights[k] + step[k] * math.sqrt(weights[k]), least)
        total += moved[k]
    for k in range(len(weights)):
        moved[k] /= total
    return moved


@kernel()
def normalise(joint: Array, n: int, cutoff: float, weights: Array) -> float:
    """Turn log p(x, k) into weight × p(k | x), and `weights` into log p(x), in place.

    Shares below `cutoff` of the row's largest become zero. Returns Σ weight × log p(x).
    """
    width, weighted, peaks = joint.shape[1], splat(0.0, PANEL), np.empty(joint.shape[1])
    for t in range(0, n, PANEL):
        peak = splat(-1e308, PANEL)
        for k in range(len(joint)):
            peak = maximum(peak, load(joint, k * width + t, PANEL))
        store(peaks, t, peak)
    whole = n - n % WIDE
    for start in range(0, joint.size, width):
        for t in range(0, whole, WIDE):
            wide = exp(load(joint, start + t, WIDE) - load(peaks, t, WIDE))
            store(joint, start + t, where_less(wide, cutoff, 0.0, wide))
        for t in range(whole, n + -n % PANEL, LANES):
            share = exp(load(joint, start + t, LANES) - load(peaks, t, LANES))
            store(joint, start + t, where_less(share, cutoff, 0.0, share))
    for t in range(0, n, PANEL):
        peak, total = load(peaks, t, PANEL), splat(0.0, PANEL)
        for k in range(len(joint)):
            total += load(joint, k * width + t, PANEL)
        weight = load(weights, t, PANEL)
        scale = weight / total
        for k in range(len(joint)):
            store(joint, k * width + t, load(joint, k * width + t, PANEL) * scale)
        # The library's log does not vectorise. Bring the total, from 1 to K, below √2; then
        # log = 2 artanh s.
        for i in range(len(_ROOTS)):
            if _ROOTS[i, 0] <= len(joint):
                peak = where_less(total, _ROOTS[i, 0], peak, peak + _ROOTS[i, 2])
                total = where_less(total, _ROOTS[i, 0], total, total * _ROOTS[i, 1])
        s = (total - 1.0) / (total + 1.0)
        square, series = s * s, splat(0.0, PANEL)
        for i in range(len(_SERIES)):
            series = fma(series, square, _SERIES[i])
        log_density = fma(s, series, peak)
        store(weights, t, log_density)
        weighted = fma(weight, log_density, weighted)
    return lane_sum(weighted)


def expect(mixture: Mixture, sample: Sample) -> tuple[float, Array]:
    """The mean log-likelihood, and the summary that the M-step needs."""
    cost = mixture.row_cost * (3 if sample.has_gaps else 1)
    total, summary = sample.summarise(partial(mixture.summarise, gaps=sample.has_gaps), cost)
    return total / sample.total, summary


def _for_pieces(mixture: Mixture, X: Any, use: Callable[[slice, Array, int], object]) -> None:
    def work(rows: slice) -> None:
        for piece, joint in mixture.log_joints(X, rows):
            use(piece, joint, piece.stop - piece.start)

    for_rows(work, X.shape[0], mixture.row_cost)


def joint_densities(mixture: Mixture, X: Any) -> Array:
    """log p(x, k) for each row and component."""
    out = np.empty((X.shape[0], len(mixture.weights)))
    _for_pieces(mixture, X, lambda piece, joint, n: np.copyto(out[piece], joint[:, :n].T))
    return out


def log_densities(mixture: Mixture, X: Any) -> Array:
    """log p(x) for each row."""
    out = np.empty(X.shape[0])

    def fill(piece: slice, joint: Array, n: int) -> None:
        line = np.ones(joint.shape[1])
        normalise(joint, n, 0.0, line)
        out[piece] = line[:n]

    _for_pieces(mixture, X, fill)
    return out


def responsibilities(mixture: Mixture, X: Any) -> Array:
    """p(k | x) for each row and component."""
    out = np.empty((X.shape[0], len(mixture.weights)))

    def fill(piece: slice, joint: Array, n: int) -> None:
        normalise(joint, n, 0.0, np.ones(joint.shape[1]))
        out[piece] = joint[:, :n].T

    _for_pieces(mixture, X, fill)
    return out


def likeliest_components(mixture: Mixture, X: Any) -> Array:
    """The k with the largest p(k | x) for each row."""
    out = np.empty(X.shape[0], np.intp)
    _for_pieces(mixture, X, lambda piece, joint, n: joint[:, :n].argmax(axis=0, out=out[piece]))
    return out
