"""Logistic regression, by one Newton step from the answer in 100-digit arithmetic.

Right: that step (proximal, with an L1 penalty) is shorter than 10⁻⁵ in the norm of the Hessian over
the total curvature, which is the typical change in log-odds, beyond what rounding each term x·w by
4 ulps can make. Without a penalty it also changes no row's log-odds by 1, which proves that a
minimum exists. The step gains nothing from the last digits of the data.
"""

from decimal import Decimal

import numpy as np

from gramian import LogisticRegression
from tests.audit.judges.lasso import any_form, blur, exact, least, precise
from tests.audit.tables import hard_table, hard_weights


def newton_error(model, X, y, weights):
    A = exact(np.c_[X, np.full(len(X), model.fit_intercept)])[weights > 0]
    own, weights = y[weights > 0, None] == model.classes_, exact(weights[weights > 0])
    theta, n_classes = exact(np.c_[model.coef_, model.intercept_]), len(model.classes_)
    lines = np.eye(n_classes, dtype=int)[:, -len(theta) :]  # of two classes, the first scores 0
    scores = A @ theta.T @ lines.T
    p = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), Decimal(-2000)))
    p /= p.sum(axis=1, keepdims=True)

    def apart(k):
        """Class k's line less the mean line under p, with no cancellation."""
        return p @ (lines[k] - lines)

    def by_columns(factors):
        return (factors[:, :, None] * A[:, None]).reshape(len(A), -1)

    roots = [np.sqrt(weights * p[:, k])[:, None] * apart(k) for k in range(n_classes)]
    root = np.vstack([by_columns(factors) for factors in roots])  # of the Hessian
    curvature = sum((factors**2).sum() for factors in roots) / len(theta)
    residuals = sum(own[:, [k]] * apart(k) for k in range(n_classes))
    downhill, w = weights @ by_columns(residuals), theta.ravel()
    strength = exact(np.tile(np.r_[np.full(X.shape[1], 1 / model.C), 0], len(theta)))
    l1, l2 = strength * Decimal(model.l1_ratio), strength * (1 - Decimal(model.l1_ratio))
    rounding = blur(root)
    pull = downhill + (root @ w) @ root + rounding * w
    step = least(root, l2 + rounding, pull, l1, w, np.zeros(len(w), bool)) - w

    if model.C == np.inf:  # noqa: SIM300
        change = A @ step.reshape(theta.shape).T @ lines.T
        if abs(change - change[own][:, None]).max() >= 1:
            return np.inf
    length = (((root @ step) ** 2).sum() + l2 @ step**2).sqrt()
    return float(length / (curvature.sqrt() / 10**5 + np.sqrt(rounding) @ abs(w)))


def judge(rng):
    wide = rng.random() < 0.15
    X, signal = hard_table(rng, *(((4, 8), (16, 20)) if wide else ((6, 60), (1, 5))))
    n_classes = rng.choice([2, 2, 3])
    scores = signal @ rng.normal(size=(X.shape[1], n_classes)) * rng.choice([0, 0.5, 3])
    y = np.r_[0, 1, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)[2:]]
    (given, X), weights = any_form(rng, X), hard_weights(rng, len(X))
    model = LogisticRegression(
        C=rng.choice([1.0, 10 ** rng.uniform(-4, 8), np.inf if not wide else 100.0]),
        l1_ratio=rng.choice([0.0, 0.0, 0.5, 1.0]),
        fit_intercept=rng.random() < 0.7,
        class_weight={1: 3.0} if rng.random() < 0.2 else None,
    ).fit(given, y, weights)
    weights = np.ones(len(y)) if weights is None else weights
    if model.class_weight:
        weights = weights * np.where(y == 1, 3.0, 1.0)

    def error():
        with precise():
            return newton_error(model, X, y, weights)

    return model, error


JUDGES = {"LogisticRegression": judge}
