"""Checks of the parameters that the estimators and the path functions share."""

from numbers import Integral
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.estimator import check_choice, check_number
from gramian.regression.lasso.problem import Penalty


def check_penalty(weights: Any, n_columns: int, l1_ratio: Any, positive: Any) -> Penalty:
    weights = np.ones(n_columns) if weights is None else np.asarray(weights, dtype=np.float64)
    if weights.shape != (n_columns,):
        raise ValueError(
            f"penalty_weights has shape {weights.shape}, but X has {n_columns} column(s)."
        )
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"penalty_weights must be finite and at least 0, not {weights[valid.argmin()]} for "
            f"column {valid.argmin()} (counting from 0)."
        )
    l1_ratio = check_number("l1_ratio", l1_ratio, at_least=0, at_most=1)
    return Penalty(weights, l1_ratio, bool(check_choice("positive", positive, (False, True))))


def check_effort(max_iter: Any, tol: Any, selection: Any) -> int:
    """`max_iter`. The other two do not change an exact answer."""
    check_number("tol", tol, at_least=0)
    check_choice("selection", selection, ("cyclic", "random"))
    return int(check_number("max_iter", max_iter, at_least=1, integer=True))


def check_alphas(alphas: Any, eps: Any) -> tuple[int, Array | None]:
    """The number of alphas, and the alphas in decreasing order if they were listed."""
    check_number("eps", eps, above=0, at_most=1)
    if isinstance(alphas, Integral):
        return check_number("alphas", alphas, at_least=1, integer=True), None
    listed = [check_number("alphas", alpha, at_least=0) for alpha in np.ravel(alphas).tolist()]
    if not listed:
        raise ValueError("alphas is empty.")
    return len(listed), np.array(sorted(listed, reverse=True))
