"""Rows in coordinates that set nearly dependent columns apart.

A factorisation blurs each column by its own rounding, which a leverage shows magnified by the
condition number. The factor still tells which combinations of the columns are all but orthogonal.
Formed with 20 more bits, these pose the same problem, and now it is well conditioned.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.memory import require_memory
from gramian.core.parts import Part, Parts, changed
from gramian.core.products import leading_bits
from gramian.core.tiles import TILE_ELEMENTS
from gramian.regression.least_squares.reduced import pose
from gramian.regression.least_squares.residual import two_sum
from gramian.regression.least_squares.spectral import FRAGILE, spectrum_of
from gramian.regression.least_squares.spectrum import ColumnSpectrum, Spectrum


def precise_product(part: Part, shift: Array, V: Array) -> Array:
    """(X − shift)·V, or ([X, y] − shift)·V if V has a row for y.

    The leading bits of both factors multiply and add up without rounding, in any order.
    """
    (n, d), bits = part.X.shape, (53 - len(V).bit_length()) // 2
    require_memory(8.0 * n * V.shape[1], "Separating nearly dependent columns", "Drop some.")
    out, height = np.empty((n, V.shape[1])), max(256, TILE_ELEMENTS // d)

    def work(rows: slice) -> None:
        for start in range(rows.start, rows.stop, height):
            block = part[(at := slice(start, min(start + height, rows.stop)))]
            A = block.X.toarray() if issparse(block.X) else block.X
            A, lost = two_sum(np.c_[A, block.y] if len(V) > d else A, -shift)
            whole, unit = leading_bits(A, np.abs(A).max(axis=0), bits)
            scaled = V * unit[:, None]
            V_whole, V_unit = leading_bits(scaled, np.abs(scaled).max(axis=0), bits)
            rest = whole @ (scaled - V_whole * V_unit) + (A - whole * unit + lost) @ V
            out[at] = whole @ V_whole * V_unit + rest

    for_rows(work, n, d * (10 + 0.15 * V.shape[1]))
    return out


def _rotate(mean: Array, V: Array, part: Part) -> Part:
    return replace(part, X=precise_product(part, mean, V))


def well_conditioned(spectrum: Spectrum, rows: Parts) -> tuple[Spectrum, Parts]:
    """The same ridge problem, along its singular vectors if its columns are nearly dependent."""
    if not isinstance(spectrum, ColumnSpectrum) or spectrum.unpenalised.condition <= FRAGILE:
        return spectrum, rows
    V = spectrum.basis * spectrum.s
    rows = changed(rows, partial(_rotate, spectrum.mean, V), V.shape[1])
    return spectrum_of(pose(rows, spectrum.problem.fit_intercept)[0]), rows
