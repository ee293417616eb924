"""The squared hinge with an L1 penalty, on any number of columns.

Coordinate descent on the coefficients, with momentum, finds about which ones are not 0, and
Newton's method solves for those and a few more. The two take turns until no other column is pulled
past the penalty. Where a Newton step would be slow, the descent alone goes on to `tol`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.jit import REORDER, kernel
from gramian.core.parts import Part
from gramian.core.products import back_project
from gramian.core.sparse import Compressed
from gramian.piecewise.coordinate import ENTRIES_PER_CALL, QUICK, by_lines
from gramian.piecewise.gap import EXACT, certify
from gramian.piecewise.newton import newton
from gramian.piecewise.problem import TINY, Problem, Solution, design
from gramian.piecewise.sampling import least

Past = tuple[Array, Array, Array]  # β and z a sweep ago; the objective, and sweeps since it rose

SWEEPS = 10  # count as one step; only the first visits every column
NEAR = 1e-3  # a KKT violation, as a share of the penalty, from which one Newton step mostly ends it
PATIENCE = 8  # Newton steps that a rough start takes
LARGEST_SUPPORT = 2500  # for Newton's method, whose factor cannot be interrupted
HEAD_START = 70_000  # entries swept in a tiny table, before Newton's method
LEAST_STEP_TIME = 1e5  # nanoseconds that Python spends on a Newton step
FEW = 0.05  # of the columns: so small a share is worth solving on its own first
TIE = 1e-10  # a pull must pass the penalty by this share to count


@kernel(REORDER)
def _coast(A: Compressed, penalties: Array, beta: Array, z: Array, past: Past, live: Array) -> None:
    """Carry on the last move with Nesterov's momentum, which is lost if the objective has risen."""
    (old_beta, old_z, record), dense, objective = past, len(A.indices) == 0, 0.0
    for i in range(len(z)):
        objective += max(z[i], 0.0) * z[i] / 2
    for j in live:
        objective += penalties[j] * abs(beta[j])
    record[0], record[1] = objective, record[1] + 1 if objective < record[0] else 0.0
    share = record[1] / (record[1] + 3)
    for i in range(len(z)):
        z[i], old_z[i] = z[i] + share * (z[i] - old_z[i]), z[i]
    for j in live:
        beta[j], old_beta[j] = beta[j] + share * (beta[j] - old_beta[j]), beta[j]
        if penalties[j] and beta[j] and beta[j] * np.sign(old_beta[j]) <= 0:  # it stops at 0
            start = np.uintp(A.starts[j])
            for p in range(start, np.uintp(A.starts[j + 1])):
                z[p - start if dense else np.uintp(A.indices[p])] += beta[j] * A.values[p]
            beta[j] = 0.0


@kernel(REORDER)
def _sweep(
    A: Compressed, penalties: Array, beta: Array, z: Array, past: Past, n_sweeps: int
) -> tuple[float, float]:
    """Lower ½‖max(z, 0)‖² + penalties·|β|, where z = z₀ − Aβ, along one column at a time.

    Returns the worst KKT violation in the first sweep, and the entries read.
    """
    live, n_live, dense = np.arange(len(beta)), len(beta), len(A.indices) == 0
    read, worst = 0.0, 0.0
    for sweep in range(n_sweeps):
        if read > ENTRIES_PER_CALL:
            break
        _coast(A, penalties, beta, z, past, live[:n_live])
        visited, n_live, read = n_live, 0, read + len(z)
        for k in range(visited):
            j = live[k]
            start, stop, l1 = np.uintp(A.starts[j]), np.uintp(A.starts[j + 1]), penalties[j]
            pull = bend = change = 0.0
            for p in range(start, stop):
                slack = z[p - start if dense else np.uintp(A.indices[p])]
                value = A.values[p] * (slack > 0)
                pull, bend = pull + value * slack, bend + value * value
            live[n_live], read = j, read + 10 + float(stop - start)
            n_live += beta[j] != 0 or past[0][j] != 0 or abs(pull) >= 0.9 * l1
            if beta[j] == 0 and abs(pull) <= (1 + TIE) * l1:
                continue
            if not sweep:
                worst = max(worst, abs(pull - np.copysign(l1, beta[j] if beta[j] else pull)))
            free = beta[j] * bend + pull
            step = move = (free - min(max(free, -l1), l1)) / (bend + 1e-300) - beta[j]
            for _ in range(30):  # rows that enter the margin may spoil the step: undo half of it
                crossed = False
                for p in range(start, stop):
                    i = p - start if dense else np.uintp(A.indices[p])
                    before, z[i] = max(z[i], 0.0), z[i] - move * A.values[p]
                    after = max(z[i], 0.0)
                    change += (after - before) * (after + before) / 2
                    crossed |= (after > 0) != (before > 0)
                change += l1 * (abs(beta[j] + move) - abs(beta[j]))
                beta[j], read = beta[j] + move, read + 2 * float(stop - start)
                if change <= 0 or (move == step and not crossed):
                    break
                step /= 2
                move = -step
    return worst, read


