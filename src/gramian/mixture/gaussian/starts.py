"""Where a Gaussian mixture starts, whatever the units of the columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.parts import Part
from gramian.mixture.gaussian.covariances import Diagonal, Spherical
from gramian.mixture.gaussian.floor import starting_floor
from gramian.mixture.gaussian.gaussians import Gaussians, Restraint
from gramian.mixture.groups import groupings, label_shares
from gramian.mixture.sample import Sample


def fitted_to_shares(
    family: type[Gaussians],
    sample: Sample,
    X: Array,
    shares: Array,
    anchors: Array,
    restraint: Restraint,
    choose_floor: bool,
) -> Gaussians:
    """The M-step for complete rows that component k, near `anchors[k]`, holds by `shares[k]`."""
    if choose_floor:
        bare = Diagonal.around(anchors, sample.variances, restraint).summarise_shares(X, shares)
        bare = bare[bare[:, 0, 0] > 0, : 1 + sample.n_columns]
        mass, first, second = bare[:, :1, 0], bare[:, 1:, 0], bare[:, 1:, 1]
        scatter = second - first**2 / mass
        within = np.where(scatter > 1e-8 * second, scatter, 0).sum(axis=0) / mass.sum()
        restraint = replace(restraint, floor=starting_floor(sample, within))
    anchor = family.around(anchors, sample.variances, restraint)
    return anchor.maximised(anchor.summarise_shares(X, shares))


def starting_mixtures(
    family: type[Gaussians],
    sample: Sample,
    rows: Part,
    n_components: int,
    restraint: Restraint,
    choose_floor: bool,
    method: str,
    rng: np.random.RandomState,
    means: Array | None = None,
) -> Iterator[Gaussians]:
    """Endless starts, each fitted to a split of the pilot `rows`: by `method`, or around `means`.

    A floor is chosen from the first split, and serves for all.
    """
    centre, variances = sample.means, sample.variances
    # A flag splits so cleanly that k-means would prefer it to real groups, so it counts for less.
    spread = np.sqrt(variances + (0 if restraint.steps is None else restraint.steps**2))
    if family is Spherical:  # which measures all columns in the same units
        spread = np.ones_like(centre)
    scaled = Part(frozen((rows.X - centre) / spread), None, rows.weights)
    given = None if means is None else (means - centre) / spread
    for groups in groupings(scaled, n_components, method, rng, given):
        anchors, X = centre + groups.centres * spread, rows.X
        shares = label_shares(groups.labels, rows.weights, n_components)
        if sample.has_gaps:
            X = np.where(np.isnan(X), anchors[groups.labels], X)
        start = fitted_to_shares(family, sample, X, shares, anchors, restraint, choose_floor)
        restraint, choose_floor = start.restraint, False
        if sample.has_gaps:  # the filled cells have shown no spread
            missing = shares @ np.isnan(rows.X) / (start.weights * shares.sum())[:, None]
            doubt = family.pooled(family.diagonal(missing * variances), start.weights)
            start = replace(start, covariances=start.covariances + doubt)
        yield start
