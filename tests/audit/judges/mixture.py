"""Mixtures and k-means, judged by textbook steps in extended precision from the fitted attributes.

`ok` claims a stationary fit, and estimates the distance still to go. So a fit is right if

- one exact step moves it by at most the tolerance, in the distance that docs/mixture.md defines;
- ten exact steps move it by at most three times the tolerance;
- what it reports of the training rows (`score_samples`; `labels_` and `inertia_`) is true of it.

A mean or a centre need not move by less than float64 can show: four units in its last place.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

import gramian
from tests.audit.tables import hard_table, hard_weights

LONG, EPS = np.longdouble, np.finfo(float).eps
STEPS, SLACK = 10, 3
KINDS = ("full", "tied", "diag", "spherical")
LOG_TAU = np.log(8 * np.arctan(LONG(1)))


class Gaussians(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray  # K × d × d, whatever their type


def whiteners(S):
    """Lower triangular W with W S Wᵀ = I, by elimination, for a stack of matrices."""
    d = S.shape[-1]
    A = np.concatenate([S, np.broadcast_to(np.eye(d), S.shape)], axis=-1)
    for j in range(d):
        A[..., j, :] /= np.sqrt(A[..., j, j, None])
        A[..., j + 1 :, :] -= A[..., j, j + 1 : d, None] * A[..., j, None, :]
    return A[..., d:]


def visible(change, of):
    return np.sign(change) * np.maximum(np.abs(change) - 4 * EPS * np.abs(of), 0)


def posterior(joint):
    """Each row's log-density, and the components' shares of it."""
    peak = joint.max(axis=1, keepdims=True)
    total = np.exp(joint - peak).sum(axis=1, keepdims=True)
    return (peak + np.log(total))[:, 0], np.exp(joint - peak) / total


def long_weights(w, X):
    """A row with no values has no weight."""
    return (1 if w is None else w) * (~np.isnan(X).all(axis=1)).astype(LONG)


def drift(start, step, distance, tolerance):
    """How far exact steps lead from `start`, as a multiple of the most that counts as right."""
    first = last = step(start)
    for _ in range(STEPS - 1):
        last = step(last)
    return np.max([distance(start, first), distance(start, last) / SLACK]) / tolerance


def misscored(found, exact):
    """A log-density may be out by 0.001, which is a thousandth of the density."""
    return np.max(np.abs(found - exact) / (1e-3 + 1e-6 * np.abs(exact)))


def conditioned(X, mixture):
    """For each row and component: log p(cells present), and the row's mean offset and spread."""
    seen, S, d = ~np.isnan(X)[:, None], mixture.covariances, X.shape[1]
    offsets = np.where(seen, X[:, None] - mixture.means, 0)
    seen = seen[:1] if seen.all() else seen
    W = whiteners(np.where(seen[..., None] & seen[..., None, :], S, np.eye(d)))
    z, gain = W @ offsets[..., None], W @ (S * seen[..., None])
    logs = np.log(W.diagonal(axis1=-1, axis2=-2)) - z[..., 0] ** 2 / 2 - seen * LOG_TAU / 2
    spreads = (S - gain.mT @ gain) * (~seen[..., None] & ~seen[..., None, :])
    return logs.sum(axis=-1), np.where(seen, offsets, (gain.mT @ z)[..., 0]), spreads


def moments(X, w, mixture, constants, floor):
    """The weight, mean and floored covariance of each component's rows."""
    logs, offsets, spreads = conditioned(X, mixture)
    shares = w[:, None] * posterior(logs + constants)[1]
    mass = shares.sum(axis=0)
    shares = shares / np.where(mass > 0, mass, 1)
    shifts = (shares[..., None] * offsets).sum(axis=0)
    products = spreads + outer(offsets - shifts)
    scatter = (shares[..., None, None] * products).sum(axis=0)
    return mass, mixture.means + shifts, scatter + np.diag(floor)


def outer(v):
    return v[..., None] * v[..., None, :]


