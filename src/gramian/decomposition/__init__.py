"""Principal component analysis."""

from gramian.decomposition.pca import PCA

__all__ = ["PCA"]
