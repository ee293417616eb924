"""Lloyd's iteration for k-means, run until the centres are near a fixed point."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import TypeVar

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.parts import Part
from gramian.mixture.fixed_point import MEASURE, ROUNDING, TIE, remaining_distance
from gramian.mixture.kmeans.partition import Partition, farthest_apart
from gramian.mixture.sample import Sample

SPAN = 3  # single steps are too erratic to give a rate, so spans of several are compared


@dataclass(frozen=True, eq=False)
class Clustering:
    centres: Array
    partition: Partition
    inertia: float
    n_iter: int
    certificate: Certificate


Found = TypeVar("Found", Clustering, Partition)


def least_inertia(candidates: Iterable[Found]) -> Found:
    return reduce(
        lambda best, new: new if new.inertia < best.inertia * (1 - TIE) else best, candidates
    )


def _distance_ahead(path: deque[Array]) -> float:
    """From the first centres of `path` to the fixed point; a short path has ended on it."""
    if len(path) <= 2 * SPAN:
        return farthest_apart(path[0], path[-1])
    first, second = farthest_apart(path[0], path[SPAN]), farthest_apart(path[SPAN], path[-1])
    return remaining_distance(first, second)


def _certificate(distance: float, inertia: float, total: float, tol: float) -> Certificate:
    radius = math.sqrt(inertia / total)
    value = distance / radius if radius else math.inf if distance else 0.0
    return Certificate(MEASURE, value, max(math.sqrt(tol), ROUNDING), "Raise max_iter, or tol.")


def certify_centres(sample: Sample, centres: Array, tol: float) -> Certificate:
    """How far any centre has still to go, in units of the clusters' root-mean-square radius."""
    return lloyd(sample, centres, tol, max_iter=0).certificate


def lloyd(sample: Sample, centres: Array, tol: float, max_iter: int) -> Clustering:
    """Iterate until no centre is estimated to be over √tol cluster radii from the fixed point.

    The estimate for a step comes from the steps after it, so anyone can repeat it from the centres.
    """
    partition = Partition(sample.parts, centres)
    inertia, path, steps = partition.inertia, deque([partition.centres]), partition.steps()
    n_iter = 0
    while True:
        path.extend(islice(steps, 2 * SPAN + 1 - len(path)))
        while len(path) <= 2 * SPAN and len(path) > 1 and n_iter < max_iter:
            path.popleft()  # the fixed point itself is in reach
            n_iter += 1
        distance, last = _distance_ahead(path), n_iter == max_iter or len(path) == 1
        # The inertia only falls, so an old one lets through every step worth measuring afresh.
        if last or distance**2 * sample.total <= tol * inertia:
            fresh = Partition(sample.parts, path[0])
            inertia = fresh.inertia
            distance = max(distance, farthest_apart(fresh.centres, fresh.means()))
            certificate = _certificate(distance, inertia, sample.total, tol)
            if certificate.ok or n_iter == max_iter:
                return Clustering(np.array(path[0]), fresh, inertia, n_iter, certificate)
            if last:  # the running totals had gathered rounding
                steps = fresh.steps()
                path.append(next(steps, path[0]))
        path.popleft()
        n_iter += 1
        progress.report(f"k-means step {n_iter}")


def rough_partition(rows: Part, centres: Array, n_steps: int) -> Partition:
    """Where a few of Lloyd's steps lead."""
    found = Partition(rows, centres)
    deque(islice(found.steps(), n_steps), maxlen=0)
    return Partition(rows, found.centres, fixed=True)
