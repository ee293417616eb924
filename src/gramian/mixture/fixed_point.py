"""How far an iteration has still to go. A small step alone says little: it may be a slow one."""

import math

from gramian.core.certificate import Certificate

MEASURE = "estimated distance to the fixed point"
MINI_BATCH_ADVICE = (
    "The model has moved towards each batch in turn, which does not show that it is near a fixed "
    "point of all the rows. Call verify on them to measure that, or fit to reach it."
)
ROUNDING = 1e-9  # relative distances below this are not told from zero
TIE = 1e-9  # inertias this close count as equal, so that rounding does not pick the winner
SLOWEST = 1e-4  # steps that do not shrink are taken to shrink by this fraction


def remaining_distance(step: float, next_step: float) -> float:
    """step / (1 − rate): the sum of all steps, if they go on shrinking as these two do."""
    return step / max(1 - next_step / step, SLOWEST) if step else next_step


class Unmeasured(Certificate):
    """A certificate that neither vouches for a model nor finds fault with it."""

    def __str__(self) -> str:
        return f"not shown: no {self.measure} has been computed. {self.advice}"


def unproven(advice: str) -> Certificate:
    """The certificate of parameters that no whole fit stands behind."""
    return Unmeasured(MEASURE, math.nan, 0.0, advice)


def batch_fraction(batch: float, seen: float) -> float:
    """How far to move towards a mini-batch, given its weight and that of all rows so far.

    A plain average would never forget the first batches, which met the worst parameters.
    """
    return float((batch / seen) ** 0.7)
