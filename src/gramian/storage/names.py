"""The closed list of classes that a model file may hold.

A file gives only the name on the left, which must never change. The class on the right may move
or be renamed. Its fields are part of the format: a new one needs a default.
"""

from functools import cache
from pkgutil import resolve_name

from gramian.storage.errors import StorageError

ESTIMATORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "BayesianRidge", "Lasso", "LassoCV", "ElasticNet"),
    *("ElasticNetCV", "QuantileRegressor", "StudentTRegressor", "LogisticRegression"),
    *("BasisRidge", "KernelRidge", "GaussianProcessRegressor"),
    *("PCA", "TruncatedSVD", "ProbabilisticPCA", "FactorAnalysis", "KernelPCA"),
    *("GaussianMixture", "BayesianGaussianMixture", "BernoulliMixture", "MultinomialMixture"),
    *("KMeans", "SVC", "SVCCV", "SVR", "LinearSVC", "StructuredSVM"),
)
KERNELS = (
    *("RBF", "Matern", "RationalQuadratic", "Periodic", "Linear", "Polynomial", "Sigmoid"),
    *("Brownian", "Constant", "White", "Sum", "Product", "Power", "Custom"),
)
BASES = ("Monomials", "Legendre", "Fourier", "Haar", "BSplines", "Tensor", "Additive", "Span")
SPACES = ("L2", "Sobolev", "Roughness")
_SKLEARN = {
    "gaussian_process.kernels": (
        *("RBF", "Matern", "RationalQuadratic", "ExpSineSquared", "DotProduct", "ConstantKernel"),
        *("WhiteKernel", "Sum", "Product", "Exponentiation"),
    ),
    "model_selection": (
        *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "RepeatedKFold"),
        *("RepeatedStratifiedKFold", "ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
        *("TimeSeriesSplit", "PredefinedSplit", "LeaveOneOut", "LeavePOut", "LeaveOneGroupOut"),
        "LeavePGroupsOut",
    ),
    "pipeline": ("Pipeline",),
    "preprocessing": ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
}
CLASSES = {
    **{name: f"gramian:{name}" for name in ESTIMATORS},
    **{f"{name} kernel": f"gramian.kernels:{name}" for name in KERNELS},
    **{f"{name} basis": f"gramian.hilbert:{name}" for name in BASES},
    **{f"{name} space": f"gramian.hilbert:{name}" for name in SPACES},
    "expansion": "gramian.hilbert:Expansion",
    "basis of combinations": "gramian.hilbert.functions:Combinations",
    **{
        f"sklearn {name}": f"sklearn.{module}:{name}"
        for module, classes in _SKLEARN.items()
        for name in classes
    },
    "float32": "numpy:float32",
    "float64": "numpy:float64",
    "certificate": "gramian:Certificate",
    "unmeasured certificate": "gramian.mixture.fixed_point:Unmeasured",
    "table model": "gramian.tables:TableModel",
    "encoding": "gramian.tables:Encoding",
    "feature": "gramian.tables:Feature",
    "scaling": "gramian.tables:Scaling",
    "row summary": "gramian.core.summary:Summary",
    "tally": "gramian.core.summary:Tally",
    "least-squares sample": "gramian.regression.least_squares.sample:Sample",
    "least-squares factor": "gramian.regression.least_squares.factor:Factor",
    "least-squares ties": "gramian.regression.least_squares.ties:Ties",
    "least-squares row factor": "gramian.regression.least_squares.dual:RowFactor",
    "exact products": "gramian.regression.least_squares.exact:ExactProducts",
    "weight posterior": "gramian.regression.bayesian.posterior:Posterior",
    "calibration": "gramian.svm.calibration:Calibration",
}


def unknown(name: object) -> StorageError:
    return StorageError(
        f"it holds {str(name)[:60]!r}, which this release does not know. It is corrupt, or from a "
        "newer gramian"
    )


def class_of(name: str) -> type:
    if name not in CLASSES:
        raise unknown(name)
    return resolve_name(CLASSES[name])


@cache
def name_of(kind: type) -> str | None:
    """A subclass has none: it may behave in ways that the file cannot record."""
    alike = (name for name, home in CLASSES.items() if home.endswith(f":{kind.__name__}"))
    return next((name for name in alike if class_of(name) is kind), None)
