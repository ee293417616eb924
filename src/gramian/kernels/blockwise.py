"""Kernel matrices a piece at a time: by halves, or in tiles where no one formula is compiled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.cholesky import runs
from gramian.core.simd import LANES
from gramian.core.threads import parallel_map
from gramian.kernels.gram import WIDE, Gram, StoredGram
from gramian.kernels.lanes import padded
from gramian.kernels.rows import RowSource
from gramian.kernels.tiles import LIFT_REACH, MATERN, POWER, Formula, matrix, transform

if TYPE_CHECKING:
    from gramian.kernels.base import Kernel

TILE_ROWS, TILE_COLUMNS = 128, 1024


def tiles_of(rows: slice, stop: int, start: int = 0) -> Iterator[tuple[slice, slice]]:
    """Cover these rows, in the columns from `start` to `stop`."""
    height = TILE_ROWS * max(1, TILE_COLUMNS // max(1, stop - start))
    for part in runs(rows.start, rows.stop, height):
        for columns in runs(start, stop, TILE_COLUMNS):
            yield part, columns


def symmetric_matrix(formula: Formula, X: Any) -> Array:
    """K on the rows of X. With many columns, it is made from half of the rows' inner products."""
    (n, d), distance = X.shape, formula.shape < POWER
    if issparse(X) or d < WIDE or not n or formula.shape == MATERN:
        return matrix(formula, X, X)
    with np.errstate(all="ignore"):
        Z = X - (X[:: 1 + n // 8].mean(0, np.float64) if distance else np.zeros(d))
        squares, K = np.vecdot(Z, Z), padded(n, n, np.float64)
        if distance and not -formula.scale * squares.max() <= LIFT_REACH:
            return matrix(formula, X, X)

    @np.errstate(all="ignore")
    def fill(rows: slice) -> None:
        panel = Z[rows] @ Z[rows.start :].T
        if distance:
            panel = np.maximum(squares[rows, None] + squares[rows.start :] - 2 * panel, 0)
            np.fill_diagonal(panel, 0)
        K[rows, rows.start : n], K[rows.stop :, rows] = panel, panel[:, len(panel) :].T

    def finish(rows: slice) -> None:
        K[rows, n:] = 0
        transform(formula, K[rows].ravel(), K[rows].size, LANES)

    for work in (fill, finish):
        parallel_map(work, runs(0, n, TILE_ROWS))
    return K[:, :n]


@dataclass(frozen=True, eq=False)
class BlockGram(Gram):
    """Entries from any `Kernel`, computed whenever they are needed."""

    kernel: "Kernel"
    X: Any

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def fill(self, rows: Array, out: Array) -> None:
        points = self.X[rows]
        out[:, : len(rows)], out[:, len(rows) :] = self.kernel(points, points), 0

    def times(self, rows: Array, columns: Array, weights: Array) -> Array:
        return self.kernel.times(self.X[rows], self.X[columns], weights)

    def row_source(self) -> RowSource:
        return StoredGram(self.kernel(self.X, self.X)).row_source()
