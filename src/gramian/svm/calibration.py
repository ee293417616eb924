"""Probabilities from decision values, fitted on rows that the machines have not seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax

from gramian.core.arrays import Array
from gramian.core.threads import parallel_map
from gramian.svm.dual import Effort
from gramian.svm.schemes import Scheme
from gramian.svm.task import Task
from gramian.svm.training import Space, train

# The precision of a Gaussian prior on the level, the slope, and the bends at the two margins.
PRIOR = np.array([1e-6, 1e-6, 2.0, 2.0])
RIGID = 1e12
LEAST_SLOPE = 1e-3
SHARPENING_VALUES = 2**20  # of all functions, on the rows that choose the sharpness
LEAD = 1e-9  # keeps the predicted class strictly ahead


def _terms(f: Array) -> Array:
    return np.stack([np.ones_like(f), f, np.minimum(f + 1, 0), np.maximum(f - 1, 0)])


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each function's log odds as a rising line that bends at the margins, and a final sharpness.

    `curves` has the level, the slope and the two changes of slope, by function.
    """

    curves: Array
    sharpness: float = 1.0

    def log_odds(self, scheme: Scheme, values: Array) -> Array:
        level, slope, below, above = self.curves[:, :, None]
        bends = below * np.minimum(values + 1, 0) + above * np.maximum(values - 1, 0)
        return self.sharpness * scheme.log_odds(level + slope * values + bends)

    def probabilities(self, scheme: Scheme, values: Array, predicted: Array) -> Array:
        """By row and class. Classes more probable than the `predicted` one share with it equally.

        That is the least change, in relative entropy, that puts the predicted class on top.
        """
        p, rows = softmax(self.log_odds(scheme, values).T, axis=1), np.arange(len(predicted))
        own = p[rows, predicted]
        p[rows, predicted] = 0
        rivals = -np.sort(-p, axis=1)[:, :-1]
        shares = (own[:, None] + rivals.cumsum(1)) / np.arange(2, p.shape[1] + 1)
        top = np.maximum(own, shares.max(1))
        p = np.minimum(p, top[:, None])
        p[rows, predicted] = top + LEAD * (own + 1e-3)
        return p / p.sum(1, keepdims=True)


def _fit_curves(task: Task, f: Array, weights: Array, prior: Array) -> Array:
    """Logistic regression for each function, with Platt's targets, which stop short of 0 and 1."""
    duals, terms = task.duals, _terms(f)
    positive, sizes = duals.target > 0, duals.sizes
    ups, downs = (duals.total(weights * side).repeat(sizes) for side in (positive, ~positive))
    wanted = np.where(positive, (ups + 1) / (ups + 2), 1 / (downs + 2))
    centre = np.array([0.0, 1.0, 0.0, 0.0])[:, None]

    def judge(curves: Array) -> tuple[Array, Array]:
        z = np.einsum("ct,ct->t", curves.repeat(sizes, 1), terms)
        loss = duals.total(weights * (np.maximum(z, 0) + np.log1p(np.exp(-abs(z))) - wanted * z))
        return z, loss + (prior * (curves - centre) ** 2).sum(0) / 2

    curves, share = centre.repeat(len(duals), 1), np.ones(len(duals))
    z, loss = judge(curves)
    for _ in range(100):
        p = expit(z)
        sums = [
            terms * (weights * (p - wanted)),
            *(terms * t for t in terms * (weights * p * (1 - p))),
        ]
        slope, *hessian = (np.add.reduceat(x, duals.starts[:-1], axis=1).T for x in sums)
        slope = slope + (prior * (curves - centre)).T
        matrix = np.stack(hessian, 1) * (1 + 1e-12 * np.eye(4)) + prior.T[:, None] * np.eye(4)
        step = np.linalg.solve(matrix, slope[:, :, None])[:, :, 0]
        trial = curves - share * step.T
        new_z, new_loss = judge(trial)
        better = new_loss <= loss + 1e-12 * loss
        curves, z = np.where(better, trial, curves), np.where(better.repeat(sizes), new_z, z)
        loss, share = np.where(better, new_loss, loss), np.where(better, 1, share / 4)
        if ((step * slope).sum(1) <= 1e-10 * loss).all():
            break
    return curves


def _rising_curves(task: Task, f: Array, weights: Array) -> Array:
    """Where a curve would fall it is straightened, and if it still falls it is levelled."""
    prior = PRIOR[:, None].repeat(len(task.duals), 1)
    curves = _fit_curves(task, f, weights, prior)
    if (falls := curves[1] + np.minimum(curves[2:].min(0), 0) < LEAST_SLOPE).any():
        prior[2:, falls] = RIGID
        curves = _fit_curves(task, f, weights, prior)
    if (falls := curves[1] < LEAST_SLOPE).any():
        prior[1, falls] = RIGID
        flat = _fit_curves(task, LEAST_SLOPE * f, weights, prior)
        curves[:, falls] = flat[:, falls] * np.array([[1], [LEAST_SLOPE], [0], [0]])
    return curves


def _sharpness(log_odds: Array, labels: Array, weights: Array) -> float:
    """The factor on all log odds with the least log loss; a weak prior holds it near 1."""

    def loss(log_factor: float) -> float:
        logs = log_softmax(np.exp(log_factor) * log_odds, axis=0)
        return 2 * log_factor**2 - weights @ logs[labels, np.arange(len(labels))]

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 2), options={"xatol": 1e-8}).x))


def calibrate(
    space: Space, task: Task, weights: Array, folds: list[tuple[Array, Array]], effort: Effort
) -> Calibration:
    """Fit the task again without each fold's held-out rows, and learn from its values there."""
    scheme, n = task.scheme, len(task.labels)
    own, held = np.zeros((n, scheme.function.shape[1])), np.zeros(n)
    weights = weights / min(1, weights[weights > 0].mean())  # Platt's targets count rows
    most = 1 + SHARPENING_VALUES // scheme.n_functions // max(1, len(folds))

    def hold_out(fold: tuple[Array, Array]) -> tuple[Array, Array]:
        training, rows = fold
        machine, X = train(space, task.on(training), effort).machine, space.X[rows]
        own[rows] = machine.apply(X, lambda part, values: task.own(rows[part], values).T)
        held[rows] = weights[rows]
        if scheme.n_functions == 1:
            return rows[:0], np.empty((0, 1))
        sample = slice(None, None, 1 + len(rows) // most)
        return rows[sample], machine.apply(X[sample], lambda part, values: values.T)

    samples, points = parallel_map(hold_out, folds), task.duals.points
    calibration = Calibration(_rising_curves(task, own[points, task.slots], held[points]))
    if scheme.n_functions == 1 or not folds:
        return calibration
    rows, values = map(np.concatenate, zip(*samples, strict=True))
    log_odds = calibration.log_odds(scheme, values.T)
    return replace(calibration, sharpness=_sharpness(log_odds, task.labels[rows], held[rows]))
