"""The marginals and conditionals of a Gaussian mixture, which are Gaussian mixtures again."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.mixture.attributes import TRACE
from gramian.mixture.expectation import responsibilities
from gramian.mixture.gaussian.covariances import Full
from gramian.mixture.gaussian.gaussians import Gaussians, Restraint


def column_indices(columns: Any, d: int, names: Sequence[str]) -> Array:
    """The positions of one or more distinct columns, given by name or position."""
    positions, found = {name: j for j, name in enumerate(names)}, []
    for column in [columns] if isinstance(columns, str | Integral) else columns:
        if isinstance(column, str) and column in positions:
            found.append(positions[column])
        elif (
            isinstance(column, Integral) and not isinstance(column, bool) and -d <= int(column) < d
        ):
            found.append(int(column) % d)
        else:
            raise ValueError(f"The model has no column {column!r}.")
    if not found or len(set(found)) < len(found):
        raise ValueError("Give at least one column, and none twice.")
    return np.array(found)


def marginal(mixture: Gaussians, kept: Array) -> Gaussians:
    covariances, steps = mixture.covariances.take(kept, axis=1), mixture.restraint.steps
    least = mixture.least_deviations[:, kept]
    return type(mixture)(
        mixture.weights,
        mixture.means.take(kept, axis=1),
        covariances.take(kept, axis=2) if isinstance(mixture, Full) else covariances,
        Restraint(mixture.floor[kept], None if steps is None else steps[kept], least),
    )


def conditional(mixture: Gaussians, known: Array, values: Array, rest: Array) -> Gaussians:
    """The mixture of the `rest`. With the known columns first, it is read off the factor of Σ."""
    given, found = marginal(mixture, known), marginal(mixture, rest)
    found = replace(found, weights=np.maximum(responsibilities(given, values[None])[0], TRACE))
    if not isinstance(mixture, Full):
        return found
    roots = np.linalg.cholesky(marginal(mixture, np.concatenate([known, rest])).covariances)
    across, own = np.split(roots[:, len(known) :], [len(known)], axis=2)
    shifts = across @ given.whiten(values - given.means)[:, :, None]
    return replace(found, means=found.means + shifts[:, :, 0], covariances=own @ own.mT)
