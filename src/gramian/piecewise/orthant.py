"""Newton's step under an L1 penalty, which is linear while no coefficient changes its sign."""

from itertools import islice

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.piecewise.pivoting import pivot

MOST_PIVOTING = 30  # calls for one step, of some 0.1 s each


@kernel()
def _pose(
    hessian: Array, beta: Array, pull: Array, l1: float, n_penalised: int, goal: float
) -> tuple[Array, Array, bool]:
    """The problem for `pivot`, scaled to a unit diagonal, and whether it is yet to be solved.

    The rows are its four vectors, the scales and the penalty's gradient. A coefficient that no row
    holds in place goes to 0.
    """
    d, worst = len(beta), 0.0
    K, box, shrink = np.empty((d, d)), np.empty((6, d)), np.empty(d)
    for i in range(d):
        sign = np.copysign(1.0, beta[i] if beta[i] else pull[i]) * (i < n_penalised)
        held = hessian[i, i] > 0
        scale = np.sqrt(hessian[i, i]) if held else np.inf
        slope, shrink[i] = (pull[i] - l1 * sign) / scale, 1 / scale
        box[0, i], box[1, i] = beta[i] * scale if held else 0.0, slope
        box[2, i], box[3, i] = 0.0 if sign > 0 else -np.inf, 0.0 if sign < 0 else np.inf
        box[4, i], box[5, i] = scale, l1 * sign
        if beta[i] or slope * sign >= 0:
            worst = max(worst, abs(slope) if held or not beta[i] else np.inf)
    for first in range(0, d * (worst > goal), 8):  # in strips, to mirror it within the cache
        for i in range(first, d):
            for j in range(first, min(first + 8, i + 1)):
                K[i, j] = K[j, i] = hessian[i, j] * shrink[i] * shrink[j] if i > j else 1.0
    return K, box, worst > goal


def orthant_step(
    hessian: Array, beta: Array, pull: Array, loss: float, l1: float, n_penalised: int
) -> tuple[Array, Array, float]:
    """The penalty's gradient, the step, and the multiple of it at which a sign would change.

    `pull` is minus the gradient of the `loss`, and gives its sign to a coefficient at 0.
    """
    goal = 1e-13 * loss**0.5
    K, (a, g, lower, upper, scale, pressure), unsolved = _pose(
        hessian, beta, pull, l1, n_penalised, goal
    )
    if not unsolved:
        return pressure, np.zeros(len(beta)), 1.0
    for _ in islice(pivot(K, a, g, lower, upper, goal, balanced=False), MOST_PIVOTING):
        progress.report()
    step = a / scale - beta
    longest = (-beta / step).min(where=step * pressure < 0, initial=np.inf)
    return pressure, step, max(1.0, float(longest))
