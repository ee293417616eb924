"""LinearRegression and Ridge, against arithmetic of 300 digits.

An answer is right if all of these hold, for the centred and weighted data.

1. It is the exact solution of nearby data. Each column and y may move by 10⁻¹¹ of its spread plus
   four units in the last place of its stored values, and all of them together by √(d + 1) times
   that. Karlson and Waldén's formula gives the least such move, to within a factor of √2. With
   `positive`, no coefficient is negative, and columns held at 0 by their slope are left out.
2. The mean residual is within 10⁻¹¹ of the terms that cancel in it.
3. Where rounding leaves no doubt about the rank, the coefficients are those of the solution of
   least norm, to within one digit of what the certificate estimates. A term below 10⁻⁹ of the whole
   fit is measured against the whole.
"""

import mpmath
import numpy as np
from scipy import sparse

from gramian import LinearRegression, Ridge
from tests.audit.tables import hard_table, hard_target, hard_weights

TOLERANCE = 1e-11
exact = np.vectorize(lambda value: mpmath.mpf(float(value)), otypes=[object])
roots = np.vectorize(mpmath.sqrt, otypes=[object])


def _solve(G, b):
    """G⁻¹b and the pivots, for a positive definite G."""
    M = np.c_[G, b]
    for j in range(len(M)):
        others = np.arange(len(M)) != j
        M[others, j:] -= np.outer(M[others, j] / M[j, j], M[j, j:])
    return M[:, -1] / M.diagonal(), M.diagonal()


@mpmath.workdps(300)
def error(model, X, y, weights):
    (n, d), alpha, tiny = X.shape, getattr(model, "alpha", 0.0), mpmath.mpf(10) ** -140
    Z, w = exact(np.c_[X, y]), exact(model.coef_)
    weights = exact(np.ones(n) if weights is None else weights)
    mean = weights @ Z / weights.sum() * int(model.fit_intercept)
    S = (Z - mean).T * weights @ (Z - mean)
    spread = roots(S.diagonal())
    size = roots(S.diagonal() + weights.sum() * mean**2)
    G, mix = S[:d, :d] + alpha * np.eye(d), np.r_[-w, 1]
    slope, rss = S[:d, d] - G @ w, abs(mix @ S @ mix) + alpha * (w @ w)

    ulps = 4 * size * np.r_[[float(np.finfo(X.dtype).eps)] * d, np.finfo(float).eps]
    room = TOLERANCE * roots(np.r_[G.diagonal(), S[d, d]]) + ulps + tiny
    reach = (room * mix) @ (room * mix)
    free = (w > 0) | (slope > 0) if model.positive else np.ones(d, bool)
    damped = (G + np.diag(room[:d] ** 2) * (rss / reach + tiny))[np.ix_(free, free)]
    moved = mpmath.sqrt(abs(slope[free] @ _solve(damped, slope[free])[0]) / reach / (d + 1))
    level = abs(mean @ mix - model.intercept_) * mpmath.sqrt(weights.sum())
    errors = [moved, level / (TOLERANCE * (size @ abs(mix)) + tiny)]
    if model.positive:
        return float(max(errors)) if model.coef_.min() >= 0 else np.inf

    pivots = _solve(S[:d, :d] + np.eye(d) * tiny, S[:d, d])[1]
    if np.all((pivots < 1e-80) | (pivots > (1e4 * ulps[:d]) ** 2 + (1e-9 * spread[:d]) ** 2)):
        want = _solve(G + np.eye(d) * tiny, S[:d, d])[0]
        terms, whole = abs(want) * spread[:d], spread[d] + abs(want) @ roots(G.diagonal())
        allowed = 10 ** (1 - model.certificate_.details["estimated correct digits"])
        against = np.where(terms > 1e-9 * whole, terms, whole) + 1e-60
        errors += list(abs(w - want) * spread[:d] / against / allowed)
    return float(max(errors))


def _trial(rng, penalised):
    X, signal = hard_table(rng, *(((3, 8), (6, 11)) if rng.random() < 0.3 else ()))
    y, weights = hard_target(rng, signal), hard_weights(rng, len(X))
    X = X.astype(np.float32) if rng.random() < 0.2 else X
    model = Ridge(10 ** rng.uniform(-8, 4)) if penalised else LinearRegression()
    model.set_params(fit_intercept=bool(rng.random() < 0.8), positive=bool(rng.random() < 0.15))
    way = rng.choice(["C", "Fortran", "sparse", "batches", "large"], p=[0.3, 0.15, 0.2, 0.15, 0.2])
    if way == "batches":
        for rows in np.array_split(np.arange(len(X)), 2):
            model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    elif way == "large":  # copies of a row repeat its rounding errors, which then never average out
        copies = 2**20 // X.size + 1
        rows = (np.tile, np.repeat)[rng.integers(2)](np.arange(len(X)), copies)
        model.fit(X[rows], y[rows], None if weights is None else weights[rows])
        weights = copies * exact(np.ones(len(X)) if weights is None else weights)
    else:
        store = {"C": np.asarray, "Fortran": np.asfortranarray, "sparse": sparse.csr_array}[way]
        model.fit(store(X), y, weights)
    return model, lambda: error(model, X, y, weights)


JUDGES = {
    "LinearRegression": lambda rng: _trial(rng, penalised=False),
    "Ridge": lambda rng: _trial(rng, penalised=True),
}
