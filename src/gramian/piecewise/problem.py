"""A linear model with a piecewise loss, and its dual.

With residuals r = target − Xw − b, the problem is

    minimise  ½·ridge·‖w‖² + l1·‖w‖₁ + Σ ℓᵢ(rᵢ),
    ℓᵢ(r) = max of  a·r − epsilon·|a| − ½·softnessᵢ·a²  over  lowerᵢ ≤ a ≤ upperᵢ.

The a that attains each maximum is that row's multiplier. At a solution Σa = 0, and Xᵀa is a
subgradient of the penalty: with ridge = 1, w = Xᵀa.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.products import column_means, typical_row
from gramian.core.sparse import shift_filled


@dataclass(frozen=True, eq=False)
class Problem:
    """X is dense or CSR, and finite; lower ≤ 0 ≤ upper; at most one of `ridge` and `l1` is set."""

    X: Any
    target: Array
    lower: Array
    upper: Array
    epsilon: float = 0.0
    softness: Array | None = None
    ridge: float = 1.0
    l1: float = 0.0
    intercept: bool = True

    @classmethod
    def hinge(cls, X: Any, signs: Array, costs: Array, **options: Any) -> Self:
        """ℓ = cost·max(0, 1 − sign·f). An infinite cost makes the margin hard."""
        lower, upper = np.where(signs > 0, 0.0, -costs), np.where(signs > 0, costs, 0.0)
        return cls(X, np.asarray(signs, np.float64), lower, upper, **options)

    @classmethod
    def squared_hinge(cls, X: Any, signs: Array, costs: Array, **options: Any) -> Self:
        """ℓ = cost·max(0, 1 − sign·f)², as far as a fit no worse than f = 0 can reach."""
        softness = 0.5 / np.where(costs > 0, costs, 1.0)
        reach = 4 * np.sqrt(costs) * np.sqrt(costs.sum())
        return cls.hinge(X, signs, reach, softness=softness, **options)

    @classmethod
    def insensitive(cls, X: Any, y: Array, costs: Array, epsilon: float, **options: Any) -> Self:
        """ℓ = cost·max(0, |y − f| − epsilon)."""
        return cls(X, np.asarray(y, np.float64), -costs, costs, epsilon, **options)

    @classmethod
    def quantile(cls, X: Any, y: Array, costs: Array, level: float, **options: Any) -> Self:
        """ℓ = cost·max(level·r, (level − 1)·r), with no ridge."""
        y = np.asarray(y, np.float64)
        return cls(X, y, (level - 1) * costs, level * costs, ridge=0.0, **options)

    @property
    def width(self) -> Array:
        return self.upper - self.lower

    def take(self, rows: Array | slice) -> Self:
        return replace(
            self,
            X=self.X[rows],
            target=self.target[rows],
            lower=self.lower[rows],
            upper=self.upper[rows],
            softness=None if self.softness is None else self.softness[rows],
        )

    def pull(self, r: Array) -> Array:
        """The multiplier that attains each row's loss at residuals r."""
        beyond = r - r.clip(-self.epsilon, self.epsilon) if self.epsilon else r
        if self.softness is not None:
            return (beyond / self.softness).clip(self.lower, self.upper)
        return np.where(beyond > 0, self.upper, np.where(beyond < 0, self.lower, 0.0))

    def gain(self, a: Array, r: Array) -> Array:
        """a·r − epsilon·|a| − ½·softness·a² for each row: at most its loss."""
        if self.epsilon:
            r = r - self.epsilon * np.sign(a)
        return a * (r if self.softness is None else r - self.softness * a / 2)

    def penalty(self, w: Array) -> float:
        return float(self.ridge * (w @ w) / 2 if self.ridge else self.l1 * abs(w).sum())

    def origin(self) -> Array:
        """A point among the rows. Measuring from it changes only b, and saves digits."""
        if not self.intercept or not self.X.shape[1]:
            return np.zeros(self.X.shape[1])
        counted = self.upper > self.lower
        weights = None if counted.all() else counted.astype(np.float64)
        if not sparse.issparse(self.X):
            return typical_row(self.X, weights)
        if 2 * np.bincount(self.X.indices, minlength=1).max() <= counted.sum():
            return np.zeros(self.X.shape[1])
        mean = column_means(self.X, weights)
        return mean - shift_filled(self.X, mean, weights)[1]

    def balanced(self, a: Array) -> Array:
        """Multipliers near `a` that sum to 0. Those at a kink or a bound stay, if they can."""
        a = a.clip(self.lower, self.upper)
        if not self.intercept or not (excess := a.sum()):
            return a
        room = np.minimum(np.minimum(a - self.lower, self.upper - a), abs(a))
        if room.sum() < abs(excess):
            room = np.where(a * excess > 0, abs(a), 0.0)
        return a - excess * (room / room.sum())


@dataclass(frozen=True, eq=False)
class Solution:
    """The function Xw + b, a multiplier for each row, and the evidence for both."""

    w: Array
    b: float
    multipliers: Array
    certificate: Certificate
    iterations: int


def centred(X: Any, origin: Array) -> Any:
    """X − origin in float64. For sparse X, `origin` is zero in all but well filled columns."""
    if not sparse.issparse(X):
        return np.subtract(X, origin, order="C")
    X, columns, n = sparse.csr_array(X, dtype=np.float64), np.flatnonzero(origin), X.shape[0]
    if not len(columns):
        return X
    entries = np.tile(origin[columns], n), np.tile(columns, n), np.arange(n + 1) * len(columns)
    return X - sparse.csr_array(entries, shape=X.shape)
