"""Regression: each folder holds one family's solvers and the estimators over them."""
