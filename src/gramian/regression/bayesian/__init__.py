"""Bayesian linear regression, with Gaussian noise and an isotropic Gaussian prior."""
