"""A small fitted model of every kind, and what each answers."""

from inspect import signature

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.gaussian_process import kernels as sklearn_kernels
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian
from gramian.tables import TableModel, open_table, prepare

_rng = np.random.default_rng(0)
_groups = np.arange(36) % 3
X = _rng.normal(size=(36, 3)) + 3 * np.eye(3)[_groups]
Y = X @ [1.0, -2.0, 0.5] + _rng.normal(size=36)
LABELS = np.array(["a", "b", "ç"], dtype=object)[_groups]
# It is defined by the user's own functions, so it can only be refused.
UNSAVABLE = {"StructuredSVM"}


def public_estimators():
    return [name for name in gramian.__all__ if hasattr(getattr(gramian, name), "fit")]


def rows_for(name, X=X):
    if name.startswith(("Bernoulli", "Multinomial")):
        return (X > 1).astype(float) + name.startswith("Multinomial")
    return X[:, :1] if name.startswith("BasisRidge") else X


def fitted(name, **settings):
    kind = getattr(gramian, name)
    usual = {"random_state": 0, "n_components": 2, "n_clusters": 3}
    model = kind(**{k: v for k, v in usual.items() if k in signature(kind).parameters} | settings)
    return model.fit(rows_for(name), LABELS if is_classifier(model) else Y)


def _table_model():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "class": LABELS})
    data = prepare(open_table(frame), target="a")
    return TableModel.fit(gramian.Ridge(), data, standardise=True, standardise_target=True)


def _sklearn_kernel():
    k = sklearn_kernels
    return k.ConstantKernel() * k.RBF([1.0, 2.0, 3.0]) + k.WhiteKernel()


EXAMPLES = {
    **{n: lambda n=n: fitted(n) for n in public_estimators() if n not in UNSAVABLE},
    "TableModel": _table_model,
    "Pipeline": lambda: make_pipeline(StandardScaler(), gramian.Ridge()).fit(X, Y),
    "RidgeCV-folds": lambda: fitted("RidgeCV", cv=RepeatedKFold(n_splits=3, n_repeats=2)),
    "LassoCV-folds": lambda: fitted("LassoCV", cv=KFold(3, shuffle=True, random_state=1)),
    "SVC-probability": lambda: fitted("SVC", probability=True),
    "SVC-linear": lambda: fitted("SVC", kernel="linear"),
    "KMeans-generator": lambda: fitted("KMeans", random_state=np.random.RandomState(0)),
    "GaussianMixture-diag": lambda: fitted("GaussianMixture", covariance_type="diag"),
    "KernelRidge-kernels": lambda: fitted(
        "KernelRidge", kernel=2.0 * gramian.kernels.Matern() + gramian.kernels.Linear() ** 2
    ),
    "BasisRidge-legendre": lambda: fitted("BasisRidge", basis=gramian.hilbert.Legendre((-3, 6), 4)),
    "GaussianProcessRegressor-inducing": lambda: fitted("GaussianProcessRegressor", n_inducing=8),
    "LinearRegression-wide": lambda: gramian.LinearRegression().fit(X[:2], Y[:2]),
    "LinearRegression-collinear": lambda: gramian.LinearRegression().fit(X[:, [0, 1, 1]], Y),
    "SVC-sparse": lambda: gramian.SVC().fit(sparse.csr_array(X), LABELS),
    "LinearRegression-partial": lambda: gramian.LinearRegression().partial_fit(X, Y),
    "PCA-gaps": lambda: gramian.PCA(2).fit(np.where(np.eye(36, 3), np.nan, X)),
    "PCA-partial": lambda: gramian.PCA(2).partial_fit(X),
    "GaussianMixture-chosen": lambda: gramian.choose_mixture(X, 2, n_init=2).model,
    "GaussianProcessRegressor-sklearn": lambda: fitted(
        "GaussianProcessRegressor", kernel=_sklearn_kernel()
    ),
}


def answers(name, model):
    """Everything that `model` says of some new rows, by the name of the method."""
    new = X[:5] + 0.25
    if name == "TableModel":
        return model.outputs(pd.DataFrame({"class": LABELS[:5], "c": new[:, 2], "b": new[:, 1]}))
    new = rows_for(name, new)
    methods = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
    found = {m: np.asarray(getattr(model, m)(new)) for m in methods if hasattr(model, m)}
    if hasattr(model, "predict_interval") and not name.endswith("wide"):
        found["predict_interval"] = model.predict_interval(new).upper
    return found
