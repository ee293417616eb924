"""The duality gap: a bound on how far an objective lies above the least possible.

It is summed from terms that are each at least 0, so nothing cancels. Rounding is allowed for as a
backward error: the gap is that of data within about eleven digits of those given.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.tiles import shifted_tiles
from gramian.piecewise.problem import Problem, centred, entries_per_row

MEASURE = "relative duality gap"
ADVICE = "Raise max_iter or tol, strengthen the penalty, or drop nearly collinear columns."
EXACT = 1e-13  # a relative gap that leaves nothing to gain
BACKWARD_ERROR = 1e-11  # in a sum over the rows, as a share of the sizes of its terms
LARGEST_ROUNDING = 1e-6  # in a residual, as a share of the targets' range


def _sweep(X: Any, origin: Array, work: Callable[[slice, Any], Array]) -> Array:
    """The sum of `work` over tiles of X − origin."""
    if issparse(X) or X.size < 2**15:
        return work(slice(None), centred(X, origin))

    def block(rows: slice) -> Any:
        return sum(work(part, tile) for part, tile in shifted_tiles(X, rows, origin))

    return summarise_rows(block, len(X), 2 * X.shape[1])


def residuals(problem: Problem, origin: Array, w: Array, b: float) -> Array:
    """target − Xw − b. One within rounding of a kink is put on it, however great its cost."""
    p, (f, size) = problem, np.empty((2, len(problem.target)))

    def work(rows: slice, A: Any) -> Array:
        f[rows] = A @ w
        if p.softness is None:
            size[rows] = abs(A) @ abs(w)
        return np.zeros(())

    _sweep(p.X, origin, work)
    r = (p.target - (b + origin @ w)) - f
    if p.softness is not None:
        return r
    counted = p.upper > p.lower
    sizes, spread = abs(p.target), np.ptp(p.target[counted]) if counted.any() else 0.0
    rounding = 64 * EPS * (size + abs(f) @ counted / max(counted.sum(), 1))
    rounding += 4 * EPS * (abs(b) + abs(origin) @ abs(w))
    rounding = np.minimum(rounding, LARGEST_ROUNDING * (spread or sizes)) + 4 * EPS * sizes
    kink = np.copysign(p.epsilon, r)
    return np.where(abs(r - kink) <= rounding, kink, r)


@np.errstate(all="ignore")
def total_loss(problem: Problem, origin: Array, w: Array, b: float) -> float:
    def work(rows: slice) -> float:
        block = problem.take(rows)
        r = residuals(block, origin, w, b)
        return block.gain(block.pull(r), r).sum()

    return summarise_rows(work, len(problem.target), 20 + 2 * entries_per_row(problem.X))


def penalty_gap(ridge: float, l1: float, w: Array, v: Array, doubt: Array) -> tuple[float, float]:
    """The factor that makes the multipliers feasible, and the penalty's share of the gap then.

    v is Xᵀa, known to within `doubt`.
    """
    ideal = ridge * w if ridge else np.where(w == 0, v.clip(-l1, l1), l1 * np.sign(w))
    miss = v - ideal
    miss -= miss.clip(-doubt, doubt)
    if ridge:
        return 1.0, float(miss @ miss) / (2 * ridge)
    v = ideal + miss
    largest = abs(v).max(initial=0)
    factor = 1.0 if largest <= l1 else l1 / largest
    return factor, float((l1 * abs(w) - factor * v * w).sum())


def gap_certificate(gap: float, objective: float, tol: float, **details: float) -> Certificate:
    """No objective is below 0, so the relative gap is at most 1."""
    value = min(max(gap, 0), objective) / objective if 0 < objective < np.inf else objective
    return Certificate(MEASURE, value, tol, ADVICE, {"objective": objective, **details})


@np.errstate(all="ignore")
def certify(problem: Problem, w: Array, b: float, a: Array, tol: float) -> Certificate:
    """The gap between the function Xw + b and the lower bound that the multipliers `a` prove."""
    p, origin, total = problem, problem.origin, abs(a).sum()
    r, weights = residuals(p, origin, w, b), abs(a) + 1e-3 * total / len(a) * (p.upper > p.lower)
    v, mass = _sweep(p.X, origin, lambda i, A: np.array([a[i] @ A, weights[i] @ abs(A)]))
    doubt = BACKWARD_ERROR * mass + 4 * EPS * abs(origin) * total
    factor, gap = penalty_gap(p.ridge, p.l1, w, v, doubt)
    in_box = ((p.lower <= a) & (a <= p.upper)).all()
    if not in_box or (abs(a.sum()) > BACKWARD_ERROR * total if p.intercept else b != 0):
        gap = np.inf
    loss = p.gain(p.pull(r), r)
    gap += (loss - p.gain(factor * a, r)).sum()
    return gap_certificate(gap, p.penalty(w) + loss.sum(), tol)
