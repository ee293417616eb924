"""Losses with rounded kinks and a penalty, by Newton's method with a line search.

The objective is quadratic while the same rows stay on the curved part of their loss, so a step that
leaves that set alone lands on the solution. A pass sums the gradient and the Hessian over the set.
This solves the squared hinge, and gives a close guess for the hinge.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gramian.core import progress
from gramian.core.arrays import EPS, Array, frozen
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part, Parts
from gramian.core.products import back_project, project
from gramian.piecewise.gap import BACKWARD_ERROR, gap_certificate, penalty_gap
from gramian.piecewise.orthant import orthant_step
from gramian.piecewise.problem import TINY, Problem, Solution, design
from gramian.piecewise.sampling import Pose, sample
from gramian.piecewise.systems import LARGEST_FACTOR, inverse, weighted_gram

SMALL = 2**18  # entries of a matrix for which threads would only cost time
SMOOTHED_COLUMNS = 400  # with more, coordinate descent is worth trying first
NEWTON_STEPS = 80  # beyond these the margin is nearly hard, which suits the interior point
LINE_STEPS = 30
# A guess narrows the curved part this many times, by at most this factor, with so many steps each.
NARROWINGS, NARROWING, GUESS_STEPS = 7, 6.0, 12


def suits_newton(p: Problem) -> bool:
    return p.X.shape[1] <= min(1.3 * p.X.shape[0] + 20, LARGEST_FACTOR)


def can_smooth(p: Problem) -> bool:
    return p.ridge > 0 and not p.epsilon and p.X.shape[1] <= SMOOTHED_COLUMNS


@kernel(REORDER)
def _pulls(losses: tuple[Array, ...], f: Array, pulls: Array, weights: Array) -> Array:
    """Fill in the multipliers a by sign, and the Hessian's weights; give Σ½ar and Σ|a| by sign."""
    target, lower, upper, stiffness = losses
    loss_up = loss_down = up = down = 0.0
    for i in range(len(f)):
        r = target[i] - f[i]
        a = stiffness[i] * r
        weights[i] = stiffness[i] * ((lower[i] < a) & (a < upper[i]))
        rise, fall = min(max(a, 0.0), upper[i]), max(min(a, 0.0), lower[i])
        pulls[0, i], pulls[1, i] = rise, fall
        loss_up, loss_down = loss_up + rise * r, loss_down + fall * r
        up, down = up + rise, down - fall
    return np.array([loss_up / 2, loss_down / 2, up, down])


@kernel(REORDER)
def _along(losses: tuple[Array, ...], f: Array, q: Array, t: float) -> complex:
    """The loss's first and second derivatives at f + t·q, as one number that sums over parts."""
    target, lower, upper, stiffness = losses
    slope = bend = 0.0
    for i in range(len(f)):
        a = stiffness[i] * (target[i] - f[i] - t * q[i])
        slope -= min(max(a, lower[i]), upper[i]) * q[i]
        bend += stiffness[i] * q[i] * q[i] * ((lower[i] < a) & (a < upper[i]))
    return complex(slope, bend)


@dataclass(eq=False)
class _Sums:
    """The totals of `_pulls`, Aᵀa for each sign, and the lower triangle of the loss's Hessian."""

    totals: Array
    pulls: Array
    hessian: Array

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*(getattr(self, name) + getattr(other, name) for name in vars(self)))


