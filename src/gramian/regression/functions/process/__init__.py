"""The mathematics of Gaussian process regression: likelihood, its maximum, and posteriors."""
