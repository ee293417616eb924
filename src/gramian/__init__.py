"""Classical machine learning that is right by default, certified and fast.

Every name is imported on first use, so `import gramian` loads neither scikit-learn nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramian import autodiff as autodiff
    from gramian import hilbert as hilbert
    from gramian import kernels as kernels
    from gramian import linalg as linalg
    from gramian import optimize as optimize
    from gramian import plot as plot
    from gramian import probability as probability
    from gramian.core.certificate import Certificate as Certificate
    from gramian.decomposition import PCA as PCA
    from gramian.decomposition import ComponentChoice as ComponentChoice
    from gramian.decomposition import FactorAnalysis as FactorAnalysis
    from gramian.decomposition import KernelPCA as KernelPCA
    from gramian.decomposition import ProbabilisticPCA as ProbabilisticPCA
    from gramian.decomposition import TruncatedSVD as TruncatedSVD
    from gramian.decomposition import choose_components as choose_components
    from gramian.estimator import Batches as Batches
    from gramian.estimator import CertificateWarning as CertificateWarning
    from gramian.mixture import BayesianGaussianMixture as BayesianGaussianMixture
    from gramian.mixture import BernoulliMixture as BernoulliMixture
    from gramian.mixture import GaussianMixture as GaussianMixture
    from gramian.mixture import KMeans as KMeans
    from gramian.mixture import MultinomialMixture as MultinomialMixture
    from gramian.mixture import choose_mixture as choose_mixture
    from gramian.piecewise import InseparableError as InseparableError
    from gramian.regression.bayesian.estimators import BayesianRidge as BayesianRidge
    from gramian.regression.functions import BasisRidge as BasisRidge
    from gramian.regression.functions import GaussianProcessRegressor as GaussianProcessRegressor
    from gramian.regression.functions import KernelRidge as KernelRidge
    from gramian.regression.lasso.cross_validated import ElasticNetCV as ElasticNetCV
    from gramian.regression.lasso.cross_validated import LassoCV as LassoCV
    from gramian.regression.lasso.estimators import ElasticNet as ElasticNet
    from gramian.regression.lasso.estimators import Lasso as Lasso
    from gramian.regression.lasso.paths import enet_path as enet_path
    from gramian.regression.lasso.paths import lasso_path as lasso_path
    from gramian.regression.least_squares.estimators import LinearRegression as LinearRegression
    from gramian.regression.least_squares.estimators import Ridge as Ridge
    from gramian.regression.logistic.estimators import LogisticRegression as LogisticRegression
    from gramian.regression.quantile import QuantileRegressor as QuantileRegressor
    from gramian.regression.ridge_path import GridEdgeWarning as GridEdgeWarning
    from gramian.regression.ridge_path import RidgeCV as RidgeCV
    from gramian.regression.ridge_path import ridge_path as ridge_path
    from gramian.regression.student.estimators import StudentTRegressor as StudentTRegressor
    from gramian.storage import load as load
    from gramian.storage import save as save
    from gramian.svm import SVC as SVC
    from gramian.svm import SVCCV as SVCCV
    from gramian.svm import SVR as SVR
    from gramian.svm.linear import LinearSVC as LinearSVC
    from gramian.svm.structured import StructuredSVM as StructuredSVM

_TOOLKITS = ("autodiff", "hilbert", "kernels", "linalg", "optimize", "plot", "probability")
_EXPORTS = {
    "core.certificate": ("Certificate",),
    "estimator": ("Batches", "CertificateWarning"),
    "regression.least_squares.estimators": ("LinearRegression", "Ridge"),
    "regression.ridge_path": ("GridEdgeWarning", "RidgeCV", "ridge_path"),
    "regression.bayesian.estimators": ("BayesianRidge",),
    "regression.lasso.estimators": ("ElasticNet", "Lasso"),
    "regression.lasso.cross_validated": ("ElasticNetCV", "LassoCV"),
    "regression.lasso.paths": ("enet_path", "lasso_path"),
    "regression.logistic.estimators": ("LogisticRegression",),
    "regression.quantile": ("QuantileRegressor",),
    "regression.student.estimators": ("StudentTRegressor",),
    "regression.functions": ("BasisRidge", "GaussianProcessRegressor", "KernelRidge"),
    "decomposition": (
        "PCA",
        "ComponentChoice",
        "FactorAnalysis",
        "KernelPCA",
        "ProbabilisticPCA",
        "TruncatedSVD",
        "choose_components",
    ),
    "mixture": (
        "BayesianGaussianMixture",
        "BernoulliMixture",
        "GaussianMixture",
        "KMeans",
        "MultinomialMixture",
        "choose_mixture",
    ),
    "svm": ("SVC", "SVCCV", "SVR"),
    "piecewise": ("InseparableError",),
    "svm.linear": ("LinearSVC",),
    "svm.structured": ("StructuredSVM",),
    "storage": ("load", "save"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = [*_HOMES, *_TOOLKITS]


def __getattr__(name: str) -> Any:
    if name in _TOOLKITS:
        return import_module(f"gramian.{name}")
    if name in _HOMES:
        return getattr(import_module(f"gramian.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gramian' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
