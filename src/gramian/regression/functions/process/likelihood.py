"""The marginal likelihood of y ~ N(0, A), where A = K + diag(noise), and its derivatives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gramian import kernels
from gramian.core.arrays import EPS, Array, frozen
from gramian.core.cholesky import panels
from gramian.core.jit import REORDER, kernel
from gramian.core.threads import fold
from gramian.kernels.base import Derivatives
from gramian.regression.functions.factors import factor_exactly, noise_floor
from gramian.regression.functions.process.observations import Observations

KEEP_UP_TO = 1024  # rows, for which the kernel's values are kept in case the slope is wanted


@dataclass(frozen=True, eq=False)
class Slope:
    """The gradient in `theta`, an estimate of minus the Hessian, and the value's own rounding."""

    gradient: Array
    information: Array
    rounding: float

    @property
    def finite(self) -> bool:
        return math.isfinite(self.information.trace() + self.gradient.sum())


@kernel(REORDER)
def _contract(
    block: Array, factor: float, x: Array, c: Array, inverse: Array, a: Array, sums: Array
) -> None:
    """Sums over a panel of each ∂K = factor·block·(x[k] − c[k])², which is never stored.

    Each sums[k] has ∂K·a for the rows of a, then the diagonal, and then each row's share of
    tr(A⁻¹∂K). Entries beyond the diagonal stand for their mirror images too.
    """
    t, first = len(a), a.shape[1] - inverse.shape[1]
    for i in range(len(inverse)):
        after = first + i + 1
        row, weights = block[i, i + 1 :], inverse[i, i + 1 :]
        for k in range(len(x)):
            here, others = x[k, i], c[k, i + 1 :]
            sums[k, t, first + i] = factor * block[i, i] * (here - c[k, i]) ** 2
            for r in range(t):
                theirs, image, own = a[r, after:], sums[k, r, after:], factor * a[r, first + i]
                trace = total = 0.0
                for j in range(len(row)):
                    entry = row[j] * (here - others[j]) ** 2
                    trace += entry * weights[j]
                    total += entry * theirs[j]
                    image[j] += entry * own
                sums[k, r, first + i] += factor * total
                sums[k, t + 1, first + i] = 2 * factor * trace


class Likelihood:
    """At one kernel. Raises LinAlgError if that is not positive definite."""

    def __init__(self, kernel: kernels.Kernel, data: Observations) -> None:
        self.kernel, self.data, (n, t) = kernel, data, data.Y.shape
        self.diagonal, self.draw, self.noise = data.variances(kernel)
        self._kept: dict[int, Iterator[Derivatives]] = {}
        self.factor = factor_exactly(self._panel, self.diagonal, self.noise)
        self.weights = self.factor.solve(data.Y)
        fit = np.vdot(data.Y, self.weights) + t * (self.factor.logdet() + n * math.log(2 * math.pi))
        self.value = float(-fit / 2 + data.repeats_likelihood(self.draw))

    def _panel(self, j: slice) -> Array | float:
        X = self.data.X
        if len(X) > KEEP_UP_TO:
            return self.kernel.block(X[j], X[j.start :])
        K, self._kept[j.start] = self.kernel.linearise(X[j], X[j.start :])
        return K

    def _summarise(self, p: int, j: slice) -> tuple[Array, Array]:
        """From one panel of the triangle: the sums of `_contract`, and the diagonal of A⁻¹."""
        X, a, (n, t), k = self.data.X, self.weights.T, self.weights.shape, 0
        inverse, inverse_diagonal = self.factor.inverse_panel(j), np.zeros(n)
        inverse_diagonal[j], sums = inverse.diagonal(), np.zeros((p, t + 2, n))
        found = self._kept.pop(j.start, None) or self.kernel.linearise(X[j], X[j.start :])[1]
        for block, factor, points in found:
            X_j, centres = points or (np.ones((len(inverse), 1)), np.zeros((n - j.start, 1)))
            if np.ndim(block) or block:
                whole = block if isinstance(block, np.ndarray) else np.full(inverse.shape, block)
                x, c = frozen(X_j.T), frozen(centres.T)
                _contract(frozen(whole), float(factor), x, c, inverse, a, sums[k : k + len(x)])
            k += X_j.shape[1]
        return sums, inverse_diagonal

    @cached_property
    def slope(self) -> Slope:
        """∂/∂θ = ½(aᵀ∂A·a − tr A⁻¹∂A), with a = A⁻¹y.

        The information is ½(∂A·a)ᵀA⁻¹(∂A·a): the mean of the observed and the expected, less terms
        that average to zero. It costs next to nothing beside the gradient.
        """
        data, a, (n, t) = self.data, self.weights.T, self.weights.shape
        draw_slopes = self.kernel.noise_derivatives(data.X)
        p = len(draw_slopes)
        sums, inverse_diagonal = fold(
            partial(self._summarise, p), panels(n), lambda *pair: tuple(map(np.add, *pair))
        )
        floored, diagonals = self.noise > self.draw / data.weights, sums[:, t]
        diagonals += np.where(floored, noise_floor(n) * diagonals, draw_slopes / data.weights)
        images = sums[:, :t] + diagonals[:, None] * a
        traces = sums[:, t + 1].sum(1) + diagonals @ inverse_diagonal
        gradient = images.reshape(p, t * n) @ a.ravel() - t * traces
        whitened = self.factor.whiten(images.reshape(p * t, n).T).T.reshape(p, t * n)
        information = whitened @ whitened.T
        if data.repeated:
            known = np.where(self.draw > 0, self.draw, np.inf)
            relative, scatter = draw_slopes / known, data.scatter / known
            gradient += relative @ (scatter - t * (data.weights - 1))
            information += relative * scatter @ relative.T
        sensitivity = (self.diagonal + self.noise) @ (t * inverse_diagonal + (a * a).sum(0))
        return Slope(gradient / 2, information / 2, EPS * float(sensitivity + abs(self.value)))
