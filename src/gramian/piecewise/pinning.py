"""Very tall problems, after Portnoy and Koenker: most rows are clearly on one side of the fit.

A guess comes from the caller or from a sample. The rows nearest a kink under it stay undecided, and
the others are pinned: replaced by their weighted means, one for each straight part of the loss. By
convexity that can only lower the objective, so the small problem's dual bounds the whole. One more
pass shows whether the pinned rows stayed on their sides, and so the two have the same solution.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.parts import Part, Parts
from gramian.core.products import back_project
from gramian.piecewise.gap import gap_certificate, total_loss
from gramian.piecewise.problem import Problem, Solution, centred, entries_per_row
from gramian.piecewise.sampling import Pose, least, sample

Function = tuple[Array, float]  # w and b
FirstGuess = tuple[Function, int]  # with the number of rows to leave undecided

FEWEST_ROWS = 6000
MOST_VALUES = 2**26  # held for the undecided rows
SETTLED = 1e-12  # what the pinned rows may add to the relative gap
CORRECTIONS = 3  # of the caller's guess, before it is given up
TIE = 1e-12  # a residual this near a kink, beside the size of its terms, is on it
# Rows are pooled above the fit, below it, and on each kink: discrete data can put many there.
ABOVE, BELOW, ON_UPPER, ON_LOWER = POOLS = (1, 2, 4, 8)


def _band_size(n: int, d: int) -> int:
    """A sample of m rows leaves about 4n·√(d/m) in doubt. This m makes the two equal."""
    return int((4 * n * np.sqrt(d + 1)) ** (2 / 3))


def worth_pinning(n: int, d: int, gain: float = 3.5) -> bool:
    return n >= FEWEST_ROWS and n > gain * _band_size(n, d)


@dataclass(frozen=True, eq=False)
class _Guess:
    """A function that decides the sides, and later ones under which rows crossed over."""

    origin: Array
    precision: Array
    level: float
    functions: tuple[Function, ...]

    def place(self, p: Problem) -> tuple[Array, Array]:
        """Each row's pools, and how far it is from leaving them, beside the error of its fit."""
        n = len(p.target)
        pools, distance = np.empty(n, np.uint8), np.empty(n)

        def work(rows: slice) -> None:
            A, target = centred(p.X[rows], self.origin), p.target[rows]
            fits = [A @ w + (b + self.origin @ w) for w, b in self.functions]
            r, tie = target - fits[0], TIE * (abs(target) + self.level)
            over, under = r - p.epsilon, -r - p.epsilon
            pools[rows] = ABOVE * (over > tie) + BELOW * (under > tie)
            pools[rows] |= np.uint8(ON_UPPER) * (abs(over) <= tie)
            pools[rows] |= np.uint8(ON_LOWER) * (abs(under) <= tie)
            room = np.minimum(abs(over), abs(under))
            for fit in fits[1:]:
                move = fits[0] - fit
                room = np.minimum(room, np.sign(over) * (over + move))
                room = np.minimum(room, np.sign(under) * (under - move))
            room /= np.sqrt(1 + (A * A) @ self.precision)
            distance[rows] = np.where(p.upper[rows] > p.lower[rows], room, np.inf)

        for_rows(work, n, 20 + 3 * entries_per_row(p.X))
        return pools, distance


def _pooled_bounds(p: Problem, pools: Array) -> Array:
    """The multiplier that each row would have in each pool."""
    bounds = (p.upper, p.lower, p.upper, p.lower)
    return np.array([bound * (pools & pool > 0) for pool, bound in zip(POOLS, bounds, strict=True)])


@dataclass(frozen=True, eq=False)
class _Band:
    """The undecided rows, and for each pool the sums of bound·(x − origin, target, 1)."""

    rows: Problem
    pools: Array
    distance: Array
    positions: Array
    sums: Array

    def cut(self, size: int, origin: Array) -> "_Band":
        kept, pinned = least(self.distance, size), self.pools.copy()
        pinned[kept] = 0
        p, bounds = self.rows, _pooled_bounds(self.rows, pinned)
        sums = np.c_[back_project(p.X, origin, bounds.T).T, bounds @ p.target, bounds.sum(axis=1)]
        fields = (x[kept] for x in (self.pools, self.distance, self.positions))
        return _Band(p.take(kept), *fields, self.sums + sums)  # type: ignore[call-arg]

    def reduced(self, origin: Array) -> Problem:
        """The undecided rows and then the pools' means, measured from the origin."""
        total = self.sums[:, -1]
        means = self.sums / np.where(total == 0, 1, total)[:, None]
        rows = replace(self.rows, X=centred(self.rows.X, origin))
        X = sparse.csr_array(means[:, :-2]) if sparse.issparse(rows.X) else means[:, :-2]
        lower, upper = total.clip(max=0), total.clip(min=0)
        return rows.followed_by(replace(rows, X=X, target=means[:, -2], lower=lower, upper=upper))


