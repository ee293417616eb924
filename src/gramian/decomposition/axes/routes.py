"""The leading singular values and axes of A, by the quickest route whose certificate holds.

Candidates come cheapest first, and the first that is certified is the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.memory import require_memory
from gramian.core.moments import r_factor
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.centred import GRAM_ERROR, Centred
from gramian.decomposition.axes.conventions import fix_signs, tidy
from gramian.decomposition.axes.counts import count_for_share
from gramian.decomposition.axes.evidence import TOLERANCE, WEAK, certificate
from gramian.decomposition.axes.factor import (
    careful_factor,
    careful_svd,
    cholesky_factor,
    polish,
    quick_svd,
    rotation,
    without_rounding,
)
from gramian.decomposition.axes.krylov import (
    Eigenpairs,
    Operator,
    leading_eigenpairs,
    suits_lanczos,
    top_eigenpairs,
)
from gramian.decomposition.axes.products import times, without
from gramian.decomposition.axes.reading import centre

Wanted = int | float  # a number of axes, or the share of the variance that they must exceed

GRAM_NULL = 1e-13  # a Gram matrix cannot tell an eigenvalue this far below its largest from 0
EVEN = 1e3  # variances within this factor of one another need no sorting
LARGEST_FACTOR = 1e7  # cells of one that is formed only for a second opinion
POLISHES = 2
FEW_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class Axes:
    """Singular values σ in falling order, with the right singular vectors as the rows of V."""

    sigma: Array
    V: Array
    route: str
    certificate: Certificate


def _count(squares: Array, wanted: Wanted) -> int:
    return wanted if isinstance(wanted, int) else count_for_share(squares, wanted)


def _eigenpairs(G: Array, wanted: Wanted) -> tuple[Array, Array]:
    """At least the wanted eigenpairs of a Gram matrix, apart from those of its rows of zeros."""
    count, sizes = wanted if isinstance(wanted, int) else len(G), G.diagonal()
    if sizes.max() < EVEN * sizes.min():
        values, V = top_eigenpairs(G, count)
        return np.maximum(values, 0.0), V.copy()
    # Householder's reduction keeps the small eigenvalues best if the large entries come first.
    order = (-sizes).argsort(kind="stable")[: np.count_nonzero(sizes > 0)]
    values, vectors = top_eigenpairs(G.take(order, 0).take(order, 1), count)
    V = np.zeros((len(values), len(G)))
    V[:, order] = vectors
    return np.maximum(values, 0.0), V


def _certified(data: Centred, sigma: Array, V: Array, route: str, errors: evidence.Errors) -> Axes:
    """Axes from a Gram matrix. Where its rounding could hide a stronger one, the data are asked."""
    found, hidden = certificate(**errors), TOLERANCE / GRAM_ERROR * sigma[-1] ** 2
    scale = data.total
    if scale > hidden and route == "covariance":  # which is blurred only by the columns left out
        scale = evidence.uncovered(V)[0] ** 2 @ data.norms**2
    if scale > hidden and found.ok and np.count_nonzero(sigma) < data.largest_rank:
        found = certificate(**errors, omitted_variance=evidence.omitted_variance(data, sigma, V))
    return Axes(sigma, V, route, found)


def _from_scatter(data: Centred, values: Array, V: Array, count: int) -> Iterator[Axes]:
    """Eigenvectors of AᵀA, if it resolves them. Any that seem null are tried on the data."""
    has_faint = False
    if values[-1] < WEAK * values[0]:
        rounding = GRAM_ERROR * (V**2 @ data.norms**2)
        if np.any((rounding < values) & (rounding > TOLERANCE * values)):
            return
        values, has_faint = values * (rounding < values), bool(np.any(rounding >= values))
    sigma, V = tidy(data, np.sqrt(values), V, count)
    errors = evidence.errors_on_scatter(data, sigma, V, remeasure=has_faint)
    yield _certified(data, sigma, V, "covariance", errors)


def _from_pairs(
    data: Centred, pairs: Eigenpairs, left: bool, count: int, route: str
) -> Iterator[Axes]:
    """The axes that go with eigenpairs of AᵀA or, if `left`, of AAᵀ."""
    real = np.count_nonzero(pairs.values > GRAM_NULL * pairs.values[:1])
    pairs = Eigenpairs(*(part[:real] for part in pairs))
    found = np.sqrt(pairs.values)
    V = data.loadings(pairs.vectors / found[:, None]) if left else pairs.vectors
    sigma, V = tidy(data, found, V * (data.norms > 0), count)
    if real and (left or real == count) and np.array_equal(sigma[:real], found):
        errors = evidence.errors_on_images(data, sigma, V, pairs, left)
        yield _certified(data, sigma, V, route, errors)
    yield _certified(data, sigma, V, route, evidence.errors_on_data(data, sigma, V))


def _lanczos(data: Centred, count: int, seed: int) -> Iterator[Axes]:
    """Multiply through the data until that has cost as much as the Gram matrix, and then form it.

    So whatever the spectrum, this takes at most about twice as long as the better of the two.
    """
    width, passes = data.block_width(count), data.passes_worth_a_gram(count)
    most = 2 * min(data.X.shape) // width

    def solve(apply: Operator, left: bool, steps: float) -> Iterator[Axes]:
        pairs = leading_eigenpairs(
            apply,
            data.X.shape[0 if left else 1],
            count,
            width=width,
            tolerance=TOLERANCE / (10 if left else 2),
            max_steps=int(min(max(steps, count / width + 1), most)),
            rng=np.random.default_rng(seed),
        )
        return _from_pairs(data, pairs, left, count, "lanczos")

    if passes:
        yield from solve(data.gram_times, data.passes_are_left, passes)
    if passes < most:
        yield from solve(lambda V: times(V, data.gram.T), data.is_wide, most)


def _peeled(data: Centred, values: Array, V: Array) -> tuple[Array, Array]:
    """Keep the strong eigenvectors of AᵀA, and do the same again on the scores of the weak ones."""
    split = np.count_nonzero(values > WEAK * values[:1])
    sigma, strong, weak = np.sqrt(values), V[:split], V[split:]
    if not (split and len(weak)):
        return sigma, V
    couplings = times(data.there_and_back(weak)[1], strong.T)
    angles = rotation(couplings, values[split:], values[:split])
    strong, weak = strong + times(angles.T, weak), weak - times(angles, strong)
    rest = centre(data.scores(weak).T, None, with_scatter=True, centred=False)
    sigma[split:] = rest.norms * rest.unit
    if np.any(sigma[split:] > data.noise(weak)[0] / len(weak) ** 0.5):  # or all turns are null
        if len(weak) > 10 * split + 64:  # at this rate, peeling would take many rounds
            inner, turn = quick_svd(careful_factor(rest))
        else:
            inner, turn = _peeled(rest, *_eigenpairs(rest.gram, len(weak)))
        sigma, weak = np.append(sigma[:split], inner * rest.unit), times(turn, weak)
    return sigma, np.vstack([strong, weak])


def _refined(data: Centred, values: Array, V: Array, wanted: Wanted) -> Axes:
    sigma, V = _peeled(data, values, V)
    sigma, V = tidy(data, sigma, V, _count(sigma**2, wanted))
    errors = evidence.errors_on_scatter(data, sigma, V, remeasure=True)
    return _certified(data, sigma, V, "covariance", errors)


def _from_factor(data: Centred, R: Array, wanted: Wanted, clean: bool = False) -> Iterator[Axes]:
    """The SVD of R or, to `clean` it, of what rounding does not explain. R itself is the judge."""
    solved = without_rounding(R) if clean else R
    order = np.argsort(-data.norms, kind="stable")[: np.count_nonzero(data.norms)]
    graded = solved[:, order]
    if len(graded) > len(order):
        graded = r_factor(graded)
    for svd in (quick_svd, careful_svd):
        sigma, vectors = svd(graded)
        V = np.zeros((len(sigma), R.shape[1]))
        V[:, order] = vectors
        for _ in range(POLISHES):
            sigma, V = polish(solved, sigma, V)
            kept = tidy(data, sigma, V, _count(sigma**2, wanted))
            yield Axes(*kept, "svd", certificate(**evidence.errors_on_factor(data, *kept, R)))


def _candidates(data: Centred, wanted: Wanted, seed: int | None) -> Iterator[Axes]:
    size = min(data.X.shape)
    if seed is not None and suits_lanczos(size, wanted):
        yield from _lanczos(data, int(wanted), seed)
    require_memory(40.0 * size**2, f"Finding so many axes of {size:,}", "Ask for a small number.")
    values, vectors = _eigenpairs(data.gram, wanted)
    count = _count(values, wanted)
    if data.is_wide:
        U = vectors[:count]
        pairs = Eigenpairs(values[:count], U, times(U, data.gram.T))
        yield from _from_pairs(data, pairs, True, count, "gram")
    else:
        yield from _from_scatter(data, values[:count], vectors[:count], count)
        if data.is_tall and (R := cholesky_factor(data, TOLERANCE / 2)) is not None:
            yield from _from_factor(data, R, wanted)
        if len(values) < np.count_nonzero(data.norms):
            values, vectors = _eigenpairs(data.gram, size)
        yield _refined(data, values, vectors, wanted)
    yield from _from_factor(data, careful_factor(data), wanted)


def _first_certified(data: Centred, candidates: Iterator[Axes]) -> Axes:
    """Or else the last."""
    for axes in candidates:
        if not axes.certificate.ok:
            continue
        if not (lost := evidence.lost_axes(data, axes.sigma)):
            return axes
        axes = replace(axes, certificate=certificate(**axes.certificate.details, lost_axes=lost))
    return axes


def principal_axes(data: Centred, wanted: Wanted, seed: int | None) -> Axes:
    """The leading axes of A. `seed` starts the iterative route; without it, that is not taken."""
    if data.total == 0 or wanted == 0:
        count = wanted if isinstance(wanted, int) else 1
        sigma, V = np.zeros(count), np.eye(count, len(data.norms))
        return Axes(sigma, V, "none", certificate(**evidence.errors_on_data(data, sigma, V)))
    axes = _first_certified(data, _candidates(data, wanted, seed))
    is_affordable = axes.route != "lanczos" or min(data.X.shape) * len(data.norms) < LARGEST_FACTOR
    if not axes.certificate.ok or (is_affordable and evidence.is_swamped(data, axes.sigma, axes.V)):
        cleaned = _first_certified(data, _from_factor(data, careful_factor(data), wanted, True))
        axes = cleaned if cleaned.certificate.ok else axes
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
