"""SciPy's solvers, given exact derivatives and a problem rescaled to unit size."""

import warnings
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from gramian.core.arrays import EPS, Array
from gramian.optimize.krylov import slopes_and_stiffness
from gramian.optimize.methods.feasibility import restore_feasibility
from gramian.optimize.methods.newton import refine
from gramian.optimize.model import least_positive, natural_units
from gramian.optimize.problem import finite
from gramian.optimize.run import Method, Run

ROUNDS, STEPS_AFTER_STALL = 30, 10
# After this many rejected steps in a row, a trust radius is far below rounding.
MAX_REJECTIONS = 40


class _Outgrown(Exception):
    """The units no longer suit the point: it has moved far, or cannot move at all."""


class Rescaled:
    """The problem of a run in variables z, where x = origin + units·z.

    At z = 0 the objective is 0, and its gradient and each constraint's have largest entry 1.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.problem, self.origin = run, run.problem, run.x
        self.level, g, A, stiffness = slopes_and_stiffness(self.problem, run.x)
        self.units = natural_units(run.x, g, A, stiffness, np.abs(self.problem.start))
        if not run.x.any():
            c = self.problem.constraints(run.x)
            self.units = _units_at_origin(c, A, g, stiffness, self.level)
        elif np.all(stiffness > 0) and not self.problem.constrained:
            # Equal curvature in every variable, as far as that keeps a step within its size.
            widths = stiffness**-0.5
            even = widths * np.abs(g * widths).max()
            self.units = np.where(even > 0, np.minimum(even, self.units), self.units)
        self.height = np.abs(g * self.units).max() or 1.0
        self.reach = np.abs(A * self.units).max(axis=1)
        self.reach[self.reach == 0] = 1
        self._last = run.x, self.level

    def point(self, z: Array) -> Array:
        x = self.origin + self.units * z
        if not self.problem.box:
            return x
        # Rounding must not carry a point on a bound across it.
        inside = self.problem.clipped(x)
        return np.where(np.abs(inside - x) <= 4 * EPS * (abs(self.origin) + abs(x)), inside, x)

    def bounds(self) -> optimize.Bounds | None:
        if not (box := self.problem.box):
            return None
        sides = (np.broadcast_to(b, self.problem.shape).ravel() for b in (box.lower, box.upper))
        return optimize.Bounds(*((side - self.origin) / self.units for side in sides))

    def objective(self, z: Array) -> tuple[float, Array]:
        value, g = self.problem.value_and_gradient(x := self.point(z))
        self._last = x, value
        scaled = (value - self.level) / self.height, g * self.units / self.height
        if np.isfinite(scaled[0]) and np.isfinite(scaled[1]).all():
            return scaled
        # Outside the domain of f. SciPy's line searches retreat from a high value, not from NaN.
        return 1 + np.abs(z).sum(), np.zeros(z.size)

    def hessian(self, z: Array) -> Array:
        return self._scaled(self.problem.hessian(self.point(z))) / self.height

    def hessian_times(self, z: Array, v: Array) -> Array:
        product = self.problem.hessian_operator(self.point(z))(self.units * v)
        return product * self.units / self.height

    def constraints(self) -> list[dict[str, Any]]:
        """In SLSQP's form, where an inequality holds if it is positive, and with Hessians."""

        def block(kind: str, rows: Array) -> dict[str, Any]:
            def values(z: Array) -> Array:
                c = self.problem.constraints(self.point(z)) / self.reach
                return -np.where(np.isfinite(c), c, 1 + np.abs(z).sum())[rows]

            def jacobian(z: Array) -> Array:
                A = self.problem.jacobian(self.point(z))[rows]
                return finite(A * self.units / -self.reach[rows, None])

            def hessian(z: Array, weights: Array) -> Array:
                multipliers = np.zeros(len(rows))
                multipliers[rows] = -weights / self.reach[rows]
                return self._scaled(self.problem.constraint_hessian(self.point(z), multipliers))

            return {"type": kind, "fun": values, "jac": jacobian, "hess": hessian}

        kinds = {"ineq": self.problem.is_ineq, "eq": ~self.problem.is_ineq}
        return [block(kind, rows) for kind, rows in kinds.items() if rows.any()]

    def minimize(self, method: str, options: dict[str, Any], **arguments: Any) -> None:
        rejections = 0

        def visit(z: Array, *_: Any) -> None:
            nonlocal rejections
            x, distance, rejections = self.point(z), np.abs(z).max(), rejections + 1
            moved = distance < 1e30 and (x != self.run.x).any()
            if moved and np.isfinite(value := self._value(x)):
                self.run.visit(x, value)
                rejections = 0
            if not distance < 1e8 or rejections > MAX_REJECTIONS:
                raise _Outgrown

        # SciPy's opinion of its own progress is not needed: the certificate is the judge.
        with suppress(_Outgrown), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"scipy\.optimize|gramian\.optimize")
            start = np.zeros(self.origin.size)
            arguments |= {"jac": True, "method": method, "callback": visit, "options": options}
            visit(optimize.minimize(self.objective, start, **arguments).x)

    def _value(self, x: Array) -> float:
        return self._last[1] if (x == self._last[0]).all() else self.problem.value(x)

    def _scaled(self, H: Array) -> Array:
        return finite(H * self.units * self.units[:, None])


