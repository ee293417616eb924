"""The k-means estimator."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.parts import Part, Parts
from gramian.estimator import (
    Estimator,
    certified_fit,
    check_choice,
    check_features,
    check_number,
    check_rows,
    check_weights,
)
from gramian.mixture.attributes import check_shaped
from gramian.mixture.fixed_point import MINI_BATCH_ADVICE, batch_fraction, unproven
from gramian.mixture.kmeans.distances import distances_to
from gramian.mixture.kmeans.lloyd import (
    Clustering,
    certify_centres,
    least_inertia,
    lloyd,
    rough_partition,
)
from gramian.mixture.kmeans.partition import Partition
from gramian.mixture.kmeans.seeding import Seeder
from gramian.mixture.kmeans.sparse import SparseRows
from gramian.mixture.pilot import pilot
from gramian.mixture.sample import Sample, check_each

PILOT_SAVING = 3  # for each time the table has so many times its pilot's rows, one rough run
PILOT_TRIES = 3
PILOT_STEPS = 30
STEP_OVERHEAD = 200_000  # a step on no rows takes as long as so many differences


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means: centres that locally minimise the sum of squared distances to the nearest one.

    Parameters:
        n_clusters: The number of centres.
        init: "k-means++", "random", an array of centres, or `init(X, n_clusters, random_state)`.
        n_init: The number of starts, of which the lowest inertia is kept. "auto" is 10 for
            "random" or a function, and otherwise 1.
        max_iter: The most steps from each start.
        tol: The fit ends when every centre's estimated squared distance from the fixed point is at
            most `tol` times the rows' mean squared distance from their centres.
        verbose: Print a line for each start.
        random_state: Seeds the starts.
        copy_x: Has no effect, since X is never changed.
        algorithm: "lloyd" or "elkan". Both take Lloyd's steps, and skip rows that cannot move.

    Attributes:
        cluster_centers_: One centre in each row.
        cluster_weights_: The weight of the rows that each centre has owned.
        labels_: The nearest centre of each training row.
        inertia_: The weighted sum of squared distances to those centres.
        n_iter_: The steps taken from the best start.
        certificate_: The estimated distance to the fixed point, in cluster radii.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 3000,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """On Dask collections and `Batches` this sets no `labels_`: use `predict`."""
        return self._fit_parts(self._parts(X, sample_weight, fitting=True))

    def _features(self, X: Any, *, finite: bool = False) -> Any:
        return check_features(self, X, fitting=False, finite=finite, accept_sparse="csr")

    def _parts(self, X: Any, sample_weight: Any, *, fitting: bool) -> Parts:
        kind = issparse(X) and "csr"  # but not in batches
        return check_rows(
            self, X, None, sample_weight, fitting=fitting, finite=False, accept_sparse=kind
        )

    def _fit_parts(self, parts: Parts) -> Self:
        n_clusters = check_number("n_clusters", self.n_clusters, at_least=1, integer=True)
        max_iter = check_number("max_iter", self.max_iter, at_least=1, integer=True)
        tol = check_number("tol", self.tol, at_least=0)
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        sample = _complete_sample(parts)
        sample.require_rows("n_clusters", n_clusters)

        found = (lloyd(sample, start, tol, max_iter) for start in self._starts(sample, n_clusters))
        best = least_inertia(map(_printed, found) if self.verbose else found)

        n_distinct = np.count_nonzero(best.partition.masses)
        if n_distinct < n_clusters and best.certificate.ok:
            message = f"X has only {n_distinct} distinct rows, fewer than n_clusters={n_clusters}."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self.cluster_centers_, self.cluster_weights_ = best.centres, best.partition.masses.copy()
        if isinstance(parts, Part):
            self.labels_ = best.partition.labels
        else:
            self.__dict__.pop("labels_", None)
        self.inertia_, self.n_iter_ = best.inertia, max(best.n_iter, 1)
        self.certificate_ = best.certificate
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the first batch; then move each centre towards the mean of its rows in each batch.

        After that `labels_` and `inertia_` describe the latest batch, and the certificate claims
        nothing: call `verify` on all the rows.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        X = self._features(X)
        batch = Part(X, None, check_weights(sample_weight, X.shape[0], batch=True))
        found = Partition(batch, self._centres())
        seen, centres = self.cluster_weights_ + found.masses, found.centres.copy()
        pulls = found.means() - centres
        for k in np.flatnonzero(found.masses):
            centres[k] += batch_fraction(found.masses[k], seen[k]) * pulls[k]
        found = Partition(batch, centres, fixed=True)
        self.cluster_centers_, self.cluster_weights_ = centres, seen
        self.labels_, self.inertia_, self.n_iter_ = found.labels, found.inertia, self.n_iter_ + 1
        self.certificate_ = unproven(MINI_BATCH_ADVICE)
        return self

    def _starts(self, sample: Sample, n_clusters: int) -> Iterator[Array]:
        rng, shape = check_random_state(self.random_state), (n_clusters, sample.n_columns)
        named = isinstance(self.init, str)
        plus_plus = named and check_choice("init", self.init, ("k-means++", "random")) != "random"
        n_init = self.n_init if self.n_init != "auto" else 1 if plus_plus else 10
        starts = range(check_number("n_init", n_init, at_least=1, integer=True))
        if named:
            seeder = Seeder(rows := pilot(sample, n_clusters), rng)
            draw = partial(seeder.plus_plus if plus_plus else seeder.at_random, n_clusters)
            # Too few rows for each coordinate of the centres would teach them only noise.
            size = n_clusters * sample.n_columns
            cost = PILOT_SAVING * max(rows.X.shape[0] + STEP_OVERHEAD // size, 20 * size)
            tries = min(sample.n_rows // cost, PILOT_TRIES)
            for _ in starts:
                rough = (rough_partition(rows, draw(), PILOT_STEPS) for _ in range(tries))
                yield least_inertia(rough).centres if tries else draw()
        elif callable(self.init):
            rows = sample.parts if isinstance(sample.parts, Part) else pilot(sample, n_clusters)
            for _ in starts:
                yield check_shaped("init", self.init(rows.X, n_clusters, random_state=rng), shape)
        else:
            yield check_shaped("init", self.init, shape)

    def _centres(self) -> Array:
        shape = (max(len(self.cluster_centers_), 1), self.n_features_in_)
        return check_shaped("cluster_centers_", self.cluster_centers_, shape)

    def _partition(self, X: Array, weights: Array | None = None) -> Partition:
        return Partition(Part(X, None, weights), self._centres(), fixed=True)

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; of equally near ones, the first."""
        return self._partition(self._features(X)).labels

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        X, centres = self._features(X, finite=True), self._centres()
        if issparse(X):
            return np.sqrt(SparseRows(X).squares(centres).T).astype(X.dtype, "C")
        return distances_to(X, centres)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        X = self._features(X)
        return -self._partition(X, check_weights(sample_weight, X.shape[0])).inertia

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Take a few steps from `cluster_centers_`, and estimate how far all the rest would go."""
        parts = self._parts(X, sample_weight, fitting=False)
        tol = check_number("tol", self.tol, at_least=0)
        return certify_centres(_complete_sample(parts), self._centres(), tol)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags


def _printed(found: Clustering) -> Clustering:
    print(f"{found.n_iter} steps, {found.certificate}")
    return found


def _complete_sample(parts: Parts) -> Sample:
    sample = Sample(parts)
    if sample.has_gaps:
        check_each(parts, require_finite)
    sample.require_squares()
    return sample
