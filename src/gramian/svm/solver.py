"""Solve a set of dual programmes: small ones in batches, large ones by working sets."""

from itertools import pairwise

import numpy as np

from gramian.core import progress
from gramian.core.threads import parallel_map
from gramian.kernels import Gram
from gramian.kernels.lanes import padded
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.smo import WORK_ROWS, ascend_each
from gramian.svm.working_set import solve_large

SMALL = 384  # variables
STEPS_PER_CALL = 200_000  # Ctrl-C is heard between calls
# A tiny programme is solved almost exactly if that takes no more than this many steps × variables.
SPARE_WORK, NEAR_EXACT = 30_000, 1e-12


def step_limit(duals: Duals) -> int:
    """The steps after which a programme counts as too hard: seconds for small ones."""
    return 30_000_000 // len(duals) + 1000 * int(np.diff(duals.starts).max())


def _solve_small(gram: Gram, duals: Duals, effort: Effort) -> Solution:
    """All the programmes in one compiled loop, on the float64 matrix of the points they share."""
    if len(gram) <= SMALL:
        rows, points = np.arange(len(gram)), duals.points
    else:
        rows, points = np.unique(duals.points, return_inverse=True)
    K, size = gram.block(rows), int((duals.starts[1:] - duals.starts[:-1]).max())
    scratch = padded(size + WORK_ROWS, size, np.float64)
    a, g, steps = np.zeros(len(points)), duals.target.copy(), np.zeros(len(duals), np.intp)
    problem = (K, duals.starts, points, duals.target, duals.lower, duals.upper)

    goal, per_call = min(effort.goal, NEAR_EXACT), max(1, SPARE_WORK // len(points))
    unsolved = np.ones(len(duals), bool)
    while unsolved.any():
        allowance = np.minimum(effort.max_steps - steps, per_call) * unsolved
        steps += allowance
        ascend_each(*problem, a, g, goal, allowance, scratch[:size], scratch[size:])
        steps -= allowance
        unsolved &= (allowance == 0) & (steps < effort.max_steps)
        goal, per_call = effort.goal, 1 + STEPS_PER_CALL // len(duals)
        progress.report(f"{steps.max():,} steps")
    return Solution(a, g, steps)


def _batches(duals: Duals, n_points: int) -> list[tuple[int, int]]:
    """Runs of programmes: small ones that together touch few points, or a large one alone."""
    starts, cuts = duals.starts.tolist(), [0]
    if n_points > SMALL:
        for p in range(1, len(duals)):
            if starts[p + 1] - starts[cuts[-1]] > SMALL:
                cuts.append(p)
    return list(pairwise([*cuts, len(duals)]))


def solve(gram: Gram, duals: Duals, effort: Effort) -> Solution:
    """Bring each programme's KKT violation within the tolerance, or stop at the limit of steps."""

    def solve_batch(batch: tuple[int, int]) -> Solution:
        part = duals.part(*batch)
        with np.errstate(all="ignore"):  # an overflow shows in the gradient
            if len(part) > 1 or len(part.points) <= SMALL:
                return _solve_small(gram, part, effort)
            return solve_large(gram, part, effort)

    parts = parallel_map(solve_batch, _batches(duals, len(gram)))
    return Solution(
        np.concatenate([part.a for part in parts]),
        np.concatenate([part.gradient for part in parts]),
        np.concatenate([part.steps for part in parts]),
    )
