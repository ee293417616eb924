"""The support vector classifier."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.estimator import (
    Estimator,
    certified_fit,
    check_choice,
    check_features,
    check_labels,
    check_number,
    check_weights,
)
from gramian.kernels import Gram, Kernel, LazyGram, Linear, StoredGram
from gramian.svm.dual import MEASURE, Duals, Effort, certify
from gramian.svm.machine import Machine, call_kernel
from gramian.svm.pairs import pairs_of
from gramian.svm.parameters import KERNELS, choose_gamma, class_weights
from gramian.svm.solver import solve, step_limit

OVERFLOW = "The kernel overflows float64: rescale X, or lower C, gamma or degree."
ADVICE = "Standardise the columns, lower C, or raise max_iter or tol."


class _Task(NamedTuple):
    """The programmes that labels and weights pose. Classes with no weight are left out."""

    classes: Array
    class_weight: Array
    labels: Array
    weights: Array
    duals: Duals
    slots: Array


class SVC(ClassifierMixin, Estimator):
    """Soft-margin support vector classifier; several classes vote one against one.

    Each pair of classes minimises ½‖f‖² + C·Σ wᵢ·max(0, 1 − yᵢ(f(xᵢ) + b)). Parameters and fitted
    attributes are scikit-learn's, with these notes.

    Args:
        kernel: "rbf", "linear", "poly", "sigmoid", "precomputed", a `gramian.kernels.Kernel`, or
            a function from two matrices of rows to the matrix of their kernel values.
        gamma: A number; "variance" for 1 / (sum of the column variances), which a shift of the
            data cannot change; "scale" for 1 / (columns · X.var()); or "auto" for 1 / columns.
        tol: The largest KKT violation, in units of the margin.
        max_iter: The most steps for each pair of classes; −1 sets a limit by the size of the data.
        probability: Only False is supported.
        cache_size: Megabytes of kernel rows kept for a pair of classes, where X is wide.
        verbose, random_state: No effect: progress shows on a terminal, and fits are repeatable.

    Attributes:
        gamma_: The number that `gamma` stood for, or NaN if the kernel has no use for it.
        certificate_: The worst KKT violation of any pair, and the duality gap, in float64.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "variance",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X or, for a precomputed kernel, to their square kernel matrix."""
        self._check_parameters()
        X = self._features(X, fitting=True)
        task = self._pose(X, y, sample_weight)
        duals, has_gamma = task.duals, self.kernel in ("rbf", "poly", "sigmoid")
        self.gamma_ = choose_gamma(self.gamma, X, task.weights) if has_gamma else np.nan
        # As Σa = 0, a shift changes only the bias of a linear machine.
        linear = isinstance(self._kernel(), Linear)
        origin = task.weights / task.weights.sum() @ X if linear else None
        gram = self._gram(X - origin if linear else X)
        max_steps = step_limit(duals) if self.max_iter == -1 else int(self.max_iter)
        effort = Effort(float(self.tol), max_steps, bool(self.shrinking), self.cache_size * 1e6)
        solution = solve(gram, duals, effort)
        # An infinite curvature allows no step at all, though the violation starts at 2.
        stuck = max_steps > 0 and effort.goal < 2 and not solution.steps.all()
        if stuck or not np.isfinite(solution.gradient).all():
            raise ValueError(OVERFLOW)

        self._store_support(X, task, solution.a)
        self.intercept_ = np.add(*duals.extremes(solution.a, solution.gradient)) / 2
        self.__dict__.pop("coef_", None)
        if linear:
            self.coef_ = self._machine().linear_weights()
            self.intercept_ -= self.coef_ @ origin
        if isinstance(gram, LazyGram) and not linear:
            residual = solution.gradient - self.intercept_.repeat(duals.sizes)
        else:  # the solver's matrix was shifted, or taken on trust to be symmetric
            residual = self._residual(X, task)
        self.certificate_ = self._certify(duals, solution.a, residual)
        self.n_iter_, self.fit_status_ = solution.steps, int(not self.certificate_.ok)
        return self

    def decision_function(self, X: Any) -> Array:
        """The margin for two classes; else a score for each class, or a margin for each pair."""
        X = self._features(X, fitting=False)
        if len(self.classes_) == 2:
            return self._decide(X, lambda values: values[0])
        if self.decision_function_shape == "ovo":
            return self._decide(X, np.transpose)
        return self._decide(X, lambda values: pairs_of(len(self.classes_)).scores(values).T)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs. A tie goes to the first, unless `break_ties`."""
        X = self._features(X, fitting=False)
        pairs = pairs_of(len(self.classes_))
        count = pairs.scores if self.break_ties else pairs.votes
        return self.classes_[self._decide(X, lambda values: count(values).argmax(0))]

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The KKT violation of the fitted attributes on the training rows, in their order."""
        X = self._features(X, fitting=False)
        task, machine = self._pose(X, y, sample_weight), self._machine()
        support, k = machine.support, len(self.classes_)
        if not (
            np.array_equal(task.classes, self.classes_)
            and np.isin(support, task.duals.points).all()
            and len(np.unique(support)) == len(support)
            and np.array_equal(task.labels[support], np.arange(k).repeat(self.n_support_))
            and (machine.kernel is None or np.array_equal(X[support], machine.vectors))
        ):
            advice = "The support vectors are not these rows: give the data as it was fitted."
            return Certificate(MEASURE, np.inf, self.tol, advice)
        if machine.coef is not None:
            spans = machine.vectors - machine.vectors[:1]
            drift = (machine.linear_weights() - machine.coef) @ spans.T
            if not abs(drift).max(initial=0) <= self.tol:
                return Certificate(MEASURE, np.inf, self.tol, "coef_ and dual_coef_ disagree.")
        coefficients = np.zeros((k - 1, len(X)))
        coefficients[:, support] = self.dual_coef_
        a = coefficients[task.slots, task.duals.points]
        return self._certify(task.duals, a, self._residual(X, task))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, (*KERNELS, "precomputed"))
        check_number("C", self.C, above=0)
        check_number("tol", self.tol, above=0)
        check_number("cache_size", self.cache_size, above=0)
        check_number("coef0", self.coef0)
        check_number("degree", self.degree, at_least=0, integer=True)
        check_number("max_iter", self.max_iter, at_least=-1, integer=True)
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        if self.probability not in (False, "deprecated"):
            raise ValueError(
                "probability=True is not supported: for probabilities, use scikit-learn's "
                "CalibratedClassifierCV(SVC(), ensemble=False)."
            )

    def _features(self, X: Any, *, fitting: bool) -> Array:
        if sparse.issparse(X):
            raise TypeError("SVC does not support sparse input: pass X.toarray().")
        return check_features(self, X, fitting=fitting)

    def _pose(self, X: Array, y: Any, sample_weight: Any) -> _Task:
        classes, labels = check_labels(y, len(X))
        if self.kernel == "precomputed" and len(X) != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
        weights = check_weights(sample_weight, len(X))
        weights = np.ones(len(X)) if weights is None else weights
        totals = np.bincount(labels, weights)
        factors = class_weights(self.class_weight, classes, totals)
        penalty = float(self.C) * factors[labels] * weights
        present = np.bincount(labels, penalty) > 0
        if (k := np.count_nonzero(present)) < 2:
            raise ValueError(f"SVC needs at least 2 classes with weight, but y has {k} class.")
        labels = (present.cumsum() - 1)[labels]
        duals, slots = pairs_of(k).duals(labels, np.flatnonzero(penalty), penalty)
        return _Task(classes[present], factors[present], labels, weights, duals, slots)

    def _kernel(self) -> Any:
        """A `Kernel`, the user's function, or None for a precomputed matrix."""
        if callable(self.kernel):
            return self.kernel
        make = KERNELS.get(self.kernel)
        return make and make(self.gamma_, self.degree, self.coef0)

    def _gram(self, X: Array) -> Gram:
        kernel = self._kernel()
        if isinstance(kernel, Kernel):
            return LazyGram(kernel.formula, X)
        return StoredGram(X if kernel is None else call_kernel(kernel, X, X))

    def _store_support(self, X: Array, task: _Task, a: Array) -> None:
        k = len(task.classes)
        coefficients = np.zeros((k - 1, len(X)))
        coefficients[task.slots, task.duals.points] = a
        support = np.flatnonzero(coefficients.any(0))
        support = support[task.labels[support].argsort(kind="stable")]
        self.classes_, self.class_weight_, self.shape_fit_ = (
            task.classes,
            task.class_weight,
            X.shape,
        )
        self.support_, self.dual_coef_ = support.astype(np.int32), coefficients.take(support, 1)
        self.n_support_ = np.bincount(task.labels[support], minlength=k).astype(np.int32)
        vectors = np.empty((0, 0)) if self.kernel == "precomputed" else X[support]
        self.support_vectors_ = np.ascontiguousarray(vectors, np.float64)

    def _machine(self) -> Machine:
        return Machine(
            self._kernel(),
            self.support_,
            self.support_vectors_,
            self.n_support_,
            self.dual_coef_,
            self.intercept_,
            getattr(self, "coef_", None),
        )

    def _decide(self, X: Array, finish: Callable[[Array], Array]) -> Array:
        """`finish` of the pairs' functions, which are indexed by pair and row."""
        parts = []
        for _, values in self._machine().values(X):
            if not np.isfinite(values).all():
                raise ValueError(OVERFLOW)
            parts.append(finish(values))
        return np.concatenate(parts)

    def _residual(self, X: Array, task: _Task) -> Array:
        """target − f for each variable."""
        pair = pairs_of(len(task.classes)).pair
        f = np.empty((len(X), pair.shape[1]))
        for rows, values in self._machine().values(X):
            f[rows] = np.take_along_axis(values.T, pair[task.labels[rows]], 1)
        return task.duals.target - f[task.duals.points, task.slots]

    def _certify(self, duals: Duals, a: Array, residual: Array) -> Certificate:
        kernel = self._kernel()
        convex = kernel.positive_definite if isinstance(kernel, Kernel) else True
        return certify(duals, a, residual, self.tol, convex, ADVICE)
