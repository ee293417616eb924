"""Whether an unpenalised fit has a minimum, and which to return if it has many.

Newton's step δ from any θ turns the residuals into weights under which the classes balance in
every column. If δ changes no row's scores by as much as 1, all those weights are positive, which
proves that no direction separates the classes. Near a minimum the changes are about 0; along a
separating direction they stay at 1 or more, however small the gradient has become.
"""

from functools import partial

import numpy as np

from gramian.core.arrays import Array
from gramian.core.products import project
from gramian.core.threads import interruptible
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import Objective, Point
from gramian.regression.logistic.preconditioners import Factored
from gramian.regression.logistic.quasi_newton import LARGEST_HESSIAN
from gramian.regression.logistic.rows import Rows

NEAR, THERE = 1e-6, 1e-10  # squared Newton decrements, relative to the total curvature
NULL, FADED = 1e-14, 1e-12  # eigenvalues of equilibrated matrices
COMPLETE = (
    "Complete separation: a linear rule classifies every row, so the likelihood has no maximum and "
    "the size of the coefficients is arbitrary. Use a finite C."
)
QUASI_COMPLETE = (
    "Quasi-complete separation: a linear rule classifies some rows with certainty and is silent on "
    "the rest, so the likelihood has no maximum and some coefficients are arbitrary. Use a finite "
    "C, or merge the levels that hold one class only."
)
NOT_THERE = (
    "A Newton step would still lower the loss. Raise max_iter, drop nearly dependent columns, or "
    "use a finite C."
)
TOO_LARGE = (
    f"Separation cannot be ruled out with more than {LARGEST_HESSIAN} coefficients. Use a finite C."
)


def _largest_change(theta: Array, step: Array, rows: Rows) -> float:
    """Over the scores that are not yet certain to the last bit of a float."""
    live = rows.read(theta, False, by_row=True).curvatures.T > 0
    change = project(rows.X, rows.shift if rows.shift.any() else None, step[:, :-1].T) + step[:, -1]
    if len(step) == 1:
        return float(np.abs(change).max(where=live, initial=0.0))
    own = np.take_along_axis(change, rows.labels[:, None], axis=1)
    return float(np.abs(change - own).max(where=live, initial=0.0))


def _spectrum(H: Array) -> tuple[Array, Array, Array]:
    norms = np.sqrt(H.diagonal())
    norms = np.where(norms > 0, norms, 1.0)
    values, vectors = interruptible(
        lambda: np.linalg.eigh(H / norms / norms[:, None]), 9 * len(H) ** 3
    )
    return values, vectors, norms


def _column_products(objective: Objective) -> Array:
    """A multiple of Σ weight·aaᵀ: the Hessian where all classes are equally likely."""
    H = objective.at(np.zeros(objective.shape), request=Request(objective.entries[:1])).hessian
    assert H is not None
    return H


def separation(objective: Objective, point: Point) -> str:
    """Why there may be no minimum, or `point` may not be near it. Otherwise, nothing."""
    entries, n_lines = objective.entries, objective.shape[0]
    if entries.sum() > LARGEST_HESSIAN:
        return TOO_LARGE
    point = objective.at(point.theta, request=Request(entries))
    assert point.hessian is not None
    assert point.scales is not None
    inverse = Factored(point.hessian, entries, point.scales, 0.0)
    step = inverse.solve(point.gradient)
    decrement = np.vdot(step, point.gradient) / point.scales.total.sum()
    if not decrement <= NEAR:
        return NOT_THERE
    if objective.summarise(partial(_largest_change, point.theta, step), max) > 0.5:
        return QUASI_COMPLETE
    if inverse.ambiguous or not inverse.scale.all():
        # Rows may have gone so far that the Hessian has lost a direction which the columns have.
        n_free = np.count_nonzero(_spectrum(_column_products(objective))[0] > 1e4 * FADED)
        if np.count_nonzero(_spectrum(point.hessian)[0] > FADED) < n_free * max(n_lines - 1, 1):
            return QUASI_COMPLETE
    return "" if decrement <= THERE else NOT_THERE


def least_norm(objective: Objective, theta: Array) -> Array:
    """The θ with the same scores whose coefficients are least."""
    values, vectors, norms = _spectrum(_column_products(objective))
    vectors = vectors[:, values < NULL * len(values)]
    vectors[np.abs(vectors).max(axis=1, initial=0.0) < 1e-9] = 0.0
    null = np.zeros((theta.shape[1], vectors.shape[1]))
    null[objective.entries[0]] = vectors / norms[:, None]
    null /= np.abs(null[:-1]).max(axis=0)
    return theta - (null @ np.linalg.lstsq(null[:-1], theta[:, :-1].T)[0]).T
