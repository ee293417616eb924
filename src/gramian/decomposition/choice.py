"""How many principal components to keep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.memory import require_memory
from gramian.decomposition.axes.counts import count_for_share, elbow_depths, log_evidence
from gramian.decomposition.axes.reading import Sample, centre, refuse_infinity
from gramian.decomposition.axes.routes import principal_axes
from gramian.decomposition.estimators.base import seed_of
from gramian.decomposition.latent import counts
from gramian.decomposition.latent.incomplete import Incomplete, drop_empty_rows
from gramian.estimator import check_choice, check_number, check_weights

MOST_FITTED = 50  # the default limit of the methods that fit each number in turn
MOST_IN_SCREE = 20  # factors behind the scree plot of a table with missing cells


@dataclass(frozen=True)
class ComponentChoice:
    """A number of components, and how it was found.

    Attributes:
        n_components: At least 1.
        method: The method that decided, which is never "auto".
        scores: The value of `measure` for each number that was considered.
        explanation: One sentence for a reader.
    """

    n_components: int
    method: str
    measure: str
    scores: dict[int, float]
    explanation: str

    def __str__(self) -> str:
        return self.explanation


@dataclass(frozen=True, eq=False)
class _Question:
    X: Any
    weights: Array | None
    is_complete: bool
    share: float
    limit: int | None
    seed: int

    @cached_property
    def table(self) -> Incomplete:
        if issparse(self.X):
            way_out = "Use the method 'variance', 'elbow' or 'evidence'."
            require_memory(32.0 * np.prod(self.X.shape), "Holding out cells", way_out)
        return Incomplete.of(self.X.toarray() if issparse(self.X) else self.X, self.weights)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.X.shape[0], self.weights)

    @cached_property
    def variances(self) -> Array:
        """Of a complete table: all that its shape allows to be positive, in any unit."""
        n, d = self.X.shape
        data = centre(self.X, self.weights, with_scatter=n >= d)
        return principal_axes(data, max(data.largest_rank, 1), None).sigma ** 2

    def answer(
        self, count: int, method: str, measure: str, scores: dict[int, float], how: str
    ) -> ComponentChoice:
        count = min(count, self.sample.most_axes(self.X.shape[1]))
        if self.limit is not None and count > self.limit:
            count, how = self.limit, f"the most allowed; {count} would be {how}"
        noun = "component" if count == 1 else "components"
        return ComponentChoice(count, method, measure, scores, f"Kept {count} {noun}: {how}.")


def _numbered(values: Array) -> dict[int, float]:
    return dict(enumerate(values.tolist(), 1))


def _by_variance(q: _Question, reason: str = "") -> ComponentChoice:
    variances = q.variances if q.is_complete else counts.spectrum_up_to(q.table, q.share)
    count, shares = count_for_share(variances, q.share), np.cumsum(variances) / variances.sum()
    how = f"the fewest that explain more than {100 * q.share:g}% of the variance"
    how += f" ({shares[count - 1]:.1%}){reason}"
    return q.answer(count, "variance", "share of variance", _numbered(shares), how)


def _by_elbow(q: _Question) -> ComponentChoice:
    variances = q.variances if q.is_complete else counts.spectrum(q.table, MOST_IN_SCREE)
    scores = _numbered(elbow_depths(variances))
    how = "the number before the elbow of the scree plot, where the variances level off"
    return q.answer(counts.best_of(scores), "elbow", "depth of the elbow", scores, how)


def _by_evidence(q: _Question) -> ComponentChoice:
    how = "the most probable number under probabilistic PCA"
    if not q.is_complete:
        scores = counts.evidence_by_count(q.table, q.limit or MOST_FITTED)
        return q.answer(
            counts.best_of(scores), "evidence", "log-evidence", scores, f"{how}, by BIC"
        )
    variances = q.variances[q.variances > 0]
    if 2 * (rank := len(variances)) <= len(q.variances) or rank == 1:
        how = "the rank of the table, as no variance at all is left over"
        return q.answer(rank, "evidence", "log-evidence", {rank: np.inf}, how)
    # In a wide table, the columns are the observations of the rows.
    n, d = q.X.shape
    scores = _numbered(log_evidence(variances / variances[0], q.sample.size if n > d else d))
    return q.answer(counts.best_of(scores), "evidence", "log-evidence", scores, how)


def _by_cross_validation(q: _Question) -> ComponentChoice:
    most = q.limit or MOST_FITTED
    count, errors = counts.cross_validate(q.table, most, np.random.default_rng(q.seed))
    how = "the fewest that predict held-out cells as well as any, to within a standard error"
    if max(errors) == most == min(errors, key=errors.__getitem__):
        how += f", of up to {most}"
    return q.answer(count, "cross-validation", "held-out RMS error", errors, how)


def _automatically(q: _Question) -> ComponentChoice:
    """The evidence, unless it finds no floor of noise to stand on, as in most real tables."""
    found = _by_evidence(q) if q.is_complete else _by_cross_validation(q)
    size = np.count_nonzero(q.variances) if q.is_complete else min(q.X.shape)
    if 2 * found.n_components <= size or np.inf in found.scores.values():
        return found
    fallback = _by_variance(q, ", as the variances fall with no clear floor of noise")
    return fallback if fallback.n_components < found.n_components else found


METHODS: dict[str, Callable[[_Question], ComponentChoice]] = {
    "auto": _automatically,
    "variance": _by_variance,
    "elbow": _by_elbow,
    "evidence": _by_evidence,
    "cross-validation": _by_cross_validation,
}


def choose_components(
    X: Any,
    method: str = "auto",
    *,
    threshold: float = 0.9,
    max_components: int | None = None,
    sample_weight: Any = None,
    random_state: Any = None,
) -> ComponentChoice:
    """How many components `PCA` should keep of X, which may have NaN or be sparse.

    Args:
        X: The table, scaled as it will be for `PCA`.
        method: "variance", "elbow", "evidence", "cross-validation", or "auto". That takes the
            evidence or, with NaN, cross-validation; but if this keeps over half of the axes and
            `threshold` needs fewer, it takes those.
        threshold: The share of the variance to exceed.
        max_components: The most to return. Methods that fit each number try up to 50 by default.
        sample_weight: As for `PCA`.
        random_state: Seeds the choice of held-out cells. None is a fixed seed.
    """
    choose = METHODS[check_choice("method", method, METHODS)]
    share = check_number("threshold", threshold, above=0, at_most=1 - 1e-15)
    if max_components is not None:
        check_number("max_components", max_components, at_least=1, integer=True)
    names, floats = getattr(X, "columns", None), (np.float64, np.float32)
    X = check_array(X, accept_sparse="csr", dtype=floats, ensure_all_finite=issparse(X))
    weights = check_weights(sample_weight, X.shape[0])
    if issparse(X):
        X = X.copy() if weights is None else X[weights > 0]
        X.sum_duplicates()
        weights = None if weights is None else weights[weights > 0]
        is_complete, varies = True, (X.max(axis=0) - X.min(axis=0)).nnz > 0
    else:
        refuse_infinity(X)
        X, weights = drop_empty_rows(X, weights, names)
        is_complete = not np.isnan(X).any()
        varies = np.any(np.fmax.reduce(X) > np.fmin.reduce(X))
    question = _Question(X, weights, is_complete, share, max_components, seed_of(random_state))
    question.sample.require_spread()
    if not varies:
        raise ValueError("No column of X varies, so it has no components to choose among.")
    with serial_blas(), progress.showing("choose_components"):
        return choose(question)
