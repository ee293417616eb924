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

WIDTH = 4  # vectors that are multiplied at once


@kernel()
def _multiply(X: Compressed, B: Array, start: int, stop: int, out: Array) -> None:
    width = B.shape[1]
    for i in range(start, stop):
        for first in range(0, width, WIDTH):
            total = splat(0.0, WIDTH)
            for p in range(np.uintp(X.starts[i]), np.uintp(X.starts[i + 1])):
                total = fma(load(B, X.indices[p] * width + first, WIDTH), X.values[p], total)
            store(out, i * width + first, total)


def _times(X: Compressed, V: Array) -> Array:
    """XVᵀ."""
    n, (k, d) = len(X.starts) - 1, V.shape
    B = V.T
    if k % WIDTH:
        B = np.zeros((d, k + -k % WIDTH))
        B[:, :k] = V.T
    out, B = np.empty((n, B.shape[1])), frozen(B)
    cost = 0.02 * B.shape[1] * (4 + len(X.values) / n)
    for_rows(lambda block: _multiply(X, B, block.start, block.stop, out), n, cost)
    return out[:, :k]


def sparse_scores(X: Any, mean: Array | None, V: Array) -> Array:
    """(X − mean)Vᵀ for a CSR matrix."""
    if mean is None:
        return _times(compressed(X), V)
    S, rest = shift_filled(X, mean)
    return _times(compressed(S), V) - V @ rest


def _shifted(X: Any, mean: Array, weights: Array | None) -> Any:
    """X less part of its mean. The rest is too small to cancel anything."""
    return shift_filled(X, mean, weights)[0] if mean.any() else X.astype(np.float64, copy=False)


def column_squares(X: Any, mean: Array, weights: Array | None) -> Array:
    """Each column's weighted sum of squares about its mean, which `mean` is but for rounding."""
    (n, d), S = X.shape, _shifted(X, mean, weights)
    terms = S.data if weights is None else S.data * np.repeat(weights, np.diff(S.indptr))
    sums = np.bincount(S.indices, terms, d) if mean.any() else 0
    drift = sums**2 / (n if weights is None else weights.sum())
    return np.maximum(np.bincount(S.indices, terms * S.data, d) - drift, 0)


@dataclass(frozen=True, eq=False)
class SparseCentred(Centred):
    """`Centred` for a CSR matrix."""

    @cached_property
    def _rows_and_columns(self) -> tuple[Compressed, Compressed]:
        S = _shifted(self.X, self.mean, self.weights)
        return compressed(S), compressed(S.tocsc())

    def _project(self, V: Array) -> Array:
        return _times(self._rows_and_columns[0], V)

    def _back_project(self, U: Array) -> Array:
        return _times(self._rows_and_columns[1], U).T

    def block_width(self, count: int) -> int:
        """Sparse products are cheap, and narrow blocks need the fewest of them."""
        return WIDTH * (1 + count // 40)

    @property
    def passes_are_left(self) -> bool:
        return self.is_wide

    def gram_times(self, V: Array) -> Array:
        return self.scores(self.loadings(V)) if self.is_wide else self.loadings(self.scores(V))

    def passes_worth_a_gram(self, count: int) -> float:
        if self.has_gram:
            return 0
        size, cells = min(self.X.shape), self.X.nnz + 4 * sum(self.X.shape)
        return np.inf if size**2 > 4 * cells else self.X.nnz / max(self.X.shape) / 4
