"""Change of variables: the distribution of f(X)."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from gramian.autodiff import jacobian, jvp
from gramian.core.arrays import EPS, Array
from gramian.linalg.inputs import as_numbers

Map = Callable[[Any], Any]


class Transformed:
    """Y = forward(X), with density Σ p(g(y)) |det ∂g/∂y| over the branches g of the inverse.

    Args:
        base: The distribution of X: continuous from `scipy.stats`, a `Gaussian` or a `Transformed`.
        forward: Written with NumPy: entry by entry for a scalar X, for one point if X is a vector.
        inverse: Likewise. For a map that folds, such as x², a list with one function per branch.
    """

    def __init__(self, base: Any, forward: Map, inverse: Map | Sequence[Map]) -> None:
        if not hasattr(base, "logpdf") or (hasattr(base, "rvs") and hasattr(base, "pmf")):
            raise TypeError("base must have a density. For a discrete variable, use Table.derive.")
        self.base, self.forward = base, forward
        self.branches = [inverse] if callable(inverse) else list(inverse)
        x = self._draw(32, np.random.default_rng(0))
        self._shape = x.shape[1:]
        y = self._apply(forward, x)
        if y.shape != x.shape:
            raise ValueError(f"forward must keep the shape {self._shape}; it gave {y.shape[1:]}.")
        self._floor = EPS**0.75 * stats.iqr(y, axis=0)
        with np.errstate(all="ignore"):
            slack = EPS**0.25 * stats.iqr(x, axis=0)
            undone = [_agree(self._apply(g, y), x, slack) for g in self.branches]
        if np.mean(np.any(undone, axis=0)) < 0.9:  # a map may saturate in its far tails
            raise ValueError("inverse does not undo forward. If forward folds, list every branch.")

    def sample(self, n: int, rng: Any = None) -> Array:
        return self._apply(self.forward, self._draw(n, np.random.default_rng(rng)))

    @np.errstate(all="ignore")
    def logpdf(self, y: ArrayLike) -> Any:
        """−∞ at values that `forward` never gives."""
        given = as_numbers(y, "y", real=True)
        batch = given.shape[: given.ndim - len(self._shape)]
        if given.shape[len(batch) :] != self._shape:
            raise ValueError(f"Points must have shape {self._shape}; got {given.shape}.")
        points = given.reshape(-1, *self._shape)
        terms = (self._branch_logpdf(inverse, points) for inverse in self.branches)
        return reduce(np.logaddexp, terms).reshape(batch)[()]

    def pdf(self, y: ArrayLike) -> Any:
        return np.exp(self.logpdf(y))

    def _branch_logpdf(self, inverse: Map, points: Array) -> Array:
        x = self._apply(inverse, points)
        back = self._apply(self.forward, x)
        valid = _agree(back, points, self._floor)
        if not valid.all():
            by_rounding = np.abs(self._apply(self.forward, x * (1 - 8 * EPS)) - back)
            valid = _agree(back, points, self._floor + np.nan_to_num(by_rounding))
        valid &= _for_each_point(np.isfinite(x))
        found = np.full(len(points), -np.inf)
        if valid.any():
            kept = slice(None) if valid.all() else valid
            density = np.ravel(self.base.logpdf(x[kept]))
            term = density + self._log_stretch(inverse, points[kept])
            found[kept] = np.where(density > -np.inf, term, density)
        return found

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        if hasattr(self.base, "sample"):
            x = self.base.sample(n, rng=rng)
        else:
            x = self.base.rvs(size=n, random_state=rng)
        x = np.reshape(x, (n, -1))
        return x[:, 0] if x.shape[1] == 1 else x

    def _apply(self, f: Map, points: Array) -> Array:
        return np.array([f(point) for point in points] if self._shape else f(points), float)

    def _log_stretch(self, f: Map, points: Array) -> Array:
        if not self._shape:
            return np.log(np.abs(jvp(f, points, np.ones_like(points))[1]))
        return np.linalg.slogdet([jacobian(f)(point) for point in points])[1]


def _agree(found: Array, wanted: Array, slack: Any) -> Array:
    """For each point, whether it is finite and right to half its digits, or to within `slack`."""
    return _for_each_point(np.abs(found - wanted) <= EPS**0.5 * np.abs(wanted) + slack)


def _for_each_point(holds: Array) -> Array:
    return holds if holds.ndim == 1 else np.logical_and.reduce(holds, axis=1)
