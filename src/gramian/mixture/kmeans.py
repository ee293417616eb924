"""The k-means estimator."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gramian.core.arrays import Array, frozen
from gramian.core.certificate import Certificate
from gramian.estimator import (
    Estimator,
    certified_fit,
    check_choice,
    check_features,
    check_number,
    check_weights,
)
from gramian.mixture.attributes import check_enough_rows, check_shaped
from gramian.mixture.lloyd import (
    Clustering,
    Partition,
    certify_centres,
    distances_to,
    least_inertia,
    lloyd,
)
from gramian.mixture.sample import Sample
from gramian.mixture.seeding import Seeder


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
        n_clusters = check_number("n_clusters", self.n_clusters, at_least=1, integer=True)
        max_iter = check_number("max_iter", self.max_iter, at_least=1, integer=True)
        tol = check_number("tol", self.tol, at_least=0)
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        X = check_features(self, X, fitting=True)
        weights = check_weights(sample_weight, len(X))
        check_enough_rows(len(X), "n_clusters", n_clusters)
        sample = Sample.of(X, weights)

        found = (lloyd(sample, start, tol, max_iter) for start in self._starts(sample, n_clusters))
        best = least_inertia(map(_printed, found) if self.verbose else found)

        n_distinct = np.count_nonzero(np.bincount(best.labels))
        if n_distinct < n_clusters and best.certificate.ok:
            message = f"X has only {n_distinct} distinct rows, fewer than n_clusters={n_clusters}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.cluster_centers_ = best.centres
        self.labels_ = best.labels if len(sample.X) == len(X) else self._partition(X).labels
        self.inertia_ = best.inertia * (1.0 if weights is None else float(weights.max()))
        self.n_iter_ = max(best.n_iter, 1)
        self.certificate_ = best.certificate
        return self

    def _starts(self, sample: Sample, n_clusters: int) -> Iterator[Array]:
        rng, shape = check_random_state(self.random_state), (n_clusters, sample.X.shape[1])
        named = isinstance(self.init, str)
        plus_plus = named and check_choice("init", self.init, ("k-means++", "random")) != "random"
        n_init = self.n_init if self.n_init != "auto" else 1 if plus_plus else 10
        starts = range(check_number("n_init", n_init, at_least=1, integer=True))
        if named:
            seeder = Seeder(sample, rng)
            draw = seeder.plus_plus if plus_plus else seeder.at_random
            return (draw(n_clusters) for _ in starts)
        if callable(self.init):
            given = (self.init(sample.X, n_clusters, random_state=rng) for _ in starts)
            return (check_shaped("init", centres, shape) for centres in given)
        return iter([check_shaped("init", self.init, shape)])

    def _centres(self) -> Array:
        shape = (max(len(self.cluster_centers_), 1), self.n_features_in_)
        return check_shaped("cluster_centers_", self.cluster_centers_, shape)

    def _partition(self, X: Array, weights: Array | None = None) -> Partition:
        weights = np.ones(len(X)) if weights is None else weights
        return Partition(X, frozen(weights), self._centres(), fixed=True)

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; of equally near ones, the first."""
        return self._partition(check_features(self, X, fitting=False, finite=False)).labels

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        return distances_to(check_features(self, X, fitting=False), self._centres())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        X = check_features(self, X, fitting=False, finite=False)
        return -self._partition(X, check_weights(sample_weight, len(X))).inertia

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Take a few steps from `cluster_centers_`, and estimate how far all the rest would go."""
        X = check_features(self, X, fitting=False)
        sample = Sample.of(X, check_weights(sample_weight, len(X)))
        return certify_centres(sample, self._centres(), check_number("tol", self.tol, at_least=0))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _printed(found: Clustering) -> Clustering:
    print(f"{found.n_iter} steps, {found.certificate}")
    return found
