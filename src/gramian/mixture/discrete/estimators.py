"""The Bernoulli and multinomial mixture estimators."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state

from gramian.core.arrays import Array, frozen
from gramian.core.errors import require_finite
from gramian.core.parts import Part, Parts
from gramian.estimator import check_number
from gramian.mixture.attributes import check_proportions, check_shaped
from gramian.mixture.base import LikelihoodMixture
from gramian.mixture.discrete.families import (
    LIGHTEST,
    RAREST,
    Bernoullis,
    Discrete,
    Multinomials,
    summarise_shares,
)
from gramian.mixture.fixed_point import unproven
from gramian.mixture.groups import groupings, label_shares
from gramian.mixture.kmeans.partition import Partition
from gramian.mixture.pilot import pilot
from gramian.mixture.sample import Sample, in_pieces, with_features

SKETCH_COLUMNS = 64  # wider rows are projected at random onto so many, for the start
SOFTENING = 0.1  # of the whole table in each starting component, so that rows can still move


def _sketch(projection: Array, unit_rows: bool, X: Any) -> Array:
    points = X @ projection
    return normalize(points, copy=False) if unit_rows and len(points) else points


def _summarise_nearest(
    sketch: Callable[[Any], Array], centres: Array, X: Any, weights: Array
) -> tuple[Array]:
    labels = np.empty(0, np.intp)
    if len(weights):
        labels = Partition(Part(sketch(X)), centres, fixed=True).labels
    return (summarise_shares(X, label_shares(labels, weights, len(centres))),)


def _refuse(X: Any, is_bad: Callable[[Array], Array], message: str) -> None:
    bad = is_bad(X.data if issparse(X) else X)
    if bad.any():
        require_finite(X)
        first = int(bad.argmax())
        value, column = (
            (X.data[first], X.indices[first])
            if issparse(X)
            else (X.flat[first], first % X.shape[1])
        )
        raise ValueError(message.format(value=value, column=column))


def _flags(threshold: float | None, X: Any) -> Any:
    if threshold is None:
        advice = "Column {column} of X holds {value:g}, not 0 or 1. Set binarize to a threshold."
        _refuse(X, lambda cells: (cells != 0) & (cells != 1), advice)
        return X
    require_finite(X)
    if issparse(X) and threshold < 0:
        raise ValueError("For sparse X, binarize must be at least 0.")
    return (threshold < X).astype(np.float32)


def _counts(X: Any) -> Any:
    message = "Negative values in data are not counts: column {column} of X holds {value:g}."
    _refuse(X, lambda cells: ~((cells >= 0) & (cells < np.inf)), message)
    return X


class _DiscreteMixture(LikelihoodMixture[Discrete]):
    family: ClassVar[type[Discrete]]
    alpha: float
    _described_by = ("weights_", "probabilities_", "trials_", "alpha")

    @abstractmethod
    def _reader(self) -> Callable[[Any], Any]:
        """What checks some rows, and returns them as the family takes them."""

    @classmethod
    def from_parameters(cls, weights: Any, probabilities: Any, **options: Any) -> Self:
        """A model with these parameters, ready to predict, sample or take an `em_step`."""
        if np.ndim(probabilities) != 2 or not np.size(probabilities):
            raise ValueError("probabilities must be a matrix, with a row for each component.")
        count, d = np.shape(probabilities)
        model = cls(count, **options)
        model.weights_, model.probabilities_, model.n_features_in_ = weights, probabilities, d
        model.trials_ = np.ones(count)
        certificate = unproven("It was not fitted to rows: call verify.")
        model._record(model._mixture(), 0.0, [math.nan], certificate)
        return model

    _accept_sparse = "csr"

    def _rows(self, X: Any) -> Any:
        return self._reader()(self._check(X))

    def _sample(self, parts: Parts) -> Sample:
        return Sample(with_features(parts, self._reader(), parts.n_columns))

    def _maximised(self, sample: Sample, summary: Array) -> Discrete:
        alpha, ones = check_number("alpha", self.alpha, at_least=0), np.ones(len(summary))
        return self.family(ones, summary[:, 1:], ones, alpha, sample.total).maximised(summary)

    def _fit_shares(self, sample: Sample, X: Any, shares: Array) -> Discrete:
        return self._maximised(sample, summarise_shares(X, shares))

    def _starts(self, sample: Sample, n_components: int, n_init: int) -> Iterator[Discrete]:
        rng, d = check_random_state(self.random_state), sample.n_columns
        projection = np.eye(d) if d <= SKETCH_COLUMNS else rng.standard_normal((d, SKETCH_COLUMNS))
        sketch = partial(_sketch, projection, self.family is Multinomials)
        width = projection.shape[1]
        points = Sample(with_features(in_pieces(sample.parts, width), sketch, width))
        splits = groupings(pilot(points, n_components), n_components, "kmeans", rng)
        for groups in islice(splits, n_init if n_components > 1 else 1):
            nearest = partial(_summarise_nearest, sketch, frozen(groups.centres))
            (summary,) = sample.summarise(nearest, 50 + 5 * min(d, 500))
            whole = summary.sum(axis=0) / sample.total
            yield self._maximised(sample, summary + SOFTENING * (summary[:, :1] * whole - summary))

    def _store(self, mixture: Discrete) -> None:
        self.weights_, self.probabilities_ = mixture.weights.copy(), mixture.probabilities.copy()
        self.trials_ = mixture.trials.copy()

    def _from_attributes(self) -> Discrete:
        count, d = len(self.weights_), self.n_features_in_
        probabilities = check_shaped("probabilities_", self.probabilities_, (count, d))
        if probabilities.min() < 0 or probabilities.max() > 1:
            raise ValueError("probabilities_ must lie between 0 and 1.")
        if self.family is Multinomials and np.abs(probabilities.sum(axis=1) - 1).max() > 1e-6:
            raise ValueError("Each row of probabilities_ must sum to 1.")
        return self.family(
            check_proportions("weights_", self.weights_, count, LIGHTEST),
            np.maximum(probabilities, RAREST),
            check_shaped("trials_", self.trials_, (count,)),
            check_number("alpha", self.alpha, at_least=0),
            total=1.0,
        )

    def _for_rows(self, total: float) -> Discrete:
        return replace(self._mixture(), total=total)

    def _draw(self, counts: Array, rng: np.random.RandomState) -> Array:
        return self._mixture().draw(counts, rng)

    @property
    def n_parameters_(self) -> int:
        self._require_fitted()
        count, d = len(self.weights_), self.n_features_in_
        return count - 1 + count * (d - (self.family is Multinomials))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self.family is Multinomials
        return tags


class BernoulliMixture(_DiscreteMixture):
    """A mixture for rows of flags, in which each component has a probability for each column.

    Parameters that are not listed are those of `GaussianMixture`. X may be sparse.

    Parameters:
        alpha: Added to each count of ones and of zeros, so that no new row is impossible.
        binarize: Values above this count as 1, and the rest as 0. With None, X must be 0 or 1.

    Attributes:
        weights_: The probability of each component.
        probabilities_: In each component, the probability of a 1 in each column.
        lower_bound_, lower_bounds_: The mean log-likelihood with the prior that `alpha` stands for.
        certificate_: The estimated distance to the fixed point.
    """

    family = Bernoullis

    def __init__(
        self,
        n_components: int = 1,
        *,
        alpha: float = 0.01,
        binarize: float | None = None,
        tol: float = 1e-3,
        max_iter: int = 3000,
        n_init: int = 1,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components, self.alpha, self.binarize = n_components, alpha, binarize
        self.tol, self.max_iter, self.n_init = tol, max_iter, n_init
        self.random_state, self.warm_start = random_state, warm_start
        self.verbose, self.verbose_interval = verbose, verbose_interval

    def _reader(self) -> Callable[[Any], Any]:
        threshold = None if self.binarize is None else check_number("binarize", self.binarize)
        return partial(_flags, threshold)


class MultinomialMixture(_DiscreteMixture):
    """A mixture for rows of counts, such as the words of documents.

    Parameters that are not listed are those of `GaussianMixture`. X may be sparse.

    Parameters:
        alpha: Added to each component's count of each column, so that no new row is impossible.

    Attributes:
        weights_: The probability of each component.
        probabilities_: Each component's distribution over the columns.
        trials_: The mean total of a row in each component. `sample` draws so many.
        lower_bound_, lower_bounds_: The mean log-likelihood with the prior that `alpha` stands for,
            and without the multinomial coefficient.
        certificate_: The estimated distance to the fixed point.
    """

    family = Multinomials

    def __init__(
        self,
        n_components: int = 1,
        *,
        alpha: float = 0.01,
        tol: float = 1e-3,
        max_iter: int = 3000,
        n_init: int = 1,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components, self.alpha = n_components, alpha
        self.tol, self.max_iter, self.n_init = tol, max_iter, n_init
        self.random_state, self.warm_start = random_state, warm_start
        self.verbose, self.verbose_interval = verbose, verbose_interval

    def _reader(self) -> Callable[[Any], Any]:
        return _counts
