"""Numbers and arrays, and their LaTeX."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Numbers: TypeAlias = ArrayLike | Sequence[Any]  # which admits a list that mixes tuples and arrays


def number(value: Any, places: int = 2) -> str:
    """Rounded to `places`, without trailing zeros. Negative `places` asks for a power of ten."""
    if isinstance(value, str | Fraction):
        return str(value)
    if isinstance(value, complex):
        imaginary = number(abs(value.imag), places)
        tail = "" if imaginary == "0" else f"{'+' if value.imag > 0 else '-'}{imaginary}i"
        return number(value.real, places) + tail
    if not math.isfinite(value):
        return {math.inf: r"\infty", -math.inf: r"-\infty"}.get(value, r"\text{undefined}")
    if abs(value) >= 1e6 or (places < 0 and value != 0):
        digits, exponent = f"{value:.{abs(places)}e}".split("e")
        return rf"{float(digits):g}\times10^{{{int(exponent)}}}"
    return np.format_float_positional(round(float(value), places) + 0.0, trim="-")


def tex(
    array: Any, places: int = 2, *, columns: Sequence[str] = (), rows: Sequence[str] = ()
) -> str:
    """A matrix, or a vector as a column, in brackets. `columns` or `rows` name their colours."""

    def entry(i: int, j: int, value: Any) -> str:
        text = f"{{{number(value, places)}}}"
        color = columns[j] if j < len(columns) else rows[i] if i < len(rows) else "ink"
        return text if color == "ink" else f"\\{color}{text}"

    table = np.asarray(array, object).reshape(len(array), -1)
    lines = ["&".join(entry(i, j, v) for j, v in enumerate(row)) for i, row in enumerate(table)]
    return r"\begin{bmatrix}" + r"\\".join(lines) + r"\end{bmatrix}"
