"""Triangular factors, made and inverted in place: at many columns one matrix is all the memory."""

import numpy as np
from scipy.linalg import lapack

from gramian.core.arrays import Array
from gramian.core.threads import interruptible

# Beyond this condition number, a Cholesky factor of the Gram matrix has under 8 correct digits.
GRAM_CONDITION = 1e4
SMALLEST_SQUARE = 1e-280


def equilibrated_cholesky(G: Array) -> tuple[Array, Array, Array]:
    """R, order and scale with RᵀR = (G / scale·scaleᵀ)[order][:, order]. Overwrites G.

    R has one row for each column that stands clear of those before it.
    """
    d = len(G)
    scale = np.sqrt(np.where(G.diagonal() > SMALLEST_SQUARE, G.diagonal(), 1.0))
    G /= scale
    G /= scale[:, None]
    R, order, rank, _ = interruptible(
        lambda: lapack.dpstrf(G.T, tol=1e-3 / GRAM_CONDITION**2, overwrite_a=True), d**3 / 3
    )
    rank *= R[0, 0] > 0.5  # LAPACK accepts any positive first pivot
    for j in range(rank - 1):
        R[j + 1 :, j] = 0.0
    return R[:rank], order - 1, scale


def _norm_estimate(R: Array) -> float:
    """‖R‖₂ from below, by a few power steps."""
    v = np.cos(np.arange(len(R)) * 2.4)
    for _ in range(3):
        v = R @ v @ R
        v /= np.sqrt(v @ v)
    return float(np.sqrt((v := R @ v) @ v))


def invert(R: Array) -> tuple[Array, float]:
    """R⁻¹ and an estimate of the condition number, for an upper triangular R. Overwrites R."""
    if not len(R):
        return R, 1.0
    norm = _norm_estimate(R)
    inverse, _ = interruptible(lambda: lapack.dtrtri(R, overwrite_c=True), len(R) ** 3 / 3)
    return inverse, max(1.0, norm * _norm_estimate(inverse))


def row_norms(A: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", A, A))