class _Descent:
    """β and z, with the design's rows scaled so that the loss is ½‖max(z, 0)‖²."""

    def __init__(self, p: Problem) -> None:
        A, self.root = design(p.X, p.origin, p.intercept), p.target * np.sqrt(p.costs)
        if issparse(A):
            self.At = A.T.tocsr()
            self.At.data *= self.root[self.At.indices]
        else:
            self.At = np.multiply(A.T, self.root, order="C")
        self.columns, self.penalties = by_lines(self.At), np.zeros(A.shape[1])
        self.penalties[: p.X.shape[1]] = p.l1
        self.move_to(np.zeros(A.shape[1]))

    def approach(self, l1: float, most: int) -> int:
        """Lower the penalty by halves, lest the first sweeps use columns that must leave again."""
        top = max(1.0, self.pulls().max(initial=0) / l1)
        n_levels = int(min(np.log2(top), most))
        for level in top ** (1 - np.arange(1, n_levels) / max(n_levels, 1)):
            progress.report()
            self.past[2][0] = 0  # objectives at two levels do not compare
            _sweep(self.columns, level * self.penalties, self.beta, self.z, self.past, 2)
        return n_levels // 5

    def sweep(self, n_sweeps: int) -> tuple[float, float]:
        """The KKT violation before, and about the nanoseconds taken."""
        worst, read = _sweep(self.columns, self.penalties, self.beta, self.z, self.past, n_sweeps)
        return worst, read * (0.3 if isinstance(self.At, np.ndarray) else 1.0)

    def move_to(self, beta: Array) -> None:
        self.beta, self.z = beta, abs(self.root) - (beta @ self.At if beta.any() else 0)
        self.past = beta.copy(), self.z.copy(), np.zeros(2)

    def pulls(self) -> Array:
        """How hard the loss pulls on each coefficient, either way."""
        return abs(self.At @ self.z.clip(min=0))[self.penalties > 0]


def _newton_time(p: Problem, m: int) -> float:
    """The nanoseconds of a Newton step on m of the columns."""
    return LEAST_STEP_TIME + m * m * (15 + m / 50 + (0 if issparse(p.X) else len(p.target) / 100))


def _interior_time(X: Any) -> float:
    """The nanoseconds that the interior point would take, which is never the quicker if sparse."""
    order: int = min(X.shape)
    return np.inf if issparse(X) else 1e7 + X.size * order + order**3 / 3


