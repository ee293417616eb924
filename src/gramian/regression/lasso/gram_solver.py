"""Coordinate descent on a Gram matrix, finished by an exact solve on the support."""

import numpy as np
from scipy.linalg import lapack

from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel
from gramian.regression.lasso.factor import DEPENDENT, finish
from gramian.regression.lasso.problem import ROUNDING, TIE
from gramian.regression.lasso.ties import least_norm

BULK = 48  # from this many new columns on, LAPACK makes a factor sooner than updates do
DOUBTFUL_PIVOT, IDLE_ROUNDS = 1e-5, 50
LONGEST_WORK = 2e8  # products in one call, so that Ctrl-C is heard


@kernel(inline="always")
def coordinate_minimum(
    w: float, g: float, square: float, l1: float, l2: float, positive: bool, noise: float
) -> float:
    """The best value of one coefficient, given its pull g. Rounding alone leaves it at 0."""
    target = g + square * w
    excess = (target if positive else abs(target)) - l1
    return np.copysign(excess, target) / (square + l2) if excess > noise and square > 0 else 0.0


@kernel(REORDER)
def _subtract_row(g: Array, G: Array, j: int, factor: float) -> None:
    for k in range(len(g)):
        g[k] -= factor * G[j, k]


@kernel()
def _measure(
    G: Array,
    anchor: Array,
    anchor_pull: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    norms: Array,
    size: float,
    w: Array,
    g: Array,
    noise: Array,
) -> tuple[float, int]:
    """Set the pull and its rounding afresh. Returns the KKT violation, and the zeros that tie."""
    for j in range(len(w)):
        g[j] = anchor_pull[j]
        size += norms[j] * abs(w[j])
    for j in range(len(w)):
        if w[j] != anchor[j]:
            _subtract_row(g, G, j, w[j] - anchor[j])
    worst, n_tied = 0.0, 0
    for j in range(len(w)):
        noise[j] = ROUNDING * norms[j] * size
        if norms[j] > 0:
            if w[j] == 0:
                off = (g[j] if positive else abs(g[j])) - l1[j]
                n_tied += off >= -TIE * norms[j] * size and l2[j] < DOUBTFUL_PIVOT * G[j, j]
            else:
                off = abs(g[j] - l2[j] * w[j] - np.copysign(l1[j], w[j]))
            if off > 0:
                worst = max(worst, off / (norms[j] * size))
    return worst, n_tied


@kernel()
def _sweep(
    G: Array,
    l1: Array,
    l2: Array,
    positive: bool,
    noise: Array,
    n_factored: int,
    w: Array,
    g: Array,
) -> tuple[int, bool]:
    """Sweep until that has cost what the factor would. Returns the support's size, and if done."""
    work = 0.0
    while True:
        support, settled = 0, True
        for j in range(len(w)):
            new = coordinate_minimum(w[j], g[j], G[j, j], l1[j], l2[j], positive, noise[j])
            if new != w[j]:
                settled &= abs(new - w[j]) * (G[j, j] + l2[j]) <= noise[j]
                _subtract_row(g, G, j, new - w[j])
                w[j] = new
            support += new != 0
        work += (support + 4.0) * len(w)
        price = min((support - n_factored) / 2, support / 20 + BULK / 4) * support**2
        if settled or work >= min(price, LONGEST_WORK):
            return support, settled


@kernel()
def _least_pivot(R: Array, order: Array, size: int, norms: Array) -> float:
    least = 1.0
    for i in range(size):
        least = min(least, (R[i, i] / norms[order[i]]) ** 2)
    return least


