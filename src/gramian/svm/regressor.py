"""Support vector regression."""

from typing import Any, Self

from gramian.core.arrays import EPS, Array
from gramian.estimator import Regressor, certified_fit, check_number, check_targets
from gramian.svm.base import KernelMachine, check_cost, costs_of
from gramian.svm.schemes import Scheme, scheme_of
from gramian.svm.task import Task
from gramian.svm.training import Space

WIDEST = 1e6  # a spread of the targets, beyond which the tolerance grows with it


class SVR(Regressor, KernelMachine):
    """Support vector regression: minimises ½‖f‖² + C·Σ wᵢ·max(0, |yᵢ − f(xᵢ) − b| − epsilon).

    Parameters and fitted attributes are scikit-learn's, with the notes of `SVC`, where the edges of
    the tube take the place of the margins.

    Args:
        tol: The largest KKT violation in the units of y, or as a share of the spread of y if that
            is below 1. Past a spread of a million, it grows in proportion.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "variance",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X or, for a precomputed kernel, to their square kernel matrix."""
        self._check_parameters()
        X, weights = self._training_data(X, sample_weight, fitting=True)
        task = self._task(X, y, weights)
        self.gamma_ = self._choose_gamma(self.gamma, X, weights)
        with self._effort(task) as effort:
            self._fit(Space(self._kernel(self.gamma_), X), task, effort)
        self.n_iter_ = int(self.n_iter_[0])
        return self

    def predict(self, X: Any) -> Array:
        return self._evaluate(X, lambda scheme, values: values[0])

    def _scheme(self) -> Scheme:
        return scheme_of(1)

    def _task(self, X: Any, y: Any, weights: Array) -> Task:
        epsilon = check_number("epsilon", self.epsilon, at_least=0)
        costs = costs_of(check_cost(self.C), weights)
        return Task.regression(check_targets(y, len(weights)), costs, epsilon)

    def _tolerance(self, task: Task) -> float:
        unit = min(task.spread, max(1, task.spread / WIDEST))
        return float(max(self.tol * unit, 4 * EPS * abs(task.level)))
