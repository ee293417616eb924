"""LinearRegression and Ridge, and least squares with its table of standard errors."""

import warnings
from functools import partial

import numpy as np
from sklearn import datasets, linear_model

import gramian
from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, peer, table


def generated(n, d, layout=np.asarray):
    """Mildly correlated columns with unequal scales and means."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    X += 0.5 * X[:, :1] + rng.uniform(-3, 3, d)
    X *= rng.uniform(0.5, 5, d)
    return layout(X), X @ rng.normal(size=d) + rng.normal(size=n)


def resampled(name, n):
    X, y = table(name)
    rows = np.random.default_rng(0).integers(len(X), size=n)
    return X[rows], y[rows]


def real(name):
    X, y = table(name)
    return X, np.unique(y, return_inverse=True)[1].astype(float)


def one_hot(n, levels):
    X, y = generated(n, 10)
    return np.c_[X, np.eye(levels)[np.arange(n) % levels]], y


INPUTS = {
    "1,000,000 × 20": partial(generated, 1_000_000, 20),
    "200,000 × 100": partial(generated, 200_000, 100),
    "20,000 × 1,000": partial(generated, 20_000, 1000),
    "500 × 20,000": partial(generated, 500, 20_000),
    "300,000 × 50, Fortran order": partial(generated, 300_000, 50, np.asfortranarray),
    "300,000 × 50, float32": partial(generated, 300_000, 50, np.float32),
    "200,000 × 30, one-hot": partial(one_hot, 200_000, 20),
    "casp_protein resampled, 500,000 × 9": partial(resampled, "casp_protein", 500_000),
    "mnist_5k, 5,000 × 784": partial(real, "mnist_5k"),
    "leukemia, 38 × 3,051": partial(real, "leukemia"),
}


def fit_contest(name, alpha, make):
    X, y = make()
    y, (n, d) = y.astype(X.dtype), X.shape
    makers = {
        "gramian": getattr(gramian, name),
        "scikit-learn": getattr(linear_model, name),
        # intelex forms the d × d matrix whatever the shape, which takes minutes on a wide table.
        # Such a ratio would drown the others in the mean.
        "intelex": peer(f"sklearnex.linear_model.{name}") if d < n else None,
    }

    def gradient(model):
        A, coef = X - X.mean(0, dtype=float), model.coef_.astype(float)
        slope = (y - y.mean(dtype=float) - A @ coef) @ A - alpha * coef
        spread = np.sqrt(np.einsum("ij,ij->j", A, A))
        return np.abs(slope[spread > 0] / spread[spread > 0]).max() / (np.sqrt(n) * y.std())

    # No route can do with less than one square matrix on the shorter side.
    limit = X.nbytes / 10 if max(n, d) >= 20 * min(n, d) and X.nbytes > 1e7 else None
    fits = {key: make and (lambda make=make: make().fit(X, y)) for key, make in makers.items()}
    return Contest(fits, gradient, limit)


def summary_contest(d, covariance):
    X, y = generated(100_000, d)
    OLS, design = peer("statsmodels.api.OLS"), np.c_[np.ones(len(X)), X]
    Q, R = np.linalg.qr(design)
    r, leverage = y - Q @ (y @ Q), (Q * Q).sum(1)
    noise = r / (1 - leverage) if covariance == "HC3" else np.sqrt(r @ r / (len(r) - d - 1))
    want = np.linalg.norm(np.linalg.solve(R, Q.T * noise), axis=1)

    def ours():
        summary = gramian.LinearRegression().fit(X, y).summary(X, y, covariance=covariance)
        return str(summary), summary.std_error

    def theirs():
        fit = OLS(y, design).fit(cov_type="HC3" if covariance == "HC3" else "nonrobust")
        return str(fit.summary()), fit.bse

    contenders = {"gramian": ours, "statsmodels": OLS and theirs}
    return Contest(contenders, lambda found: np.abs(found[1] / want - 1).max())


def ridge_cv_contest(make, cv):
    (X, y), alphas = make(), np.geomspace(1e-4, 1e8, 40)

    def fit(library):
        with warnings.catch_warnings(action="ignore", category=gramian.GridEdgeWarning):
            return library.RidgeCV(alphas, cv=cv).fit(X, y)

    contenders = {"gramian": partial(fit, gramian), "scikit-learn": partial(fit, linear_model)}
    return Contest(contenders, lambda model: -model.best_score_)


def bayes_contest(make):
    X, y = make()
    contenders = {
        "gramian": lambda: gramian.BayesianRidge().fit(X, y),
        "scikit-learn": lambda: linear_model.BayesianRidge().fit(X, y),
    }
    return Contest(contenders, lambda model: 1 - model.score(X, y))


def targets(n, d, k):
    X, rng = generated(n, d)[0], np.random.default_rng(1)
    return X, X @ rng.normal(size=(d, k)) + rng.normal(size=(n, k))


def classes(name):
    """A column of ±1 for each class, as a ridge classifier fits."""
    X, y = table(name)
    return X, np.where(y[:, None] == np.unique(y), 1.0, -1.0)


def messages():
    return datasets.load_svmlight_file(data_folder() / "tables" / "sms_spam.svmlight")


def default_contest(name, make, **options):
    X, y = make()

    def fit(library):
        with warnings.catch_warnings(action="ignore", category=gramian.GridEdgeWarning):
            return getattr(library, name)(**options).fit(X, y)

    contenders = {"gramian": partial(fit, gramian), "scikit-learn": partial(fit, linear_model)}
    return Contest(contenders, lambda model: 1 - model.score(X, y))


def own_penalties_contest(n, d, k):
    return default_contest("Ridge", partial(targets, n, d, k), alpha=np.geomspace(0.01, 100, k))


HARD_CASES = (
    ("RidgeCV", "62 × 2,000", partial(generated, 62, 2000)),
    ("RidgeCV", "300 × 300", partial(generated, 300, 300)),
    ("RidgeCV", "1,000 × 50, 100 targets", partial(targets, 1000, 50, 100)),
    ("Ridge", "3,000 × 500, float32", partial(generated, 3000, 500, np.float32)),
    ("Ridge", "sms_spam, sparse", messages),
    ("Ridge", "200 × 20, 100 targets", partial(targets, 200, 20, 100)),
    ("Ridge", "10,000 × 100, 100 targets", partial(targets, 10_000, 100, 100)),
    ("Ridge", "500 × 200, 1,000 targets", partial(targets, 500, 200, 1000)),
    ("Ridge", "letter, 26 classes", partial(classes, "letter")),
    ("Ridge", "mnist_5k, 10 classes", partial(classes, "mnist_5k")),
    ("LinearRegression", "1,000 × 50, 100 targets", partial(targets, 1000, 50, 100)),
)
FIRST_CALL = (
    "import numpy as np; from gramian import LinearRegression",
    "X = np.random.rand(2000, 200); LinearRegression().fit(X[:, :9], X[:, 9]).predict(X[:, :9])",
)
SUITES = [
    *(
        Suite(
            name,
            {case: partial(fit_contest, name, alpha, make) for case, make in INPUTS.items()},
            error="scaled gradient",
            target=2,
            against=("intelex",),
            first_call=None if alpha else FIRST_CALL,
        )
        for name, alpha in (("LinearRegression", 0.0), ("Ridge", 1.0))
    ),
    Suite(
        "Defaults on small, sparse and many-target tables",
        {
            f"{name}, {case}": partial(default_contest, name, make)
            for name, case, make in HARD_CASES
        },
        error="1 − R²",
        target=1,
    ),
    Suite(
        "Ridge with a penalty for each target",
        {
            f"{n:,} × {d}, {k} targets": partial(own_penalties_contest, n, d, k)
            for n, d, k in ((1000, 50, 30), (5000, 100, 30), (50_000, 50, 3))
        },
        error="1 − R²",
        target=1,
    ),
    Suite(
        "Fit and summary",
        {
            f"100,000 × {d}, {covariance}": partial(summary_contest, d, covariance)
            for d, covariance in ((5, "classical"), (50, "classical"), (20, "HC3"))
        },
        error="error of std. errors",
        target=5,
    ),
    Suite(
        "RidgeCV, 40 penalties",
        {
            "100,000 × 100": partial(ridge_cv_contest, partial(generated, 100_000, 100), None),
            "300,000 × 10": partial(ridge_cv_contest, partial(generated, 300_000, 10), None),
            "100,000 × 30, one-hot": partial(ridge_cv_contest, partial(one_hot, 100_000, 20), None),
            "mnist_5k": partial(ridge_cv_contest, partial(real, "mnist_5k"), None),
            "500 × 10,000": partial(ridge_cv_contest, partial(generated, 500, 10_000), None),
            "casp_protein": partial(ridge_cv_contest, partial(table, "casp_protein"), None),
            "casp_protein, 5 folds": partial(ridge_cv_contest, partial(table, "casp_protein"), 5),
        },
        error="−score",
        target=15,
    ),
    Suite(
        "BayesianRidge",
        {
            "100,000 × 50": partial(bayes_contest, partial(generated, 100_000, 50)),
            "300 × 3,000": partial(bayes_contest, partial(generated, 300, 3000)),
            "casp_protein": partial(bayes_contest, partial(table, "casp_protein")),
        },
        error="1 − R²",
        target=2,
    ),
]
