"""One read of some rows gives their loss, its gradient and, if asked, its curvature.

θ has a line of coefficients for each class (one line in all for two classes), which ends with the
intercept. Rows go through in tiles: scores, then the link, then the sums, while they are in cache.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.jit import kernel
from gramian.core.parts import Part
from gramian.core.simd import (
    LANES,
    exp,
    fma,
    lane_sum,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where_less,
    widen,
)
from gramian.core.sparse import Compressed, compressed
from gramian.core.tiles import Strided, aligned_zeros, strided

STEP = 2 * LANES  # rows that the link takes at once
AHEAD = 512  # how many numbers ahead to prefetch
LOSS, MISTAKES = 0, 1
SLOPE, FIRST, SECOND = 0, 1, 2


class _Job(NamedTuple):
    """What the kernels read, and their outputs by row, which are empty unless asked for."""

    theta: Array
    labels: Array
    weights: Array
    leverage: Array
    residuals: Array
    curvatures: Array
    importance: Array


@kernel(inline="always")
def _binary_link(Z: Array, H: Array, notes: Array, totals: Array) -> None:
    """Each stage has a loop of its own, short enough for the processor to overlap its turns."""
    height = Z.shape[1]
    loss = mistakes = splat(0.0, STEP)
    for t in range(0, height, STEP):
        z = load(Z, t, STEP)
        store(H, t, exp(0.0 - maximum(z, 0.0 - z)))
    for t in range(0, height, STEP):
        sign, weight = 2.0 * load(notes, t, STEP) - 1.0, load(notes, height + t, STEP)
        margin, e = sign * load(Z, t, STEP), load(H, t, STEP)
        both = 1.0 / ((1.0 + e) * (2.0 + e))
        likelier = both * (2.0 + e)
        loss = fma(weight, maximum(0.0 - margin, 0.0), loss)
        mistakes += where_less(0.0, margin, 0.0, weight)
        store(Z, t, (0.0 - sign) * weight * likelier * where_less(0.0, margin, e, 1.0))
        store(H, t, weight * e * likelier * likelier)
        store(notes, t, both * (1.0 + e) * e)
    for t in range(0, height, STEP):
        s = load(notes, t, STEP)
        series = splat(2 / 29, STEP)  # log(1 + e) = 2·atanh(s), and s ≤ 1/3
        for power in range(27, 0, -2):
            series = fma(series, s * s, 2 / power)
        loss = fma(load(notes, height + t, STEP) * s, series, loss)
    totals[LOSS] += lane_sum(loss)
    totals[MISTAKES] += lane_sum(mistakes)


@kernel(inline="always")
def _softmax_link(Z: Array, H: Array, notes: Array, totals: Array) -> None:
    n_classes, height = Z.shape
    for t in range(0, height, STEP):
        label, weight = load(notes, t, STEP), load(notes, height + t, STEP)
        own, others, rival = splat(0.0, STEP), splat(0.0, STEP), splat(-np.inf, STEP)
        for k in range(n_classes):
            z, apart = load(Z, k * height + t, STEP), (label - k) * (label - k)
            own = where_less(apart, 0.5, z, own)
            rival = where_less(apart, 0.5, rival, maximum(z, rival))
        top = maximum(own, rival)
        for k in range(n_classes):
            e = exp(load(Z, k * height + t, STEP) - top)
            others += where_less((label - k) * (label - k), 0.5, 0.0, e)
            store(Z, k * height + t, e)
        own_e = exp(own - top)
        share = 1.0 / (own_e + others)
        for k in range(n_classes):  # 1 − p of the right class comes from the others, unrounded
            p, apart = load(Z, k * height + t, STEP) * share, (label - k) * (label - k)
            rest = where_less(apart, 0.5, others * share, 1.0 - p)
            store(Z, k * height + t, weight * where_less(apart, 0.5, 0.0 - rest, p))
            store(H, k * height + t, weight * p * rest)
        store(notes, t, others + (own_e - 1.0))
        totals[LOSS] += lane_sum(weight * (top - own))
        totals[MISTAKES] += lane_sum(where_less(rival, own, 0.0, weight))
    for t in range(height):
        totals[LOSS] += notes[1, t] * np.log1p(notes[0, t])


@kernel()
def _link(
    job: _Job, first: int, count: int, Z: Array, H: Array, notes: Array, totals: Array
) -> None:
    """Turn the scores Z into weighted residuals p − y, and set H to the weighted p(1 − p).

    `notes` is room for each row's label and weight, which is 0 past the last row.
    """
    top = np.uintp(first)
    for t in range(np.uintp(count)):
        notes[0, t] = job.labels[top + t]
    for t in range(np.uintp(count)):
        notes[1, t] = job.weights[top + t] if len(job.weights) else 1.0
    for t in range(np.uintp(count), np.uintp(Z.shape[1])):
        notes[0, t] = notes[1, t] = 0.0
    if len(Z) == 1:
        _binary_link(Z, H, notes, totals)
    else:
        _softmax_link(Z, H, notes, totals)
    for k in range(len(job.curvatures)):
        for t in range(np.uintp(count)):
            job.curvatures[k, top + t] = H[k, t]
    for k in range(len(job.residuals)):
        for t in range(np.uintp(count)):
            job.residuals[k, top + t] = Z[k, t]


@kernel()
def _scores(tile: Array, theta: Array, Z: Array) -> None:
    """Z = θ·tileᵀ, for four rows and two lines at a time."""
    width = tile.shape[1]
    for t in range(0, len(tile), 4):
        for k in range(0, len(theta), 2):
            paired = k + 1 < len(theta)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0, LANES)
            for j in range(0, width, LANES):
                w, at = load(theta, k * width + j, LANES), t * width + j
                x0, x1 = load(tile, at, LANES), load(tile, at + width, LANES)
                x2, x3 = load(tile, at + 2 * width, LANES), load(tile, at + 3 * width, LANES)
                a0, a1, a2, a3 = fma(x0, w, a0), fma(x1, w, a1), fma(x2, w, a2), fma(x3, w, a3)
                if paired:
                    w = load(theta, (k + 1) * width + j, LANES)
                    b0, b1, b2, b3 = fma(x0, w, b0), fma(x1, w, b1), fma(x2, w, b2), fma(x3, w, b3)
            Z[k, t], Z[k, t + 1] = lane_sum(a0), lane_sum(a1)
            Z[k, t + 2], Z[k, t + 3] = lane_sum(a2), lane_sum(a3)
            if paired:
                Z[k + 1, t], Z[k + 1, t + 1] = lane_sum(b0), lane_sum(b1)
                Z[k + 1, t + 2], Z[k + 1, t + 3] = lane_sum(b2), lane_sum(b3)


@kernel(inline="always")
def _add_four(out: Array, at: int, x: Any, z: Any) -> None:
    total = fma(x[1], z[1], fma(x[0], z[0], load(out, at, LANES)))
    store(out, at, total + fma(x[3], z[3], x[2] * z[2]))


@kernel()
def _accumulate(tile: Array, Z: Array, out: Array) -> None:
    """out += Z·tile, likewise."""
    width = tile.shape[1]
    for t in range(0, len(tile), 4):
        for k in range(0, len(Z), 2):
            m = min(k + 1, len(Z) - 1)
            a = Z[k, t], Z[k, t + 1], Z[k, t + 2], Z[k, t + 3]
            b = Z[m, t], Z[m, t + 1], Z[m, t + 2], Z[m, t + 3]
            for j in range(0, width, LANES):
                at = t * width + j
                x0, x1 = load(tile, at, LANES), load(tile, at + width, LANES)
                x = x0, x1, load(tile, at + 2 * width, LANES), load(tile, at + 3 * width, LANES)
                _add_four(out, k * width + j, x, a)
                if m > k:
                    _add_four(out, m * width + j, x, b)


@kernel()
def _pack(X: Strided, shift: Array, first: int, count: int, tile: Array) -> None:
    """tile[t] = [X[first + t] − shift, 1]."""
    d, width = X.n_columns, tile.shape[1]
    whole = d - d % LANES if X.column_step == 1 else 0
    for t in range(count if whole else 0):
        for j in range(0, whole, LANES):
            at = (first + t) * X.row_step + j
            prefetch(X.values, at + AHEAD)
            x = widen(load(X.values, at, LANES))
            store(tile, t * width + j, x - load(shift, j, LANES))
    for j in range(np.uintp(whole), np.uintp(d)):
        top, centre = first * X.row_step + np.intp(j) * X.column_step, shift[j]
        for t in range(count):
            tile[t, j] = X.values[np.uintp(top + t * X.row_step)] - centre
    for t in range(count):
        tile[t, np.uintp(d)] = 1.0


@kernel()
def _dense_pass(
    X: Strided, shift: Array, job: _Job, start: int, stop: int, room: Any, out: Array, totals: Array
) -> None:
    Z, H, notes, tile = room
    for first in range(start, stop, len(tile)):
        count = min(len(tile), stop - first)
        _pack(X, shift, first, count, tile)
        _scores(tile, job.theta, Z)
        _link(job, first, count, Z, H, notes, totals)
        _accumulate(tile, Z, out[SLOPE])
        if len(out) > 1:
            _accumulate(tile, H, out[FIRST])
            for at in range(0, count * tile.shape[1], LANES):
                store(tile, at, load(tile, at, LANES) * load(tile, at, LANES))
            _accumulate(tile, H, out[SECOND])
        if len(job.importance):
            _scores(tile, job.leverage, Z)
            for t in range(count):
                job.importance[first + t] = Z[0, t]


@kernel()
def _sparse_pass(
    X: Compressed, d: int, job: _Job, start: int, stop: int, room: Any, out: Array, totals: Array
) -> None:
    Z, H, notes, _ = room
    values, columns = X.values, X.indices
    for first in range(start, stop, Z.shape[1]):
        count, starts = min(Z.shape[1], stop - first), X.starts[first:]
        for k in range(len(Z)):
            theta = job.theta[k]
            for t in range(count):
                z = theta[d]
                for p in range(np.uintp(starts[t]), np.uintp(starts[t + 1])):
                    z = fma(values[p], theta[columns[p]], z)
                Z[k, t] = z
        _link(job, first, count, Z, H, notes, totals)
        for moment in range(len(out)):
            for k in range(len(Z)):
                sums, factors = out[moment, k], H[k] if moment else Z[k]
                for t in range(count):
                    factor = factors[t]
                    sums[d] += factor
                    for p in range(np.uintp(starts[t]), np.uintp(starts[t + 1])):
                        x = values[p]
                        sums[columns[p]] += factor * (x * x if moment == SECOND else x)
        for t in range(count if len(job.importance) else 0):
            z = job.leverage[0, d]
            for p in range(np.uintp(starts[t]), np.uintp(starts[t + 1])):
                z += values[p] ** 2 * job.leverage[0, columns[p]]
            job.importance[first + t] = z


def pass_nanoseconds(n_rows: int, n_entries: int, n_lines: int, is_sparse: bool) -> float:
    """Roughly, what reading these rows costs on one core."""
    return 8 * n_lines * n_rows + n_entries * (1.5 * n_lines if is_sparse else 0.3 + 0.15 * n_lines)


class Read(NamedTuple):
    """`sums` holds Σ r·a and, if measured, Σ h·a and Σ h·a², for a = [x − shift, 1].

    The residuals r (of several classes), the curvatures h and `importance` are by row.
    """

    totals: Array
    sums: Array
    residuals: Array
    curvatures: Array
    importance: Array


@dataclass(frozen=True, eq=False)
class Rows:
    """A part, ready for the kernels. A sparse X has had its shift applied."""

    X: Any
    shift: Array
    labels: Array
    weights: Array
    compiled: Strided | Compressed

    @classmethod
    def of(cls, part: Part, shift: Array) -> Self:
        X, weights = part.X, frozen(np.empty(0) if part.weights is None else part.weights)
        labels = frozen(part.y, np.int32)
        if not issparse(X):
            return cls(X, shift, labels, weights, strided(X))
        if shift.any():
            X = X - csr_array(np.ones((X.shape[0], 1))) @ csr_array(shift[None])
            X.sort_indices()
        return cls(X, np.zeros(len(shift)), labels, weights, compressed(X))

    def read(
        self, theta: Array, measure: bool, by_row: bool = False, leverage: Array | None = None
    ) -> Read:
        """One pass. With `leverage`, which needs `measure`, importance is a²·leverage."""
        (n, d), n_lines, dense = self.X.shape, len(theta), isinstance(self.compiled, Strided)
        width = d + 1 + -(d + 1) % LANES
        height = min(256 if d < 12 or not dense else 64 if d < 256 else STEP, n + -n % STEP)
        padded = np.zeros((n_lines + 1, width))
        padded[:-1, : d + 1] = theta
        if leverage is not None:
            padded[-1, : d + 1] = leverage
        by_rows = (
            np.empty((n_lines * (by_row and n_lines > 1), n)),
            np.empty((n_lines * by_row, n)),
            np.empty(0 if leverage is None else n),
        )
        job = _Job(padded[:-1], self.labels, self.weights, padded[-1:], *by_rows)

        read, second = (_dense_pass, self.shift) if dense else (_sparse_pass, d)
        n_sums = (1 + 2 * measure) * n_lines

        def work(rows: slice) -> tuple[Array, Array]:
            wide, lines = (
                aligned_zeros(n_sums + height * dense, width),
                np.zeros((2 * n_lines + 2, height)),
            )
            out, totals = wide[:n_sums].reshape(-1, n_lines, width), np.zeros(2)
            room = lines[:n_lines], lines[n_lines:-2], lines[-2:], wide[n_sums:]
            read(self.compiled, second, job, rows.start, rows.stop, room, out, totals)
            return totals, out

        def merge(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
            return a[0] + b[0], a[1].__iadd__(b[1])

        # Each block has sums of its own to clear and add, so long ones call for fewer blocks.
        thrift = min(2 + (theta.size + height * width * dense) / 2e4, 20)
        cost = pass_nanoseconds(n, self.X.size, n_lines, not dense) / n / thrift
        totals, sums = summarise_rows(work, n, cost, merge)
        return Read(totals, sums[:, :, : d + 1], *by_rows)
