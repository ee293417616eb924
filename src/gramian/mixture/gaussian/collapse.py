"""Components that collapse: onto the grid of a rounded column, or onto a few rows.

The likelihood of such a component says more about the floor than about the data. So a grid sets a
least width while the groups are sought, a collapsed component is moved elsewhere, and what remains
earns no credit.
"""

import math
from dataclasses import replace

import numpy as np

from gramian.core.arrays import Array
from gramian.core.parts import Part
from gramian.mixture.gaussian.covariances import Full
from gramian.mixture.gaussian.gaussians import Gaussians
from gramian.mixture.pilot import skew_direction

TIED = 5  # rows for each distinct value, from which on a column counts as discrete
SAME_ROWS = 0.02  # a component that moves less, in weight and in deviations, has kept its rows


def _grid_step(column: Array, weights: Array) -> float:
    present = ~np.isnan(column)
    values, where = np.unique(column[present], return_inverse=True)
    gaps, shares = np.diff(values), np.bincount(where, weights[present])
    order = gaps.argsort()
    running = np.minimum(shares[1:], shares[:-1])[order].cumsum()
    step = gaps[order[running.searchsorted(running[-1] * (0.5 - 1e-9))]]
    even = np.count_nonzero(np.abs(gaps - step) < 1e-3 * step) >= max(2, len(gaps) / 2)
    return float(step) if even or TIED * len(values) <= len(column) else 0.0


def _n_distinct(values: Array) -> Array:
    """The number of different values in each line."""
    ordered = np.sort(values)  # NaN comes last, and is greater than nothing
    return 1 + (ordered[..., 1:] > ordered[..., :-1]).sum(axis=-1)


def grid_steps(rows: Part, variances: Array) -> Array | None:
    """The typical gap between the values of each column that is evenly spaced or has many ties.

    Other columns have 0, and None means that all have. Beside other columns, ties that come only
    from repeats of whole rows show no grid.
    """
    assert rows.weights is not None
    counts, steps = _n_distinct(np.ascontiguousarray(rows.X.T)), np.zeros(rows.n_columns)
    if np.count_nonzero(counts > 1) > 1:
        if counts.min() == len(rows.X):
            return None
        direction = skew_direction(rows.n_columns) / np.sqrt(variances)
        counts[counts >= _n_distinct((np.nan_to_num(rows.X) * direction).sum(axis=1))] = 0
    for j in np.flatnonzero(counts > 1):
        steps[j] = _grid_step(rows.X[:, j], rows.weights)
    return steps if steps.any() else None


def collapsed(mixture: Gaussians) -> Array:
    """Which components have only the floor's width in a direction in which the table varies."""
    reliance = 2 * mixture.penalties()  # about the number of such directions
    if reliance.max() < 0.5:
        return np.zeros(len(reliance), bool)
    return reliance > 2 * mixture.merged().penalties() + 0.5


def slid(start: Gaussians, mixture: Gaussians) -> Array:
    """Which components have collapsed since `start` by shedding or gaining rows.

    One that has kept its rows is a group that really has a single value.
    """
    growth = np.abs(np.log(mixture.weights / start.weights))
    travel = np.linalg.norm(start.whiten(mixture.means - start.means), axis=1)
    found = collapsed(mixture) & (np.maximum(growth, travel) > SAME_ROWS)
    return found if len(mixture.covariances) > 1 else np.full_like(found, found.any())


def fair(mixture: Gaussians, n_rows: float) -> Gaussians:
    """The mixture whose likelihood counts when models are compared."""
    steps = mixture.restraint.steps
    wide = mixture if steps is None else mixture.widened(steps / 2)
    return replace(wide, tilt=-_discounts(wide, n_rows))


def _discounts(mixture: Gaussians, n_rows: float) -> Array:
    """What to take off each component's log-density.

    A component that has collapsed, or has too few rows to show its shape, may peak no higher than
    an ordinary one. And on a grid, no component may hand out more probability than it has.
    """
    count, d = mixture.means.shape
    heights = np.broadcast_to(mixture.log_heights, count)
    suspect, excess = collapsed(mixture), np.zeros(count)
    if len(mixture.covariances) > 1:
        suspect |= mixture.weights * n_rows < (2 * d + 3 if isinstance(mixture, Full) else 5)
    if suspect.all():
        excess = np.maximum(heights - mixture.merged().log_heights, 0)
    elif suspect.any():
        ordinary = np.average(heights[~suspect], weights=mixture.weights[~suspect])
        excess = np.maximum(heights - ordinary, 0) * suspect
    if (steps := mixture.restraint.steps) is not None:
        # A Gaussian of deviation σ sums over a unit grid to at most Σₙ exp(−2π²σ²n²).
        widths = 1 / (mixture.factor_diagonals[:, steps > 0] * steps[steps > 0])
        lattice = 1 + 2 * np.exp(-2 * math.pi**2 * widths**2)
        sums = np.where(widths < 0.7, np.maximum(lattice, 0.39 / widths), 1)
        excess = excess + np.log(sums).sum(axis=1)
    return excess


def reseeded(mixture: Gaussians, variances: Array) -> Gaussians | None:
    """The mixture with each collapsed component put in half of the heaviest sound one, if any."""
    lost = collapsed(mixture)
    if lost.all() or not lost.any():
        return None
    weights, means, covariances = (
        array.copy() for array in (mixture.weights, mixture.means, mixture.covariances)
    )
    for k in np.flatnonzero(lost):
        donor = np.where(lost, 0, weights).argmax()
        own = replace(mixture, covariances=covariances).variances[donor]
        j = (own / variances).argmax()
        means[k], covariances[k], lost[k] = means[donor], covariances[donor], False
        means[[k, donor], j] += np.array([-0.5, 0.5]) * math.sqrt(own[j])
        weights[k] = weights[donor] = (weights[k] + weights[donor]) / 2
    return replace(mixture, weights=weights, means=means, covariances=covariances)
