"""The lasso and the elastic net, against their minimum in 100-digit arithmetic.

Right: the objective exceeds the least by at most 10⁻⁹ of its value at w = 0, and by what rounding
each term x·w by 4 ulps can add. A rival model pays for the same rounding, so it gains nothing from
the last digits of the data. A cross-validated model must also choose its least held-out error, and
a sampled error must be one that a right fit to that fold could have.
"""

import warnings
from decimal import Decimal, localcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold

import gramian
from tests.audit.tables import hard_table, hard_target, hard_weights

ULPS = Decimal(4 * np.finfo(float).eps)
precise = partial(localcontext, prec=100)


def exact(values):
    return np.vectorize(Decimal, otypes=[object])(np.asarray(values, float).astype(object))


def solve_ridged(A, ridge, sides):
    """(AᵀA + diag(ridge))⁻¹·sides, by elimination in the smaller dimension."""
    if A.shape[1] > len(A):
        B = (A / ridge).T
        inner = _eliminate(A @ B + np.eye(len(A), dtype=int), B.T @ sides)
        return sides / ridge[:, None] - B @ inner
    return _eliminate(A.T @ A + np.diag(ridge), sides)


def _eliminate(M, sides):
    M = np.hstack([M, sides])
    for i in range(len(M)):
        row = M[i, i:] / M[i, i]
        M[:, i:] -= np.outer(M[:, i], row)
        M[i, i:] = row
    return M[:, len(M) :]


def least(A, ridge, pull, l1, w, positive):
    """The v of least ½‖Av‖² + ½ Σ ridge·v² − pull·v + Σ l1|v|, by active sets from w."""
    w, bound = w.copy(), (l1 > 0) | positive
    signs, active = np.sign(w), (w != 0) | ~bound
    unit = np.sqrt((A * A).sum(axis=0) + ridge)
    for _ in range(2000):
        on = np.flatnonzero(active)
        goal = solve_ridged(A[:, on], ridge[on], (pull - l1 * signs)[on, None])[:, 0]
        crossing = np.flatnonzero(bound[on] & (goal * signs[on] < 0))
        if len(crossing):
            shares = w[on[crossing]] / (w[on[crossing]] - goal[crossing])
            w[on] += shares.min() * (goal - w[on])
            first = on[crossing[shares.argmin()]]
            w[first], active[first] = Decimal(0), False
            continue
        w[on] = goal
        left = pull - (A @ w) @ A
        excess = np.where(active, 0, (np.where(positive, left, abs(left)) - l1) / unit)
        if excess.max() <= Decimal("1e-60") * (abs(pull) / unit).max():
            return w
        active[excess.argmax()], signs[excess.argmax()] = True, np.sign(left[excess.argmax()])
    raise AssertionError("The reference did not finish.")


def blur(A):
    """The ridge that stands for a rounding of each entry of A. It is positive for any column."""
    squares = (A * A).sum(axis=0)
    return np.where(squares > 0, ULPS**2 * squares, Decimal(1))


def any_form(rng, X):
    """The table in some storage, and the float64 values that this holds."""
    form = (np.asarray, np.asfortranarray, sparse.csr_array, np.float32)[rng.integers(4)]
    if form is sparse.csr_array and rng.random() < 0.5:
        X = X * (rng.random(X.shape) < 0.4)
    return form(X), X.astype(np.float32).astype(float) if form is np.float32 else X


