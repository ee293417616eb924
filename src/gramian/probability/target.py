"""A log density on bounded parameters, seen in coordinates where nothing is out of bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gramian.autodiff import hessian, value_and_grad
from gramian.core.arrays import Array
from gramian.linalg import cholesky, definiteness
from gramian.linalg.inputs import as_numbers
from gramian.linalg.triangular import substitute
from gramian.optimize import maximize
from gramian.probability.gaussian import Gaussian

LogDensity = Callable[[Any], Any]
_MOST_DOUBLINGS = 200
_STEPS_TO_PEAK = 500


class Bounds:
    """x = edge ± exp(u) for one bound and lower + width · expit(u) for two, along the last axis."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike, shape: tuple[int, ...]) -> None:
        try:
            low, high = (np.broadcast_to(b, shape).astype(float).ravel() for b in (lower, upper))
        except ValueError:
            raise ValueError(f"lower and upper must be numbers, or of shape {shape}.") from None
        if not np.all(low < high):
            raise ValueError("Each lower bound must be below its upper bound; use ±inf for none.")
        self.lower, self.upper = low, high
        below, above = np.isfinite(low), np.isfinite(high)
        self.bounded, self._one, self._two = below | above, below ^ above, below & above
        self._edge = np.where(below, low, np.where(above, high, 0))
        self._sign = below.astype(float) - above
        self._width = np.where(self._two, high - low, 0)
        self._kinds = tuple(bool(kind.any()) for kind in (~self.bounded, self._one, self._two))

    @property
    def inside(self) -> Array:
        return self.constrain(np.zeros(len(self.lower)))

    def constrain(self, u: Any) -> Any:
        free, one, two = self._kinds  # a term left out is also one less to differentiate
        if not (one or two):
            return u
        x = self._edge + u * ~self.bounded if free else self._edge
        if one:
            x = x + self._sign * np.exp(u * self._one if free or two else u)
        return x + self._width * special.expit(u) if two else x

    def log_jacobian(self, u: Any) -> Any:
        """log |det dx/du|."""
        total = u @ self._one.astype(float) if self._one.any() else 0.0
        if not self._two.any():
            return total
        slopes = (2 * special.log_expit(u) - u) @ self._two.astype(float)
        return total + slopes + np.log(self._width[self._two]).sum()

    def nearest(self, x: Array) -> Array:
        """The bound nearer to each entry."""
        return np.where(x - self.lower <= self.upper - x, self.lower, self.upper)

    def release(self, x: Array) -> Array:
        """The u of a point strictly inside."""
        u, one, two = x.copy(), self._one, self._two
        u[one] = np.log(np.abs(x - self._edge)[one])
        u[two] = np.log((x - self.lower)[two]) - np.log((self.upper - x)[two])
        return u


class Target:
    """A user's log density of x, with the flat vector u that `bounds` maps to x."""

    def __init__(self, f: LogDensity, start: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> None:
        x = as_numbers(start, "start", real=True)
        if not x.size:
            raise ValueError("start must hold at least one parameter.")
        self.f, self.shape, self.bounds = f, x.shape, Bounds(lower, upper, x.shape)
        if not np.all((self.bounds.lower < x.ravel()) & (x.ravel() < self.bounds.upper)):
            raise ValueError(f"start must lie strictly between lower and upper; got {x}.")
        self.start = self.bounds.release(x.ravel())
        with np.errstate(all="ignore"):
            value = self.at(x.ravel())
        if np.ndim(value):
            shape = np.shape(value)
            raise ValueError(f"The log density must be one number, not of shape {shape}. Sum it.")
        if not np.isfinite(value):
            raise ValueError(f"The log density is {value} at the start. Start where it is finite.")
        self.value_and_gradient = value_and_grad(self)

    def at(self, x: Any) -> Any:
        """The user's function at a flat x."""
        if type(x) is np.ndarray and not np.isfinite(x).all():
            return -np.inf
        if len(self.shape) == 1:
            return self.f(x)
        return self.f(np.reshape(x, self.shape) if self.shape else x[0])

    def __call__(self, u: Any) -> Any:
        """The log density of u."""
        if not self.bounds.bounded.any():
            return self.at(u)
        return self.at(self.bounds.constrain(u)) + self.bounds.log_jacobian(u)

    def shaped(self, x: Array) -> Any:
        """Flat points, along the last axis, in the shape of the start."""
        return x.reshape(x.shape[:-1] + self.shape)[()]

    @np.errstate(all="ignore")
    def laplace(self, u: Array) -> Gaussian | None:
        """The normal approximation at the peak uphill from u, if there is a smooth one."""
        if not np.isfinite(np.append(*self.value_and_gradient(u))).all():
            return None
        peak = maximize(self, u, max_steps=_STEPS_TO_PEAK)
        F = inverse_root(-hessian(self)(peak.x)) if peak.certificate.ok else None
        return None if F is None else Gaussian.from_factor(peak.x, F)

    def approximation(self) -> Gaussian:
        """A guess at the distribution of u in its own units: Laplace's, if there is a peak."""
        return self.laplace(self.start) or self.about_start()

    @np.errstate(all="ignore")
    def about_start(self) -> Gaussian:
        """A guess that needs no peak, from how far one can step along each axis."""
        widths = [self._width(self.start, axis) for axis in np.eye(len(self.start))]
        return Gaussian.from_factor(self.start, np.diag(widths))

    def _width(self, u: Array, axis: Array) -> float:
        """The step along an axis over which the log density bends by about 1."""
        here = self(u)

        def bends(step: float) -> bool:
            return not abs(self(u + step * axis) + self(u - step * axis) - 2 * here) < 1

        step = float(abs(u @ axis)) or 1.0
        shrinking = bends(step)
        for _ in range(_MOST_DOUBLINGS):
            step *= 0.5 if shrinking else 2
            if bends(step) != shrinking:
                break
        return step


def inverse_root(information: Array) -> Array | None:
    """F with FFᵀ the inverse of a positive definite matrix; None for any other matrix."""
    symmetric = (information + information.T) / 2
    if not np.isfinite(symmetric).all() or definiteness(symmetric) != "positive definite":
        return None
    # Factoring in reverse order makes F lower triangular.
    L = cholesky(symmetric[::-1, ::-1]).L
    return substitute(L, np.eye(len(L)), lower=True).T[::-1, ::-1]
