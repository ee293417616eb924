"""Kernel support vector machines. Every library gets the same gamma and tolerance.

`python -m benchmarks.suites.svm` counts the kernel entries that each RBF fit evaluates.
"""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, peer, table
from gramian import SVC, SVCCV, SVR
from gramian.kernels import LazyGram

LIBRARIES = {
    "gramian": SVC,
    "scikit-learn": peer("sklearn.svm.SVC"),
    "intelex": peer("sklearnex.svm.SVC"),
}
REGRESSORS = {
    "gramian": SVR,
    "scikit-learn": peer("sklearn.svm.SVR"),
    "intelex": peer("sklearnex.svm.SVR"),
}
SAMPLE = 500  # rows on which optimality is checked


def classes(name):
    X, y = table(name, standardise=name not in ("a9a", "mnist_5k"))
    return X, np.unique(y, return_inverse=True)[1]


def odd_against_even(name):
    X, y = classes(name)
    return X, y % 2


def generated(n, d, k=2):
    """Classes with curved, noisy borders."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    score = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1] + rng.normal(0, 0.2, n)
    return X, score.argsort().argsort() * k // n


def messages():
    X, y = datasets.load_svmlight_file(str(data_folder() / "tables" / "sms_spam.svmlight"))
    return csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32))), y > 0


def sparse_census():
    X, y = classes("a9a")
    return csr_matrix(X[:12_000]), y[:12_000]


def first(n, load, *arguments):
    X, y = load(*arguments)
    return X[:n], y[:n]


def makers(X, C, without=(), libraries=LIBRARIES):
    variances = X.power(2).mean(0) - np.square(X.mean(0)) if issparse(X) else X.var(0)
    options = {"C": C, "gamma": 1 / variances.sum()}
    kept = {name: make for name, make in libraries.items() if make and name not in without}
    return {name: partial(make, **options) for name, make in kept.items()}


def fits(X, y, estimators):
    return {name: lambda m=make: m().fit(X, y) for name, make in estimators.items()}


def kkt_violation(X, y, model):
    """The worst violation on a sample of rows and support vectors, by scikit-learn in float64."""
    a, coef, epsilon = np.zeros(len(y)), model.dual_coef_, getattr(model, "epsilon", 0)
    a[model.support_] = np.ravel(coef.toarray() if issparse(coef) else coef)
    rows = np.r_[: min(SAMPLE, len(y)), model.support_[:: 1 + len(model.support_) // SAMPLE]]
    f = rbf_kernel(X[rows], X[model.support_], model.gamma) @ a[model.support_]
    share, target = a[rows] / model.C, y[rows] if epsilon else 2 * y[rows] - 1
    residual = target - f - model.intercept_[0]
    upper, lower = (1, -1) if epsilon else (target > 0, np.minimum(target, 0))
    rise = residual - np.where(share < -1e-9, -epsilon, epsilon)
    fall = np.where(share > 1e-9, epsilon, -epsilon) - residual
    return max(rise[share < upper - 1e-9].max(), fall[share > lower + 1e-9].max())


def fit_two(load, C, without=(), libraries=LIBRARIES):
    X, y = load()
    contenders = fits(X, y, makers(X, C, without, libraries))
    return Contest(contenders, partial(kkt_violation, X, y), memory_limit=500e6)


def fit_any(load, **options):
    X, y = load()
    chosen = {name: partial(m, **options) for name, m in makers(X, 1.0, ["intelex"]).items()}
    return Contest(fits(X, y, chosen), lambda model: 1 - model.score(X[:SAMPLE], y[:SAMPLE]))


def predict(name, n_rows, without=()):
    X, y = classes(name)
    models = {name: make().fit(X[:6000], y[:6000]) for name, make in makers(X, 1, without).items()}
    calls = {name: partial(model.predict, X[-n_rows:]) for name, model in models.items()}
    return Contest(calls, lambda found: np.mean(found != y[-n_rows:]))


def calibrate(name):
    X, y = first(8000, classes, name)
    n, make = min(3000, len(y) // 2), makers(X, 1.0)
    estimators = {
        "gramian": partial(make["gramian"], probability=True),
        "scikit-learn": lambda: CalibratedClassifierCV(make["scikit-learn"](), ensemble=False),
    }
    return Contest(
        fits(X[:n], y[:n], estimators), lambda model: log_loss(y[n:], model.predict_proba(X[n:]))
    )


def tune(load):
    (X, y), cv = load(), StratifiedKFold(3)
    Cs, gammas = [0.25, 2.0, 16.0, 128.0], np.array([0.25, 1, 4]) / X.var(0).sum()
    estimators = {"gramian": partial(SVCCV, Cs=Cs, gammas=gammas, cv=cv)}
    if make := LIBRARIES["intelex"]:
        estimators["intelex"] = partial(GridSearchCV, make(), {"C": Cs, "gamma": gammas}, cv=cv)
    return Contest(fits(X, y, estimators), lambda model: 1 - model.best_score_)


def real(name, C, *without):
    return f"{name}, C = {C}", partial(fit_two, partial(odd_against_even, name), C, without)


def regression(name, C, *without):
    def load():
        X, y = table(name, standardise=True)
        return X[:12_000], (y[:12_000] - y.mean()) / y.std()

    return f"{name}, C = {C}", partial(fit_two, load, C, without, REGRESSORS)


# scikit-learn is left out where it takes more than a few seconds.
FITS = dict(
    [
        real("satimage", 100),
        real("magic", 1, "scikit-learn"),
        real("magic", 100, "scikit-learn"),
        real("letter", 10, "scikit-learn"),
        real("shuttle", 1, "scikit-learn"),
        real("shuttle", 100),
        real("a9a", 1, "scikit-learn"),
        ("5,000 × 20, C = 100", partial(fit_two, partial(generated, 5000, 20), 100)),
        ("40,000 × 8, C = 1", partial(fit_two, partial(generated, 40_000, 8), 1, ["scikit-learn"])),
    ]
)
WIDE = dict(
    [
        real("mnist_5k", 10, "scikit-learn"),
        (
            "3,000 × 500, no zeros",
            partial(fit_two, partial(generated, 3000, 500), 10, ["scikit-learn"]),
        ),
        ("sms_spam, sparse", partial(fit_two, messages, 10)),
        ("12,000 of a9a, sparse", partial(fit_two, sparse_census, 1, ["scikit-learn"])),
    ]
)
REGRESSIONS = dict(
    [
        regression("abalone", 1),
        regression("power_plant", 10, "scikit-learn"),
        regression("california_housing", 1, "scikit-learn"),
        regression("casp_protein", 10, "scikit-learn"),
    ]
)
IRIS = partial(datasets.load_iris, return_X_y=True)
SMALL = {
    "20 × 2": partial(fit_any, partial(generated, 20, 2)),
    "iris": partial(fit_any, IRIS),
    "iris, linear": partial(fit_any, IRIS, kernel="linear"),
    "1,000 × 10": partial(fit_any, partial(generated, 1000, 10)),
    "5,000 × 10, linear": partial(fit_any, partial(generated, 5000, 10), kernel="linear"),
    "500 × 10, 50 classes": partial(fit_any, partial(generated, 500, 10, 50)),
    "digits": partial(fit_any, partial(datasets.load_digits, return_X_y=True)),
}
SEVERAL = {
    "letter, fit": partial(fit_any, partial(classes, "letter")),
    "letter, predict 10,000 rows": partial(predict, "letter", 10_000, ["scikit-learn"]),
}
ONE_ROW = {name: partial(predict, name, 1, ["intelex"]) for name in ("magic", "letter")}
CALIBRATIONS = {name: partial(calibrate, name) for name in ("magic", "spambase", "satimage")}
SEARCHES = {
    "iris": partial(tune, IRIS),
    "3,000 of magic": partial(tune, partial(first, 3000, classes, "magic")),
    "2,000 of satimage": partial(tune, partial(first, 2000, classes, "satimage")),
}
FIRST_CALL = (
    "import numpy as np; from gramian import SVC",
    "X = np.random.default_rng(0).normal(size=(5000, 10))\n"
    "for n in (5000, 100): SVC().fit(X[:n], X[:n, 0] * X[:n, 1] > 0).predict(X)",
)

SUITES = [
    Suite("SVC, RBF", FITS, "KKT violation", 5, ("intelex",), FIRST_CALL),
    Suite("SVC, wide and sparse", WIDE, "KKT violation", 1.5),
    Suite("SVR, RBF, up to 12,000 rows", REGRESSIONS, "KKT violation", 3, ("intelex",)),
    Suite("SVC, small inputs", SMALL, "training error", 1),
    Suite("SVC, 26 classes", SEVERAL, "error rate", 3),
    Suite("SVC, predict one row", ONE_ROW, "error rate", 1),
    Suite("SVC, probabilities", CALIBRATIONS, "held-out log loss", 2),
    Suite("SVCCV against GridSearchCV", SEARCHES, "cross-validated error", 5),
]


def kernel_work(model, X, y):
    """A fit's seconds, and the entries and seconds of its kernel, in float32 and in float64."""
    spent = {np.float32: np.zeros(2), np.float64: np.zeros(2)}

    def counted(name, entries):
        method = getattr(LazyGram, name)

        def call(gram, rows, *rest):
            start, found = time.perf_counter(), method(gram, rows, *rest)
            spent[gram.dtype] += len(rows) * entries(rows, *rest), time.perf_counter() - start
            return found

        return patch.object(LazyGram, name, call)

    with counted("fill", lambda rows, _: len(rows)), counted("times", lambda _, c, __: len(c)):
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start, *spent[np.float32], *spent[np.float64]


if __name__ == "__main__":
    print("| case | seconds | entries | ÷ rows × SVs | share of time | 10⁹/s: float32 | float64 |")
    print("|---|" + "--:|" * 6)
    for name, case in FITS.items():
        X, y = case.args[0]()
        model = makers(X, case.args[1])["gramian"]()
        seconds, n32, t32, n64, t64 = min(kernel_work(model, X, y) for _ in range(3))
        least, rates = len(y) * len(model.support_), (n32 / t32 / 1e9, n64 / t64 / 1e9)
        print(
            f"| {name} | {seconds:.3f} | {n32 + n64:.2g} | {(n32 + n64) / least:.1f} "
            f"| {(t32 + t64) / seconds:.0%} | {rates[0]:.2f} | {rates[1]:.2f} |"
        )
