"""An L1 penalty leaves most coefficients at 0, so most columns need never enter a factorisation."""

import numpy as np
from scipy.sparse import issparse

from gramian.piecewise.interior import interior_point
from gramian.piecewise.problem import Problem, Solution, centred

FEW_COLUMNS = 200
PRUNING_ROUNDS = 8  # after these the working set only grows, so the rounds must end


def solve_selecting(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Solve on a working set of columns, adding those that are pulled past the penalty."""
    (n, d), A = problem.X.shape, centred(problem.X, problem.origin)
    # No multipliers at all could move the other columns from 0.
    live = np.maximum(problem.upper, -problem.lower) @ abs(A) > problem.l1
    if live.sum() <= FEW_COLUMNS or (not issparse(A) and n * d * min(n, d) < 1e8):
        return interior_point(problem, tol, max_iter, live)
    norms = np.sqrt(np.asarray((A * A).sum(axis=0)))
    chosen, rounds = np.zeros(d, bool), 0
    while True:
        found, rounds = interior_point(problem, tol, max_iter, chosen), rounds + 1
        pull = abs(found.multipliers @ A) / problem.l1
        wanted = np.flatnonzero(live & ~chosen & (pull > 1 + 1e-12))
        if not len(wanted) or found.gap <= min(tol, 1e-12) or found.iterations >= max_iter:
            return found
        if rounds < PRUNING_ROUNDS:
            chosen &= pull > 0.8
        best_first = wanted[np.argsort((1 - pull[wanted]) / norms[wanted], kind="stable")]
        chosen[best_first[: max(FEW_COLUMNS, chosen.sum())]] = True
        if chosen.sum() > live.sum() / 3:  # too little is saved to pay for more rounds
            chosen = live
