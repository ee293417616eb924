"""What `--model` may name for each command."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gramian


@dataclass(frozen=True)
class Model:
    """An estimator, and how the command line uses it.

    Attributes:
        title: Its name in a summary.
        estimator: Its name in `gramian`, looked up only when it is needed.
        standardised: Whether it is given columns of mean 0 and variance 1.
        standardised_target: Whether the same goes for its target.
        penalised: Whether it shrinks coefficients: then categories have no baseline.
        takes_gaps: Whether rows with missing cells are kept for it.
        options: The parameter that each of its command-line options sets.
        settings: Parameters that are always passed.
        continuous: Whether a column with only a few values would mislead it.
    """

    title: str
    estimator: str
    standardised: bool = True
    standardised_target: bool = False
    penalised: bool = False
    takes_gaps: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    continuous: bool = False

    def build(self, **options: Any) -> Any:
        parameters = {self.options[name]: value for name, value in options.items()}
        return getattr(gramian, self.estimator)(**self.settings, **parameters)


_RESTARTS = {"n_init": 5, "random_state": 0}

MODELS = {
    "regress": {
        "linear": Model("Least squares", "LinearRegression", standardised=False),
        "ridge": Model("Ridge regression", "Ridge", penalised=True, options={"alpha": "alpha"}),
    },
    "classify": {
        "svc": Model("Support vector classifier", "SVC", options={"cost": "C"}),
    },
    "reduce": {
        "pca": Model("Principal components", "PCA", options={"components": "n_components"}),
    },
    "cluster": {
        "gmm": Model(
            "Gaussian mixture",
            "GaussianMixture",
            options={"clusters": "n_components"},
            settings=_RESTARTS,
            continuous=True,
        ),
        "kmeans": Model(
            "k-means", "KMeans", options={"clusters": "n_clusters"}, settings=_RESTARTS
        ),
    },
}
