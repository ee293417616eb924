"""Support vector machines and quantile regression, judged in decimal arithmetic of 120 digits.

A relative duality gap is right if the model's objective exceeds the minimum by at most `tolerance`
of itself. Two roundings are allowed for. Each of the model's values may be off by `ROUNDING` of its
terms, but never by `MOST_ROUNDING` of the targets' range. And a rival gains nothing from the digits
of a column beyond `DIGITS` of its spread or `ROUNDING` of its size.

A KKT violation is right if the multipliers meet their constraints, if the model's own predictions
and the exact function both meet the conditions within `tolerance`, and if the objective exceeds the
minimum by no more than the gap in `details` (plus `GAP_ROUNDING`). A hard margin counts only ½‖f‖².

A hard margin may be refused only if the minimum shows that there is none, or none as wide as the
manual promises to find.
"""

from decimal import Context, Decimal
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

import gramian
from tests.audit.tables import hard_table, hard_target, hard_weights
from tests.piecewise.exact import (
    DIGITS,
    ROUNDING,
    Planes,
    absolute_planes,
    exact,
    excess,
    minimum,
    precisely,
    residual_planes,
)

GAP_ROUNDING = Decimal("1e-6")


class Table(NamedTuple):
    """Distinct rows, and how gramian is given them: each `copies` times, and widened by zeros."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    copies: int
    zeros: int
    store: object

    def rows(self, copies=1):
        return self.store(
            np.tile(np.c_[self.X, np.zeros((len(self.X), self.zeros), self.X.dtype)], (copies, 1))
        )

    def fit(self, model):
        weights = None if self.weights is None else np.tile(self.weights, self.copies)
        return model.fit(self.rows(self.copies), np.tile(self.y, self.copies), weights)

    @property
    def counts(self):
        return self.copies * (np.ones(len(self.y)) if self.weights is None else self.weights)


def make_table(rng, classes=0, many=7000):
    """Mostly small. Copies and columns of zeros reach the routes for tall and for wide tables."""
    rows, columns = ((4, 8), (9, 14)) if rng.random() < 0.1 else ((5, 22), (1, 5))
    X, signal = hard_table(rng, rows, columns, groups=rng.choice([1, max(classes, 1)]))
    X, n = X.astype(rng.choice([np.float64] * 4 + [np.float32])), len(X)
    y = hard_target(rng, signal)
    if classes:
        y = y.argsort().argsort() * classes // n
        y[:2] = 0, 1
    route = rng.random()
    copies, zeros = 1 + many // n * (route < 0.06), 300 * (route > 0.92)
    store = rng.choice([np.asarray, np.asarray, np.asfortranarray, sparse.csr_array])
    return Table(X, y, hard_weights(rng, n), copies, zeros, store)


def with_ones(X, intercept=True):
    return np.c_[X, exact(np.ones((len(X), int(intercept))))]


def hinge_planes(A, signs, costs, power=1):
    return residual_planes(A, exact(signs), exact(np.c_[signs, 0 * signs]), costs, power=power)


def coefficients(table, w, b, intercept=True):
    d = table.X.shape[1]
    assert not w[d:].any()
    assert intercept or b == 0
    return exact(np.append(w[:d], [b] * int(intercept)))


def judge_quantile(rng):
    table = make_table(rng)
    level, alpha = rng.choice([0.5, 0.5, 0.02, 0.3, 0.9]), rng.choice([0, 0, 1e-6, 0.01, 1])
    intercept = bool(rng.random() < 0.8)
    model = table.fit(
        gramian.QuantileRegressor(quantile=level, alpha=alpha, fit_intercept=intercept)
    )

    @precisely
    def error():
        kept, tolerance = table.counts > 0, Decimal(model.certificate_.tolerance)
        X, y, costs = (exact(x[kept]) for x in (table.X, table.y, table.counts))
        slopes = exact([[level, level]] * len(y)) - [0, 1]
        loss = residual_planes(with_ones(X, intercept), y, slopes, costs)
        beta = coefficients(table, model.coef_, model.intercept_, intercept)
        return excess(loss, beta, 0, exact(alpha) * costs.sum(), X, tolerance) / tolerance

    return model, error


@precisely
def overlap(table, intercept):
    """The most that any class overlaps the rest: 0 if hyperplanes part them beyond rounding."""
    X, y = exact(table.X[table.counts > 0]), table.y[table.counts > 0]
    A = with_ones(X, intercept)
    noise = absolute_planes(DIGITS * abs(X).max(0) + Decimal("1e-50"), A.shape[1])
    losses = (hinge_planes(A, np.where(y == c, 1, -1), exact(np.ones(len(y)))) for c in set(y))
    return max(minimum(A[0] * 0, loss, noise)[0] for loss in losses)


def judge_linear(rng):
    table, intercept = make_table(rng, rng.choice([2, 2, 2, 3])), bool(rng.random() < 0.8)
    loss, penalty = rng.choice(["hinge", "squared_hinge"]), rng.choice(["l2", "l2", "l1"])
    C, tol = rng.choice([1e-3, 1, 1, 1, 1e3, np.inf]), rng.choice([1e-4, 1e-8])
    model = gramian.LinearSVC(str(penalty), str(loss), C=C, tol=tol, fit_intercept=intercept)
    try:
        table.fit(model)
    except ValueError as refusal:
        if (
            "cannot be separated" in str(refusal)
            and np.isinf(C)
            and overlap(table, intercept) > 1e-3
        ):
            return None
        raise

    @precisely
    def error():
        kept, found = table.counts > 0, []
        X, costs = exact(table.X[kept]), exact(np.minimum(C * table.counts[kept], 1e200))
        power, ridge = 1 + (loss != "hinge" and np.isfinite(C)), int(penalty == "l2")
        labels = model.classes_[-len(model.coef_) :]
        for label, w, b in zip(labels, model.coef_, model.intercept_, strict=True):
            signs = np.where(table.y[kept] == label, 1, -1)
            planes = hinge_planes(with_ones(X, intercept), signs, costs, int(power))
            beta = coefficients(table, w, b, intercept)
            found.append(excess(planes, beta, ridge, 1 - ridge, X, tol))
        return max(found) / Decimal(tol)

    return model, error


def judge_structured(rng):
    """Three ordered grades, where a miss by two may cost more."""
    X, signal = hard_table(rng, (4, 12), (1, 3))
    y, weights = (
        hard_target(rng, signal).argsort().argsort() * 3 // len(X),
        hard_weights(rng, len(X)),
    )
    grades, store = np.arange(3), rng.choice([np.asarray, np.asarray, sparse.coo_array])
    losses = abs(grades - grades[:, None]).clip(max=rng.choice([1, 2])) * rng.choice([1, 1e-3, 50])
    C, tol = rng.choice([1e-3, 1, 1, 1e3]), rng.choice([1e-4, 1e-7])

    def features(x, grade):
        return np.outer(grades == grade, x).ravel()

    model = gramian.StructuredSVM(
        lambda x, grade: store(features(x, grade)[None]),
        lambda truth, grade: losses[truth, grade],
        lambda w, x, truth: (w.reshape(3, -1) @ x + losses[truth]).argmax(),
        C=C,
        tol=tol,
        max_iter=60,
    ).fit(X, y, weights)

    @precisely
    def error():
        costs = C * (np.ones(len(y)) if weights is None else weights)
        rows = np.flatnonzero(costs)
        psi = exact([[features(X[i], grade) for grade in grades] for i in rows])
        normals = psi[np.arange(len(rows)), y[rows]][:, None] - psi
        planes = Planes(normals, exact(losses[y[rows]]), exact(costs[rows]))
        return excess(planes, exact(model.coef_), 1, 0, abs(psi).max(1), tol) / Decimal(tol)

    return model, error


def kernel_matrix(X, name, gamma, degree, coef0):
    X, exp = exact(X), np.frompyfunc(lambda x: x.exp(Context(prec=45)), 1, 1)
    if name == "rbf":
        return exp(np.maximum(-exact(gamma) * ((X[:, None] - X) ** 2).sum(2), Decimal(-200)))
    if name == "linear":
        return X @ X.T
    z = exact(gamma) * (X @ X.T) + exact(coef0)
    if name == "poly":
        return z ** int(degree)
    return 1 - 2 / (exp(2 * z.clip(Decimal(-99), Decimal(99))) + 1)


def root(K):
    """Features whose inner products are K."""
    K, columns, floor = K.copy(), [K[0] * 0], K.diagonal().max() / 10**90
    while K[(j := K.diagonal().argmax()), j] > floor:
        columns.append(K[j] / K[j, j].sqrt())
        K -= np.outer(columns[-1], columns[-1])
    return np.array(columns).T


def functions(model, table):
    """For each function, its targets (NaN for rows that take no part) and signed multipliers."""
    y, n = np.tile(table.y, table.copies), len(table.y) * table.copies
    a = np.zeros((len(model.dual_coef_), n))
    a[:, model.support_] = model.dual_coef_
    if not hasattr(model, "classes_"):
        yield table.y, a[0]
    elif len(classes := model.classes_) == 2:
        yield np.where(table.y == classes[1], 1.0, -1.0), a[0]
    elif model.multi_class == "ovr":
        yield from ((np.where(table.y == c, 1.0, -1.0), a[i]) for i, c in enumerate(classes))
    else:
        for (i, first), (j, second) in combinations(enumerate(classes), 2):
            signs = np.select([table.y == first, table.y == second], [1.0, -1.0], np.nan)
            yield signs, np.where(y == first, a[j - 1], a[i])


@precisely
def machine_error(model, table, C):
    regression, certificate = not hasattr(model, "classes_"), model.certificate_
    values = (model.predict if regression else model.decision_function)(table.rows())
    whole = kernel_matrix(table.X, model.kernel, model.gamma_, model.degree, model.coef0)
    epsilon, worst = exact(model.epsilon if regression else 0), [0]
    for p, (y, a) in enumerate(functions(model, table)):
        rows = np.flatnonzero((table.counts > 0) & ~np.isnan(y))
        y, a, K = y[rows], a.reshape(table.copies, -1)[:, rows], whole[np.ix_(rows, rows)]
        costs = C * (1 if table.weights is None else table.weights[rows]) * np.ones(len(rows))
        lower, upper = (np.where(regression | (side * y > 0), side * costs, 0) for side in (-1, 1))
        if (a < lower).any() or (a > upper).any() or abs(a.sum()) > 1e-9 * abs(a).sum():
            return np.inf

        b, summed, X = exact(model.intercept_[p]), exact(a).sum(0), exact(table.X[rows])
        predicted = exact(values.reshape(len(values), -1)[rows, p])
        if hasattr(model, "coef_"):
            beta = coefficients(table, model.coef_[p], b)
            f, square, terms = with_ones(X) @ beta, beta[:-1] @ beta[:-1], 0
        elif hasattr(model, "feature_coef_"):
            f, square = predicted, (exact(model.feature_coef_[p]) ** 2).sum()
            terms = abs(f).max()
        else:
            f, square, terms = K @ summed + b, summed @ K @ summed, abs(K) @ abs(summed)
        for r in (exact(y) - f, exact(y) - predicted):
            rise = (r - np.where(a >= 0, epsilon, -epsilon))[a < upper].max(initial=0)
            fall = (-r - np.where(a <= 0, epsilon, -epsilon))[a > lower].max(initial=0)
            worst.append((rise + fall) / Decimal(certificate.tolerance))

        if (gap := certificate.details.get("relative duality gap", 1)) >= 1:
            continue
        allowed = Decimal(gap) + GAP_ROUNDING
        slopes = exact([[1, -1, 0]] * len(y) if regression else np.c_[y, 0 * y])
        costs = exact(np.minimum(costs * table.copies, 1e200))
        if hasattr(model, "coef_") and np.isfinite(C):
            loss = residual_planes(with_ones(X), exact(y), slopes, costs, epsilon)
            worst.append(excess(loss, beta, 1, 0, X, allowed) / allowed)
            continue
        loss = residual_planes(f[:, None], exact(y), slopes, costs, epsilon)
        doubt = ROUNDING * abs(slopes) * (abs(exact(y)) + terms + abs(b))[:, None]
        objective = square / 2 + (loss.at(exact([1]), doubt) if np.isfinite(C) else 0)
        least = summed @ (exact(y) - b) - epsilon * abs(summed).sum() - summed @ K @ summed / 2
        if objective - least > allowed * objective:  # the model's multipliers do not prove it
            A = with_ones(root(K))
            loss = residual_planes(
                A, exact(y), slopes, np.minimum(costs, objective * 10**30), epsilon
            )
            least = minimum(exact([1] * (A.shape[1] - 1) + [0]), loss)[0]
        worst.append(objective and (1 - least / objective) / allowed)
    return max(worst)


def kernel_options(rng):
    return {
        "kernel": str(rng.choice(["rbf", "rbf", "rbf", "linear", "linear", "poly", "sigmoid"])),
        "degree": int(rng.integers(2, 4)),
        "coef0": rng.choice([0.0, 1.0]),
        "tol": rng.choice([1e-3, 1e-3, 1e-6]),
        "max_iter": 300_000,
    }


def classifier_options(rng):
    scheme = str(rng.choice(["ovo", "ovr"]))
    return kernel_options(rng) | {"multi_class": scheme, "decision_function_shape": scheme}


@precisely
def thinness(model, table):
    """k(x, x) / margin² for the class that is hardest to part from the rest, or at least 10¹¹."""
    kept = table.counts > 0
    X, y = table.X[kept].astype(float), table.y[kept]
    spread = np.average(
        (X - np.average(X, 0, table.counts[kept])) ** 2, 0, table.counts[kept]
    ).sum()
    K = kernel_matrix(X, model.kernel, 1 / (spread or 1), model.degree, model.coef0)
    A = with_ones(root(K / (np.sort(K.diagonal())[len(K) // 2] or K.max() or 1)))
    ridge, costs = exact([1] * (A.shape[1] - 1) + [0]), exact([1e12] * len(y))
    return max(
        2 * minimum(ridge, hinge_planes(A, np.where(y == c, 1, -1), costs))[0] for c in set(y)
    )


def judge_svc(rng):
    table, options = make_table(rng, rng.choice([2, 2, 3]), many=2500), classifier_options(rng)
    C = rng.choice([1e-3, 1, 1, 1, 100, 1e6, 1e6 if options["kernel"] == "sigmoid" else np.inf])
    model = gramian.SVC(C=C, **options)
    try:
        table.fit(model)
    except ValueError as refusal:
        if "cannot be separated" in str(refusal) and np.isinf(C) and thinness(model, table) > 1e11:
            return None
        raise
    return model, lambda: machine_error(model, table, C)


def judge_svr(rng):
    table, C = make_table(rng, many=1300), rng.choice([1e-3, 1, 1, 1, 100, 1e6])
    epsilon = rng.choice([0, 0.1, 0.1 * table.y.std()])
    model = table.fit(gramian.SVR(C=C, epsilon=epsilon, **kernel_options(rng)))
    return model, lambda: machine_error(model, table, C)


def judge_svccv(rng):
    """The certificate covers the winner's fit, and not the choice."""
    table = make_table(rng, rng.choice([2, 2, 3]), many=0)
    model = table.fit(gramian.SVCCV(Cs=2, gammas=2, cv=2, **classifier_options(rng)))
    return model, lambda: machine_error(model, table, model.C_)


JUDGES = {
    "QuantileRegressor": judge_quantile,
    "LinearSVC": judge_linear,
    "StructuredSVM": judge_structured,
    "SVC": judge_svc,
    "SVR": judge_svr,
    "SVCCV": judge_svccv,
}
