"""Support vector classifiers. Every library gets the same gamma and tolerance."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets

from benchmarks.harness import Contest, Suite
from benchmarks.inputs import peer, table
from gramian import SVC

LIBRARIES = {
    "gramian": SVC,
    "scikit-learn": peer("sklearn.svm.SVC"),
    "intelex": peer("sklearnex.svm.SVC"),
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


def makers(X, C, without=()):
    options = {"C": C, "gamma": 1 / X.var(0).sum()}
    kept = {name: make for name, make in LIBRARIES.items() if make and name not in without}
    return {name: partial(make, **options) for name, make in kept.items()}


def kkt_violation(X, y, model):
    """The worst violation on a sample of rows and support vectors, by SciPy in float64."""
    a = np.zeros(len(X))
    a[model.support_] = model.dual_coef_[0]
    rows = np.r_[: min(SAMPLE, len(X)), model.support_[:: 1 + len(model.support_) // SAMPLE]]
    K = np.exp(-model.gamma * cdist(X[rows], X[model.support_], "sqeuclidean"))
    margin = (2 * y[rows] - 1) * (K @ a[model.support_] + model.intercept_[0])
    share = abs(a[rows]) / model.C
    return max((1 - margin)[share < 1 - 1e-9].max(), (margin - 1)[share > 1e-9].max(initial=0))


def fit_two(load, C, without=()):
    X, y = load()
    fits = {name: lambda m=make: m().fit(X, y) for name, make in makers(X, C, without).items()}
    return Contest(fits, partial(kkt_violation, X, y), memory_limit=500e6)


def fit_any(load):
    X, y = load()
    fits = {
        name: lambda m=make: m().fit(X, y) for name, make in makers(X, 1.0, ["intelex"]).items()
    }
    return Contest(fits, lambda model: 1 - model.score(X[:SAMPLE], y[:SAMPLE]))


def predict(load, n_rows):
    X, y = load()
    models = {name: make().fit(X[:6000], y[:6000]) for name, make in makers(X, 1.0).items()}
    calls = {name: partial(model.predict, X[-n_rows:]) for name, model in models.items()}
    return Contest(calls, lambda found: np.mean(found != y[-n_rows:]))


def real(name, C, *without):
    return f"{name}, C = {C}", partial(fit_two, partial(odd_against_even, name), C, without)


# scikit-learn is left out where it takes from ten seconds to minutes.
FITS = dict(
    [
        real("satimage", 100),
        real("magic", 1),
        real("magic", 100, "scikit-learn"),
        real("letter", 1),
        real("letter", 100, "scikit-learn"),
        real("shuttle", 1),
        real("shuttle", 100),
        real("mnist_5k", 10),
        real("a9a", 1, "scikit-learn"),
        ("5,000 × 20, C = 100", partial(fit_two, partial(generated, 5000, 20), 100)),
        ("60,000 × 8, C = 1", partial(fit_two, partial(generated, 60_000, 8), 1, ["scikit-learn"])),
    ]
)
SMALL_OR_SEVERAL = {
    "20 × 2": partial(generated, 20, 2),
    "iris": partial(datasets.load_iris, return_X_y=True),
    "1,000 × 10": partial(generated, 1000, 10),
    "500 × 10, 50 classes": partial(generated, 500, 10, 50),
    "digits": partial(datasets.load_digits, return_X_y=True),
    "letter, 26 classes": partial(classes, "letter"),
}
PREDICTIONS = {
    f"{name}, {rows}": partial(predict, partial(classes, name), n_rows)
    for name in ("magic", "letter")
    for rows, n_rows in (("one row", 1), ("10,000 rows", 10_000))
}
FIRST_CALL = (
    "import numpy as np; from gramian import SVC",
    "X = np.random.default_rng(0).normal(size=(5000, 10))\n"
    "for n in (5000, 100): SVC().fit(X[:n], X[:n, 0] * X[:n, 1] > 0).predict(X)",
)

SUITES = [
    Suite("SVC, RBF", FITS, "KKT violation", 3, ("intelex",), FIRST_CALL),
    Suite(
        "SVC, small inputs and several classes",
        {name: partial(fit_any, load) for name, load in SMALL_OR_SEVERAL.items()},
        "training error",
        1,
    ),
    Suite("SVC, predict", PREDICTIONS, "error rate", 1),
]
