"""The certificate of a least-squares fit, and the arithmetic that all routes use to reach it."""

import math

from scipy.linalg import blas

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.jit import kernel

TOLERANCE = 1e-11
# A term this small beside the whole fit is zero for every purpose, and has no digits to count.
NEGLIGIBLE = 1e-10


def length(v: Array) -> float:
    """A Euclidean norm that neither overflows nor underflows."""
    return blas.dnrm2(v) if len(v) else 0.0


def share(part: float, whole: float) -> float:
    """part / whole, where 0 / 0 is 0."""
    return part / whole if whole else part and math.inf


def worst(errors: list[float]) -> float:
    """The largest, or NaN if any is."""
    return math.nan if any(map(math.isnan, errors)) else max(errors)


@kernel()
def relative_error(term: float, error: float, whole: float) -> float:
    """At most 1. A term that is zero has no digits of its own, so it is measured by the whole."""
    if abs(term) + error <= NEGLIGIBLE * whole:
        return 0.0
    found = error / (abs(term) if abs(term) > NEGLIGIBLE * whole else whole)
    return found if found < 1 else 1.0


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
