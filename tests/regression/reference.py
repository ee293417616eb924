"""Answers in high precision, and NIST's."""

import json

import mpmath
import numpy as np

NIST_SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST_SETS += [f"Wampler{k}" for k in range(1, 6)]


def exact_fit(X, y, weights=None, alpha=0.0, fit_intercept=True):
    """Intercept and coefficients of the data as stored; a tiny penalty gives the least norm."""
    n, d = X.shape
    with mpmath.workdps(250):
        A = mpmath.matrix(np.c_[np.full(n, float(fit_intercept)), X].tolist())
        W = mpmath.diag([1] * n if weights is None else [float(w) for w in weights])
        penalty = mpmath.diag([not fit_intercept] + [alpha or mpmath.mpf(10) ** -120] * d)
        left = A.T * W
        theta = mpmath.lu_solve(left * A + penalty, left * mpmath.matrix(y.tolist()))
        return np.array([float(v) for v in theta])


def nist_set(data, name):
    """X, y, and the certified values as floats."""
    found = json.loads((data / "nist" / "certified.json").read_text())[name]
    y = np.array(found["y"], dtype=float)
    X = np.array(found["x"], dtype=float).reshape(len(y), -1)
    if found["degree"]:
        X = X ** np.arange(1, found["degree"] + 1)
    keys = ("coef", "stderr", "residual_sd", "r_squared")
    return X, y, bool(found["intercept"]), {key: np.array(found[key], dtype=float) for key in keys}


def digits(found, want):
    return -np.log10(max(1e-15, np.abs(found / want - 1).max()))


def terms(fit):
    return np.r_[fit.intercept_, fit.coef_]


def awkward_problem(seed):
    """Small integers times powers of two, so that the planted dependences are exact."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 30), rng.integers(1, 10)
    Z = rng.integers(-500, 500, (n, d)).astype(float)
    for _ in range(rng.integers(3)):
        a, b, c = rng.integers(d, size=3)
        near = Z[:, a] + 2.0**-20 * rng.integers(-9, 9, n)
        Z[:, c] = [Z[:, a], Z[:, a] - 2 * Z[:, b], np.full(n, 3.0), near][rng.integers(4)]
    if rng.random() < 0.2:
        Z[-1] = Z[0]
    y = Z @ rng.normal(size=d) + rng.choice([0, 1, 1e3]) * rng.normal(size=n)
    fit_intercept = bool(rng.random() < 0.8)
    offset = fit_intercept * (rng.random(d) < 0.2) * 2.0**18
    X = (Z + offset) * 2.0 ** (rng.integers(-15, 15, d) * rng.integers(2))
    weights = np.r_[1.0, rng.integers(0, 4, n - 1)] if rng.random() < 0.4 else None
    return X, y, weights, rng.choice([0, 0, 1e-6, 1.0]), fit_intercept
