"""The minimum over a few columns whose Gram matrix has lost too many digits to find or prove it.

Newton steps on the support come from an SVD of the columns, which does not square their condition
number. That is far slower than a Cholesky factor, so it only finishes what the others leave.

A small penalty leaves a residual far below the rounding of y − Aw, and yet it decides which columns
enter. So its part in the span of the support comes from the optimality conditions, which give it to
its own last digits.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.threads import interruptible
from gramian.regression.lasso.problem import ROUNDING, TIE

MOST_COLUMNS = 2048
MOST_WORK = 2e10  # steps × columns³


class Settled(NamedTuple):
    """The last point, the objective's fall to it, and a bound (perhaps infinite) on any more."""

    w: Array
    fall: float
    gap: float


def thin_svd(M: Array) -> tuple[Array, Array, Array]:
    return interruptible(lambda: np.linalg.svd(M, full_matrices=False), 10 * M.size * min(M.shape))


class _Face:
    """½‖residual − Mv‖² + slope·v, for columns M of length 1 at most, and a slope ± `noise`."""

    def __init__(self, M: Array, residual: Array, slope: Array, noise: float = 0.0) -> None:
        U, s, Vt = thin_svd(M)
        self.null = ROUNDING * math.sqrt(len(slope) + 1)
        self.U, self.s, self.Vt = U[:, s > self.null], s[s > self.null], Vt[s > self.null]
        self.slope, self.noise, self.balance = slope, noise, self.Vt @ slope / self.s
        self.unfitted = residual - self.U @ (residual @ self.U)
        self.along = residual @ self.U - self.balance
        faint = np.abs(self.along) * self.s <= noise
        self.balance[faint] += self.along[faint]
        self.along[faint] = 0.0

    def ways(self) -> Iterator[tuple[Array, Array]]:
        """Ways v down, each with Mv: a straight one, if there is any, and then Newton's."""
        downhill = self.Vt @ self.slope @ self.Vt - self.slope
        if math.hypot(*downhill) > self.noise + ROUNDING * math.hypot(*self.slope, *self.balance):
            yield downhill - self.Vt @ downhill @ self.Vt, np.zeros(len(self.U))
        yield self.along / self.s @ self.Vt, self.U @ self.along

    def pulls(self, others: Array) -> tuple[Array, Array]:
        """The pulls on other columns after Newton's step, and their rounding."""
        inside = self.U.T @ others
        outside, mixes = others - self.U @ inside, np.linalg.norm(inside.T / self.s, axis=1)
        apart = np.linalg.norm(outside, axis=0) > self.null * np.hypot(1, mixes)
        pulls = self.balance @ inside + apart * (self.unfitted @ outside)
        return pulls, ROUNDING * (math.hypot(*self.balance) + apart * math.hypot(*self.unfitted))


def _gap(M: Array, residual: Array, w: Array, l1: Array, ridge: Array, doubt: Array) -> float:
    """The duality gap at the minimum over w's support, if no other pull exceeds l1 + `doubt`."""
    for strength in np.unique(l1[doubt > TIE * l1]):
        # A copy has the pull of its original, without the rounding of the others' penalties.
        alike = np.abs(l1 - strength) <= ROUNDING * strength
        used, unsure = alike & (w != 0), alike & (doubt > 0)
        face = _Face(M[:, used], residual[: len(M)], (np.copysign(l1, w) + ridge * w)[used])
        pulls, rounding = face.pulls(M[:, unsure])
        doubt[unsure] = np.clip(np.abs(pulls) + rounding - strength, 0, doubt[unsure])
    doubt, limit, ridge = doubt[doubt > 0], l1[doubt > 0], ridge[doubt > 0]
    excess = np.max(doubt / (limit + doubt), initial=0.0)
    shrunk = excess**2 * (residual @ residual) / 2 + excess * (l1 @ np.abs(w))
    # A rival gains nothing from the last digits of a column, which is as if each had a ridge.
    return float(min(shrunk, doubt**2 @ (0.5 / (ridge + (4 * EPS) ** 2))))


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
) -> Settled:
    """The least of ½‖y − Av‖² + tilt·v + the penalty, from w. The gap holds without a tilt.

    Each column is known to the rounding level of its `scale`, and its tilt to `noise` times that.
    """
    l1, l2 = strengths
    unit, ridged = np.sqrt(scale**2 + l2), np.flatnonzero(l2)
    M, y = np.vstack([A, np.diag(np.sqrt(l2))[ridged]]) / unit, np.append(y, 0.0 * ridged)
    w, l1, tilt, bounded = w * unit, l1 / unit, tilt / unit, (l1 > 0) | positive
    signs, active, fall, met = np.sign(w), (w != 0) | ~bounded, 0.0, set()
    residual = y - M @ w
    for _ in range(min(max_steps, 4 + int(MOST_WORK / (len(w) ** 3 + 1)))):
        face, step = _Face(M[:, active], residual, (l1 * signs + tilt)[active], noise), 0 * w
        for way, image in face.ways():
            step[active], curved = way, image.any() or not way.any()
            if len(closing := np.flatnonzero(bounded & (step * signs < 0))):
                break  # a straight way that nothing stops is rounding
        room = -w[closing] / step[closing]
        length = room.min(initial=1.0 if curved else math.inf)
        fall += length * ((1 - length / 2) * (image @ image) if curved else step @ step)
        w += length * step
        stopped = closing[room <= length * (1 + ROUNDING)]
        w[stopped], active[stopped] = 0.0, False
        # Fresh rounding at each step would pose a new problem at each step.
        residual, fresh = residual - length * image, y - M @ w
        if drifted := math.dist(fresh, residual) > ROUNDING * (math.hypot(*y) + np.abs(w).sum()):
            residual = fresh
        if drifted or len(stopped):
            continue
        pulls, rounding = face.pulls(M)
        pulls -= tilt
        excess = np.where(active, -np.inf, (pulls if positive else np.abs(pulls)) - l1)
        entering, pattern = excess > noise + rounding, np.where(active, signs, 0).tobytes()
        if not entering.any() or pattern in met:
            doubt = np.maximum(excess + rounding, 0)
            return Settled(w / unit, fall, _gap(M[: len(A)], residual, w, l1, l2 / unit**2, doubt))
        met.add(pattern)
        signs[entering], active[entering] = np.sign(pulls[entering]), True
    return Settled(w / unit, fall, math.inf)
