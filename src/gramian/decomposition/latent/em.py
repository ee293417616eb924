"""One pass of EM for probabilistic PCA with missing cells.

The objective is the likelihood of the observed cells, times a Gaussian prior on each column's
loadings. Its precision is in proportion to the column's missing share, so it leaves complete
columns alone, and keeps a column of few cells from fitting their noise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.components import Components
from gramian.decomposition.axes.factor import careful_svd
from gramian.decomposition.axes.products import without
from gramian.decomposition.latent.acceleration import Point
from gramian.decomposition.latent.incomplete import LEAST_NOISE, Incomplete
from gramian.decomposition.latent.posterior import Latent

PRIOR_SHARE = 0.1  # of a column's variance, which the prior expects the factors to explain


@dataclass(frozen=True, eq=False)
class Factors:
    """The Gaussian with covariance WᵀW + noise·I."""

    mean: Array
    W: Array
    noise: float

    @classmethod
    def of(cls, model: Components, least_noise: float) -> Self:
        noise = max(model.noise, least_noise)
        lengths = np.sqrt(np.maximum(model.variances - noise, 0))
        return cls(model.mean, model.V * lengths[:, None], noise)

    def components(self) -> Components:
        k, d = np.asarray_chkfinite(self.W).shape
        lengths, V = careful_svd(self.W) if k else (np.empty(0), self.W)
        return Components(self.mean, V, lengths**2 + self.noise, self.noise * (d - k))

    def on(self, table: Incomplete) -> Latent:
        """A trace of each column's own variance, added to its noise, bounds the condition of M."""
        return Latent(self.mean, self.W, self.noise + LEAST_NOISE * table.variances)

    def packed(self) -> Array:
        return np.r_[self.W.ravel(), self.mean, np.log(self.noise)]

    @classmethod
    def unpacked(cls, x: Array, table: Incomplete) -> Self:
        rows = x[:-1].reshape(-1, len(table.origin))
        return cls(rows[-1], rows[:-1], max(float(np.exp(x[-1])), table.least_noise))


def differences(table: Incomplete, a: Components, b: Components) -> evidence.Errors:
    """How far a is from being the components of b's Gaussian, relative to each variance."""
    cosines, noise = a.V @ b.V.T, max(a.noise, table.least_noise)
    deviations = np.sqrt(a.variances + table.least_noise + LEAST_NOISE * a.V**2 @ table.variances)
    image = cosines * (b.variances - b.noise)
    along = image @ cosines.T + np.diag(b.noise - a.variances)
    outside = np.linalg.norm(image @ without(without(b.V, a.V), a.V), axis=1)
    spread, slack = np.sqrt(table.variances + noise), 4 * EPS * np.abs(table.origin) / table.unit
    return {
        "residual_along_axes": evidence.relative(along, np.outer(deviations, deviations)),
        "residual_outside_axes": evidence.relative(outside, deviations**2),
        "noise_variance": evidence.relative(a.noise - b.noise, noise),
        "mean": evidence.relative(a.mean - b.mean, spread, slack),
    }


def _expectations(table: Incomplete, model: Latent) -> tuple[Array, Array, Array, Array, float]:
    """Sums over the rows, with z̃ = (z, 1), in units of the noise.

    For each column z̃z̃ᵀ, z̃y and the squared residual; for all, z̃z̃ᵀ and ‖z‖² + log det M.
    """
    k, d = model.W.shape
    a, b = np.tril_indices(k + 1)

    @np.errstate(all="ignore")  # a trial may be far out of range
    def work(rows: slice) -> list[Array]:
        squares, cross, misfits = np.zeros((len(a), d)), np.zeros((k + 1, d)), np.zeros(d)
        overall, cost = np.zeros(len(a)), np.zeros(())
        for tile in model.tiles(table.X, rows):
            w = table.weights[tile.rows]
            moments = tile.moments * w if table.is_weighted else tile.moments
            squares += moments @ tile.mask
            cross += moments[-k - 1 :] @ tile.Y
            misfits += w @ model.misfit(tile)
            overall += tile.moments @ w
            cost += (np.einsum("ij,ij->j", tile.z, tile.z) + tile.log_det) @ w
        return [squares, cross, misfits, overall, cost]

    squares, cross, misfits, overall, cost = summarise_rows(
        work, len(table.X), model.nanoseconds_per_row, lambda x, y: list(map(np.add, x, y))
    )
    place = np.empty((k + 1, k + 1), int)
    place[a, b] = place[b, a] = np.arange(len(a))
    return squares.T[:, place], cross.T, misfits, overall[place], float(cost)


