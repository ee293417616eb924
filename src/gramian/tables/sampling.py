"""Random choices of rows that depend on their places alone, and so not on how a table is cut up.

Each function answers for the `length` rows from `start`, in a table of `size` rows.
"""

import numpy as np

from gramian.core.arrays import Array


def _hashed(numbers: Array, seed: int = 0) -> Array:
    mixed = numbers.astype(np.uint64) + np.uint64(((seed << 40) + 1) % 2**64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
        mixed ^= mixed >> np.uint64(31)
    return (mixed >> np.uint64(1)).astype(np.int64)


def picks(start: int, length: int, size: int, count: int, seed: int = 0) -> Array:
    """One row from each of `count` runs of the table, counted from `start`."""
    if not (count and length):
        return np.arange(0)
    first_run = start * count // size
    runs = np.arange(first_run, min((start + length) * count // size + 1, count))
    # A run starts at ⌈run · size / count⌉, taken from the first so that no product overflows.
    base, rest = divmod(first_run * size, count)
    edges = base - (-(rest + np.arange(len(runs) + 1) * size) // count)
    rows = edges[:-1] + _hashed(runs, seed) % np.diff(edges) - start
    return rows[(rows >= 0) & (rows < length)]


def folds(start: int, length: int, size: int, k: int) -> Array:
    """Each row's fold. Every run of k rows has one in each, and any left over go to the first."""
    runs, places = np.divmod(np.arange(start, start + length), k)
    return (places + np.where(runs < size // k, _hashed(runs) % k, 0)) % k
