"""Coordinate descent on the columns themselves, finished by conjugate gradients on the support.

Column j of A is sⱼ − restⱼ·u, where u = √weights, so that sparse columns are centred without being
filled. The kernels keep r = y − Sw and the number u·r, from which the pull is sⱼ·r − restⱼ·(u·r).
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.jit import REORDER, kernel
from gramian.core.sparse import Compressed, compressed
from gramian.regression.lasso.gram_solver import LONGEST_WORK, coordinate_minimum
from gramian.regression.lasso.problem import ROUNDING
from gramian.regression.lasso.ties import share_among_copies

SWEEPS, MOST_STEPS = 3, 200


@kernel(REORDER)
def _dot(S: Compressed, j: int, r: Array) -> float:
    total, start, stop = 0.0, np.uintp(S.starts[j]), np.uintp(S.starts[j + 1])
    if len(S.indices):
        for p in range(start, stop):
            total += S.values[p] * r[S.indices[p]]
    else:
        for i in range(stop - start):
            total += S.values[start + i] * r[i]
    return total


@kernel(REORDER)
def _add(S: Compressed, j: int, factor: float, r: Array) -> None:
    start, stop = np.uintp(S.starts[j]), np.uintp(S.starts[j + 1])
    if len(S.indices):
        for p in range(start, stop):
            r[S.indices[p]] += factor * S.values[p]
    else:
        for i in range(stop - start):
            r[i] += factor * S.values[start + i]


@kernel()
def _sweep(
    S: Compressed,
    rest: Array,
    norms: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    size: float,
    w: Array,
    r: Array,
) -> tuple[float, int]:
    """Returns the last sweep's largest KKT violation, and how many signs it changed."""
    level, worst, changes = 0.0, 0.0, 0
    for j in range(len(w)):
        level -= rest[j] * w[j]
    for _ in range(SWEEPS):
        worst, changes = 0.0, 0
        for j in range(len(w)):
            g, square, unit = _dot(S, j, r) - rest[j] * level, norms[j] ** 2, norms[j] * size
            new = coordinate_minimum(w[j], g, square, l1[j], l2[j], positive, ROUNDING * unit)
            if new != w[j]:
                _add(S, j, w[j] - new, r)
                level += rest[j] * (w[j] - new)
                worst = max(worst, abs(new - w[j]) * (square + l2[j]) / unit)
                changes += new * w[j] <= 0
                w[j] = new
    return worst, changes


@kernel(REORDER)
def _image(S: Compressed, rest: Array, support: Array, v: Array, out: Array) -> float:
    """Set out = Sv, and return u·out."""
    level = 0.0
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(support)):
        _add(S, support[k], v[k], out)
        level += rest[support[k]] * v[k]
    return level


@kernel(REORDER)
def _finish(
    S: Compressed,
    rest: Array,
    norms: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    support: Array,
    goal: float,
    n_steps: int,
    w: Array,
    r: Array,
) -> None:
    """Descend over the support until no pull is off by `goal` times its column's norm."""
    s, level = len(support), 0.0
    slope, left, move, way, bent = np.empty(s), np.empty(s), np.zeros(s), np.zeros(s), np.empty(s)
    image, energy, last = np.empty(len(r)), 0.0, np.inf
    for j in support:
        level -= rest[j] * w[j]
    for k, j in enumerate(support):
        g = _dot(S, j, r) - rest[j] * level
        slope[k] = left[k] = g - l2[j] * w[j] - np.copysign(l1[j], w[j])
        energy += left[k] ** 2 / (norms[j] ** 2 + l2[j])
    for _ in range(n_steps):
        for k, j in enumerate(support):
            way[k] = left[k] / (norms[j] ** 2 + l2[j]) + energy / last * way[k]
        level, curvature = _image(S, rest, support, way, image), 0.0
        for k, j in enumerate(support):
            bent[k] = _dot(S, j, image) - rest[j] * level + l2[j] * way[k]
            curvature += bent[k] * way[k]
        if not curvature > 0:
            break
        step, last, energy, n_off, n_crossed = energy / curvature, energy, 0.0, 0, 0
        for k, j in enumerate(support):
            move[k] += step * way[k]
            left[k] -= step * bent[k]
            energy += left[k] ** 2 / (norms[j] ** 2 + l2[j])
            n_off += abs(left[k]) > goal * norms[j]
            n_crossed += (positive or l1[j] > 0) and w[j] * (w[j] + move[k]) < 0
        if not n_off or n_crossed > 2 + s // 50:
            break

    step = 1.0
    for _ in range(24):  # coefficients stop at 0, so the whole move may not be a descent
        change = 0.0
        for k, j in enumerate(support):
            crosses = (positive or l1[j] > 0) and w[j] * (w[j] + step * move[k]) < 0
            way[k] = -w[j] if crosses else step * move[k]
            change += way[k] * (l2[j] * way[k] - 2 * slope[k])
        change -= _image(S, rest, support, way, image) ** 2
        for i in range(len(r)):
            change += image[i] ** 2
        if change < 0:
            for k, j in enumerate(support):
                w[j] += way[k]
            for i in range(len(r)):
                r[i] -= image[i]
            return
        step /= 2


class ColumnSolver:
    """Minimises the objective over the columns that are the rows of S, dense or CSR, from `w`."""

    doubtful = tied = False

    def __init__(
        self, S: Any, rest: Array, norms: Array, y: Array, positive: bool, w: Array
    ) -> None:
        self.S, self.rest, self.norms, self.y, self.positive = S, rest, norms, y, positive
        self.w, self.converged = w, True
        if issparse(S):
            self.columns = compressed(S)
        else:
            starts = frozen(np.arange(len(S) + 1) * len(y), np.int64)
            self.columns = Compressed(frozen(S).ravel(), frozen(starts[:0], np.uint32), starts)
        self.n_steps = int(np.clip(LONGEST_WORK / (S.size + 1), 10, MOST_STEPS))
        self.y_norm = float(np.linalg.norm(y))

    def solve(self, l1: Array, l2: Array, max_rounds: int, accuracy: float) -> tuple[Array, int]:
        """A point whose KKT violation is within `accuracy`, and the rounds that it took."""
        w, r, rounds = self.w, self.y.copy(), 0
        known = self.columns, self.rest, self.norms, l1, l2, self.positive
        _image(self.columns, self.rest, np.arange(len(w)), -w, r)
        r += self.y
        while rounds < max_rounds:
            rounds += 1
            size = self.y_norm + self.norms @ np.abs(w)
            violation, changes = _sweep(*known, size, w, r)
            if violation <= accuracy:
                break
            goal = max(violation * (0.03 if changes else 1e-4), accuracy / 4) * size
            _finish(*known, np.flatnonzero(w), goal, self.n_steps, w, r)
        self.converged = violation <= accuracy
        return w.copy(), rounds

    def share(self, values: Array, penalty_weights: Array, root_weights: Array) -> Array:
        """Each row of `values`, with copies of a column sharing its coefficient evenly."""
        probe = np.random.default_rng(0).standard_normal(len(self.y))
        marks = self.S @ probe - self.rest * (root_weights @ probe)
        return share_among_copies(values, marks, penalty_weights, self.positive)
