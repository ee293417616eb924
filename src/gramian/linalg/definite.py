"""Square roots of symmetric matrices, and the sign of a quadratic form."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from gramian.core.arrays import Array
from gramian.linalg.inputs import as_matrix, as_vectors, precision, require_noise
from gramian.linalg.scaling import largest, lengths, nonzero, rounding_level, unit_of
from gramian.linalg.triangular import exceeds, substitute


class NotPositiveDefinite(np.linalg.LinAlgError):
    """Cholesky met a pivot that is not positive.

    Attributes:
        index: The pivot's place, from 0: A[:index + 1, :index + 1] is the first block that fails.
        pivot: Its value.
        witness: A vector x with xᴴAx = pivot.
    """

    def __init__(self, index: int, pivot: float, witness: Array) -> None:
        super().__init__(index, pivot, witness)
        self.index, self.pivot, self.witness = index, pivot, witness

    def __str__(self) -> str:
        size = self.index + 1
        return (
            f"The leading {size}×{size} block is not positive definite: "
            f"pivot {self.index} (counting from 0) is {self.pivot:.6g}."
        )


@dataclass(frozen=True, eq=False)
class Cholesky:
    """A = LLᴴ, with L lower triangular."""

    L: Array

    @property
    def pivots(self) -> Array:
        return self.L.diagonal().real ** 2

    def logdet(self) -> float:
        return 2 * float(np.log(self.L.diagonal().real).sum())

    def whiten(self, b: ArrayLike) -> Array:
        """L⁻¹b, whose squared length is bᴴA⁻¹b."""
        return substitute(self.L, as_vectors(b, len(self.L), "b"), lower=True)

    def solve(self, b: ArrayLike) -> Array:
        """A⁻¹b."""
        return substitute(self.L, self.whiten(b), lower=True, adjoint=True)


def cholesky(A: ArrayLike) -> Cholesky:
    """Factor a symmetric (Hermitian) matrix, or raise `NotPositiveDefinite` at the failed pivot."""
    S = as_hermitian(A)
    L, failed = linalg.get_lapack_funcs("potrf", (S,))(S.conj().T, lower=True)
    if not failed:
        return Cholesky(L)
    k = failed - 1
    witness = np.zeros(len(S), S.dtype)
    witness[k] = 1
    if k:
        witness[:k] -= cholesky(S[:k, :k]).solve(S[:k, k])
    raise NotPositiveDefinite(k, min(float((S[k] @ witness).real), 0.0), witness)


def square_root(A: ArrayLike, *, noise: float | None = None, name: str = "A") -> Array:
    """F with A = FFᴴ and as many columns as A has rank, for positive semidefinite A in any units.

    At full rank F is the Cholesky factor. A computed matrix may be indefinite in the second half
    of its digits, and that part is dropped. `noise` is as in `rank`, for a matrix in which whole
    rows may be rounding error. `name` is what errors call the matrix.
    """
    if noise is not None:
        matrix = as_matrix(A, name, square=True)
        cut = len(matrix) * require_noise(noise)
        cut += rounding_level(len(matrix), precision(A)) * float(lengths(matrix.ravel()))
        if largest(matrix - matrix.conj().T) > 2 * cut:
            raise ValueError(f"{name} must be symmetric (Hermitian, if complex) to within noise.")
        return _clipped_root(matrix / 2 + matrix.conj().T / 2, cut, cut, name)
    S = as_hermitian(A, name)
    diagonal = S.diagonal().real
    impossible = (diagonal <= 0) & S.any(axis=1)
    if impossible.any():
        i = int(impossible.argmax())
        why = "" if diagonal[i] else " while its row is not"
        raise np.linalg.LinAlgError(
            f"{name} is not positive semidefinite: diagonal entry {i} is {diagonal[i]:.6g}{why}."
        )
    C, units = _without_units(S)
    pstrf, potrf = linalg.get_lapack_funcs(("pstrf", "potrf"), (C,))
    cut = 4 * rounding_level(len(C) ** 2, precision(A))
    L, order, rank, _ = pstrf(C, tol=cut, lower=True)
    if rank == len(C):
        unpivoted, failed = potrf(C, lower=True)
        if not failed:
            return units[:, None] * unpivoted
    F = np.tril(L[:, :rank])[order.argsort()]
    rest = order[rank:] - 1
    if largest(C[np.ix_(rest, rest)] - F[rest] @ F[rest].conj().T) > cut:
        F = _clipped_root(C, cut, math.sqrt(precision(A)) * float(np.linalg.norm(C)), name)
    return units[:, None] * F


def _clipped_root(C: Array, cut: float, slack: float, name: str) -> Array:
    """Pivoting magnifies errors in C; eigenvalues do not, and the negative ones measure them."""
    values, vectors = np.linalg.eigh(C)
    if values[0] < -slack:
        raise np.linalg.LinAlgError(
            f"{name} is not positive semidefinite: it has a negative eigenvalue beyond rounding."
        )
    kept = values > max(cut, -2 * values[0])
    return vectors[:, kept] * np.sqrt(values[kept]) * (C.diagonal() != 0)[:, None]


def definiteness(A: ArrayLike) -> str:
    """The sign of xᴴAx for symmetric A, in any units of x.

    One of "positive definite", "positive semidefinite", their "negative" twins, and "indefinite".
    The zero matrix is called positive semidefinite.
    """
    S = as_hermitian(A)
    diagonal = S.diagonal().real
    if S[diagonal == 0].any() or diagonal.min() < 0 < diagonal.max():
        return "indefinite"
    sign, word = (-1, "negative") if diagonal.min() < 0 else (1, "positive")
    C = sign * _without_units(S)[0]
    cut = rounding_level(len(S), precision(A)) * float(lengths(C.ravel()))
    if exceeds(C, cut) or (least := np.linalg.eigvalsh(C)[0]) > cut:
        return f"{word} definite"
    return "indefinite" if least < -cut else f"{word} semidefinite"


def asymmetry(A: Array) -> Array:
    """|A − Aᴴ|, each entry relative to the larger of itself and its two diagonal entries' mean."""
    roots, sizes = np.sqrt(np.abs(A.diagonal())), np.abs(A)
    scale = np.maximum(np.outer(roots, roots), np.maximum(sizes, sizes.T))
    return np.abs(A - A.conj().T) / nonzero(scale)


def as_hermitian(A: ArrayLike, name: str = "A") -> Array:
    """(A + Aᴴ) / 2, if the two agree to half their digits, as a computed inverse's do."""
    S = as_matrix(A, name, square=True)
    if (S == S.conj().T).all():
        return S
    gaps = asymmetry(S)
    if gaps.max() > math.sqrt(precision(A)):
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        entries = f"entry [{i}, {j}] is {S[i, j]:.9g} and entry [{j}, {i}] is {S[j, i]:.9g}"
        raise ValueError(f"{name} must be symmetric (Hermitian, if complex), but {entries}.")
    return S / 2 + S.conj().T / 2


def _without_units(S: Array) -> tuple[Array, Array]:
    units = unit_of(np.sqrt(np.abs(S.diagonal())))
    return S / units / units[:, None], units
