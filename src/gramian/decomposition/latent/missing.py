"""Principal components of a table with missing cells, by accelerated EM."""

from dataclasses import replace
from functools import partial

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.memory import require_memory
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.components import Components, Fit, divisor
from gramian.decomposition.axes.conventions import fix_signs
from gramian.decomposition.axes.costs import needs_scatter
from gramian.decomposition.axes.products import without
from gramian.decomposition.axes.reading import centre
from gramian.decomposition.axes.routes import principal_axes, remainder
from gramian.decomposition.latent.acceleration import Point, descend
from gramian.decomposition.latent.em import Factors, differences, evaluate, refold
from gramian.decomposition.latent.incomplete import Incomplete

TOLERANCE = 1e-6
MAX_PASSES = 1000
STAGE_PASSES = 200


def certificate(**errors: float) -> Certificate:
    return replace(
        evidence.certificate(**errors),
        measure="relative residual of the likelihood equations",
        tolerance=TOLERANCE,
        advice="Ask for fewer components, or bring the columns to one scale.",
    )


def _leading(table: Incomplete, X: Array, count: int) -> Components:
    weights = table.weights if table.is_weighted else None
    data = centre(X, weights, with_scatter=needs_scatter(X, count))
    axes, scale = principal_axes(data, count, 0), data.unit**2 / data.weight
    rest = remainder(data, axes.sigma, axes.V) * scale
    return Components(data.mean * data.unit, axes.V, axes.sigma**2 * scale, rest)


def _descend_by_stages(table: Incomplete, start: Factors, tolerance: float) -> tuple[Point, int]:
    """Let the noise fall only tenfold at a time.

    With little noise EM crawls, so the loadings must be nearly right before it gets there.
    """
    x, passes = start.packed(), 0
    floor = max(start.noise, float(start.W[-1] @ start.W[-1])) / 10
    while True:
        is_last = floor <= table.least_noise or passes >= MAX_PASSES - STAGE_PASSES
        stage = table if is_last else replace(table, noise_floor=floor)
        most = MAX_PASSES - passes if is_last else STAGE_PASSES
        point, made = descend(partial(evaluate, stage), x, tolerance * (1 if is_last else 10), most)
        x, passes, floor = point.x, passes + made, floor / 10
        if is_last:
            return point, passes


def fit_latent(
    table: Incomplete, rank: int, tolerance: float = TOLERANCE / 10, max_passes: int = MAX_PASSES
) -> tuple[Factors, float, int]:
    """The model of the shifted table with `rank` factors, its residual, and the passes made."""
    require_memory(
        48 * len(table.origin) * rank**2,
        f"A fit of {rank} components with missing cells",
        "Ask for fewer.",
    )
    first = _leading(table, table.filled(), rank)
    noise = max(first.noise, table.least_noise)
    # A factor of no length would stay so.
    lengths = np.sqrt(np.maximum(first.variances - noise, noise / 100))
    start = Factors(first.mean, first.V * lengths[:, None], noise)
    point, passes = descend(partial(evaluate, table), start.packed(), tolerance, max_passes)
    if rank and max_passes == MAX_PASSES and point.residual > TOLERANCE:
        second, more = _descend_by_stages(table, start, tolerance)
        passes += more
        if second.residual <= TOLERANCE or second.value < point.value:
            point = second
    return refold(table, Factors.unpacked(point.x, table), outwards=True), point.residual, passes


def _extend(table: Incomplete, model: Factors, count: int) -> Components:
    """`count` components: the model's, and then those of what it leaves of the imputed table."""
    own, d = model.components(), len(table.origin)
    if count == len(own.V):
        return own
    outside = np.linalg.svd(own.V)[2][len(own.V) :] if count == d else None
    left = model.on(table).impute(table.X) - own.mean
    left = without(without(left, own.V), own.V) if outside is None else left @ outside.T
    extra = _leading(table, left, count - len(own.V))
    V = extra.V if outside is None else extra.V @ outside
    V = np.linalg.qr(np.vstack([own.V, V]).T)[0].T[len(own.V) :]
    is_real = extra.total > own.rest / 1000  # and not the rounding of a table with no noise
    shares = extra.shares if is_real else np.full(len(V), 1 / (d - len(own.V)))
    variances = np.r_[own.variances, own.rest * shares]
    rest = own.rest * (extra.rest / extra.total if is_real else (d - count) / (d - len(own.V)))
    return Components(own.mean, np.vstack([own.V, V]), variances, rest)


def fit_incomplete(table: Incomplete, count: int, ddof: int) -> Fit:
    """The leading `count` components, in the units of the table as it was given."""
    model, residual, passes = fit_latent(table, min(count, table.largest_rank))
    found = _extend(table, model, count)
    fix_signs(found.V)
    scale = table.unit**2 / divisor(1, table.sample, ddof)
    mean = table.origin + found.mean * table.unit
    found = Components(mean, found.V, found.variances * scale, found.rest * scale)
    weight = divisor(table.total_weight, table.sample, ddof)
    verdict = certificate(residual=residual)
    return Fit(found, table.sample, weight, "em", verdict, passes)


def errors_of_incomplete(table: Incomplete, stated: Components, ddof: int) -> evidence.Errors:
    """How far one pass moves the stated model, and how far its further axes are from right."""
    scale = table.unit**2 / divisor(1, table.sample, ddof)
    mean = (stated.mean - table.origin) / table.unit
    stated = Components(mean, stated.V, stated.variances / scale, stated.rest / scale)
    V, variances, rank = stated.V, stated.variances, min(len(stated.V), table.largest_rank)
    errors = {"orthogonality": float(np.abs(V @ V.T - np.eye(len(V))).max(initial=0))}
    own = Components(mean, V[:rank], variances[:rank], stated.rest + variances[rank:].sum())
    model = Factors.of(own, table.least_noise)
    if certificate(**errors).ok and np.isfinite(model.packed()).all():
        errors["residual"] = evaluate(table, refold(table, model, outwards=False).packed()).residual
    else:
        errors["residual"] = np.nan
    if certificate(**errors).ok:
        errors |= differences(table, stated, _extend(table, model, len(V)))
    return errors
