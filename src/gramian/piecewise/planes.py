"""Losses that are each the greatest of very many planes, which only an oracle can search.

    minimise  ½‖w‖² + Σ costᵢ · max over k of (offsetᵢₖ − normalᵢₖ·w)

In the dual, each example spreads its cost over its planes, and w = Σ a·normal. A round asks the
oracle for each example's highest plane, and then moves weight between the planes met so far. Moves
to and from an example's heaviest plane are bounded by a box, so `solve` finds the best of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.piecewise.gap import BACKWARD_ERROR, MEASURE, gap_certificate, penalty_gap
from gramian.piecewise.problem import Problem
from gramian.piecewise.solve import solve

# From w to each example's highest plane: normals as the rows of a CSR matrix, and offsets.
Oracle = Callable[[Array], tuple[Any, Array]]

MOVES = 4  # the most box problems in a round
MOST_IDLE = 8  # box problems for which a plane is kept without weight
ROUNDING = 1e-9  # in the height of a plane, beside the size of its terms


@dataclass(frozen=True, eq=False)
class _Planes:
    """Planes in runs by example, with their weights."""

    normals: Any
    offsets: Array
    owners: Array
    a: Array
    idle: Array

    def take(self, rows: Array) -> "_Planes":
        return _Planes(*(values[rows] for values in vars(self).values()))

    def joined(self, normals: Any, offsets: Array, owners: Array) -> "_Planes":
        zeros = np.zeros(len(owners))
        old, new = (self.offsets, self.owners, self.a, self.idle), (offsets, owners, zeros, zeros)
        both = _Planes(sparse.vstack([self.normals, normals], "csr"), *map(np.append, old, new))
        return both.take(both.owners.argsort(kind="stable"))

    def top(self, values: Array) -> Array:
        """For each example, the plane with the greatest value."""
        return np.lexsort((-values, self.owners))[np.diff(self.owners, prepend=-1) > 0]

    def shortfall(self, heights: Array, tops: Array) -> float:
        return float(self.a @ (tops[self.owners] - heights))


@dataclass(frozen=True, eq=False)
class Fit:
    w: Array
    lower_bound: float
    certificate: Certificate
    rounds: int


def _move(planes: _Planes, w: Array, heights: Array) -> tuple[_Planes, Array]:
    pivots, owners, a = planes.top(planes.a)[planes.owners], planes.owners, planes.a.copy()
    rise = heights - heights[pivots]
    moving = np.flatnonzero(((a > 0) | (rise > 0)) & (pivots != np.arange(len(a))))
    if not len(moving):
        return planes, w
    pivots, owners = pivots[moving], owners[moving]
    claims = np.where(np.isin(moving, planes.top(heights)), 3.0, 1.0)
    room = a[pivots] * claims / np.bincount(owners, claims)[owners]
    X = planes.normals[moving] - planes.normals[pivots]
    X.sort_indices()
    X = X.toarray() if 4 * X.nnz > X.shape[0] * X.shape[1] else X
    found = solve(Problem(X, rise[moving], -a[moving], room, intercept=False), tol=1e-2)
    a[moving] += found.multipliers
    a = (a - np.bincount(pivots, found.multipliers, len(a))).clip(min=0)
    planes = replace(planes, a=a, idle=np.where(a > 0, 0, planes.idle + 1))
    return planes.take(np.flatnonzero(planes.idle <= MOST_IDLE)), w + found.w


def objective_at(w: Array, costs: Array, normals: Any, offsets: Array) -> float:
    """The objective, given the oracle's answer at w."""
    return float(w @ w / 2 + costs @ (offsets - normals @ w).clip(min=0))


def cut_planes(oracle: Oracle, costs: Array, n_features: int, tol: float, max_rounds: int) -> Fit:
    """Minimise to a relative gap of `tol`. Costs are above 0, and 0 is a plane of each example."""
    n, w, rounds = len(costs), np.zeros(n_features), 0
    zeros = np.zeros(n)
    planes = _Planes(sparse.csr_array((n, n_features)), zeros, np.arange(n), costs, zeros)
    while True:
        rounds += 1
        normals, offsets = oracle(w)
        heights, found = planes.offsets - planes.normals @ w, offsets - normals @ w
        tops, sizes = planes.top(heights), abs(planes.normals)
        rounding = ROUNDING * (abs(offsets) + abs(normals) @ abs(w) + (sizes @ abs(w))[tops])
        missed = np.maximum(heights[tops], 0) - found
        if (missed > 1e3 * rounding).any():
            advice = (
                f"The decoder is not exact: for example {(missed - 1e3 * rounding).argmax()} it "
                "missed an output with a higher loss plus score, so no gap can be shown."
            )
            return Fit(w, 0.0, Certificate(MEASURE, np.inf, tol, advice), rounds)

        objective = objective_at(w, costs, normals, offsets)
        doubt = BACKWARD_ERROR * (planes.a @ sizes)
        gap = planes.shortfall(heights, found.clip(min=0))
        gap += penalty_gap(1.0, 0.0, w, planes.a @ planes.normals, doubt)[1]
        certificate = gap_certificate(gap, objective, tol)
        if certificate.ok or rounds >= max_rounds:
            advice = "Raise max_iter or tol, or lower C."
            return Fit(w, objective - gap, replace(certificate, advice=advice), rounds)
        progress.report(f"round {rounds}, gap {certificate.value:.1e}")

        new = np.flatnonzero(found > heights[tops] + rounding)
        planes = planes.joined(normals[new], offsets[new], new)
        for move in range(MOVES):
            heights = planes.offsets - planes.normals @ w
            if move and planes.shortfall(heights, heights[planes.top(heights)]) < gap / 10:
                break
            planes, w = _move(planes, w, heights)
