"""Principal components of a table with missing cells: probabilistic PCA, by accelerated EM.

The objective is the likelihood of the observed cells, times a Gaussian prior on each column's
loadings. Its precision is in proportion to the column's missing share, so it leaves complete
columns alone, and keeps a column of few cells from fitting their noise.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.memory import require_memory
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.components import Components, Fit, divisor
from gramian.decomposition.axes.factor import jacobi_svd
from gramian.decomposition.axes.products import without
from gramian.decomposition.axes.reading import centre
from gramian.decomposition.axes.routes import fix_signs, principal_axes
from gramian.decomposition.latent.acceleration import Point, descend
from gramian.decomposition.latent.incomplete import Incomplete
from gramian.decomposition.latent.posterior import LOG_2PI, Latent

TOLERANCE = 1e-6
MAX_PASSES = 1000
PRIOR_SHARE = 0.25  # of a column's variance, which the prior expects the factors to explain


def certificate(**errors: float) -> Certificate:
    return replace(
        evidence.certificate(**errors),
        measure="relative residual of the likelihood equations",
        tolerance=TOLERANCE,
        advice="The observed cells do not settle so many components: ask for fewer.",
    )


def as_latent(model: Components, least_noise: float) -> Latent:
    noise = max(model.noise, least_noise)
    lengths = np.sqrt(np.maximum(model.variances - noise, 0))
    return Latent(model.mean, model.V * lengths[:, None], np.full(len(model.mean), noise))


def as_components(model: Latent) -> Components:
    (k, d), noise = model.W.shape, float(model.noise[0])
    lengths, V = jacobi_svd(model.W) if k else (np.empty(0), model.W)
    return Components(model.mean, V, lengths**2 + noise, noise * (d - k))


def _differences(table: Incomplete, a: Components, b: Components) -> evidence.Errors:
    """How far a is from being the components of b's Gaussian, relative to each variance."""
    cosines, deviations = a.V @ b.V.T, np.sqrt(np.maximum(a.variances, table.least_noise))
    image = cosines * (b.variances - b.noise)
    along = image @ cosines.T + np.diag(b.noise - a.variances)
    outside = np.linalg.norm(image @ without(without(b.V, a.V), a.V), axis=1)
    noise = max(a.noise, table.least_noise)
    return {
        "residual_along_axes": evidence.relative(along, np.outer(deviations, deviations)),
        "residual_outside_axes": evidence.relative(outside, deviations**2),
        "noise_variance": evidence.relative(a.noise - b.noise, noise),
        "mean": evidence.relative(
            a.mean - b.mean,
            np.sqrt(table.variances + noise),
            4 * EPS * np.abs(table.origin) / table.unit,
        ),
    }


def _expectations(table: Incomplete, model: Latent) -> tuple[Array, Array, Array, Array]:
    """With z̃ = (z, 1): each column's Σ z̃z̃ᵀ and Σ z̃y, all rows' Σ z̃z̃ᵀ, and Σ (e², z², log|M|)."""
    k, d = model.W.shape
    a, b = np.tril_indices(k + 1)

    def work(rows: slice) -> list[Array]:
        squares, cross = np.zeros((len(a), d)), np.zeros((k + 1, d))
        overall, sums = np.zeros(len(a)), np.zeros(3)
        for tile in model.tiles(table.X, rows):
            w = table.weights[tile.rows]
            moments = tile.moments * w if table.is_weighted else tile.moments
            squares += moments @ tile.mask
            cross += moments[-k - 1 :] @ tile.Y
            overall += tile.moments @ w
            lengths = np.einsum("ij,ij->j", tile.z, tile.z)
            sums += model.misfit(tile) @ w, lengths @ w, (np.log(tile.pivots) @ w).sum()
        return [squares, cross, overall, sums]

    squares, cross, overall, sums = summarise_rows(
        work, len(table.X), model.nanoseconds_per_row, lambda x, y: list(map(np.add, x, y))
    )
    place = np.empty((k + 1, k + 1), int)
    place[a, b] = place[b, a] = np.arange(len(a))
    return squares.T[:, place], cross.T, overall[place], sums


def _standardise(W: Array, mean: Array, Z: Array, prior: Array) -> tuple[Array, Array]:
    """Give the factors the mean and covariance Σ that suit them best, and fold these into W.

    Without this, EM crawls when the noise is small. Σ solves ΣPΣ / n + Σ = cov(z), where P is the
    prior's pull on W.
    """
    n, centre = Z[-1, -1], Z[-1, :-1] / Z[-1, -1]
    L = np.linalg.cholesky(Z[:-1, :-1] / n - np.outer(centre, centre))
    pulls, U = np.linalg.eigh(L.T @ (W * prior) @ W.T @ L / n)
    half = L @ U * np.sqrt(2 / (1 + np.sqrt(1 + 4 * np.maximum(pulls, 0))))
    values, vectors = np.linalg.eigh(half @ half.T)  # the symmetric root does not turn W
    return (vectors * np.sqrt(values)) @ vectors.T @ W, mean + centre @ W


def _pack(model: Latent) -> Array:
    return np.r_[model.W.ravel(), model.mean, np.log(model.noise[0])]


def _unpack(table: Incomplete, x: Array) -> Latent:
    rows, noise = x[:-1].reshape(-1, len(table.origin)), max(np.exp(x[-1]), table.least_noise)
    return Latent(rows[-1], rows[:-1], np.full(len(table.origin), noise))


