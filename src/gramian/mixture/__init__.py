"""Clustering: mixtures fitted by EM, and k-means."""

from gramian.mixture.choice import Candidate, MixtureChoice, choose_mixture
from gramian.mixture.discrete.estimators import BernoulliMixture, MultinomialMixture
from gramian.mixture.gaussian.bayesian import BayesianGaussianMixture
from gramian.mixture.gaussian.estimator import GaussianMixture
from gramian.mixture.kmeans.estimator import KMeans

__all__ = [
    "BayesianGaussianMixture",
    "BernoulliMixture",
    "Candidate",
    "GaussianMixture",
    "KMeans",
    "MixtureChoice",
    "MultinomialMixture",
    "choose_mixture",
]