def _units_at_origin(c: Array, A: Array, g: Array, stiffness: Array, value: float) -> Array:
    """x = 0 has no size: go by the distance to a constraint, or else to the foot of the bowl."""
    units = np.ones(g.size)
    nearest = least_positive(np.abs(c[:, None] / A))
    bowl = np.sqrt(np.max(np.where(stiffness > 0, g**2 / stiffness, 0)) / stiffness)
    for guess in (np.abs(value / g), bowl, nearest):
        units = np.where((guess > 0) & (guess < np.inf), guess, units)
    return units


class SciPyMethod(Method):
    """A solver that is restarted in fresh units for as long as that helps.

    Newton steps take it off a saddle, and on from where it stalls.
    """

    @abstractmethod
    def descend(self, scaled: Rescaled) -> None: ...

    def solve(self, run: Run) -> None:
        for _ in range(ROUNDS):
            before = run.value
            self.descend(Rescaled(run))
            run.stop_if_far()
            fault = run.kkt().fault
            if fault == "feasibility":
                restore_feasibility(run)
            elif fault == "curvature":
                refine(run, 1)
            elif fault not in (None, "tail") and run.value == before:
                refine(run, STEPS_AFTER_STALL)
            if fault in (None, "tail") or run.value == before:
                return


@dataclass(frozen=True)
class LBFGS(SciPyMethod):
    """Quasi-Newton steps from the last `memory` changes of the gradient."""

    memory: int = 20

    def descend(self, scaled: Rescaled, steps: int = 1000) -> None:
        options = {"maxcor": self.memory, "maxiter": steps, "maxls": 40, "ftol": 0, "gtol": 1e-10}
        scaled.minimize("L-BFGS-B", options, bounds=scaled.bounds())


@dataclass(frozen=True)
class TrustRegion(SciPyMethod):
    """Minimise the quadratic model within a radius that follows how well it predicts."""

    def descend(self, scaled: Rescaled) -> None:
        options = {"gtol": 1e-10, "maxiter": 1000, "max_trust_radius": 1e8}
        if scaled.origin.size <= 100:
            scaled.minimize("trust-exact", options, hess=scaled.hessian)
        else:
            scaled.minimize("trust-ncg", options, hessp=scaled.hessian_times)


@dataclass(frozen=True)
class SQP(SciPyMethod):
    """Sequential quadratic programming (SLSQP)."""

    takes_constraints = True

    def descend(self, scaled: Rescaled) -> None:
        options = {"ftol": 100 * EPS, "maxiter": 100 + 2 * scaled.origin.size}
        scaled.minimize("SLSQP", options, constraints=scaled.constraints())


@dataclass(frozen=True)
class InteriorPoint(SciPyMethod):
    """A logarithmic barrier on the inequalities' slacks, lowered step by step (trust-constr)."""

    takes_constraints = True

    def descend(self, scaled: Rescaled) -> None:
        # With gtol > 0, SciPy stops at the minimum of a barrier that is still high.
        options = {"gtol": 0, "xtol": 1e-12, "barrier_tol": 1e-13, "maxiter": 300}
        upper = {"ineq": np.inf, "eq": 0}
        constraints = [
            optimize.NonlinearConstraint(c["fun"], 0, upper[c["type"]], c["jac"], c["hess"])
            for c in scaled.constraints()
        ]
        scaled.minimize("trust-constr", options, hess=scaled.hessian, constraints=constraints)
