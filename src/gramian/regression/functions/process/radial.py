"""The likelihood for amplitude·(RBF or Matérn) + noise, which is most kernels that are tuned.

The rows are scaled once and only the triangle is evaluated. Walking a kernel's terms for each
panel, as `Likelihood` does, would take as long as the algebra of a few hundred rows.
"""

from typing import NamedTuple

import numpy as np

from gramian import kernels
from gramian.core.arrays import Array
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, fma, load, splat, store
from gramian.kernels.base import Derivatives
from gramian.kernels.gram import WIDE
from gramian.kernels.stationary import slope_of
from gramian.kernels.tiles import GAUSSIAN, Formula, transform
from gramian.regression.functions.process.likelihood import Likelihood, contract
from gramian.regression.functions.process.observations import Observations

RUN = 2 * PANEL  # entries whose distances are summed together


class Terms(NamedTuple):
    amplitude: kernels.Constant
    shape: kernels.RBF | kernels.Matern
    white: kernels.White


_ONE = kernels.Constant(fixed="variance")
_SILENCE = kernels.White(fixed="variance")._changed(variance=0.0)
_PLAIN = {kernels.Constant, kernels.RBF, kernels.Matern, kernels.White}


def _terms_of(whole: kernels.Kernel) -> Terms | None:
    amplitude, white = _ONE, _SILENCE
    match whole:
        case kernels.Sum(parts=(signal, kernels.White() as white)):
            whole = signal
    match whole:
        case kernels.Product(parts=(kernels.Constant() as amplitude, shape)):
            whole = shape
    match whole:
        case kernels.RBF() | kernels.Matern(nu=1.5 | 2.5):
            # A subclass may compute anything.
            if {type(amplitude), type(whole), type(white)} <= _PLAIN:
                return Terms(amplitude, whole, white)
    return None


@kernel()
def _fill(
    formula: Formula, factor: float, by_square: bool, Z: Array, first: int, out: Array, room: Array
) -> None:
    """factor·k(zᵢ, zⱼ), times ‖zᵢ − zⱼ‖² if asked, for the columns i ≤ j of Z from `first` on."""
    squares, values = room[0], room[1]
    for i in range(len(out)):
        row, own = out[i, i:], first + i
        for j in range(i):
            out[i, j] = 0
        for j in range(0, len(row), RUN):
            total = splat(0.0, RUN)
            for k in range(len(Z)):
                gap = load(Z, k * Z.shape[1] + own + j, RUN) - Z[k, own]
                total = fma(gap, gap, total)
            store(squares, j, total)
            store(values, j, total)
        transform(formula, values, len(row), np.intp(LANES))
        for j in range(len(row)):
            row[j] = factor * values[j] * (squares[j] if by_square else 1.0)


class RadialLikelihood(Likelihood):
    def __init__(self, whole: kernels.Kernel, data: Observations, terms: Terms) -> None:
        self.terms, (n, d), shape = terms, data.X.shape, terms.shape
        shape._require_columns(d)
        self._scaled, scales = np.zeros((d, n + RUN)), np.array(shape.scales, ndmin=2).T
        np.divide(data.columns, scales, out=self._scaled[:, :n])
        self._each, self._n_scales = len(scales) == d, len(scales) * len(shape.free)
        self._slopes: dict[int, Array] = {}
        self._formula = shape.at_rate(1.0)
        super().__init__(whole, data)

    def _variances(self) -> tuple[Array, Array, Array]:
        amplitude, _, white = self.terms
        return self.data.floored(np.full(len(self.data), amplitude.variance), white.variance)

    def _noise_derivatives(self) -> Array:
        amplitude, _, white = self.terms
        others = len(amplitude.free) + self._n_scales
        slopes = np.zeros((others + len(white.free), len(self.data)))
        slopes[others:] = white.variance
        return slopes

    def _values(self, j: slice, formula: Formula, factor: float, by_square: bool) -> Array:
        out = np.empty((j.stop - j.start, len(self.data) - j.start))
        room, factor = np.empty((2, out.shape[1] + RUN)), factor * self.terms.amplitude.variance
        _fill(formula, factor, by_square, self._scaled, j.start, out, room)
        return out

    def _panel(self, j: slice, keep: bool) -> Array:
        K = self._values(j, self._formula, 1.0, False)
        if keep and self._each and self._formula.shape == GAUSSIAN:  # which is its own slope
            self._slopes[j.start] = K
        return K

    def _add_panel(self, j: slice, inverse: Array, sums: Array) -> None:
        amplitude, a, n = self.terms.amplitude, self.weights.T, len(self.data)
        if k := len(amplitude.free):  # ∂K is K, so both sums follow from A·a = y and A⁻¹A = I
            whole = self.diagonal[j] + self.noise[j]
            sums[0, :-2, j] = self.data.Y[j].T - whole * a[:, j]
            sums[0, -2, j], sums[0, -1, j] = amplitude.variance, 1 - whole * inverse.diagonal()
        if self._n_scales:
            if (block := self._slopes.pop(j.start, None)) is None:
                block = self._values(j, *slope_of(self._formula), not self._each)
            points = (self._scaled[:, j].T, self._scaled[:, j.start : n].T) if self._each else None
            contract(Derivatives(block, 1.0, points), inverse, a, sums[k:])


def likelihood_of(whole: kernels.Kernel, data: Observations) -> Likelihood:
    """Wide rows are left to the kernel's own tiles."""
    terms = _terms_of(whole) if data.X.shape[1] <= WIDE else None
    return RadialLikelihood(whole, data, terms) if terms else Likelihood(whole, data)
