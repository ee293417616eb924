"""Gaussian process regression."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.memory import require_memory
from gramian.core.threads import interruptible
from gramian.estimator import certified_fit, check_choice, check_features, check_number
from gramian.kernels import RBF
from gramian.linalg.scaling import lengths, nonzero
from gramian.regression.functions.process.likelihood import Likelihood
from gramian.regression.functions.process.observations import Observations
from gramian.regression.functions.process.posterior import (
    TOLERANCE,
    Posterior,
    exact_posterior,
    inducing_posterior,
)
from gramian.regression.functions.process.starts import Start, guesses, natural_bounds
from gramian.regression.functions.process.translate import bounds_of, translate
from gramian.regression.functions.process.tuning import NOT_DEFINITE, Guess, Peak, Search
from gramian.regression.functions.shell import FunctionRegressor, Rows

TUNING_ROWS = 2000  # on which starts are compared and, with inducing points, all is tuned


class GaussianProcessRegressor(FunctionRegressor):
    """y = f(x) + noise, where f has the kernel as its prior covariance.

    Parameters and fitted attributes are scikit-learn's, with these notes.

    Args:
        kernel: One of `gramian.kernels` or of scikit-learn's. With none, y is centred, and an
            amplitude, length scales and the noise are all learned.
        alpha: Noise variance beyond the kernel's, for all rows or for each. By default 1e-10, or 0
            if no kernel is given.
        optimizer: None keeps the hyperparameters; "fmin_l_bfgs_b" has Newton's method tune them.
        n_restarts_optimizer: Random starts, beyond the kernel's own and one matched to the data.
        n_inducing: Sum up the rows through at most this many of them, in O(rows · n_inducing²).
        copy_X_train, n_jobs: No effect: the rows are always copied, and all cores are used.

    Attributes:
        X_train_, y_train_: The distinct rows and their mean targets, or the inducing points alone.
        y_mean_, y_scale_: The process models (y − y_mean_) / y_scale_.
        precision_factor_: With inducing points, the factor of their whitened values' precision.
        certificate_: The residual of the solve; if that is small and the kernel was tuned, the
            log-likelihood that a further step could gain. The maximum is a local one.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: Any = None,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        n_inducing: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.n_inducing = n_inducing

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight counts repeats of a row. For rows of unequal noise, give `alpha` for each."""
        self._check_parameters()
        rows = self._rows(X, y, sample_weight, fitting=True)
        if self.n_targets not in (None, rows.Y.shape[1]):
            raise ValueError(
                "The number of targets seen in `y` is different from the parameter `n_targets`. "
                f"Got {rows.Y.shape[1]} != {self.n_targets}."
            )
        self.y_mean_, self.y_scale_ = self._standardise(rows)
        data = self._observations(rows)
        n, d = data.X.shape
        if self.n_inducing is None:
            way_out = "Set n_inducing, for example to 1000, or use KernelRidge."
            require_memory(8.0 * n * (n + 6000), f"An exact process on {n:,} rows", way_out)

        start = self._start(data)
        peak = self._tune(search) if (search := self._search(start)) else None
        self.kernel_ = start.fitted(peak.theta if peak else None)
        kernel, data = translate(self.kernel_, d), data.take(data.first.argsort())
        try:
            if self.n_inducing is None:
                posterior, value, solved = exact_posterior(kernel, data)
            else:
                posterior, value, solved = inducing_posterior(kernel, data, self.n_inducing)
        except np.linalg.LinAlgError:
            raise np.linalg.LinAlgError(NOT_DEFINITE) from None

        self.X_train_, self.L_, self.precision_factor_ = posterior.centres, posterior.L, posterior.P
        self.alpha_, self.log_marginal_likelihood_value_ = rows.as_given(posterior.weights), value
        exact = self.n_inducing is None
        self.y_train_ = rows.as_given(data.Y) if exact else None
        self._draws = (data.weights, data.alpha, data.scatter) if exact else None
        self.certificate_ = _joined(solved, peak.certificate if peak else None)
        return self

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean, and the deviation or covariance if asked. Before `fit`, those of the prior."""
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        X, posterior, shift, scale = self._at(X)

        def by_target(A: Array) -> Array:
            return A[..., 0] if A.shape[-1] == 1 else A

        if not (return_std or return_cov):
            return by_target(posterior.mean(X) * scale + shift)
        with serial_blas():
            if return_std:
                mean, variance = posterior.mean_and_variance(X)
                spread = np.sqrt(variance)[:, None] * scale
            else:
                mean, C = posterior.mean_and_covariance(X, copies=len(scale))
                spread = C[..., None] * scale**2
        return by_target(mean * scale + shift), by_target(spread)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Joint draws at the rows of X, as rows × draws, or rows × targets × draws."""
        check_number("n_samples", n_samples, at_least=1, integer=True)
        X, posterior, shift, scale = self._at(X)
        is_generator = isinstance(random_state, np.random.Generator)
        rng = random_state if is_generator else check_random_state(random_state)
        with serial_blas():
            mean, C = posterior.mean_and_covariance(X, copies=3)
            values, vectors = interruptible(lambda: np.linalg.eigh(C), 9 * len(C) ** 3)
            z = rng.standard_normal((len(scale), len(X), n_samples))
            draws = (vectors * np.sqrt(np.maximum(values, 0)) @ z).transpose(1, 0, 2)
            draws = (draws + mean[..., None]) * scale[:, None] + shift[:, None]
        return draws[:, 0] if len(scale) == 1 else draws

    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """At the fitted kernel, or at `theta`: the logarithms of its free hyperparameters."""
        self._require_fitted()
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None")
            return self.log_marginal_likelihood_value_
        if self._draws is None or self.y_train_ is None:
            raise ValueError("With inducing points the rows are not kept, so theta cannot change.")
        X, theta = self.X_train_, np.asarray(theta, np.float64)
        kernel = translate(self.kernel_, X.shape[1])
        if theta.shape != kernel.theta.shape:
            raise ValueError(f"theta must have {len(kernel.theta)} entries, not {theta.shape}.")
        data = Observations(X, self.y_train_.reshape(len(X), -1), *self._draws, np.arange(len(X)))
        with serial_blas():
            return Search(kernel, data, np.empty((0, 2))).objective(theta, eval_gradient)

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The certificate of the fitted attributes on the training rows, in their order."""
        data = self._observations(self._rows(X, y, sample_weight, fitting=False))
        posterior, in_order = self._posterior(), data.take(data.first.argsort())
        if posterior.weights.shape[1] != data.Y.shape[1] or (
            posterior.P is None and not np.array_equal(in_order.X, posterior.centres)
        ):
            advice = "These are not the rows that were fitted, in their order."
            return Certificate("relative residual", np.inf, TOLERANCE, advice)
        with serial_blas():
            solved, tuned = posterior.check(in_order), None
            if solved.ok and (search := self._search(start := self._start(data))):
                theta = start.theta_of(posterior.kernel)
                slope = Likelihood(search.kernel.with_theta(theta), search.data).slope
                tuned = search.certify(theta, slope)
        return _joined(solved, tuned)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's check heeds the tag above
            raise NotFittedError("This GaussianProcessRegressor is not fitted yet: call `fit`.")

    def _check_parameters(self) -> None:
        if not callable(self.optimizer):
            check_choice("optimizer", self.optimizer, ("fmin_l_bfgs_b", None))
        check_number("n_restarts_optimizer", self.n_restarts_optimizer, at_least=0, integer=True)
        check_choice("normalize_y", self.normalize_y, (True, False))
        for name in ("n_targets", "n_inducing"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), at_least=1, integer=True)

    def _standardise(self, rows: Rows) -> tuple[Array, Array]:
        share, t = rows.weights / rows.weights.sum(), rows.Y.shape[1]
        mean = rows.Y[0] + share @ (rows.Y - rows.Y[0])
        spread = nonzero(lengths(np.sqrt(share)[:, None] * (rows.Y - mean)))
        if self.normalize_y:
            return mean, spread
        if self.kernel is None:  # targets in unlike units share one kernel: use those of the first
            return mean, spread / spread[0] if self.alpha is None else np.ones(t)
        return np.zeros(t), np.ones(t)

    def _observations(self, rows: Rows) -> Observations:
        default = 0.0 if self.kernel is None else 1e-10
        alpha, n = (
            np.asarray(default if self.alpha is None else self.alpha, float),
            len(rows.present),
        )
        if alpha.shape not in ((), (1,), (n,)):
            raise ValueError(
                "alpha must be a scalar or an array with same number of entries as y. "
                f"({alpha.size} != {n})"
            )
        if not 0 <= alpha.min() <= alpha.max() < np.inf:
            raise ValueError("alpha is a noise variance, so it must be finite and at least 0.")
        Y, alpha = (rows.Y - self.y_mean_) / self.y_scale_, np.broadcast_to(alpha, n)
        return Observations.merged(rows.X, Y, rows.weights, alpha[rows.present])

    def _start(self, data: Observations) -> Start:
        return Start.default(data) if self.kernel is None else Start(self.kernel, data)

    def _search(self, start: Start) -> Search | None:
        """The tuning that is asked for, if any."""
        data, kernel = start.data, translate(start.given, self.n_features_in_)
        if self.optimizer is None or not kernel.hyperparameters():
            return None
        if self.n_inducing is not None:
            data = data.sample(max(TUNING_ROWS, self.n_inducing))
        data = data.narrowed() if kernel.isotropic else data
        return Search(kernel, data, bounds_of(start.given, natural_bounds(kernel, data)))

    def _tune(self, search: Search) -> Peak:
        (low, high), own = search.bounds.T, search.kernel.theta
        if self.n_restarts_optimizer and not np.isfinite(search.bounds).all():
            raise ValueError("n_restarts_optimizer needs all bounds to be finite.")
        rng = check_random_state(self.random_state)
        random = [rng.uniform(low, high) for _ in range(self.n_restarts_optimizer)]
        if callable(self.optimizer):
            return search.by_optimizer(self.optimizer, [own, *random])
        few = search
        if len(search.data) > 2 * TUNING_ROWS:
            few = replace(search, data=search.data.sample(TUNING_ROWS))
        ranked = few.ranked(guesses(few.kernel, few.data))
        if self.kernel is None:
            peak = few.highest([*ranked[:2], *map(Guess, random)])
        else:
            peak = few.highest([*map(Guess, [own, *random])], spare=ranked[0])
        return peak if few is search else search.highest([Guess(peak.theta)])

    def _posterior(self) -> Posterior:
        kernel, weights = translate(self.kernel_, self.n_features_in_), self.alpha_
        weights = weights.reshape(len(weights), -1)
        return Posterior(kernel, self.X_train_, weights, self.L_, self.precision_factor_)

    def _at(self, X: Any) -> tuple[Array, Posterior, Array, Array]:
        """Checked rows, the process, and the shift and scale of each target."""
        if self.__sklearn_is_fitted__():
            X = check_features(self, X, fitting=False).astype(np.float64, copy=False)
            return X, self._posterior(), self.y_mean_, self.y_scale_
        X, t = check_array(X, dtype=np.float64), self.n_targets or 1
        kernel = translate(RBF(length_scale=1) if self.kernel is None else self.kernel, X.shape[1])
        return X, Posterior(kernel, X[:0], np.empty((0, t)), np.eye(0)), np.zeros(t), np.ones(t)


def _joined(solved: Certificate, tuned: Certificate | None) -> Certificate:
    if tuned is None or not solved.ok:
        return solved
    return replace(tuned, details={solved.measure: solved.value, **solved.details})
