"""The route that needs only the moments of the columns [X, y]: one pass, however rows arrive."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.moments import FAR_SHIFT, Moments, moments, unshifted_moments
from gramian.regression.lasso.design import centred, live_norms, require_in_range
from gramian.regression.lasso.gram_solver import GramSolver
from gramian.regression.lasso.problem import TOLERANCE, Path, Penalty, weigh


def _column_moments(X: Any, weights: Array | None, centre: bool, Y: Array) -> Moments:
    if issparse(X):  # shifting costs more than the products, and is seldom needed for accuracy
        X = X.tocsr()
        found = unshifted_moments(X, np.ones(len(Y)) if weights is None else weights, centre, Y)
        if np.all(found.weight * found.mean**2 <= FAR_SHIFT**2 * found.scatter.diagonal()):
            return found
    return moments(X, weights, centre=centre, Y=Y)


def joint_moments(X: Any, y: Array, weights: Array | None = None, centre: bool = True) -> Moments:
    """The moments of the columns [X, y], without joining them."""
    d = X.shape[1]
    if weights is not None and not weights.any():
        return Moments(0.0, np.zeros(d + 1), np.zeros((d + 1, d + 1)), np.empty((0, d + 1)))
    with np.errstate(invalid="ignore", over="ignore"):
        y_mean, spread = centred(y, weights, centre)
        of_X = _column_moments(X, weights, centre, spread[:, None])
        scatter = np.empty((d + 1, d + 1))
        scatter[:d, :d], scatter[d, :d], scatter[:d, d] = of_X.scatter, of_X.cross, of_X.cross[0]
        scatter[d, d] = spread @ (spread if weights is None else spread * weights)
    require_in_range(X, scatter.diagonal())
    return Moments(of_X.weight, np.append(of_X.mean, y_mean), scatter, np.empty((0, d + 1)))


def merge_moments(first: Moments, second: Moments) -> Moments:
    """The moments of two sets of rows together."""
    if not first.weight or not second.weight:
        return first if first.weight else second
    weight, gap = first.weight + second.weight, second.mean - first.mean
    scatter = np.outer(gap, gap)
    scatter *= first.weight * second.weight / weight
    scatter += first.scatter
    scatter += second.scatter
    return Moments(weight, first.mean + second.weight / weight * gap, scatter, first.cross)


def squared_errors(joint: Moments, path: Path) -> Array:
    """The mean squared error of each solution on the rows behind `joint`."""
    V = np.c_[-path.coefs, np.ones(len(path.values))]
    spread = np.einsum("aj,aj->a", V @ joint.scatter, V) / joint.weight
    return np.maximum(spread, 0) + (V @ joint.mean - path.intercepts) ** 2


class Tall:
    """Solves from the moments of [X, y]. Moments that are not centred give no intercept."""

    def __init__(self, joint: Moments) -> None:
        self.mean, self.y_mean = joint.mean[:-1], joint.mean[-1]
        self.G = joint.scatter[:-1, :-1] / joint.weight
        self.cross = joint.scatter[-1, :-1] / joint.weight
        self.y_norm = float(np.sqrt(joint.scatter[-1, -1] / joint.weight))
        self.norms = live_norms(self.G.diagonal(), self.mean)
        if not self.norms.all():
            constant = self.norms == 0
            self.G[constant] = self.G[:, constant] = self.cross[constant] = 0.0

    def solve(
        self, alphas: Array, penalty: Penalty, max_iter: int, start: Array | None = None
    ) -> Path:
        """The solutions for decreasing `alphas`, with at most `max_iter` rounds for each."""
        d, solver = len(self.G), GramSolver(self.y_norm, penalty.positive)
        solver.pose(self.G, np.zeros(d), self.cross)
        if start is not None:
            solver.w[:] = start * (self.norms > 0)
        coefs, rounds, doubtful = np.empty((len(alphas), d)), np.empty(len(alphas), int), False
        tied = np.empty(len(alphas), bool)
        for a, alpha in enumerate(alphas.tolist()):
            coefs[a], rounds[a] = solver.solve(*penalty.strengths(alpha), max_iter)
            doubtful, tied[a] = doubtful or solver.doubtful, solver.tied
        pulls = self.cross - coefs @ self.G
        errors = np.maximum(self.y_norm**2 - np.einsum("aj,aj->a", coefs, self.cross + pulls), 0)
        evidence = weigh(pulls, coefs, errors, alphas, penalty, self.norms, self.y_norm)
        gaps = np.where(tied, evidence.strict_gap, evidence.relative_gap)
        doubtful = doubtful or bool(np.maximum(gaps, evidence.violation).max() > TOLERANCE)
        intercepts = self.y_mean - coefs @ self.mean
        return Path(np.arange(d), coefs, intercepts, evidence, rounds, pulls[-1], doubtful)
