"""Errors that name their cause."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.blocks import summarise_rows


def require_finite(array: Any, name: str = "X") -> None:
    """Raise a ValueError that names the first NaN or infinity in `array`.

    This reads all of `array`. A solver whose own pass would carry such a value into its summary
    saves the read by calling this only when that summary is not finite.
    """

    def first_bad(rows: slice) -> list[tuple[int, ...]]:
        finite = np.isfinite(array[rows])
        if finite.all():
            return []
        row, *rest = np.unravel_index(finite.argmin(), finite.shape)
        return [(rows.start + int(row), *map(int, rest))]

    if not issparse(array):
        if array.size < 10_000 and np.isfinite(array).all():
            return
        found = summarise_rows(first_bad, len(array), nanoseconds_per_row=0.3 * array[:1].size)
    elif np.isfinite(array.data).all():
        found = []
    else:
        entries = array.tocoo()
        found = [tuple(int(axis[np.isfinite(entries.data).argmin()]) for axis in entries.coords)]
    if found:
        kind = "NaN" if np.isnan(array[found[0]]) else "infinity"
        axes = zip(("row", "column"), found[0], strict=False)
        place = ", ".join(f"{axis} {index}" for axis, index in axes)
        raise ValueError(f"Input {name} contains {kind} at {place} (counting from 0).")
