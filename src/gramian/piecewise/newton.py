"""The squared hinge with a ridge, by Newton's method with an exact line search.

The objective is quadratic while the set of rows inside the margin stays the same, so a step that
leaves that set alone lands on the solution. A pass sums the gradient and the Hessian over the set.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part, Parts
from gramian.core.products import back_project, project
from gramian.piecewise.gap import BACKWARD_ERROR, gap_certificate, penalty_gap
from gramian.piecewise.problem import Problem, Solution, design
from gramian.piecewise.sampling import Pose, sample
from gramian.piecewise.systems import LARGEST_FACTOR, inverse, weighted_gram

SMALL = 2**18  # entries of a matrix for which threads would only cost time
LINE_STEPS = 30


def is_squared_hinge(p: Problem) -> bool:
    return p.softness is not None and p.ridge > 0


def suits_newton(p: Problem) -> bool:
    return p.X.shape[1] <= min(1.3 * p.X.shape[0] + 20, LARGEST_FACTOR)


@kernel(REORDER)
def _pulls(signs: Array, stiffness: Array, f: Array, pulls: Array, weights: Array) -> Array:
    """Fill in each class's multipliers and the Hessian's weights; give the classes' totals."""
    loss_up = loss_down = up = down = 0.0
    for i in range(len(f)):
        r = signs[i] - f[i]
        weights[i] = stiffness[i] if r * signs[i] > 0 else 0.0
        rise, fall = weights[i] * max(r, 0.0), weights[i] * min(r, 0.0)
        pulls[0, i], pulls[1, i] = rise, fall
        loss_up, loss_down = loss_up + rise * r, loss_down + fall * r
        up, down = up + rise, down - fall
    return np.array([loss_up / 2, loss_down / 2, up, down])


@kernel(REORDER)
def _along(signs: Array, stiffness: Array, f: Array, q: Array, t: float) -> complex:
    """The loss's first and second derivatives at f + t·q, as one number that sums over parts."""
    slope = bend = 0.0
    for i in range(len(f)):
        r = signs[i] - f[i] - t * q[i]
        weight = stiffness[i] if r * signs[i] > 0 else 0.0
        slope -= weight * r * q[i]
        bend += weight * q[i] * q[i]
    return complex(slope, bend)


@dataclass(frozen=True, eq=False)
class _Sums:
    """For each class, the loss, Σ|a| and Aᵀa; and the lower triangle of the loss's Hessian."""

    totals: Array
    pulls: Array
    hessian: Array

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*(getattr(self, name) + getattr(other, name) for name in vars(self)))


class _Rows:
    """One part. What it remembers between calls only saves work."""

    def __init__(self, p: Problem, origin: Array) -> None:
        self.A, self.signs = design(p.X, origin, p.intercept), np.array(p.target)
        self.stiffness, self.small = p.costs, self.A.size < SMALL
        self.beta = self.direction = self.f = self.q = self.hessian = self.peak = np.empty(0)
        self.weights, self.pulls = np.zeros(len(p.target)), np.empty((2, len(p.target)))
        self.ridge = p.ridge

    def _times(self, vector: Array) -> Array:
        return self.A @ vector if self.small else project(self.A, None, vector)

    def _move_to(self, beta: Array) -> None:
        if beta is not self.beta:
            self.beta, self.f = beta, self._times(beta)

    def sums(self, beta: Array) -> _Sums:
        self._move_to(beta)
        before, self.weights = self.weights, np.empty(len(self.f))
        totals = _pulls(self.signs, self.stiffness, self.f, self.pulls, self.weights)
        if self.A.size < 2**13 or not self._update_hessian(before):
            inside = self.weights > 0
            if self.A.size < 2**13 or inside.mean() > 0.7 or not inside.any():
                self.hessian = weighted_gram(self.A, self.weights)
            else:
                self.hessian = self._gram(np.flatnonzero(inside), self.weights)
            self.peak = self.hessian.diagonal()
        whole = self.small or not isinstance(self.A, np.ndarray)
        pulls = self.pulls @ self.A if whole else back_project(self.A, None, self.pulls.T).T
        return _Sums(totals, pulls, self.hessian)

    def _gram(self, rows: Array, weights: Array) -> Any:
        return weighted_gram(self.A[rows], weights[rows]) if len(rows) else 0.0

    def _update_hessian(self, before: Array) -> bool:
        """Account for the rows that crossed the margin, if they are few and little cancels."""
        came, went = np.flatnonzero(self.weights > before), np.flatnonzero(self.weights < before)
        if not self.hessian.size or len(came) + len(went) >= np.count_nonzero(self.weights):
            return False
        self.hessian = self.hessian + (self._gram(came, self.weights) - self._gram(went, before))
        self.peak = np.maximum(self.peak, self.hessian.diagonal())
        return bool((self.peak < 1e6 * (self.hessian.diagonal() + self.ridge)).all())

    def along(self, beta: Array, direction: Array, t: float) -> complex:
        self._move_to(beta)
        if direction is not self.direction:
            self.direction, self.q = direction, self._times(direction)
        return _along(self.signs, self.stiffness, self.f, self.q, t)


