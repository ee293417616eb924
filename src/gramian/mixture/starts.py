"""Where a Gaussian mixture starts, and how narrow it may get. Neither depends on the units."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.mixture.gaussians import Gaussians, Spherical
from gramian.mixture.lloyd import Partition
from gramian.mixture.sample import Sample
from gramian.mixture.seeding import Seeder
from gramian.mixture.tiles import tiles

METHODS = ("kmeans", "k-means++", "random", "random_from_data")
FLOOR = 1e-6  # of each column's variance
KMEANS_TRIES = 3
KMEANS_STEPS = 15
TIE = 1e-9


def default_floor(sample: Sample) -> Array:
    return FLOOR * sample.variances


def lowered_floor(mixture: Gaussians) -> Array | None:
    """A lower floor, if this one is over 1% of some component's real variance in a column.

    That happens when groups lie far apart, or one is far wider than another. A component that has
    collapsed onto one value has no real variance, and needs the floor.
    """
    floor = mixture.floor
    if isinstance(mixture, Spherical):
        floor = np.full_like(floor, floor.mean())
    real = mixture.variances - floor
    rounding = 1e3 * EPS * floor + (1e3 * EPS * np.abs(mixture.means).max(axis=0)) ** 2
    narrowest = np.where(real > rounding, real, np.inf).min(axis=0)
    # Any lower, and the widest component could not be factorised when columns are collinear.
    lowered = np.maximum(1e-4 * narrowest, 1e-10 * real.max(axis=0))
    too_high = (floor > 0.01 * narrowest) & (lowered < floor / 2)
    return np.where(too_high, lowered, floor) if too_high.any() else None


def _kmeans(sample: Sample, seeder: Seeder, n_components: int) -> Partition:
    """The best of a few short runs: one run too often splits a column of noise."""
    best = None
    for _ in range(KMEANS_TRIES):
        found = Partition(sample.X, sample.weights, sample.X[seeder.plus_plus(n_components)])
        deque(islice(found.steps(), KMEANS_STEPS), maxlen=0)
        found = Partition(sample.X, sample.weights, found.centres)
        if best is None or found.inertia < best.inertia * (1 - TIE):
            best = found
    assert best is not None
    return best


def _from_labels(anchor: Gaussians, sample: Sample, labels: Array) -> Gaussians:
    """The M-step for rows that each belong to one component."""
    n_components, d = anchor.means.shape

    def summarise(rows: slice) -> Array:
        summary = anchor.empty_summary()
        for piece, tile, spare in tiles(sample.X, rows, n_components + d + 1):
            n, shares = piece.stop - piece.start, spare[:n_components]
            shares[:] = 0
            shares[labels[piece], np.arange(n)] = sample.weights[piece]
            anchor.accumulate(tile, n, shares, spare[n_components:], summary)
        return summary

    return anchor.maximised(summarise_rows(summarise, len(sample.X), anchor.row_cost))


def starting_mixtures(
    family: type[Gaussians],
    sample: Sample,
    n_components: int,
    floor: Array,
    method: str,
    rng: np.random.RandomState,
    means: Array | None = None,
) -> Iterator[Gaussians]:
    """Endless starts, each fitted to a partition of the rows: by `method`, or around `means`."""
    if n_components == 1:
        anchor = family.around(sample.moments[0][None], sample.variances, floor)
        while True:
            yield _from_labels(anchor, sample, np.zeros(len(sample.X), np.intp))
    # A spherical model measures all columns in the same units, so its start does too.
    spread = np.sqrt(sample.variances) if family is not Spherical else np.ones(len(floor))
    centre = sample.moments[0]
    scaled = sample.rescaled(centre, spread)
    seeder = Seeder(scaled, rng)
    while True:
        if means is not None:
            partition = Partition(scaled.X, scaled.weights, (means - centre) / spread)
        elif method == "kmeans":
            partition = _kmeans(scaled, seeder, n_components)
        else:
            draw = seeder.plus_plus if method == "k-means++" else seeder.at_random
            partition = Partition(scaled.X, scaled.weights, scaled.X[draw(n_components)])
        anchor = family.around(centre + partition.centres * spread, sample.variances, floor)
        yield _from_labels(anchor, sample, partition.labels)
