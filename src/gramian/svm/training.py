"""From a kernel, its points and a task to a machine, by the dual or by explicit features."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian import piecewise
from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.products import column_means
from gramian.core.sparse import shift_filled
from gramian.core.threads import parallel_map
from gramian.kernels import Gram, Kernel, Linear, Polynomial, StoredGram
from gramian.kernels.sparse import as_dense, breadth
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.machine import Machine, call_kernel, features
from gramian.svm.solver import solve
from gramian.svm.task import Task

OVERFLOW = "The kernel overflows float64: rescale X, or lower C, gamma or degree."
MOST_FEATURES, MOST_FEATURE_VALUES = 1000, 2**24  # of a polynomial that is written out
STIFF = 1e4  # C·k(x, x), beyond which a polynomial is better written out


@dataclass(frozen=True, eq=False)
class Trained:
    """A machine, and each variable's value and target − f. `solution` can start another search."""

    machine: Machine
    a: Array
    residual: Array
    steps: Array
    solution: Solution | None = None


@dataclass(frozen=True, eq=False)
class Space:
    """Points X under a `Kernel` or a function; or, with no kernel, the matrix of their values."""

    kernel: Any
    X: Any

    @cached_property
    def gram(self) -> Gram:
        if isinstance(self.kernel, Kernel):
            return self.kernel.gram(self.X)
        if self.kernel is None:
            return StoredGram(as_dense(self.X))
        n = self.X.shape[0]
        advice = "A kernel from gramian.kernels, such as Custom, needs no matrix."
        require_memory(8.0 * n * n, f"The matrix of a kernel function on {n:,} rows", advice)
        return StoredGram(call_kernel(self.kernel, self.X, self.X))

    def shared(self, task: Task, cache_bytes: float) -> "Space":
        """The best form for many fits to the same points: their matrix, where that pays."""
        n = self.X.shape[0]
        if self.kernel is None or self.is_explicit(task):
            return self
        if not isinstance(self.kernel, Kernel):
            return Space(None, call_kernel(self.kernel, self.X, self.X))
        if 8 * n * n <= cache_bytes and (n <= 1024 or breadth(self.X) >= 64):
            return Space(None, np.ascontiguousarray(self.kernel(self.X, self.X)))
        return self

    def is_explicit(self, task: Task) -> bool:
        """Whether to work with the features φ(x), on which column scales do not matter."""
        kernel, (n, d) = self.kernel, self.X.shape
        if not (isinstance(kernel, Polynomial) and kernel.positive_definite):
            return isinstance(kernel, Linear)
        count = math.comb(d + bool(kernel.coef0) + int(kernel.degree) - 1, int(kernel.degree))
        if count > MOST_FEATURES or n * count > MOST_FEATURE_VALUES:
            return False
        stiffness = float(self.diagonal(task).mean()) * float(task.duals.upper.max())
        return stiffness > STIFF * float(np.ptp(task.duals.target))

    def diagonal(self, task: Task) -> Array:
        with np.errstate(over="ignore"):
            return self.kernel.diagonal(self.X)[task.duals.points]

    def machine(self, task: Task, a: Array, intercept: Array, coef: Array | None = None) -> Machine:
        table = task.table(a)
        support = np.flatnonzero(table.any(0))
        support = support[task.labels[support].argsort(kind="stable")]
        counts = np.bincount(task.labels[support], minlength=len(task.scheme.function))
        vectors = np.empty((0, 0)) if self.kernel is None else self.X[support]
        vectors = (
            vectors.astype(float) if issparse(vectors) else np.ascontiguousarray(vectors, float)
        )
        return Machine(
            task.scheme,
            self.kernel,
            support.astype(np.int32),
            vectors,
            counts.astype(np.int32),
            table.take(support, 1),
            intercept,
            coef,
        )


def _solve_dual(
    gram: Gram, task: Task, effort: Effort, start: Solution | None
) -> tuple[Solution, Array, Array, Array]:
    """The solver's result, and from it the task's variables, the intercepts and the residuals."""
    duals, level, n = task.smooth, task.level, len(task.slots)
    found = solve(gram, duals, effort, start)
    with np.errstate(all="ignore"):
        bias = np.add(*duals.extremes(found.a, found.gradient)) / 2
        residual = found.gradient[:n] + task.epsilon - bias.repeat(task.duals.sizes)
    return found, found.a.reshape(-1, n).sum(0), bias + level, residual


