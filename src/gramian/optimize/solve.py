"""`minimize`, and its mirror image."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian.core import progress
from gramian.optimize.kkt import TOLERANCE
from gramian.optimize.methods.automatic import Automatic
from gramian.optimize.problem import Constraints, Function, Problem, as_point
from gramian.optimize.result import Result
from gramian.optimize.run import Method, Run
from gramian.optimize.sets import ConvexSet


# Trial points may leave the domain of f, or overflow it; the methods step back from those.
@np.errstate(all="ignore")
def minimize(
    f: Function,
    x0: ArrayLike,
    *,
    ineq: Constraints = (),
    eq: Constraints = (),
    within: ConvexSet | None = None,
    method: Method | None = None,
    tol: float = TOLERANCE,
    max_steps: int | None = None,
) -> Result:
    """Find a local minimum of f(x) with g(x) ≤ 0 for g in `ineq` and h(x) = 0 for h in `eq`.

    Args:
        f: A smooth function to one number, written with NumPy. Derivatives are automatic.
        x0: The start: a number or an array of any shape. It need not be feasible.
        ineq, eq: Functions, each to a number or an array.
        within: A convex set that x must lie in. It adds to the ends of `ineq` and `eq`.
        method: Such as `Adam(0.01)`. The default runs to the limit of rounding, whatever `tol`.
        tol: The relative error in x that the certificate accepts.
        max_steps: The most steps to take; 10,000 for most methods.
    """
    method = Automatic() if method is None else method
    if not isinstance(method, Method):
        raise TypeError(f"method must be an object such as LBFGS() or Adam(0.01), not {method!r}.")
    problem = Problem.pose(method.objective(f), as_point(x0, "x0"), ineq, eq, within)
    with progress.showing("minimize"):
        return Run(problem, method, tol, max_steps).finish()


def maximize(f: Function, x0: ArrayLike, **options: Any) -> Result:
    """`minimize` for −f, with the values reported as f's. The multipliers are those of −f."""
    result = minimize(lambda *args: -f(*args), x0, **options)
    advice = result.certificate.advice.replace("below", "above").replace("a minimum", "a maximum")
    return replace(
        result,
        value=-result.value,
        history=replace(result.history, value=-result.history.value),
        certificate=replace(result.certificate, advice=advice.replace("falls", "rises")),
    )
