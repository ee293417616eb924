"""How far some axes are from being the leading eigenvectors of S = AᵀA.

Every error is relative to the variances that it concerns, not to the largest, so a wrong small
variance shows. What rounding alone explains is allowed for.
"""

import math

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.decomposition.axes.centred import ARITHMETIC_ERROR, Centred
from gramian.decomposition.axes.factor import GRAM_ERROR
from gramian.decomposition.axes.krylov import Operator, leading_eigenpairs
from gramian.decomposition.axes.products import times, without

Errors = dict[str, float]

TOLERANCE = 1e-8
WEAK = 1e-5  # a Gram matrix is not to be trusted for a variance this far below its largest
SEARCH_STEPS = 40
TINY = 1e-200  # makes 0 / 0 zero, and is far below any sum of squares of `Centred` data


def certificate(**errors: float) -> Certificate:
    """The verdict on some named errors: the worst of them, or NaN if any is."""
    return Certificate(
        measure="relative eigen-residual",
        value=math.nan if math.isnan(sum(errors.values())) else max(errors.values()),
        tolerance=TOLERANCE,
        advice="These are not the principal axes of these data: fit again with svd_solver='full'.",
        details=errors,
    )


def relative(error: Array | float, size: Array | float, rounding: Array | float = 0.0) -> float:
    """The largest error / size, scaled so that an error of `rounding` is just tolerated."""
    return float((np.abs(error) / (size + rounding / TOLERANCE + TINY)).max(initial=0.0))


def uncovered(V: Array) -> Array:
    """The length of each coordinate vector outside the orthonormal rows of V."""
    return np.sqrt(np.maximum(1 - (V * V).sum(axis=0), ARITHMETIC_ERROR**2))


def _errors(data: Centred, sigma: Array, V: Array, VSV: Array, VS: Array | None) -> Errors:
    """The residual Sv − σ²v in two parts, along the axes and outside them, and VVᵀ − I."""
    noise, identity = data.arithmetic_noise(V), np.eye(len(V))
    if not sigma.all():
        noise = np.where(sigma > 0, noise, 2 * data.null_level(V))
    sizes, rounding = sigma[:, None] * sigma, noise[:, None] * (sigma + noise / 2)
    errors = {
        "residual_along_axes": relative(VSV - sizes * identity, sizes, rounding + rounding.T),
        "orthogonality": float(np.abs(times(V, V.T) - identity).max(initial=0.0)),
    }
    if VS is not None:
        outside = np.sqrt((without(without(VS, V), V) ** 2).sum(axis=1)) * (sigma > 0)
        noise += data.arithmetic_noise(uncovered(V))
        errors["residual_outside_axes"] = relative(outside, sigma**2, noise * sigma)
    return errors


def _is_complete(V: Array) -> bool:
    return len(V) == V.shape[1]


def errors_on_data(data: Centred, sigma: Array, V: Array) -> Errors:
    T, VS = (data.scores(V), None) if _is_complete(V) else data.there_and_back(V)
    return _errors(data, sigma, V, times(T, T.T), VS)


def errors_on_factor(data: Centred, sigma: Array, V: Array, R: Array) -> Errors:
    T = times(V, R.T)
    return _errors(data, sigma, V, times(T, T.T), None if _is_complete(V) else times(T, R))


def errors_on_scatter(data: Centred, sigma: Array, V: Array, remeasure: bool) -> Errors:
    """From S as it was formed, whose own rounding counts as an error.

    With `remeasure`, the axes that are too weak for that are checked on the data.
    """
    VS = times(V, data.gram)
    VSV = times(VS, V.T)
    rounding = GRAM_ERROR * (V**2 @ data.norms**2)
    if remeasure:
        weak = (sigma**2 <= WEAK * sigma[0] ** 2) & (rounding > 0)
        rounding[weak] = 0
        if sigma[weak].any():
            T, VS[weak] = data.there_and_back(V[weak])
            rows = VS[weak] @ V.T
        else:  # the length of a null axis's scores bounds their products with all others
            T = data.scores(V[weak])
            rows = np.outer(np.sqrt(np.einsum("ij,ij->i", T, T)), sigma)
        VSV[weak] = rows
        VSV[:, weak] = rows.T
        VSV[np.ix_(weak, weak)] = times(T, T.T)
    errors = _errors(data, sigma, V, VSV, None if _is_complete(V) else VS)
    errors["covariance_rounding"] = relative(rounding, sigma**2)
    return errors


def largest_outside(operator: Operator, V: Array) -> float:
    """The largest eigenvalue outside the orthonormal rows of V, as far as Lanczos finds."""
    d = V.shape[1]

    def outside(W: Array) -> Array:
        return without(without(W, V), V)

    def apply(W: Array) -> Array:
        return outside(operator(outside(W)))

    if d <= 64:
        return float(np.linalg.eigvalsh(apply(np.eye(d)))[-1])
    rng = np.random.default_rng(0)
    return float(
        leading_eigenpairs(apply, d, 1, width=4, tolerance=1e-4, max_steps=SEARCH_STEPS, rng=rng)[
            0
        ][0]
    )


def omitted_variance(data: Centred, sigma: Array, V: Array) -> float:
    """By how much an axis outside V beats the weakest in V.

    Residuals show that the axes are eigenvectors, but not that they are the leading ones.
    """
    if _is_complete(V) or not len(V):
        return 0.0
    if not sigma.all():  # all that is left must be null, in columns of any scale
        real, levels = V[sigma > 0], ARITHMETIC_ERROR * data.norms + data.column_noise
        probes = np.random.default_rng(0).standard_normal((4, len(levels)))
        probes = without(without(probes / np.where(levels > 0, levels, np.inf), real), real)
        spreads = np.linalg.norm(data.scores(probes), axis=1)
        return relative(spreads, 0.0, 2 * data.null_level(probes))
    largest = largest_outside(lambda W: data.there_and_back(W)[1], V)
    excess = np.sqrt(max(largest, 0.0)) - sigma.min()
    return relative(max(excess, 0.0), sigma.min(), noise_outside(data, V))


def noise_outside(data: Centred, V: Array) -> float:
    """The norm that rounding alone can give to the part of A outside the axes V."""
    return float(data.null_level(uncovered(V)))
