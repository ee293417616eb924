"""How far coefficients are from the solution, and the certificate that says so.

The few sums for each target are compiled, since NumPy would take a microsecond over each.
"""

import math
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.jit import kernel

TOLERANCE = 1e-11
# A term this small beside the whole fit is zero for every purpose, and has no digits to count.
NEGLIGIBLE = 1e-10


class Scales(NamedTuple):
    """What a factor says of each column, and the problem of each target.

    Attributes:
        size: The spread, with the penalty.
        reach: A change e of the fitted values moves coefficient j by at most reach[j]·‖e‖.
    """

    mean: Array
    spread: Array
    size: Array
    reach: Array
    y_mean: Array
    y_spread: Array
    root_weight: float


# Rows of an array of doubts, in the units of y, with a column for each target. SLOPE and LEVEL are
# the parts of the residual that the columns and the intercept could explain. CENTRED and STORED
# are ‖y‖ + the size of the terms wⱼxⱼ, for the centred data and for the data as stored.
SLOPE, LEVEL, RESIDUAL, CENTRED, STORED = range(5)


@kernel(no_cpython_wrapper=True)
def _length(v: Array, scale: Array) -> float:
    """‖v·scale‖, with neither overflow nor underflow."""
    largest, total = 1e-300, 0.0
    for j in range(len(v)):
        largest = max(largest, abs(v[j] * scale[j]))
    for j in range(len(v)):
        total += (v[j] * scale[j] / largest) ** 2
    return largest * math.sqrt(total)


@kernel()
def measure(s: Scales, coef: Array, z: Array, level: Array, rss: Array, out: Array) -> None:
    """The doubts, from the whitened gradient, the mean residual and the rest of rᵀr."""
    for t in range(len(coef)):
        squares = 0.0
        for j in range(z.shape[1]):
            squares += z[t, j] * z[t, j]
        out[SLOPE, t], out[LEVEL, t] = math.sqrt(squares), s.root_weight * abs(level[t])
        out[RESIDUAL, t] = math.sqrt(abs(rss[t]))
        out[CENTRED, t] = s.y_spread[t] + _length(coef[t], s.size)
        offsets = abs(s.y_mean[t]) + _length(coef[t], s.mean)
        out[STORED, t] = out[CENTRED, t] + s.root_weight * offsets


@kernel()
def backward_error(doubts: Array) -> float:
    """The relative change of the data that would make the coefficients exact, from above."""
    most = 0.0
    for t in range(doubts.shape[1]):
        for part, whole in (SLOPE, CENTRED), (LEVEL, STORED):
            if doubts[part, t] != 0:
                most = np.maximum(most, doubts[part, t] / doubts[whole, t])  # which keeps a NaN
    return most


@kernel()
def is_last_step(s: Scales, coef: Array, doubts: Array, contraction: float) -> bool:
    """Whether one more step leaves an error below the last bit of every coefficient."""
    for t in range(len(coef)):
        for j in range(coef.shape[1]):
            left = doubts[SLOPE, t] * contraction * s.reach[j] * s.spread[j]
            if not left <= EPS * max(
                abs(coef[t, j]) * s.spread[j], NEGLIGIBLE * doubts[CENTRED, t]
            ):
                return False
    return True


@kernel()
def relative_error(term: float, error: float, whole: float) -> float:
    """At most 1. A term that is zero has no digits of its own, so it is measured by the whole."""
    if abs(term) + error <= NEGLIGIBLE * whole:
        return 0.0
    found = error / (abs(term) if abs(term) > NEGLIGIBLE * whole else whole)
    return found if found < 1 else 1.0


@kernel()
def forward_error(
    s: Scales, theta: Array, doubts: Array, rounding: float, lever: float, blur: Array, slip: Array
) -> float:
    """The relative error of the worst term, to first order, from the data's rounding and doubts.

    Each row of `theta` has the coefficients and then the intercept, whose reach is `lever` times
    that of a mean. `blur` is how vague each column's ties are, and 0 if it has none. `slip` is how
    far rounding may move each target's coefficients along the ties.
    """
    tilt = math.hypot(_length(s.reach, s.spread), s.root_weight * _length(s.reach, s.mean))
    most, d, shared_reach, largest = 0.0, len(blur), 0.0, 0.0
    for j in range(d):
        if blur[j]:
            shared_reach, largest = math.hypot(shared_reach, s.reach[j]), max(largest, s.spread[j])
    for t in range(len(theta)):
        change = rounding * (doubts[STORED, t] + tilt * doubts[RESIDUAL, t]) + doubts[SLOPE, t]
        moved, whole = 0.0, doubts[CENTRED, t]
        for j in range(d):  # ties are vague in proportion to the largest column in them
            if blur[j] and s.spread[j]:
                moved = math.hypot(moved, theta[t, j] * blur[j] * (largest / s.spread[j]))
        drift = change * shared_reach + moved + slip[t]
        for j in range(d):
            error = drift if blur[j] else change * s.reach[j]
            most = max(most, relative_error(theta[t, j] * s.spread[j], error * s.spread[j], whole))
        term = s.root_weight * abs(theta[t, d])
        term *= term > 16 * EPS * doubts[STORED, t]  # within a few bits of the offsets, it is 0
        most = max(most, relative_error(term, change * lever + doubts[LEVEL, t], whole))
    return most


def certify(backward_error: float, condition: float, forward_error: float) -> Certificate:
    digits = max(0, math.floor(-math.log10(forward_error + 5 * EPS)))
    return Certificate(
        "backward error",
        backward_error,
        TOLERANCE,
        "The coefficients do not solve this least-squares problem. If columns are nearly "
        "dependent, drop some, or raise the ridge penalty.",
        {"condition number": condition, "estimated correct digits": digits},
    )
