"""Where a Gaussian mixture starts, whatever the units of the columns."""

from collections import deque
from collections.abc import Iterator
from itertools import islice, repeat

import numpy as np

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.mixture.covariances import Diagonal, Spherical
from gramian.mixture.floor import starting_floor
from gramian.mixture.gaussian_kernels import add_moments
from gramian.mixture.gaussians import Gaussians
from gramian.mixture.lloyd import Partition, least_inertia
from gramian.mixture.sample import Sample
from gramian.mixture.seeding import Seeder
from gramian.mixture.tiles import tiles

METHODS = ("kmeans", "k-means++", "random", "random_from_data")
KMEANS_TRIES = 3
KMEANS_STEPS = 15


def _kmeans(sample: Sample, centres: Array) -> Partition:
    found = Partition(sample.X, sample.weights, centres)
    deque(islice(found.steps(), KMEANS_STEPS), maxlen=0)
    return Partition(sample.X, sample.weights, found.centres, fixed=True)


def _partitions(
    sample: Sample, n_components: int, method: str, rng: np.random.RandomState
) -> Iterator[Partition]:
    seeder = Seeder(sample, rng)
    draw = seeder.at_random if method.startswith("random") else seeder.plus_plus
    while True:
        if method == "kmeans":  # a single run too often splits a column of noise
            yield least_inertia(_kmeans(sample, draw(n_components)) for _ in range(KMEANS_TRIES))
        else:
            yield Partition(sample.X, sample.weights, draw(n_components), fixed=True)


def _summarise_labelled(anchor: Gaussians, sample: Sample, labels: Array) -> Array:
    """The E-step's summary for rows that each belong to one component."""
    n_components, d = anchor.means.shape

    def summarise(rows: slice) -> Array:
        summary = anchor.empty_summary()
        for piece, tile, spare in tiles(sample.X, rows, n_components + d + 1):
            n, shares = piece.stop - piece.start, spare[:n_components]
            shares[:] = 0
            shares[labels[piece], np.arange(n)] = sample.weights[piece]
            add_moments(tile, n, shares, anchor.means, spare[n_components:], summary)
        return summary

    return summarise_rows(summarise, len(sample.X), anchor.row_cost)


def _column_variances(anchor: Diagonal, sample: Sample, labels: Array) -> Array:
    """Each column's variance within the groups, or zero where that is only rounding."""
    summary = _summarise_labelled(anchor, sample, labels)
    mass, first, second = summary[summary[:, 0, 0] > 0].transpose(1, 0, 2)
    scatter = second - first**2 / mass[:, :1]
    return np.where(scatter > 1e-8 * second, scatter, 0).sum(axis=0) / sample.total


def starting_mixtures(
    family: type[Gaussians],
    sample: Sample,
    n_components: int,
    floor: Array | None,
    method: str,
    rng: np.random.RandomState,
    means: Array | None = None,
) -> Iterator[Gaussians]:
    """Endless starts, each fitted to a partition of the rows: by `method`, or around `means`.

    With no `floor`, one is chosen from the first partition, and serves for all.
    """
    centre, variances = sample.moments[0], sample.variances
    # A spherical model measures all columns in the same units, so its start does too.
    spread = np.ones_like(centre) if family is Spherical else np.sqrt(variances)
    scaled = sample.rescaled(centre, spread)
    if means is None and n_components > 1:
        partitions = _partitions(scaled, n_components, method, rng)
    else:
        centres = np.zeros((1, len(centre))) if means is None else (means - centre) / spread
        partitions = repeat(Partition(scaled.X, scaled.weights, centres, fixed=True))
    for partition in partitions:
        anchors = centre + partition.centres * spread
        if floor is None:
            bare = Diagonal.around(anchors, variances, np.zeros_like(centre))
            floor = starting_floor(sample, _column_variances(bare, sample, partition.labels))
        anchor = family.around(anchors, variances, floor)
        yield anchor.maximised(_summarise_labelled(anchor, sample, partition.labels))
