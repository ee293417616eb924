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
from gramian.regression.functions.process.mirrored import Mirrored
from gramian.regression.functions.process.observations import Observations

KEEP_UP_TO = 1024  # rows, for which a search works within the cache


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


@kernel(REORDER)
def _complete(
    sums: Array,
    a: Array,
    inverse_diagonal: Array,
    noise_slopes: Array,
    own: Array,
    floor: float,
    images: Array,
    gradient: Array,
) -> None:
    """∂A·a and aᵀ∂A·a − tr A⁻¹∂A, from the `sums` and the diagonal of each ∂A.

    A row's noise is its `own`, or else `floor` times k(x, x).
    """
    t, n = a.shape
    for k in range(len(sums)):
        total = 0.0
        for i in range(n):
            entry = sums[k, t, i] + (noise_slopes[k, i] if own[i] else floor * sums[k, t, i])
            total -= t * (sums[k, t + 1, i] + entry * inverse_diagonal[i])
            for r in range(t):
                images[k, r, i] = sums[k, r, i] + entry * a[r, i]
                total += images[k, r, i] * a[r, i]
        gradient[k] = total


def contract(derivatives: Derivatives, inverse: Array, a: Array, sums: Array) -> int:
    """Add a panel of these derivatives to the first of the `sums`, and say how many they are."""
    (block, factor, points), (height, width) = derivatives, inverse.shape
    rows, centres = points or (np.ones((height, 1)), np.zeros((width, 1)))
    if isinstance(block, np.ndarray) or block:
        whole = block if isinstance(block, np.ndarray) else np.full(inverse.shape, block)
        _contract(frozen(whole), float(factor), frozen(rows.T), frozen(centres.T), inverse, a, sums)
    return int(rows.shape[1])


class Likelihood:
    """At one kernel. Raises LinAlgError if that is not positive definite.

    Only if it is not `searching` is the `factor` sure to be zero above its diagonal.
    """

    def __init__(self, kernel: kernels.Kernel, data: Observations, searching: bool = True) -> None:
        self.kernel, self.data, (n, t) = kernel, data, data.Y.shape
        self.diagonal, self.draw, self.noise = self._variances()
        self._kept: dict[int, Iterator[Derivatives]] = {}
        small = searching and n <= KEEP_UP_TO
        factorise = Mirrored.factor if small else factor_exactly
        self.factor = factorise(partial(self._panel, keep=small), self.diagonal, self.noise)
        self.weights = self.factor.solve(data.Y)
        fit = np.vdot(data.Y, self.weights) + t * (self.factor.logdet() + n * math.log(2 * math.pi))
        self.value = float(-fit / 2 + data.repeats_likelihood(self.draw))

    def _variances(self) -> tuple[Array, Array, Array]:
        return self.data.variances(self.kernel)

    def _noise_derivatives(self) -> Array:
        return self.kernel.noise_derivatives(self.data.X)

    def _panel(self, j: slice, keep: bool) -> Array | float:
        """K[j, j.start:]. The values may be kept for the slope."""
        X = self.data.X
        if not keep:
            return self.kernel.block(X[j], X[j.start :])
        K, self._kept[j.start] = self.kernel.linearise(X[j], X[j.start :])
        return K

    def _add_panel(self, j: slice, inverse: Array, sums: Array) -> None:
        X, k = self.data.X, 0
        for some in self._kept.pop(j.start, None) or self.kernel.linearise(X[j], X[j.start :])[1]:
            k += contract(some, inverse, self.weights.T, sums[k:])

    def _summarise(self, p: int, j: slice) -> tuple[Array, Array]:
        """From one panel of the triangle: the sums of `_contract`, and the diagonal of A⁻¹."""
        n, t = self.weights.shape
        inverse, inverse_diagonal = self.factor.inverse_panel(j), np.zeros(n)
        inverse_diagonal[j], sums = inverse.diagonal(), np.zeros((p, t + 2, n))
        self._add_panel(j, inverse, sums)
        return sums, inverse_diagonal

    @cached_property
    def slope(self) -> Slope:
        """∂/∂θ = ½(aᵀ∂A·a − tr A⁻¹∂A), with a = A⁻¹y.

        The information is ½(∂A·a)ᵀA⁻¹(∂A·a): the mean of the observed and the expected, less terms
        that average to zero. It costs next to nothing beside the gradient.
        """
        data, a, (n, t) = self.data, self.weights.T, self.weights.shape
        draw_slopes = self._noise_derivatives()
        p = len(draw_slopes)
        sums, inverse_diagonal = fold(
            partial(self._summarise, p), panels(n), lambda *pair: tuple(map(np.add, *pair))
        )
        images, gradient, floor = np.empty((p, t, n)), np.empty(p), noise_floor(n)
        own = self.noise <= self.draw / data.weights
        _complete(
            sums, a, inverse_diagonal, draw_slopes / data.weights, own, floor, images, gradient
        )
        whitened = self.factor.whiten(images.reshape(p * t, n).T).T.reshape(p, t * n)
        information = whitened.dot(whitened.T)
        if data.repeated:
            known = np.where(self.draw > 0, self.draw, np.inf)
            relative, scatter = draw_slopes / known, data.scatter / known
            gradient += relative @ (scatter - t * (data.weights - 1))
            information += relative * scatter @ relative.T
        sizes = self.diagonal + self.noise
        sensitivity = t * sizes.dot(inverse_diagonal) + np.vdot(a * sizes, a)
        return Slope(gradient / 2, information / 2, EPS * float(sensitivity + abs(self.value)))