def of_kind(kind, S, weights):
    identity = np.eye(S.shape[-1])
    if kind == "tied":
        return np.average(S, axis=0, weights=weights) + 0 * S
    if kind == "spherical":
        return S.trace(axis1=1, axis2=2)[:, None, None] / len(identity) * identity
    return S * identity if kind == "diag" else S


def as_matrices(kind, values, count, d):
    values = np.asarray(values, LONG)
    if kind in ("diag", "spherical"):
        values = values.reshape(count, -1, 1) * np.eye(d)
    return np.broadcast_to(values, (count, d, d))


def widened(kind, S, least):
    """The likeliest covariances that are at least diag(least²)."""
    if not least.any():
        return S
    least = least.min(axis=1, keepdims=True) + 0 * least if kind == "spherical" else least
    scaled = whiteners(S) * least[:, None]
    precisions, axes = np.linalg.eigh((scaled.mT @ scaled).astype(float))
    axes = least[..., None] * axes
    return S + axes * (1 - 1 / np.maximum(precisions, 1))[:, None] @ axes.mT


def gaussian_distance(a, b):
    W = whiteners(a.covariances)
    moves = np.stack([b.means - a.means, visible(b.means - a.means, a.means)])[..., None]
    means = ((W @ moves) ** 2).sum(axis=(2, 3)).min(axis=0)  # forgiving one column can lengthen it
    shapes = W @ (b.covariances - a.covariances) @ W.mT
    squares = means + (shapes**2).sum(axis=(1, 2)) / 2
    return np.sqrt(a.weights @ squares + ((b.weights - a.weights) ** 2 / a.weights).sum())


def held(model, weights):
    S = as_matrices(model.covariance_type, model.covariances_, *model.means_.shape)
    return Gaussians(weights.astype(LONG), model.means_.astype(LONG), S)


def gaussian_error(model, X, w):
    kind, start, w = model.covariance_type, held(model, model.weights_), long_weights(w, X)
    rows, prior = model.covariance_prior_weight, np.diag(model.covariance_prior_)

    def step(mixture):
        mass, means, S = moments(X, w, mixture, np.log(mixture.weights), model.reg_covar_)
        own = w.sum() if kind == "tied" else mass[:, None, None]
        S = of_kind(kind, (own * S + rows * prior) / (own + rows) if rows else S, mass)
        weights = np.maximum(mass / w.sum(), 1e-300)
        return Gaussians(weights, means, widened(kind, S, model.least_deviations_))

    exact = posterior(conditioned(X, start)[0] + np.log(start.weights))[0]
    moved = drift(start, step, gaussian_distance, model.tol)
    return np.max([moved, misscored(model.score_samples(X)[w > 0], exact[w > 0])])


def bayesian_error(model, X, w):
    """Bishop's equations 10.58 to 10.67, with scikit-learn's rules for the simpler covariances."""
    kind, (count, d), w = model.covariance_type, model.means_.shape, long_weights(w, X)
    alpha, beta, total = model.weight_concentration_prior_, model.mean_precision_prior_, w.sum()
    scale = as_matrices(kind, model.covariance_prior_, 1, d)

    def rows_and_freedom(counts):
        rows = np.full(count, counts.mean()) if kind == "tied" else counts
        return rows, model.degrees_of_freedom_prior_ + rows

    def constants(mixture):
        counts = (total * mixture.weights).astype(float)
        if model.weight_concentration_prior_type == "dirichlet_distribution":
            logs = special.digamma(alpha + counts) - special.digamma(count * alpha + counts.sum())
        else:
            left = alpha + np.array([counts[k + 1 :].sum() for k in range(count)])
            taken, passed = special.digamma([1 + counts, left]) - special.digamma(1 + counts + left)
            logs = taken + np.r_[0, passed[:-1].cumsum()]
        nu = rows_and_freedom(counts)[1][:, None]
        logs += (special.digamma((nu - np.arange(d)) / 2) - np.log(nu / 2)).sum(axis=1) / 2
        return logs - d / 2 / (beta + counts)

    def step(mixture):
        mass, means, S = moments(X, w, mixture, constants(mixture), model.reg_covar_)
        pull, apart = beta / (beta + mass), means - model.mean_prior_
        rows, nu = (a[:, None, None] for a in rows_and_freedom(mass))
        S = (scale + rows * of_kind(kind, S + pull[:, None, None] * outer(apart), mass)) / nu
        weights, means = np.maximum(mass / total, 1e-300), means - pull[:, None] * apart
        return Gaussians(weights, means, widened(kind, S, model.least_deviations_))

    start = held(model, np.maximum((model.mean_precision_ - beta) / total, EPS))
    exact = posterior(conditioned(X, start)[0] + constants(start))[0]
    moved = drift(start, step, gaussian_distance, model.tol)
    return np.max([moved, misscored(model.score_samples(X)[w > 0], exact[w > 0])])