def _placed(p: Problem, guess: _Guess) -> _Band:
    sums = np.zeros((len(POOLS), p.X.shape[1] + 2))
    return _Band(p, *guess.place(p), np.arange(len(p.target)), sums)


def _band_of(pose: Pose, guess: _Guess, size: int, part: Part) -> _Band:
    return _placed(pose(part), guess).cut(size, guess.origin)


def _merge(size: int, origin: Array, a: _Band, b: _Band) -> _Band:
    pools, distance = np.append(a.pools, b.pools), np.append(a.distance, b.distance)
    rows, positions = a.rows.followed_by(b.rows), np.append(a.positions, b.positions)
    return _Band(rows, pools, distance, positions, a.sums + b.sums).cut(size, origin)


def _loss(pose: Pose, origin: Array, found: Solution, part: Part) -> float:
    return total_loss(pose(part), origin, found.w, found.b)


def _guess(rows: Problem, function: Function) -> _Guess:
    origin, some = (
        rows.origin,
        slice(None, None, 1 + len(rows.target) // (100 * (rows.X.shape[1] + 40))),
    )
    A = centred(rows.X[some], origin)
    variance = np.asarray((A * A).mean(axis=0))
    level = float(np.quantile(abs(rows.target), 0.99))
    # A row in a column that the sample never saw vary is sure to stay undecided.
    return _Guess(origin, 1 / np.maximum(variance, 1e-100), level, (function,))


def solve_pinned(
    parts: Parts,
    pose: Pose,
    solve: Callable[[Problem, float, int], Solution],
    tol: float,
    max_iter: int,
    first: FirstGuess | None = None,
) -> Solution:
    """Costs must be finite. The number of undecided rows grows until the solution is certain."""
    n, d = parts.summarise(lambda part: part.X.shape[0]), parts.n_columns
    in_memory = isinstance(parts, Part)
    most = n // 2 if in_memory else MOST_VALUES // (d + 1)
    size, iterations = min(_band_size(n, d) if worth_pinning(n, d) else n, most), 0
    guess, last_excess = None, np.inf
    if first and isinstance(parts, Part):
        guess, size = _guess(pose(parts), first[0]), first[1]
    while True:
        if guess is None:
            rows = sample(parts, pose, size)
            found = solve(rows, tol, max_iter)
            if size >= n:
                return replace(found, multipliers=np.empty(0))
            guess = _guess(rows, (found.w, found.b))
        origin = guess.origin
        if isinstance(parts, Part):
            band = (whole := _placed(pose(parts), guess)).cut(size, origin)
        else:
            merge = partial(_merge, size, origin)
            band = parts.summarise(partial(_band_of, pose, guess, size), merge)
        small = solve(reduced := band.reduced(origin), tol, max_iter)
        found, iterations = replace(small, b=small.b - origin @ small.w), small.iterations
        objective = reduced.penalty(found.w) + parts.summarise(partial(_loss, pose, origin, found))
        excess = (objective - small.objective) / objective if objective else 0.0
        if excess <= min(tol, SETTLED) or size >= most or iterations >= max_iter:
            break
        if first and len(guess.functions) > CORRECTIONS:
            break
        if first or excess < min(1e-3, last_excess / 2):  # some rows crossed over: take them in
            guess, growth = replace(guess, functions=(*guess.functions, (found.w, found.b))), 1.3
        else:
            guess, growth = None, 2.5
        size, last_excess = min(int(growth * size), most), excess if guess else np.inf

    a = np.empty(0)
    if in_memory:
        total, k = band.sums[:, -1], len(band.positions)
        shares = small.multipliers[k:] / np.where(total == 0, 1, total)
        a = shares @ _pooled_bounds(whole.rows, whole.pools)
        a[band.positions] = small.multipliers[:k]
    gap = objective - small.bound
    return Solution(found.w, found.b, a, gap_certificate(gap, objective, tol), iterations)
