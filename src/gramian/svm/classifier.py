"""The support vector classifier."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from gramian.core.arrays import Array
from gramian.estimator import Classifier, certified_fit, check_choice
from gramian.estimator.classes import class_weights, number_classes
from gramian.svm.base import KernelMachine, check_cost, costs_of
from gramian.svm.calibration import calibrate
from gramian.svm.folds import deal
from gramian.svm.parameters import scatter
from gramian.svm.schemes import Scheme, scheme_of
from gramian.svm.task import Task
from gramian.svm.training import Space

CALIBRATION_FOLDS = 5


def _wants_probabilities(model: Any) -> bool:
    if model.probability in (False, "deprecated"):
        raise AttributeError("Probabilities need probability=True.")
    return True


class KernelClassifier(Classifier, KernelMachine):
    """All of a support vector classifier but the choice of C and gamma."""

    probability: bool
    class_weight: Any
    multi_class: str
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    C_: float

    def decision_function(self, X: Any) -> Array:
        """The margin for two classes; else a score for each class, or a margin for each pair."""

        def finish(scheme: Scheme, values: Array) -> Array:
            if len(values) == 1:
                return values[0]
            return (values if self.decision_function_shape == "ovo" else scheme.scores(values)).T

        return self._evaluate(X, finish)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs, or has the largest margin against the rest."""
        winners = self._evaluate(X, self._winners)
        return self.classes_[winners]

    @available_if(_wants_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """A probability for each of `classes_`. The largest is always that of `predict`."""
        self._require_fitted()
        if (calibration := self.calibration_) is None:
            raise NotFittedError("This model was fitted without probability=True: fit it again.")
        return self._evaluate(
            X, lambda scheme, f: calibration.probabilities(scheme, f, self._winners(scheme, f))
        )

    @available_if(_wants_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        return np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))

    def _winners(self, scheme: Scheme, values: Array) -> Array:
        if len(values) == 1:
            return (values[0] > 0).astype(np.intp)
        return scheme.scores(values).argmax(0) if self.break_ties else scheme.winners(values)

    def _scheme(self) -> Scheme:
        return scheme_of(len(self.classes_), self.multi_class_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("probability", self.probability, (True, False, "deprecated"))
        check_choice("multi_class", self.multi_class, ("ovo", "ovr"))
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.decision_function_shape == "ovo" and self.break_ties:
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        if self.decision_function_shape == "ovo" and self.multi_class == "ovr":
            raise ValueError("decision_function_shape='ovo' needs multi_class='ovo'.")

    def _read_classes(self, y: Any, weights: Array) -> tuple[Array, Array, Array, Array]:
        """The classes that have weight and their factors; each row's label and whole weight."""
        classes, labels = number_classes(y, len(weights))
        factors = class_weights(self.class_weight, classes, np.bincount(labels, weights))
        weights = factors[labels] * weights
        present = np.bincount(labels, weights) > 0
        if (k := np.count_nonzero(present)) < 2:
            name = type(self).__name__
            raise ValueError(f"{name} needs at least 2 classes with weight, but y has {k} class.")
        return classes[present], factors[present], (present.cumsum() - 1)[labels], weights

    def _learn_classes(self, y: Any, weights: Array) -> tuple[Array, Array]:
        self.classes_, self.class_weight_, labels, weights = self._read_classes(y, weights)
        self.multi_class_ = self.multi_class
        return labels, weights

    def _task(self, X: Any, y: Any, weights: Array) -> Task | None:
        classes, _, labels, weights = self._read_classes(y, weights)
        if not np.array_equal(classes, self.classes_):
            return None
        return Task.classification(self._scheme(), labels, costs_of(self.C_, weights))

    def _generator(self) -> np.random.RandomState:
        return check_random_state(0 if self.random_state is None else self.random_state)

    def _deal(self, X: Any, labels: Array, weights: Array, n: int) -> list[tuple[Array, Array]]:
        squares = scatter(X, weights)[1]
        return deal(labels, squares, np.flatnonzero(weights), n, self._generator())

    def _fit_classes(self, X: Any, labels: Array, weights: Array) -> None:
        """Fit with `C_` and `gamma_`."""
        task = Task.classification(self._scheme(), labels, costs_of(self.C_, weights))
        space, calibration = Space(self._kernel(self.gamma_), X), None
        with self._effort(task) as effort:
            self._fit(space, task, effort)
            if self.probability not in (False, "deprecated"):
                folds = self._deal(X, labels, weights, CALIBRATION_FOLDS)
                shared = space.shared(task, effort.cache_bytes)
                calibration = calibrate(shared, task, weights, folds, effort)
        self.calibration_ = calibration


class SVC(KernelClassifier):
    """Support vector classifier, with a soft or a hard margin.

    Two classes minimise ½‖f‖² + C·Σ wᵢ·max(0, 1 − yᵢ(f(xᵢ) + b)). Parameters and fitted attributes
    are scikit-learn's, with these notes.

    Args:
        C: `inf` makes the margin hard; classes that cannot be separated raise a ValueError.
        kernel: "rbf", "linear", "poly", "sigmoid", "precomputed", a `gramian.kernels.Kernel`, or
            a function from two matrices of rows to the matrix of their kernel values.
        gamma: A number; "variance" for 1 / (sum of the column variances), which a shift of the
            data cannot change; "scale" for 1 / (columns · X.var()); or "auto" for 1 / columns.
        multi_class: "ovo" fits each pair of classes, and they vote; "ovr" fits each class against
            the rest.
        probability: Calibrate on five folds of held-out values. No prediction changes.
        tol: The largest KKT violation, in units of the margin.
        max_iter: The most steps for each function; −1 sets a limit by the size of the data.
        cache_size: Megabytes of kernel rows kept for a function, where X is wide.
        random_state: Seeds the folds; None is the same as 0.
        verbose: No effect: progress shows on a terminal.

    Attributes:
        gamma_: The number that `gamma` stood for, or NaN if the kernel has no use for it.
        margin_: 1 / ‖f‖ for each function: the distance from its boundary to its margins.
        slack_: How far each support vector is inside the margin, in the layout of `dual_coef_`.
        certificate_: The worst KKT violation of any function, and the duality gap, in float64.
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
        multi_class: str = "ovo",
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
        self.multi_class = multi_class
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X or, for a precomputed kernel, to their square kernel matrix."""
        self._check_parameters()
        self.C_ = check_cost(self.C)
        X, weights = self._training_data(X, sample_weight, fitting=True)
        labels, whole_weights = self._learn_classes(y, weights)
        self.gamma_ = self._choose_gamma(self.gamma, X, weights)
        self._fit_classes(X, labels, whole_weights)
        return self
