"""Triangular factors, and substitution in them."""

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.linalg.lapack import cholesky_factor, one_thread, pivoted_qr, routine
from gramian.linalg.scaling import largest

_LEAST_SQUARE = 1e-200  # a product with a column of this squared length is clear of underflow


def substitute(T: Array, b: Array, *, lower: bool = False, adjoint: bool = False) -> Array:
    """T⁻¹b, or T⁻ᴴb, for a triangular T.

    `solve_triangular` takes ten times as long on a small T, and wakes BLAS's threads for it.
    """
    if not b.size:
        return b.copy()
    if b.ndim == 1:
        return routine("trsv", T, b)(T, b, lower=lower, trans=2 * adjoint)
    with one_thread(b.size):
        return routine("trsm", T, b)(1.0, T, b, lower=lower, trans_a=2 * adjoint)


def inverse(T: Array, *, lower: bool = False) -> Array:
    """T⁻¹ for a triangular T, or NaN if it has a zero on the diagonal."""
    with one_thread(T.size):
        found, singular = routine("trtri", T)(T, lower=lower)
    return np.full_like(T, np.nan) if singular else found


def gram_solve(R: Array, b: Array) -> Array:
    """(RᴴR)⁻¹b, for an upper triangular R."""
    with one_thread(b.size):
        return routine("potrs", R, b)(R, b)[0]


def graded_qr(A: Array) -> tuple[Array, Array, Array]:
    """Q, R and `order` with A[:, order] = QR, accurate row by row however their sizes differ.

    Householder QR has that property once rows are sorted by size and columns are pivoted.
    """
    by_size = (-largest(A, axis=1)).argsort(kind="stable")
    Q, R, order = pivoted_qr(A.take(by_size, 0))
    return Q.take(by_size.argsort(), 0), R, order


def exceeds(S: Array, floor: float = 0.0, share: float = 0.0) -> bool:
    """Whether Cholesky proves a Hermitian S − floor·I − share·diag(S) positive definite.

    False is no proof.
    """
    n, shifted = len(S), S.copy()
    diagonal = shifted.ravel()[:: n + 1].real
    if not (n and min(diagonal.tolist()) > _LEAST_SQUARE):
        return False
    diagonal *= max(1 - share - 2 * n * (n + 1) * EPS, 0.0)
    if floor:
        diagonal -= floor
    return cholesky_factor(shifted) is not None


@np.errstate(all="ignore")
def conditioned_gram(A: Array, condition: float) -> Array | None:
    """AᴴA, if it proves that A's condition number with unit columns is about this or less."""
    gram = A.conj().T.dot(A)
    return gram if exceeds(gram, share=condition**-2 + A.size * EPS) else None


def gram_root(A: Array, condition: float) -> Array | None:
    """R with RᴴR = `conditioned_gram`, if there is one.

    It is the R of A = QR for a fraction of the work, with a relative error of ε · condition².
    """
    gram = conditioned_gram(A, condition)
    return None if gram is None else cholesky_factor(gram)
