"""Small generated tables, and plain references, for the tests of this folder."""

import numpy as np
from scipy import special, stats

from gramian import Batches


def groups(rng, n=600, d=3, n_groups=4, separation=2.0):
    centres = separation * rng.normal(size=(n_groups, d))
    return rng.normal(size=(n, d)) + centres[np.arange(n) % n_groups]


def holed(rng, X, fraction=0.2):
    return np.where(rng.random(X.shape) < fraction, np.nan, X)


def uneven_stream(X, weights=None):
    ends = [0, 1, 4, X.shape[0] // 3, X.shape[0] - 2, X.shape[0]]
    pieces = list(map(slice, ends, ends[1:]))
    return Batches(lambda: ((X[r], None, None if weights is None else weights[r]) for r in pieces))


def matrices(model):
    k, d = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (k, d, d))
    return model.covariances_.reshape(k, -1, 1) * np.eye(d)


def conditioned(model, x):
    """For one row: log p(cells present), and each component's share, mean and covariance."""
    seen, logs, means, covariances = ~np.isnan(x), [], [], []
    for weight, mean, S in zip(model.weights_, model.means_, matrices(model), strict=True):
        own = S[np.ix_(seen, seen)]
        gain = np.linalg.solve(own, S[seen]).T
        density = stats.multivariate_normal(mean[seen], own).logpdf(x[seen]) if seen.any() else 0
        logs.append(np.log(weight) + density)
        means.append(mean + gain @ (x - mean)[seen])
        covariances.append(S - gain @ S[seen])
    return special.logsumexp(logs), special.softmax(logs), np.array(means), np.array(covariances)
