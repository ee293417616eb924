"""The residual and its gradient in twice the working precision.

Near the solution Xᵀr is a sum of large terms that cancel. Carrying each rounding error along is
what lets refinement reach the exact solution of the data as stored.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.gram import NONE
from gramian.core.jit import kernel
from gramian.core.parts import Part, Parts
from gramian.core.simd import (
    LANES,
    PANEL,
    fma,
    gather,
    lane_sum,
    load,
    prefetch,
    product_error,
    splat,
    store,
    widen,
)
from gramian.core.sparse import Compressed, compressed
from gramian.core.tiles import Strided, aligned_zeros, strided

Sums = tuple[Array, Array, Array]  # the high and low parts of [X, 1]ᵀWr, and rᵀWr


class Gradient(NamedTuple):
    """For each target, with W the weights and r = y − Xw − b: XᵀWr, 1ᵀWr and rᵀWr."""

    columns: Array
    ones: Array
    rss: Array


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded a + b, and what the rounding lost."""
    total = a + b
    b_taken = total - a
    return total, (a - (total - b_taken)) + (b - b_taken)


_two_sum = kernel(inline="always")(two_sum)


@kernel(inline="always")
def add_product(high: Any, low: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """(high + low) + a·b, again as high + low."""
    product = a * b
    high, lost = _two_sum(high, product)
    return high, low + (lost + product_error(a, b, product))


@kernel()
def _pack(X: Strided, start: int, count: int, tile: Array) -> None:
    """tile[j, i] = X[start + i, j]."""
    for j in range(X.n_columns):
        first = start * X.row_step + j * X.column_step
        if count < PANEL:
            for i in range(count):
                tile[j, i] = X.values[np.uintp(first + i * X.row_step)]
        elif X.row_step == 1:
            store(tile, j * PANEL, widen(load(X.values, first, PANEL)))
        else:
            for i in range(0, PANEL, LANES):
                x = gather(X.values, first + i * X.row_step, X.row_step, LANES)
                store(tile, j * PANEL + i, widen(x))


@kernel()
def _accumulate(
    X: Strided,
    Y: Strided,
    weights: Array,
    coef: Array,
    fine: Array,
    rows: tuple[int, int],
    tiles: tuple[Array, Array, Array],
    sums: Array,
    rss: Array,
) -> None:
    """sums[target, column] += [X, 1]ᵀWr as (high, low), with one row in each lane."""
    x, y, r = tiles
    d, stride = X.n_columns, PANEL if X.column_step == 1 else X.column_step
    for start in range(rows[0], rows[1], PANEL):
        count = min(PANEL, rows[1] - start)
        _pack(X, start, count, x)
        _pack(Y, start, count, y)
        for i in range(PANEL):
            r[2, i] = 0.0 if i >= count else weights[start + i] if weights.size else 1.0
        weight = load(r, 2 * PANEL, PANEL)
        for t in range(len(coef)):
            high, low = load(y, t * PANEL, PANEL), splat(-fine[t, -1], PANEL)
            for j in range(fine.shape[1] - 1):
                low = fma(load(x, j * PANEL, PANEL), -fine[t, j], low)
            for j in range(d + 1):
                high, low = add_product(high, low, load(x, j * PANEL, PANEL), -coef[t, j])
            high, low = _two_sum(high, low)
            weighted = high * weight
            rss[t] += lane_sum(weighted * high)
            store(r, 0, weighted)
            store(r, PANEL, fma(low, weight, product_error(high, weight, weighted)))
            for j in range(d + 1):
                at = (t * (d + 1) + j) * 2 * LANES
                g_high, g_low = load(sums, at, LANES), load(sums, at + LANES, LANES)
                for i in range(0, PANEL, LANES):
                    prefetch(X.values, (start + PANEL) * X.row_step + j * stride + i)
                    column = load(x, j * PANEL + i, LANES)
                    g_high, g_low = add_product(g_high, g_low, column, load(r, i, LANES))
                    g_low = fma(column, load(r, PANEL + i, LANES), g_low)
                store(sums, at, g_high)
                store(sums, at + LANES, g_low)
    for t in range(len(coef)):
        for j in range(d + 1):
            for i in range(1, LANES):
                sums[t, j, 0, 0], lost = _two_sum(sums[t, j, 0, 0], sums[t, j, 0, i])
                sums[t, j, 1, 0] += lost + sums[t, j, 1, i]


@kernel()
def _accumulate_sparse(
    X: Compressed,
    y: Array,
    weights: Array,
    coef: Array,
    fine: Array,
    rows: tuple[int, int],
    sums: Array,
) -> float:
    """sums[column] += [X, 1]ᵀWr as (high, low) for one target. Returns rᵀWr."""
    d, rss = len(coef) - 1, 0.0
    for i in range(rows[0], rows[1]):
        entries = range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1]))
        high, low = add_product(y[i], -fine[-1], 1.0, -coef[d])
        if len(fine) > 1:
            for p in entries:
                low -= X.values[p] * fine[X.indices[p]]
        for p in entries:
            high, low = add_product(high, low, X.values[p], -coef[X.indices[p]])
        high, low = _two_sum(high, low)
        weight = weights[i] if weights.size else 1.0
        rss += weight * high * high
        high, low = add_product(0.0, low * weight, high, weight)
        sums[d, 0], sums[d, 1] = add_product(sums[d, 0], sums[d, 1] + low, 1.0, high)
        for p in entries:
            j, x = X.indices[p], X.values[p]
            sums[j, 0], sums[j, 1] = add_product(sums[j, 0], fma(x, low, sums[j, 1]), x, high)
    return rss