def discrete_error(model, X, w):
    """A flag is taken as one draw from two outcomes, so that one step serves both families."""
    p, w = model.probabilities_.astype(LONG), long_weights(w, X)
    if isinstance(model, gramian.BernoulliMixture):
        counts, p = np.stack([X, 1 - X], axis=2), np.stack([p, 1 - p], axis=2)
        trials, common = np.ones(len(p)), 0
    else:
        counts, p, trials = X[:, None], p[:, None], model.trials_
        common = special.gammaln(X.sum(axis=1) + 1) - special.gammaln(X + 1).sum(axis=1)

    def joint(weights, p):
        return np.log(weights) + np.einsum("nja,kja->nk", counts, np.log(np.maximum(p, 1e-300)))

    def step(mixture):
        shares = w[:, None] * posterior(joint(*mixture))[1]
        sums = np.einsum("nk,nja->kja", shares, counts) + model.alpha + LONG(1e-300)
        return np.maximum(shares.sum(axis=0) / w.sum(), 1e-300), sums / sums.sum(2, keepdims=True)

    def distance(a, b):
        squares = trials * ((b[1] - a[1]) ** 2 / np.maximum(a[1], EPS)).sum(axis=(1, 2))
        return np.sqrt(a[0] @ squares + ((b[0] - a[0]) ** 2 / a[0]).sum())

    start = model.weights_.astype(LONG), p
    exact = posterior(joint(*start))[0] + common
    moved = drift(start, step, distance, model.tol)
    return np.max([moved, misscored(model.score_samples(X)[w > 0], exact[w > 0])])


def kmeans_error(model, X, w):
    """Distances and the inertia must be right to nine digits. Rows that tie keep their label."""
    start, w = model.cluster_centers_.astype(LONG), long_weights(w, X)
    own = np.eye(len(start))[model.labels_]

    def squares(centres):
        return ((X[:, None] - centres) ** 2).sum(axis=2)

    def step(centres):
        shares = w[:, None] * np.eye(len(start))[(squares(centres) * (1 - 1e-9 * own)).argmin(1)]
        pulls = (shares[..., None] * (X[:, None] - centres)).sum(axis=0)
        return centres + pulls / np.maximum(shares.sum(axis=0), 1e-300)[:, None]

    def distance(a, b):
        return np.sqrt((visible(b - a, a) ** 2).sum(axis=1).max())

    nearest, given = squares(start).min(axis=1), (squares(start) * own).sum(axis=1)
    inertia, off_centre = w @ nearest, visible(X - own @ start, X)[w > 0].any()
    if (given > nearest * (1 + 1e-9)).any() or (off_centre and not (w @ own).all()):
        return np.inf
    tolerance = max(np.sqrt(model.tol), 1e-9) * np.sqrt(inertia / w.sum()) + 1e-300
    misreported = abs(model.inertia_ - inertia) / (1e-9 * inertia + 1e-300)
    return np.max([drift(start, step, distance, tolerance), misreported])


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def tried(rng, model, X, error, forms):
    """Fit X in one of the `forms`, with or without weights."""
    given, w = pick(rng, *forms)(X), hard_weights(rng, len(X))
    X = (given.toarray() if sparse.issparse(given) else given).astype(float)
    model.set_params(random_state=rng.integers(100), n_init=pick(rng, 1, 1, 2))
    try:
        model.fit(given, sample_weight=w)
    except ValueError as refusal:
        counted = X if w is None else X[w > 0]
        if np.isnan(counted).all(axis=0).any() and "value" in str(refusal):
            return None
        raise
    return model, lambda: error(model, X, w)


