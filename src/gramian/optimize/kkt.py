"""The certificate: how far a point is from a local minimum, by its scaled KKT residuals.

A residual is scaled into a distance: the Newton step that would remove it, relative to the size of
each variable. A small gradient proves nothing, since exp(−x) has one and has no minimum.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.optimize.krylov import local_model
from gramian.optimize.model import ROUNDING, LocalModel
from gramian.optimize.probes import Surroundings
from gramian.optimize.problem import Constraints, Function, Problem, as_point
from gramian.optimize.sets import ConvexSet

MEASURE = "scaled KKT residual"
TOLERANCE = 1e-6
# A variable is zero if it is this small beside the size that it could have had.
ZERO = 1e3 * EPS

ADVICE = {
    "stationarity": (
        "The objective still falls from here, or has a kink here. "
        "State a kink as constraints, or an ℓ1 penalty as ProximalGradient(l1=…)."
    ),
    "feasibility": "A constraint is violated.",
    "complementarity": "A constraint that holds the objective back is not yet tight.",
    "curvature": "This is a saddle, an inflection or a maximum: there are lower points nearby.",
    "tail": "The objective levels off without reaching a minimum. Add a constraint or a penalty.",
    "plateau": "The objective is level here only because it underflows. Start somewhere else.",
    "derivatives": "The objective, a constraint or one of their derivatives is not finite here.",
}


class Residuals(NamedTuple):
    """The largest entry of each KKT residual, in the problem's own units."""

    stationarity: float
    primal: float
    dual: float
    slackness: float


@dataclass(frozen=True, eq=False)
class KKT:
    """The optimality conditions at one point. It is true if its certificate is.

    Attributes:
        multipliers: λ in ∇f + Σλᵢ∇cᵢ = 0, for the inequalities and then the equalities.
        active: Which constraints are tight, in the same order.
        strict: Whether the Lagrangian curves upwards in every direction along those that bind.
        fault: Why the certificate fails: "stationarity", "feasibility", "complementarity",
            "curvature", "tail", "plateau" or "derivatives". None if it holds.
    """

    certificate: Certificate
    multipliers: Array
    active: Array
    strict: bool
    fault: str | None
    _problem: Problem = field(repr=False)
    _x: Array = field(repr=False)

    def __bool__(self) -> bool:
        return self.certificate.ok

    def residuals(self, multipliers: ArrayLike | None = None) -> Residuals:
        """|∇f + Aᵀλ|, the violation, max(−λ, 0) and |λg|, for these or the given multipliers."""
        problem, x = self._problem, self._x
        lam = self.multipliers if multipliers is None else np.array(multipliers, float, ndmin=1)
        if lam.shape != self.multipliers.shape:
            raise ValueError(f"Expected {len(self.multipliers)} multipliers, not {lam.shape}.")
        parts = (
            problem.slope(x, lam),
            problem.violations(x),
            np.minimum(lam, 0)[problem.is_ineq],
            (lam * problem.constraints(x))[problem.is_ineq],
        )
        return Residuals(*(float(np.abs(part).max(initial=0)) for part in parts))


@np.errstate(all="ignore")
def check_kkt(
    f: Function,
    x: ArrayLike,
    *,
    ineq: Constraints = (),
    eq: Constraints = (),
    within: ConvexSet | None = None,
    tol: float = TOLERANCE,
    scale: ArrayLike = 0.0,
) -> KKT:
    """Whether x is a local minimum of f with g(x) ≤ 0 and h(x) = 0, to a relative error of `tol`.

    `scale` is the typical size of the variables. It matters only for one whose best value is zero:
    without it, x² at 10⁻⁹ cannot be told from x² at 1 in other units.
    """
    problem = Problem.pose(f, as_point(x, "x"), ineq, eq, within)
    model = local_model(problem, problem.start)
    return certify(problem, problem.start, model, tol, _typical(problem, scale))


def is_stationary(problem: Problem, tol: float, scale: ArrayLike) -> bool:
    """Whether the start of an unconstrained problem is within `tol` of any critical point."""
    model = local_model(problem, problem.start)
    if model is None:
        return False
    # The model's step runs away from saddles and maxima; Newton's own runs towards them.
    step = model.evident + 2 * (model.downhill @ model.gradient) @ model.downhill
    sizes = _sizes(problem, replace(model, evident=step), _typical(problem, scale), tol)
    return _relative(step * model.evident.any(), sizes) <= tol


def _typical(problem: Problem, scale: ArrayLike) -> Array:
    return np.broadcast_to(np.abs(scale), problem.shape).ravel()


