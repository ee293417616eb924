"""The Hessian of the loss on chosen coefficients, from all rows or from the ones that matter."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.core.gram import gram
from gramian.core.jit import kernel
from gramian.core.sparse import sparse_gram
from gramian.regression.logistic.rows import Read, Rows

CHUNK_ROWS = 512
LONGEST_PRODUCT = 2e9  # operations in one call of BLAS, which has one thread and cannot hear Ctrl-C


@dataclass(frozen=True, eq=False)
class Request:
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
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


def _one_block(X: Any, shift: Array, h: Array, intercept: bool) -> Array:
    """Σ h·aaᵀ."""
    d = X.shape[1]
    lower = np.zeros((d + 1, d + 1))
    if d and sparse.issparse(X):
        X.sort_indices()
        lower[:d, :d], lower[d, :d] = sparse_gram(X, h), X.T @ h
    elif len(h) < 100 * d and len(h) * d * d < LONGEST_PRODUCT:  # a copy costs less than packing
        A = np.ones((len(h), d + intercept))
        np.subtract(X, shift, out=A[:, :d])
        A *= np.sqrt(h)[:, None]
        return A.T @ A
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
        A = np.ones((X.shape[1] + 1, rows.stop - rows.start))
        np.subtract(
            (X[rows].toarray() if sparse.issparse(X) else X[rows]).T, shift[:, None], A[:-1]
        )
        B, own = A[columns], []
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
        X, labels, h, r, mean_h = X[kept], labels[kept], h[:, kept], r[:, kept], mean_h[kept]
        weights = weights[kept] if len(weights) else weights
    used = np.append(entries[:, :-1].any(axis=0), True)
    if not used.all():
        X = X[:, np.flatnonzero(used[:-1])]
    shift = rows.shift[used[:-1]]
    if len(entries) == 1:
        return _one_block(X, shift, mean_h / chance, bool(entries[0, -1]))
    weights = weights if len(weights) else np.ones(len(labels))
    p = r + weights * (labels == np.arange(len(r))[:, None])
    p /= np.sqrt(np.where(weights > 0, weights, 1) * chance)
    return _all_blocks(X, shift, p, h / chance, entries[:, used])
