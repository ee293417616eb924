"""The linear support vector classifier."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.parts import Part, Parts
from gramian.core.threads import parallel_map
from gramian.estimator import (
    certified_fit,
    check_choice,
    check_labelled_rows,
    check_number,
)
from gramian.estimator.classes import class_totals, class_weights
from gramian.estimator.linear import LinearClassifier
from gramian.piecewise import MEASURE, Pose, Problem, check, solve_parts

LOSSES: dict[str, Callable[..., Problem]] = {
    "hinge": Problem.hinge,
    "squared_hinge": Problem.squared_hinge,
}
PENALTIES = {"l2": {"ridge": 1.0}, "l1": {"ridge": 0.0, "l1": 1.0}}
# Classes share the threads between these sizes of X: below, threads cost more than they save, and
# above, one class keeps them all busy in less memory.
SIDE_BY_SIDE = (3e4, 1e7)


def _pose(part: Part, loss: str, label: int, costs: Array, **options: Any) -> Problem:
    """Class `label` against the rest, where `part.y` holds the index of each row's class."""
    row_costs = costs[part.y]
    if part.weights is not None:
        row_costs = np.where(part.weights > 0, row_costs, 0) * part.weights
    return LOSSES[loss](part.X, np.where(part.y == label, 1.0, -1.0), row_costs, **options)


class LinearSVC(LinearClassifier):
    """Linear support vector classifier; several classes are fitted one against the rest.

    Each fit minimises ½‖w‖² (or ‖w‖₁) + C·Σ wᵢ·loss(yᵢ(w·xᵢ + b)), with b not penalised. Parameters
    and fitted attributes are scikit-learn's, with these notes.

    Args:
        penalty, loss: Any of the four pairs.
        C: `np.inf` makes the margin hard; classes that cannot be separated are then an error.
        tol: The largest duality gap, as a share of the objective. Most fits go on to rounding.
        multi_class: Only "ovr" is supported.
        dual, intercept_scaling, verbose, random_state: No effect: the route follows from the shape
            of the data, the intercept is free, progress shows on a terminal, and fits repeat.

    Attributes:
        certificate_: The worst relative duality gap of any class.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        part, classes, poses = self._task(X, y, sample_weight, fitting=True)
        solve = partial(solve_parts, part, tol=float(self.tol), max_iter=int(self.max_iter))
        side_by_side = isinstance(part, Part) and SIDE_BY_SIDE[0] < part.X.size < SIDE_BY_SIDE[1]
        found = parallel_map(solve, poses) if side_by_side else [solve(pose) for pose in poses]
        self.classes_, self.coef_ = classes, np.array([fit.w for fit in found])
        self.intercept_ = np.array([fit.b for fit in found])
        self.n_iter_ = max(fit.iterations for fit in found)
        self.certificate_ = max(found, key=attrgetter("gap")).certificate
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The gap between the objective at `coef_` and a lower bound that is proved afresh."""
        part, classes, poses = self._task(X, y, sample_weight, fitting=False)
        if not np.array_equal(classes, self.classes_):
            return Certificate(MEASURE, np.inf, self.tol, "These are not the classes fitted.")
        fits = zip(poses, self._dense_coef(), self.intercept_, strict=True)
        found = [check(part, pose, w, b, self.tol) for pose, w, b in fits]
        return max(found, key=lambda certificate: (not certificate.ok, certificate.value))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _options(self) -> dict[str, Any]:
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=0, integer=True)
        check_number("intercept_scaling", self.intercept_scaling, above=0)
        check_choice("dual", self.dual, ("auto", True, False))
        if check_choice("multi_class", self.multi_class, ("ovr", "crammer_singer")) != "ovr":
            raise ValueError(
                "multi_class='crammer_singer' is not supported: use 'ovr', or StructuredSVM, of "
                "which that model is a special case."
            )
        loss = check_choice("loss", self.loss, LOSSES)
        if np.isscalar(self.C) and np.inf == self.C:
            loss = "hinge"  # with no slack, the two losses are one
        else:
            check_number("C", self.C, above=0)
        intercept = bool(check_choice("fit_intercept", self.fit_intercept, (True, False)))
        penalty = PENALTIES[check_choice("penalty", self.penalty, PENALTIES)]
        return {"loss": loss, "intercept": intercept, **penalty}

    def _task(
        self, X: Any, y: Any, sample_weight: Any, *, fitting: bool
    ) -> tuple[Parts, Array, list[Pose]]:
        """The rows, the classes that have weight, and a problem for each line of `coef_`."""
        options = self._options()
        classes, rows = check_labelled_rows(
            self, X, y, sample_weight, fitting=fitting, accept_sparse="csr"
        )
        if np.isinf(self.C) and not isinstance(rows, Part):
            raise ValueError("A hard margin needs all rows in memory: use a finite C.")
        totals = class_totals(rows, len(classes))
        factors = class_weights(self.class_weight, classes, totals)
        present = np.flatnonzero(factors * totals)
        if (k := len(present)) < 2:
            raise ValueError(
                f"LinearSVC needs at least 2 classes with weight, but y has {k} class."
            )
        poses: list[Pose] = []
        for label in present[1:] if k == 2 else present:
            # As in scikit-learn, the rest count alike when they are several classes.
            weighted = present if k == 2 else label
            costs = np.zeros(len(classes))
            costs[present] = self.C
            costs[weighted] *= factors[weighted]
            poses.append(partial(_pose, label=label, costs=costs, **options))
        return rows, classes[present], poses
