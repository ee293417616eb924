"""Where a Markov chain spends its time. Row i of a transition matrix holds the moves from i."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.linalg.inputs import as_dense_or_sparse, as_vectors, precision
from gramian.linalg.scaling import nonzero

_TOLERANCE = 1e-12
_PAGERANK_TOLERANCE = 1e-9  # rounding keeps its bound above ε / (1 − damping)²
_DENSE_STATES = 2000  # up to here, dense elimination takes under a second
_MOST_DENSE_STATES = 10_000
_MOST_STEPS = 2000
_FEW_STATES = 200
_CHEAP_FILL = 4  # the growth in entries that is allowed before iterating is tried
_MOST_ENTRIES = 30_000_000


@dataclass(frozen=True, eq=False)
class Stationary:
    """The `probabilities` π with πP = π."""

    probabilities: Array
    certificate: Certificate


def stationary_distribution(P: Any) -> Stationary:
    """The one stationary distribution of a dense or sparse chain, periodic or not.

    States are eliminated without subtraction (Grassmann, Taksar and Heyman), so rare states and
    weak links keep their digits. Only a large sparse core that would fill in is iterated.
    """
    matrix = _nonnegative(P, "P")
    sums = matrix.sum(axis=1)
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) > math.sqrt(precision(P.tocsr().data if sparse.issparse(P) else P)):
        raise ValueError(
            f"Each row of P must sum to 1, but row {worst} sums to {sums[worst]:.9g}. "
            "If it is the columns that do, pass P.T."
        )
    moves = _without_diagonal(matrix)
    recurrent = _closed_class(moves)
    pi = np.zeros(len(sums))
    pi[recurrent], unsettled = _balance(moves[recurrent][:, recurrent])
    outflow = pi * moves.sum(axis=1)
    imbalance = np.abs(pi @ moves - outflow).sum() / nonzero(outflow.sum())
    advice = "The chain is too large to eliminate and mixes too slowly to iterate."
    error = max(float(imbalance), unsettled)
    return Stationary(pi, Certificate("relative imbalance of flow", error, _TOLERANCE, advice))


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
    shares, arriving = damping / nonzero(matrix.sum(axis=1)), matrix.T.tocsr()
    pi = jump
    for step in range(min(math.ceil(-math.log(EPS) / (1 - damping)), 50 * _MOST_STEPS)):
        followed = arriving @ (pi * shares)
        previous, pi = pi, followed + max(1 - followed.sum(), 0) * jump
        change = np.abs(pi - previous).sum()
        bound = change * damping / (1 - damping)  # each step contracts by `damping`
        if bound <= _TOLERANCE:
            break
        progress.report(f"step {step}, error {bound:.1e}")
    certificate = Certificate("bound on the ℓ1 error", bound, _PAGERANK_TOLERANCE, "Lower damping.")
    return Stationary(pi, certificate)


def _nonnegative(A: Any, name: str) -> Any:
    matrix = sparse.csr_array(as_dense_or_sparse(A, name, square=True))
    if np.iscomplexobj(matrix.data) or (matrix.data < 0).any():
        raise ValueError(f"The entries of {name} must be real, and 0 or more.")
    return matrix


def _without_diagonal(A: Any) -> Any:
    return sparse.csr_array(A - sparse.diags_array(A.diagonal()))


def _closed_class(moves: Any) -> Array:
    """The states of the one class that cannot be left."""
    count, labels = connected_components(moves, connection="strong")
    source, target = (labels[states] for states in moves.nonzero())
    closed = np.setdiff1d(np.arange(count), source[source != target])
    if len(closed) > 1:
        first, second = sorted(int(np.argmax(labels == label)) for label in closed[:2])
        raise ValueError(
            f"The chain has {len(closed)} closed classes, each with a stationary distribution of "
            f"its own: states {first} and {second} never reach each other."
        )
    return np.flatnonzero(labels == closed[0])


def _balance(moves: Any) -> tuple[Array, float]:
    """π for an irreducible chain given without its diagonal, and the error left by iterating."""
    core, rounds = _reduce(moves, _CHEAP_FILL * moves.nnz, least_share=0.02)
    pi, error = _iterate(core) if core.shape[0] > _DENSE_STATES else (np.empty(0), math.inf)
    if error > _TOLERANCE:
        smaller, further = _reduce(core, _MOST_ENTRIES, least_share=0.002)
        if smaller.shape[0] <= _MOST_DENSE_STATES:
            pi, error, rounds = _eliminate(smaller.toarray()), 0.0, rounds + further
    for gone, entering in reversed(rounds):
        kept, pi = pi / pi.max(), np.empty(len(gone))
        pi[~gone], pi[gone] = kept, kept @ entering
    return pi / pi.sum(), error


def _reduce(moves: Any, budget: int, least_share: float) -> tuple[Any, list[tuple[Array, Any]]]:
    """Watched only outside some states, a chain is a smaller one with the same proportions.

    Each round records which states went, and the time spent in them per visit to the others.
    """
    rounds, rng = [], np.random.default_rng(0)
    while moves.shape[0] > _FEW_STATES and moves.nnz < moves.shape[0] ** 2 / 20:
        progress.report(f"{moves.shape[0]:,} states left")
        gone = _unlinked_states(moves, rng)
        leaving, staying = moves[gone][:, ~gone], moves[~gone]
        entering = staying[:, gone] @ sparse.diags_array(1 / leaving.sum(axis=1))
        fill = np.diff(entering.tocsc().indptr).astype(float) @ np.diff(leaving.indptr)
        if moves.nnz + fill > budget or gone.mean() < least_share:
            break
        rounds.append((gone, entering))
        moves = _without_diagonal(staying[:, ~gone] + entering @ leaving)
    return moves, rounds


def _unlinked_states(moves: Any, rng: np.random.Generator) -> Array:
    """A mask of states with no move between them: those with fewer links than any neighbour."""
    links = sparse.csr_array(moves + moves.T)
    cost = np.diff(links.indptr) + rng.random(links.shape[0])
    return cost < np.minimum.reduceat(cost[links.indices], links.indptr[:-1])


def _eliminate(moves: Array) -> Array:
    """π of a dense chain, by LU of its generator with each pivot found as a sum of moves."""
    n = len(moves)
    G = -moves
    _factor(G[:-1, :-1], moves[:-1, -1].copy())
    entering = linalg.solve_triangular(G[:-1, :-1], moves[-1, :-1], trans="T")
    pi = np.ones(n)
    for k in reversed(range(n - 1)):
        pi[k] = entering[k] * pi[-1] - pi[k + 1 : -1] @ G[k + 1 : -1, k]
        if pi[k] > 1:  # probabilities may differ by more than floats can hold
            pi[k:] /= pi[k]
    return pi


def _factor(G: Array, exits: Array) -> None:
    """LU in place of a matrix whose row sums are `exits`, from its off-diagonal entries (≤ 0)."""
    if len(G) <= 1:
        G[:] = exits
        return
    a, b = slice(len(G) // 2), slice(len(G) // 2, None)
    _factor(G[a, a], exits[a] - G[a, b].sum(axis=1))
    right = np.column_stack([G[a, b], exits[a]])
    right = linalg.solve_triangular(G[a, a], right, lower=True, unit_diagonal=True)
    G[a, b], G[b, a] = right[:, :-1], linalg.solve_triangular(G[a, a], G[b, a].T, trans="T").T
    G[b, b] -= G[b, a] @ G[a, b]
    _factor(G[b, b], exits[b] - G[b, a] @ right[:, -1])


def _iterate(moves: Any) -> tuple[Array, float]:
    """Run the chain, made lazy so that it cannot cycle, from two starts until they agree.

    One run alone looks settled while a weak link has yet to carry any weight.
    """
    rates, arriving = moves.sum(axis=1)[:, None], moves.T.tocsr()
    pi = np.column_stack([np.ones(len(rates)), np.random.default_rng(0).random(len(rates))])
    for step in range(_MOST_STEPS):
        previous, pi = pi, (pi + 3 * (arriving @ pi) / rates) / 4
        pi /= pi.sum(axis=0)
        error = max(np.abs(pi[:, 0] - pi[:, 1]).sum(), np.abs(pi - previous).sum())
        if error <= _TOLERANCE / 100:
            break
        progress.report(f"step {step}, error {error:.1e}")
    return pi[:, 0], float(error)
