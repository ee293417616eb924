"""The stationary weights of an irreducible chain, given by its moves between different states.

States are eliminated without subtraction (Grassmann, Taksar and Heyman). Weights are carried with
exponents of their own, since a state too rare for a float may be the only way to a common one.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.linalg.scaling import largest, rounding_level
from gramian.linalg.triangular import substitute

TOLERANCE = 1e-12
_ONE_BY_ONE = 32
_FEW_STATES = 200
_DENSE_STATES = 2000  # up to here, dense elimination takes under a second
_MOST_DENSE_STATES = 10_000
_CHEAP_FILL = 4  # the growth in entries that is allowed before iterating is tried
_MOST_ENTRIES = 30_000_000
_MOST_STEPS = 2000
_LAZINESS = 0.25
_RAREST_MOVE = 1e-280  # clear of underflow

Wide = tuple[Array, Array]  # mantissas and exponents of two


def balance(moves: Any) -> tuple[Array, float]:
    """π, and the error left where the chain had to be iterated instead."""
    if isinstance(moves, np.ndarray):
        if solved := _eliminate(moves):
            return _normalised(*solved), 0.0
        moves = sparse.csr_array(moves)
    if moves.shape[0] > _DENSE_STATES and (pi := _if_mixing_fast(moves)) is not None:
        return pi, 0.0
    core, rounds = _reduce(moves, _CHEAP_FILL * moves.nnz, least_share=0.02)
    n = core.shape[0]
    pi, error = _iterate(core) if n > _DENSE_STATES else (np.ones(n), math.inf)
    mantissas, exponents = np.frexp(pi)
    if error > TOLERANCE:
        smaller, further = _reduce(core, _MOST_ENTRIES, least_share=0.002)
        if smaller.shape[0] <= _MOST_DENSE_STATES and (solved := _eliminate(smaller.toarray())):
            (mantissas, exponents), error, rounds = solved, 0.0, rounds + further
    for gone, entering in reversed(rounds):
        sources = entering.indices
        found = _sums(mantissas[sources] * entering.data, exponents[sources], entering.indptr[:-1])
        places = np.argsort(np.argsort(gone, kind="stable"))
        mantissas, exponents = (
            np.r_[mantissas, found[0]][places],
            np.r_[exponents, found[1]][places],
        )
    return _normalised(mantissas, exponents), error


def without_diagonal(A: Any) -> Any:
    """A dense or CSR matrix with its diagonal removed in place."""
    if isinstance(A, np.ndarray):
        A.flat[:: len(A) + 1] = 0
    else:
        A.data[A.indices == np.repeat(np.arange(A.shape[0]), np.diff(A.indptr))] = 0
        A.eliminate_zeros()
    return A


def _normalised(mantissas: Array, exponents: Array) -> Array:
    pi = np.ldexp(mantissas, exponents - exponents.max())
    return pi / pi.sum()


def _sums(factors: Array, exponents: Array, starts: Array) -> Wide:
    """Σ factor · 2^exponent over each run of terms."""
    mantissas, shifts = np.frexp(factors)
    exponents = exponents + shifts
    tops = np.maximum.reduceat(exponents, starts)
    terms = np.ldexp(mantissas, exponents - np.repeat(tops, np.diff(starts, append=len(factors))))
    mantissas, shifts = np.frexp(np.add.reduceat(terms, starts))
    return mantissas, tops + shifts


def _reduce(moves: Any, budget: int, least_share: float) -> tuple[Any, list[tuple[Array, Any]]]:
    """Watched only outside some states, a chain is a smaller one with the same proportions.

    Each round records which states went, and the time spent in them per visit to the others.
    """
    rounds, rng = [], np.random.default_rng(0)
    while moves.shape[0] > _FEW_STATES and moves.nnz < moves.shape[0] ** 2 / 20:
        progress.report(f"{moves.shape[0]:,} states left")
        gone = _removable_states(moves, rng)
        if gone.mean() < least_share:
            break
        leaving, staying = moves[gone][:, ~gone], moves[~gone]
        entering = (staying[:, gone] @ sparse.diags_array(1 / leaving.sum(axis=1))).tocsc()
        if moves.nnz + np.diff(entering.indptr).astype(float) @ np.diff(leaving.indptr) > budget:
            break
        rounds.append((gone, entering))
        moves = without_diagonal(sparse.csr_array(staying[:, ~gone] + entering @ leaving))
    return moves, rounds


def _removable_states(moves: Any, rng: np.random.Generator) -> Array:
    """A mask of states with no move between them, few links, and no path that underflows."""
    links = sparse.csr_array(moves + moves.T)
    out, into = (np.minimum.reduceat(A.data, A.indptr[:-1]) for A in (moves, moves.tocsc()))
    safe = into * (out / moves.sum(axis=1)) >= _RAREST_MOVE
    cost = np.where(safe, np.diff(links.indptr) + rng.random(len(safe)), np.inf)
    return cost < np.minimum.reduceat(cost[links.indices], links.indptr[:-1])


def balance_by_lu(moves: Array, rates: Array) -> Array | None:
    """π of a dense chain with row sums `rates` by ordinary LU, if that lost no digits.

    LU subtracts only in its pivots. Where the multipliers under each sum to −1, the pivots are
    those that `_factor` finds by addition, and the answer is as accurate. It also shows that
    the chain is irreducible.
    """
    n, G = len(moves), np.negative(moves, order="C").T
    G.ravel("F")[:: n + 1] = rates
    G[-1] *= 0.5  # so that the last row cannot tie for a pivot
    LU, swaps, _ = lapack.dgetrf(G, overwrite_a=True)
    weights = np.ones(n)
    weights[-1] = 2
    leaks = blas.dtrmv(LU, weights, lower=True, trans=True, diag=True)[:-1]
    if swaps.tolist() != list(range(n)) or not largest(leaks) <= 2 * rounding_level(n):
        return None
    LU[-1, -1], weights[:-1] = 1, 0
    pi = substitute(LU, weights)
    listed = pi.tolist()
    return pi / math.fsum(listed) if min(listed) > 1e-100 and sum(listed) < 1e100 else None


@np.errstate(all="ignore")
def _eliminate(moves: Array) -> Wide | None:
    """π of a dense chain by LU of its generator, or None if a needed move underflows."""
    n, G = len(moves), -moves
    _factor(G, np.zeros(n))
    if not np.isfinite(G).all():  # a pivot of zero, or an overflow
        return None
    np.fill_diagonal(G, 1)
    plain = substitute(G.T, np.eye(1, n, n - 1)[0])
    if plain.min() > 1e-100 and plain.max() < 1e100:
        return np.frexp(plain)
    mantissas, exponents = np.frexp(np.ones(n))
    for k in reversed(range(n - 1)):
        sources = k + 1 + np.flatnonzero(G[k + 1 :, k])
        if not len(sources):
            return None
        terms = -G[sources, k] * mantissas[sources]
        (mantissas[k],), (exponents[k],) = _sums(terms, exponents[sources], np.zeros(1, int))
    return (mantissas, exponents) if np.isfinite(mantissas).all() else None


def _factor(G: Array, exits: Array) -> None:
    """LU in place of a matrix whose row sums are `exits`, from its off-diagonal entries (≤ 0).

    All products are SciPy's, so that NumPy's threads stay asleep.
    """
    if len(G) <= _ONE_BY_ONE:
        work = np.column_stack([G, -exits])
        for k, row in enumerate(work):
            row[k] = -row[k + 1 :].sum()
            shares = work[k + 1 :, k, None]
            shares /= row[k]
            work[k + 1 :, k + 1 :] -= shares * row[k + 1 :]
        G[:] = work[:, :-1]
        return
    a, b = slice(len(G) // 2), slice(len(G) // 2, None)
    _factor(G[a, a], exits[a] - G[a, b].sum(axis=1))
    right = blas.dtrsm(1.0, G[a, a], np.column_stack([G[a, b], exits[a]]), lower=True, diag=True)
    G[a, b], G[b, a] = right[:, :-1], blas.dtrsm(1.0, G[a, a], G[b, a], side=1)
    G[b, b] -= blas.dgemm(1.0, G[b, a], G[a, b])
    _factor(G[b, b], blas.dgemv(-1.0, G[b, a], right[:, -1], 1.0, exits[b]))


def _two_runs(moves: Any) -> Iterator[tuple[Array, Array, Array]]:
    """The chain, made lazy so that it cannot cycle, from two starts: each step's π, the other
    run's, and the step before. One run alone looks settled while a weak link carries no weight.
    """
    n = moves.shape[0]
    arriving = sparse.csr_array(moves.T)
    arriving.data *= np.repeat((1 - _LAZINESS) / moves.sum(axis=1), np.diff(arriving.indptr))
    runs = [np.ones(n), np.random.default_rng(0).random(n)]
    for step in range(_MOST_STEPS):
        previous, runs = runs[0], [_LAZINESS * pi + arriving @ pi for pi in runs]
        for pi in runs:
            pi /= pi.sum()
        progress.report(f"step {step}")
        yield runs[0], runs[1], previous


def _iterate(moves: Any) -> tuple[Array, float]:
    """π, and its ℓ1 error."""
    for pi, other, previous in _two_runs(moves):
        error = max(np.abs(pi - other).sum(), np.abs(pi - previous).sum())
        if error <= TOLERANCE / 100:
            break
    return pi, float(error)


@np.errstate(all="ignore")
def _if_mixing_fast(moves: Any) -> Array | None:
    """π by iteration, if every state's probability soon settles to its own last digits."""
    allowed = np.full(3, np.inf)
    for pi, other, previous in islice(_two_runs(moves), 9, None, 10):
        errors = np.abs(pi - other) + np.abs(pi - previous)
        # While a rare state drains towards its probability, its relative error stays the same.
        falling = np.array([largest(errors / pi), errors.sum(), pi.min()])
        if falling[0] <= TOLERANCE / 100:
            return pi
        if not np.any(falling < allowed) or falling[2] < _RAREST_MOVE:
            break
        allowed = falling / 3
    return None
