"""The support vector machine for outputs with structure: sequences, trees, rankings."""

from collections.abc import Callable, Mapping, Set
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from gramian.core.arrays import Array, frozen
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.estimator import Estimator, certified_fit, check_number, check_weights
from gramian.estimator.batches import is_delivered
from gramian.estimator.inputs import require_given
from gramian.piecewise.gap import gap_certificate
from gramian.piecewise.planes import Oracle, cut_planes, objective_at

LARGEST = 1e100  # C times a feature, whose square is summed


class _Task(NamedTuple):
    oracle: Oracle
    costs: Array
    n_features: int


def _examples(name: str, values: Any) -> list[Any]:
    """The items of a sequence, or the rows of a table."""
    if is_delivered(values):
        raise TypeError("StructuredSVM needs all examples in memory, not in Dask or Batches.")
    if not np.iterable(values) or isinstance(values, str | bytes | Mapping | Set):
        raise TypeError(f"{name} must be a sequence of examples, not {type(values).__name__}.")
    table: Any = sparse.csr_array(values) if sparse.issparse(values) else values
    return list(table.to_numpy() if hasattr(table, "columns") else table)


def _entries(vector: Any) -> tuple[int, Array, Array]:
    """The length of a dense or sparse vector, and copies of its non-zero entries and places."""
    if sparse.issparse(vector):
        row = vector.reshape(1, -1).tocsr(copy=True)
        length, where, values = row.shape[1], row.indices, row.data
    else:
        dense = np.asarray(vector).ravel()
        if dense.dtype == object and vector is not None:  # as from a frame of mixed columns
            dense = dense.astype(np.float64)
        where = dense.nonzero()[0]
        length, values = len(dense), dense[where]
    if not length or values.dtype.kind not in "biuf":
        raise ValueError(f"joint_feature must return a vector of real numbers, not {vector!r}.")
    return length, where, values


class StructuredSVM(Estimator):
    """Predicts the output y that maximises coef_·joint_feature(x, y).

    With ψ for `joint_feature`, it minimises ½‖w‖² + C·Σ wᵢ·ξᵢ, where the slack ξᵢ is the greatest
    loss(yᵢ, y) + w·ψ(xᵢ, y) − w·ψ(xᵢ, yᵢ) of any y. Inputs and outputs may be any objects.

    Args:
        joint_feature: From (x, y) to a dense or sparse vector, always of one length.
        loss: From (true y, another y) to a number: at least 0, and 0 if they are the same.
        decode: From (w, x, true y) to the y that maximises loss(true y, y) + w·ψ(x, y). To predict,
            it is given None for the true y, and leaves out the loss. It must be exact.
        C: The price of slack.
        tol: The largest duality gap, as a share of the objective.
        max_iter: The most rounds, each of which decodes every example once.

    Attributes:
        coef_: The weights w.
        n_iter_: The rounds taken.
        certificate_: The relative duality gap. It takes `decode` on trust, but fails if that ever
            returns a worse output than one already seen.
    """

    def __init__(
        self,
        joint_feature: Callable[[Any, Any], Any],
        loss: Callable[[Any, Any], float],
        decode: Callable[[Array, Any, Any], Any],
        *,
        C: float = 1.0,
        tol: float = 1e-4,
        max_iter: int = 300,
    ) -> None:
        self.joint_feature = joint_feature
        self.loss = loss
        self.decode = decode
        self.C = C
        self.tol = tol
        self.max_iter = max_iter

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        found = cut_planes(*self._task(X, y, sample_weight, fitting=True), self.tol, self.max_iter)
        self.coef_, self.n_iter_, self.certificate_ = found.w, found.rounds, found.certificate
        return self

    def predict(self, X: Any) -> list[Any]:
        self._require_fitted()
        X = self._inputs(X, fitting=False)
        outputs = [self.decode(frozen(self.coef_), x, None) for x in X]
        if X:  # a decoder answers even when its scores are NaN
            self._features(X, outputs, len(self.coef_))
        return outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss, so that greater is better."""
        outputs = self.predict(X)
        losses = self._losses(self._truths(y, len(outputs)), outputs)
        return -float(np.average(losses, weights=check_weights(sample_weight, len(losses))))

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The gap between the objective at `coef_` and a lower bound that is proved afresh."""
        self._require_fitted()
        task = self._task(X, y, sample_weight, fitting=False)
        found = cut_planes(*task, self.tol / 10, 2 * self.max_iter)
        if np.isinf(found.certificate.value):
            return found.certificate
        objective = objective_at(self.coef_, task.costs, *task.oracle(self.coef_))
        return gap_certificate(objective - found.lower_bound, objective, self.tol)

    def _inputs(self, X: Any, *, fitting: bool) -> list[Any]:
        """Only a frame's columns are checked: other examples may be of any length."""
        examples = _examples("X", X)
        if fitting:
            for name in ("feature_names_in_", "n_features_in_"):
                self.__dict__.pop(name, None)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=fitting, skip_check_array=True)
        return examples

    @staticmethod
    def _truths(y: Any, n_examples: int) -> list[Any]:
        require_given(y)
        if len(truths := _examples("y", y)) != n_examples or not truths:
            counts = f"X has {n_examples} and y has {len(truths)}"
            raise ValueError(f"X and y need the same number of examples, at least one: {counts}.")
        return truths

    def _features(self, X: list[Any], y: list[Any], width: int | None = None) -> Any:
        lengths, where, values = zip(*map(_entries, map(self.joint_feature, X, y)), strict=True)
        if len(widths := {*lengths, width or lengths[0]}) > 1:
            raise ValueError(f"joint_feature must keep to one length, but gave {sorted(widths)}.")
        parts = np.concatenate(values), np.concatenate(where), np.cumsum([0, *map(len, where)])
        features = sparse.csr_array(parts, shape=(len(X), lengths[0]), dtype=np.float64)
        require_finite(features, "joint_feature")
        return features

    def _losses(self, truths: list[Any], outputs: list[Any]) -> Array:
        losses = list(map(self.loss, truths, outputs))
        for loss in losses:
            if not (isinstance(loss, Real | np.bool_) and 0 <= loss < np.inf):
                raise ValueError(f"loss must return one finite number of at least 0, not {loss!r}.")
        return np.array(losses, np.float64)

    def _task(self, X: Any, y: Any, sample_weight: Any, *, fitting: bool) -> _Task:
        for name in ("joint_feature", "loss", "decode"):
            if not callable(getattr(self, name)):
                raise ValueError(f"{name} must be a function, not {getattr(self, name)!r}.")
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        X = self._inputs(X, fitting=fitting)
        y = self._truths(y, len(X))
        weights = check_weights(sample_weight, len(X))
        weights = np.ones(len(X)) if weights is None else weights
        kept = np.flatnonzero(weights)
        X, y = [X[i] for i in kept], [y[i] for i in kept]
        if self._losses(y, y).any():
            raise ValueError("loss must be 0 for an output and itself.")
        truths = self._features(X, y, None if fitting else len(self.coef_))

        def oracle(w: Array) -> tuple[Any, Array]:
            w = frozen(w)
            outputs = [self.decode(w, x, truth) for x, truth in zip(X, y, strict=True)]
            return truths - self._features(X, outputs, len(w)), self._losses(y, outputs)

        C, largest = check_number("C", self.C, above=0), float(abs(truths.data).max(initial=1))
        if not max(float(C) * float(weights.max()), 1.0) * largest < LARGEST:
            raise ValueError(
                "The objective would overflow float64: rescale the features or lower C."
            )
        return _Task(oracle, C * weights[kept], truths.shape[1])
