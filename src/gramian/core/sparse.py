"""Sparse matrices: centring without filling them in, and their Gram product."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import LONGEST_NANOSECONDS
from gramian.core.jit import kernel
from gramian.core.threads import parallel_map


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix, in the one type that kernels are compiled for."""

    values: Array
    indices: Array
    starts: Array


def compressed(X: Any) -> Compressed:
    indices = frozen(X.indices, np.int32).view(np.uint32)
    return Compressed(frozen(X.data), indices, frozen(X.indptr, np.int64))


def shift_filled(X: Any, shift: Array, weights: Array | None = None) -> tuple[Any, Array]:
    """S and rest with X − shift = S − rest, where the float64 CSR matrix S is about as sparse as X.

    Only a column that is more than half filled can have a mean larger than its spread. Those are
    shifted outright, and the rest of the shift can then be applied to sums without cancellation.
    """
    (n, d), X = X.shape, sparse.csr_array(X, dtype=np.float64)
    entry_weights = None if weights is None else np.repeat(weights, np.diff(X.indptr))
    fill = np.bincount(X.indices, entry_weights, d) / (n if weights is None else weights.sum())
    filled = (fill > 0.5) & (shift != 0)
    if k := int(filled.sum()):
        columns = np.flatnonzero(filled)
        entries = np.tile(shift[columns], n), np.tile(columns, n), np.arange(n + 1) * k
        X = X - sparse.csr_array(entries, shape=X.shape)
    return X, np.where(filled, 0.0, shift)


@kernel()
def _add_products(
    X: Compressed, weights: Array, start: int, stop: int, first: int, last: int, out: Array
) -> None:
    for i in range(start, stop):
        for p in range(X.starts[i], X.starts[i + 1]):
            if first <= X.indices[p] < last:
                a, value = X.indices[p], weights[i] * X.values[np.uintp(p)]
                for q in range(np.uintp(X.starts[i]), np.uintp(p + 1)):
                    out[a, X.indices[q]] += value * X.values[q]


def sparse_gram(X: Any, weights: Array | None = None) -> Array:
    """The lower triangle of Xᵀ diag(weights) X, for a CSR matrix with sorted, distinct indices."""
    n, d = X.shape
    rows, out = compressed(X), np.zeros((d, d))
    weights = frozen(np.ones(n) if weights is None else weights)
    nanoseconds = np.cumsum(np.diff(X.indptr).astype(float) ** 2)
    # Threads own bands of the result, which have equal areas and so about equal work.
    n_bands = 1 if nanoseconds[-1] < 3e5 else 2 if X.nnz < 32 * n else 8
    edges = np.rint(d * np.sqrt(np.linspace(0, 1, n_bands + 1))).astype(int)

    def add(start: int, stop: int) -> None:
        parallel_map(
            lambda b: _add_products(rows, weights, start, stop, edges[b], edges[b + 1], out),
            range(n_bands),
        )

    cuts = np.searchsorted(nanoseconds, np.arange(0, nanoseconds[-1], 4 * LONGEST_NANOSECONDS))
    for start, stop in zip(cuts, [*cuts[1:], n], strict=False):
        add(start, stop)
    return out
