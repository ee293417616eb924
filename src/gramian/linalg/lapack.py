"""LAPACK's decompositions of finite float64 or complex128 matrices.

On a small matrix the checks of `numpy.linalg` and `scipy.linalg` cost several times the arithmetic,
so the routines are called directly. On a large one NumPy's are preferred, since its threads are the
ones that the products before and after will use.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy import linalg

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.threads import interruptible

SMALL = 1000  # entries, up to which no threads are woken
_BLOCK = 32
_UNCHANGED = nullcontext()
_COMPLEX_NAMES = {"orgqr": "ungqr", "syevd": "heevd"}


@cache
def _routine(name: str, is_complex: bool) -> Callable[..., Any]:
    name = "z" + _COMPLEX_NAMES.get(name, name) if is_complex else "d" + name
    return getattr(linalg.lapack, name, None) or getattr(linalg.blas, name)


def routine(name: str, A: Array, b: Array | None = None) -> Callable[..., Any]:
    """SciPy's wrapper of a LAPACK or BLAS routine, complex if either array is."""
    return _routine(name, A.dtype.kind == "c" or (b is not None and b.dtype.kind == "c"))


def one_thread(entries: int) -> AbstractContextManager:
    """For SciPy's LAPACK between calls of NumPy's, on a matrix large enough to wake threads.

    Each has a pool of threads that spin when idle, and taking turns slows both severalfold.
    """
    return serial_blas() if entries > SMALL else _UNCHANGED


def singular_values(A: Array) -> Array:
    if 0 < A.size <= SMALL:
        _, s, _, failed = routine("gesdd", A)(A, compute_uv=False)
        if not failed:
            return s
    return np.linalg.svd(A, compute_uv=False)


def svd(A: Array) -> tuple[Array, Array, Array]:
    """The thin U, s and Vh."""
    if 0 < A.size <= SMALL:
        U, s, Vh, failed = routine("gesdd", A)(A, full_matrices=False)
        if not failed:
            return U, s, Vh
    return interruptible(lambda: np.linalg.svd(A, full_matrices=False), 20 * A.size * min(A.shape))


def eigh(S: Array) -> tuple[Array, Array]:
    """Rising eigenvalues and their vectors, from the lower triangle."""
    if 0 < S.size <= SMALL:
        values, vectors, failed = routine("syevd", S)(S, lower=True)
        if not failed:
            return values, vectors
    return np.linalg.eigh(S)


def eig(A: Array) -> tuple[Array, Array, Array]:
    """Eigenvalues, with left and right vectors of length 1. All are real if they can be."""
    n = len(A)
    with one_thread(A.size):
        *parts, left, right, failed = routine("geev", A)(A, lwork=4 * _BLOCK * n)
    if failed:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    if len(parts) == 1 or not np.count_nonzero(parts[1]):
        return parts[0], left, right
    # A conjugate pair comes as two columns, the real and imaginary parts of the first vector.
    packed = np.concatenate([parts[0][None], left, right])
    both = packed.astype(complex)
    for j in (parts[1] > 0).nonzero()[0].tolist():
        both.imag[:, j], both.imag[:, j + 1] = packed[:, j + 1], -packed[:, j + 1]
        both.real[:, j + 1] = packed[:, j]
    both.imag[0] = parts[1]
    return both[0], both[1 : n + 1], both[n + 1 :]


def cholesky_factor(S: Array) -> Array | None:
    """The upper triangular R with RᴴR = S, or None at a pivot that is not positive."""
    if S.size <= SMALL:
        R, failed = routine("potrf", S)(S)
    else:
        try:
            R, failed = np.linalg.cholesky(S).conj().T, False
        except np.linalg.LinAlgError:
            return None
    # OpenBLAS takes a pivot of NaN for a positive one.
    return R if not failed and abs(sum(R.diagonal().tolist())) < np.inf else None


def qr(A: Array, *, complete: bool = False) -> tuple[Array, Array]:
    """Q and the R that goes with its first min(A.shape) columns. A `complete` Q is square."""
    if not A.size:
        return np.eye(len(A), len(A) * complete, dtype=A.dtype), A[:0]
    with one_thread(max(A.size, complete * len(A) ** 2)):
        if A.size <= SMALL:
            packed, tau, _, _ = routine("geqrf", A)(A)
        else:
            # Its panels are recursive. Each block of T has the reflections' τ on its diagonal.
            packed, T, _ = routine("geqrt", A)(min(_BLOCK, *A.shape), A)
            tau = T[np.arange(T.shape[1]) % len(T), np.arange(T.shape[1])]
        return _unpacked(packed, tau, complete)


def pivoted_qr(A: Array) -> tuple[Array, Array, Array]:
    """Q, R and `order` with A[:, order] = QR, taking the longest remaining column each time."""
    if not A.size:
        return *qr(A), np.arange(A.shape[1])
    with one_thread(A.size):
        packed, order, tau = pivoted_reflections(A)
        return *_unpacked(packed, tau), order


def pivoted_reflections(A: Array) -> tuple[Array, Array, Array]:
    """`pivoted_qr` without Q: R above the reflections, `order`, and the reflections' τ."""
    with one_thread(A.size):
        packed, order, tau, _, _ = routine("geqp3", A)(A, lwork=(_BLOCK + 2) * (A.shape[1] + 1))
    return packed, order - 1, tau


def _unpacked(packed: Array, tau: Array, complete: bool = False) -> tuple[Array, Array]:
    m, k = len(packed), len(tau)
    R = upper(packed[:k])
    Q = np.zeros((m, m), packed.dtype, order="F") if complete else packed[:, :k]
    if complete:
        Q[:, :k] = packed[:, :k]
    return routine("orgqr", Q)(Q, tau, _BLOCK * Q.shape[1], True)[0], R


def upper(A: Array) -> Array:
    """np.triu, which spends most of its time on a small matrix in making the mask."""
    return np.where(_upper_mask(*A.shape), A, 0) if A.size <= SMALL else np.triu(A)


@lru_cache
def _upper_mask(m: int, n: int) -> Array:
    return np.triu(np.ones((m, n), bool))
