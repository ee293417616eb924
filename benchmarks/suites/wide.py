"""Every estimator that scikit-learn also has, default against default, through each way of calling.

Nothing here was tuned for. Unlike in the other families, the peers stop at their default tolerance,
which is often far less accurate than ours.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian
from benchmarks.harness import Contest, Suite
from benchmarks.inputs import peer, table

LINEAR, QUADRATIC = 300_000, 3000  # rows on which a peer takes seconds at most
MODELS = {
    "LinearRegression": ("linear_model", {}, LINEAR),
    "Ridge": ("linear_model", {}, LINEAR),
    "RidgeCV": ("linear_model", {}, LINEAR),
    "BayesianRidge": ("linear_model", {}, LINEAR),
    "Lasso": ("linear_model", {"alpha": 0.01}, LINEAR),
    "ElasticNet": ("linear_model", {"alpha": 0.01}, LINEAR),
    "LassoCV": ("linear_model", {}, LINEAR),
    "QuantileRegressor": ("linear_model", {"alpha": 0}, QUADRATIC),
    "LogisticRegression": ("linear_model", {}, LINEAR),
    "KernelRidge": ("kernel_ridge", {"kernel": "rbf"}, QUADRATIC),
    "PCA": ("decomposition", {"n_components": 3}, LINEAR),
    "TruncatedSVD": ("decomposition", {"n_components": 3}, LINEAR),
    "FactorAnalysis": ("decomposition", {"n_components": 2}, 20_000),
    "KernelPCA": ("decomposition", {"n_components": 3, "kernel": "rbf"}, QUADRATIC),
    "GaussianMixture": ("mixture", {"n_components": 3, "random_state": 0}, 50_000),
    "KMeans": ("cluster", {"n_clusters": 5, "random_state": 0}, LINEAR),
    "SVC": ("svm", {}, QUADRATIC),
    "SVR": ("svm", {}, QUADRATIC),
    "LinearSVC": ("svm", {}, LINEAR),
}


def libraries(name):
    module, options, _ = MODELS[name]
    kinds = {"gramian": getattr(gramian, name), "scikit-learn": peer(f"sklearn.{module}.{name}")}
    try:
        kinds["intelex"] = peer(f"sklearnex.{module}.{name}")
    except AttributeError:
        kinds["intelex"] = None
    return {library: kind(**options) for library, kind in kinds.items() if kind}


def rows_for(name, source, n, *, standardise=True):
    """Some rows of a real table, jittered if there are too few, with a target that suits."""
    X, y = table(source, standardise=standardise)
    rng, n = np.random.default_rng(0), min(n, MODELS[name][2])
    rows = np.arange(n) % len(X)
    X, y = X[rows] + (n > len(X)) * rng.normal(0, 0.05, (n, X.shape[1])) * X.std(0), y[rows]
    model = libraries(name)["scikit-learn"]
    if is_classifier(model):
        return X, (y > np.median(y)).astype(int)
    return X, (y - y.mean()) / y.std() if is_regressor(model) else None


def applied(model):
    return model.predict if hasattr(model, "predict") else model.transform


def unexplained(X, y, model):
    return 1 - model.score(X[:2000], y[:2000]) if y is not None else np.nan


def fitting(name, source, n, form=np.asarray, wrap=lambda model: model, standardise=True):
    X, y = rows_for(name, source, n, standardise=standardise)
    X = form(X)
    fits = {library: partial(wrap(model).fit, X, y) for library, model in libraries(name).items()}
    return Contest(fits, partial(unexplained, X, y))


def predicting(name, n):
    X, y = rows_for(name, "california_housing", 2000)
    new = np.resize(X, (min(n, 10 * MODELS[name][2]), X.shape[1]))
    calls = {lib: partial(applied(model.fit(X, y)), new) for lib, model in libraries(name).items()}
    return Contest(calls, lambda found: np.nan)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def searched(model):
    name = next(p for p in ("C", "alpha", "n_components", "n_clusters") if p in model.get_params())
    value = model.get_params()[name]
    return GridSearchCV(model, {name: [value, 2 * value + (not value) * 0.01]}, n_jobs=2, cv=3)


def suite(title, build, names=MODELS):
    cases = {name: partial(build, name) for name in names}
    return Suite(f"Wide: {title}", cases, "1 − score", target=3, seconds=0.1)


SEARCHED = ("Ridge", "Lasso", "LogisticRegression", "SVC", "SVR", "LinearSVC", "KernelRidge")
SUITES = [
    suite("fit, 100 rows", partial(fitting, source="abalone", n=100)),
    suite("fit, many rows", partial(fitting, source="casp_protein", n=LINEAR)),
    suite("fit, float32", partial(fitting, source="power_plant", n=50_000, form=np.float32)),
    suite(
        "fit, a frame in a pipeline",
        partial(
            fitting,
            source="california_housing",
            n=20_000,
            form=frame,
            wrap=scaled,
            standardise=False,
        ),
    ),
    suite(
        "grid search", partial(fitting, source="casp_protein", n=40_000, wrap=searched), SEARCHED
    ),
    suite("predict, one row", partial(predicting, n=1)),
    suite("predict, many rows", partial(predicting, n=LINEAR)),
]
