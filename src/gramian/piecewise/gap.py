"""The duality gap: a bound on how far an objective lies above the least possible.

It is summed from terms that are each at least 0, so nothing cancels. Rounding is allowed for as a
backward error: the gap is that of data within about eleven digits of those given.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.certificate import Certificate
from gramian.core.tiles import shifted_tiles
from gramian.piecewise.problem import Problem, centred

MEASURE = "relative duality gap"
ADVICE = "Raise max_iter or tol, strengthen the penalty, or drop nearly collinear columns."
BACKWARD_ERROR = 1e-11  # in a sum over the rows, as a share of the sizes of its terms
LARGEST_ROUNDING = 1e-6  # in a residual, as a share of the targets' range


def _products(X: Any, origin: Array, w: Array, a: Array, weights: Array) -> tuple[Array, ...]:
    """With A = X − origin: Aw, |A||w|, Aᵀa and |A|ᵀweights."""
    if issparse(X) or X.size < 2**15:
        A = centred(X, origin)
        size = abs(A)
        return A @ w, size @ abs(w), a @ A, weights @ size
    f, size = np.empty((2, len(X)))

    def work(rows: slice) -> Array:
        sums = np.zeros((2, len(w)))
        for part, tile in shifted_tiles(X, rows, origin):
            f[part] = tile @ w
            sums[0] += a[part] @ tile
            size[part] = np.abs(tile, out=tile) @ abs(w)
            sums[1] += weights[part] @ tile
        return sums

    return f, size, *summarise_rows(work, len(X), 2 * len(w))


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
    value = np.clip(gap, 0, objective) / objective if 0 < objective < np.inf else objective
    return Certificate(MEASURE, value, tol, ADVICE, {"objective": objective, **details})


@np.errstate(all="ignore")
def certify(problem: Problem, w: Array, b: float, a: Array, tol: float) -> Certificate:
    """The gap between the function Xw + b and the lower bound that the multipliers `a` prove."""
    p, origin, size_of_a = problem, problem.origin(), abs(a)
    f, size, v, mass = _products(p.X, origin, w, a, size_of_a + 1e-3 * size_of_a.mean())
    level, total = b + origin @ w, size_of_a.sum()
    r = (p.target - level) - f

    # A residual that is within rounding of a kink counts as on it, however great the cost.
    targets = p.target[p.upper > p.lower]
    spread = np.ptp(targets) or abs(targets).max()
    rounding = 64 * EPS * size + 4 * EPS * (abs(p.target) + abs(b) + abs(origin) @ abs(w))
    rounding += 64 * EPS * abs(f).mean()
    rounding = np.minimum(rounding, LARGEST_ROUNDING * spread + 4 * EPS * abs(p.target))
    kink = np.copysign(p.epsilon, r)
    if p.softness is None:
        r = np.where(abs(r - kink) <= rounding, kink, r)

    doubt = BACKWARD_ERROR * mass + 4 * EPS * abs(origin) * total
    factor, gap = penalty_gap(p.ridge, p.l1, w, v, doubt)
    in_box = ((p.lower <= a) & (a <= p.upper)).all()
    if not in_box or (abs(a.sum()) > BACKWARD_ERROR * total if p.intercept else b != 0):
        gap = np.inf
    loss = p.gain(p.pull(r), r)
    gap += (loss - p.gain(factor * a, r)).sum()
    return gap_certificate(gap, p.penalty(w) + loss.sum(), tol)
