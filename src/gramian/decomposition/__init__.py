"""Principal components and their relatives.

`axes` finds the singular vectors of complete tables, and `latent` fits Gaussian factor models.
`estimators` are the shells around both, and `choice` says how many components to keep.
"""

from gramian.decomposition.choice import ComponentChoice, choose_components
from gramian.decomposition.estimators.factor_analysis import FactorAnalysis
from gramian.decomposition.estimators.kernel_pca import KernelPCA
from gramian.decomposition.estimators.pca import PCA
from gramian.decomposition.estimators.probabilistic import ProbabilisticPCA
from gramian.decomposition.estimators.truncated_svd import TruncatedSVD

__all__ = [
    "PCA",
    "ComponentChoice",
    "FactorAnalysis",
    "KernelPCA",
    "ProbabilisticPCA",
    "TruncatedSVD",
    "choose_components",
]
