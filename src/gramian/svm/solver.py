"""Solve a set of dual programmes: small ones in batches, large or stubborn ones by working sets."""

from itertools import pairwise

import numpy as np

from gramian.core.arrays import Array
from gramian.core.threads import parallel_map
from gramian.kernels import Gram, LazyGram, StoredGram
from gramian.kernels.lanes import padded
from gramian.kernels.rows import RowSource
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.smo import STATE_ROWS, ascend_each
from gramian.svm.working_set import solve_large

SMALL = 2048  # variables
SMALL_VALUES = 2**17  # of a small programme's points, which are read for each kernel row
BATCH = 8192  # variables: Ctrl-C is heard between batches
SPARE_WORK = 30_000  # steps × variables: a tiny programme is solved almost exactly if this will do


def step_limit(duals: Duals) -> int:
    """The steps after which a programme counts as too hard: seconds for small ones."""
    return 30_000_000 // len(duals) + 1000 * int(duals.sizes.max())


def patience(duals: Duals) -> Array:
    """The steps within which SMO solves each programme unless it is badly conditioned."""
    return 10_000 + 50 * duals.sizes


def _solve_small(source: RowSource, duals: Duals, effort: Effort, start: Solution) -> Solution:
    """All the programmes in one compiled loop, in float64, for as long as patience lasts."""
    size = int(duals.sizes.max())
    row_of = np.empty(size, np.intp)
    scratch = padded(STATE_ROWS + size + source.n_features, size, np.float64)
    a, g = start.a.copy(), start.gradient.copy()
    arrays = (duals.starts, duals.points, duals.target, duals.lower, duals.upper)
    allowance = np.minimum(effort.max_steps, patience(duals))
    left = allowance.copy()
    ascend_each(source, arrays, a, g, effort.goal, SPARE_WORK // len(a), left, row_of, scratch)
    return Solution(a, g, allowance - left)


def solve(gram: Gram, duals: Duals, effort: Effort, start: Solution | None = None) -> Solution:
    """Bring each programme's KKT violation within the tolerance, or stop at the limit of steps."""
    sizes, starts, origin = duals.sizes.tolist(), duals.starts.tolist(), start or duals.origin()
    by_rows = isinstance(gram, LazyGram | StoredGram) or len(gram) <= SMALL  # others store it all
    source = gram.row_source() if by_rows and min(sizes) <= SMALL else None
    largest = 0 if source is None else min(SMALL, 128 + SMALL_VALUES // (1 + source.n_features))
    cuts = [0]
    for p in range(1, len(sizes)):
        if max(sizes[p - 1], sizes[p]) > largest or starts[p + 1] - starts[cuts[-1]] > BATCH:
            cuts.append(p)

    def solve_batch(batch: tuple[int, int]) -> Solution:
        effort.check()
        own, found = duals.part(*batch), origin.part(duals, *batch)
        if source is not None and sizes[batch[0]] <= largest:
            found = _solve_small(source, own, effort, found)
        with np.errstate(all="ignore"):  # an overflow shows in the gradient
            solved = np.subtract(*own.extremes(found.a, found.gradient)) <= effort.tolerance
            if solved.all():
                return found
            parts = [found.part(own, p, p + 1) for p in range(len(own))]
            for p in np.flatnonzero(~solved).tolist():
                parts[p] = solve_large(gram, own.part(p, p + 1), effort, parts[p])
        return Solution.join(parts)

    return Solution.join(parallel_map(solve_batch, list(pairwise([*cuts, len(sizes)]))))
