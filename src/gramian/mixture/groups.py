"""A rough split of some rows into groups, from which a mixture of any family starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.parts import Part
from gramian.mixture.kmeans.lloyd import least_inertia, rough_partition
from gramian.mixture.kmeans.partition import Partition
from gramian.mixture.kmeans.seeding import Seeder

METHODS = ("kmeans", "k-means++", "random", "random_from_data")
KMEANS_TRIES = 3  # a single run too often splits a column of noise
KMEANS_STEPS = 15
GAPPED_STEPS = 5


@dataclass(frozen=True, eq=False)
class Groups:
    centres: Array
    labels: Array


def label_shares(labels: Array, weights: Array | None, n_groups: int) -> Array:
    """A line for each group, holding the weights of its rows and zero for the others."""
    shares = np.zeros((n_groups, len(labels)))
    shares[labels, np.arange(len(labels))] = 1.0 if weights is None else weights
    return shares


def _drawn(rows: Part, n_groups: int, method: str, rng: np.random.RandomState) -> Iterator[Groups]:
    seeder = Seeder(rows, rng)
    draw = seeder.at_random if method.startswith("random") else seeder.plus_plus
    while True:
        if method == "kmeans":
            tries = range(KMEANS_TRIES)
            found = least_inertia(
                rough_partition(rows, draw(n_groups), KMEANS_STEPS) for _ in tries
            )
        else:
            found = Partition(rows, draw(n_groups), fixed=True)
        yield Groups(found.centres, found.labels)


def _by_seen_cells(rows: Part, centres: Array, n_steps: int) -> Groups:
    """Lloyd's steps that measure and average only the cells that are present."""
    seen, bare = 1.0 - np.isnan(rows.X), np.nan_to_num(rows.X)
    for step in range(n_steps + 1):
        labels = (seen @ (centres**2).T - 2 * bare @ centres.T).argmin(axis=1)
        if step < n_steps:
            shares = label_shares(labels, rows.weights, len(centres))
            mass = shares @ seen
            centres = np.divide(shares @ bare, mass, out=centres.copy(), where=mass > 0)
    return Groups(centres, labels)


def _drawn_with_gaps(
    rows: Part, n_groups: int, method: str, rng: np.random.RandomState
) -> Iterator[Groups]:
    """Cells filled with zeros make false groups, so split again once they are filled better."""
    while True:
        fills: Array | float = 0.0
        for _ in range(2):
            filled = Part(frozen(np.where(np.isnan(rows.X), fills, rows.X)), None, rows.weights)
            rough = next(_drawn(filled, n_groups, method, rng))
            found = _by_seen_cells(rows, rough.centres, GAPPED_STEPS)
            fills = found.centres[found.labels]
        yield found


def groupings(
    rows: Part,
    n_groups: int,
    method: str,
    rng: np.random.RandomState,
    centres: Array | None = None,
) -> Iterator[Groups]:
    """Endless splits of centred rows: by `method`, or else around the given `centres`."""
    gaps = np.isnan(rows.X.sum())
    if centres is None and n_groups > 1:
        return (_drawn_with_gaps if gaps else _drawn)(rows, n_groups, method, rng)
    centres = np.zeros((1, rows.n_columns)) if centres is None else centres
    if gaps:
        return repeat(_by_seen_cells(rows, centres, 0))
    return repeat(Groups(centres, Partition(rows, centres, fixed=True).labels))
