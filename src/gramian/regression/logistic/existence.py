"""Whether an unpenalised fit has a minimum, and which to return if it has many.

Newton's step δ from any θ turns the residuals into weights under which the classes balance in
every column. If δ changes no row's scores by as much as 1, all those weights are positive, which
proves that no direction separates the classes. Near a minimum the changes are about 0; along a
separating direction they stay at 1 or more, however small the gradient has become.

Without a Hessian there is a weaker proof. Along a separating direction the loss falls by at least
the least residual times the change in scores, which a small enough gradient rules out.
"""

import operator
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
NULL, FLAT = 1e-14, 1e-12  # eigenvalues of equilibrated matrices
INDEPENDENT = 1e-5  # the least singular value of the unit columns that the weaker proof covers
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
    f"With more than {LARGEST_HESSIAN} coefficients, separation can be ruled out only if no "
    "probability is very near 0. Use a finite C."
)


def _changes(theta: Array, step: Array, rows: Rows) -> tuple[Array, Array]:
    """For each row and line, the curvature, and what `step` adds to the log-odds."""
    change = project(rows.X, rows.shift if rows.shift.any() else None, step[:, :-1].T) + step[:, -1]
    if len(step) > 1:
        change -= np.take_along_axis(change, rows.labels[:, None], axis=1)
    return rows.read(theta, False, by_row=True).curvatures.T, change


def _largest_change(theta: Array, step: Array, rows: Rows) -> float:
    """Over the scores that are not yet certain to the last bit of a float."""
    h, change = _changes(theta, step, rows)
    return float(np.abs(change).max(where=h > 0, initial=0.0))


def _squared_changes(theta: Array, step: Array, rows: Rows) -> Array:
    """Summed under the curvatures, and under the rows' own weights."""
    h, change = _changes(theta, step, rows)
    weights = rows.weights[:, None] if len(rows.weights) else 1.0
    return np.array([(h * change**2).sum(), (weights * change**2).sum()])


def _least_residual(theta: Array, rows: Rows) -> float:
    """A lower bound on √weight·p, over each row's wrong classes."""
    h = rows.read(theta, False, by_row=True).curvatures
    weights = rows.weights if len(rows.weights) else 1.0
    return float((h / np.sqrt(weights)).min(where=weights > 0, initial=np.inf))


def _flat_directions(H: Array, norms: Array, limit: float) -> Array:
    """The eigenvectors of H below `limit`, with its columns in units of `norms`."""
    norms = np.where(norms > 0, norms, 1.0)
    values, vectors = interruptible(
        lambda: np.linalg.eigh(H / norms / norms[:, None]), 9 * len(H) ** 3
    )
    vectors = vectors[:, values < limit]
    vectors[np.abs(vectors).max(axis=1, initial=0.0) < 1e-9] = 0.0
    return vectors / norms[:, None]


def _column_norms(objective: Objective) -> Array:
    """Under the curvatures where all classes are equally likely, shaped as θ."""
    scales = objective.at(np.zeros(objective.shape), True).scales
    assert scales is not None
    return np.sqrt(scales.second)


def _has_faded(objective: Objective, theta: Array, H: Array, total: float) -> bool:
    """Whether rows have gone so far that the Hessian has lost a direction which moves them."""
    norms, step = np.sqrt(H.diagonal()), np.zeros(objective.shape)
    if not norms.all():
        norms = np.where(norms > 0, norms, _column_norms(objective)[objective.entries])
    flat = _flat_directions(H, norms, FLAT)
    step[objective.entries] = flat @ np.random.default_rng(0).uniform(1, 2, flat.shape[1])
    curved, plain = objective.summarise(partial(_squared_changes, theta, step), operator.add)
    return bool(plain / objective.survey.class_weights.sum() > (1e5 * curved + 1e-16) / total)


def is_large(objective: Objective) -> bool:
    """Whether only the weaker proof can be had, which needs a gradient at rounding level."""
    return int(objective.entries.sum()) > LARGEST_HESSIAN


def separation(objective: Objective, point: Point, rounding: float) -> str:
    """Why there may be no minimum, or `point` may not be near it. Otherwise, nothing."""
    entries, theta = objective.entries, point.theta
    if is_large(objective):
        norms = _column_norms(objective)
        slope = np.linalg.norm((point.gradient / norms)[norms > 0])
        least = objective.summarise(partial(_least_residual, theta), min)
        return "" if slope < INDEPENDENT * least else TOO_LARGE
    _, _, gradient, _, scales, H = objective.at(theta, request=Request(entries))
    assert H is not None
    assert scales is not None
    inverse = Factored(H, entries, objective.ridge, len(theta) > 1)
    step = inverse.solve(gradient)
    decrement = np.vdot(step, gradient) / scales.total
    if not decrement <= NEAR:
        return NOT_THERE
    if objective.summarise(partial(_largest_change, theta, step), max) > 0.5:
        return QUASI_COMPLETE
    singular = inverse.ambiguous or not inverse.scale.all()
    if singular and _has_faded(objective, theta, H, scales.total):
        return QUASI_COMPLETE
    return "" if decrement <= THERE + (scales.rounding + rounding) ** 2 else NOT_THERE


def least_norm(objective: Objective, theta: Array) -> Array:
    """The θ with the same scores whose coefficients are least."""
    line = objective.entries[:1]
    H = objective.at(np.zeros(objective.shape), request=Request(line)).hessian
    assert H is not None
    flat = _flat_directions(H, np.sqrt(H.diagonal()), NULL * len(H))
    null = np.zeros((theta.shape[1], flat.shape[1]))
    null[line[0]] = flat
    null /= np.abs(null[:-1]).max(axis=0)
    return theta - (null @ np.linalg.lstsq(null[:-1], theta[:, :-1].T)[0]).T
