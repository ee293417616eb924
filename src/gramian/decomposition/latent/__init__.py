"""Gaussians of the form x = mean + Wᵀz + noise: missing cells, and factor analysis."""
