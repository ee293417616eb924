"""Linear and quadratic programmes, stated by their matrices."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import linprog

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.linalg import cholesky
from gramian.linalg.inputs import as_dense_or_sparse, as_numbers
from gramian.optimize.curvature import classify_hessian
from gramian.optimize.kkt import MEASURE, TOLERANCE
from gramian.optimize.methods.automatic import Automatic
from gramian.optimize.methods.newton import refine
from gramian.optimize.problem import MAX_CONSTRAINED_VARIABLES, Problem, as_point
from gramian.optimize.result import History, Result, Status
from gramian.optimize.run import ADVICE, Method, Run
from gramian.optimize.sets import Box, Polyhedron

# A matrix, dense or sparse, and a right-hand side.
System = tuple[Any, ArrayLike]
_MOST_DENSE_ENTRIES = 50_000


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
    A, b, is_ineq = _stack(cost.size, ineq, eq, within)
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

    # With Q = LLᵀ and y = Lᵀx, the answer is the feasible y nearest to −L⁻¹c. Failing that, because
    # Q is singular or the constraints nearly conflict, linear programmes say if there is an answer.
    with suppress(ValueError, RuntimeError):
        root = cholesky(H)
        G = root.whiten(A.T).T
        allowed = Polyhedron(np.vstack([G, -G[~is_ineq]]), np.append(b, -b[~is_ineq]))
        if found := solve_from(root.solve(root.L @ allowed.project(-root.whiten(cost))), _Polish()):
            return found
    if classify_hessian(H).negative:
        raise ValueError("Q is not positive semidefinite. For a local minimum, use minimize.")
    feasible = _solve_linear(0 * cost, A, b, is_ineq, tol)
    if not feasible:
        return feasible
    # The objective is unbounded exactly when it falls along a feasible ray with Qd = 0.
    d = np.where(H.diagonal() > 0, H.diagonal(), 1) ** -0.5
    rays = d[:, None] * null_space(d[:, None] * H * d)
    if rays.size:
        slope, drift = (_product(M, rays) for M in (cost, A))
        if _solve_linear(slope, drift, 0 * b, is_ineq, tol).status == "unbounded":
            return _without_solution("unbounded", cost.size, len(b), tol)
    return solve_from(feasible.x, Automatic())


class _Polish(Method):
    """A few Newton steps from a point that is nearly right."""

    takes_constraints = True

    def solve(self, run: Run) -> None:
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
    """One A and b for all constraints, in the order of `minimize`, and which of them are ≤.

    A is sparse unless it is small, when SciPy's sparse classes would cost more than the solver.
    """
    if not isinstance(box, Box | None):
        raise TypeError("`within` must be a Box here; state other constraints as matrices.")
    systems = [_system(ineq, n, "ineq"), _system(eq, n, "eq")]
    small = n * (n + sum(len(b) for _, b in systems)) <= _MOST_DENSE_ENTRIES
    identity = np.eye(n) if small else sparse.eye_array(n, format="csr")
    for bound, sign in ((box.lower, -1), (box.upper, 1)) if box else ():
        limits = np.broadcast_to(bound, n)
        finite = np.isfinite(limits)
        systems.insert(-1, (sign * identity[finite], sign * limits[finite]))
    matrices, sides = zip(*systems, strict=True)
    b = np.concatenate(sides)
    if small:
        A = np.vstack([M.toarray() if sparse.issparse(M) else M for M in matrices])
    else:
        A = sparse.vstack([sparse.csr_array(M) for M in matrices], format="csr")
    return A, b, np.arange(len(b)) < len(b) - len(sides[-1])


def _system(system: System | None, n: int, name: str) -> tuple[Any, Array]:
    matrix, side = (np.zeros((0, n)), ()) if system is None else system
    A = as_dense_or_sparse(matrix if sparse.issparse(matrix) else np.atleast_2d(matrix), name)
    b = np.atleast_1d(as_numbers(side, name, real=True))
    if b.ndim != 1 or A.shape != (len(b), n) or np.iscomplexobj(A):
        found = f"{A.dtype} A of shape {A.shape} and b of {b.shape}"
        raise ValueError(f"{name} needs real Ax and b for {n} variables, but has {found}.")
    return A, b


def _equilibrate(A: Any, b: Array, c: Array) -> tuple[Array, Array]:
    """Powers of two for the rows and columns of [A b; c 0] that bring its nonzeros near 1."""
    (m, n), (i, j) = A.shape, A.nonzero()
    entries = np.concatenate([A[i, j] if len(i) else [], b[b != 0], c[c != 0]])
    i = np.concatenate([i, np.flatnonzero(b), np.full(np.count_nonzero(c), m)])
    j = np.concatenate([j, np.full(np.count_nonzero(b), n), np.flatnonzero(c)])
    logs, columns = np.log2(np.abs(entries)), np.zeros(n + 1)
    per_row = np.maximum(np.bincount(i, minlength=m + 1), 1)
    per_column = np.maximum(np.bincount(j, minlength=n + 1), 1)
    for _ in range(30):
        rows = -np.bincount(i, logs + columns[j], m + 1) / per_row
        columns, earlier = -np.bincount(j, logs + rows[i], n + 1) / per_column, columns
        if np.abs(columns - earlier).max() < 0.01:
            break
    return 2 ** rows.round(), 2 ** columns.round()


def _solve_linear(c: Array, A: Any, b: Array, is_ineq: Array, tol: float) -> Result:
    # HiGHS has absolute tolerances, and drops small entries.
    rows, columns = _equilibrate(A, b, c)
    weights, units = rows[:-1] * columns[-1], columns[:-1] / columns[-1]
    height = rows[-1] * columns[-1]
    A = A * weights[:, None] * units
    A = A.tocsr() if sparse.issparse(A) else A
    b, c = weights * b, height * c * units
    systems = A[is_ineq], b[is_ineq], A[~is_ineq], b[~is_ineq]

    def highs(cost: Array, **options: bool) -> Any:
        exact = {f"{side}_feasibility_tolerance": 1e-9 for side in ("primal", "dual")}
        return linprog(cost, *systems, bounds=(None, None), options=exact | options)

    found = highs(c)
    if found.status != 0:
        # Presolve can take an unbounded programme for an infeasible one.
        feasible = highs(0 * c).status
        status: Status = "infeasible" if feasible == 2 else "stopped"
        if feasible == 0 and 3 in (found.status, highs(c, presolve=False).status):
            status = "unbounded"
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
