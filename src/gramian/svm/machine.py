"""Fitted functions, evaluated from arrays in the layout of scikit-learn's attributes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import row_blocks
from gramian.core.errors import require_finite
from gramian.core.threads import parallel_map
from gramian.kernels import Kernel, Linear
from gramian.kernels.sparse import as_dense
from gramian.svm.schemes import Scheme
from gramian.svm.task import Task

BATCH_VALUES = 2**20  # intermediate values that a thread holds at once
SUM_ERROR = 1e-11  # of Σ aⱼφ(xⱼ), as a share of the sizes of its terms


def call_kernel(function: Callable[[Any, Any], Any], X: Any, centres: Any) -> Array:
    """The matrix that a user's kernel function returns, checked."""
    X, centres = (A.astype(np.float64, copy=False) for A in (X, centres))
    K = np.asarray(as_dense(function(X, centres)), np.float64)
    if K.shape != (shape := (X.shape[0], centres.shape[0])):
        raise ValueError(f"The kernel must return a matrix of shape {shape}, not {K.shape}.")
    require_finite(K, "kernel matrix")
    return K


def features(kernel: Kernel, X: Any) -> Any:
    """φ(X), where k(x, c) = ⟨φ(x), φ(c)⟩."""
    return X if isinstance(kernel, Linear) else kernel.features(as_dense(X))


@dataclass(eq=False)
class Machine:
    """The functions f = Σ aⱼ k(xⱼ, ·) + b of a scheme, with the support vectors in runs by class.

    `kernel` is a `Kernel`, a function, or None where the rows given are kernel values. Where `coef`
    holds Σ aⱼφ(xⱼ), it is used instead of the sum, whose terms may cancel.
    """

    scheme: Scheme
    kernel: Any
    support: Array
    vectors: Any
    n_support: Array
    dual_coef: Array
    intercept: Array
    coef: Array | None

    def __post_init__(self) -> None:
        (k, slots), n = self.scheme.function.shape, len(self.support)
        shapes = self.dual_coef.shape, self.intercept.shape, self.n_support.shape
        if (
            shapes != ((slots, n), (self.scheme.n_functions,), (k,))
            or sum(self.n_support.tolist()) != n
        ):
            raise ValueError("The shapes of the fitted attributes no longer agree: fit again.")

    def apply(self, X: Any, finish: Callable[[slice, Array], Array]) -> Array:
        """`finish(rows, values)` on batches of rows, joined; values are by function and row."""

        def work(rows: slice) -> Array:
            with np.errstate(all="ignore"):
                part = X if rows.stop - rows.start == X.shape[0] else X[rows]
                return finish(rows, self._sums(part) + self.intercept[:, None])

        if X.shape[0] == 1:
            return work(slice(0, 1))
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):  # may not be thread-safe
            return np.concatenate([work(rows) for rows in self._batches(X)])
        return np.concatenate(parallel_map(work, list(self._batches(X))))

    def residual(self, X: Any, task: Task) -> Array:
        """target − f for each variable of the task."""
        f = self.apply(X, lambda rows, values: task.own(rows, values).T)
        return task.duals.target - f[task.duals.points, task.slots]

    def rounding(self, X: Any, task: Task, a: Array) -> float:
        """About how far f can be off on the training rows X, given the task's variables."""
        if not len(self.support):
            return 0.0
        if self.coef is not None:
            terms = abs(features(self.kernel, self.vectors)) @ abs(self.coef).T
            return EPS / 2 * float(terms.max())
        if isinstance(self.kernel, Kernel):
            entries = self.kernel.diagonal(self.vectors)
        elif self.kernel is None:
            entries = X.diagonal()[self.support]
        else:
            some = self.vectors[:: 1 + len(self.support) // 16]
            entries = call_kernel(self.kernel, some, some)
        return EPS * float(task.duals.total(abs(a)).max() * abs(entries).max())

    def feature_weights(self) -> Array:
        """Σ aⱼφ(xⱼ) for each function."""
        return self._weigh(self.dual_coef, features(self.kernel, self.vectors))

    def mismatch(self) -> Array:
        """For each function, how far `coef` is from `feature_weights`, beyond their rounding."""
        points = features(self.kernel, self.vectors)
        sizes = abs(points) * 4 * EPS
        if not issparse(points):  # as Σa = 0, a shift changes only the rounding
            points = points - points[:1]
        doubt = self._weigh(abs(self.dual_coef), SUM_ERROR * abs(points) + sizes)
        miss = abs(self.coef - self._weigh(self.dual_coef, points)) - doubt
        return np.linalg.norm(np.maximum(miss, 0), axis=1)

    def _batches(self, X: Any) -> Iterator[slice]:
        if self.coef is not None:
            width = 0 if issparse(X) and isinstance(self.kernel, Linear) else self.coef.shape[1]
        else:
            width = 0 if isinstance(self.kernel, Kernel) else len(self.support)
        size = max(256, BATCH_VALUES // (self.scheme.function.size + width) // 64 * 64)
        for block in row_blocks(X.shape[0], self.scheme.function.size):
            for start in range(block.start, block.stop, size):
                yield slice(start, min(start + size, block.stop))

    def _weigh(self, weights: Array, M: Any) -> Array:
        """Σⱼ weights[·, j]·M[j] for each function, where M has a row for each support vector."""
        ends = self.n_support.cumsum().tolist()
        runs = map(slice, [0, *ends], ends)
        return self.scheme.combine(np.array([weights[:, run] @ M[run] for run in runs]))

    def _sums(self, X: Any) -> Array:
        if self.coef is not None:
            return self.coef @ features(self.kernel, X).T
        if isinstance(self.kernel, Kernel):
            sums = self.kernel.group_sums(X, self.vectors, self.dual_coef, self.n_support)
            return self.scheme.combine(sums)
        if self.kernel is None:
            return self._weigh(self.dual_coef, as_dense(X).take(self.support, 1).T)
        if not len(self.support):
            return np.zeros((self.scheme.n_functions, X.shape[0]))
        return self._weigh(self.dual_coef, call_kernel(self.kernel, X, self.vectors).T)