class Problem:
    def __init__(self, rng, l1_ratio, intercept, rows=4):
        wide = rng.random() < 0.15
        X, signal = hard_table(rng, *(((rows, 12), (201, 220)) if wide else ((rows, 40), (1, 8))))
        self.y, self.weights = hard_target(rng, signal[:, :5]), hard_weights(rng, len(X))
        self.given, self.X = any_form(rng, X)
        self.intercept, d = intercept, X.shape[1]
        factors = 10 ** rng.uniform(-1, 1, d) * (rng.random(d) > min(0.3, 2 / d))
        self.options = {
            "positive": rng.random() < 0.2,
            "penalty_weights": factors if rng.random() < 0.25 else None,
            **({} if l1_ratio is None else {"l1_ratio": l1_ratio}),
        }

    def alpha(self, rng):
        """From none to more than enough to keep out some column."""
        pulls = np.abs((self.y - self.intercept * self.y.mean()) @ self.X) / len(self.y)
        return rng.choice(pulls) * 10 ** rng.uniform(-6, 0.3) * (rng.random() > 0.05)

    def rows(self, rows):
        """[X, 1] and y, scaled so that their sums of squares are weighted means."""
        weights = exact(np.ones(len(self.y)) if self.weights is None else self.weights)[rows]
        root = np.sqrt(weights / weights.sum())
        A = exact(np.c_[self.X, np.full(len(self.y), self.intercept)])[rows]
        return A * root[:, None], exact(self.y)[rows] * root

    def solved(self, alpha, coef, intercept, rows=slice(None)):
        """The minimum, its ridge, how far the given fit is above it, and how far it may be."""
        A, y = self.rows(rows)
        factors, ratio = self.options["penalty_weights"], self.options.get("l1_ratio", 1.0)
        strength = Decimal(alpha) * exact(np.r_[1 + 0 * coef if factors is None else factors, 0])
        l1, l2 = strength * Decimal(ratio), strength * (1 - Decimal(ratio))
        positive = np.r_[np.full(len(coef), self.options["positive"]), False]
        w, rounding = exact(np.r_[coef, intercept]), blur(A)
        best = least(A, l2 + rounding, y @ A, l1, np.where(positive, abs(w), w), positive)

        def objective(v, ridge):
            return (((y - A @ v) ** 2).sum() + ridge @ v**2) / 2 + l1 @ abs(v)

        excess = objective(w, l2) - objective(best, l2 + rounding)
        blank = (y @ y - (y @ A[:, -1]) ** 2) / 2
        allowed = abs(blank) / 10**9 + (np.sqrt(rounding) @ abs(w)) ** 2 + Decimal("1e-200")
        return best, l2 + rounding, np.inf if (w[positive] < 0).any() else excess, allowed

    def error(self, alpha, coef, intercept=0.0):
        with precise():
            _, _, excess, allowed = self.solved(alpha, coef, intercept)
            return float(excess) / float(allowed)

    def held_out_error(self, alpha, split, reported):
        """A fit within δ of the minimum moves the predictions by at most √(2δ·leverage)."""
        with precise():
            best, ridge, _, allowed = self.solved(alpha, 0 * self.X[0], 0.0, split[0])
            (A, _), (B, y) = map(self.rows, split)
            leverage = (B.T * solve_ridged(A, ridge, B.T)).sum()
            allowed += (np.sqrt(blur(A)) @ abs(best)) ** 2
            want = ((y - B @ best) ** 2).sum().sqrt()
            slack = (2 * allowed * leverage).sqrt() + want / 10**9 + np.sqrt(blur(B)) @ abs(best)
            miss = abs(Decimal(reported).sqrt() - want)
            return float(miss / slack) if slack else np.inf if miss else 0.0


def _ratio(rng, name):
    return None if name.lower().startswith("lasso") else rng.choice([0.01, 0.5, 0.99])


def judge_fit(name, rng):
    problem = Problem(rng, _ratio(rng, name), rng.random() < 0.7)
    alpha = problem.alpha(rng)
    model = getattr(gramian, name)(alpha, fit_intercept=problem.intercept, **problem.options)
    model.fit(problem.given, problem.y, problem.weights)
    return model, lambda: problem.error(alpha, model.coef_, model.intercept_)


def judge_choice(name, rng):
    problem = Problem(rng, _ratio(rng, name), rng.random() < 0.7, rows=9)
    splits = list(KFold(3, shuffle=True, random_state=0).split(problem.X))
    model = getattr(gramian, name)(
        alphas=6, cv=splits, fit_intercept=problem.intercept, **problem.options
    )
    if problem.weights is not None and not all(problem.weights[test].any() for _, test in splits):
        problem.weights = None
    model.fit(problem.given, problem.y, problem.weights)
    place, fold = rng.integers(6), rng.integers(3)

    def error():
        if model.alpha_ != model.alphas_[model.mse_path_.mean(axis=1).argmin()]:
            return np.inf
        found = problem.error(model.alpha_, model.coef_, model.intercept_)
        if problem.X.shape[1] > len(problem.X):  # slow, and the bound says little
            return found
        sampled = model.alphas_[place], splits[fold], model.mse_path_[place, fold]
        return max(found, problem.held_out_error(*sampled))

    return model, error


def judge_path(name, rng):
    problem = Problem(rng, _ratio(rng, name), False)
    options = {"alphas": 10, "eps": 10 ** rng.uniform(-8, -1), "sample_weight": problem.weights}
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", gramian.CertificateWarning)
        alphas, coefs, _ = getattr(gramian, name)(
            problem.given, problem.y, **options, **problem.options
        )
    ok = not any(warning.category is gramian.CertificateWarning for warning in raised)
    path, places = SimpleNamespace(certificate_=SimpleNamespace(ok=ok), coef_=coefs), (4, 9)
    return path, lambda: max(problem.error(alphas[a], coefs[:, a]) for a in places)


JUDGES = {
    name: partial(judge, name)
    for judge, names in {
        judge_fit: ("Lasso", "ElasticNet"),
        judge_choice: ("LassoCV", "ElasticNetCV"),
        judge_path: ("lasso_path", "enet_path"),
    }.items()
    for name in names
}
