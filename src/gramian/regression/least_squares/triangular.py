"""Triangular factors, made and inverted in place: at many columns one matrix is all the memory."""

import numpy as np
from scipy.linalg import lapack

from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel
from gramian.core.threads import interruptible

# Beyond this condition number, a Cholesky factor of the Gram matrix has under 8 correct digits.
GRAM_CONDITION = 1e4
SMALLEST_PIVOT = 1e-3 / GRAM_CONDITION**2
SMALLEST_SQUARE = 1e-280


@kernel()
def _equilibrate(G: Array, alpha: float, scale: Array) -> None:
    """Make G + αI a lower triangle with ones on its diagonal, wherever that is not 0."""
    for i in range(len(G)):
        G[i, i] += alpha
        scale[i] = np.sqrt(G[i, i]) if G[i, i] > SMALLEST_SQUARE else 1.0
        row, own = G[i], scale[i]
        for j in range(i + 1):
            row[j] /= own * scale[j]
        for j in range(np.uintp(i + 1), np.uintp(len(G))):
            row[j] = 0.0


def equilibrated_cholesky(G: Array, alpha: float, *, pivot: bool) -> tuple[Array, Array, Array]:
    """R, order and scale with RᵀR = ((G + αI) / scale·scaleᵀ)[order][:, order]. Overwrites G.

    R has one row for each column that stands clear of those before it. Without `pivot`, it has
    none unless it has all.
    """
    G, scale = np.ascontiguousarray(G), np.empty(len(G))
    _equilibrate(G, float(alpha), scale)
    if not pivot:
        R, failed = interruptible(
            lambda: lapack.dpotrf(G.T, clean=False, overwrite_a=True), len(G) ** 3 / 3
        )
        is_regular = not failed and R.diagonal().min() ** 2 > SMALLEST_PIVOT
        return R[: len(G) * is_regular], np.arange(len(G)), scale
    R, order, rank, _ = interruptible(
        lambda: lapack.dpstrf(G.T, tol=SMALLEST_PIVOT, overwrite_a=True), len(G) ** 3 / 3
    )
    rank = rank if R[0, 0] > 0.5 else 0  # LAPACK accepts any positive first pivot
    return R[:rank], order.astype(np.intp) - 1, scale


@kernel(REORDER)
def _norm_estimate(L: Array, v: Array, image: Array) -> float:
    """‖L‖₂ from below for a lower triangular L, by a few power steps in two scratch vectors."""
    size = 1.0
    for i in range(len(L)):
        image[i] = np.cos(2.4 * i)
    for _ in range(4):
        for i in range(len(L)):
            v[i], image[i] = image[i] / size, 0.0
        for i in range(len(L)):
            product = 0.0
            for j in range(i + 1):
                product += L[i, j] * v[j]
            for j in range(i + 1):
                image[j] += product * L[i, j]
        size = 0.0
        for i in range(len(L)):
            size += image[i] * image[i]
        size = np.sqrt(size)
    return np.sqrt(size)


def invert(R: Array) -> tuple[Array, float]:
    """R⁻¹ and an estimate of the condition number, for an upper triangular R. Overwrites R."""
    if not len(R):
        return R, 1.0
    R, scratch = np.asfortranarray(R), (np.empty(len(R)), np.empty(len(R)))
    norm = _norm_estimate(R.T, *scratch)
    inverse, _ = interruptible(lambda: lapack.dtrtri(R, overwrite_c=True), len(R) ** 3 / 3)
    return inverse, max(1.0, norm * _norm_estimate(inverse.T, *scratch))


def row_norms(A: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", A, A))
