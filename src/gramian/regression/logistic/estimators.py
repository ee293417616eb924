"""LogisticRegression."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.utils import Tags

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.parts import Part, changed
from gramian.estimator import (
    certified_fit,
    check_choice,
    check_labelled_rows,
    check_number,
)
from gramian.estimator.classes import class_totals, class_weights
from gramian.estimator.linear import LinearClassifier
from gramian.regression.logistic.objective import Objective
from gramian.regression.logistic.solve import check_logistic, solve_logistic

SOLVER_HINTS = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)


def _reweigh(factors: Array, kept: Array, part: Part) -> Part:
    """Weigh each row by its class, and number only the classes that are `kept`."""
    weights = factors[part.y] * (1.0 if part.weights is None else part.weights)
    return replace(part, y=np.maximum(np.cumsum(kept) - 1, 0)[part.y], weights=weights)


class LogisticRegression(LinearClassifier):
    """Minimises C·Σᵢ weightᵢ·(−log pᵢ) + l1_ratio·‖W‖₁ + ½(1 − l1_ratio)·‖W‖².

    pᵢ is the probability given to row i's class: by the logistic function for two classes, and by
    the softmax for more.

    Args:
        C: The inverse strength of the penalty; `np.inf` for none.
        alpha: The strength itself, 1 / C, as scikit-learn names it from 1.10. Give only one.
        l1_ratio: The share of the penalty that is the lasso's.
        penalty: The older way to say it: "l2", "l1", "elasticnet" or None. Overrides the others.
        tol: The scaled gradient to reach.
        fit_intercept: Whether to fit intercepts, which are never penalised.
        class_weight: A factor on the weight of each class's rows, as a dict, or "balanced".
        max_iter: The most steps.
        warm_start: Whether to start from the last fit.
        dual, intercept_scaling, random_state, solver, verbose, n_jobs: Accepted for scikit-learn's
            sake. The method follows the data's shape.

    Attributes:
        classes_: The classes that have weight.
        coef_, intercept_: W and b in float64, with a line for each class, or one line for two.
        n_iter_: The steps taken on all rows.
        certificate_: The scaled gradient, and the length of a further step. Without a penalty, it
            is not `ok` if the classes are separated.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float = 0.0,
        dual: bool = False,
        tol: float = 1e-8,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 5000,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _strengths(self) -> tuple[float, float]:
        """The factors on ‖W‖₁ and on ½‖W‖², beside the plain sum of the losses."""
        penalty = check_choice(
            "penalty", self.penalty, ("deprecated", "l1", "l2", "elasticnet", None)
        )
        if self.alpha is not None and self.C != 1:
            raise ValueError("Give either alpha or C = 1 / alpha, not both.")
        if penalty is None or self.C == math.inf or self.alpha == 0:  # noqa: SIM300
            return 0.0, 0.0
        C = check_number("C", self.C, above=0)
        if self.alpha is not None:
            C = 1 / check_number("alpha", self.alpha, at_least=0)
        ratio = {"l1": 1.0, "l2": 0.0}.get(penalty, 0.0 if self.l1_ratio is None else self.l1_ratio)
        ratio = check_number("l1_ratio", ratio, at_least=0, at_most=1)
        return ratio / C, (1 - ratio) / C

    def _tolerance(self) -> float:
        return max(float(check_number("tol", self.tol, at_least=0)), 1e-13)

    def _objective(self, X: Any, y: Any, weights: Any, *, fitting: bool) -> tuple[Array, Objective]:
        options = {"finite": False, "accept_sparse": "csr"}
        classes, rows = check_labelled_rows(self, X, y, weights, fitting=fitting, **options)
        if not isinstance(rows, Part) or rows.weights is not None or self.class_weight is not None:
            totals = class_totals(rows, len(classes))
            factors = class_weights(self.class_weight, classes, totals)
            kept = totals * factors > 0
            if not kept.all() or self.class_weight is not None:
                classes, rows = classes[kept], changed(rows, partial(_reweigh, factors, kept))
        if len(classes) < 2:
            raise ValueError(
                f"Logistic regression needs two classes or more, but the rows with weight have "
                f"{len(classes)} class: {classes.tolist()}."
            )
        fit_intercept = bool(check_choice("fit_intercept", self.fit_intercept, (False, True)))
        return classes, Objective(rows, len(classes), *self._strengths(), fit_intercept)

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_choice("solver", self.solver, SOLVER_HINTS)
        max_iter = check_number("max_iter", self.max_iter, at_least=0, integer=True)
        classes, objective = self._objective(X, y, sample_weight, fitting=True)
        shape = objective.shape[0], self.n_features_in_
        warm = self.warm_start and np.shape(getattr(self, "coef_", ())) == shape
        last = (self._dense_coef(), self.intercept_) if warm else None
        solution = solve_logistic(objective, self._tolerance(), max_iter, last)
        self.classes_ = classes
        self.coef_ = solution.coef
        self.intercept_ = solution.intercept
        self.n_iter_ = np.array([solution.n_iter], dtype=np.int32)
        self.certificate_ = solution.certificate
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The certificate of `coef_` and `intercept_` on these data."""
        classes, objective = self._objective(X, y, sample_weight, fitting=False)
        if not np.array_equal(classes, self.classes_):
            raise ValueError(f"y has the classes {classes}, but the model has {self.classes_}.")
        coef, intercept = self._dense_coef(), np.asarray(self.intercept_, float)
        if coef.shape != (shape := (objective.shape[0], self.n_features_in_)):
            raise ValueError(f"coef_ has shape {coef.shape}, but the data call for {shape}.")
        with serial_blas():
            return check_logistic(objective, coef, intercept, self._tolerance())

    def predict_proba(self, X: Any) -> Array:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.expit(np.stack([-scores, scores], axis=1))
        return special.softmax(scores, axis=1)

    def predict_log_proba(self, X: Any) -> Array:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.log_expit(np.stack([-scores, scores], axis=1))
        return special.log_softmax(scores, axis=1)
