"""The one place that records the path and decides when a method stops."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.optimize.kkt import KKT, certify
from gramian.optimize.krylov import local_model
from gramian.optimize.model import LocalModel
from gramian.optimize.problem import Function, Problem
from gramian.optimize.result import History, Result, Status
from gramian.optimize.runaway import is_rounding_error, runaway

MAX_HISTORY_NUMBERS = 10_000_000
# Growth of x beyond RUNAWAY times the start may have no end. Along a direction without
# curvature, FAR is as far as rounding lets a method follow.
RUNAWAY, FAR = 1e100, 1e20

ADVICE: dict[Status, str] = {
    "diverged": "The iterates diverged. Take a smaller step.",
    "infeasible": "No feasible point was found: the violation has a positive minimum here.",
    "unbounded": "The objective is unbounded below. Check its sign, or add a constraint.",
    "unattained": "The objective levels off without a minimum. Add a constraint or a penalty.",
}


class Stop(Exception):
    """Ends a method from wherever it is, inside SciPy too."""

    def __init__(self, status: Status = "stopped") -> None:
        self.status = status


class Method(ABC):
    """A way of choosing points. It reports each to `run.visit`, which ends it in due course."""

    takes_constraints = False
    max_steps = 10_000

    @abstractmethod
    def solve(self, run: "Run") -> None: ...

    def objective(self, f: Function) -> Function:
        """The user's f as a function of x alone."""
        return f

    def smooth_problem(self, problem: Problem, x: Array) -> Problem:
        """The problem whose KKT conditions decide whether x is the answer."""
        return problem

    def check(self, problem: Problem) -> None:
        if problem.constrained and not self.takes_constraints:
            raise ValueError(
                f"{type(self).__name__} takes no constraints. Leave `method` out, or use SQP, "
                "InteriorPoint, AugmentedLagrangian, Penalty or ProximalGradient."
            )


class Run:
    """One minimisation in progress; `x` is the latest point and `value` the objective there."""

    def __init__(self, problem: Problem, method: Method, tol: float, max_steps: int | None) -> None:
        method.check(problem)
        self.problem, self.method, self.tol = problem, method, tol
        self.max_steps = method.max_steps if max_steps is None else max_steps
        if not tol >= 0 or not self.max_steps >= 0:
            raise ValueError("tol and max_steps must not be negative.")
        self.x = problem.start
        self.value = method.smooth_problem(problem, self.x).value(self.x)
        self.steps, self._stride, self._next_check = 0, 1, 1
        self._path = [(0, self.x, self.value)]
        self._model: tuple[Array, Problem, LocalModel | None] | None = None
        self._kkt: KKT | None = None
        self._start_size = max(1, np.abs(problem.start).max())

    def visit(self, x: Array, value: float) -> None:
        """Record a step to x. Raises Stop when the path has run away or used up its steps."""
        if self.steps >= self.max_steps:
            raise Stop
        if not (np.isfinite(x).all() and np.isfinite(value)):
            raise Stop("unbounded" if value == -np.inf else "diverged")
        self.x, self.value, self.steps = x.copy(), value, self.steps + 1
        progress.report(f"step {self.steps}, objective {value:.6g}")
        if self.steps % self._stride == 0:
            self._path.append((self.steps, self.x, value))
            if len(self._path) > max(16, MAX_HISTORY_NUMBERS // x.size):
                self._path, self._stride = self._path[::2], 2 * self._stride
        if value < -(RUNAWAY**2) * max(1, abs(self._path[0][2])):
            raise Stop("unbounded")
        if self._growth > RUNAWAY:
            self._stop_if_endless()

    def advance(self, x: Array, value: float) -> None:
        """`visit`, and stop if x is certified. A check needs a Hessian, so they grow rarer."""
        self.visit(x, value)
        if self.steps >= self._next_check:
            self._next_check = self.steps + max(self.steps // 4, x.size // 10, 1)
            if self.kkt():
                raise Stop

    def stop_if_far(self) -> None:
        """Stop at a feasible point that is far out, with nothing ahead to turn it back."""
        model = self.model() if self._growth > FAR else None
        if (
            model
            and not model.convex
            and np.all(self.problem.violations(self.x) <= model.reach / 1e6)
        ):
            self._stop_if_endless()

    @property
    def _growth(self) -> float:
        return float(np.abs(self.x).max() / self._start_size)

    def _stop_if_endless(self) -> None:
        """Distance proves nothing, since it has units: the answer may simply be that large."""
        if self.value > self._path[0][2] and not self.problem.constrained:
            raise Stop("diverged")
        if status := runaway(self._modelled()[0], self.x, self.model()):
            raise Stop(status)

    def model(self) -> LocalModel | None:
        return self._modelled()[1]

    def kkt(self) -> KKT:
        problem, model = self._modelled()
        if self._kkt is None:
            self._kkt = certify(problem, self.x, model, self.tol, np.abs(self.problem.start))
        return self._kkt

    def finish(self) -> Result:
        """Run the method, and judge where it ends."""
        status: Status = "stopped"
        try:
            self.method.solve(self)
        except Stop as stop:
            status = stop.status
        kkt = self.kkt()
        certificate, value = kkt.certificate, self._modelled()[0].value(self.x)
        if status == "stopped" and kkt.fault == "tail":
            status = "unattained"
        if status == "stopped" and not kkt and self._is_climbing():
            status = "diverged"
        if status == "stopped" and self._is_lost():
            status = "diverged"
        if status != "stopped":
            certificate = replace(certificate, value=np.inf, advice=ADVICE[status])
        elif kkt:
            status = "optimal"
        elif self.steps >= self.max_steps:
            advice = f"{certificate.advice} All {self.max_steps} steps were used: raise max_steps."
            certificate = replace(certificate, advice=advice)
        path = [entry for entry in self._path if entry[0] < self.steps]
        steps, points, values = map(np.array, zip(*path, (self.steps, self.x, value), strict=True))
        history = History(steps, points.reshape(-1, *self.problem.shape), values)
        multipliers = kkt.multipliers[: len(self.problem.is_ineq)]
        return Result(self.problem.shaped(self.x), value, multipliers, status, certificate, history)

    def _is_lost(self) -> bool:
        """Whether the path ends so far along a flat direction that rounding hides any slope."""
        model = self.model() if self._growth > FAR else None
        scale = abs(self._path[0][2]) + abs(self.value)
        return bool(model and not model.convex and is_rounding_error(scale, model))

    def _is_climbing(self) -> bool:
        """Whether the path ends above its start, rising ever faster."""
        values = [value for _, _, value in self._path]
        if self.problem.constrained or len(values) < 6 or values[-1] <= values[0]:
            return False
        rises = np.diff(values[-6:])
        return bool(rises[0] > 0 and np.all(np.diff(rises) > 0))

    def _modelled(self) -> tuple[Problem, LocalModel | None]:
        if self._model is None or self._model[0] is not self.x:
            problem = self.method.smooth_problem(self.problem, self.x)
            self._model, self._kkt = (self.x, problem, local_model(problem, self.x)), None
        return self._model[1:]