def _evaluate(table: Incomplete, x: Array) -> Point:
    """One pass: the negative log-posterior, its gradient, and the step of EM."""
    model = _unpack(table, x)
    x, (k, d), noise, W = _pack(model), model.W.shape, model.noise[0], model.whitened.T
    A, cross, Z, (misfit, lengths, log_det) = _expectations(table, model)
    prior, cells = table.precisions * k / PRIOR_SHARE, table.counts.sum()
    terms = [
        misfit,
        lengths,
        log_det,
        cells * (np.log(noise) + LOG_2PI),
        (model.W**2 @ prior).sum(),
    ]
    if not np.isfinite(sum(terms)):
        return Point(x, np.inf, 0.0, x, x, np.inf)

    pull = cross - np.einsum("jab,jb->ja", A[:, :, :k], W)
    ridge = np.outer(prior * noise, np.arange(k + 1) < k)
    force = pull - ridge * np.c_[W, np.zeros(d)]
    A[:, np.arange(k + 1), np.arange(k + 1)] += ridge
    # The factors take up some degrees of freedom. Dividing by the others converges faster than EM.
    taken = k * Z[-1, -1] - (np.trace(Z[:-1, :-1]) - lengths)
    try:
        change = np.linalg.solve(A, force[..., None])[..., 0]
        gain = np.sum(change * (2 * pull - force + ridge * change))
        ratio = misfit / (cells - taken) * (1 - gain / (misfit + taken or 1))
        change = change.T * noise**0.5
        moved = _standardise(model.W + change[:k], model.mean + change[k], Z, prior)
        after = Latent(moved[1], moved[0], np.full(d, max(noise * ratio, table.least_noise)))
        errors = _differences(table, as_components(model), as_components(after))
    except np.linalg.LinAlgError:  # a trial far out of range
        return Point(x, np.inf, 0.0, x, x, np.inf)
    step = _pack(after) - x
    slope = (cells - misfit - taken) / 2 if step[-1] else 0.0
    gradient = np.r_[-force.T.ravel() / noise**0.5, slope]
    return Point(x, sum(terms) / 2, np.abs(terms).sum(), gradient, step, max(errors.values()))


def _leading(table: Incomplete, X: Array, count: int) -> Components:
    data = centre(X, table.weights if table.is_weighted else None)
    axes, scale = principal_axes(data, count, 0), data.unit**2 / data.weight
    rest = max(data.total - axes.sigma @ axes.sigma, 0) * scale
    return Components(data.mean * data.unit, axes.V, axes.sigma**2 * scale, rest)


def fit_latent(
    table: Incomplete, rank: int, tolerance: float = TOLERANCE / 10, max_passes: int = MAX_PASSES
) -> tuple[Latent, Point, int]:
    """The model of the shifted table with `rank` factors, the last point, and the passes made."""
    require_memory(
        48 * len(table.origin) * rank**2,
        f"A fit of {rank} components with missing cells",
        "Ask for fewer.",
    )
    first = _leading(table, np.nan_to_num(table.X), rank)
    start = as_latent(first, table.least_noise)
    # A factor of no length would stay so.
    lengths = np.sqrt(np.maximum(first.variances - first.noise, start.noise[0] / 100))
    x = _pack(replace(start, W=first.V * lengths[:, None]))
    point, passes = descend(partial(_evaluate, table), x, tolerance, max_passes)
    return _unpack(table, point.x), point, passes


def _extend(table: Incomplete, model: Latent, count: int) -> Components:
    """`count` components: the model's, and then those of what it leaves of the imputed table."""
    own, d = as_components(model), len(table.origin)
    if count == len(own.V):
        return own
    outside = np.linalg.svd(own.V)[2][len(own.V) :] if count == d else None
    left = model.impute(table.X) - own.mean
    left = without(without(left, own.V), own.V) if outside is None else left @ outside.T
    extra = _leading(table, left, count - len(own.V))
    V = extra.V if outside is None else extra.V @ outside
    V = np.linalg.qr(np.vstack([own.V, V]).T)[0].T[len(own.V) :]
    shares = extra.shares if extra.total else np.full(len(V), 1 / (d - len(own.V)))
    variances = np.r_[own.variances, own.rest * shares]
    rest = own.rest * max(1 - shares.sum(), 0) if count < d else 0.0
    return Components(own.mean, np.vstack([own.V, V]), variances, rest)


def fit_incomplete(table: Incomplete, count: int, ddof: int) -> Fit:
    """The leading `count` components, in the units of the table as it was given."""
    model, point, passes = fit_latent(table, min(count, table.largest_rank))
    found = _extend(table, model, count)
    fix_signs(found.V)
    scale = table.unit**2 / divisor(1, table.sample, ddof)
    mean = table.origin + found.mean * table.unit
    found = Components(mean, found.V, found.variances * scale, found.rest * scale)
    weight = divisor(table.total_weight, table.sample, ddof)
    verdict = certificate(residual=point.residual)
    return Fit(found, table.sample, weight, "em", verdict, passes)


def errors_of_incomplete(table: Incomplete, stated: Components, ddof: int) -> evidence.Errors:
    """How far one pass moves the stated model, and how far its further axes are from right."""
    scale = table.unit**2 / divisor(1, table.sample, ddof)
    mean = (stated.mean - table.origin) / table.unit
    stated = Components(mean, stated.V, stated.variances / scale, stated.rest / scale)
    V, variances, rank = stated.V, stated.variances, min(len(stated.V), table.largest_rank)
    errors = {"orthogonality": float(np.abs(V @ V.T - np.eye(len(V))).max(initial=0))}
    own = Components(mean, V[:rank], variances[:rank], stated.rest + variances[rank:].sum())
    model = as_latent(own, table.least_noise)
    errors["residual"] = _evaluate(table, _pack(model)).residual
    if certificate(**errors).ok:
        errors |= _differences(table, stated, _extend(table, model, len(V)))
    return errors
