"""Small tables that are hard to fit: badly scaled, far from zero, degenerate."""

import numpy as np


def _correlate(rng, X):
    d = X.shape[1]
    turn = np.linalg.qr(rng.normal(size=(d, d)))[0]
    X[:] = X * np.logspace(0, -rng.uniform(1, 9), d) @ turn


def _round(rng, X):
    X[:] = np.round(X * rng.choice([0.7, 2]))


def _add_outlier(rng, X):
    X[rng.integers(len(X))] *= 10 ** rng.uniform(1, 5)


def _repeat_rows(rng, X):
    X[:] = X[rng.integers(len(X), size=len(X))]


def _repeat_column(rng, X):
    X[:, rng.integers(X.shape[1])] = X[:, 0]


def _flatten_column(rng, X):
    X[:, rng.integers(X.shape[1])] = rng.choice([0, 1])


def _shift(rng, X):
    X += 10 ** rng.uniform(0, 8, X.shape[1]) * rng.integers(2, size=X.shape[1])


def _scale_columns(rng, X):
    X *= 10 ** rng.uniform(-6, 6, X.shape[1])


def _scale_all(rng, X):
    X *= 10 ** rng.uniform(-9, 9)


FLAWS = (
    *(_correlate, _round, _add_outlier, _repeat_rows, _flatten_column),
    *(_shift, _scale_columns, _scale_all, _repeat_column),
)


def hard_table(rng, rows=(4, 40), columns=(1, 6), groups=1):
    """X, and its columns before any change of units, from which to make a target.

    Each flaw has one chance in four. The rows fall round as many centres as there are `groups`.
    """
    n, d = rng.integers(*rows, endpoint=True), rng.integers(*columns, endpoint=True)
    X = rng.normal(size=(n, d))
    if groups > 1:
        X += 3 * rng.normal(size=(groups, d))[rng.integers(groups, size=n)]
    for flaw in FLAWS:
        if rng.random() < 0.25:
            flaw(rng, X)
    centred = X - X[0]
    centred -= centred.mean(0)
    return X, centred / np.where(centred.std(0) > 0, centred.std(0), 1)


def hard_target(rng, signal):
    """A linear target with noise from none to overwhelming, at any scale and offset."""
    noise = rng.choice([0, 1e-6, 0.1, 1, 10]) * rng.normal(size=len(signal))
    y = signal @ rng.normal(size=signal.shape[1]) + noise + rng.choice([0, 0, 1e4])
    return y * 10.0 ** rng.choice([0, 0, -6, 6])


def hard_weights(rng, n):
    """None, counts with zeros among them, or precisions over six orders of magnitude."""
    counts = np.r_[1.0, 1.0, rng.integers(4, size=n - 2)]
    return (None, None, counts, 10 ** rng.uniform(-3, 3, n))[rng.integers(4)]
