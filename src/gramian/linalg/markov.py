"""Where a Markov chain spends its time. Row i of a transition matrix holds the moves from i."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg.blas import dasum
from scipy.sparse.csgraph import connected_components

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.linalg.balance import TOLERANCE, balance, balance_by_lu, without_diagonal
from gramian.linalg.inputs import as_dense_or_sparse, as_vectors, precision
from gramian.linalg.lapack import one_thread
from gramian.linalg.scaling import nonzero

_PAGERANK_TOLERANCE = 1e-9  # rounding keeps its bound above ε / (1 − damping)²
_MOST_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Stationary:
    """The `probabilities` π with πP = π."""

    probabilities: Array
    certificate: Certificate


def stationary_distribution(P: Any) -> Stationary:
    """The one stationary distribution of a dense or sparse chain, periodic or not.

    States are eliminated without subtraction, so rare states and weak links keep their digits.
    Only a large sparse core that would fill in is iterated.
    """
    matrix = _nonnegative(P, "P")
    sums = matrix.sum(axis=1)
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) > math.sqrt(precision(P.tocsr().data if sparse.issparse(P) else P)):
        raise ValueError(
            f"Each row of P must sum to 1, but row {worst} sums to {sums[worst]:.9g}. "
            "If it is the columns that do, pass P.T."
        )
    moves, unsettled = without_diagonal(matrix), 0.0
    rates = moves.sum(axis=1)
    pi = balance_by_lu(moves, rates) if isinstance(moves, np.ndarray) else None
    if pi is None:
        recurrent, pi = _closed_class(moves), np.zeros(len(sums))
        closed = moves if len(recurrent) == len(pi) else moves[recurrent][:, recurrent]
        pi[recurrent], unsettled = balance(closed)
    with one_thread(moves.size):
        imbalance = dasum(moves.T.dot(pi) - pi * rates) / (pi.dot(rates) or 1.0)
    advice = "The chain mixes too slowly to iterate, and is too large or too lopsided to eliminate."
    error = max(float(imbalance), unsettled)
    return Stationary(pi, Certificate("relative imbalance of flow", error, TOLERANCE, advice))


def pagerank(links: Any, damping: float = 0.85, *, teleport: ArrayLike | None = None) -> Stationary:
    """The stationary distribution of a surfer on a dense or sparse graph.

    With probability `damping` the move from page i is to j in proportion to links[i, j]. Otherwise,
    and at dead ends, it is to a page in proportion to `teleport` (by default, to any alike).
    """
    matrix = _nonnegative(links, "links")
    n = matrix.shape[0]
    if not 0 <= damping < 1:
        raise ValueError(f"damping must be at least 0 and below 1; got {damping}.")
    jump = as_vectors(np.ones(n) if teleport is None else teleport, n, "teleport", several=False)
    if jump.min() < 0 or not jump.any():
        raise ValueError("teleport must hold weights of 0 or more, not all 0.")
    jump /= jump.sum()
    shares, arriving = damping / nonzero(matrix.sum(axis=1)), matrix.T
    pi = jump
    for step in range(min(math.ceil(-math.log(EPS) / (1 - damping)), _MOST_STEPS)):
        followed = arriving.dot(pi * shares)
        previous, pi = pi, followed + max(1 - followed.sum(), 0) * jump
        change = np.abs(pi - previous).sum()
        bound = change * damping / (1 - damping)  # each step contracts by `damping`
        if bound <= TOLERANCE:
            break
        progress.report(f"step {step}, error {bound:.1e}")
    certificate = Certificate("bound on the ℓ1 error", bound, _PAGERANK_TOLERANCE, "Lower damping.")
    return Stationary(pi, certificate)


def _nonnegative(A: Any, name: str) -> Any:
    """A checked copy, which is sparse unless it is small or mostly filled."""
    matrix = as_dense_or_sparse(A, name, square=True)
    n, dense = matrix.shape[0], isinstance(matrix, np.ndarray)
    entries = matrix if dense else matrix.data
    if entries.dtype.kind == "c" or entries.min(initial=0) < 0:
        raise ValueError(f"The entries of {name} must be real, and 0 or more.")
    if n > 100 and n**2 > 20 * np.count_nonzero(entries != 0):
        return sparse.csr_array(matrix)
    return matrix if dense else matrix.toarray()


def _closed_class(moves: Any) -> Array:
    """The states of the one class that cannot be left."""
    if not sparse.issparse(moves) and moves[0, 1:].all() and moves[1:, 0].all():
        return np.arange(len(moves))
    count, labels = connected_components(sparse.csr_array(moves), connection="strong")
    if count == 1:
        return np.arange(len(labels))
    source, target = (labels[states] for states in moves.nonzero())
    closed = np.setdiff1d(np.arange(count), source[source != target])
    if len(closed) > 1:
        first, second = sorted(int(np.argmax(labels == label)) for label in closed[:2])
        raise ValueError(
            f"The chain has {len(closed)} closed classes, each with a stationary distribution of "
            f"its own: states {first} and {second} never reach each other."
        )
    return np.flatnonzero(labels == closed[0])