class _Rows:
    """One part, with its design A. What it remembers between calls only saves work."""

    def __init__(self, p: Problem, A: Any) -> None:
        self.A, self.losses = A, tuple(map(frozen, (p.target, p.lower, p.upper, p.costs)))
        self.slack = 0.02 if A.size < TINY else 1e-4  # the share of a slope that a search may leave
        self.threaded = A.size >= SMALL and isinstance(A, np.ndarray)
        self.times = partial(project, A, None) if self.threaded else A.dot
        self.back = partial(back_project, A, None) if self.threaded else A.T.dot
        self.beta = self.direction = self.f = self.q = self.hessian = self.peak = np.empty(0)
        self.weights, self.pulls, self.ridge = self.f, np.empty((2, len(p.target))), p.ridge

    def sums(self, beta: Array) -> _Sums:
        self.beta, self.f = beta, self.times(beta)
        before, self.weights = self.weights, np.empty(len(self.f))
        totals = _pulls(self.losses, self.f, self.pulls, self.weights)
        if self.A.size < TINY:
            self.hessian = weighted_gram(self.A, self.weights)
        elif not self._update_hessian(before):
            curved = np.flatnonzero(self.weights > 0)
            narrow = isinstance(self.A, np.ndarray) and self.A.shape[1] < 50  # dearer to copy
            few = 0 < len(curved) <= (0.25 if narrow else 0.7) * len(self.f)
            self.hessian = self._gram(curved if few else slice(None), self.weights)
            self.peak = self.hessian.diagonal()
        return _Sums(totals, self.back(self.pulls.T).T, self.hessian)

    def _gram(self, rows: Array | slice, weights: Array) -> Any:
        return weighted_gram(self.A[rows], weights) if len(weights := weights[rows]) else 0.0

    def _update_hessian(self, before: Array) -> bool:
        """Account for the rows that crossed a kink, if they are few and little cancels."""
        if not self.hessian.size:
            return False
        came, went = np.flatnonzero(self.weights > before), np.flatnonzero(self.weights < before)
        if len(came) + len(went) >= np.count_nonzero(self.weights > 0):
            return False
        self.hessian = self.hessian + (self._gram(came, self.weights) - self._gram(went, before))
        self.peak = np.maximum(self.peak, self.hessian.diagonal())
        return bool((self.peak < 1e6 * (self.hessian.diagonal() + self.ridge)).all())

    def along(self, beta: Array, direction: Array, t: float) -> complex:
        if beta is not self.beta:
            self.beta, self.f = beta, self.times(beta)
        if direction is not self.direction:
            self.direction, self.q = direction, self.times(direction)
        return _along(self.losses, self.f, self.q, t)


@dataclass(frozen=True, eq=False)
class _Stream:
    """As `_Rows`, for rows that are read afresh in each pass."""

    parts: Parts
    pose: Pose
    origin: Array
    slack = 0.1  # each trial costs a pass over a file

    def _summarise(self, summarise: Callable[[_Rows], Any]) -> Any:
        pose, origin = self.pose, self.origin  # what goes to a worker must not hold the parts

        def of_part(part: Part) -> Any:
            p = pose(part)
            return summarise(_Rows(p, design(p.X, origin, p.intercept)))

        return self.parts.summarise(of_part)

    def sums(self, beta: Array) -> _Sums:
        return self._summarise(lambda rows: rows.sums(beta))

    def along(self, beta: Array, direction: Array, t: float) -> complex:
        return self._summarise(lambda rows: rows.along(beta, direction, t))


def _line_search(
    loss: Callable[[float], complex], slope: float, bend: float, enough: float, longest: float
) -> float:
    """Where the slopes of `loss` and a parabola add to 0 within `enough`, or else `longest`."""
    t, low, high = 1.0, 0.0, np.inf
    for _ in range(LINE_STEPS):
        found = loss(t) + complex(slope + t * bend, bend)
        if not abs(found.real) > enough or (t == longest and found.real < 0):
            break
        low, high = (t, high) if found.real < 0 else (low, t)
        t -= found.real / (found.imag or np.nan)
        t = t if low < t < high else (low + min(high, 3 * low + 1)) / 2
        t = min(t, longest)
    return t


def _steps(rows: _Rows | _Stream, p: Problem, beta: Array) -> Iterator[tuple[Array, _Sums, float]]:
    """Each β with its sums, and about what share of the objective the next step would remove."""
    curvature, d = np.zeros(len(beta)), p.X.shape[1]
    curvature[:d] = p.ridge
    while True:
        sums = rows.sums(beta)
        pull, loss = sums.pulls[0] + sums.pulls[1], sums.totals[0] + sums.totals[1]
        if p.l1:
            pressure, direction, longest = orthant_step(sums.hessian, beta, pull, loss, p.l1, d)
        else:
            pressure, longest = curvature * beta, np.inf
            direction = inverse(sums.hessian, curvature)(pull - pressure)
        decrement = float((pull - pressure).dot(direction))
        if not 0 < decrement < np.inf:
            yield beta, sums, 0.0
            return
        yield beta, sums, decrement / (loss + beta.dot(pressure))
        slope, bend = float(pressure.dot(direction)), float(direction.dot(curvature * direction))
        along = partial(rows.along, beta, direction)
        t = _line_search(along, slope, bend, rows.slack * decrement, longest)
        beta, before = beta + t * direction, beta
        if p.l1:  # what has reached 0 must be exactly 0
            beta[abs(beta) <= 4 * EPS * abs(before)] = 0