def merge_sums(a: Sums, b: Sums) -> Sums:
    high, lost = two_sum(a[0], b[0])
    return high, a[1] + b[1] + lost, a[2] + b[2]


def _dense_pass(X: Array, Y: Array, weights: Array, theta: Array, fine: Array) -> Sums:
    (n, d), targets = X.shape, len(theta)
    operands = strided(X), strided(Y), weights, theta, fine

    def work(rows: slice) -> Sums:
        scratch = aligned_zeros(d + targets + 4, PANEL)
        scratch[d] = 1.0
        tiles = scratch[: d + 1], scratch[d + 1 : -3], scratch[-3:]
        sums, rss = aligned_zeros(targets, d + 1, 2, LANES), np.zeros(targets)
        _accumulate(*operands, (rows.start, rows.stop), tiles, sums, rss)
        return sums[:, :, 0, 0], sums[:, :, 1, 0], rss

    return summarise_rows(work, n, 0.15 * (d + 2) * (1 + targets), merge_sums)


def _sparse_pass(X: Any, Y: Array, weights: Array, theta: Array, fine: Array) -> Sums:
    entries, targets = compressed(X), frozen(Y.T)

    def work(rows: slice) -> Sums:
        sums, span = np.zeros((*theta.shape, 2)), (rows.start, rows.stop)
        rss = [
            _accumulate_sparse(entries, targets[t], weights, theta[t], fine[t], span, sums[t])
            for t in range(len(theta))
        ]
        return sums[..., 0], sums[..., 1], np.array(rss)

    return summarise_rows(work, len(Y), len(theta) * (5 + 3 * X.nnz / len(Y)), merge_sums)


def residual_sums(part: Part, theta: Array, fine: Array) -> Sums:
    return (_sparse_pass if issparse(part.X) else _dense_pass)(
        part.X,
        part.y.reshape(len(part.y), len(theta)).astype(np.float64, copy=False),
        NONE if part.weights is None else frozen(part.weights),
        frozen(theta),
        frozen(fine.reshape(len(theta), -1)),
    )


def gradient(rows: Parts, coef: Array, intercept: Array, fine: Array) -> Gradient:
    """The gradient at (`coef`, `intercept`) + `fine`, a sum that is not rounded.

    With one number for each target, `fine` adds to the intercept alone.
    """
    theta = np.concatenate([coef, intercept[:, None]], axis=1)
    high, low, rss = rows.summarise(partial(residual_sums, theta=theta, fine=fine), merge_sums)
    total = high + low
    return Gradient(total[:, :-1], total[:, -1], rss)
