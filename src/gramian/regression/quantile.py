"""Quantile regression."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from gramian.core.certificate import Certificate
from gramian.core.parts import Part
from gramian.estimator import certified_fit, check_choice, check_number
from gramian.piecewise import MAX_ITER, Pose, Problem, check, solve_parts
from gramian.regression.linear_model import LinearModel

TOLERANCE = 1e-8
SOLVERS = ("highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex")


def _pose(part: Part, **options: Any) -> Problem:
    costs = np.ones(len(part.y)) if part.weights is None else part.weights
    return Problem.quantile(part.X, part.y, costs, **options)


class QuantileRegressor(LinearModel):
    """A linear model of a quantile of y. At the median, least absolute deviations.

    It minimises the weighted mean of max(quantile·r, (quantile − 1)·r) over the residuals r, plus
    alpha·‖coef_‖₁. Parameters and fitted attributes are scikit-learn's, with these notes.

    Args:
        alpha: The default of 1 is strong: on standardised columns it zeroes every coefficient.
        solver: No effect: the route follows from the shape of the data.
        solver_options: None, or {"maxiter": the most interior-point steps}.

    Attributes:
        certificate_: The duality gap as a share of the objective, whose details hold that objective
            times the total weight.
    """

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.solver_options = solver_options

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        max_iter = self._max_iter()
        found = solve_parts(*self._task(X, y, sample_weight, fitting=True), TOLERANCE, max_iter)
        self.coef_, self.intercept_, self.n_iter_ = found.w, found.b, found.iterations
        self.certificate_ = found.certificate
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The gap between the objective at `coef_` and a lower bound that is proved afresh."""
        part, pose = self._task(X, y, sample_weight, fitting=False)
        return check(part, pose, np.asarray(self.coef_, float), self.intercept_, TOLERANCE)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.alpha >= 0.5
        return tags

    def _max_iter(self) -> int:
        check_choice("solver", self.solver, SOLVERS)
        options = {} if self.solver_options is None else self.solver_options
        if not isinstance(options, Mapping) or set(options) - {"maxiter"}:
            raise ValueError(
                f"solver_options may hold only 'maxiter', as SciPy's linprog is not used, "
                f"but it is {options!r}."
            )
        return check_number("maxiter", options.get("maxiter", MAX_ITER), at_least=1, integer=True)

    def _task(self, X: Any, y: Any, sample_weight: Any, *, fitting: bool) -> tuple[Part, Pose]:
        level = check_number("quantile", self.quantile)
        if not 0 < level < 1:
            raise ValueError(f"quantile must lie strictly between 0 and 1, not {self.quantile!r}.")
        alpha = check_number("alpha", self.alpha, at_least=0)
        intercept = bool(check_choice("fit_intercept", self.fit_intercept, (True, False)))
        X, y, weights = self._check_data(X, y, sample_weight, fitting=fitting)
        l1 = alpha * float(len(y) if weights is None else weights.sum())
        return Part(X, y, weights), partial(_pose, level=level, l1=l1, intercept=intercept)
