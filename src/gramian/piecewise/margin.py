"""From multipliers that are nearly right to the exact ones, for a problem with a ridge.

Few rows lie on a kink. Those that seem to, and those nearest, make a small dual for `pivot`.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.piecewise.pivoting import pivot
from gramian.piecewise.problem import Problem

TURNS = 12
SETTLED = 2e-14  # a KKT violation, beside the size of the fit
STALLED = 1e-9  # and one below which a turn that gains little has met rounding
DENSE_COLUMNS = 1000  # up to which a few sparse rows multiply faster when filled in
WORK_TIME = 1000.0  # nanoseconds for a unit of the work that `pivot` yields


def free_rows(p: Problem, a: Array) -> Array:
    """Whether each multiplier could move either way, so that its row must lie on a kink."""
    free = (p.lower < a) & (a < p.upper)
    return free & (a != 0) if p.epsilon else free


def _posing_time(n_rows: float, n_columns: int) -> float:
    return 1e5 + n_rows * n_rows * (2 + n_columns / 25)


def pivoting_time(n_free: int, n_columns: int) -> float:
    """About the nanoseconds that `solve_margin` takes."""
    n_rows, rank = 1.3 * n_free + 40, min(n_free, n_columns)
    pivots = n_free - 0.8 * rank + 20
    return _posing_time(n_rows, n_columns) + pivots * (500 + rank * (rank + n_rows) / 2)


def intercept_bounds(p: Problem, a: Array, r: Array) -> tuple[Array, Array]:
    """The least and the greatest intercept that suit each multiplier, given residuals with none."""
    least = most = r if p.softness is None else r - p.softness * a
    if p.epsilon:
        least = least - np.where(a < 0, -p.epsilon, p.epsilon)
        most = most + np.where(a > 0, -p.epsilon, p.epsilon)
    return np.where(a < p.upper, least, -np.inf), np.where(a > p.lower, most, np.inf)


def _working_set(urge: Array, free: Array) -> Array:
    """The free rows, the worst violators, and some that are nearly violators."""
    n_free, urge = np.count_nonzero(free), np.where(free, np.inf, urge)
    size = min(np.count_nonzero(urge > 0), 2 * n_free + 100) + n_free // 3 + 40
    return np.sort((-urge).argpartition(size)[:size]) if size < len(urge) else np.arange(len(urge))


def solve_margin(
    p: Problem, A: Any, target: Array, a: Array, b: float, nanoseconds: float
) -> tuple[Array, float, Array] | None:
    """w, b and the multipliers for the design A, from balanced ones; None if time runs out."""
    a, w, before, rows = a.copy(), a @ A / p.ridge, np.inf, np.empty(0, int)
    for turn in range(TURNS):
        f = A @ w
        least, most = intercept_bounds(p, a, target - f)
        if turn and p.intercept:
            b = (least[rows].max() + most[rows].min()) / 2
        urge, size = np.maximum(least - b, b - most), abs(target).max() + abs(f).max()
        worst = urge.max() / size
        if turn and (worst <= SETTLED or before / 4 < worst < STALLED):
            # If no row is on a kink, this is the middle of the intercept's range.
            return w, (least.max() + most.min()) / 2 if p.intercept else 0.0, a
        rows, before = _working_set(urge, free_rows(p, a)), worst
        if (nanoseconds := nanoseconds - _posing_time(len(rows), len(w))) < 0:
            break
        B = A[rows].toarray() if issparse(A) and len(w) <= DENSE_COLUMNS else A[rows]
        x, lower, upper, least, most = (v[rows] for v in (a, p.lower, p.upper, least, most))
        rises = least - b > b - most
        if p.epsilon:  # each multiplier keeps its sign for this turn
            positive = np.where(x, x > 0, rises)
            lower, upper = np.where(positive, 0, lower), np.where(positive, upper, 0)
        K = ((B @ B.T).toarray() if issparse(B) else B @ B.T) / p.ridge
        K.flat[:: len(K) + 1] += 1e-300 if p.softness is None else p.softness[rows]
        g = np.where(rises, least, most) - b
        for work in pivot(K, x, g, lower, upper, SETTLED * size, p.intercept):
            progress.report()
            if (nanoseconds := nanoseconds - WORK_TIME * work) < 0:
                return None
        w, a[rows] = w + (x - a[rows]) @ B / p.ridge, x  # a fresh sum would bring back its rounding
    return None
