"""Every estimator that scikit-learn also has, default against default, through each way of calling.

Unlike in the other families, the peers stop at their default tolerance, which is often far less
accurate than ours. Each case has the name of its estimator.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian
from benchmarks.harness import Contest, Suite
from benchmarks.inputs import peer, table

LINEAR, QUADRATIC = 1_000_000, 3000


@dataclass(frozen=True)
class Model:
    """`rows` keeps a peer's fit to seconds, and `searched` is the parameter of a grid search."""

    module: str
    options: dict
    rows: int
    searched: str = ""


MODELS = {
    "LinearRegression": Model("linear_model", {}, LINEAR),
    "Ridge": Model("linear_model", {}, LINEAR, "alpha"),
    "RidgeCV": Model("linear_model", {}, LINEAR),
    "BayesianRidge": Model("linear_model", {}, LINEAR, "alpha_1"),
    "Lasso": Model("linear_model", {"alpha": 0.01}, LINEAR, "alpha"),
    "ElasticNet": Model("linear_model", {"alpha": 0.01}, LINEAR, "alpha"),
    "LassoCV": Model("linear_model", {}, 200_000),
    "ElasticNetCV": Model("linear_model", {}, 200_000),
    "QuantileRegressor": Model("linear_model", {"alpha": 0.01}, QUADRATIC, "alpha"),
    "LogisticRegression": Model("linear_model", {}, LINEAR, "C"),
    "KernelRidge": Model("kernel_ridge", {"kernel": "rbf"}, QUADRATIC, "alpha"),
    "GaussianProcessRegressor": Model("gaussian_process", {"alpha": 0.1}, 700, "alpha"),
    "PCA": Model("decomposition", {"n_components": 2}, LINEAR, "n_components"),
    "TruncatedSVD": Model("decomposition", {"n_components": 3}, LINEAR),
    "FactorAnalysis": Model("decomposition", {"n_components": 2}, 10_000, "n_components"),
    "KernelPCA": Model("decomposition", {"n_components": 3, "kernel": "rbf"}, QUADRATIC),
    "GaussianMixture": Model("mixture", {"n_components": 3, "random_state": 0}, 50_000),
    "BayesianGaussianMixture": Model("mixture", {"n_components": 3, "random_state": 0}, 20_000),
    "KMeans": Model("cluster", {"n_clusters": 5, "random_state": 0}, LINEAR, "n_clusters"),
    "SVC": Model("svm", {}, QUADRATIC, "C"),
    "SVR": Model("svm", {}, QUADRATIC, "C"),
    "LinearSVC": Model("svm", {}, 300_000, "C"),
}
DENSE_ONLY = ("BayesianRidge", "FactorAnalysis", "GaussianProcessRegressor")
MIXTURES = ("GaussianMixture", "BayesianGaussianMixture")


def libraries(name):
    model = MODELS[name]
    kinds = {
        "gramian": getattr(gramian, name),
        "scikit-learn": peer(f"sklearn.{model.module}.{name}"),
    }
    try:
        kinds["intelex"] = peer(f"sklearnex.{model.module}.{name}")
    except AttributeError:
        kinds["intelex"] = None
    return {library: kind(**model.options) for library, kind in kinds.items() if kind}


@cache
def numeric_table(source, standardise):
    X, y = table(source, standardise=standardise)
    return X, y if y.dtype.kind in "iuf" else np.unique(y, return_inverse=True)[1]


def rows_for(name, source, n, standardise=True):
    """Some rows of a real table, jittered if there are too few, with a target that suits."""
    X, y = numeric_table(source, standardise)
    rng, n = np.random.default_rng(0), min(n, MODELS[name].rows)
    rows = np.arange(n) % len(X)
    X, y = X[rows] + (n > len(X)) * rng.normal(0, 0.05, (n, X.shape[1])) * X.std(0), y[rows]
    model = libraries(name)["scikit-learn"]
    if is_classifier(model):
        return X, (y > y.mean()).astype(int)
    return X, (y - y.mean()) / y.std() if is_regressor(model) else None


def unexplained(X, y, model):
    return 1 - model.score(X[:2000], y[:2000]) if y is not None else np.nan


def fitting(name, source, n, form=np.asarray, wrap=lambda model: model, standardise=True):
    X, y = rows_for(name, source, n, standardise)
    X = form(X)
    fits = {library: partial(wrap(model).fit, X, y) for library, model in libraries(name).items()}
    return Contest(fits, partial(unexplained, X, y))


def applied(model, X, y):
    return partial(model.predict if hasattr(model, "predict") else model.transform, X)


def scored(model, X, y):
    return partial(model.score, X, y)


def using(name, n, call=applied, form=np.asarray):
    X, y = rows_for(name, "california_housing", 2000)
    rows = np.arange(min(n, 10 * MODELS[name].rows)) % len(X)
    new = form(X[rows]), None if y is None else y[rows]
    calls = {lib: call(model.fit(form(X), y), *new) for lib, model in libraries(name).items()}
    return Contest(calls, lambda found: np.nan)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def searched(model):
    name = MODELS[type(model).__name__].searched
    value = model.get_params()[name]
    return GridSearchCV(model, {name: [value, 2 * value]}, n_jobs=2, cv=3)


def suite(title, build, *arguments, without=(), **options):
    names = [name for name in MODELS if name not in without]
    cases = {name: partial(build, name, *arguments, **options) for name in names}
    return Suite(f"Wide: {title}", cases, "1 − score", target=None, seconds=0.1)


UNSEARCHED = [name for name, model in MODELS.items() if not model.searched]
TARGET = 3
SUITES = [
    suite("fit, 100 rows", fitting, "abalone", 100),
    suite("fit, many rows", fitting, "casp_protein", LINEAR),
    suite("fit, unscaled", fitting, "spambase", 4601, standardise=False),
    suite("fit, more columns than rows", fitting, "colon", 62, without=MIXTURES),
    suite("fit, Fortran order", fitting, "pendigits", 10_992, np.asfortranarray),
    suite("fit, float32", fitting, "power_plant", 50_000, np.float32),
    suite(
        "fit, sparse",
        *(fitting, "a9a", 10_000, sparse.csr_matrix),
        standardise=False,
        without=DENSE_ONLY + MIXTURES,
    ),
    suite("pipeline", fitting, "california_housing", 20_000, frame, scaled, standardise=False),
    suite("grid search", fitting, "casp_protein", 40_000, wrap=searched, without=UNSEARCHED),
    suite("predict, one row", using, 1),
    suite("predict, a frame of one row", using, 1, form=frame),
    suite("predict, many rows", using, 300_000),
    suite("score", using, 20_000, scored, without=("TruncatedSVD", "KernelPCA")),
]
