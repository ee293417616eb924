"""The one rank decision, and the linear relations among columns that follow from it."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from gramian.core.arrays import EPS, Array
from gramian.linalg.inputs import as_matrix, precision, require_noise
from gramian.linalg.scaling import (
    equilibrate,
    geometric_rows,
    largest,
    lengths,
    rounding_level,
    unit_of,
)
from gramian.linalg.triangular import exceeds, one_thread, substitute

_GRAM_PAYS = 16  # from this many rows and columns


class Dependence:
    """The rank of B = A / rows / columns, whose singular values up to `cut` are rounding error.

    `level` is the relative error of B. Errors of known absolute size come as `noise` instead.
    """

    def __init__(
        self, A: Array, rows: Array, columns: Array, level: float, noise: float = 0.0
    ) -> None:
        self.rows, self.columns, self.level = rows, columns, level
        self.B = A / columns
        self.B /= rows[:, None]
        self.size = float(lengths(self.B.ravel("K")))
        self.cut = max(noise, level * self.size)
        self._proven = self._is_clearly_full()
        self.rank = min(A.shape) if self._proven else int(np.sum(self.s > self.cut))

    def _is_clearly_full(self) -> bool:
        """A proof of full rank from the Gram matrix, which costs a fraction of the SVD."""
        if min(self.B.shape) < _GRAM_PAYS or not 1e-100 < self.size < 1e100:
            return False
        tall = self.B if len(self.B) >= self.B.shape[1] else self.B.T
        return exceeds(tall.conj().T @ tall, self.cut**2 + len(tall) * EPS * self.size**2)

    def tilts_by(self, angle: float) -> bool:
        """Whether `tilt` is at least this. A Gram matrix that proves full rank also bounds it."""
        if self._proven and angle * math.sqrt(EPS) * self.size > self.cut:
            return False
        return self.tilt >= angle

    @cached_property
    def s(self) -> Array:
        return np.linalg.svd(self.B, compute_uv=False)

    @classmethod
    def of_matrix(cls, A: Array, precision: float, noise: float | None = None) -> "Dependence":
        """Free of the units of rows and columns, unless `noise` fixes a unit for all entries."""
        level = rounding_level(max(A.shape), precision)
        if noise is not None:
            spectral = require_noise(noise) * np.sqrt(A.size)
            return cls(A, np.ones(A.shape[0]), np.ones(A.shape[1]), level, spectral)
        found = cls(A, *equilibrate(A, unit_of(largest(A, axis=1))), level)
        if found.rank == min(A.shape) or A.all():
            return found
        # A singular value that clears the cut in any units is real, so the larger rank is right.
        again = cls(A, *equilibrate(A, geometric_rows(A)), level)
        return again if again.rank > found.rank else found

    @classmethod
    def of_vectors(cls, A: Array, precision: float) -> "Dependence":
        """By the angles between the columns, whatever their lengths."""
        level = rounding_level(max(A.shape), precision)
        return cls(A, np.ones(len(A)), unit_of(lengths(A)), level)

    def transposed(self) -> "Dependence":
        """The same decision for Aᴴ."""
        other = object.__new__(Dependence)
        other.rows, other.columns, other.B = self.columns, self.rows, self.B.conj().T
        for name in ("level", "size", "cut", "rank", "s", "_proven"):
            setattr(other, name, getattr(self, name))
        return other

    @property
    def condition(self) -> float:
        return float(self.s[0] / self.s[self.rank - 1]) if self.rank else 1.0

    @property
    def tilt(self) -> float:
        """The angle by which errors within the cut can turn the subspaces of B."""
        return self.cut / float(self.s[self.rank - 1]) if self.rank else self.level

    @cached_property
    def _Vh(self) -> Array:
        tall = self.B.shape[0] > self.B.shape[1]
        core = np.linalg.qr(self.B, mode="r") if tall else self.B
        return np.linalg.svd(core, full_matrices=False)[2][: self.rank]

    @cached_property
    def pivots(self) -> Array:
        """`rank` well separated columns, in order. Of two equally good, the earlier is taken."""
        n = self.B.shape[1]
        if self.rank in (0, n):
            return np.arange(self.rank)
        favoured = self._Vh * 16 ** (np.arange(n)[::-1] / (n - 1))
        with one_thread(favoured.size):
            order = linalg.qr(favoured, mode="r", pivoting=True, check_finite=False)[1]
        return np.sort(order[: self.rank])

    @cached_property
    def free(self) -> Array:
        return np.delete(np.arange(self.B.shape[1]), self.pivots)

    @cached_property
    def relations(self) -> Array:
        """W with B = B[:, pivots] W: each column as a combination of the pivot columns.

        A weight that is only rounding error is made zero, or a change of units would magnify it.
        """
        W = np.zeros((self.rank, self.B.shape[1]), self.B.dtype)
        W[:, self.pivots] = np.eye(self.rank)
        free = self.free
        if not (self.rank and len(free)):
            return W
        Q, R = np.linalg.qr(self.B[:, self.pivots])
        targets = Q.conj().T @ self.B[:, free]
        weights = substitute(R, targets)
        errors = self.cut * lengths(substitute(R, np.eye(self.rank)), axis=1)
        doubtful = np.abs(weights) <= errors[:, None]
        for j in np.flatnonzero((doubtful & (weights != 0)).any(axis=0)):
            kept = ~doubtful[:, j]
            refit = np.linalg.lstsq(R[:, kept], targets[:, j], rcond=0)[0]
            if lengths(R[:, kept] @ refit - targets[:, j]) <= self.cut:
                weights[:, j] = 0
                weights[kept, j] = refit
        W[:, free] = weights
        return W

    def null_basis(self) -> Array:
        """One column x with Ax = 0 for each free column of A, at which x is 1."""
        free = self.free
        basis = np.zeros((self.B.shape[1], len(free)), self.B.dtype)
        basis[self.pivots] -= self.relations[:, free]
        basis[free, np.arange(len(free))] = 1
        return basis / self.columns[:, None] * self.columns[free]

    def row_basis(self) -> Array:
        """Columns that span the orthogonal complement of the null space."""
        return (self.relations * self.columns).conj().T


def rank(A: ArrayLike, *, noise: float | None = None) -> int:
    """The rank of A, the same in any units of its rows and columns.

    Each entry is trusted to its own last digit, so diag(1, 1e-20) has rank 2. For a matrix that
    was measured or computed, `noise` gives the absolute error that each entry may have instead.
    """
    return Dependence.of_matrix(as_matrix(A), precision(A), noise).rank