def _trial_steps(duals: Duals, n_features: int) -> int:
    """The steps of SMO that take about as long as the interior point would."""
    n = int(duals.sizes.max())
    nanoseconds = 2e6 + n * 1e3 + min(n, n_features) ** 2 * max(n, n_features)
    steps = min(int(nanoseconds / (50 + n / 2)), 200 * n + 1000)
    return steps if steps > 8 * n else 0  # it seldom needs fewer


def _settled(problem: piecewise.Problem, found: piecewise.Solution, reach: float) -> Array:
    """The multipliers, on their bounds for rows beyond `reach` of a margin.

    In a degenerate problem, an interior point can stop just short of them.
    """
    a, r = found.multipliers, problem.target - found.b - problem.X @ found.w
    off = abs(r - np.copysign(problem.epsilon, a)) > reach
    bound = problem.pull(r)
    strays = off & (a != 0) & (a != bound) & (abs(a - bound) < 1e-6 * abs(a).max())
    return problem.balanced(np.where(strays, bound, a)) if strays.any() else a


def _train_explicit(space: Space, task: Task, effort: Effort) -> Trained:
    """SMO for as long as it might win, and then an interior point for what it left unsolved."""
    with np.errstate(all="ignore"):
        points = features(space.kernel, space.X)
    duals, smooth, d = task.duals, task.smooth, points.shape[1]
    a, coef, intercept = np.zeros(len(task.slots)), np.zeros((len(duals), d)), np.zeros(len(duals))
    steps, unsolved = np.zeros(len(duals), np.intp), np.ones(len(duals), bool)
    if trial := min(_trial_steps(smooth, d), effort.max_steps):
        counted = np.zeros(points.shape[0])
        counted[duals.points] = 1
        origin = column_means(points, None if counted.all() else counted)
        centred, rest = shift_filled(points, origin) if issparse(points) else (points - origin, 0)
        shifted = Space(Linear(), centred)
        brief = effort._replace(max_steps=trial, hard=False)
        found, a, intercept, _ = _solve_dual(shifted.gram, task, brief, None)
        with np.errstate(all="ignore"):
            coef, steps = shifted.machine(task, a, intercept).feature_weights(), found.steps
            intercept -= coef @ (origin - rest)
            machine = space.machine(task, a, intercept, coef)
            residual = machine.residual(space.X, task)
            violation = smooth.violation(task.split(a), task.beyond_tube(residual))
        if not (unsolved := ~(violation <= effort.goal)).any():
            return Trained(machine, a, residual, steps)

    def solve_one(p: int) -> None:
        effort.check()
        own = duals.part(p, p + 1)
        rows = points if len(own.points) == points.shape[0] else points[own.points]
        problem = piecewise.Problem(rows, own.target, own.lower, own.upper, task.epsilon)
        found = piecewise.solve(problem, max_iter=min(effort.max_steps, 300))
        a[duals.starts[p] : duals.starts[p + 1]] = _settled(problem, found, effort.tolerance / 4)
        coef[p] = found.w if found.multipliers.any() else 0  # w = Xᵀa, which it only nears
        intercept[p], steps[p] = found.b, found.iterations

    parallel_map(solve_one, np.flatnonzero(unsolved).tolist())
    machine = space.machine(task, a, intercept, coef)
    return Trained(machine, a, machine.residual(space.X, task), steps)


def train(space: Space, task: Task, effort: Effort, start: Solution | None = None) -> Trained:
    """Solve the task. The residuals are as `Machine.residual` would give them if K is symmetric."""
    if isinstance(space.kernel, Polynomial) and not np.isfinite(space.diagonal(task)).all():
        raise ValueError(OVERFLOW)
    if space.is_explicit(task):
        return _train_explicit(space, task, effort)
    found, a, intercept, residual = _solve_dual(space.gram, task, effort, start)
    if not np.isfinite(residual).all():
        raise ValueError(OVERFLOW)
    return Trained(space.machine(task, a, intercept), a, residual, found.steps, found)
