"""BayesianRidge."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import check_random_state

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.parts import Part, Parts
from gramian.core.products import project
from gramian.core.summary import Summary
from gramian.estimator import certified_fit, check_choice, check_features, check_number
from gramian.regression.bayesian.evidence import Belief, Evidence
from gramian.regression.bayesian.posterior import Posterior
from gramian.regression.inference.intervals import Request
from gramian.regression.inference.results import Intervals
from gramian.regression.least_squares import Problem, check_least_squares, solve_least_squares
from gramian.regression.least_squares.reduced import Reduced, add_rows, pose, reduce_problem
from gramian.regression.least_squares.spectral import spectrum_of
from gramian.regression.least_squares.spectrum import ColumnSpectrum, Spectrum
from gramian.regression.linear_model import LinearModel

if TYPE_CHECKING:
    from gramian.probability import Gaussian


def _summary(spectrum: Spectrum) -> Summary:
    """What `partial_fit` needs of the rows behind a spectrum. Its merge makes R triangular."""
    problem = spectrum.problem
    if isinstance(problem, Reduced) or not isinstance(spectrum, ColumnSpectrum):
        return reduce_problem(problem).summary
    mean = np.concatenate([spectrum.mean, problem.y_mean])
    R = np.zeros((len(spectrum.R) + 1, len(mean)))
    R[:-1, :-1], R[:-1, -1:], R[-1, -1:] = spectrum.R, spectrum.Y, np.sqrt(spectrum.rss)
    return Summary(problem.tally, mean, np.zeros(len(mean)), R, problem.rounding)


class BayesianRidge(LinearModel):
    """Bayesian regression: y = x·w + b + noise, with w ~ N(0, I/λ) and noise ~ N(0, 1/α).

    Args:
        noise_variance, prior_variance: 1/α and 1/λ. One that is None maximises the evidence.
        alpha_1, alpha_2, lambda_1, lambda_2: Shapes and rates of gamma priors on α and λ. The
            default rates are negligible in any units.
        compute_score: Whether `scores_` holds the log evidence.
        max_iter, tol, alpha_init, lambda_init, copy_X, verbose: Accepted for scikit-learn's sake.
            The search is global and ends at full precision.

    Attributes:
        coef_, intercept_: The posterior means.
        alpha_, lambda_: The precisions of the noise and of the prior.
        posterior_, sigma_: The posterior of w as a `Gaussian`, and its covariance.
        log_evidence_: log p(y | α, λ).
    """

    def __init__(
        self,
        *,
        noise_variance: float | None = None,
        prior_variance: float | None = None,
        max_iter: int = 300,
        tol: float = 1e-3,
        alpha_1: float = 1e-6,
        alpha_2: float | None = None,
        lambda_1: float = 1e-6,
        lambda_2: float | None = None,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
    ) -> None:
        self.noise_variance = noise_variance
        self.prior_variance = prior_variance
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.alpha_init = alpha_init
        self.lambda_init = lambda_init
        self.compute_score = compute_score
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.verbose = verbose

    def _belief(self, variance: str, precision: str) -> Belief:
        given, shape, rate = (
            getattr(self, n) for n in (variance, f"{precision}_1", f"{precision}_2")
        )
        return Belief(
            0.0 if given is None else 1 / check_number(variance, given, above=0),
            check_number(f"{precision}_1", shape, at_least=0),
            np.nan if rate is None else check_number(f"{precision}_2", rate, at_least=0),
        )

    def _evidence(self, problem: Problem) -> Evidence:
        beliefs = self._belief("noise_variance", "alpha"), self._belief("prior_variance", "lambda")
        return Evidence(spectrum_of(problem), *beliefs)

    def _pose(self, rows: Parts) -> Problem:
        return pose(rows, check_choice("fit_intercept", self.fit_intercept, (False, True)))[0]

    def _update(self, problem: Problem) -> Self:
        evidence = self._evidence(problem)
        self.alpha_, self.lambda_, self.n_iter_ = evidence.maximise()
        penalised = evidence.spectrum.problem.with_penalty(self.lambda_ / self.alpha_)
        solution = solve_least_squares(penalised, evidence.spectrum.solver)
        self.coef_, self.intercept_ = solution.coef[0], float(solution.intercept[0])
        self.X_offset_, self.X_scale_ = evidence.spectrum.mean, np.ones(len(self.coef_))
        examined = evidence.examine(self.alpha_, self.lambda_, solution.certificate)
        self.log_evidence_, self.certificate_ = examined
        self.scores_ = np.array([self.log_evidence_] * bool(self.compute_score))
        self._summary = _summary(evidence.spectrum)
        self._posterior = Posterior.of(evidence.spectrum, self.alpha_, self.lambda_)
        return self

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._check_rows(X, y, sample_weight, fitting=True, finite=False)
        return self._update(self._pose(rows))

    @certified_fit
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Update on more rows. The result is the fit to all rows so far."""
        first = not self.__sklearn_is_fitted__()
        rows = Part(*self._check_data(X, y, sample_weight, fitting=first, batch=True))
        fit_intercept = self._pose(rows).fit_intercept
        if not first and fit_intercept != bool(self._posterior.level_variance):
            raise ValueError("fit_intercept has changed since the rows so far were fitted.")
        summary = add_rows(None if first else self._summary, rows)
        return self._update(Reduced.of(summary, rows.n_columns, fit_intercept))

    @serial_blas()
    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Whether `coef_` is the posterior mean, and the free precisions maximise the evidence."""
        rows = self._check_rows(X, y, sample_weight, fitting=False)
        evidence = self._evidence(problem := self._pose(rows))
        alpha, lam = evidence.noise.known or self.alpha_, evidence.prior.known or self.lambda_
        coef, intercept = np.array([self.coef_], float), np.array([self.intercept_], float)
        found = check_least_squares(problem.with_penalty(lam / alpha), coef, intercept)
        return evidence.examine(alpha, lam, found.certificate)[1]

    @property
    def posterior_(self) -> "Gaussian":
        from gramian.probability import Gaussian  # slow to import, for scipy.stats

        self._require_fitted()
        return Gaussian.from_factor(self.coef_, self._posterior.root())

    @property
    def sigma_(self) -> Array:
        self._require_fitted()
        root = self._posterior.root()
        return root @ root.T

    def _rows(self, X: Any) -> Any:
        return check_features(self, X, fitting=False, accept_sparse=self._sparse_format)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean and, if asked for, the standard deviation of a new value."""
        mean = super().predict(X)
        if not return_std:
            return mean
        variances = self._posterior.variances(self._rows(X), self.X_offset_)
        return mean, np.sqrt(variances + 1 / self.alpha_)

    def predict_interval(
        self, X: Any, *, kind: str = "prediction", level: float = 0.95, precision: Any = None
    ) -> Intervals:
        """Credible intervals for a new value ("prediction") or for its mean ("confidence").

        Where the noise is estimated, they use Student's t on the degrees of freedom left to it.
        """
        mean = super().predict(X)
        request = Request.of(X, len(mean), kind, level, precision)
        variances = self._posterior.variances(self._rows(X), self.X_offset_)
        used = self._posterior.degrees_of_freedom + self.fit_intercept
        spare = self._summary.tally.observations - used
        # With none to spare the estimate is near 0, and the prior makes up the interval.
        df = np.inf if self.noise_variance else spare if spare > 1 else used
        return request.answer(mean, variances, 1 / self.alpha_, df)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Regression functions drawn from the posterior, without noise: one in each column."""
        mean = super().predict(X)
        n_samples = check_number("n_samples", n_samples, at_least=1, integer=True)
        coef, level = self._posterior.draw(n_samples, check_random_state(random_state))
        return mean[:, None] + level + project(self._rows(X), self.X_offset_, coef.T)
