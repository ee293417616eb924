"""Quantile regression and linear support vector classifiers.

The error is the share by which an objective exceeds a lower bound on the least. scikit-learn's
LinearSVC penalises its intercept, so it is judged against a bound for its own objective. With
the hinge, it gets ten times the passes, or a tenth of the `tol`, until it is within our default
gap or takes a second. If it is still outside, the ratio is a lower bound.
"""

import time
import warnings
from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn import datasets, linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, table
from gramian import LinearSVC, QuantileRegressor


def generated(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=d) / np.sqrt(d) + 0.4 * rng.standard_t(3, n)


def generated_classes(n, d):
    X, y = generated(n, d)
    return X, y > 0.3


def head(name, n):
    X, y = table(name)
    return X[:n], y[:n].astype(float)


def a9a():
    X, y = table("a9a")
    return sparse.csr_matrix(X), y


def messages():
    X, y = datasets.load_svmlight_file(data_folder() / "tables" / "sms_spam.svmlight")
    return sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32))), y


def documents(n, d, length):
    """Unit vectors of words drawn by Zipf's law."""
    rng = np.random.default_rng(0)
    words = (d ** rng.random(n * length)).astype(np.int32) - 1
    X = sparse.csr_matrix((np.log(2.0 + words), words, np.arange(n + 1) * length), shape=(n, d))
    X.sum_duplicates()
    X = sparse.csr_matrix(X.multiply(1 / np.sqrt(X.power(2).sum(axis=1))))
    score = X @ rng.normal(size=d)
    return X, score + rng.normal(0, 0.3, n) > np.median(score)


def fit_quantile(load, level=0.5, alpha=0.0, peer=True):
    X, y = load()
    makers = {"gramian": QuantileRegressor, "scikit-learn": peer and linear_model.QuantileRegressor}
    fits = {
        name: lambda make=make: make(quantile=level, alpha=alpha).fit(X, y)
        for name, make in makers.items()
        if make
    }
    certificate = fits["gramian"]().certificate_
    bound = certificate.details["objective"] * (1 - certificate.value) / len(y)

    def excess(model):
        r = y - model.predict(X)
        value = np.maximum(level * r, (level - 1) * r).mean() + alpha * abs(model.coef_).sum()
        return max(value / bound - 1, 0)

    return Contest(fits, excess)


def fit_classifier(load, loss, penalty):
    (X, y), ours = load(), LinearSVC(penalty, loss)
    theirs = svm.LinearSVC(penalty, loss, random_state=0)

    @cache
    def bound(label, free):
        ones = np.ones((len(y), 1))
        A = X if free else sparse.hstack([X, ones]) if sparse.issparse(X) else np.hstack([X, ones])
        best = (
            LinearSVC(penalty, loss, fit_intercept=free, tol=1e-7).fit(A, y == label).certificate_
        )
        return best.details["objective"] * (1 - best.value)

    def excess(model):
        """The worst of any class against the rest."""
        free, worst, labels = model is ours, 0, model.classes_[-len(model.coef_) :]
        for label, w, b in zip(labels, model.coef_, model.intercept_, strict=True):
            slack = np.maximum(0, 1 - np.where(y == label, 1, -1) * (X @ w + b))
            losses = slack if loss == "hinge" else slack**2
            w = w if free else np.append(w, b)
            value = (w @ w / 2 if penalty == "l2" else abs(w).sum()) + losses.sum()
            worst = max(worst, value / bound(label, free) - 1)
        return worst

    while loss == "hinge":
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            theirs.fit(X, y)
        if time.perf_counter() - start > 1 or excess(theirs) <= ours.tol:
            break
        if theirs.n_iter_ < theirs.max_iter:
            theirs.tol /= 10
        else:
            theirs.max_iter *= 10

    fits = {"gramian": partial(ours.fit, X, y), "scikit-learn": partial(theirs.fit, X, y)}
    return Contest(fits, excess)


def standardised(name):
    return partial(table, name, standardise=True)


