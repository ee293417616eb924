"""The default floor under a Gaussian mixture's variances.

It is a millionth of each column's variance. Even that would widen a component when groups lie far
apart, one is far narrower than another, or columns nearly determine one another; then the floor is
lowered. A direction with no variance at all needs the floor, and does not lower it.
"""

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.mixture.gaussian.covariances import Full, Spherical
from gramian.mixture.gaussian.gaussians import Gaussians
from gramian.mixture.sample import Sample

OF_COLUMN = 1e-6
TOO_HIGH = 1e-2  # of a component's own variance
LOWERED = 1e-4  # of the same
RESOLVED = 1e-11  # a covariance matrix blurs any variance below this fraction of its diagonal
BLURRED = 2e-4  # deviations by which rounding may move a step before the floor is raised


def _lowered(floor: Array, own: Array, means: Array, least: Array | float = 0.0) -> Array:
    """The floor for components whose variances without it are the lines of `own`."""
    finest = (64 * EPS * means) ** 2  # a narrower component would not hold its own rounded mean
    own = np.where(own > finest, own, np.inf)
    narrowest = own.min(axis=0)
    lowered = np.maximum(np.maximum(LOWERED * own, finest).min(axis=0), least)
    return np.where((floor > TOO_HIGH * narrowest) & (lowered < floor / 2), lowered, floor)


def starting_floor(sample: Sample, within: Array) -> Array:
    """The floor for a start whose groups have the column variances `within`."""
    return _lowered(OF_COLUMN * sample.variances, within[None], sample.means)


def inherited_floor(sample: Sample, start: Gaussians) -> Array:
    """The floor for a start that is given whole. One from an earlier fit is not raised."""
    floor = starting_floor(sample, start.variances.max(axis=0))
    return np.where(start.floor > 0, np.minimum(start.floor, floor), floor)


def _conditional_variances(mixture: Full) -> Array:
    """Each column's variance given the others, leaving out the floor and null directions."""
    deviations = np.sqrt(mixture.variances)
    bare = mixture.covariances - np.diag(mixture.floor)
    values, vectors = np.linalg.eigh(bare / deviations[:, None] / deviations[:, :, None])
    precisions = (vectors**2 / np.where(values > RESOLVED, values, np.inf)[:, None]).sum(axis=2)
    return mixture.variances / np.maximum(precisions, EPS)


def leans_on_floor(mixture: Gaussians) -> Array:
    """Which covariances the floor widens. It is all the width of a null direction."""
    return 2 * mixture.penalties()[: len(mixture.covariances)] >= TOO_HIGH


def better_floor(mixture: Gaussians, gaps: bool) -> Array | None:
    """Another floor, if the mixture's own widens a component or is lost in its rounding."""
    floor, leaning = mixture.floor, leans_on_floor(mixture)
    if not leaning.any():
        return None
    if isinstance(mixture, Full):
        variances = mixture.variances[leaning].max(axis=0)
        least = RESOLVED * max(1, len(floor) / 10) * variances
        if gaps:  # whose fills are rounded at the size of the means
            blur = (EPS * np.abs(mixture.means).max(axis=0) / BLURRED) ** 2 * len(floor)
            least = np.maximum(least, np.minimum(blur, OF_COLUMN * variances))
        worst = (mixture.variances * mixture.precision_diagonals).max()  # however light
        if max(mixture.rounding(gaps), EPS * worst) > BLURRED and (floor < least / 2).any():
            return np.maximum(floor, least)
        lowered = _lowered(floor, _conditional_variances(mixture), mixture.means, least)
    else:
        floor = np.full_like(floor, floor.mean()) if isinstance(mixture, Spherical) else floor
        own = mixture.variances - floor
        lowered = _lowered(floor, np.where(own > RESOLVED * floor, own, 0), mixture.means)
    return lowered if (lowered < floor).any() else None
