"""Problems, and their solutions by SciPy's general solvers."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, minimize, root

from gramian.core.parts import Part, Stream


def noisy_line(n, d, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=d) / np.sqrt(d) + noise * rng.standard_t(3, n)


def noisy_classes(n, d, seed=0, noise=0.5):
    X, y = noisy_line(n, d, seed, noise)
    return X, np.where(y > np.quantile(y, 0.6), 1.0, -1.0)


def objective(p, w, b):
    r = p.target - p.X @ w - b
    above, below = np.maximum(r - p.epsilon, 0), np.minimum(r + p.epsilon, 0)
    if p.softness is None:
        loss = p.upper @ above + p.lower @ below
    else:
        loss = ((above * (p.upper > 0) + below * (p.lower < 0)) ** 2 / p.softness).sum() / 2
    return loss + p.ridge * w @ w / 2 + p.l1 * abs(w).sum()


def linear_programme(p):
    """w and b, from the positive and negative parts of w, b and the residuals."""
    n, d = p.X.shape
    A = sparse.hstack([sparse.csr_array(p.X), np.ones((n, 1)) * p.intercept, sparse.eye_array(n)])
    penalty = np.append(np.full(d, p.l1), 0)
    prices = np.r_[penalty, p.upper, penalty, -p.lower]
    x = linprog(prices, A_eq=sparse.hstack([A, -A]), b_eq=p.target).x
    beta = np.subtract(*np.split(x, 2))
    return beta[:d], beta[d]


def quadratic_programme(p):
    """w and b, from the primal with a slack on each side of each row."""
    n, d = p.X.shape
    A, one, zero = np.c_[p.X, np.ones(n) * p.intercept], np.eye(n), np.zeros((n, n))
    limited = np.r_[p.upper > 0, p.lower < 0]
    G = np.block([[A, one, zero], [-A, zero, one]])[limited]
    h = np.r_[p.target - p.epsilon, -p.target - p.epsilon][limited]
    prices, bends = np.r_[p.upper, -p.lower], np.zeros(2 * n)
    if p.softness is not None:
        prices, bends = bends, np.tile(1 / p.softness, 2)
    slacks = [(0, 0 if np.isinf(price) else None) for price in prices]
    c = np.r_[np.zeros(d + 1), np.where(np.isinf(prices), 0, prices)]
    Q = np.r_[np.ones(d), 0, bends]
    found = minimize(
        lambda x: (c @ x + x @ (Q * x) / 2, c + Q * x),
        np.zeros(len(c)),
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * (d + 1) + slacks,
        constraints={"type": "ineq", "fun": lambda x: G @ x - h, "jac": lambda x: G},
        options={"ftol": 1e-14, "maxiter": 500},
    )
    beta = found.x[: d + 1]
    if p.softness is not None:  # the loss is smooth, so the gradient gives the remaining digits

        def gradient(beta):
            pull = ((p.target - A @ beta) / p.softness).clip(p.lower, p.upper)
            return Q[: d + 1] * beta - pull @ A

        beta = root(gradient, beta).x
    return beta[:d], beta[d] * p.intercept


def uneven_stream(X, y, weights):
    cuts = [0, 1, 40, len(y) // 5, len(y) // 2, len(y)]
    parts = [Part(X[a:b], y[a:b], weights[a:b]) for a, b in pairwise(cuts)]
    return Stream(lambda: parts, X.shape[1])