def certify(
    problem: Problem, x: Array, model: LocalModel | None, tol: float, typical: Array
) -> KKT:
    """The verdict on x, given its model and the `typical` size of each variable."""
    if model is None:
        unknown = np.full(len(problem.is_ineq), np.nan)
        certificate = Certificate(MEASURE, np.inf, tol, ADVICE["derivatives"])
        return KKT(certificate, unknown, unknown == 0, False, "derivatives", problem, x)
    sizes = _sizes(problem, model, typical, tol)
    c, reach = (
        model.constraints,
        np.abs(model.jacobian) @ np.minimum(sizes, np.maximum(model.units, typical)),
    )
    slack = problem.is_ineq & model.binding & (c < 0)
    distance = _relative(model.evident, sizes)
    stretch, levels_off = _bracket(problem, model) if 0 < distance <= tol else (1.0, False)
    errors = {
        "feasibility": _relative(problem.violations(x), reach),
        "complementarity": _relative(c[slack], reach[slack]),
        "stationarity": max(stretch * distance, _pull(problem, model)),
    }
    if max(errors.values()) <= tol:
        # Nearly parallel constraints can all nearly hold at a point far from where they meet.
        errors["feasibility"] = max(errors["feasibility"], _relative(_unrounded(model), sizes))
    details, fault = dict(errors), max(errors, key=lambda name: errors[name])
    around = Surroundings(problem, replace(model, units=np.maximum(model.units, sizes)))
    if errors["feasibility"] > tol:
        fault = "feasibility"
    elif around.fades([model.evident] if levels_off or distance > tol else []):
        fault, errors["tail"] = "tail", np.inf
    elif errors[fault] <= tol and around.way_down(beyond=2 * tol) is not None:
        fault, errors["curvature"] = "curvature", np.inf
    elif errors[fault] <= tol and around.is_plateau():
        fault, errors["plateau"] = "plateau", np.inf
    certificate = Certificate(MEASURE, max(errors.values()), tol, ADVICE[fault], details)
    multipliers = np.where(problem.is_ineq, np.maximum(model.multipliers, 0), model.multipliers)
    active = ~problem.is_ineq | (np.abs(c) <= tol * reach)
    found = None if certificate else fault
    return KKT(certificate, multipliers, active, model.convex, found, problem, x)


def _relative(errors: Array, sizes: Array) -> float:
    ratios = np.where(errors == 0, 0, np.abs(errors) / sizes)
    return float(np.where(np.isnan(ratios), np.inf, ratios).max(initial=0))


def _unrounded(model: LocalModel) -> Array:
    """The restoring step, or zero if the binding constraints hold as well as rounding allows."""
    noise = ROUNDING * np.abs(model.jacobian) @ np.abs(model.x)
    return model.restoring * np.any((np.abs(model.constraints) > noise)[model.binding])


def _pull(problem: Problem, model: LocalModel) -> float:
    """The share of the gradient that rests on multipliers of the wrong sign."""
    A, wrong = np.abs(model.jacobian), np.maximum(-model.multipliers, 0) * problem.is_ineq
    terms = np.abs(model.gradient) + np.abs(model.multipliers) @ A + model.stiffness * model.units
    return _relative(wrong @ A, terms)


def _sizes(problem: Problem, model: LocalModel, typical: Array, tol: float) -> Array:
    """What each variable's error is relative to: itself, unless its best value is zero."""
    x, step = model.x, model.restoring + model.evident
    target, borrowed = np.abs(x + step), np.maximum(model.units, typical)
    zero = (target <= ZERO * typical) | (
        (target <= ZERO * borrowed) & (target <= 1e-3 * np.abs(x) + model.blur)
    )
    sizes = np.where(zero, borrowed, np.maximum(np.abs(x), target))
    # The width of the bowl is a size too, provided that f really is that bowl.
    widths = np.sqrt(abs(model.value) / model.stiffness)
    for i in np.flatnonzero((np.abs(step) > tol * sizes) & (target <= ZERO * widths)):
        aside = np.where(np.arange(x.size) == i, 1e-4 * widths, 0)
        rises = [
            problem.lagrangian(x + s, model.multipliers) - model.value for s in (aside, -aside)
        ]
        if not np.allclose(rises, 0.5e-8 * abs(model.value), rtol=0.5, atol=0):
            break
        sizes[i] = max(sizes[i], np.sqrt(EPS) * widths[i] / TOLERANCE)
    return sizes


def _bracket(problem: Problem, model: LocalModel) -> tuple[float, bool]:
    """How many Newton steps it takes for the slope to turn, and whether it merely vanishes."""
    direction = model.evident / model.length(model.evident)
    level: list[float] = []
    for steps in 2.0 ** np.arange(60):
        y = model.x + model.restoring + 2 * steps * model.evident
        slope = problem.slope(y, model.multipliers) @ direction
        # A single zero may be an inflection.
        level = [*level, steps] if slope == 0 else []
        if slope > 0:
            return steps, False
        if len(level) == 3:
            return level[0], True
    return np.inf, False
