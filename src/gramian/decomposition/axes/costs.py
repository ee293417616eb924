"""Whether Lanczos should multiply through a table or through its Gram matrix.

A wrong guess costs time, and never accuracy.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.decomposition.axes.krylov import suits_lanczos

GRAM_COLUMNS_PER_PASS = 34  # a Gram matrix of this size costs as much as a Lanczos step on X
SAMPLED_CELLS = 2**21  # in a smaller table, a look at the spectrum costs more than it saves
SAMPLED_AXES = 64
REACH = 32  # convergence follows the gap to the eigenvalue so many places on


def _decay(X: Array, count: int) -> float:
    """The last variance wanted over that REACH places on, in a sample of the longer side."""
    size = 3 * REACH + count
    step = max(X.shape) // size
    A = np.array(X[::step][:size] if len(X) >= X.shape[1] else X[:, ::step][:, :size], np.float64)
    with np.errstate(all="ignore"):
        A -= A.mean(axis=0)
        G = A @ A.T if len(A) == size else A.T @ A
        if not np.isfinite(G).all():
            return 1.0
        values = np.abs(np.linalg.eigvalsh(G))[::-1]
        return float(values[count - 1] / values[count - 1 + REACH])


def gram_cost(shape: tuple[int, ...]) -> int:
    """How many Lanczos steps on a dense table cost as much as the same on its Gram matrix, with the
    forming of that."""
    short, long = sorted(shape)
    return int(short / GRAM_COLUMNS_PER_PASS / (1 - 0.6 * short / long))


def passes_worth_a_gram(X: Array, count: int) -> int:
    """`gram_cost`, or 0 if so few steps have no fair chance of finding `count` axes."""
    steps = gram_cost(X.shape)
    spare = steps - 7 - count / 3.5  # beyond what even a steep spectrum needs
    if 1 < spare < 32 and X.size >= SAMPLED_CELLS and count <= SAMPLED_AXES:
        return steps if spare * (_decay(X, count) - 1) > 8 else 0
    return steps if steps >= 11 + count / 2 else 0


def needs_scatter(X: Any, wanted: float | str) -> bool:
    """Whether AᵀA is sure to be needed, so that the first pass over the data should form it."""
    n, d = X.shape
    if n < d or not suits_lanczos(d, wanted):
        return n >= d
    return not (issparse(X) or passes_worth_a_gram(X, int(wanted)))
