"""The equations of kernel ridge, by conjugate gradients with the best preconditioner that fits.

A direct solve is the case in which the preconditioner is exact. The products with K are always in
float64, so no preconditioner can spoil the answer.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.memory import fits_in_memory, require_memory
from gramian.core.products import project
from gramian.core.threads import interruptible
from gramian.kernels import Custom, Kernel, Landmarks, Polynomial, Sigmoid
from gramian.kernels.base import MANY_SUMS
from gramian.kernels.gram import WIDE
from gramian.kernels.sparse import breadth
from gramian.linalg.scaling import largest, nonzero, unit_of
from gramian.regression.functions.factors import LowRank, factor_exactly, noise_floor

Inverse = Callable[[Array], Array]

STORED_UP_TO = 400, 2500  # rows, for cheap and for dear kernels
SINGLE_FROM = 2500  # rows, from which a float32 factor pays for its refinement
LANDMARKS_FROM = 5000
LARGEST_FACTOR = 1.2e9  # bytes
MOST_LANDMARKS = 3000
EIGEN_UP_TO = 3000
MARGIN = 100  # the iteration aims this far inside the tolerance
ADVICE = "Raise alpha, standardise the columns, or raise max_iter."


def worth_storing(kernel: Kernel, X: Any, n_targets: int) -> Array | None:
    """K, if it is small, or dearer to compute again than to store."""
    dear = kernel.compiled is None or breadth(X) >= WIDE or n_targets >= MANY_SUMS
    return kernel(X, X) if X.shape[0] <= STORED_UP_TO[dear] else None


@dataclass(frozen=True, eq=False)
class System:
    """(K + alpha·W⁻¹)a + b = y for each column y of Y, with Σa = 0 or, with no intercept, b = 0."""

    kernel: Kernel
    X: Any
    Y: Array
    weights: Array
    alpha: float
    fit_intercept: bool
    matrix: Array | None = None  # K, if it is at hand

    @cached_property
    def noise(self) -> Array:
        return self.alpha / self.weights

    @cached_property
    def share(self) -> Array:
        return self.weights / self.weights.sum()

    @cached_property
    def unit(self) -> Array:
        """Of each target, so that squares neither overflow nor underflow."""
        return unit_of(largest(self.Y, 0))

    @cached_property
    def diagonal(self) -> Array:
        K = self.matrix
        return self.kernel.diagonal(self.X) if K is None else K.diagonal()

    def panel(self, j: slice) -> Array:
        """K[j, j.start:]."""
        K, X = self.matrix, self.X
        return self.kernel.block(X[j], X[j.start :]) if K is None else K[j, j.start :]

    def times(self, a: Array) -> Array:
        K, X = self.matrix, self.X
        image = self.kernel.times(X, X, a) if K is None else project(K, None, a)
        return image + self.noise[:, None] * a

    def level(self, R: Array) -> Array:
        """The intercept that suits these residuals."""
        return R[0] + self.share @ (R - R[0]) if self.fit_intercept else np.zeros(R.shape[1])

    def centred(self, R: Array) -> Array:
        return R - self.level(R) if self.fit_intercept else R

    def size(self, R: Array) -> Array:
        """Of residuals in the targets' `unit`."""
        return np.sqrt(self.share @ (R * R))

    @cached_property
    def y_size(self) -> Array:
        """About the intercept, but no less than its rounding would blur."""
        Y = self.Y / self.unit
        size = self.size(Y)
        return nonzero(
            np.maximum(self.size(self.centred(Y)), 1e-8 * size) if self.fit_intercept else size
        )

    def _blur(self, a: Array) -> Array:
        """The size of what the rounding of K's own entries does to K·a."""
        kernel, sizes = self.kernel, np.abs(self.diagonal)
        if isinstance(kernel, Sigmoid):
            return np.sqrt(
                self.share @ Custom(kernel.squared_rounding).times(self.X, self.X, a * a)
            )
        if isinstance(kernel, Polynomial) and not kernel.positive_definite:
            sizes = Polynomial(kernel.degree, abs(kernel.gamma), abs(kernel.coef0)).diagonal(self.X)
        terms = np.sqrt(sizes)[:, None] * a
        return EPS * math.sqrt(self.share @ sizes) * np.sqrt(np.einsum("ij,ij->j", terms, terms))

    def certify(self, a: Array, residual: Array, tolerance: float) -> Certificate:
        """For a positive definite kernel, the fitted values err by no more than the residual.

        The residual cannot see the rounding of K's own entries, so an allowance is added for that.
        """
        with np.errstate(over="ignore"):
            error = self.size(residual / self.unit) + self._blur(a / self.unit)
            value = (error / self.y_size).max()
        if self.fit_intercept:
            value = np.max([value, *(np.abs(a.sum(0)) / nonzero(np.abs(a).sum(0)))])
        return Certificate("relative residual", value, tolerance, ADVICE)

    def check(self, a: Array, b: Array, tolerance: float) -> Certificate:
        return self.certify(a, self.Y - b - self.times(a), tolerance)


@dataclass(frozen=True, eq=False)
class Solution:
    a: Array
    b: Array
    certificate: Certificate
    route: str
    steps: int


