"""Products of X − mean with any number of axes, on threads and with no copy of X.

Each reads a matrix A by blocks of rows. Where X is wide, that is mostly its transpose.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.decomposition.axes import passes

TILE_ELEMENTS = 2**16
FEWEST_NANOSECONDS = 3e5  # of work that is shared among threads
FEW_PRODUCTS = 4e6  # which are not worth threads


def _is_small(X: Array, n_vectors: int) -> bool:
    return X.size < passes.LEAST_CELLS and X.size * n_vectors < FEW_PRODUCTS


class _Shifted(NamedTuple):
    """A = X − shift. The shift is a broadcast matrix, so that it turns with X."""

    X: Array
    shift: Array | None

    @classmethod
    def of(cls, X: Array, mean: Array | None, *, turn: bool = False) -> Self:
        shift = None if mean is None else np.broadcast_to(mean, X.shape)
        return cls(X.T, None if shift is None else shift.T) if turn else cls(X, shift)

    def rows(self, rows: slice) -> tuple[Array, Array | None]:
        return self.X[rows], None if self.shift is None else self.shift[rows]

    def tiles(self, rows: slice, k: int) -> Iterator[tuple[slice, Array]]:
        """For BLAS: parts that fit in cache, but are long enough to repay reading k vectors."""
        step = max(TILE_ELEMENTS // self.X.shape[1], min(8 * k, 512), 8)
        for start in range(rows.start, rows.stop, step):
            X, shift = self.rows(part := slice(start, min(start + step, rows.stop)))
            yield part, np.asarray(X, np.float64) if shift is None else X - shift


def _nanoseconds(A: Array, k: int) -> float:
    return A.shape[1] * (0.1 + 0.04 * max(k, passes.WIDTH))


def _sum_blocks(work: Callable[[slice], Array], A: Array, k: int) -> Array:
    """Each block has sums of its own to clear and merge, so blocks are fewer than usual."""
    cost = _nanoseconds(A, k)
    cost = min(cost, max(cost / 4, FEWEST_NANOSECONDS / len(A)))
    return summarise_rows(work, len(A), cost, np.ndarray.__iadd__)


def _there(A: _Shifted, V: Array, offsets: Array | float, out: Array) -> Array:
    """AVᵀ − offsets."""
    panels = passes.to_panels(V, offsets) if passes.suits(A.X, len(V)) else None

    @np.errstate(invalid="ignore")
    def fill(rows: slice) -> None:
        if panels is None:
            for part, tile in A.tiles(rows, len(V)):
                np.subtract(tile @ V.T, offsets, out=out[part])
        elif out.dtype == np.float64:
            passes.sweep(*A.rows(rows), panels, out[rows])
        else:
            passes.sweep(*A.rows(rows), panels, T := np.empty(out[rows].shape))
            out[rows] = T

    for_rows(fill, len(out), _nanoseconds(A.X, len(V)))
    return out


def _back(A: _Shifted, U: Array) -> Array:
    """UA."""
    k, d = len(U), A.X.shape[1]

    @np.errstate(invalid="ignore")
    def by_blas(rows: slice) -> Array:
        return reduce(iadd, (U[:, part] @ tile for part, tile in A.tiles(rows, k)))

    def in_panels(rows: slice) -> Array:
        out = passes.blank_panels(k, d)
        passes.sweep(*A.rows(rows), T=U.T[rows].astype(np.float64, "C"), out=out)
        return out

    if passes.suits(A.X, k):
        return passes.from_panels(_sum_blocks(in_panels, A.X, k), k, d)
    return _sum_blocks(by_blas, A.X, k)


def scores(
    X: Array, mean: Array | None, V: Array, dtype: DTypeLike = np.float64, *, near: bool = False
) -> Array:
    """(X − mean)Vᵀ, summed in float64. NaN and infinity pass through without a warning.

    A mean that is `near` the origin is taken off after the product, which saves shifting X.
    """
    (n, d), k = X.shape, len(V)
    mean, offsets = (None, V @ mean) if near and mean is not None else (mean, 0.0)
    if _is_small(X, k):
        with np.errstate(invalid="ignore"):
            T = (X if mean is None else X - mean) @ V.T
        return (T - offsets if near else T).astype(dtype, copy=False)
    if n < 256 and d > max(n, k):
        return (_back(_Shifted.of(X, mean, turn=True), V).T - offsets).astype(dtype, "C")
    return _there(_Shifted.of(X, mean), V, offsets, np.empty((n, k), dtype))


def loadings(X: Array, mean: Array | None, U: Array) -> Array:
    """U(X − mean)."""
    (n, d), k = X.shape, len(U)
    if _is_small(X, k):
        return U @ (X if mean is None else X - mean)
    if n < d:
        return _there(_Shifted.of(X, mean, turn=True), U, 0.0, np.empty((d, k))).T
    return _back(_Shifted.of(X, mean), U)


def there_and_back(
    X: Array, mean: Array | None, turn: bool, V: Array, offsets: Array | float, w: Array | None
) -> Array:
    """(VAᵀ − offsets) diag(w) A in one pass, where A is X − mean or, if `turn`, its transpose."""
    A, panels = _Shifted.of(X, mean, turn=turn), passes.to_panels(V, offsets)

    def work(rows: slice) -> Array:
        out = passes.blank_panels(*V.shape)
        passes.sweep(*A.rows(rows), panels, weights=None if w is None else w[rows], out=out)
        return out

    return passes.from_panels(_sum_blocks(work, A.X, 2 * max(len(V), passes.WIDTH)), *V.shape)


def times(V: Array, matrix: Array) -> Array:
    """V @ matrix, on threads that share out its longest side."""
    (k, inner), size = V.shape, matrix.shape[1]
    if k <= 2 * passes.WIDTH and passes.suits(matrix, k) and inner >= size:
        return scores(matrix.T, None, V).T
    if k * matrix.size < FEW_PRODUCTS:
        return V @ matrix
    if inner > 4 * max(k, size):
        return summarise_rows(lambda part: V[:, part] @ matrix[part], inner, 0.01 * k * size)
    out = np.empty((k, size))
    if k > size:
        for_rows(lambda part: np.matmul(V[part], matrix, out[part]), k, 0.01 * matrix.size)
    else:
        for_rows(lambda part: np.matmul(V, matrix[:, part], out[:, part]), size, 0.01 * V.size)
    return out


def inner_products(V: Array) -> Array:
    """VVᵀ. Symmetry halves the work, which up to a point saves more than threads do."""
    return V @ V.T if len(V) * V.size < 20 * FEW_PRODUCTS else times(V, V.T)


def without(V: Array, basis: Array) -> Array:
    """The rows of V, less their parts along the orthonormal rows of `basis`."""
    if len(V) * basis.size < FEW_PRODUCTS:
        return V - (V @ basis.T) @ basis
    along = times(times(V, basis.T), basis)
    return np.subtract(V, along, out=along)
