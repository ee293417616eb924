"""How far an iteration has still to go. A small step alone says little: it may be a slow one."""

MEASURE = "estimated distance to the fixed point"
ROUNDING = 1e-9  # relative distances below this are not told from zero
TIE = 1e-9  # inertias this close count as equal, so that rounding does not pick the winner
SLOWEST = 1e-4  # steps that do not shrink are taken to shrink by this fraction


def remaining_distance(step: float, next_step: float) -> float:
    """step / (1 − rate): the sum of all steps, if they go on shrinking as these two do."""
    return step / max(1 - next_step / step, SLOWEST) if step else next_step