def _gap(p: Problem, beta: Array, sums: _Sums) -> tuple[float, float]:
    """The duality gap and the objective, with the heavier class's multipliers scaled to balance."""
    w, losses, sizes = beta[: p.X.shape[1]], sums.totals[:2], sums.totals[2:]
    factors = np.where(sizes > sizes.min(), sizes.min() / sizes, 1.0) if p.intercept else np.ones(2)
    # By Cauchy–Schwarz, the columns' norms bound the rounding in the residuals and in their sums.
    norms, loss = np.sqrt(abs(sums.hessian.diagonal())), losses.sum()
    doubt = norms * (BACKWARD_ERROR * np.sqrt(2 * loss) + 8 * EPS * (norms @ abs(beta)))
    gap = penalty_gap(p.ridge, 0.0, w, (factors @ sums.pulls)[: len(w)], doubt[: len(w)])[1]
    return float(gap + (1 - factors) ** 2 @ losses), p.penalty(w) + loss


def _line_search(derivatives: Callable[[float], complex], start: float, slack: float) -> float:
    """Where a piecewise linear, rising slope crosses 0, given its negative value at the start."""
    t, low, high = 1.0, 0.0, np.inf
    for _ in range(LINE_STEPS):
        found = derivatives(t)
        if not abs(found.real) > slack * -start or not found.imag > 0:
            break
        low, high = (t, high) if found.real < 0 else (low, t)
        t -= found.real / found.imag
        t = t if low < t < high else (low + min(high, 3 * low + 1)) / 2
    return t


def _start(parts: Parts, pose: Pose, tol: float, max_iter: int) -> tuple[Problem, Array, Array]:
    """Some of the rows, their origin, and β fitted to them if they are a sample."""
    d = parts.n_columns
    size = max(4000, min(60 * d, 2**23 // d))
    if isinstance(parts, Part) and parts.X.shape[0] < 8 * size:
        p = pose(parts)
        return p, p.origin(), np.zeros(d + p.intercept)
    p = sample(parts, pose, size)
    origin, found = p.origin(), newton(Part(p.X), lambda _: p, tol, max_iter)
    return p, origin, np.append(found.w, [found.b + origin @ found.w] * p.intercept)


@np.errstate(all="ignore")
def newton(parts: Parts, pose: Pose, tol: float, max_iter: int) -> Solution:
    """The solution to rounding, or the last of `max_iter` steps."""
    p, origin, beta = _start(parts, pose, tol, max_iter)
    held = _Rows(pose(parts), origin) if isinstance(parts, Part) else None
    curvature = np.append(np.full(len(origin), p.ridge), [0.0] * p.intercept)

    def visit(method: Callable[..., Any], *args: Any) -> Any:
        if held:
            return method(held, *args)
        return parts.summarise(lambda part: method(_Rows(pose(part), origin), *args))

    def derivatives(beta: Array, direction: Array, slope: float, bend: float, t: float) -> complex:
        return visit(_Rows.along, beta, direction, t) + complex(slope + t * bend, bend)

    stalls = 0
    for iteration in range(max_iter + 1):
        sums = visit(_Rows.sums, beta)
        descent = sums.pulls[0] + sums.pulls[1] - curvature * beta
        direction = inverse(sums.hessian, curvature)(descent)
        decrement = descent @ direction
        last = iteration == max_iter or not 0 < decrement < np.inf
        # The gap is never much below the decrement, so it need not be looked at before.
        size = sums.totals[0] + sums.totals[1] + beta @ (curvature * beta)
        if last or decrement < 1e-15 * size:
            (gap, objective), stalls = _gap(p, beta, sums), stalls + 1
            if last or stalls > 3 or gap <= min(tol, 1e-18) * objective:
                break
        progress.report(f"step {iteration + 1}")
        bent = curvature * direction
        line = partial(derivatives, beta, direction, bent @ beta, bent @ direction)
        # Where each trial costs a pass over a file, nearly exact is better.
        beta = beta + _line_search(line, -decrement, 1e-6 if held else 0.1) * direction
    w = beta[: len(origin)]
    b = float(beta[-1] - origin @ w) if p.intercept else 0.0
    a = held.pulls.sum(axis=0) if held else np.empty(0)
    return Solution(w, b, a, gap_certificate(gap, objective, tol), iteration)
