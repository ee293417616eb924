"""A proximal Newton step for two classes on many sparse columns, without forming their Hessian.

With h the rows' curvatures and r their residuals, the step solves a lasso problem in the columns
√h·x, whose target is √h·score − r/√h. Centring on √h takes out the intercept.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from gramian.core.arrays import Array
from gramian.regression.lasso.column_solver import ColumnSolver
from gramian.regression.lasso.problem import ROUNDING
from gramian.regression.logistic.objective import Objective
from gramian.regression.logistic.rows import Rows

MOST_ROUNDS = 10
LEAST_CURVATURE = 1e-4  # as a share of a row's residual, so that its target stays in range


def column_step(
    objective: Objective, theta: Array, entries: Array, damping: Array, error: float, rows: Rows
) -> tuple[Array, bool]:
    """The best θ on `entries`, and whether each pull is within `error` times its column's norm."""
    used = np.flatnonzero(entries[0, :-1])
    S, w, damping = (
        sparse.csr_array(rows.X[:, used].T, dtype=float),
        theta[0, used],
        damping[0, used],
    )
    signs = 2.0 * rows.labels - 1
    margins = signs * (w @ S + theta[0, -1])
    wrong = expit(-margins) * (rows.weights if len(rows.weights) else 1)
    r, h = -signs * wrong, wrong * np.maximum(expit(margins), LEAST_CURVATURE)
    root, total = np.sqrt(h), h.sum()
    S.data = S.data * root[S.indices]
    u = root / np.sqrt(total) * objective.fit_intercept
    rest, y = S @ u, w @ S - np.divide(r, root, out=np.zeros(len(r)), where=root > 0)
    y -= u * (u @ y)
    # Each coefficient gets a row of its own, which holds it near where it is.
    S = sparse.hstack([S, sparse.diags_array(np.sqrt(damping), format="csr")], format="csr")
    y = np.append(y, np.sqrt(damping) * w)
    squares = S.power(2) @ np.ones(len(y))
    norms = np.sqrt(np.maximum(squares - rest**2, 1e-8 * squares + 1e-290))
    size = np.linalg.norm(y) + norms @ np.abs(w)
    solver = ColumnSolver(S, rest, norms, y, False, w.copy())
    strengths = np.full(len(w), objective.l1), np.full(len(w), objective.l2)
    goal = theta.copy()
    goal[0, used], _ = solver.solve(*strengths, MOST_ROUNDS, max(error / size, ROUNDING))
    if objective.fit_intercept:
        goal[0, -1] -= r.sum() / total + rest @ (goal[0, used] - w) / np.sqrt(total)
    return goal, solver.converged
