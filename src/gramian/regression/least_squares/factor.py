"""Factor XᵀX + αI: from the Gram matrix while that can be trusted, and otherwise by QR.

Either way the rank is decided on centred columns, each measured against its own rounding level.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.moments import Moments, r_factor
from gramian.core.products import project
from gramian.core.sparse import shift_filled
from gramian.core.threads import interruptible
from gramian.core.tiles import TILE_ELEMENTS
from gramian.regression.least_squares.problem import Problem, norms
from gramian.regression.least_squares.ties import Ties, make_ties
from gramian.regression.least_squares.triangular import (
    GRAM_CONDITION,
    equilibrated_cholesky,
    invert,
    row_norms,
)

PRODUCT_ROUNDING = 100 * EPS  # of a product of two columns, relative to their norms
MOST_REFITTED = 64  # columns in a tie whose coefficients are found afresh
FAVOURS = 1e4, 1e7, 1e10  # by which the largest column is preferred to the smallest, for the basis
TINY = float(np.finfo(float).tiny)


def _product(rows: Array, M: Array) -> Array:
    return rows @ M if len(rows) < 128 else project(rows, None, M)


@dataclass(frozen=True, eq=False)
class Factor:
    """(AᵀA + αI)⁻¹ = W Wᵀ / scale·scaleᵀ on the basis columns of the centred, weighted data A.

    Attributes:
        mean, spread: Of every column; `spread` is the norm of the column of A.
        contraction: About how much of the error one step of refinement leaves.
        vagueness: About how far the data's rounding leaves the ties uncertain.
    """

    mean: Array
    spread: Array
    ties: Ties
    scale: Array
    W: Array
    condition: float
    contraction: float
    vagueness: float
    route: str

    @property
    def rank(self) -> int:
        return len(self.W)

    def whiten(self, rows: Array) -> Array:
        """Coordinates of centred rows, or of gradients, in which AᵀA + αI is the identity."""
        return _product(self.ties.pull(rows) / self.scale, self.W)

    def unwhiten(self, z: Array) -> Array:
        """Coefficients on the basis columns, from whitened coordinates."""
        return _product(z, self.W.T) / self.scale

    def coefficients(self, z: Array) -> Array:
        """The coefficients of least norm, on all columns, from whitened coordinates."""
        return self.ties.lift(self.unwhiten(z))

    def root(self) -> Array:
        """R, of `rank` rows, with RᵀR = AᵀA + αI on the span of the rows of A."""
        R = linalg.solve_triangular(self.W, np.diag(self.scale))
        out = np.empty((self.rank, len(self.mean)))
        out[:, self.ties.basis], out[:, self.ties.dependent] = R, R @ self.ties.T
        return out

    def singular_values(self) -> Array:
        return linalg.svdvals(self.root())


def column_noise(problem: Problem, mean: Array, spread: Array) -> Array:
    """How far each column may be off: by its storage, and by the rounding of a factorisation."""
    size = np.hypot(spread, problem.weight**0.5 * mean)
    storage, factoring = problem.noise
    return storage * size + factoring * spread


def _relate(W: Array, R12: Array, noise: Array, squaring: float) -> tuple[Array, Array]:
    """T with A[:, dependent] = A[:, basis] T, and how far the two sides may differ by rounding.

    An entry that rounding alone could explain is set to zero. Left in, it would let a large column
    stand in for a small one that it has nothing to do with. `squaring` is the further error of an
    R12 that comes from a Gram matrix.
    """
    T = W @ R12
    if not R12.shape[1]:
        return T, np.empty(0)
    slack = noise[len(W) :] + noise[: len(W)] @ np.abs(T)
    doubt = slack + squaring * (1 + np.abs(T).sum(axis=0))
    faint = np.abs(T) <= np.minimum(np.outer(row_norms(W), doubt), 1e-3)
    # Among nearly dependent columns such entries offset the errors of others, which must follow.
    risky = np.flatnonzero(np.abs(T * faint).sum(axis=0) > slack / 4)
    misfits = norms(linalg.solve_triangular(W, (T * faint)[:, risky], check_finite=False), axis=0)
    for j in risky[misfits > slack[risky] / 4]:
        if len(kept := np.flatnonzero(~faint[:, j])) <= MOST_REFITTED:
            columns = linalg.solve_triangular(W, 1.0 * (np.arange(len(W))[:, None] == kept))
            refitted = np.linalg.lstsq(columns, R12[:, j])[0]
            if norms(R12[:, j] - columns @ refitted) <= doubt[j] / 4:
                T[kept, j] = refitted
                continue
        faint[:, j] = False
    T[faint] = 0.0
    return T, slack


def _pivoted_qr(A: Array) -> tuple[Array, Array]:
    return interruptible(lambda: linalg.qr(A, mode="r", pivoting=True), 8 * A.size * len(A))


class _Columns(NamedTuple):
    """Of each column: `noise` is relative to `scale`, by which it was divided."""

    mean: Array
    spread: Array
    scale: Array
    noise: Array

    def _as_ordered(self, R: Array, order: Array, route: str) -> tuple[Factor, Array]:
        basis, dependent, scale = order[: len(R)], order[len(R) :], self.scale
        W, condition = invert(R[:, : len(R)])
        vagueness = float(row_norms(W) @ self.noise[basis])
        squaring = PRODUCT_ROUNDING * condition if route == "gram" else 0.0
        T, slack = _relate(W, R[:, len(R) :], self.noise[order], squaring)
        ties, contraction = make_ties(basis, dependent, T, scale), min(1.0, 10 * vagueness)
        if route == "gram":
            contraction = squaring * condition + (vagueness if len(ties.tied) else 0.0)
        figures = condition, contraction, vagueness, route
        factor = Factor(self.mean, self.spread, ties, scale[basis], W, *figures)
        return factor, slack * scale[dependent]

    def factor(self, R: Array, order: Array, route: str) -> tuple[Factor, Array]:
        """From the R of the scaled columns in `order`, with how far each tie may be off.

        Where small columns stand in for large ones, the large ones become the basis if they can.
        """
        found = self._as_ordered(R.copy("K") if len(R) < len(order) else R, order, route)
        for favour in FAVOURS:
            if not found[0].ties.is_lopsided:
                break
            sizes, live = np.log(self.scale[order]), self.spread[order] > 0
            power = np.interp(sizes, [sizes[live].min(), sizes[live].max()], [-1, 0])
            weights = favour**power / np.where(live, self.noise[order], 1.0)
            turned, pivots = _pivoted_qr(R * weights)
            again = self._as_ordered(turned / weights[pivots], order[pivots], route)
            if not again[0].vagueness <= max(1e-5, 2 * found[0].vagueness):
                break
            found = again
        return found


def _ties_hold(problem: Problem, mean: Array, spread: Array, ties: Ties, slack: Array) -> bool:
    """Check against the data what the Gram matrix, with half the digits, only suggests."""
    X, weights, involved = problem.X, problem.weights, ties.involved
    T, null = ties.T[ties.tied], ties.null_space()
    if is_sparse := sparse.issparse(X):
        X, mean = shift_filled(X, mean, weights)
    # One product is quickest for a few ties, where the means are too small to cost digits.
    near = problem.weight**0.5 * np.abs(mean) <= 4 * spread
    direct = is_sparse or (len(slack) <= 16 and X.dtype == np.float64 and near[involved].all())
    height = TILE_ELEMENTS // len(slack if direct else involved) + 1

    @np.errstate(over="ignore", invalid="ignore")
    def work(rows: slice) -> Array:
        total = np.zeros(len(slack))
        for start in range(rows.start, rows.stop, height):
            part = slice(start, min(start + height, rows.stop))
            if direct:
                misfit = X[part] @ null - mean @ null
            else:
                A = X[part][:, involved] - mean[involved]
                misfit = A[:, len(T) :] - A[:, : len(T)] @ T
            misfit /= slack
            weighted = misfit if weights is None else misfit * weights[part, None]
            total += np.vecdot(weighted.T, misfit.T)
        return total

    cost = X.size / X.shape[0] * (1 + 0.03 * len(slack)) + 2 * len(slack)
    return bool(np.all(summarise_rows(work, X.shape[0], cost) <= 1))


def factor_by_gram(problem: Problem, summary: Moments) -> Factor | None:
    """The fast route, or None if it cannot vouch for itself. Overwrites `summary.scatter`."""
    G, mean = summary.scatter, summary.mean
    if not np.isfinite(G.diagonal()).all():
        return None
    spread = np.sqrt(np.maximum(G.diagonal(), 0))
    R, order, scale = equilibrated_cholesky(G, problem.alpha, pivot=not problem.alpha)
    if problem.alpha and len(R) < len(G):
        return None
    noise = np.maximum(column_noise(problem, mean, spread) / scale, TINY)
    factor, slack = _Columns(mean, spread, scale, noise).factor(R, order, "gram")
    if factor.condition > GRAM_CONDITION or factor.vagueness > 0.1:
        return None
    if len(slack) and not _ties_hold(problem, mean, spread, factor.ties, np.maximum(slack, TINY)):
        return None
    return factor


def _refactor(factor: Factor, R: Array, alpha: float, ties: Ties) -> Factor:
    """Factor ‖R·lift(u)‖² + α‖lift(u)‖² as it is, since ties hold only to rounding."""
    stack = ties.pull(R)
    if alpha:
        stack = np.vstack([stack, np.sqrt(alpha) * ties.lift(np.eye(factor.rank)).T])
    scale = norms(stack, axis=0)
    W, condition = invert(r_factor(stack / scale))
    return replace(factor, ties=ties, scale=scale, W=W, condition=condition)


def reveal_rank(problem: Problem, mean: Array, R: Array) -> Factor:
    """Decide the rank and the ties from the R of `problem.triangle`, whatever the penalty."""
    spread = norms(R, axis=0)
    noise = np.maximum(column_noise(problem, mean, spread), TINY)
    pivoted, order = _pivoted_qr(R / noise)
    rank = np.count_nonzero(np.abs(pivoted.diagonal()) > 1)
    scale = np.where(spread > 0, spread, 1.0)
    columns = _Columns(mean, spread, scale, noise / scale)
    return columns.factor(pivoted[:rank] * columns.noise[order], order, "qr")[0]


def penalise(problem: Problem, factor: Factor, R: Array) -> Factor:
    """Complete what `reveal_rank` began, with the penalty and the sharing among tied columns."""
    ties = factor.ties
    if not problem.alpha and not len(ties.tied):
        return factor
    shared = _refactor(factor, R, problem.alpha, ties)
    reach = norms(shared.coefficients(np.eye(factor.rank)), axis=0)
    if column_noise(problem, factor.mean, factor.spread) @ reach <= max(0.5, 10 * factor.vagueness):
        return shared
    # Columns that fade into rounding, as high powers do, are tied only vaguely. The shortest
    # solution would lean on their rounding errors, so the dependent ones are left out instead.
    return _refactor(factor, R, problem.alpha, replace(ties, share=0 * ties.share))


def factor_by_qr(problem: Problem) -> Factor:
    """The careful route, for any shape and rank."""
    mean, R = problem.triangle()
    return penalise(problem, reveal_rank(problem, mean, R), R)
