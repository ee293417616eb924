"""How far some axes are from being the leading eigenvectors of S = AᵀA.

Every error is relative to the variances that it concerns, not to the largest, so a wrong small
variance shows. What rounding alone explains is allowed for.
"""

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.products import project
from gramian.decomposition.centred import ARITHMETIC_ERROR, Centred, without
from gramian.decomposition.factor import GRAM_ERROR
from gramian.decomposition.krylov import leading_eigenpairs

TOLERANCE = 1e-8
SEARCH_STEPS = 40


def certificate(**errors: float) -> Certificate:
    """The verdict on some named errors: the worst of them, or NaN if any is."""
    return Certificate(
        measure="relative eigen-residual",
        value=np.max(list(errors.values())),
        tolerance=TOLERANCE,
        advice="These are not the principal axes of these data: fit again with svd_solver='full'.",
        details=errors,
    )


def relative(error: Array | float, size: Array | float, rounding: Array | float = 0.0) -> float:
    """The largest error / size, scaled so that an error of `rounding` is just tolerated."""
    scale = np.maximum(size + rounding / TOLERANCE, np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        return float(np.max(np.abs(error) / scale, initial=0.0))


def times(V: Array, matrix: Array) -> Array:
    """V @ matrix, on threads."""
    return project(V, None, matrix) if len(V) >= 64 else project(matrix.T, None, V.T).T


def _errors(
    data: Centred, sigma: Array, V: Array, VSV: Array, VS: Array | None
) -> dict[str, float]:
    """The residual Sv − σ²v in two parts, along the axes and outside them, and VVᵀ − I."""
    noise = data.arithmetic_noise(V)
    null = sigma == 0
    noise[null] = 2 * data.null_level(V[null])
    rounding = np.outer(noise, sigma + noise / 2)
    residual = relative(VSV - np.diag(sigma**2), np.outer(sigma, sigma), rounding + rounding.T)
    if VS is not None:
        outside = np.linalg.norm(without(without(VS, V), V), axis=1)
        uncovered = np.maximum(1 - np.einsum("ij,ij->j", V, V), 0)
        noise += ARITHMETIC_ERROR * (np.sqrt(uncovered) @ data.norms)
        beyond = relative(outside[~null], sigma[~null] ** 2, (noise * sigma)[~null])
        residual = float(np.maximum(residual, beyond))
    return {"residual": residual, "orthogonality": relative(times(V, V.T) - np.eye(len(V)), 1.0)}


def _is_complete(V: Array) -> bool:
    return len(V) == V.shape[1]


def errors_on_data(data: Centred, sigma: Array, V: Array) -> dict[str, float]:
    T = data.scores(V)
    return _errors(data, sigma, V, times(T, T.T), None if _is_complete(V) else data.loadings(T))


def errors_on_factor(data: Centred, sigma: Array, V: Array, R: Array) -> dict[str, float]:
    T = times(V, R.T)
    return _errors(data, sigma, V, times(T, T.T), None if _is_complete(V) else times(T, R))


def errors_on_scatter(data: Centred, sigma: Array, V: Array, S: Array) -> dict[str, float]:
    """Without another pass over the data, so the rounding of S itself counts as an error."""
    VS = times(V, S)
    errors = _errors(data, sigma, V, times(VS, V.T), None if _is_complete(V) else VS)
    errors["residual"] += relative(GRAM_ERROR * (V**2 @ data.norms**2), sigma**2)
    return errors


def omitted_variance(data: Centred, sigma: Array, V: Array) -> float:
    """By how much an axis outside V beats the weakest in V, as far as a Lanczos search finds.

    Residuals show that the axes are eigenvectors, but not that they are the leading ones.
    """
    d = V.shape[1]
    if _is_complete(V) or not len(V):
        return 0.0

    def outside(W: Array) -> Array:
        return without(without(W, V), V)

    def apply(W: Array) -> Array:
        return outside(data.loadings(data.scores(outside(W))))

    if d <= 64:
        largest = np.linalg.eigvalsh(apply(np.eye(d)))[-1]
    else:
        rng = np.random.default_rng(0)
        largest = leading_eigenpairs(
            apply, d, 1, width=4, tolerance=1e-4, max_steps=SEARCH_STEPS, rng=rng
        )[0][0]
    excess = np.sqrt(max(largest, 0.0)) - sigma.min()
    return relative(max(excess, 0.0), sigma.min(), noise_outside(data, V))


def noise_outside(data: Centred, V: Array) -> float:
    """The norm that rounding alone can give to the part of A outside the axes V."""
    uncovered = np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", V, V), 0) + ARITHMETIC_ERROR**2)
    return float(data.null_level(uncovered))
