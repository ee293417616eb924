"""The Hessian of the loss on chosen coefficients, from all rows or from the ones that matter."""

from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.core.gram import gram
from gramian.core.jit import kernel
from gramian.core.moments import r_factor
from gramian.core.sparse import sparse_gram
from gramian.regression.logistic.rows import Read, Rows

CHUNK_ROWS = 512


class Request(NamedTuple):
    """Which Hessian a pass should gather.

    Attributes:
        entries: A mask, shaped as θ, of the coefficients. With one line for several classes, it
            asks for the mean of the classes' own blocks.
        share: About what share of the rows to sample.
        leverage: For each column, 1 / Σ h·a², over the number of columns. Without it, all rows
            are used.
    """

    entries: Array
    share: float = 1.0
    leverage: Array | None = None


@kernel()
def _sample(importance: Array, h: Array, count: float, rows: Array, chances: Array) -> int:
    """Choose about `count` rows, evenly spaced in importance·h, and note the chance of each."""
    total, position, n_chosen = 0.0, 0.5, 0
    for i in range(len(h)):
        total += min(importance[i] * h[i] * count, 1.0)
    factor = count * count / total
    for i in range(len(h) if total > 0 else 0):
        chance = min(importance[i] * h[i] * factor, 1.0)
        position += chance
        if position >= 1:
            rows[n_chosen], chances[n_chosen] = i, chance
            position, n_chosen = position - 1, n_chosen + 1
    return n_chosen


def _symmetric(lower: Array) -> Array:
    order = np.arange(len(lower))
    return np.where(order[:, None] >= order, lower, lower.T)


def _with_ones(X: Any, shift: Array) -> Array:
    """[X − shift, 1]ᵀ, dense."""
    A = np.ones((X.shape[1] + 1, X.shape[0]))
    np.subtract((X.toarray() if sparse.issparse(X) else X).T, shift[:, None], A[:-1])
    return A


def _weighted_probabilities(residuals: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    weights = weights if len(weights) else np.ones(len(labels))
    return weights, residuals + weights * (labels == np.arange(len(residuals))[:, None])


def _one_block(X: Any, shift: Array, h: Array, intercept: bool) -> Array:
    """Σ h·aaᵀ."""
    d = X.shape[1]
    lower = np.zeros((d + 1, d + 1))
    if d and sparse.issparse(X):
        X.sort_indices()
        lower[:d, :d], lower[d, :d] = sparse_gram(X, h), X.T @ h
    elif d:
        lower[:, :d] = gram(X, shift=shift, weights=h)
    lower[d, d] = h.sum()
    return _symmetric(lower[: d + intercept, : d + intercept])


def _all_blocks(X: Any, shift: Array, p: Array, h: Array, entries: Array) -> Array:
    """Σ hₖ·aaᵀ within a class, and −Σ pₖpₗ·aaᵀ between two."""
    n, (lines, columns) = X.shape[0], np.nonzero(entries)
    edges = np.searchsorted(lines, np.arange(len(entries) + 1))
    blocks = [slice(a, b) for a, b in pairwise(edges)]
    if sparse.issparse(X) and X.nnz < 0.1 * n * X.shape[1]:
        A = sparse.hstack([X, np.ones((n, 1))], format="csr")[:, columns]
        A.sort_indices()
        B = A.copy()
        B.data *= p[lines[A.indices], np.repeat(np.arange(n), np.diff(A.indptr))]
        H = -sparse_gram(B)
        for k, block in enumerate(blocks):
            H[block, block] = sparse_gram(A[:, block], h[k])
        return _symmetric(H)

    def chunk(rows: slice) -> Array:
        B, own = _with_ones(X[rows], shift)[columns], []
        for k, block in enumerate(blocks):
            own.append((B[block] * h[k, rows]) @ B[block].T)
            B[block] *= p[k, rows]
        H = B @ B.T
        for block, square in zip(blocks, own, strict=True):
            H[block, block] = -square
        return H

    def work(rows: slice) -> Array:
        starts = range(rows.start, rows.stop, CHUNK_ROWS)
        squares = (chunk(slice(a, min(a + CHUNK_ROWS, rows.stop))) for a in starts)
        return reduce(np.ndarray.__iadd__, squares)

    size = len(lines)
    return -summarise_rows(work, n, (0.03 * size + 3) * size / min(2 + size**2 / 2e4, 20))


def hessian(rows: Rows, read: Read, request: Request) -> Array:
    """The Hessian on the requested entries, in the order of their lines."""
    X, labels, entries = rows.X, rows.labels, request.entries
    h, r, weights = read.curvatures, read.residuals, rows.weights
    mean_h, chance = h[0] if len(h) == 1 else h.mean(axis=0), np.ones(1)
    if request.leverage is not None:
        kept, chance = np.empty(len(labels), np.intp), np.empty(len(labels))
        count = _sample(
            read.importance, mean_h, max(request.share * len(labels), 1.0), kept, chance
        )
        if not count:
            return np.zeros((entries.sum(),) * 2)
        kept, chance = kept[:count], chance[:count]
        X, labels, h, r = X[kept], labels[kept], h[:, kept], r[:, kept]
        mean_h = mean_h[kept] / chance
        weights = weights[kept] if len(weights) else weights
    shift = rows.shift
    if not entries[:, :-1].all():
        used = np.flatnonzero(entries[:, :-1].any(axis=0))
        X, shift, entries = X[:, used], shift[used], entries[:, np.append(used, -1)]
    if len(entries) == 1:
        return _one_block(X, shift, mean_h, bool(entries[0, -1]))
    weights, p = _weighted_probabilities(r, labels, weights)
    p /= np.sqrt(np.where(weights > 0, weights, 1) * chance)
    return _all_blocks(X, shift, p, h / chance, entries)


def hessian_root(theta: Array, entries: Array, rows: Rows) -> Array:
    """A triangular R whose RᵀR is the Hessian on `entries`, found without squaring the rows."""
    read, (lines, columns) = rows.read(theta, False, by_row=True), np.nonzero(entries)
    if len(theta) > 1:
        weights, weighted = _weighted_probabilities(read.residuals, rows.labels, rows.weights)
        p = np.maximum(weighted, 0) / np.where(weights > 0, weights, 1)
    R, used = np.empty((0, len(lines))), np.unique(np.append(columns, len(rows.shift)))
    for start in range(0, len(rows.labels), CHUNK_ROWS + 4 * len(lines)):
        part = slice(start, start + CHUNK_ROWS + 4 * len(lines))
        A = _with_ones(rows.X[part][:, used[:-1]], rows.shift[used[:-1]])[
            used.searchsorted(columns)
        ]
        for k in range(len(theta)):
            if len(theta) > 1:
                factor = np.sqrt(weights[part] * p[k, part]) * (
                    (lines == k)[:, None] - p[lines, part]
                )
            else:
                factor = np.sqrt(read.curvatures[0, part])
            R = r_factor(np.vstack([R, (A * factor).T]))
    return R
