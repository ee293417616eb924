"""The scikit-learn shells around the solvers."""
