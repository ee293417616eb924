"""Linear programmes, stated by their matrices."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linprog

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.linalg.inputs import as_dense_or_sparse, as_numbers
from gramian.optimize.kkt import MEASURE, TOLERANCE
from gramian.optimize.problem import as_point
from gramian.optimize.result import History, Result, Status
from gramian.optimize.run import ADVICE
from gramian.optimize.sets import Box

# A matrix, dense or sparse, and a right-hand side.
System = tuple[Any, ArrayLike]
_MOST_DENSE_ENTRIES = 50_000
# HiGHS drops entries below 10⁻⁹ and refuses those above 10¹⁵, which SciPy reports as infeasible.
_HIGHS_BITS = 29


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
    cost = as_cost(c)
    return solve_linear(cost, *stack_systems(cost.size, ineq, eq, within), tol)


def as_cost(c: ArrayLike) -> Array:
    cost = as_point(c, "c")
    if cost.ndim != 1:
        raise ValueError(f"c must be a vector, but it has shape {cost.shape}.")
    return cost


def stack_systems(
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


def _equilibrate(A: Any, b: Array, c: Array) -> tuple[Array, Array, bool]:
    """Powers of two for the rows and columns of [A b; c 0] that bring its nonzeros near 1.

    Also whether HiGHS then sees all but those that are rounding error in their row and column.
    """
    (m, n), (i, j) = A.shape, A.nonzero()
    entries = np.concatenate([A[i, j] if len(i) else [], b[b != 0], c[c != 0]])
    in_A = np.arange(len(entries)) < len(i)
    i = np.concatenate([i, np.flatnonzero(b), np.full(np.count_nonzero(c), m)])
    j = np.concatenate([j, np.full(np.count_nonzero(b), n), np.flatnonzero(c)])
    logs = np.log2(np.abs(entries))
    rows, columns = _fit_exponents(logs, i, j, m + 1, n + 1)
    if np.abs(logs + rows[i] + columns[j]).max(initial=0) < _HIGHS_BITS:
        return 2**rows, 2**columns, True
    # No units make these entries alike, so the least must not drag the others out of range.
    row_tops, column_tops = np.full(m + 1, -np.inf), np.full(n + 1, -np.inf)
    np.maximum.at(row_tops, i, logs)
    np.maximum.at(column_tops, j, logs)
    depths = np.minimum(row_tops[i], column_tops[j]) - logs
    kept = depths < _HIGHS_BITS
    rows, columns = _fit_exponents(logs[kept], i[kept], j[kept], m + 1, n + 1)
    scaled = logs + rows[i] + columns[j]
    lost = in_A & (scaled < -_HIGHS_BITS) & (depths < -np.log2(EPS))
    return 2**rows, 2**columns, not lost.any() and scaled.max() < 1.5 * _HIGHS_BITS


def _fit_exponents(logs: Array, i: Array, j: Array, m: int, n: int) -> tuple[Array, Array]:
    """Whole numbers that make logs + rows[i] + columns[j] small, by least squares."""
    columns = np.zeros(n)
    per_row = np.maximum(np.bincount(i, minlength=m), 1)
    per_column = np.maximum(np.bincount(j, minlength=n), 1)
    for _ in range(30):
        rows = -np.bincount(i, logs + columns[j], m) / per_row
        columns, earlier = -np.bincount(j, logs + rows[i], n) / per_column, columns
        if np.abs(columns - earlier).max() < 0.01:
            break
    return rows.round(), columns.round()


def solve_linear(c: Array, A: Any, b: Array, is_ineq: Array, tol: float) -> Result:
    rows, columns, in_range = _equilibrate(A, b, c)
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
    if found.status != 0 and not in_range:
        return without_solution("stopped", len(c), len(b), tol)
    if found.status != 0:
        # Presolve can take an unbounded programme for an infeasible one.
        feasible = highs(0 * c).status
        status: Status = "infeasible" if feasible == 2 else "stopped"
        if feasible == 0 and 3 in (found.status, highs(c, presolve=False).status):
            status = "unbounded"
        return without_solution(status, len(c), len(b), tol)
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


def without_solution(status: Status, n: int, m: int, tol: float) -> Result:
    advice = {**ADVICE, "infeasible": "No point satisfies all the constraints."}
    certificate = Certificate(MEASURE, np.inf, tol, advice.get(status, "No solution was found."))
    value = {"unbounded": -np.inf, "infeasible": np.inf}.get(status, np.nan)
    history = History(np.zeros(0, int), np.zeros((0, n)), np.zeros(0))
    return Result(np.full(n, np.nan), value, np.full(m, np.nan), status, certificate, history)
