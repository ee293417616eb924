"""The marginal likelihood of y ~ N(0, A), where A = K + diag(noise), and its derivatives."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.cholesky import Triangle, panels
from gramian.core.threads import fold
from gramian.kernels import Kernel
from gramian.regression.functions.factors import factor_exactly, noise_floor


@dataclass(frozen=True, eq=False)
class Observations:
    """Distinct rows. One of weight w is the mean of w draws, which `scatter` about it.

    `alpha` is each draw's noise variance, beyond the kernel's own.
    """

    X: Array
    Y: Array
    weights: Array
    alpha: Array
    scatter: Array
    first: Array  # where each row first stood

    @classmethod
    def merged(cls, X: Array, Y: Array, weights: Array, alpha: Array) -> Self:
        """Repeats of a point become one row. The rows are sorted, so their order cannot matter."""
        keys = np.column_stack([X, alpha])
        order = np.argsort(keys[:, 0], kind="stable")
        if (np.diff(keys[order, 0]) == 0).any():
            order = np.lexsort(keys.T[::-1])
        keys, Y, weights = keys[order], Y[order], weights[order]
        new = np.r_[True, (keys[1:] != keys[:-1]).any(1)]
        starts, group = np.flatnonzero(new), new.cumsum() - 1
        total, offsets = np.add.reduceat(weights, starts), Y - Y[starts][group]
        shift = np.add.reduceat(weights[:, None] * offsets, starts) / total[:, None]
        scatter = np.add.reduceat(weights * ((offsets - shift[group]) ** 2).sum(1), starts)
        first = order[starts]
        return cls(X[first], Y[starts] + shift, total, alpha[first], scatter, first)

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Array) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def sample(self, count: int) -> Self:
        if count >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), count, replace=False)))

    def draw_noise(self, kernel: Kernel) -> Array:
        return kernel.noise(self.X) + self.alpha

    def noise(self, kernel: Kernel) -> Array:
        """The variance of each row's mean, but no less than float64 can tell beside K."""
        floor = noise_floor(len(self)) * kernel.diagonal(self.X)
        return np.maximum(self.draw_noise(kernel) / self.weights, floor)

    def repeats_likelihood(self, variance: Array) -> float:
        """What the draws add to the log-likelihood of their means."""
        rows, t = (variance > 0) & ((self.weights != 1) | (self.scatter > 0)), self.Y.shape[1]
        w, s = self.weights[rows], variance[rows]
        return -0.5 * float(
            np.sum(t * ((w - 1) * np.log(2 * np.pi * s) + np.log(w)) + self.scatter[rows] / s)
        )


@dataclass(frozen=True, eq=False)
class Slope:
    """The gradient in `theta`, an estimate of minus the Hessian, and the value's own rounding."""

    gradient: Array
    information: Array
    rounding: float


class Likelihood:
    """At one kernel. Raises LinAlgError if that is not positive definite."""

    def __init__(self, kernel: Kernel, data: Observations) -> None:
        self.kernel, self.data, self.noise = kernel, data, data.noise(kernel)
        self.factor: Triangle = factor_exactly(kernel, data.X, self.noise)
        self.weights = np.ascontiguousarray(self.factor.solve(data.Y))
        n, t = data.Y.shape
        fit = np.vdot(data.Y, self.weights) + t * (self.factor.logdet() + n * math.log(2 * math.pi))
        self.value = float(-fit / 2 + data.repeats_likelihood(data.draw_noise(kernel)))

    def _summarise(self, j: slice) -> tuple[Array, Array, Array, Array]:
        """From one panel of the triangle: tr(A⁻¹∂K), ∂K·a, and the diagonals of ∂K and A⁻¹."""
        X, a, (n, t), width = self.data.X, self.weights, self.weights.shape, j.stop - j.start
        inverse, inverse_diagonal = self.factor.inverse_panel(j), np.zeros(n)
        inverse_diagonal[j] = inverse.diagonal()
        inverse[:, width:] *= 2  # these entries stand for their mirror images too
        p = self._n_parameters
        traces, images, diagonals = np.zeros(p), np.zeros((p, n, t)), np.zeros((p, n))
        for k, dK in enumerate(self.kernel.linearise(X[j], X[j.start :])[1]):
            if np.ndim(dK) or dK:
                dK = dK if isinstance(dK, np.ndarray) else np.full(inverse.shape, dK)
                traces[k], diagonals[k, j] = np.vdot(inverse, dK), dK.diagonal()
                images[k, j], images[k, j.stop :] = dK @ a[j.start :], dK[:, width:].T @ a[j]
        return traces, images, diagonals, inverse_diagonal

    @cached_property
    def slope(self) -> Slope:
        """∂/∂θ = ½(aᵀ∂A·a − tr A⁻¹∂A), with a = A⁻¹y.

        The information is ½(∂A·a)ᵀA⁻¹(∂A·a): the mean of the observed and the expected, less terms
        that average to zero. It costs next to nothing beside the gradient.
        """
        data, kernel, a, (n, t) = self.data, self.kernel, self.weights, self.weights.shape
        draw, draw_slopes = data.draw_noise(kernel), kernel.noise_derivatives(data.X)
        self._n_parameters = p = len(draw_slopes)
        traces, images, diagonals, inverse_diagonal = fold(
            self._summarise, panels(n), lambda *pair: tuple(map(np.add, *pair))
        )
        floored = self.noise > draw / data.weights
        noise_slopes = np.where(floored, noise_floor(n) * diagonals, draw_slopes / data.weights)
        images += noise_slopes[:, :, None] * a
        gradient = (
            images.reshape(p, -1) @ a.ravel() - t * (traces + noise_slopes @ inverse_diagonal)
        ) / 2
        whitened = self.factor.whiten(images.transpose(1, 0, 2).reshape(n, p * t))
        whitened = whitened.T.reshape(p, t * n)

        known = np.where(draw > 0, draw, np.inf)
        relative, scatter = draw_slopes / known, data.scatter / known
        gradient += relative @ (scatter - t * (data.weights - 1)) / 2
        information = (whitened @ whitened.T + relative * scatter @ relative.T) / 2
        sensitivity = (kernel.diagonal(data.X) + self.noise) @ (
            t * inverse_diagonal + (a * a).sum(1)
        )
        return Slope(gradient, information, EPS * float(sensitivity + abs(self.value)))
