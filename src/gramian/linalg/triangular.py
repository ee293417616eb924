"""Triangular factors, and substitution in them."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
from scipy import linalg

from gramian.core.arrays import EPS, Array
from gramian.core.blas import serial_blas
from gramian.linalg.scaling import largest


def one_thread(entries: int) -> AbstractContextManager:
    """For SciPy's LAPACK between calls of NumPy's, on a matrix large enough to wake threads.

    Each has a pool of threads that spin when idle, and taking turns slows both severalfold.
    """
    return serial_blas() if entries > 1000 else nullcontext()


def substitute(T: Array, b: Array, *, lower: bool = False, adjoint: bool = False) -> Array:
    """T⁻¹b, or T⁻ᴴb, for a triangular T.

    `solve_triangular` takes ten times as long on a small T, and wakes BLAS's threads for it.
    """
    if not b.size:
        return b.copy()
    trsm = linalg.get_blas_funcs("trsm", (T, b))
    with one_thread(b.size):
        x = trsm(1.0, T, b.reshape(len(b), -1), lower=lower, trans_a=2 * adjoint)
    return x.reshape(b.shape)


def graded_qr(A: Array) -> tuple[Array, Array, Array]:
    """Q, R and `order` with A[:, order] = QR, accurate row by row however their sizes differ.

    Householder QR has that property once rows are sorted by size and columns are pivoted.
    """
    by_size = np.argsort(-largest(A, axis=1), kind="stable")
    with one_thread(A.size):
        sorted_Q, R, order = linalg.qr(
            A[by_size], mode="economic", pivoting=True, check_finite=False
        )
    Q = np.empty_like(sorted_Q)
    Q[by_size] = sorted_Q
    return Q, R, order


def exceeds(S: Array, floor: float) -> bool:
    """Whether Cholesky proves all eigenvalues of a Hermitian S above `floor`. False is no proof."""
    shifted = S.copy()
    shifted.flat[:: len(S) + 1] -= floor + 2 * (len(S) + 1) * EPS * S.trace().real
    try:
        return bool(np.isfinite(np.linalg.cholesky(shifted).trace()))
    except np.linalg.LinAlgError:
        return False


@np.errstate(all="ignore")
def gram_root(A: Array, condition: float) -> Array | None:
    """R with RᴴR = AᴴA, if A's condition number with unit columns is about this or less.

    It is the R of A = QR for a fraction of the work, with a relative error of ε · condition².
    """
    gram = A.conj().T @ A
    sizes = np.sqrt(gram.diagonal().real)
    gram /= sizes * sizes[:, None]
    if not (A.size and sizes.min() > 1e-140 and exceeds(gram, condition**-2)):
        return None
    return np.linalg.cholesky(gram).conj().T * sizes
