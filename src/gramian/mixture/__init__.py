"""Clustering: mixtures fitted by EM, and k-means."""

from gramian.mixture.gaussian_mixture import GaussianMixture
from gramian.mixture.kmeans import KMeans

__all__ = ["GaussianMixture", "KMeans"]
