"""Tables whose principal axes are known."""

import mpmath as mp
import numpy as np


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
