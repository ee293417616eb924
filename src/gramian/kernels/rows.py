"""Single rows of a kernel matrix, for compiled solvers that need few and cannot say which."""

from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, load, splat, store
from gramian.kernels.tiles import POWER, Formula, transform


class RowSource(NamedTuple):
    """A read-only float64 matrix: the kernel matrix itself if `stored`, or else the points."""

    matrix: Array
    stored: bool
    formula: Formula

    @property
    def n_features(self) -> int:
        return 0 if self.stored else self.matrix.shape[1]


@kernel()
def pack_points(source: RowSource, points: Array, packed: Array, diagonal: Array) -> None:
    """Set the padded arrays `packed`, with a column for each point, and `diagonal`."""
    X, formula = source.matrix, source.formula
    for t in range(len(points) + -len(points) % PANEL):
        row, square = points[min(t, len(points) - 1)], 0.0
        for k in range(len(packed)):
            packed[k, t] = X[row, k]
            square += X[row, k] * X[row, k]
        diagonal[t] = X[row, row] if source.stored else 0.0 if formula.shape < POWER else square
    if not source.stored:
        transform(formula, diagonal, len(points), np.intp(LANES))


@kernel()
def kernel_row(source: RowSource, points: Array, packed: Array, i: int, out: Array) -> None:
    """out[t] = K[points[i], points[t]], given the `packed` points."""
    if source.stored:
        row = source.matrix[points[i]]
        for t in range(len(points)):
            out[t] = row[np.uintp(points[t])]
        return
    for t in range(0, len(points), PANEL):
        s = splat(0.0, PANEL)
        for k in range(len(packed)):
            x, c = load(packed, k * packed.shape[1] + t, PANEL), packed[k, i]
            s = fma(x - c, x - c, s) if source.formula.shape < POWER else fma(x, c, s)
        store(out, t, s)
    transform(source.formula, out, len(points), np.intp(LANES))
