"""Gaussian components, fitted by maximum likelihood or by variational Bayes."""
