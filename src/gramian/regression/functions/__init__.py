"""Regression with a penalty on the function itself: in a basis, or in the space of a kernel."""

from gramian.regression.functions.basis_ridge import BasisRidge
from gramian.regression.functions.gaussian_process import GaussianProcessRegressor
from gramian.regression.functions.kernel_ridge import KernelRidge

__all__ = ["BasisRidge", "GaussianProcessRegressor", "KernelRidge"]
