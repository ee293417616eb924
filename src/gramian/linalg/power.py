"""The dominant eigenpair, by repeated multiplication."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.linalg.inputs import as_dense_or_sparse, as_vectors
from gramian.linalg.scaling import lengths


@dataclass(frozen=True, eq=False)
class Eigenpair:
    """Av ≈ λv with ‖v‖ = 1. `residuals` holds ‖Av − λv‖ / ‖Av‖ at each step."""

    value: complex
    vector: Array
    residuals: Array = field(repr=False)
    certificate: Certificate


def power_iteration(
    A: Any, start: ArrayLike | None = None, *, tol: float = 1e-12, max_iter: int = 10_000
) -> Eigenpair:
    """Repeat v ← Av / ‖Av‖ on a dense or sparse matrix, or a LinearOperator.

    The error shrinks by |λ₂/λ₁| a step. The default start is random and fixed. The certificate
    shows an eigenpair; it is the dominant one unless the start has no part along that.
    """
    matrix = A if isinstance(A, LinearOperator) else as_dense_or_sparse(A, square=True)
    n = matrix.shape[1]
    given = np.random.default_rng(0).uniform(0.5, 1.5, n) if start is None else start
    image = as_vectors(given, n, "start", several=False)
    if not image.any() or max_iter < 1:
        raise ValueError("Power iteration needs a start that is not zero, and max_iter ≥ 1.")
    residuals, size = [], lengths(image)
    for step in range(max_iter):
        v = image / size
        image = matrix.dot(v)
        value, size = np.vdot(v, image), lengths(image)
        residuals.append(float(lengths(image - value * v) / size) if size else 0.0)
        if not residuals[-1] > tol:
            break
        progress.report(f"step {step}, residual {residuals[-1]:.1e}")
    advice = (
        "The two largest eigenvalues are equal or close in size. "
        "Raise max_iter, or use scipy.sparse.linalg.eigs."
    )
    certificate = Certificate("relative eigen-residual", residuals[-1], tol, advice)
    return Eigenpair(value.item(), v, np.array(residuals), certificate)
