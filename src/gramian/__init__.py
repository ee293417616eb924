"""Classical machine learning that is right by default, certified and fast.

Every name is imported on first use, so `import gramian` loads neither scikit-learn nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramian import autodiff as autodiff
    from gramian import linalg as linalg
    from gramian import optimize as optimize
    from gramian import probability as probability
    from gramian.core.certificate import Certificate as Certificate
    from gramian.decomposition import PCA as PCA
    from gramian.estimator import CertificateWarning as CertificateWarning
    from gramian.mixture import GaussianMixture as GaussianMixture
    from gramian.mixture import KMeans as KMeans
    from gramian.regression import LinearRegression as LinearRegression
    from gramian.regression import Ridge as Ridge
    from gramian.svm import SVC as SVC

_TOOLKITS = ("autodiff", "linalg", "optimize", "probability")
_EXPORTS = {
    "core.certificate": ("Certificate",),
    "estimator": ("CertificateWarning",),
    "regression": ("LinearRegression", "Ridge"),
    "decomposition": ("PCA",),
    "mixture": ("GaussianMixture", "KMeans"),
    "svm": ("SVC",),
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
