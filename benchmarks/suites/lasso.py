"""Lasso and ElasticNet: single fits, paths and cross-validation.

Peers run at the tolerance that brings their KKT violation to about a millionth of alpha.
"""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import KFold

import gramian
from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, peer, table

SCIKIT = {"tol": 1e-8, "max_iter": 100_000}


def with_target(X, n_active):
    rng = np.random.default_rng(1)
    w = np.zeros(X.shape[1])
    w[rng.choice(len(w), n_active, replace=False)] = rng.normal(size=n_active)
    signal = X @ w
    return X, signal + signal.std() / 3 * rng.normal(size=len(signal))


def dense(n, d):
    """Neighbouring columns have a correlation of 0.6."""
    X = np.random.default_rng(0).standard_normal((d, n))
    for j in range(1, d):
        X[j] = 0.6 * X[j - 1] + 0.8 * X[j]
    return with_target(X.T, min(n, d) // 5)  # in Fortran order, which the peers prefer


def scattered(n, d, fill):
    X = sparse.random(n, d, fill, "csc", rng=0)
    return with_target(X, min(n, d) // 25)


def real(name):
    if name == "sms_spam":
        X, y = load_svmlight_file(data_folder() / "tables" / "sms_spam.svmlight")
        return sparse.csc_matrix((X.data, X.nonzero()), X.shape), y
    X, y = table(name, standardise=True)
    return np.asfortranarray(X), y.astype(float) if y.dtype != object else (y == y[0]) * 1.0


INPUTS = {
    "100,000 × 100": partial(dense, 100_000, 100),
    "5,000 × 1,000": partial(dense, 5000, 1000),
    "300 × 10,000": partial(dense, 300, 10_000),
    "sparse 100,000 × 500": partial(scattered, 100_000, 500, 0.02),
    "sparse 5,000 × 50,000": partial(scattered, 5000, 50_000, 0.002),
    "casp_protein, 45,730 × 9": partial(real, "casp_protein"),
    "leukemia, 38 × 3,051": partial(real, "leukemia"),
    "sms_spam, 5,574 × 7,761": partial(real, "sms_spam"),
}


def violation(X, y, coef, intercept, alpha, l1_ratio=1.0):
    pull = X.T @ (y - X @ coef - intercept) / (len(y) * alpha) - (1 - l1_ratio) * coef
    off = np.where(coef == 0, np.abs(pull) - l1_ratio, np.abs(pull - l1_ratio * np.sign(coef)))
    return max(off.max(), 0.0)


def is_tall(X):
    """On these skglm and celer take several times as long as scikit-learn for a path."""
    return not sparse.issparse(X) and X.shape[0] > 2 * X.shape[1]


def compiled(contest):
    """The contest, once skglm has compiled what it needs."""

    def build(make):
        X, y = make()
        few = (X[:60, :40] if sparse.issparse(X) else np.asfortranarray(X[:60, :40])), y[:60]
        if warm_up := contest(lambda: few).contenders["skglm"]:
            with warnings.catch_warnings(action="ignore"):
                warm_up()
        return contest(lambda: (X, y))

    return build


def largest_alpha(X, y):
    return np.abs(X.T @ y).max() / len(y)


def fit_contest(make, fraction, l1_ratio):
    X, y = make()
    alpha = fraction * largest_alpha(X, y - y.mean()) / l1_ratio
    name, options = ("Lasso", {}) if l1_ratio == 1 else ("ElasticNet", {"l1_ratio": l1_ratio})
    tall = not sparse.issparse(X) and X.shape[0] > 10 * X.shape[1]
    makers = {
        "gramian": (getattr(gramian, name), {}),
        "scikit-learn": (getattr(linear_model, name), {"precompute": tall, **SCIKIT}),
        "skglm": (peer(f"skglm.{name}"), {"tol": 1e-6 * alpha, "max_iter": 500}),
        "celer": (peer(f"celer.{name}"), {"tol": 1e-8}),
    }
    fits = {
        key: make and partial(make(alpha=alpha, **options, **more).fit, X, y)
        for key, (make, more) in makers.items()
    }
    return Contest(fits, lambda m: violation(X, y, m.coef_, m.intercept_, alpha, l1_ratio))


def path_contest(make):
    X, y = make()
    y = y - y.mean()
    alphas = largest_alpha(X, y) * np.geomspace(1, 0.03, 40)
    celer, skglm = (None if is_tall(X) else peer(p) for p in ("celer.celer_path", "skglm.Lasso"))
    paths = {
        "gramian": partial(gramian.lasso_path, X, y, alphas=alphas),
        "scikit-learn": partial(linear_model.lasso_path, X, y, alphas=alphas, **SCIKIT),
        "skglm": skglm
        and partial(skglm(fit_intercept=False, tol=1e-6 * alphas[-1]).path, X, y, alphas),
        "celer": celer and partial(celer, X, y, "lasso", alphas=alphas, tol=1e-8, max_iter=100),
    }
    return Contest(paths, lambda found: violation(X, y, found[1][:, -1], 0.0, alphas[-1]))


def cv_contest(make):
    X, y = make()
    alphas = largest_alpha(X, y - y.mean()) * np.geomspace(1, 0.05, 30)
    skglm = None if is_tall(X) else peer("skglm.Lasso")

    def by_skglm():
        """skglm has no LassoCV, and celer's does not run on scikit-learn 1.9."""
        model, errors = skglm(tol=1e-6 * alphas[-1]), 0
        for train, test in KFold().split(X):
            coefs = model.path(X[train], y[train], alphas)[1]
            errors += np.mean((X[test] @ coefs[:-1] + coefs[-1] - y[test, None]) ** 2, axis=0)
        model.alpha_ = alphas[errors.argmin()]
        return model.set_params(alpha=model.alpha_).fit(X, y)

    fits = {
        "gramian": partial(gramian.LassoCV(alphas=alphas).fit, X, y),
        "scikit-learn": partial(linear_model.LassoCV(alphas=alphas, n_jobs=-1, **SCIKIT).fit, X, y),
        "skglm": skglm and by_skglm,
    }
    return Contest(fits, lambda m: violation(X, y, m.coef_, m.intercept_, m.alpha_))


def default_contest(alpha):
    """scikit-learn stops at its own, far looser, tolerance."""
    X, y = dense(300, 300)
    y /= y.std()
    models = {"gramian": gramian, "scikit-learn": linear_model}
    fits = {name: partial(found.Lasso(alpha).fit, X, y) for name, found in models.items()}
    return Contest(fits, lambda m: violation(X, y, m.coef_, m.intercept_, alpha))


FIRST_CALL = (
    "import numpy as np; from gramian import Lasso",
    "X = np.random.rand(100, 2000); Lasso(0.001).fit(X, X[:, 9]).predict(X)",
)
CONTESTS = {
    "Lasso": partial(fit_contest, fraction=0.03, l1_ratio=1.0),
    "ElasticNet": partial(fit_contest, fraction=0.05, l1_ratio=0.5),
    "lasso_path": path_contest,
    "LassoCV": cv_contest,
}
# Here the peers would take the suite past two minutes.
SLOW = {
    "ElasticNet": ("100,000 × 100", "sparse 100,000 × 500", "casp_protein, 45,730 × 9"),
    "LassoCV": ("300 × 10,000", "sparse 100,000 × 500"),
}
SUITES = [
    Suite(
        name,
        {
            case: partial(compiled(contest), make)
            for case, make in INPUTS.items()
            if case not in SLOW.get(name, ())
        },
        error="KKT violation / alpha",
        target=2,
        first_call=FIRST_CALL if name == "Lasso" else None,
    )
    for name, contest in CONTESTS.items()
] + [
    Suite(
        "Square table, default against default",
        {
            f"300 × 300, alpha = {alpha}": partial(default_contest, alpha)
            for alpha in (1, 0.1, 0.01)
        },
        error="KKT violation / alpha",
        target=1,
    )
]
