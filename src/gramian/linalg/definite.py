"""Square roots of symmetric matrices, and the sign of a quadratic form."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.linalg.inputs import as_matrix, as_vectors, precision, require_noise
from gramian.linalg.lapack import cholesky_factor, eigh, one_thread, routine, upper
from gramian.linalg.scaling import largest, lengths, nonzero, rounding_level, unit_of
from gramian.linalg.triangular import exceeds, substitute

_STRIP = 64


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
    L, failed = routine("potrf", S)(S if S.flags.f_contiguous else S.conj().T, lower=True)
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
    cut = 4 * rounding_level(S.size, precision(A))
    if exceeds(S, share=4 * cut) and (R := cholesky_factor(S)) is not None:
        return R.conj().T
    diagonal = S.diagonal().real
    if diagonal.min() <= 0 and (impossible := (diagonal <= 0) & S.any(axis=1)).any():
        i = int(impossible.argmax())
        why = "" if diagonal[i] else " while its row is not"
        raise np.linalg.LinAlgError(
            f"{name} is not positive semidefinite: diagonal entry {i} is {diagonal[i]:.6g}{why}."
        )
    C, units = _without_units(S)
    with one_thread(C.size):
        L, order, rank, _ = routine("pstrf", C)(C, tol=cut, lower=True)
    if rank == len(C) and (R := cholesky_factor(C)) is not None:
        return units[:, None] * R.conj().T
    F = upper(L.T[:rank]).T.take(order.argsort(), 0)
    rest = order[rank:] - 1
    fitted = F.take(rest, 0)
    if largest(C.take(rest, 0).take(rest, 1) - fitted.dot(fitted.conj().T)) > cut:
        F = _clipped_root(C, cut, math.sqrt(precision(A)) * float(np.linalg.norm(C)), name)
    return units[:, None] * F


def _clipped_root(C: Array, cut: float, slack: float, name: str) -> Array:
    """Pivoting magnifies errors in C; eigenvalues do not, and the negative ones measure them."""
    values, vectors = eigh(C)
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
    level = rounding_level(len(S), precision(A))
    if exceeds(S, share=4 * len(S) * level):  # no less than the cut below
        return "positive definite"
    diagonal = S.diagonal().real
    if S[diagonal == 0].any() or diagonal.min() < 0 < diagonal.max():
        return "indefinite"
    sign, word = (-1, "negative") if diagonal.min() < 0 else (1, "positive")
    C = sign * _without_units(S)[0]
    cut = level * float(lengths(C.ravel()))
    if exceeds(C, cut) or (least := np.linalg.eigvalsh(C)[0]) > cut:
        return f"{word} definite"
    return "indefinite" if least < -cut else f"{word} semidefinite"


def asymmetry(A: Array) -> Array:
    """|A − Aᴴ|, each entry relative to the larger of itself and its two diagonal entries' mean."""
    roots, sizes = np.sqrt(np.abs(A.diagonal())), np.abs(A)
    scale = np.maximum(np.outer(roots, roots), np.maximum(sizes, sizes.T))
    return np.abs(A - A.conj().T) / nonzero(scale)


def is_hermitian(A: Array, level: float) -> bool:
    """Whether no `asymmetry` is above this level."""
    a, b, c, d = A.item(0, 0), A.item(0, -1), A.item(-1, 0), A.item(-1, -1)
    if abs(b - c.conjugate()) > 2 * level * max(abs(a), abs(b), abs(c), abs(d)):
        return False  # the corners settle it for most matrices
    return _is_slight(_largest_gap(A), A, level) or bool(asymmetry(A).max() <= level)


def _largest_gap(A: Array) -> float:
    """The largest entry of |A − Aᴴ|, taken in strips that stay in cache."""
    if len(A) <= _STRIP:
        return 0.0 if A.tobytes("F") == A.conj().tobytes() else largest(A - A.conj().T)
    strips = (slice(i, i + _STRIP) for i in range(0, len(A), _STRIP))
    return max(largest(A[rows, rows.start :] - A[rows.start :, rows].conj().T) for rows in strips)


def _is_slight(gap: float, A: Array, level: float) -> bool:
    return not gap or bool(gap <= level * min(map(abs, A.diagonal().tolist())))


def as_hermitian(A: ArrayLike, name: str = "A") -> Array:
    """(A + Aᴴ) / 2, if the two agree to half their digits, as a computed inverse's do.

    It may be the caller's own array.
    """
    S = as_matrix(A, name, square=True, copy=None)
    if not (gap := _largest_gap(S)):
        return S
    level = math.sqrt(precision(A))
    if not _is_slight(gap, S, level) and (gaps := asymmetry(S)).max() > level:
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        entries = f"entry [{i}, {j}] is {S[i, j]:.9g} and entry [{j}, {i}] is {S[j, i]:.9g}"
        raise ValueError(f"{name} must be symmetric (Hermitian, if complex), but {entries}.")
    half = S * 0.5
    return half + half.conj().T


def _without_units(S: Array) -> tuple[Array, Array]:
    units = unit_of(np.sqrt(np.abs(S.diagonal())))
    return S / units / units[:, None], units