class GramSolver:
    """Minimises ½(w − a)ᵀG(w − a) − gᵀ(w − a) + Σ l1|w| + ½ Σ l2·w², for any strengths.

    The anchor a is a point where the pull g is known. Each solve starts from `w`, the end of the
    last, and keeps its factor. `y_norm` is the scale of the residuals. `tied` says that the last
    solution has columns at their bounds which the factor lacks.
    """

    def __init__(self, y_norm: float, positive: bool) -> None:
        self.y_norm, self.positive, self.tied = y_norm, positive, False
        self.w = self.l2 = np.empty(0)
        self.R, self.order, self.size = np.empty((0, 0)), np.empty(0, np.intp), 0

    def pose(self, G: Array, anchor: Array, pull: Array) -> None:
        """Set the problem. After the first, G may only gain rows and columns."""
        self.G, self.norms = np.ascontiguousarray(G), np.sqrt(np.maximum(G.diagonal(), 0))
        self.drowned = DEPENDENT * G.diagonal()  # a ridge below this does not decide ties
        self.anchor, self.pull = np.array(anchor), np.array(pull)
        self.w = np.concatenate([self.w, anchor[len(self.w) :]])
        self.g, self.noise = np.empty(len(G)), np.empty(len(G))

    @property
    def doubtful(self) -> bool:
        """Whether the support is so ill-conditioned that the rounding of G shows in w."""
        return bool(_least_pivot(self.R, self.order, self.size, self.norms) < DOUBTFUL_PIVOT)

    def solve(self, l1: Array, l2: Array, max_rounds: int) -> tuple[Array, int]:
        """The minimum (of least norm, if there are several), and the rounds that it took."""
        G, w, g, noise, positive = self.G, self.w, self.g, self.noise, self.positive
        known = G, self.anchor, self.pull, l1, l2, positive, self.norms, self.y_norm
        if l2.any() or self.l2.any():
            self.size *= np.array_equal(l2, self.l2)
        ridged = l2 > self.drowned
        self.l2, unique = l2, np.count_nonzero(ridged) >= len(w) - 1

        best, n_tied = _measure(*known, w, g, noise)
        rounds, record = 0, (best, 0)
        runaway = noise.sum() / ROUNDING  # from here on, rounding is as large as the first pulls
        while rounds < max_rounds:
            rounds += 1
            support, settled = _sweep(G, l1, l2, positive, noise, self.size, w, g)
            if support and not (settled and unique and support > BULK):
                self._prepare_factor(support)
                self.size = finish(G, g, l1, l2, positive, noise, w, self.R, self.order, self.size)
            self.size *= support > 0
            violation, n_tied = _measure(*known, w, g, noise)
            if not noise.sum() <= runaway:  # rounding has given G some negative curvature
                w[:], self.size, self.tied = self.anchor, 0, True
                return w.copy(), rounds
            if violation <= 2 * ROUNDING or best <= 2 * violation <= TIE:
                break
            best, record = violation, min(record, (violation, rounds))
            if rounds > record[1] + IDLE_ROUNDS and (
                self.doubtful or np.count_nonzero(w) > self.size
            ):
                break  # G has too few digits, and the rows must finish
        self.tied = bool(n_tied or np.count_nonzero(w) > self.size)
        if self.tied and not unique:
            tied = (g if positive else np.abs(g)) - l1 >= -TIE / ROUNDING * noise
            signs = np.ones(len(w)) if positive else np.sign(g) * (l1 > 0)
            R, basis = self.R[: self.size, : self.size], self.order[: self.size]
            return least_norm(G, R, basis, tied & ~ridged & (self.norms > 0), signs, w), rounds
        return w.copy(), rounds

    def _prepare_factor(self, n_support: int) -> None:
        """Make room for the support, and factor it afresh if much of it is new."""
        if (needed := n_support + 1) > len(self.R):
            room, old = (needed + needed // 2) | 9, self.R[: self.size, : self.size]
            self.R, self.order = np.zeros((room, room)), np.resize(self.order, room)
            self.R[: self.size, : self.size] = old
        if n_support - self.size < BULK + n_support // 8:
            return
        # Small terms go last, where they are cheap to remove.
        support = np.flatnonzero(self.w)
        support = support[np.argsort(-np.abs(self.w[support]) * self.norms[support], kind="stable")]
        block = self.G.take(support, 0).take(support, 1)
        block.flat[:: n_support + 1] += self.l2[support]
        lower, failed = lapack.dpotrf(block.T, lower=True, overwrite_a=True, clean=False)
        size = failed - 1 if failed else n_support
        sound = lower.diagonal()[:size] ** 2 > DEPENDENT * self.norms[support[:size]] ** 2
        self.size = size = int(size if sound.all() else sound.argmin())
        self.R[:size, :size], self.order[:size] = lower.T[:size, :size], support[:size]
