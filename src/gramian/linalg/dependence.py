"""The one rank decision, and the linear relations among columns that follow from it."""

import math
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.linalg import lapack
from gramian.linalg.inputs import as_matrix, precision, require_noise
from gramian.linalg.scaling import alike, geometric_rows, largest, lengths, rounding_level, unit_of
from gramian.linalg.triangular import conditioned_gram, exceeds, gram_solve, inverse, substitute

_GRAM_PAYS = 32  # from this many rows and columns
_RANK = attrgetter("rank")
_ALIKE = 256  # units within this factor of each other hide no rank


class Dependence:
    """The rank of B = A / rows / columns, whose singular values up to `cut` are rounding error.

    The columns of B have lengths near 1, and `level` is its relative error. Errors of known
    absolute size come as `noise` instead, and the columns then keep their units.
    """

    _proven = False  # by the Gram matrix
    _factors: tuple[Array, Array] | None = None  # with `rank` columns and rows, whose product is B

    def __init__(self, A: Array, rows: Array, level: float, noise: float | None = None) -> None:
        self.rows, self.level = rows, level
        self.B = A / rows[:, None]
        self.columns = unit_of(lengths(self.B)) if noise is None else np.ones(A.shape[1])
        self.B /= self.columns
        self.size = float(lengths(self.B.ravel("K")))
        self.cut = max(noise or 0.0, level * self.size)
        if min(A.shape) >= _GRAM_PAYS and 1e-100 < self.size < 1e100 and (rank := self._by_gram()):
            self.rank, self._proven = rank, True
        else:
            self.rank = int(np.count_nonzero(self.s > self.cut))

    def _by_gram(self) -> int | None:
        """The rank, if the Gram matrix proves it. That costs a fraction of the SVD.

        Columns that are clearly independent bound it from below, and from above if they fit the
        others to within the cut.
        """
        wide = len(self.B) < self.B.shape[1]
        tall = self.B.conj().T if wide else self.B
        gram, floor = tall.conj().T @ tall, self.cut**2 + len(tall) * EPS * self.size**2
        if exceeds(gram, floor):
            return len(gram)
        with lapack.one_thread(gram.size):
            R, order, rank, _ = lapack.routine("pstrf", gram)(gram, tol=floor)
        kept, rest = order[:rank] - 1, order[rank:] - 1
        if not (len(rest) and exceeds(gram[kept][:, kept], floor)):
            return None
        basis, root = tall.take(kept, 1), np.asfortranarray(R[:rank, :rank])
        weights = substitute(root, R[:rank, rank:])
        weights += gram_solve(root, basis.conj().T @ (tall[:, rest] - basis @ weights))
        if not lengths((tall[:, rest] - basis @ weights).ravel("K")) <= self.cut / 2:
            return None
        W = np.hstack([np.eye(rank), weights])[:, order.argsort()]
        self._factors = (W.conj().T, basis.conj().T) if wide else (basis, W)
        return int(rank)

    def tilts_by(self, angle: float) -> bool:
        """Whether `tilt` is at least this. A Gram matrix that proves the rank also bounds it."""
        if self._proven and angle * math.sqrt(EPS) * self.size > self.cut:
            return False
        return self.tilt >= angle

    @cached_property
    def s(self) -> Array:
        return lapack.singular_values(self.B)

    @classmethod
    def of_matrix(cls, A: Array, precision: float, noise: float | None = None) -> "Dependence":
        """Free of the units of rows and columns, unless `noise` fixes a unit for all entries."""
        level = rounding_level(max(A.shape), precision)
        if noise is not None:
            return cls(A, np.ones(len(A)), level, require_noise(noise) * math.sqrt(A.size))
        first = found = cls(A, unit_of(largest(A, axis=1)), level)
        if found.rank == min(A.shape):
            return found
        # A singular value that clears the cut in any units is real, so the larger rank is right.
        unlike_rows = not alike(first.rows, _ALIKE)
        unlike = unlike_rows or not alike(first.columns, _ALIKE)
        if np.count_nonzero(np.abs(first.B) < math.sqrt(EPS) if unlike else A == 0):
            found = max(found, cls(A, geometric_rows(A), level), key=_RANK)
        if unlike_rows and found.rank < min(A.shape):
            found = max(found, cls.of_vectors(A, precision), key=_RANK)
        return found

    @classmethod
    def of_vectors(cls, A: Array, precision: float) -> "Dependence":
        """By the angles between the columns, whatever their lengths."""
        return cls(A, np.ones(len(A)), rounding_level(max(A.shape), precision))

    def transposed(self) -> "Dependence":
        """The same decision for Aᴴ."""
        other = object.__new__(Dependence)
        other.rows, other.columns, other.B = self.columns, self.rows, self.B.conj().T
        for name in ("level", "size", "cut", "rank", "_proven"):
            setattr(other, name, getattr(self, name))
        if self._factors:
            other._factors = self._factors[1].conj().T, self._factors[0].conj().T
        return other

    @property
    def condition(self) -> float:
        return float(self.s[0] / self.s[self.rank - 1]) if self.rank else 1.0

    @property
    def tilt(self) -> float:
        """The angle by which errors within the cut can turn the subspaces of B."""
        return self.cut / float(self.s[self.rank - 1]) if self.rank else self.level

    def _orthonormal_rows(self) -> Array:
        """`rank` of them, with the span of B's."""
        if self._factors:
            return lapack.qr(self._factors[1].conj().T)[0].conj().T
        tall = len(self.B) > self.B.shape[1] and self.B.size > lapack.SMALL
        core: Any = np.linalg.qr(self.B, mode="r") if tall else self.B
        return lapack.svd(core)[2][: self.rank]

    @cached_property
    def _order(self) -> Array:
        """The pivots and then the free columns, each in their order."""
        n = self.B.shape[1]
        if self.rank in (0, n):
            return np.arange(n)
        favour = np.exp2(np.arange(n) * (-4 / (n - 1)))
        order = lapack.pivoted_reflections(self._orthonormal_rows() * favour)[1].astype(np.intp)
        order[: self.rank].sort()
        order[self.rank :].sort()
        return order

    @property
    def pivots(self) -> Array:
        """`rank` well separated columns, in order. Of two equally good, the earlier is taken."""
        return self._order[: self.rank]

    @property
    def free(self) -> Array:
        return self._order[self.rank :]

    @cached_property
    def _weights(self) -> Array:
        """W with B[:, free] = B[:, pivots] W.

        A weight that is only rounding error is made zero, or a change of units would magnify it.
        """
        if self.rank in (0, self.B.shape[1]):
            return np.zeros((self.rank, len(self.free)), self.B.dtype)
        Q, R = lapack.qr(self.B.take(self.pivots, 1))
        targets = Q.conj().T.dot(self.B.take(self.free, 1))
        weights = substitute(R, targets)
        doubtful = np.abs(weights) <= self.cut * lengths(inverse(R), axis=1)[:, None]
        if not np.count_nonzero(doubtful):
            return weights
        for j in np.flatnonzero((doubtful & (weights != 0)).any(axis=0)):
            kept = ~doubtful[:, j]
            refit = np.linalg.lstsq(R[:, kept], targets[:, j], rcond=0)[0]
            if lengths(R[:, kept] @ refit - targets[:, j]) <= self.cut:
                weights[:, j] = 0
                weights[kept, j] = refit
        return weights

    def null_basis(self) -> Array:
        """One column x with Ax = 0 for each free column of A, at which x is 1."""
        basis = np.concatenate([0.0 - self._weights, np.eye(len(self.free))])
        return (
            basis.take(self._order.argsort(), 0) / self.columns[:, None] * self.columns[self.free]
        )

    def row_basis(self) -> Array:
        """Columns that span the orthogonal complement of the null space."""
        basis = np.concatenate([np.eye(self.rank), self._weights.conj().T])
        return basis.take(self._order.argsort(), 0) * self.columns[:, None]


def clear_condition(A: Array, precision: float) -> float:
    """A condition number up to which the columns of A are far from dependent at this precision."""
    return 1e-3 / rounding_level(len(A), precision) / math.sqrt(A.shape[1] or 1)


def clearly_independent(A: Array, precision: float) -> bool:
    """A quick proof that `Dependence` would find no column free. False is no proof."""
    return len(A) >= A.shape[1] and conditioned_gram(A, clear_condition(A, precision)) is not None


def rank(A: ArrayLike, *, noise: float | None = None) -> int:
    """The rank of A, the same in any units of its rows and columns.

    Each entry is trusted to its own last digit, so diag(1, 1e-20) has rank 2. For a matrix that
    was measured or computed, `noise` gives the absolute error that each entry may have instead.
    """
    matrix, given = as_matrix(A, copy=None), precision(A)
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    if noise is None and clearly_independent(tall, given):
        return tall.shape[1]
    return Dependence.of_matrix(matrix, given, noise).rank