def _prior(table: Incomplete, rank: int) -> Array:
    return table.precisions * rank / PRIOR_SHARE


def _shrinkage(pulls: Array) -> Array:
    """The s with s + pulls·s² = 1."""
    return 2 / (1 + np.sqrt(1 + 4 * np.maximum(pulls, 0)))


def refold(table: Incomplete, model: Factors, *, outwards: bool) -> Factors:
    """Fold the factors' covariance at the optimum, I + P / n, into W; or take it out again.

    P, the prior's pull, makes all loadings smaller and the factors larger. Left so, the loadings
    would understate every variance.
    """
    W = model.W
    pulls, U = np.linalg.eigh((W * _prior(table, len(W))) @ W.T / table.sample.size)
    return replace(model, W=(U * np.sqrt(1 + pulls if outwards else _shrinkage(pulls))) @ U.T @ W)


def _standardise(model: Factors, Z: Array, prior: Array) -> Factors:
    """Give the factors the mean and covariance Σ that suit them best, and fold these into W.

    Without this, EM crawls when the noise is small. Σ solves ΣPΣ / n + Σ = cov(z).
    """
    W, n, centre = model.W, Z[-1, -1], Z[-1, :-1] / Z[-1, -1]
    L = np.linalg.cholesky(Z[:-1, :-1] / n - np.outer(centre, centre))
    pulls, U = np.linalg.eigh(L.T @ (W * prior) @ W.T @ L / n)
    half = L @ U * np.sqrt(_shrinkage(pulls))
    values, vectors = np.linalg.eigh(half @ half.T)  # the symmetric root does not turn W
    return Factors(
        model.mean + centre @ W, (vectors * np.sqrt(values)) @ vectors.T @ W, model.noise
    )


def _evaluate(table: Incomplete, model: Factors) -> Point:
    latent, (k, d) = model.on(table), model.W.shape
    A, cross, misfits, Z, cost = _expectations(table, latent)
    prior, scale, W = _prior(table, k), np.sqrt(latent.noise), np.c_[latent.whitened.T, np.zeros(d)]
    terms = [misfits.sum(), cost, table.counts @ np.log(latent.noise), (model.W**2 @ prior).sum()]

    pull = cross - np.einsum("jab,jb->ja", A, W)
    ridge = np.outer(prior * latent.noise, np.arange(k + 1) < k)
    force = pull - ridge * W
    A[:, np.arange(k + 1), np.arange(k + 1)] += ridge
    change = np.linalg.solve(A, force[..., None])[..., 0]

    # The expected squared errors exceed the misfit by the degrees of freedom that the factors
    # take up. Dividing the misfit by the others converges faster than EM's own update.
    shares = model.noise / latent.noise
    errors = table.squares_about(model.mean) / latent.noise - np.sum(W * (cross + pull), axis=1)
    gain = shares @ np.sum(change * (2 * pull - force + ridge * change), axis=1)
    misfit, error, cells = shares @ misfits, shares @ errors, shares @ table.counts
    ratio = misfit / (cells - error + misfit) * (1 - gain / (error or 1))
    noise = max(model.noise * ratio, table.least_noise)

    change = change.T * scale
    after = _standardise(Factors(model.mean + change[k], model.W + change[:k], noise), Z, prior)
    residual = max(differences(table, model.components(), after.components()).values())
    gradient = np.r_[(-force.T / scale).ravel(), (cells - error) / 2 * (noise != model.noise)]
    x = model.packed()
    return Point(
        x, sum(terms) / 2, np.abs(np.hstack(terms)).sum(), gradient, after.packed() - x, residual
    )


def evaluate(table: Incomplete, x: Array) -> Point:
    """The negative log-posterior at a packed model, its gradient, and the step of EM."""
    try:
        with np.errstate(all="ignore"):
            return _evaluate(table, Factors.unpacked(x, table))
    except ValueError:  # a trial far out of range
        return Point(x, np.inf, 0.0, x, x, np.inf)
