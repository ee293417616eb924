"""The symmetric matrix of a kernel on one set of points, as a solver sees it.

These are a solver's inner loop: the caller vouches that its indices are within the matrix.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows, summarise_rows
from gramian.core.jit import kernel
from gramian.kernels import sparse
from gramian.kernels.lanes import padded
from gramian.kernels.rows import RowSource
from gramian.kernels.tiles import POWER, Formula, evaluate

# Beyond this many length scales from the origin, float32 no longer tells near points apart.
ROUGH_REACH = 1e3
FEW_POINTS = 2048
WIDE = 64  # with fewer columns, computing an entry again is as fast as fetching it


class Gram(ABC):
    """A matrix K, whose entries are of type `dtype`."""

    dtype: type = np.float64

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def fill(self, rows: Array, out: Array) -> None:
        """Write K[rows][:, rows] into the `padded` matrix `out`."""

    @abstractmethod
    def times(self, rows: Array, columns: Array, weights: Array) -> Array:
        """K[rows][:, columns] @ weights."""

    @abstractmethod
    def row_source(self) -> RowSource | None:
        """What a compiled loop needs to get rows of K in float64, unless that takes much memory."""

    def rough(self, largest_error: float) -> "Gram":
        """A faster float32 version if its entries should be that near, or else the same matrix."""
        return self

    def focus(self, rows: Array, cache_bytes: float) -> "Gram":
        """The fastest version for one thread that will ask about `rows` and no others."""
        return self


@dataclass(frozen=True, eq=False)
class LazyGram(Gram):
    """Entries computed from the points whenever they are needed."""

    formula: Formula
    X: Any  # dense or CSR
    dtype: type = np.float64

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def fill(self, rows: Array, out: Array) -> None:
        evaluate(self.formula, self.X, rows, self.X[rows], dtype=self.dtype, out=out)

    def times(self, rows: Array, columns: Array, weights: Array) -> Array:
        sums = evaluate(
            self.formula, self.X, rows, self.X[columns], weights[None], None, self.dtype
        )
        return sums[0, : len(rows)]

    def row_source(self) -> RowSource | None:
        return self._row_source

    @cached_property
    def _row_source(self) -> RowSource | None:
        n, d = self.X.shape
        if d >= 2 * WIDE and n <= FEW_POINTS:
            # With many columns, the whole matrix by tiles costs less than some of it by rows.
            K = evaluate(self.formula, self.X, np.arange(n), self.X)
            return RowSource(frozen(K), True, self.formula)
        if d >= 2 * WIDE and sparse.is_thin(self.X):
            return None
        return RowSource(frozen(sparse.as_dense(self.X)), False, self.formula)

    def rough(self, largest_error: float) -> Gram:
        single, error = self._single
        return single if error <= largest_error else self

    def focus(self, rows: Array, cache_bytes: float) -> Gram:
        fits = len(rows) ** 2 * np.dtype(self.dtype).itemsize <= cache_bytes
        return _CachedGram(self, rows) if fits and sparse.breadth(self.X) >= WIDE else self

    @cached_property
    def _single(self) -> tuple["LazyGram", float]:
        """The matrix of float32 points in the kernel's own units, and the rounding of an entry."""
        shape, scale, offset, degree = self.formula
        points, reach = _narrowed(self.X, math.sqrt(abs(scale)), may_shift=shape < POWER)
        with np.errstate(over="ignore"):
            largest = np.float64(reach + abs(offset)) ** degree if shape == POWER else 1.0
        if not (reach < ROUGH_REACH**2 and largest > ROUGH_REACH**-2):
            return self, math.inf
        formula = self.formula._replace(scale=math.copysign(1.0, scale))
        return LazyGram(formula, points, np.float32), largest * float(np.finfo(np.float32).eps)


