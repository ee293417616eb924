"""Linear models with a piecewise loss: quantile, hinge, squared hinge and ε-insensitive.

    problem = Problem.hinge(X, signs, costs)             # ½‖w‖² + Σ cost·max(0, 1 − sign·f)
    problem = Problem.insensitive(X, y, costs, epsilon)  # ½‖w‖² + Σ cost·max(0, |y − f| − ε)
    problem = Problem.quantile(X, y, costs, level, l1=0.1)
    found = solve(problem, tol=1e-9)
    found.w, found.b, found.multipliers, found.certificate, found.iterations

X is a finite dense array or CSR matrix, in any units and at any offset; f = Xw + b, and b is not
penalised. `costs` is a float64 array with an entry for each row. A cost of 0 deletes the row. An
infinite cost makes it a constraint, and `solve` raises `InseparableError` (a ValueError) if the
constraints cannot all be met.

The multipliers are signed, one for each row, as in scikit-learn's `dual_coef_`: they sum to 0,
w = Xᵀa, and those off the margin are exactly 0 or ±cost. Predict from `w`, since Xᵀa cancels badly
where a column is in large units. `certify(problem, w, b, a, tol)` recomputes the duality gap from
any such values, and allows for that rounding.

Small problems and most large ones are solved to rounding, whatever `tol` is. `solve_parts` takes
rows that arrive in parts, and `check` needs no multipliers.
"""

from gramian.piecewise.gap import MEASURE, certify
from gramian.piecewise.problem import Problem, Solution
from gramian.piecewise.sampling import Pose
from gramian.piecewise.solve import MAX_ITER, InseparableError, check, solve, solve_parts

__all__ = [
    "MAX_ITER",
    "MEASURE",
    "InseparableError",
    "Pose",
    "Problem",
    "Solution",
    "certify",
    "check",
    "solve",
    "solve_parts",
]
