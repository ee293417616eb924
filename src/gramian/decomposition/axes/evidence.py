"""How far some axes are from being the leading eigenvectors of S = AᵀA.

Every error is relative to the variances that it concerns, not to the largest, so a wrong small
variance shows. What rounding alone explains is allowed for.
"""

import math

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.certificate import Certificate
from gramian.core.jit import kernel
from gramian.core.threads import interruptible
from gramian.decomposition.axes.centred import ARITHMETIC_ERROR, GRAM_ERROR, Centred
from gramian.decomposition.axes.krylov import TINY, Eigenpairs, Operator, leading_eigenpairs
from gramian.decomposition.axes.products import inner_products, times, without

Errors = dict[str, float]

TOLERANCE = 1e-8
WEAK = 1e-5  # a Gram matrix is not to be trusted for a variance this far below its largest
SEARCH_STEPS = 40
LARGEST_RANK_CHECK = 2000  # the order of a Gram matrix that is formed for that alone
GRADED = 1e3  # columns whose rounding levels differ by this much can hide one another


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
    return float((np.abs(error) / (size + (rounding / TOLERANCE + TINY))).max(initial=0.0))


def uncovered(V: Array) -> Array:
    """The length of each coordinate vector outside the orthonormal rows of V, as one row."""
    return np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", V, V), ARITHMETIC_ERROR**2))[None]


@kernel()
def _worst_pairs(sigma: Array, noise: Array, VSV: Array, VV: Array) -> tuple[float, float]:
    """VSVᵀ − diag(σ²) as `relative` measures it, and VVᵀ − I. NaN passes through."""
    along = skew = 0.0
    for i in range(len(sigma)):
        for j in range(len(sigma)):
            size = sigma[i] * sigma[j]
            rounding = noise[i] * sigma[j] + sigma[i] * noise[j] + noise[i] * noise[j]
            error = abs(VSV[i, j] - size * (i == j)) / (size + rounding / TOLERANCE + TINY)
            along, skew = np.maximum(along, error), np.maximum(skew, abs(VV[i, j] - (i == j)))
    return along, skew


def _errors(data: Centred, sigma: Array, V: Array, VSV: Array, VS: Array | None) -> Errors:
    """The residual Sv − σ²v in two parts, along the axes and outside them, and VVᵀ − I."""
    noise, null = data.noise(V)
    if has_null := np.count_nonzero(sigma) < len(sigma):
        noise = np.where(sigma > 0, noise, 2 * null)
    along, skew = _worst_pairs(frozen(sigma), noise, frozen(VSV), frozen(inner_products(V)))
    errors = {"residual_along_axes": along, "orthogonality": skew}
    if VS is not None:
        outside = without(without(VS, V), V)
        lengths = np.sqrt(np.vecdot(outside, outside))
        if has_null:
            lengths *= sigma > 0
        if (worst := relative(lengths, sigma * sigma)) > TOLERANCE / 100:
            rounding = (noise + data.noise(uncovered(V))[0]) * sigma
            worst = relative(lengths, sigma * sigma, rounding)
        errors["residual_outside_axes"] = worst
    return errors


def _is_complete(V: Array) -> bool:
    return len(V) == V.shape[1]


def errors_on_data(data: Centred, sigma: Array, V: Array) -> Errors:
    T, VS = (data.scores(V), None) if _is_complete(V) else data.there_and_back(V)
    return _errors(data, sigma, V, inner_products(T), VS)


def errors_on_images(
    data: Centred, sigma: Array, V: Array, pairs: Eigenpairs, left: bool
) -> Errors:
    """From the products with AᵀA that found the axes, whose own rounding counts as an error.

    If they were `left` products, with AAᵀ, then v = Aᵀu / σ: so Av is the image of u over σ, and
    the residual of v is at most σ₁ / σ times that of u. Null axes are measured on the data.
    """
    _, vectors, images = pairs
    real = sigma[: len(vectors)]
    T = images / real[:, None]
    if len(real) < len(sigma):
        T = np.vstack([T, data.scores(V[len(real) :])])
    errors = _errors(data, sigma, V, inner_products(T) if left else times(images, V.T), None)
    sizes = real**3 / real[0] if left else real**2
    outside = np.linalg.norm(without(images, vectors), axis=1)
    errors["residual_outside_axes"] = relative(outside, sizes)
    errors["covariance_rounding"] = relative(data.gram_rounding, sizes)
    return errors


def errors_on_factor(data: Centred, sigma: Array, V: Array, R: Array) -> Errors:
    T = times(V, R.T)
    return _errors(data, sigma, V, inner_products(T), None if _is_complete(V) else times(T, R))


