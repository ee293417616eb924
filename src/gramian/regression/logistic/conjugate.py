"""Newton steps by conjugate gradients, for two classes and a dense table that stays in cache.

There a pass costs less than the Python around it, and a Hessian as much as a hundred passes. The
products read a float32 copy of the columns. They only shape the step: the gradient is in float64.
"""

import math

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part
from gramian.core.tiles import Strided, strided
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import Objective, Point
from gramian.regression.logistic.scales import Scales

FEWEST_COLUMNS, MOST_CELLS = 64, 2**21
TALLEST = 12  # rows for each column; with more, a sample of them gives a good Hessian
LEAST_RIDGE = 1e-5  # as a share of each column's curvature, so that no direction is nearly flat
ROUGH, FINE = 0.1, 1e-3  # the most and the least of the gradient that a step leaves
FAR = 1e-2  # a scaled gradient above which a step is worth a search


@kernel()
def _standardise(X: Strided, centre: Array, unit: Array, A: Array) -> None:
    for i in range(X.n_rows):
        row = X.values[i * X.row_step :]
        for j in range(X.n_columns):
            A[i, j] = (row[np.uintp(j * X.column_step)] - centre[j]) * unit[j]
        A[i, X.n_columns] = unit[X.n_columns]


@kernel(REORDER)
def _times_hessian(A: Array, h: Array, v: Array, out: Array) -> None:
    """out += Aᵀ·diag(h)·Av, by four rows at a time."""
    for i in range(0, len(A), 4):
        a = b = c = d = np.float32(0)
        for j in range(len(v)):
            a, b = a + A[i, j] * v[j], b + A[i + 1, j] * v[j]
            c, d = c + A[i + 2, j] * v[j], d + A[i + 3, j] * v[j]
        a, b, c, d = a * h[i], b * h[i + 1], c * h[i + 2], d * h[i + 3]
        for j in range(len(v)):
            out[j] += a * A[i, j] + b * A[i + 1, j] + c * A[i + 2, j] + d * A[i + 3, j]


@kernel(REORDER)
def _scores(A: Array, v: Array, out: Array) -> None:
    for i in range(len(out)):
        total = np.float32(0)
        for j in range(len(v)):
            total += A[i, j] * v[j]
        out[i] = total


@kernel(REORDER)
def _newton(
    A: Array, shares: Array, ridge: Array, goal: float, n_steps: int, by_row: Array, vectors: Array
) -> bool:
    """Solve for `step` until `left`, of length 1 at first, is within `goal`. Did it get there?"""
    theta, left, step, way, bent = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    scores, h = by_row[0], by_row[1]
    _scores(A, theta, scores)
    for i in range(len(shares)):
        e = np.exp(-abs(scores[i]))
        h[i] = shares[i] * e / (1 + e) ** 2
    energy, last = 1.0, np.inf
    for _ in range(n_steps):
        carried, curvature = np.float32(energy / last), np.float32(0)
        for j in range(len(way)):
            way[j] = left[j] + carried * way[j]
            bent[j] = ridge[j] * way[j]
        _times_hessian(A, h, way, bent)
        for j in range(len(way)):
            curvature += way[j] * bent[j]
        length, last, energy = np.float32(energy / curvature), energy, 0.0
        for j in range(len(way)):
            step[j] += length * way[j]
            left[j] -= length * bent[j]
            energy += left[j] * left[j]
        if not energy > goal * goal:
            break
    _scores(A, step, by_row[2])
    return energy <= goal * goal


@kernel()
def _stretch(shares: Array, by_row: Array, size: float, slope: float, ridge: float) -> float:
    """How far to go along a step that changes the scores by size·by_row[2]."""
    length = 1.0
    for _ in range(3):
        first, second = slope + length * ridge, ridge
        for i in range(len(shares)):
            score, change = np.float64(by_row[0, i]), size * by_row[2, i]
            p = 1 / (1 + np.exp(-score - length * change))
            first += shares[i] * change * (p - 1 / (1 + np.exp(-score)))
            second += shares[i] * change**2 * p * (1 - p)
        length *= min(max(1 - first / (second * length), 0.7), 2.0)
    return length


class Conjugate:
    """`informed` turns false once a step needs so many products that a Hessian would be cheaper."""

    ambiguous = False

    @staticmethod
    def fits(objective: Objective) -> bool:
        """Whether the problem is of the right kind and shape."""
        part = objective.parts
        if not isinstance(part, Part) or issparse(part.X) or objective.n_classes > 2:
            return False
        n, d = part.X.shape
        sized = d >= FEWEST_COLUMNS and n <= TALLEST * d and n * d <= MOST_CELLS
        return bool(sized and objective.l2 and not objective.l1)

    def __init__(self, objective: Objective, scales: Scales, tol: float) -> None:
        part, ridge = objective.parts, objective.ridge[0] / scales.diagonal[0]
        assert isinstance(part, Part)
        (n, d), self.scales, self.tol, self.n_steps = part.X.shape, scales, tol, 0
        self.informed = bool(ridge[:-1].min() > LEAST_RIDGE)
        self.unit = np.sqrt(scales.total / scales.diagonal[0])
        self.shares = (np.ones(n) if part.weights is None else part.weights) / scales.total
        self.A = np.zeros((n + -n % 4, d + 1 + -(d + 1) % 32), np.float32)
        self.ridge = np.zeros(self.A.shape[1], np.float32)
        self.ridge[: d + 1], self.factors = ridge, self.unit * objective.entries[0]
        if self.informed:
            centre = objective.shift + scales.mean[0, :-1]
            _standardise(strided(part.X), centre, self.factors, self.A)

    def plan(self, scales: Scales | None, steps_left: float) -> tuple[bool, Request | None]:
        return False, None

    def distrust(self) -> None:
        self.informed = False

    def direction(self, point: Point, scales: Scales) -> tuple[Array, float]:
        """The step, and the slope of the objective along it."""
        first, theta, width = self.scales, point.theta[0], len(self.unit)
        downhill = first.centred(point.gradient)[0] * (self.factors / -first.total)
        size, self.n_steps = math.sqrt(downhill @ downhill), self.n_steps + 1
        if not (self.informed and size):
            return 0 * point.theta, 0.0
        by_row, vectors = (
            np.zeros(shape, np.float32) for shape in ((3, len(self.A)), (5, len(self.ridge)))
        )
        vectors[0, :width], vectors[1, :width] = theta / self.unit, downhill / size
        vectors[0, width - 1] += theta @ first.mean[0] / self.unit[-1]
        goal = min(max(math.sqrt(size), self.tol / size / 4, FINE), ROUGH)
        known = self.A, self.shares, self.ridge
        self.informed = _newton(*known, goal, 20 + width // 2, by_row, vectors)
        step = np.multiply(vectors[2], size, dtype=np.float64)
        if size > FAR:  # the loss flattens along the way, so Newton's step falls short
            terms = size, -downhill @ step[:width], self.ridge @ step**2
            step *= _stretch(self.shares, by_row, *terms)
        step = step[None, :width] * self.factors
        step[0, -1] -= step[0] @ first.mean[0]
        return step, float(np.vdot(step, point.gradient))
