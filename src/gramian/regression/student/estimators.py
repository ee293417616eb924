"""StudentTRegressor."""

from typing import Any, Self

import numpy as np

from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.estimator import certified_fit, check_choice, check_number
from gramian.regression.least_squares import Problem
from gramian.regression.linear_model import LinearModel
from gramian.regression.student.likelihood import Fit, Likelihood


class StudentTRegressor(LinearModel):
    """Linear regression with heavy-tailed noise, which gives outliers in y little pull.

    Args:
        df: The noise's degrees of freedom: 1 is Cauchy, and large is Gaussian. None estimates it.
        tol: The largest gradient of the likelihood, per row and in units of `scale_`.

    Attributes:
        coef_, intercept_, scale_, df_: A stationary point of the likelihood.
        log_likelihood_: Its value there.
    """

    def __init__(
        self,
        df: float | None = None,
        *,
        fit_intercept: bool = True,
        max_iter: int = 500,
        tol: float = 1e-6,
    ) -> None:
        self.df = df
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    def _likelihood(self, X: Any, y: Any, sample_weight: Any, *, fitting: bool) -> Likelihood:
        df = None if self.df is None else check_number("df", self.df, above=0, at_most=1e6)
        fit_intercept = check_choice("fit_intercept", self.fit_intercept, (False, True))
        X, y, weights = self._check_data(X, y, sample_weight, fitting=fitting, finite=False)
        problem = Problem(X, y[:, None].astype(np.float64), weights, 0.0, fit_intercept)
        return Likelihood(problem, df, check_number("tol", self.tol, above=0))

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        max_iter = check_number("max_iter", self.max_iter, at_least=1, integer=True)
        likelihood = self._likelihood(X, y, sample_weight, fitting=True)
        fit, found, self.n_iter_ = likelihood.maximise(max_iter)
        self.coef_, self.intercept_, self.scale_, self.df_ = (
            fit.coef,
            fit.intercept,
            fit.scale,
            fit.df,
        )
        self.log_likelihood_, self.certificate_ = found.log_likelihood, found.certificate
        return self

    @serial_blas()
    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The gradient of the likelihood at `coef_`, `intercept_`, `scale_` and `df_`."""
        likelihood = self._likelihood(X, y, sample_weight, fitting=False)
        fit = Fit(np.asarray(self.coef_, np.float64), self.intercept_, self.scale_, self.df_)
        return likelihood.examine(fit).certificate
