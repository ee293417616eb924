"""Probability on top of `scipy.stats`: tables, Gaussians, conjugate beliefs and inference."""

from gramian.probability import families
from gramian.probability.conjugate import (
    BetaBinomial,
    Conjugate,
    DirichletCategorical,
    GammaExponential,
    GammaPoisson,
    NormalInverseGamma,
    NormalNormal,
)
from gramian.probability.diagnostics import effective_sample_size, monte_carlo_error, r_hat
from gramian.probability.elbo import Approximation, variational
from gramian.probability.estimation import Estimate, maximum_a_posteriori, maximum_likelihood
from gramian.probability.gaussian import Gaussian
from gramian.probability.pseudocounts import PseudoCounts
from gramian.probability.sampling import Samples, mcmc
from gramian.probability.table import Table
from gramian.probability.transformed import Transformed

__all__ = [
    "Approximation",
    "BetaBinomial",
    "Conjugate",
    "DirichletCategorical",
    "Estimate",
    "GammaExponential",
    "GammaPoisson",
    "Gaussian",
    "NormalInverseGamma",
    "NormalNormal",
    "PseudoCounts",
    "Samples",
    "Table",
    "Transformed",
    "effective_sample_size",
    "families",
    "maximum_a_posteriori",
    "maximum_likelihood",
    "mcmc",
    "monte_carlo_error",
    "r_hat",
    "variational",
]
