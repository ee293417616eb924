"""The matrix of a kernel that is more than one compiled formula, a cache-sized tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gramian.core.arrays import Array
from gramian.core.cholesky import runs
from gramian.kernels.gram import Gram, StoredGram
from gramian.kernels.rows import RowSource

if TYPE_CHECKING:
    from gramian.kernels.base import Kernel

TILE_ROWS, TILE_COLUMNS = 128, 1024


def tiles_of(rows: slice, stop: int, start: int = 0) -> Iterator[tuple[slice, slice]]:
    """Cover these rows, in the columns from `start` to `stop`."""
    height = TILE_ROWS * max(1, TILE_COLUMNS // max(1, stop - start))
    for part in runs(rows.start, rows.stop, height):
        for columns in runs(start, stop, TILE_COLUMNS):
            yield part, columns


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
