"""Summarise each block of rows, and merge the summaries.

Block boundaries follow from the shape of the problem alone, and summaries merge in row order, so
the result does not depend on the number of threads.
"""

import math
import operator
from collections.abc import Callable
from typing import TypeVar

from gramian.core.threads import fold

Summary = TypeVar("Summary")

HANDOVER_NANOSECONDS = 50e3  # what it costs to give a block to another thread
LONGEST_NANOSECONDS = 50e6  # Ctrl-C is heard between blocks
ROW_MULTIPLE = 64  # whole vectors and tiles in every block but the last


def row_blocks(n_rows: int, nanoseconds_per_row: float) -> list[slice]:
    """Split the rows into blocks, given a rough guess of one row's cost on one core.

    With b blocks, handovers cost b·h and the last block leaves threads idle for about total / b.
    The sum is least at b = √(total / h); a power of two near it divides evenly among threads.
    """
    total = n_rows * nanoseconds_per_row
    if total < 4 * HANDOVER_NANOSECONDS:
        return [slice(0, n_rows)]
    wanted = max(1.0, math.sqrt(total / HANDOVER_NANOSECONDS), 2 * total / LONGEST_NANOSECONDS)
    size = max(1, math.ceil(n_rows / 2 ** math.floor(math.log2(wanted))))
    if size > ROW_MULTIPLE:
        size += -size % ROW_MULTIPLE
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def summarise_rows(
    summarise: Callable[[slice], Summary],
    n_rows: int,
    nanoseconds_per_row: float,
    merge: Callable[[Summary, Summary], Summary] = operator.add,
) -> Summary:
    """The merge of `summarise(rows)` over all blocks of rows; by default, their sum."""
    return fold(summarise, row_blocks(n_rows, nanoseconds_per_row), merge)


def for_rows(work: Callable[[slice], object], n_rows: int, nanoseconds_per_row: float) -> None:
    """Run `work(rows)` on all blocks of rows, for work that writes its own rows of an output."""
    summarise_rows(work, n_rows, nanoseconds_per_row, merge=lambda first, second: None)