# scikit-learn is left out where it takes from ten seconds to hours.
QUANTILES = {
    "200 × 3": partial(fit_quantile, partial(generated, 200, 3)),
    "abalone, 0.9": partial(fit_quantile, partial(head, "abalone", None), 0.9),
    "casp_protein, 10,000 × 9": partial(fit_quantile, partial(head, "casp_protein", 10_000)),
    "power_plant, 5,000 rows, alpha 0.01": partial(
        fit_quantile, partial(head, "power_plant", 5000), 0.25, 0.01
    ),
    "2,000 × 100": partial(fit_quantile, partial(generated, 2000, 100)),
    "100 × 1,000, alpha 0.05": partial(fit_quantile, partial(generated, 100, 1000), alpha=0.05),
    "1,000,000 × 10": partial(fit_quantile, partial(generated, 10**6, 10), peer=False),
}
CLASSES = {
    "iris": partial(datasets.load_iris, return_X_y=True),
    "breast cancer, unscaled": partial(datasets.load_breast_cancer, return_X_y=True),
    "spambase": standardised("spambase"),
    "magic": standardised("magic"),
    "satimage, 6 classes": standardised("satimage"),
    "a9a, sparse": a9a,
    "sms_spam, sparse": messages,
    "leukemia": standardised("leukemia"),
    "30,000 documents": partial(documents, 30_000, 50_000, 60),
    "20,000 × 200": partial(generated_classes, 20_000, 200),
}
MILLION = {"1,000,000 × 20": partial(generated_classes, 10**6, 20)}
TALL = {"100,000 × 20": partial(generated_classes, 10**5, 20)}
FIRST_CALL = (
    "import numpy as np; from gramian import LinearSVC",
    "X = np.random.default_rng(0).normal(size=(5000, 10))\n"
    "for loss in ('hinge', 'squared_hinge'): LinearSVC(loss=loss).fit(X, X[:, 0] ** 3 > X[:, 1])",
)


def classifier_suite(loss, inputs, first_call=None, penalty="l2"):
    cases = {name: partial(fit_classifier, load, loss, penalty) for name, load in inputs.items()}
    title = f"LinearSVC, {loss if penalty == 'l2' else 'L1 penalty'}"
    return Suite(title, cases, "excess objective", 2, first_call=first_call)


def fit_at_defaults(load, **options):
    (X, y), makers = load(), {"gramian": LinearSVC, "scikit-learn": svm.LinearSVC}

    def fit(make):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return make(random_state=0, **options).fit(X, y)

    fits = {name: partial(fit, make) for name, make in makers.items()}
    return Contest(fits, lambda model: 1 - model.score(X, y))


def first_rows(load, n):
    X, y = load()
    return X[:n], y[:n]


SMALL = {
    "100 × 5": partial(generated_classes, 100, 5),
    "1,000 × 10": partial(generated_classes, 1000, 10),
    "200 × 1,000": partial(generated_classes, 200, 1000),
    "1,000 of pendigits": partial(first_rows, standardised("pendigits"), 1000),
    "1,000 of a9a": partial(first_rows, a9a, 1000),
    "1,000 of sms_spam": partial(first_rows, messages, 1000),
}
SMALL_CASES = {
    f"{name}, {value}": partial(fit_at_defaults, load, **{option: value})
    for option, value in [("loss", "hinge"), ("penalty", "l1")]
    for name, load in SMALL.items()
} | {
    "1,000 of a9a, squared_hinge": partial(fit_at_defaults, SMALL["1,000 of a9a"]),
    "sms_spam, l1, C 30": partial(fit_at_defaults, messages, penalty="l1", C=30),
    "leukemia, l1, C 30": partial(fit_at_defaults, CLASSES["leukemia"], penalty="l1", C=30),
    "3,000 documents, l1, C 0.05": partial(
        fit_at_defaults, partial(documents, 3000, 10_000, 60), penalty="l1", C=0.05
    ),
}


SUITES = [
    Suite("QuantileRegressor", QUANTILES, "excess objective", 20),
    classifier_suite("squared_hinge", CLASSES | MILLION, FIRST_CALL),
    classifier_suite("hinge", CLASSES | TALL),
    classifier_suite("squared_hinge", CLASSES, penalty="l1"),
    Suite("LinearSVC, small inputs at default accuracy", SMALL_CASES, "training error", 1),
]