def _conjugate_gradients(
    system: System, inverse: Inverse, goal: float, max_steps: int, impatient: bool
) -> tuple[Array, Array, int]:
    """a, its product with the system's matrix, and the number of steps.

    If `impatient`, give up as soon as the pace shows that `max_steps` will not do.
    """
    unit, wanted = system.unit, goal * system.y_size
    R = system.centred(system.Y) / unit
    a, direction, product = np.zeros(R.shape), np.zeros(R.shape), np.zeros(R.shape[1])
    ones = inverse(np.ones((len(R), 1))) if system.fit_intercept else None
    history: list[float] = []

    def ratio(top: Array, bottom: Array) -> Array:
        return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom != 0)

    for step in range(max_steps + 1):
        excess = system.size(system.centred(R)) / wanted
        history.append(math.log(max(worst := excess.max(), 1.0)))
        pace = (history[step // 2] - min(history)) / max(step - step // 2, 1)
        hopeless = impatient and step >= 5 and history[-1] > 1.5 * pace * (max_steps - step)
        if not worst > 1 or step == max_steps or hopeless:
            break
        progress.report(f"step {step + 1}, residual {worst * goal:.1e}")
        Z = inverse(R)
        if ones is not None:  # keep to Σa = 0
            shift = ratio(Z.sum(0), np.full(len(product), ones.sum()))
            R, Z = R - shift, Z - ones * shift
        before, product = product, np.einsum("ij,ij->j", R, Z) * (excess > 1)
        direction = Z + ratio(product, before) * direction if step else Z
        image = system.times(direction)
        length = ratio(product, np.einsum("ij,ij->j", direction, image))
        a, R = a + length * direction, R - length * image
    a *= unit
    return a, length * image * unit if step == 1 else system.times(a), step


def _by_cholesky(system: System, dtype: type) -> Inverse:
    diagonal = system.diagonal
    noise = np.maximum(system.noise, noise_floor(len(diagonal)) * diagonal)
    unit = float(unit_of(np.max(diagonal + noise))) if dtype is np.float32 else 1.0
    factor = factor_exactly(system.panel, diagonal, noise, dtype, unit)
    return lambda R: np.divide(factor.solve(R), unit, dtype=np.float64)


def _by_eigenvalues(system: System) -> Inverse:
    """For a matrix that is singular, or not positive."""
    n, root = len(system.Y), np.sqrt(system.weights)[:, None]
    A = system.kernel(system.X, system.X) * root * root.T + system.alpha * np.eye(n)
    values, V = interruptible(lambda: np.linalg.eigh(A), 9 * n**3)
    kept = np.abs(values) > math.sqrt(n) * EPS * largest(values)
    V, values = root * V[:, kept], values[kept, None]
    return lambda R: V @ (V.T @ R / values)


def _by_landmarks(system: System, count: int) -> Inverse:
    landmarks = Landmarks.choose(system.kernel, system.X, count)
    if not len(landmarks):
        raise np.linalg.LinAlgError("The kernel is zero on these rows.")
    return LowRank.of(landmarks, system.X, system.noise).solve


def _routes(system: System) -> Iterator[tuple[str, Callable[[], Inverse], int | None]]:
    """Preconditioners, cheapest first, each with the steps it is worth (None: all there are)."""
    (n, d), diagonal = system.X.shape, system.diagonal
    if not np.isfinite(diagonal).all():
        raise ValueError("The kernel overflows float64: rescale X, or lower gamma or degree.")
    # In float32, noise must stand clear of the rounding of K.
    single = n >= SINGLE_FROM and (system.noise >= 4 * math.sqrt(n) * 2**-23 * diagonal).all()
    factor_bytes = (4.0 if single else 8.0) * n * n
    direct = factor_bytes <= LARGEST_FACTOR and fits_in_memory(1.3 * factor_bytes)
    products = int(factor_bytes / n / (40 * (d + 25)))  # with K, in the time of a factorisation
    if not direct or (n >= LANDMARKS_FROM and products >= 15):
        count = min(n // 8, MOST_LANDMARKS) + 1
        require_memory(48.0 * count**2, f"Kernel ridge on {n:,} rows", "Use fewer rows.")
        yield "landmarks", lambda: _by_landmarks(system, count), products if direct else None
    if single and fits_in_memory(5.2 * n * n):
        yield "float32 Cholesky", lambda: _by_cholesky(system, np.float32), 25
    if fits_in_memory(10.4 * n * n):
        yield "Cholesky", lambda: _by_cholesky(system, np.float64), 8
    if (n <= EIGEN_UP_TO or not system.kernel.positive_definite) and fits_in_memory(40.0 * n * n):
        yield "eigenvalues", lambda: _by_eigenvalues(system), 1


def solve(system: System, tolerance: float, max_steps: int) -> Solution:
    best = None
    for route, prepare, worth in _routes(system):
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            allowed = max_steps if worth is None else min(worth, max_steps)
            goal, impatient = tolerance / MARGIN, worth is not None
            a, image, steps = _conjugate_gradients(system, prepare(), goal, allowed, impatient)
            rest = system.Y - image
            b = system.level(rest)
            found = Solution(a, b, system.certify(a, rest - b, tolerance), route, steps)
            # Where no route succeeds, the later ones are the steadier.
            if best is None or not best.certificate.value < found.certificate.value / 2:
                best = found
            if best.certificate.ok:
                break
    if best is None:
        n = len(system.Y)
        work = f"A kernel that is not positive definite, on {n:,} rows,"
        require_memory(40.0 * n * n, work, "Use fewer rows, or a kernel such as 'rbf'.")
        raise ValueError("The kernel's matrix cannot be factored in float64: rescale X.")
    return best
