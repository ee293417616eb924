"""Principal axes in a kernel's feature space: eigenvectors of its centred, weighted matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.memory import fits_in_memory, require_memory
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.centred import Centred
from gramian.decomposition.axes.krylov import leading_eigenpairs, suits_lanczos, top_eigenpairs
from gramian.decomposition.axes.passes import block_width
from gramian.decomposition.axes.products import times
from gramian.kernels import Kernel

LARGEST_STORED = 2**30  # bytes; a larger matrix is computed afresh for each product
DENSE_COPIES = 5  # of the matrix, that a full eigendecomposition holds at once
ENTRY_ERROR = 8 * EPS


def require_room(n: int, count: int) -> None:
    work = f"Kernel PCA of {n:,} rows"
    if suits_lanczos(n, count):
        require_memory(80.0 * n * count, work, "Ask for fewer components.")
    else:
        way_out = f"With n_components={max(n // 12, 1):,} or fewer, no matrix need be stored."
        require_memory(8.0 * DENSE_COPIES * n * n, work, way_out)


@dataclass(frozen=True, eq=False)
class KernelMatrix:
    """A = Π diag(r) K diag(r) Π, where r = √weights and Π projects r away.

    `product` is V ↦ VK, `stored` is K if it is held, and `largest` is about its largest entry.
    """

    product: Callable[[Array], Array]
    roots: Array
    largest: float
    stored: Array | None = None

    @classmethod
    def of_matrix(cls, K: Array, roots: Array) -> Self:
        largest = max(np.abs(K.diagonal()).max(), np.abs(K[0]).max())
        return cls(lambda V: times(V, K.T), roots, float(largest), K)

    @classmethod
    def of_kernel(cls, kernel: Kernel, X: Array, roots: Array, count: int) -> Self:
        size, diagonal = 8 * len(roots) ** 2, kernel.diagonal(X)
        require_finite(diagonal, "kernel matrix")
        is_small = size <= LARGEST_STORED and fits_in_memory(2 * size)
        if is_small or not suits_lanczos(len(roots), count):
            return cls.of_matrix(kernel(X, X), roots)
        return cls(lambda V: kernel.times(X, X, V.T).T, roots, float(np.abs(diagonal).max()))

    @classmethod
    def of_table(cls, data: Centred, roots: Array) -> Self:
        """The linear kernel, whose matrix is centred before any product can cancel."""
        scale = data.unit * roots.max() / roots
        largest = data.total / data.weight * data.unit**2
        return cls(lambda V: data.scores(data.loadings(V * scale)) * scale, roots, largest)

    @cached_property
    def rounding(self) -> float:
        """The eigenvalue that the rounding of K's entries could explain."""
        return ENTRY_ERROR * self.largest * float(self.roots @ self.roots)

    @cached_property
    def _unit(self) -> Array:
        return self.roots / np.sqrt(self.roots @ self.roots)

    def centre(self, U: Array) -> Array:
        return U - (U @ self._unit)[:, None] * self._unit

    def apply(self, U: Array) -> Array:
        """UA."""
        return self.centre(self.product(self.centre(U) * self.roots) * self.roots)

    def dense(self) -> Array:
        """A, but with a negative eigenvalue for r, so that r cannot mix with the weakest axes."""
        assert self.stored is not None
        A = self.centre(self.centre(self.stored * self.roots * self.roots[:, None]).T)
        depth = max(abs(np.trace(A)) / 2, 1e6 * self.rounding)
        A -= depth * self._unit[:, None] * self._unit
        return A


def kernel_axes(A: KernelMatrix, count: int, seed: int | None) -> tuple[Array, Array]:
    """The leading eigenvalues, and their vectors as rows. Without a seed, Lanczos is not used."""
    n = len(A.roots)
    if A.stored is None or (seed is not None and suits_lanczos(n, count)):
        width = block_width(count)
        values, U, _ = leading_eigenpairs(
            A.apply,
            n,
            count,
            width=width,
            tolerance=evidence.TOLERANCE / 10,
            max_steps=min(2 * n // width, 500),
            rng=np.random.default_rng(seed),
            rounding=A.rounding / 4,
        )
    else:
        values, U = (part[:count] for part in top_eigenpairs(A.dense(), count))
    return np.where(values > A.rounding, values, 0), U


def certificate(**errors: float) -> Certificate:
    advice = "Check that the kernel is symmetric and finite, or set eigen_solver='dense'."
    return replace(evidence.certificate(**errors), advice=advice)


def kernel_errors(A: KernelMatrix, values: Array, U: Array, image: Array) -> evidence.Errors:
    """The residuals of eigenpairs, given image = UA. A value of 0 claims nothing of its vector."""
    real = values > 0
    U, residuals = U[real], np.linalg.norm(image - values[:, None] * U, axis=1)[real]
    return {
        "residual": evidence.relative(residuals, values[real], 2 * A.rounding),
        "orthogonality": float(np.abs(times(U, U.T) - np.eye(len(U))).max(initial=0)),
    }
