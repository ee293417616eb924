"""Solve a set of dual programmes: small ones in batches, large ones by working sets."""

from itertools import pairwise

import numpy as np

from gramian.core import progress
from gramian.core.threads import parallel_map
from gramian.kernels import Gram
from gramian.kernels.lanes import padded
from gramian.kernels.rows import RowSource
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.smo import STATE_ROWS, ascend_each
from gramian.svm.working_set import solve_large

SMALL = 2048  # variables
SMALL_VALUES = 2**17  # of a small programme's points, which are read for each kernel row
BATCH = 8192  # variables
WORK_PER_CALL = 2**27  # steps × variables: Ctrl-C is heard between calls
SPARE_WORK = 30_000  # a tiny programme is solved almost exactly if this is all it takes


def step_limit(duals: Duals) -> int:
    """The steps after which a programme counts as too hard: seconds for small ones."""
    return 30_000_000 // len(duals) + 1000 * int(duals.sizes.max())


def _solve_small(source: RowSource, duals: Duals, effort: Effort) -> Solution:
    """All the programmes in one compiled loop, in float64."""
    n, size = len(duals.points), int(duals.sizes.max())
    row_of = np.empty(size, np.intp)
    scratch = padded(STATE_ROWS + size + source.n_features, size, np.float64)
    a, g, steps = np.zeros(n), duals.target.copy(), np.zeros(len(duals), np.intp)
    arrays = (duals.starts, duals.points, duals.target, duals.lower, duals.upper)
    spare, per_call = SPARE_WORK // n, 1 + WORK_PER_CALL // (n + 256 * len(duals))
    allowance = np.full(len(duals), min(effort.max_steps, per_call))
    while allowance.any():
        steps += allowance
        ascend_each(source, arrays, a, g, effort.goal, spare, allowance, row_of, scratch)
        steps -= allowance
        spare, allowance = 0, np.minimum(effort.max_steps - steps, per_call) * (allowance == 0)
        progress.report(f"{steps.max():,} steps")
    return Solution(a, g, steps)


def solve(gram: Gram, duals: Duals, effort: Effort) -> Solution:
    """Bring each programme's KKT violation within the tolerance, or stop at the limit of steps."""
    sizes, starts = duals.sizes.tolist(), duals.starts.tolist()
    source = gram.row_source() if min(sizes) <= SMALL else None
    largest = 0 if source is None else min(SMALL, 128 + SMALL_VALUES // (1 + source.n_features))
    cuts = [0]
    for p in range(1, len(sizes)):
        if max(sizes[p - 1], sizes[p]) > largest or starts[p + 1] - starts[cuts[-1]] > BATCH:
            cuts.append(p)

    def solve_batch(batch: tuple[int, int]) -> Solution:
        if source is not None and sizes[batch[0]] <= largest:
            return _solve_small(source, duals.part(*batch), effort)
        with np.errstate(all="ignore"):  # an overflow shows in the gradient
            return solve_large(gram, duals.part(*batch), effort)

    parts = parallel_map(solve_batch, list(pairwise([*cuts, len(sizes)])))
    return Solution(
        np.concatenate([part.a for part in parts]),
        np.concatenate([part.gradient for part in parts]),
        np.concatenate([part.steps for part in parts]),
    )
