"""What `--model` may name for each command. A model is one row of `MODELS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gramian

LARGE = 2_000


@dataclass(frozen=True)
class Model:
    """An estimator, and how the command line uses it.

    Attributes:
        title: Its name in a summary.
        estimator: Its name in `gramian`, looked up only when it is needed.
        options: The parameter that each of its command-line options sets.
        settings: Parameters that are passed unless an option sets them.
        tuner: The estimator that stands in, and tunes itself, when no option is given.
        shuffled: Whether the tuner needs shuffled folds, since tables are often sorted.
        streamed: The model to take instead for a table too large for memory; None if it streams.
        when_saved: Parameters that only `gramian predict` has a use for.
        when_large: Parameters for a table of more than `LARGE` rows.
        standardised: Whether it is given columns of mean 0 and variance 1.
        standardised_target: Whether the same goes for its target.
        baselines: Whether a first category is a baseline. Under a penalty the choice would matter.
        takes_gaps: Whether rows with missing cells are kept for it.
        streams_gaps: Whether that holds for a table read in pieces too.
        continuous: Whether a column with only a few values would mislead it.
    """

    title: str
    estimator: str
    options: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    tuner: str | None = None
    shuffled: bool = False
    streamed: str | None = None
    when_saved: Mapping[str, Any] = field(default_factory=dict)
    when_large: Mapping[str, Any] = field(default_factory=dict)
    standardised: bool = True
    standardised_target: bool = False
    baselines: bool = False
    takes_gaps: bool = False
    streams_gaps: bool = False
    continuous: bool = False

    def build(self, **options: Any) -> Any:
        parameters = {**self.settings, **{self.options[k]: value for k, value in options.items()}}
        name = self.estimator if options or not self.tuner else self.tuner
        return getattr(gramian, name)(**parameters)


_ALPHA, _COST, _KERNEL_COST = {"alpha": "alpha"}, {"cost": "C"}, {"cost": "C", "gamma": "gamma"}
_RESTARTS = {"n_init": 5, "random_state": 0}

MODELS = {
    "regress": {
        "linear": Model("Least squares", "LinearRegression", standardised=False, baselines=True),
        "ridge": Model("Ridge regression", "Ridge", _ALPHA, tuner="RidgeCV"),
        "lasso": Model("Lasso", "Lasso", _ALPHA, tuner="LassoCV", shuffled=True),
        "elastic-net": Model(
            "Elastic net",
            "ElasticNet",
            _ALPHA,
            tuner="ElasticNetCV",
            shuffled=True,
            standardised_target=True,
        ),
        "quantile": Model(
            "Quantile regression",
            "QuantileRegressor",
            {"quantile": "quantile"},
            {"alpha": 0},
            streamed="linear",
            baselines=True,
        ),
        "student": Model(
            "Student-t regression", "StudentTRegressor", streamed="linear", baselines=True
        ),
        "bayes": Model("Bayesian regression", "BayesianRidge"),
        "kernel-ridge": Model(
            "Kernel ridge regression",
            "KernelRidge",
            _ALPHA | {"gamma": "gamma"},
            {"alpha": "loo", "kernel": "rbf", "fit_intercept": True},
            streamed="ridge",
        ),
        "gp": Model(
            "Gaussian process",
            "GaussianProcessRegressor",
            streamed="bayes",
            when_large={"n_inducing": 400},
        ),
        "basis": Model("Additive splines", "BasisRidge", _ALPHA, streamed="ridge", baselines=True),
        "svr": Model(
            "Support vector regression",
            "SVR",
            _KERNEL_COST,
            streamed="ridge",
            standardised_target=True,
        ),
    },
    "classify": {
        "svc": Model(
            "Support vector classifier",
            "SVC",
            _KERNEL_COST,
            {"random_state": 0},
            tuner="SVCCV",
            streamed="logistic",
            when_saved={"probability": True},
        ),
        "logistic": Model("Logistic regression", "LogisticRegression", _COST),
        "linear-svm": Model("Linear support vector classifier", "LinearSVC", _COST),
    },
    "reduce": {
        "pca": Model(
            "Principal components", "PCA", {"components": "n_components"}, takes_gaps=True
        ),
    },
    "cluster": {
        "gmm": Model(
            "Gaussian mixture",
            "GaussianMixture",
            {"clusters": "n_components"},
            takes_gaps=True,
            streams_gaps=True,
            continuous=True,
        ),
        "kmeans": Model("k-means", "KMeans", {"clusters": "n_clusters"}, _RESTARTS),
    },
}
