"""The best approximation of low rank, and what it leaves out."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds

from gramian.core.arrays import EPS, Array
from gramian.core.blas import serial_blas
from gramian.linalg.inputs import as_dense_or_sparse, precision
from gramian.linalg.lapack import svd
from gramian.linalg.scaling import largest, lengths, rounding_level, unit_of

_LANCZOS_PAYS = 30  # a dense matrix's shorter side, in multiples of the triplets wanted
_BLOCK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class LowRank:
    """Aₖ = U diag(s) Vh, the nearest matrix of rank k to A (Eckart–Young).

    Attributes:
        frobenius_error: ‖A − Aₖ‖_F, the root of the sum of the dropped σ².
        operator_error: ‖A − Aₖ‖₂ = σₖ₊₁.
        energy: The share of ‖A‖²_F that is kept.
        unique: Whether no other matrix of rank k is as near in the Frobenius norm.
    """

    U: Array = field(repr=False)
    s: Array
    Vh: Array = field(repr=False)
    frobenius_error: float
    operator_error: float
    energy: float
    unique: bool

    @property
    def matrix(self) -> Array:
        return self.U * self.s @ self.Vh

    @property
    def storage(self) -> int:
        """k(m + n + 1) numbers."""
        return self.U.size + self.s.size + self.Vh.size

    def term(self, i: int) -> Array:
        """The rank-one matrix σᵢuᵢvᵢᴴ."""
        return self.s[i] * np.outer(self.U[:, i], self.Vh[i])


def low_rank(A: Any, k: int) -> LowRank:
    """Truncate the SVD of a dense or sparse matrix to k terms, computing few more than those."""
    matrix = as_dense_or_sparse(A)
    shorter = min(matrix.shape)
    if not 0 <= operator.index(k) <= shorter:
        raise ValueError(f"k must be from 0 to {shorter} for shape {matrix.shape}; got {k}.")
    is_sparse = sparse.issparse(matrix)
    entries = matrix.data if is_sparse else matrix.ravel("K")
    unit = float(unit_of(largest(entries)))
    entries /= unit  # in our own copy of A, so that no square overflows
    total = float(lengths(entries))
    level = rounding_level(max(matrix.shape), EPS if is_sparse else precision(A))

    if (k + 1) * (3 if is_sparse else _LANCZOS_PAYS) > shorter:
        U, s, Vh = svd(matrix.toarray() if is_sparse else matrix)
        lost = float(lengths(s[k:]))
    else:
        with serial_blas():  # ARPACK and the products use different pools of threads
            U, s, Vh = _leading_triplets(matrix, k, level * total)
        lost = _frobenius_error(matrix, U[:, :k] * s[:k], Vh[:k], total)
    following = float(s[k]) if k < shorter else 0.0
    tied = k > 0 and following > level * total and s[k - 1] - following <= level * total
    energy = min(float(lengths(s[:k]) / total) ** 2, 1.0) if total else 1.0
    U, Vh = U[:, :k].copy(), Vh[:k].copy()
    return LowRank(U, unit * s[:k], Vh, unit * lost, unit * following, energy, not tied)


def _leading_triplets(A: Any, k: int, rounding: float) -> tuple[Array, Array, Array]:
    """The first k + 1, by Lanczos.

    One run can miss copies of a repeated singular value. So the last triplet comes from a fresh
    run on what the first k leave, and takes a place among them for as long as it is larger.
    """
    rng = np.random.default_rng(0)
    U, s, Vh = _lanczos(_less(A, np.zeros((A.shape[0], 0)), np.zeros((0, A.shape[1]))), k, rng)
    while True:
        u, following, vh = _lanczos(_less(A, U[:, :k] * s[:k], Vh[:k]), 1, rng)
        U, s, Vh = np.hstack([U[:, :k], u]), np.r_[s[:k], following], np.vstack([Vh[:k], vh])
        if not k or s[k] <= s[k - 1] + rounding:
            return U, s, Vh
        order = np.argsort(-s)
        U, s, Vh = U[:, order], s[order], Vh[order]


def _less(A: Any, left: Array, right: Array) -> LinearOperator:
    """A − left @ right. SciPy's own sums and products of operators check shapes at every level."""

    def times(A: Any, left: Array, right: Array) -> Callable[[Array], Array]:
        return lambda v: A @ v - left @ (right @ v) if len(right) else A @ v

    forth, back = times(A, left, right), times(A.conj().T, right.conj().T, left.conj().T)
    return LinearOperator(A.shape, forth, back, forth, A.dtype, back)


def _lanczos(A: LinearOperator, k: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    start = rng.standard_normal(min(A.shape))
    tall = A if A.shape[0] >= A.shape[1] else A.H
    if not (k and (tall.H @ (tall @ start)).any()):  # nothing to find, and no way to begin
        return np.eye(A.shape[0], k), np.zeros(k), np.eye(k, A.shape[1])
    U, s, Vh = svds(A, k, v0=start)
    order = np.argsort(-s)
    return U[:, order], s[order], Vh[order]


def _frobenius_error(A: Any, Us: Array, Vh: Array, total: float) -> float:
    """By Pythagoras while that keeps most digits; else from the residual, some rows at a time."""
    rest = total**2 - float(np.linalg.norm(Us)) ** 2
    if rest >= EPS**0.25 * total**2:
        return float(np.sqrt(rest))
    step = max(1, _BLOCK_ENTRIES // A.shape[1])
    blocks = (A[i : i + step] - Us[i : i + step] @ Vh for i in range(0, A.shape[0], step))
    return float(np.linalg.norm([np.linalg.norm(block) for block in blocks]))