def _narrowed(X: Any, factor: float, may_shift: bool) -> tuple[Any, float]:
    """factor·(X − some origin) in float32, sparse if that pays, and its largest squared norm."""
    if not issparse(X) and (origin := sparse.thin_origin(X, may_shift)) is not None:
        X = sparse.thinned(X, origin)
    if sparse.is_thin(X):
        with np.errstate(over="ignore"):
            values = np.multiply(X.data, factor, dtype=np.float64).astype(np.float32)
        thin, squares = (
            csr_array((values, X.indices, X.indptr), X.shape),
            np.empty(X.shape[0], np.float32),
        )
        sparse.row_squares(sparse.as_compressed(thin, np.float32), squares)
        return thin, float(squares.max())
    (n, d), points = X.shape, np.empty(X.shape, np.float32)
    centre = sparse.as_dense(X[:: 1 + n // 64]).mean(0, np.float64) if may_shift else np.zeros(d)

    def convert(rows: slice) -> float:
        with np.errstate(over="ignore"):
            points[rows] = (sparse.as_dense(X[rows]) - centre) * factor
            return float(np.einsum("ij,ij->i", points[rows], points[rows]).max())

    return points, summarise_rows(convert, n, 2.0 * d, max)


@kernel()
def _gather(K: Array, sources: Array, places: Array, out: Array) -> None:
    for j in range(len(sources)):
        source, row = K[sources[j]], out[j]
        for t in range(len(places)):
            row[t] = source[np.uintp(places[t])]
        for t in range(len(places), len(row)):
            row[t] = 0


@kernel()
def _add_rows(K: Array, sources: Array, weights: Array, first: int, out: Array) -> None:
    for j in range(len(sources)):
        source, weight = K[sources[j], first:], weights[j]
        for t in range(len(out)):
            out[t] += weight * source[t]


class StoredGram(Gram):
    """Entries read from a square matrix."""

    def __init__(self, K: Array) -> None:
        self._matrix = frozen(K.T if K.flags.f_contiguous else K)

    def __len__(self) -> int:
        return len(self._matrix)

    def row_source(self) -> RowSource:
        return RowSource(self._matrix, True, Formula(POWER, 1.0))

    def _locate(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The rows of `_matrix` that hold `columns`, and the places in them of `rows`."""
        return frozen(columns, np.intp), frozen(rows, np.intp)

    def fill(self, rows: Array, out: Array) -> None:
        (sources, places), K = self._locate(rows, rows), self._matrix
        for_rows(lambda j: _gather(K, sources[j], places, out[j]), len(rows), 0.1 * len(rows))

    def times(self, rows: Array, columns: Array, weights: Array) -> Array:
        (sources, places), K = self._locate(rows, columns), self._matrix
        # Reading the rows whole is faster than picking from them.
        first, weights = int(places.min()), frozen(weights)
        sums = np.zeros(places.max() + 1 - first)
        for_rows(
            lambda t: _add_rows(K, sources, weights, first + t.start, sums[t]),
            len(sums),
            0.05 * len(sources),
        )
        return sums[places - first]


class _CachedGram(StoredGram):
    """The part of a `LazyGram` on some of its rows, each computed when it is first needed."""

    def __init__(self, lazy: LazyGram, rows: Array) -> None:
        self._lazy, self._rows, self._filled, self.dtype = lazy, rows, 0, lazy.dtype
        self._place, self._source = np.zeros(len(lazy), np.intp), np.full(len(lazy), -1)
        self._place[rows] = np.arange(len(rows))
        self._room = padded(len(rows), len(rows), lazy.dtype)  # untouched rows take no memory
        self._matrix = frozen(self._room, lazy.dtype)

    def __len__(self) -> int:
        return len(self._lazy)

    def row_source(self) -> Any:
        return self._lazy.row_source()

    def _locate(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        if len(new := np.unique(columns[self._source[columns] < 0])):
            lazy, start = self._lazy, self._filled
            self._filled += len(new)
            self._source[new] = np.arange(start, self._filled)
            out = self._room[start : self._filled]
            evaluate(lazy.formula, lazy.X, self._rows, lazy.X[new], dtype=lazy.dtype, out=out)
        return super()._locate(self._place[rows], self._source[columns])
