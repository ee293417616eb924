"""A sparse table as the solvers see it: centred inside each product, and never filled in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import fma, load, splat, store
from gramian.core.sparse import Compressed, compressed, shift_filled
from gramian.decomposition.axes.centred import Centred

WIDTH = 8  # vectors that are multiplied at once


@kernel()
def _multiply(X: Compressed, B: Array, start: int, stop: int, out: Array) -> None:
    width = B.shape[1]
    for i in range(start, stop):
        for first in range(0, width, WIDTH):
            total = splat(0.0, WIDTH)
            for p in range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1])):
                total = fma(load(B, X.indices[p] * width + first, WIDTH), X.values[p], total)
            store(out, i * width + first, total)


def sparse_scores(X: Any, shift: Array | None, V: Array) -> Array:
    """(X − shift)Vᵀ for a CSR matrix, given a shift that is no larger than the spread."""
    (n, d), k, rows = X.shape, len(V), compressed(X)
    B = np.zeros((d, k + -k % WIDTH))
    B[:, :k] = V.T
    out, B = np.empty((n, B.shape[1])), frozen(B)
    cost = 0.05 * B.shape[1] * (4 + X.nnz / n)
    for_rows(lambda block: _multiply(rows, B, block.start, block.stop, out), n, cost)
    if shift is not None and shift.any():
        out -= shift @ B
    return out[:, :k]


def column_squares(X: Any, mean: Array, weights: Array | None) -> Array:
    """Each column's weighted sum of squares about its mean, which `mean` is but for rounding."""
    (n, d), S = X.shape, shift_filled(X, mean, weights)[0]
    terms = S.data if weights is None else S.data * np.repeat(weights, np.diff(S.indptr))
    squares = np.bincount(S.indices, terms * S.data, d)
    if mean.any():
        squares -= np.bincount(S.indices, terms, d) ** 2 / (n if weights is None else weights.sum())
    return np.maximum(squares, 0)


@dataclass(frozen=True, eq=False)
class SparseCentred(Centred):
    """`Centred` for a CSR matrix."""

    @cached_property
    def _shifted(self) -> Any:
        """X less part of its mean. `_recentre` removes the rest, which is too small to cancel."""
        return shift_filled(self.X, self.mean, self.weights)[0] if self.mean.any() else self.X

    @cached_property
    def _transposed(self) -> Any:
        return self._shifted.T.tocsr()

    def _project(self, V: Array) -> Array:
        return sparse_scores(self._shifted, None, V)

    def _back_project(self, U: Array) -> Array:
        return sparse_scores(self._transposed, None, U).T

    def gram_times(self, V: Array) -> Array:
        return self.scores(self.loadings(V)) if self.is_wide else self.loadings(self.scores(V))

    def passes_worth_a_gram(self, count: int) -> float:
        size, cells = min(self.X.shape), self.X.nnz + 4 * sum(self.X.shape)
        return np.inf if size**2 > 4 * cells else self.X.nnz / max(self.X.shape) / 4
