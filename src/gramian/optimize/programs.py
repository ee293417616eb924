"""Linear and quadratic programmes, stated by their matrices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import linprog

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.optimize.curvature import classify_hessian
from gramian.optimize.kkt import MEASURE, TOLERANCE
from gramian.optimize.methods.automatic import Automatic
from gramian.optimize.problem import MAX_CONSTRAINED_VARIABLES, Problem, as_point
from gramian.optimize.result import History, Result, Status
from gramian.optimize.run import ADVICE, Run
from gramian.optimize.sets import Box

# A matrix, dense or sparse, and a right-hand side.
System = tuple[Any, ArrayLike]


def linear_program(
    c: ArrayLike,
    *,
    ineq: System | None = None,
    eq: System | None = None,
    within: Box | None = None,
    tol: float = TOLERANCE,
) -> Result:
    """min cᵀx with Ax ≤ b for `ineq` = (A, b) and Ax = b for `eq`, by HiGHS.

    The variables are free unless `within` bounds them. The certificate shows a global minimum.
    """
    cost = _cost(c)
    return _solve_linear(cost, *_stack(cost.size, ineq, eq, within), tol)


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
    cost = _cost(c)
    if cost.size > MAX_CONSTRAINED_VARIABLES:
        raise ValueError(f"A quadratic programme may have {MAX_CONSTRAINED_VARIABLES} variables.")
    H = as_point(Q.toarray() if sparse.issparse(Q) else Q, "Q")
    if H.shape != (cost.size,) * 2:
        raise ValueError(f"Q has shape {H.shape}, but c has {cost.size} entries.")
    H = (H + H.T) / 2
    if classify_hessian(H).negative:
        raise ValueError("Q is not positive semidefinite. For a local minimum, use minimize.")
    A, b, is_ineq = _stack(cost.size, ineq, eq, within)
    feasible = _solve_linear(0 * cost, A, b, is_ineq, tol)
    if not feasible:
        return feasible
    # The objective is unbounded exactly when it falls along a feasible ray with Qd = 0.
    d = np.where(H.diagonal() > 0, H.diagonal(), 1) ** -0.5
    rays = d[:, None] * null_space(d[:, None] * H * d)
    if rays.size:
        slope, drift = (_product(M, rays) for M in (cost, A))
        if _solve_linear(slope, sparse.csr_array(drift), 0 * b, is_ineq, tol).status == "unbounded":
            return _without_solution("unbounded", cost.size, len(b), tol)
    dense = A.toarray()
    rows = np.arange(len(b)) < (np.size(ineq[1]) if ineq else 0)
    problem = _Quadratic(
        lambda x: x @ H @ x / 2 + cost @ x,
        feasible.x,
        cost.shape,
        (lambda x: dense[rows] @ x - b[rows],) if rows.any() else (),
        (lambda x: dense[~is_ineq] @ x - b[~is_ineq],) if not is_ineq.all() else (),
        within,
        Q=H,
        A=dense,
    )
    return Run(problem, Automatic(), tol, None).finish()


@dataclass(frozen=True, eq=False)
class _Quadratic(Problem):
    """A problem whose Hessian and Jacobian are known matrices."""

    Q: Array = field(kw_only=True)
    A: Array = field(kw_only=True)

    def hessian(self, x: Array) -> Array:
        return self.Q

    def jacobian(self, x: Array) -> Array:
        return self.A

    def constraint_hessian(self, x: Array, multipliers: Array) -> Array:
        return np.zeros_like(self.Q)


def _product(M: Any, rays: Array) -> Array:
    """M @ rays, with exact zeros where the terms cancel."""
    product = M @ rays
    return np.where(np.abs(product) > 1e-10 * (abs(M) @ np.abs(rays)), product, 0)


def _cost(c: ArrayLike) -> Array:
    cost = as_point(c, "c")
    if cost.ndim != 1:
        raise ValueError(f"c must be a vector, but it has shape {cost.shape}.")
    return cost


def _stack(
    n: int, ineq: System | None, eq: System | None, box: Box | None
) -> tuple[Any, Array, Array]:
    """One sparse A and b for all constraints, in the order of `minimize`, and which are ≤."""
    if not isinstance(box, Box | None):
        raise TypeError("`within` must be a Box here; state other constraints as matrices.")
    systems = [_system(ineq, n, "ineq")]
    for bound, sign in ((box.lower, -1), (box.upper, 1)) if box else ():
        limits = np.broadcast_to(bound, n)
        finite = np.isfinite(limits)
        systems.append((sign * sparse.eye_array(n, format="csr")[finite], sign * limits[finite]))
    systems.append(_system(eq, n, "eq"))
    matrices, sides = zip(*systems, strict=True)
    b = np.concatenate(sides)
    return sparse.vstack(matrices, format="csr"), b, np.arange(len(b)) < len(b) - len(sides[-1])


def _system(system: System | None, n: int, name: str) -> tuple[Any, Array]:
    if system is None:
        return sparse.csr_array((0, n)), np.zeros(0)
    matrix, side = system
    A = sparse.csr_array(matrix if sparse.issparse(matrix) else np.atleast_2d(matrix), dtype=float)
    b = np.array(side, dtype=float, ndmin=1)
    if b.ndim != 1 or A.shape != (len(b), n):
        raise ValueError(f"{name} has A of shape {A.shape} and b of {b.shape}, for {n} variables.")
    if not (np.isfinite(A.data).all() and np.isfinite(b).all()):
        raise ValueError(f"{name} contains NaN or infinity.")
    return A, b


def _equilibrate(M: Any) -> tuple[Array, Array]:
    """Powers of two for the rows and columns of M that bring its nonzero entries near 1."""
    M = sparse.coo_array(M)
    M.eliminate_zeros()
    logs, (m, n) = np.log2(np.abs(M.data)), M.shape
    per_row = np.maximum(np.bincount(M.row, minlength=m), 1)
    per_column = np.maximum(np.bincount(M.col, minlength=n), 1)
    columns = np.zeros(n)
    for _ in range(30):
        rows = -np.bincount(M.row, logs + columns[M.col], m) / per_row
        columns = -np.bincount(M.col, logs + rows[M.row], n) / per_column
    return 2 ** rows.round(), 2 ** columns.round()


def _solve_linear(c: Array, A: Any, b: Array, is_ineq: Array, tol: float) -> Result:
    # HiGHS has absolute tolerances, and drops small entries.
    bordered = sparse.vstack([sparse.hstack([A, sparse.csr_array(b[:, None])]), [np.append(c, 0)]])
    rows, columns = _equilibrate(bordered)
    weights, units = rows[:-1] * columns[-1], columns[:-1] / columns[-1]
    height = rows[-1] * columns[-1]
    A = sparse.csr_array(sparse.diags_array(weights) @ A @ sparse.diags_array(units))
    b, c = weights * b, height * c * units
    systems = A[is_ineq], b[is_ineq], A[~is_ineq], b[~is_ineq]
    exact = {f"{side}_feasibility_tolerance": 1e-9 for side in ("primal", "dual")}
    found = linprog(c, *systems, bounds=(None, None), options=exact)
    if found.status != 0:
        # Presolve can take an unbounded programme for an infeasible one.
        feasible = linprog(0 * c, *systems, bounds=(None, None), options=exact).status
        status: Status = "infeasible" if feasible == 2 else "stopped"
        if feasible == 0:
            again = linprog(c, *systems, bounds=(None, None), options=exact | {"presolve": False})
            status = "unbounded" if 3 in (found.status, again.status) else status
        return _without_solution(status, len(c), len(b), tol)
    multipliers = -np.concatenate([found.ineqlin.marginals, found.eqlin.marginals])
    multipliers[is_ineq] = np.maximum(multipliers[is_ineq], 0)
    certificate = certify_linear(c, A, b, is_ineq, found.x, multipliers, tol)
    x, value = found.x * units + 0.0, float(c @ found.x / height)
    history = History(np.zeros(1, int), x[None], np.array([value]))
    status = "optimal" if certificate else "stopped"
    return Result(x, value, multipliers * weights / height + 0.0, status, certificate, history)


def certify_linear(
    c: Array, A: Any, b: Array, is_ineq: Array, x: Array, multipliers: Array, tol: float
) -> Certificate:
    """The KKT residuals of an equilibrated linear programme, each relative to its own terms."""

    def relative(residuals: Array, terms: Array) -> float:
        # The floor is for a sum whose every term is rounding error.
        terms = terms + 1e-7 * np.max(terms, initial=0) + np.finfo(float).tiny
        return float(np.max(np.abs(residuals) / terms, initial=0))

    excess, sizes = A @ x - b, abs(A) @ np.abs(x) + np.abs(b)
    forces = np.abs(c) + np.abs(multipliers) @ abs(A)
    errors = {
        "feasibility": relative(np.where(is_ineq, np.maximum(excess, 0), excess), sizes),
        "complementarity": relative(multipliers * excess, np.abs(multipliers) * sizes),
        "stationarity": relative(c + multipliers @ A, forces),
    }
    advice = "The programme is too ill-conditioned for HiGHS; remove nearly parallel constraints."
    return Certificate(MEASURE, max(errors.values()), tol, advice, errors)


def _without_solution(status: Status, n: int, m: int, tol: float) -> Result:
    advice = {**ADVICE, "infeasible": "No point satisfies all the constraints."}
    certificate = Certificate(MEASURE, np.inf, tol, advice.get(status, "HiGHS found no solution."))
    value = {"unbounded": -np.inf, "infeasible": np.inf}.get(status, np.nan)
    history = History(np.zeros(0, int), np.zeros((0, n)), np.zeros(0))
    return Result(np.full(n, np.nan), value, np.full(m, np.nan), status, certificate, history)