def errors_on_scatter(data: Centred, sigma: Array, V: Array, remeasure: bool) -> Errors:
    """From S as it was formed, whose own rounding counts as an error.

    With `remeasure`, the axes that are too weak for that are checked on the data.
    """
    rounding = GRAM_ERROR * (V**2 @ data.norms**2)
    weak = (sigma**2 <= WEAK * sigma[0] ** 2) & (rounding > 0) if remeasure else None
    if weak is not None and (not data.is_tall or weak.mean() > 0.5):  # then all cost no more
        return errors_on_data(data, sigma, V)
    VS = times(V, data.gram)
    VSV = times(VS, V.T)
    if weak is not None:
        rounding[weak] = 0
        if sigma[weak].any():
            T, VS[weak] = data.there_and_back(V[weak])
            rows = VS[weak] @ V.T
        else:  # the length of a null axis's scores bounds their products with all others
            T = data.scores(V[weak])
            rows = np.outer(np.sqrt(np.einsum("ij,ij->i", T, T)), sigma)
        VSV[weak] = rows
        VSV[:, weak] = rows.T
        VSV[np.ix_(weak, weak)] = inner_products(T)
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
    found = leading_eigenpairs(
        apply, d, 1, width=4, tolerance=1e-4, max_steps=SEARCH_STEPS, rng=rng
    )
    return float(found.values[0])


def omitted_variance(data: Centred, sigma: Array, V: Array) -> float:
    """By how much an axis outside V beats the weakest in V.

    Residuals show that the axes are eigenvectors, but not that they are the leading ones.
    """
    if _is_complete(V) or not len(V):
        return 0.0
    if not sigma.all():  # all that is left must be null, in columns of any scale
        real, levels = V[sigma > 0], data.column_levels
        probes = np.random.default_rng(0).standard_normal((4, len(levels)))
        probes = without(without(probes / np.where(levels > 0, levels, np.inf), real), real)
        spreads = np.linalg.norm(data.scores(probes), axis=1)
        return relative(spreads, 0.0, 2 * data.null_level(probes))
    largest = largest_outside(lambda W: data.there_and_back(W)[1], V)
    excess = np.sqrt(max(largest, 0.0)) - sigma.min()
    return relative(max(excess, 0.0), sigma.min(), noise_outside(data, V))


def _is_graded(data: Centred) -> bool:
    levels = data.column_levels[data.norms > 0]
    return bool(levels.max() > GRADED * levels.min())


def lost_axes(data: Centred, sigma: Array) -> int:
    """At least how many axes are called null and are not, by the rank of the scaled columns.

    Mixed with a null axis of large columns, a faint axis of small ones passes for null too.
    """
    real = np.count_nonzero(sigma)
    if real == len(sigma) or real >= data.largest_rank:
        return 0
    is_dear = min(data.X.shape) > LARGEST_RANK_CHECK and not data.has_gram
    if is_dear or not _is_graded(data):
        return 0
    levels = data.column_levels[live := data.norms > 0]
    scale = np.zeros(len(live))
    scale[live] = 1 / np.hypot(4 * levels, 2 * GRAM_ERROR**0.5 * data.norms[live])
    G = data.scaled_gram(scale)
    values = interruptible(lambda: np.linalg.eigvalsh(G), 2 * len(G) ** 3)
    return max(int(np.count_nonzero(values > len(levels)) - real), 0)


def is_swamped(data: Centred, sigma: Array, V: Array) -> bool:
    """Whether large, dependent columns leave rounding that could have turned a faint axis."""
    faintest = sigma[real - 1] if (real := np.count_nonzero(sigma)) else np.inf
    if faintest * TOLERANCE > ARITHMETIC_ERROR * (V.shape[1] * data.total) ** 0.5:
        return False
    rounding = data.noise(uncovered(V[:real]))[0][0]
    return bool(rounding > faintest * TOLERANCE) and _is_graded(data)


def omissions(data: Centred, sigma: Array, V: Array) -> Errors:
    return {
        "omitted_variance": omitted_variance(data, sigma, V),
        "lost_axes": lost_axes(data, sigma),
    }


def noise_outside(data: Centred, V: Array) -> float:
    """The norm that rounding alone can give to the part of A outside the axes V."""
    lengths = uncovered(V)
    # Of a column that the axes all but cover, the subtraction in `uncovered` leaves no digits.
    if len(covered := np.flatnonzero(lengths[0] < 1e-6)):
        left = without(without(1.0 * (covered[:, None] == np.arange(V.shape[1])), V), V)
        lengths[0, covered] = np.maximum(np.linalg.norm(left, axis=1), ARITHMETIC_ERROR)
    return float(data.null_level(lengths)[0])
