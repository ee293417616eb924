"""What the kernel machines share as estimators: parameters, fitted attributes and evidence."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.estimator import Estimator, check_choice, check_features, check_number, check_weights
from gramian.kernels import Kernel, Linear
from gramian.svm.dual import MEASURE, Effort, certify
from gramian.svm.machine import Machine
from gramian.svm.parameters import KERNELS, choose_gamma, named_kernel
from gramian.svm.schemes import Scheme
from gramian.svm.solver import step_limit
from gramian.svm.task import Task
from gramian.svm.training import OVERFLOW, Space, train

ADVICE = "Standardise the columns, lower C, or raise max_iter or tol."
EXACT = 1e-6  # a hard margin is solved to this share of the tolerance, if float64 allows


def check_cost(C: Any) -> float:
    """C, which may be infinite."""
    return np.inf if isinstance(C, float) and np.inf == C else check_number("C", C, above=0)


def costs_of(C: float, weights: Array) -> Array:
    """C times each weight; a row without weight costs nothing even if C is infinite."""
    return np.multiply(C, weights, out=np.zeros(len(weights)), where=weights > 0)


def _same_rows(A: Any, B: Any) -> bool:
    if issparse(A) or issparse(B):
        return A.shape == B.shape and not (csr_array(A) != csr_array(B)).nnz
    return np.array_equal(A, B)


class KernelMachine(Estimator):
    """Functions f = Σ aⱼ k(xⱼ, ·) + b that solve a `Task`."""

    kernel: Any
    degree: int
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int

    @abstractmethod
    def _scheme(self) -> Scheme: ...

    @abstractmethod
    def _task(self, X: Any, y: Any, weights: Array) -> Task | None:
        """The task of the fitted model on this data, or None if it cannot be that model's."""

    def _tolerance(self, task: Task) -> float:
        return float(self.tol)

    @property
    def multipliers_(self) -> Array:
        """The Lagrange multipliers α ≥ 0, in the layout of `dual_coef_`."""
        return abs(self.dual_coef_)

    @property
    def on_margin_(self) -> Array:
        """In the layout of `dual_coef_`: whether a support vector lies on the margin."""
        return (self.dual_coef_ != 0) & ~self.violates_margin_

    @property
    def violates_margin_(self) -> Array:
        """In the layout of `dual_coef_`: whether a support vector has slack."""
        return self.slack_ > 0

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The KKT violation of the fitted attributes on the training rows, in their order."""
        X, weights = self._training_data(X, sample_weight, fitting=False)
        task, machine = self._task(X, y, weights), self._machine()
        support = machine.support
        if task is None or not (
            np.isin(support, task.duals.points).all()
            and len(np.unique(support)) == len(support)
            and np.array_equal(
                task.labels[support], np.arange(len(self.n_support_)).repeat(self.n_support_)
            )
            and (machine.kernel is None or _same_rows(X[support], machine.vectors))
        ):
            advice = "The support vectors are not these rows: give the data as it was fitted."
            return Certificate(MEASURE, np.inf, self.tol, advice)
        table = np.zeros((len(self.dual_coef_), X.shape[0]))
        table[:, support] = self.dual_coef_
        a = table[task.slots, task.duals.points]
        return self._certify(
            task, machine, a, machine.residual(X, task), machine.rounding(X, task, a)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, (*KERNELS, "precomputed"))
        check_number("tol", self.tol, above=0)
        check_number("cache_size", self.cache_size, above=0)
        check_number("coef0", self.coef0)
        check_number("degree", self.degree, at_least=0, integer=True)
        check_number("max_iter", self.max_iter, at_least=-1, integer=True)

    def _training_data(self, X: Any, sample_weight: Any, *, fitting: bool) -> tuple[Any, Array]:
        X = check_features(self, X, fitting=fitting, accept_sparse="csr")
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
        weights = check_weights(sample_weight, X.shape[0])
        return X, np.ones(X.shape[0]) if weights is None else weights

    @property
    def _has_gamma(self) -> bool:
        return self.kernel in ("rbf", "poly", "sigmoid")

    def _choose_gamma(self, gamma: Any, X: Any, weights: Array) -> float:
        return choose_gamma(gamma, X, weights) if self._has_gamma else np.nan

    def _kernel(self, gamma: float) -> Any:
        """A `Kernel`, the user's function, or None for a precomputed matrix."""
        if callable(self.kernel):
            return self.kernel
        return named_kernel(self.kernel, gamma, self.degree, self.coef0)

    @contextmanager
    def _effort(self, task: Task) -> Iterator[Effort]:
        """What the solvers may spend. After an error or Ctrl-C, those on other threads stop too."""
        hard = bool(task.duals.upper.max() == np.inf)
        effort = Effort(
            self._tolerance(task) * (EXACT if hard else 1),
            step_limit(task.duals) if self.max_iter == -1 else int(self.max_iter),
            bool(self.shrinking),
            self.cache_size * 1e6,
            hard,
            abandoned := Event(),
        )
        try:
            yield effort
        finally:
            abandoned.set()

    def _fit(self, space: Space, task: Task, effort: Effort) -> None:
        """Train, and set the attributes that all kernel machines have."""
        found = train(space, task, effort)
        machine, residual = found.machine, found.residual
        rounding = machine.rounding(space.X, task, found.a)
        # The solver's own sums may differ, and it takes a user's matrix to be symmetric.
        if not (isinstance(space.kernel, Kernel) and rounding < self._tolerance(task) / 100):
            residual = machine.residual(space.X, task)
        self.certificate_ = self._certify(task, machine, found.a, residual, rounding)
        self.support_, self.support_vectors_ = machine.support, machine.vectors
        self.n_support_, self.dual_coef_ = machine.n_support, machine.dual_coef
        self.intercept_, self.shape_fit_ = machine.intercept, space.X.shape
        self.n_iter_: Any = found.steps
        self.fit_status_ = int(not self.certificate_.ok)
        for name in ("coef_", "feature_coef_"):
            self.__dict__.pop(name, None)
        if machine.coef is not None:
            name = "coef_" if isinstance(space.kernel, Linear) else "feature_coef_"
            setattr(self, name, machine.coef)

        slack = np.sign(found.a) * residual - task.epsilon
        slack[slack <= self.certificate_.tolerance] = 0
        self.slack_ = task.table(slack).take(self.support_, 1)
        if machine.coef is None:
            square = task.duals.total(found.a * (task.duals.target - task.level - residual))
        else:
            square = np.square(machine.coef).sum(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.margin_ = 1 / np.sqrt(square)

    def _machine(self) -> Machine:
        return Machine(
            self._scheme(),
            self._kernel(self.gamma_),
            self.support_,
            self.support_vectors_,
            self.n_support_,
            self.dual_coef_,
            self.intercept_,
            vars(self).get("coef_", vars(self).get("feature_coef_")),
        )

    def _evaluate(self, X: Any, finish: Callable[[Scheme, Array], Array]) -> Array:
        """`finish` of the functions' values, which are indexed by function and row."""
        X = check_features(self, X, fitting=False, accept_sparse="csr")
        machine = self._machine()

        def checked(rows: slice, values: Array) -> Array:
            if np.count_nonzero(np.isfinite(values)) < values.size:
                raise ValueError(OVERFLOW)
            return finish(machine.scheme, values)

        return machine.apply(X, checked)

    def _certify(
        self, task: Task, machine: Machine, a: Array, residual: Array, rounding: float
    ) -> Certificate:
        tolerance, kernel = self._tolerance(task), machine.kernel
        if machine.coef is not None:
            # Half the squared mismatch adds to the duality gap.
            size = task.duals.total(abs(a * (task.duals.target - task.level)))
            if not (machine.mismatch() <= self.tol * np.sqrt(size)).all():
                advice = f"The weights and dual_coef_ disagree. {ADVICE}"
                return Certificate(MEASURE, np.inf, tolerance, advice)
        convex = kernel.positive_definite if isinstance(kernel, Kernel) else True
        residual = task.beyond_tube(residual)
        return certify(task.smooth, task.split(a), residual, tolerance, convex, ADVICE, rounding)
