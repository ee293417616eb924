"""Starting points: the class frequencies, or the minimum of a smaller or an easier problem."""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.moments import row_gram
from gramian.core.parts import Part
from gramian.core.products import back_project, column_means
from gramian.regression.logistic.descent import descend
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import Objective
from gramian.regression.logistic.proximal import FIRST_ENTRIES
from gramian.regression.logistic.quasi_newton import LARGEST_HESSIAN

STRIDE = 13  # a prime, so that rows in a repeating order are all met
ROWS_PER_COEFFICIENT = 30
SLOW_PASS_NANOSECONDS = 4.5e5
ROUGH = 0.03  # a scaled gradient below the error of the sample itself
MOST_WIDE_ROWS = 1500
FAINT = 40  # times an L1 penalty that the pulls at the start must be, for stages to pay
RELAX, STAGE_STEPS = 4.0, 2


def _from_fewer_rows(objective: Objective, part: Part) -> tuple[Array, Array | None] | None:
    X, y = part.X[::STRIDE], part.y[::STRIDE]
    weights = np.ones(len(y)) if part.weights is None else part.weights[::STRIDE]
    sampled = np.bincount(y, weights, objective.n_classes)
    if not sampled.all():
        return None
    weights = weights * (objective.survey.class_weights / sampled)[y]
    fewer = Part(X if issparse(X) else X.copy("K"), y, weights)
    terms = objective.l1, objective.l2, objective.fit_intercept, objective.shift
    small = Objective(fewer, objective.n_classes, *terms)
    try:
        theta, H = start(small, 0.0)
        theta = descend(small, theta, ROUGH, 30, H).point.theta
        if objective.l1 or theta.size > LARGEST_HESSIAN:
            return theta, None
        return theta, small.at(theta, request=Request(small.entries)).hessian
    except ValueError:  # a bad value: the pass over all rows will name its true place
        return None


def _from_row_space(objective: Objective, part: Part, tol: float) -> tuple[Array, None] | None:
    """Under a ridge penalty W is a combination of the rows, so n coordinates are enough."""
    X, centre = part.X, objective.fit_intercept
    mean = column_means(X, None) if centre else None
    products = row_gram(X, mean)
    if not (np.isfinite(products).all() and products.any()):
        return None
    factor, pivots, rank, _ = lapack.dpstrf(products, lower=True)
    L = np.tril(factor[:, :rank])
    reduced = Part(L[np.argsort(pivots)], part.y, part.weights)
    small = Objective(reduced, objective.n_classes, 0.0, objective.l2, centre)
    found = descend(small, small.blank()[0], max(tol / 10, 1e-14), 200).point.theta
    mix = np.zeros((len(X), len(found)))
    mix[pivots[:rank] - 1] = solve_triangular(L[:rank], found[:, :-1].T, trans="T", lower=True)
    W = back_project(X, mean, mix).T
    level = found[:, -1] - found[:, :-1] @ small.shift
    return np.c_[W, level if mean is None else level + W @ (objective.shift - mean)], None


def _from_stronger_penalties(objective: Objective) -> tuple[Array, None]:
    """Under a faint L1 penalty, each Newton step from afar would choose its support afresh."""
    theta = objective.blank()[0]
    pulls = np.abs(objective.at(theta).gradient[:, :-1]).ravel()
    count = min(FIRST_ENTRIES, objective.survey.n_rows, len(pulls))
    faintness = np.partition(pulls, -count)[-count] / objective.l1
    n_stages = int(math.log(min(faintness, 1e30), RELAX)) if faintness > FAINT else 0
    for stage in range(n_stages, 0, -1):
        theta = descend(objective.stronger(RELAX**stage), theta, ROUGH, STAGE_STEPS).point.theta
    return theta, None


def start(objective: Objective, tol: float) -> tuple[Array, Array | None]:
    """A starting θ, and perhaps about the Hessian there."""
    part, found = objective.parts, None
    if isinstance(part, Part):
        n, d = part.X.shape
        tall = n >= STRIDE * ROWS_PER_COEFFICIENT * objective.entries.size
        wide = 2 * n <= d and n <= MOST_WIDE_ROWS and not issparse(part.X)
        if tall and objective.pass_nanoseconds > SLOW_PASS_NANOSECONDS:
            found = _from_fewer_rows(objective, part)
        elif wide and objective.l2 and not objective.l1:
            found = _from_row_space(objective, part, tol)
    if found is None and objective.l1 and objective.survey.n_entries < 2 * part.n_columns**2:
        found = _from_stronger_penalties(objective)  # columns so short can mostly separate rows
    return found or (objective.blank()[0], None)