def _newton_turn(p: Problem, descent: _Descent, tol: float, max_iter: int) -> tuple[Solution, bool]:
    """Solve on the support and the columns nearest to entering, and say if this turn is the last.

    Only then does the certificate take account of the other columns.
    """
    (w, b), m = p.function(descent.beta), int(np.count_nonzero(descent.beta))
    pull = np.where(w, np.inf, descent.pulls())
    chosen = least(-pull, m + m // 8 + 50)
    few, whole = p.on_columns(chosen), np.zeros(len(w))
    found = newton(Part(few.X), lambda _: few, tol, max_iter, few.unknowns(w[chosen], b))
    whole[chosen], a = found.w, p.balanced(found.multipliers)
    descent.move_to(p.unknowns(whole, found.b))
    outside = np.delete(descent.pulls(), chosen).max(initial=0) / p.l1
    certificate, last = found.certificate, outside <= 1 + TIE or not found.certificate.ok
    if last and not (found.gap < EXACT and outside < 1 - NEAR):  # else the others add nothing
        certificate = certify(p, whole, found.b, a, tol)
    return Solution(whole, found.b, a, certificate, found.iterations), last


def _take_turns(p: Problem, tol: float, max_iter: int) -> Solution:
    """Gives up, with steps to spare, where a nearly hard margin suits the interior point better."""
    descent, rival, spent, goal = _Descent(p), _interior_time(p.X), 0.0, tol
    steps = descent.approach(p.l1, min(max_iter, 20))
    while True:
        violation, nanoseconds = descent.sweep(SWEEPS * (steps < max_iter))
        violation, spent, steps = violation / p.l1, spent + nanoseconds, min(steps + 1, max_iter)
        progress.report(f"step {steps}, KKT violation {violation:.1e}")
        step_time = _newton_time(p, m := int(np.count_nonzero(descent.beta)))
        # With more coefficients than rows to hold them, each one too many must be pivoted away.
        surplus = max(0, m - int(np.count_nonzero(descent.z > 0)))
        newton_time = PATIENCE * step_time + surplus * (step_time - LEAST_STEP_TIME) / 2
        patience = newton_time if (beats := newton_time < rival / 2) else rival / 10
        crawls = spent > patience or steps > 0.7 * max_iter
        usable = m <= LARGEST_SUPPORT and beats and steps < max_iter
        if usable and (crawls or (violation < NEAR and step_time < QUICK)):
            allowed = int(min(max_iter - steps, max(15, rival / 2 / step_time)))
            found, last = _newton_turn(p, descent, tol, allowed)
            steps += found.iterations
            if last:
                return replace(found, iterations=steps)
        # The gap is about the violation, unless rounding in a column of large values holds that up.
        elif crawls or steps == max_iter or (step_time >= QUICK and violation <= goal):
            (w, b), a = p.function(descent.beta), p.balanced(descent.root * descent.z.clip(min=0))
            certificate, goal = certify(p, w, b, a, tol), violation / 2
            if certificate.ok or spent > rival / (2 if beats else 10) or steps >= 0.9 * max_iter:
                return Solution(w, b, a, certificate, steps)


def _solve_distinct(p: Problem, tol: float, max_iter: int) -> Solution:
    (n, d), start = p.X.shape, None
    if d > max(50, min(300, n / 5)):
        return _take_turns(p, tol, max_iter)
    if n * d < TINY:  # a sweep then costs far less than Python spends on a step
        descent = _Descent(p)
        descent.sweep(HEAD_START // (n * d + 50))
        start = descent.beta
    return newton(Part(p.X), lambda _: p, tol, max_iter, start)


def _copies(p: Problem) -> tuple[Array, Array]:
    """For each column, the first that is the same but for sign and any shift; and the signs."""
    counted = p.upper > p.lower
    probes = np.random.default_rng(0).random((2, len(counted))) * counted
    if p.intercept:
        probes -= probes.sum(1, keepdims=True) / np.count_nonzero(counted) * counted
    marks = back_project(p.X, p.origin, probes.T)
    order = abs(marks[:, 0]).argsort()
    sizes, new, first = abs(marks[order]), np.ones(len(order), bool), np.empty_like(order)
    new[1:] = (abs(sizes[1:] - sizes[:-1]) > 1e-12 * sizes[1:]).any(1)
    first[order] = np.minimum.reduceat(order, new.nonzero()[0])[new.cumsum() - 1]
    return first, np.copysign(1, marks[:, 0])


def _solve_merged(p: Problem, tol: float, max_iter: int) -> Solution:
    """Copies of a column are solved as one, and share its coefficient evenly."""
    first, signs = _copies(p)
    distinct = (first == np.arange(len(first))).nonzero()[0]
    if len(distinct) == len(first):
        return _solve_distinct(p, tol, max_iter)
    found, merged = _solve_distinct(p.on_columns(distinct), tol, max_iter), np.zeros(len(first))
    merged[distinct] = found.w
    w, row = (merged * signs)[first] * signs / np.bincount(first)[first] + 0.0, p.width.argmax()
    b = float(found.b + (p.X[row : row + 1] @ (merged - w))[0]) if p.intercept else 0.0
    certificate = certify(p, w, b, p.balanced(found.multipliers), tol)
    return replace(found, w=w, b=b, certificate=certificate)


@np.errstate(all="ignore")
def solve_by_columns(p: Problem, tol: float, max_iter: int) -> Solution:
    """A strong penalty leaves most sparse columns far from entering: first try without those."""
    if issparse(p.X):
        pulls = abs(p.balanced(p.pull(p.target)) @ p.X)
        chosen = (pulls > p.l1 / 2) | (p.origin != 0)  # so the others need no centring
        if 0 < np.count_nonzero(chosen) < FEW * len(chosen):
            found, w = _solve_merged(p.on_columns(chosen), tol, max_iter), np.zeros(len(chosen))
            w[chosen], a = found.w, p.balanced(found.multipliers)
            if abs(a @ p.X)[~chosen].max() < (1 - NEAR) * p.l1:
                if found.gap < EXACT:
                    return replace(found, w=w)
                return replace(found, w=w, certificate=certify(p, w, found.b, a, tol))
    return _solve_merged(p, tol, max_iter)
