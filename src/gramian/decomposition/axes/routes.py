"""The leading singular values and axes of A, by the quickest route whose certificate holds.

Candidates come cheapest first, and the first that is certified is the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.memory import require_memory
from gramian.core.moments import r_factor
from gramian.core.threads import interruptible
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.centred import Centred, passes_worth_a_gram
from gramian.decomposition.axes.counts import count_for_share
from gramian.decomposition.axes.evidence import TOLERANCE, WEAK, certificate
from gramian.decomposition.axes.factor import (
    GRAM_ERROR,
    careful_factor,
    careful_svd,
    cholesky_factor,
    polish,
    quick_svd,
    rotation,
)
from gramian.decomposition.axes.krylov import leading_eigenpairs, suits_lanczos
from gramian.decomposition.axes.passes import WIDTH as QUICK_WIDTH
from gramian.decomposition.axes.products import times, without
from gramian.decomposition.axes.reading import centre

Wanted = int | float  # a number of axes, or the share of the variance that they must exceed

SIGN_TIE = 1e-6  # loadings this near in size count as equal
GRAM_NULL = 1e-13  # a Gram matrix cannot tell an eigenvalue this far below its largest from 0
POLISHES = 2
FEW_COLUMNS = 128
GRAM_COLUMNS_PER_QUICK_PASS, FEWEST_QUICK_PASSES = 20, 32


@dataclass(frozen=True, eq=False)
class Axes:
    """Singular values σ in falling order, with the right singular vectors as the rows of V."""

    sigma: Array
    V: Array
    route: str
    certificate: Certificate


def needs_scatter(shape: tuple[int, ...], wanted: Wanted | str) -> bool:
    """Whether AᵀA is sure to be needed, so that the first pass over the data should form it."""
    n, d = shape
    if not suits_lanczos(d, wanted):
        return n >= d
    is_quick = _quick_steps(shape) >= 2 * int(wanted)
    return n >= d and not (is_quick or passes_worth_a_gram(d, int(wanted)))


def _count(squares: Array, wanted: Wanted) -> int:
    return wanted if isinstance(wanted, int) else count_for_share(squares, wanted)


def _null_axes(data: Centred, V: Array, count: int) -> Array:
    """Orthonormal axes outside V that depend on its span alone: constant columns come first."""
    constant = np.flatnonzero(data.norms == 0)[:count]
    axes = np.zeros((count, V.shape[1]))
    axes[np.arange(len(constant)), constant] = 1
    if count > len(constant):
        live = data.norms > 0
        basis = V[:, live]
        others = np.random.default_rng(0).standard_normal((count - len(constant), basis.shape[1]))
        others = np.linalg.qr(without(without(others, basis), basis).T)[0].T
        axes[len(constant) :, live] = without(without(others, basis), basis)
    return axes


def _is_null(data: Centred, sigma: Array, V: Array) -> Array:
    """Whether rounding explains each of the values, which are in falling order."""
    null = sigma <= data.null_level(V)
    if null.sum() > 1 and len(coarse := np.flatnonzero(null & (sigma > data.arithmetic_noise(V)))):
        # The rounding of one column can hide only one axis, so the weakest have first claim on it.
        unclaimed = np.abs(r_factor((V[coarse[::-1]] * data.column_noise).T).diagonal())[::-1]
        null[coarse] = sigma[coarse] <= data.arithmetic_noise(V[coarse]) + unclaimed
    return null


def _tidy(data: Centred, sigma: Array, V: Array, count: int) -> tuple[Array, Array]:
    """`count` axes, where those that only rounding sets apart from null are null, and come last."""
    real = (-sigma).argsort(kind="stable")
    real = real[~_is_null(data, sigma[real], V[real])][:count]
    sigma, V = sigma[real], V[real]
    if missing := count - len(real):
        return np.append(sigma, np.zeros(missing)), np.vstack([V, _null_axes(data, V, missing)])
    return sigma, V


def _eigenpairs(G: Array, wanted: Wanted) -> tuple[Array, Array]:
    """At least the wanted eigenpairs of a Gram matrix, apart from those of its rows of zeros."""
    # Householder's reduction keeps the small eigenvalues best if the large entries come first.
    order = (-G.diagonal()).argsort(kind="stable")[: np.count_nonzero(G.diagonal() > 0)]
    graded, size = G.take(order, 0).take(order, 1), len(order)
    if isinstance(wanted, int) and 0 < 8 * wanted < size and 128 < size < 1000:
        top = (size - wanted, size - 1)
        values, vectors = scipy.linalg.eigh(graded, subset_by_index=top, check_finite=False)
    else:
        values, vectors = interruptible(lambda: np.linalg.eigh(graded), 8 * size**3)
    V = np.zeros((len(values), len(G)))
    V[:, order] = vectors.T[::-1]
    return np.maximum(values[::-1], 0), V


def _from_left(data: Centred, sigma: Array, U: Array) -> tuple[Array, Array]:
    """The axes that go with eigenvectors of AAᵀ."""
    real = sigma**2 > GRAM_NULL * sigma[:1] ** 2
    return sigma[real], data.loadings(U[real] / sigma[real, None])


def _certified(data: Centred, sigma: Array, V: Array, route: str, errors: evidence.Errors) -> Axes:
    """Axes from a Gram matrix. Where its rounding could hide a stronger one, the data are asked."""
    found = certificate(**errors)
    if found.ok and np.count_nonzero(sigma) < data.largest_rank:
        scale = data.total
        if route == "covariance" and GRAM_ERROR * scale > TOLERANCE * sigma[-1] ** 2:
            scale = evidence.uncovered(V) ** 2 @ data.norms**2
        if GRAM_ERROR * scale > TOLERANCE * sigma[-1] ** 2:
            omitted = evidence.omitted_variance(data, sigma, V)
            found = certificate(**errors, omitted_variance=omitted)
    return Axes(sigma, V, route, found)


def _from_gram(data: Centred, values: Array, vectors: Array, count: int, route: str) -> Axes:
    sigma = np.sqrt(np.maximum(values, 0))
    if data.is_wide:
        sigma, vectors = _from_left(data, sigma, vectors)
    sigma, V = _tidy(data, sigma, vectors, count)
    if data.is_wide or not data.has_gram:
        errors = evidence.errors_on_data(data, sigma, V)
    else:
        errors = evidence.errors_on_scatter(data, sigma, V, remeasure=False)
    return _certified(data, sigma, V, route, errors)


def _lanczos(data: Centred, count: int, seed: int) -> Axes:
    """Multiply through the data until that has cost as much as the Gram matrix, and then form it.

    So whatever the spectrum, this takes at most about twice as long as the better of the two.
    """
    size = min(data.X.shape)
    passes = data.passes_worth_a_gram(count)

    def apply(V: Array) -> Array:
        nonlocal passes
        passes -= 1
        return data.gram_times(V) if passes >= 0 else times(V, data.gram.T)

    width = data.block_width(count)
    values, vectors = leading_eigenpairs(
        apply,
        size,
        count,
        width=width,
        tolerance=TOLERANCE / 10,
        max_steps=2 * size // width,
        rng=np.random.default_rng(seed),
    )
    if not data.is_wide:
        vectors[:, data.norms == 0] = 0
    return _from_gram(data, values, vectors, count, "lanczos")


def _quick_steps(shape: tuple[int, ...]) -> int:
    """How many quick passes to try: about as many as Lanczos on the Gram matrix would cost."""
    steps = int(min(shape) / GRAM_COLUMNS_PER_QUICK_PASS / (1 - 0.7 * min(shape) / max(shape)))
    return steps if steps >= FEWEST_QUICK_PASSES else 0


def _quick_lanczos(data: Centred, count: int, steps: int, seed: int) -> Axes:
    """Lanczos on AᵀA or AAᵀ, whichever reads the table in its own order and once a step."""
    by_rows = data.has_quick_passes(count)
    values, V = leading_eigenpairs(
        (lambda V: data.there_and_back(V)[1]) if by_rows else data.back_and_there,
        data.X.shape[1 if by_rows else 0],
        count,
        width=QUICK_WIDTH,
        tolerance=TOLERANCE / (2 if by_rows else 10),
        max_steps=steps,
        rng=np.random.default_rng(seed),
    )
    sigma = np.sqrt(np.maximum(values, 0))
    if not by_rows:
        sigma, V = _from_left(data, sigma, V)
    V[:, data.norms == 0] = 0
    sigma, V = _tidy(data, sigma, V, count)
    return _certified(data, sigma, V, "lanczos", evidence.errors_on_data(data, sigma, V))


def _refined(data: Centred, values: Array, V: Array, wanted: Wanted) -> Axes:
    """Keep the strong eigenvectors of AᵀA, and run PCA again on the scores of the weak ones."""
    split = np.count_nonzero(values > WEAK * values[0])
    sigma, strong, weak = np.sqrt(values), V[:split], V[split:]
    if len(weak):
        T, VS = data.there_and_back(weak)
        angles = rotation(VS @ strong.T, values[split:], values[:split])
        strong, weak = strong + angles.T @ weak, weak - angles @ strong
        left = np.einsum("ij,ij->i", T, T) - angles**2 @ values[:split]
        if np.all(np.abs(left) < data.null_level(weak) ** 2 / len(weak)):  # as with one-hot columns
            sigma[split:], V = 0, np.vstack([strong, weak])
        else:
            rest = centre(data.scores(weak).T, None, with_scatter=True, centred=False)
            inner = principal_axes(rest, len(weak), None)
            sigma[split:], V = inner.sigma * rest.unit, np.vstack([strong, inner.V @ weak])
    sigma, V = _tidy(data, sigma, V, _count(sigma**2, wanted))
    errors = evidence.errors_on_scatter(data, sigma, V, remeasure=True)
    return _certified(data, sigma, V, "covariance", errors)


def _from_factor(data: Centred, R: Array, wanted: Wanted) -> Iterator[Axes]:
    order = np.argsort(-data.norms, kind="stable")[: np.count_nonzero(data.norms)]
    graded = R[:, order]
    if len(graded) > len(order):
        graded = r_factor(graded)
    for svd in (quick_svd, careful_svd):
        sigma, vectors = svd(graded)
        V = np.zeros((len(sigma), R.shape[1]))
        V[:, order] = vectors
        for _ in range(POLISHES):
            sigma, V = polish(R, sigma, V)
            kept = _tidy(data, sigma, V, _count(sigma**2, wanted))
            yield Axes(*kept, "svd", certificate(**evidence.errors_on_factor(data, *kept, R)))


def _candidates(data: Centred, wanted: Wanted, seed: int | None) -> Iterator[Axes]:
    size = min(data.X.shape)
    if seed is not None and suits_lanczos(size, wanted):
        steps = 0 if data.has_gram else _quick_steps(data.X.shape)
        count = int(wanted)
        if steps >= 2 * count and (data.has_quick_passes(count) or data.has_quick_columns(count)):
            yield _quick_lanczos(data, count, steps, seed)
        yield _lanczos(data, count, seed)
    require_memory(40.0 * size**2, f"Finding so many axes of {size:,}", "Ask for a small number.")
    values, vectors = _eigenpairs(data.gram, wanted)
    count, name = _count(values, wanted), "gram" if data.is_wide else "covariance"
    yield _from_gram(data, values[:count], vectors[:count], count, name)
    if not data.is_wide:
        if (R := cholesky_factor(data, TOLERANCE / 2)) is not None:
            yield from _from_factor(data, R, wanted)
        if len(values) < np.count_nonzero(data.norms):
            values, vectors = _eigenpairs(data.gram, size)
        yield _refined(data, values, vectors, wanted)
    yield from _from_factor(data, careful_factor(data), wanted)


def fix_signs(V: Array) -> Array:
    """Make each axis's largest loading positive (of ties, the first), and give the signs used."""
    size = np.abs(V)
    first = (size >= (1 - SIGN_TIE) * size.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(V[np.arange(len(V)), first])
    V *= signs[:, None]
    V += 0.0  # turns −0 into 0
    return signs


def principal_axes(data: Centred, wanted: Wanted, seed: int | None) -> Axes:
    """The leading axes of A. `seed` starts the iterative route; without it, that is not taken."""
    if data.total == 0 or wanted == 0:
        count = wanted if isinstance(wanted, int) else 1
        sigma, V = np.zeros(count), np.eye(count, len(data.norms))
        return Axes(sigma, V, "none", certificate(**evidence.errors_on_data(data, sigma, V)))
    for axes in _candidates(data, wanted, seed):
        if axes.certificate.ok:
            break
    fix_signs(axes.V)
    return axes


def remainder(data: Centred, sigma: Array, V: Array) -> float:
    """The sum of the squared singular values after those given."""
    if len(V) >= data.largest_rank or not sigma.all():
        return 0.0
    rest = data.total - float(sigma @ sigma)
    if TOLERANCE * rest > 1e3 * EPS * data.total:
        return rest
    if data.scatter is not None and V.shape[1] <= FEW_COLUMNS:
        outside = without(without(np.eye(V.shape[1]), V), V)
        rest = float(np.sum(outside @ data.scatter * outside))
        rounding = GRAM_ERROR * np.sum(outside**2 @ data.norms**2)
        if TOLERANCE * rest > 10 * rounding + evidence.noise_outside(data, V) ** 2:
            return rest
    # What the tolerance lets the axes miss could swamp so small a rest: a power step takes it in.
    V = V + without(without(data.there_and_back(V)[1], V), V) / sigma[:, None] ** 2
    rest = data.unexplained(V)
    return rest if rest > evidence.noise_outside(data, V) ** 2 else 0.0