DENSE = (np.asarray, np.asarray, np.asfortranarray, np.float32)
ANY = (*DENSE, sparse.csr_array, sparse.csr_array)


def measurements(rng, holes=False):
    tall = rng.random() < 0.85
    X, _ = hard_table(rng, *(((12, 70), (1, 4)) if tall else ((4, 8), (5, 9))), rng.integers(1, 4))
    return np.where(rng.random(X.shape) < pick(rng, 0.03, 0.2), np.nan, X) if holes else X


def gaussian_options(rng):
    return {
        "n_components": rng.integers(1, 5),
        "covariance_type": pick(rng, "full", *KINDS),
        "init_params": pick(rng, "kmeans", "kmeans", "k-means++", "random"),
        "tol": pick(rng, 1e-3, 1e-3, 1e-2, 1e-5),
    }


def gaussian(rng, holes=False):
    prior = pick(rng, 0, 0, 0, 1)
    model = gramian.GaussianMixture(covariance_prior_weight=prior, **gaussian_options(rng))
    return tried(rng, model, measurements(rng, holes), gaussian_error, DENSE)


def bayesian(rng):
    model = gramian.BayesianGaussianMixture(
        weight_concentration_prior_type=pick(rng, "dirichlet_process", "dirichlet_distribution"),
        weight_concentration_prior=pick(rng, None, 1e-3, 10),
        mean_precision_prior=pick(rng, None, 1e-2),
        **gaussian_options(rng),
    )
    return tried(rng, model, measurements(rng, rng.random() < 0.25), bayesian_error, DENSE)


def discrete(rng, family, draw):
    _, signal = hard_table(rng, (4, 70), (1, 12), rng.integers(1, 4))
    logits = pick(rng, 0.5, 3) * signal.clip(-3, 3) + rng.normal(0, 2, signal.shape[1])
    alpha, tol = pick(rng, 0.01, 0.01, 0, 1), pick(rng, 1e-3, 1e-3, 1e-5)
    model = family(rng.integers(1, 5), alpha=alpha, tol=tol)
    return tried(rng, model, 1.0 * draw(logits), discrete_error, ANY)


def bernoulli(rng):
    return discrete(rng, gramian.BernoulliMixture, lambda z: rng.logistic(z) > 0)


def multinomial(rng):
    size = pick(rng, 0.1, 1, 1, 100, 1e5)
    return discrete(rng, gramian.MultinomialMixture, lambda z: rng.poisson(size * np.exp(z / 2)))


def kmeans(rng):
    shape = pick(rng, ((6, 60), (1, 6)), ((200, 900), (1, 3)), ((6, 30), (20, 60)))
    X, _ = hard_table(rng, *shape, rng.integers(1, 5))
    X *= rng.random(X.shape) < pick(rng, 1, 1, 0.7, 0.1)
    init, tol = pick(rng, "k-means++", "random"), pick(rng, 1e-4, 1e-4, 0)
    model = gramian.KMeans(rng.integers(1, 7), init=init, tol=tol)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has only", ConvergenceWarning)
        return tried(rng, model, X, kmeans_error, ANY)


JUDGES = {
    "GaussianMixture": gaussian,
    "GaussianMixture with NaN": lambda rng: gaussian(rng, holes=True),
    "BayesianGaussianMixture": bayesian,
    "BernoulliMixture": bernoulli,
    "MultinomialMixture": multinomial,
    "KMeans": kmeans,
}
