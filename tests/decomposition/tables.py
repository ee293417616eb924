"""Tables whose principal axes are known."""

import mpmath as mp
import numpy as np
from numpy.testing import assert_allclose

ATTRIBUTES = [
    "mean_",
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "noise_variance_",
]


def assert_same_fit(model, other, rtol=1e-9, atol=1e-11):
    for name in ATTRIBUTES:
        assert_allclose(getattr(model, name), getattr(other, name), rtol, atol, err_msg=name)


def low_rank(rng, n, d, rank, noise=0.3):
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) + rng.normal(5, noise, (n, d))


def with_holes(rng, X, share=0.2):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def with_spectrum(rng, n, d, singular_values):
    """A centred table with these singular values, and its axes as rows."""
    rank = len(singular_values)
    G = rng.normal(size=(n, rank))
    U, V = np.linalg.qr(G - G.mean(axis=0))[0], np.linalg.qr(rng.normal(size=(d, rank)))[0]
    return U * singular_values @ V.T, V.T


def correlated(rng, n, d):
    return rng.normal(size=(n, d)) @ (np.eye(d) + rng.normal(size=(d, d)) / (2 * d**0.5))


def exact_variances(X):
    """The variances of the float64 table as given, in 120-digit arithmetic."""
    n = len(X)
    with mp.workdps(120):
        A = mp.matrix(X.tolist())
        A -= mp.ones(n, 1) * (mp.ones(1, n) * A) / n
        values = mp.eigsy(A.T * A if n >= X.shape[1] else A * A.T, eigvals_only=True)
        return np.sort([float(value / (n - 1)) for value in values])[::-1]