def _gap(p: Problem, beta: Array, sums: _Sums) -> tuple[float, float]:
    """The duality gap and the objective, with the heavier class's multipliers scaled to balance."""
    w, losses, sizes = beta[: p.X.shape[1]], sums.totals[:2], sums.totals[2:].tolist()
    factors = np.array([min(sizes) / x if p.intercept and x else 1.0 for x in sizes])
    # By Cauchy–Schwarz, the columns' norms bound the rounding in the residuals and in their sums.
    norms, loss = np.sqrt(abs(sums.hessian.diagonal())), losses[0] + losses[1]
    doubt = norms * (BACKWARD_ERROR * (2 * loss) ** 0.5 + 8 * EPS * norms.dot(abs(beta)))
    share, gap = penalty_gap(p.ridge, p.l1, w, factors.dot(sums.pulls)[: len(w)], doubt[: len(w)])
    return float(gap + losses.dot((1 - share * factors) ** 2)), p.penalty(w) + loss


def _start(parts: Parts, pose: Pose, tol: float, max_iter: int) -> tuple[Problem, Array]:
    """Some of the rows, and β about their origin: fitted to them if they are a sample."""
    d = parts.n_columns
    size = max(4000, min(60 * d, 2**23 // d))
    if isinstance(parts, Part) and parts.X.shape[0] < 8 * size:
        return (p := pose(parts)), np.zeros(d + p.intercept)
    p = sample(parts, pose, size)
    found = newton(Part(p.X), lambda _: p, tol, max_iter)
    return p, p.unknowns(found.w, found.b)


@np.errstate(all="ignore")
def newton(
    parts: Parts, pose: Pose, tol: float, max_iter: int, start: Array | None = None
) -> Solution:
    """The solution of a squared hinge to rounding, or the last of `max_iter` steps.

    Rows in memory may come with a `start`, as `Problem.unknowns` gives it.
    """
    if start is not None and isinstance(parts, Part):
        p = pose(parts)
    else:
        p, start = _start(parts, pose, tol, max_iter)
    stalls = 0
    rows: _Rows | _Stream
    if isinstance(parts, Part):
        rows = _Rows(pose(parts), design(parts.X, p.origin, p.intercept))
        max_iter = min(max_iter, NEWTON_STEPS)
    else:
        rows = _Stream(parts, pose, p.origin)
    for iteration, (beta, sums, gain) in enumerate(_steps(rows, p, start)):
        # The gap is never much below the gain, so it need not be looked at before.
        if iteration == max_iter or gain < 1e-15:
            (gap, objective), stalls = _gap(p, beta, sums), stalls + 1
            if iteration == max_iter or stalls > 3 or gap <= min(tol, 1e-18) * objective:
                break
        progress.report(f"step {iteration + 1}")
    a = rows.pulls[0] + rows.pulls[1] if isinstance(rows, _Rows) else np.empty(0)
    return Solution(*p.function(beta), a, gap_certificate(gap, objective, tol), iteration)


@np.errstate(all="ignore")
def guess_by_smoothing(p: Problem, size: int) -> tuple[Array, float]:
    """w and b with each kink rounded off, so narrowly that about `size` rows lie on the curve."""
    A, middle = design(p.X, p.origin, p.intercept), (p.lower + p.upper) / 2
    beta, width = np.zeros(A.shape[1]), (widest := 2.5 * abs(p.target).max())
    for _ in range(NARROWINGS):
        softness = width / p.width
        rows = _Rows(replace(p, target=p.target + softness * middle, softness=softness), A)
        for step in islice(_steps(rows, p, beta), GUESS_STEPS):
            progress.report("guessing")
            beta, _, gain = step
            if gain < 3e-4 * width / widest:
                break
        if (curved := np.count_nonzero(rows.weights > 0)) <= size:
            break
        width /= min(NARROWING, 1.3 * curved / size)
    return p.function(beta)
