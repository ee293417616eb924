"""The minimum over a few columns whose Gram matrix has lost too many digits to find or prove it.

Newton steps on the support come from an SVD of the columns, which does not square their condition
number. That is far slower than a Cholesky factor, so it only finishes what the others leave.
"""

import math
from collections.abc import Iterator

import numpy as np

from gramian.core.arrays import Array
from gramian.core.threads import interruptible
from gramian.regression.lasso.problem import ROUNDING

MOST_COLUMNS = 2048
MOST_WORK = 2e10  # steps × columns³


def _newton(M: Array, residual: Array, slope: Array, noise: float) -> Iterator[tuple[Array, Array]]:
    """Ways v down ½‖residual − Mv‖² + slope·v, with Mv: a straight one, if any, then Newton's."""
    U, s, Vt = interruptible(lambda: np.linalg.svd(M, full_matrices=False), 10 * M.size * len(M.T))
    kept = s > ROUNDING * math.sqrt(len(slope))
    U, s, Vt = U[:, kept], s[kept], Vt[kept]
    downhill, balance = Vt @ slope @ Vt - slope, Vt @ slope / s
    if math.hypot(*downhill) > noise + 4 * ROUNDING * math.hypot(*slope, *balance):
        yield downhill, np.zeros(len(M))
    along = residual @ U - balance
    along[np.abs(along) * s <= noise] = 0.0
    yield along / s @ Vt, U @ along


def settle(
    A: Array,
    y: Array,
    scale: Array,
    strengths: tuple[Array, Array],
    w: Array,
    max_steps: int,
    *,
    positive: bool = False,
    tilt: Array | float = 0.0,
    noise: float = 0.0,
) -> tuple[Array, float]:
    """The least of ½‖y − Av‖² + tilt·v + the penalty, and the fall from w: infinity if not found.

    Each column is known to the rounding level of its `scale`, and its tilt to `noise` times that.
    """
    l1, l2 = strengths
    unit, ridged = np.sqrt(scale**2 + l2), np.flatnonzero(l2)
    M, y = np.vstack([A, np.diag(np.sqrt(l2))[ridged]]) / unit, np.append(y, 0.0 * ridged)
    w, l1, tilt, bounded = w * unit, l1 / unit, tilt / unit, (l1 > 0) | positive
    signs, active, fall, last_fall = np.sign(w), (w != 0) | ~bounded, 0.0, -math.inf
    for _ in range(min(max_steps, 4 + int(MOST_WORK / (len(w) ** 3 + 1)))):
        residual, step = y - M @ w, np.zeros(len(w))
        for way, image in _newton(M[:, active], residual, (l1 * signs + tilt)[active], noise):
            step[active], curved = way, image.any() or not way.any()
            if len(closing := np.flatnonzero(bounded & (step * signs < 0))):
                break  # a straight way that nothing stops is rounding
        room = -w[closing] / step[closing]
        length = room.min(initial=1.0 if curved else math.inf)
        fall += length * ((1 - length / 2) * (image @ image) if curved else step @ step)
        w += length * step
        if len(stopped := closing[room <= length * (1 + ROUNDING)]):
            w[stopped], active[stopped] = 0.0, False
            continue
        pull = (residual - image) @ M - tilt
        entering = ~active & ((pull if positive else np.abs(pull)) > l1 + noise)
        if not entering.any() or fall - last_fall <= (ROUNDING * np.abs(w).sum()) ** 2:
            return w / unit, fall
        signs[entering], active[entering], last_fall = np.sign(pull[entering]), True, fall
    return w / unit, math.inf
