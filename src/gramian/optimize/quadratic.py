"""Convex quadratic programmes, stated by their matrices."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gramian.core.arrays import EPS, Array
from gramian.linalg import cholesky
from gramian.linalg.dependence import Dependence
from gramian.optimize.curvature import classify_hessian
from gramian.optimize.kkt import TOLERANCE
from gramian.optimize.methods.automatic import Automatic
from gramian.optimize.methods.newton import refine
from gramian.optimize.model import ROUNDING
from gramian.optimize.problem import MAX_CONSTRAINED_VARIABLES, Problem, as_point
from gramian.optimize.programs import System, as_cost, solve_linear, stack_systems, without_solution
from gramian.optimize.result import Result
from gramian.optimize.run import Method, Run
from gramian.optimize.sets import Box, Polyhedron

_CANCELLED = 1e-10  # a sum this small beside its terms is zero


@np.errstate(all="ignore")
def quadratic_program(
    Q: Any,
    c: ArrayLike,
    *,
    ineq: System | None = None,
    eq: System | None = None,
    within: Box | None = None,
    tol: float = TOLERANCE,
) -> Result:
    """min ½xᵀQx + cᵀx for a PSD matrix Q, with the constraints of `linear_program`."""
    cost = as_cost(c)
    if cost.size > MAX_CONSTRAINED_VARIABLES:
        raise ValueError(f"A quadratic programme may have {MAX_CONSTRAINED_VARIABLES} variables.")
    H = as_point(Q.toarray() if sparse.issparse(Q) else Q, "Q")
    if H.shape != (cost.size,) * 2:
        raise ValueError(f"Q has shape {H.shape}, but c has {cost.size} entries.")
    H = (H + H.T) / 2
    A, b, is_ineq = stack_systems(cost.size, ineq, eq, within)
    A = A.toarray() if sparse.issparse(A) else A
    rows = np.arange(len(b)) < (np.size(ineq[1]) if ineq else 0)

    def solve_from(start: Array, method: Method) -> Result:
        problem = _Quadratic(
            lambda x: x @ H @ x / 2 + cost @ x,
            start,
            cost.shape,
            (lambda x: A[rows] @ x - b[rows],) if rows.any() else (),
            (lambda x: A[~is_ineq] @ x - b[~is_ineq],) if not is_ineq.all() else (),
            within,
            Q=H,
            c=cost,
            A=A,
            b=b,
        )
        return Run(problem, method, tol, None).finish()

    def by_projection(definite: Array) -> Result | None:
        """With Q = LLᵀ and y = Lᵀx, the answer is the feasible y nearest to −L⁻¹c."""
        with suppress(ValueError, RuntimeError):
            root = cholesky(definite)
            G = root.whiten(A.T).T
            allowed = Polyhedron(np.vstack([G, -G[~is_ineq]]), np.append(b, -b[~is_ineq]))
            return solve_from(root.solve(root.L @ allowed.project(-root.whiten(cost))), _Polish())
        return None

    if found := by_projection(H):
        return found
    # Q is singular or the constraints nearly conflict: linear programmes say if there is an answer.
    if classify_hessian(H).negative:
        raise ValueError("Q is not positive semidefinite. For a local minimum, use minimize.")
    feasible = solve_linear(0 * cost, A, b, is_ineq, tol)
    if not feasible:
        return feasible
    diagonal = np.where(H.diagonal() > 0, H.diagonal(), 1)
    null = Dependence(H, np.sqrt(diagonal), 4 * EPS * len(H))
    # Q = XᵀX hides a singular value of X up to the root of its cut, and c = Xᵀy does not.
    if _falls_for_ever(cost, A, is_ineq, null, 10 * null.cut**0.5):
        return without_solution("unbounded", cost.size, len(b), tol)
    # A ridge picks one of the equal minima. Under constraints it could pick one too far out to use.
    ridged = None if len(b) else by_projection(H + np.diag(1e-12 * diagonal))
    found = ridged or solve_from(feasible.x, Automatic())
    if found.status == "unbounded" and not _falls_for_ever(cost, A, is_ineq, null, _CANCELLED):
        return without_solution("stopped", cost.size, len(b), tol)
    return found


class _Polish(Method):
    """A few Newton steps from a point that is nearly right."""

    takes_constraints = True

    def solve(self, run: Run) -> None:
        # Bounds are worth a step in any case, since that meets them exactly.
        if run.problem.within or run.kkt().certificate.value > ROUNDING:
            refine(run, 5)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Quadratic(Problem):
    """A problem whose derivatives are known matrices."""

    Q: Array
    c: Array
    A: Array
    b: Array

    def value_and_gradient(self, x: Array, *args: Any) -> tuple[float, Array]:
        return self.value(x), self.Q @ x + self.c

    def second_order(self, x: Array) -> tuple[float, Array, Array]:
        return *self.value_and_gradient(x), self.Q

    def constraints(self, x: Array) -> Array:
        return self.A @ x - self.b

    def jacobian(self, x: Array) -> Array:
        return self.A

    def constraint_hessian(self, x: Array, multipliers: Array) -> Array:
        return np.zeros_like(self.Q)


def _falls_for_ever(c: Array, A: Array, is_ineq: Array, Q: Dependence, error: float) -> bool:
    """Whether cᵀd < 0, by more than this relative error, on a feasible ray with Qd = 0."""
    rays, units = Q.null_basis(), Q.columns[:, None]
    if not rays.size:
        return False
    sizes = (rays != 0) * np.abs(rays * units).max(axis=0) / units
    slope, drift = (
        np.where(np.abs(M @ rays) > max(share, Q.tilt) * np.abs(M) @ sizes, M @ rays, 0)
        for M, share in ((c, error), (A, _CANCELLED))
    )
    return solve_linear(slope, drift, np.zeros(len(A)), is_ineq, TOLERANCE).status == "unbounded"
