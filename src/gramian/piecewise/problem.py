"""A linear model with a piecewise loss, and its dual.

With residuals r = target − Xw − b, the problem is

    minimise  ½·ridge·‖w‖² + l1·‖w‖₁ + Σ ℓᵢ(rᵢ),
    ℓᵢ(r) = max of  a·r − epsilon·|a| − ½·softnessᵢ·a²  over  lowerᵢ ≤ a ≤ upperᵢ.

The a that attains each maximum is that row's multiplier. At a solution Σa = 0, and Xᵀa is a
subgradient of the penalty: with ridge = 1, w = Xᵀa.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.certificate import Certificate
from gramian.core.products import typical_row

TINY = 2**14  # entries of a design that is handled whole, and fastest by columns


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
        bound = np.copysign(costs, signs)
        return cls(
            X, np.asarray(signs, float), np.minimum(bound, 0), np.maximum(bound, 0), **options
        )

    @classmethod
    def squared_hinge(cls, X: Any, signs: Array, costs: Array, **options: Any) -> Self:
        """ℓ = cost·max(0, 1 − sign·f)²."""
        softness = 0.5 / np.where(counted := costs > 0, costs, 1.0)
        return cls.hinge(X, signs, np.where(counted, np.inf, 0), softness=softness, **options)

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

    @property
    def costs(self) -> Array:
        """How much each row counts, beside the others."""
        return self.width if self.softness is None else (self.upper > self.lower) / self.softness

    def take(self, rows: Array | slice) -> Self:
        return replace(
            self,
            X=self.X[rows],
            target=self.target[rows],
            lower=self.lower[rows],
            upper=self.upper[rows],
            softness=None if self.softness is None else self.softness[rows],
        )

    def on_columns(self, columns: Array) -> Self:
        return replace(self, X=self.X[:, columns])

    def reweighted(self, factors: Array) -> Self:
        softness = None if self.softness is None else self.softness / factors
        lower, upper = self.lower * factors, self.upper * factors
        return replace(self, lower=lower, upper=upper, softness=softness)

    def capped(self, cap: Array | float) -> Self:
        """The problem with each infinite bound replaced."""
        lower = np.where(np.isinf(self.lower), -cap, self.lower)
        return replace(self, lower=lower, upper=np.where(np.isinf(self.upper), cap, self.upper))

    def followed_by(self, other: Self) -> Self:
        stack = partial(sparse.vstack, format="csr") if sparse.issparse(self.X) else np.vstack
        names = ["target", "lower", "upper"] + ["softness"] * (self.softness is not None)
        rows: Any = {name: np.append(getattr(self, name), getattr(other, name)) for name in names}
        return replace(self, X=stack([self.X, other.X]), **rows)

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

    @cached_property
    def origin(self) -> Array:
        """A point among the rows. Measuring from it changes only b, and saves digits."""
        if not self.intercept or not self.X.shape[1]:
            return np.zeros(self.X.shape[1])
        counted = self.upper > self.lower
        weights = None if np.count_nonzero(counted) == len(counted) else counted.astype(np.float64)
        if not sparse.issparse(self.X):
            return typical_row(self.X, weights)
        # Only a column with almost no zeros can lie far from 0, beside its spread.
        X = self.X if weights is None else self.X[counted]
        counts = np.bincount(X.indices, minlength=X.shape[1])
        filled = counts > 0.95 * X.shape[0]
        if filled.any() and not np.ptp(X.data):  # indicators have no digits to lose
            filled = counts == X.shape[0]
        if not filled.any():
            return np.zeros(X.shape[1])
        origin = np.zeros(X.shape[1])
        origin[filled] = typical_row(X[:: 1 + X.shape[0] // 9].toarray()[:, filled], None)
        return origin

    def function(self, beta: Array, level: float = 0.0) -> tuple[Array, float]:
        """w and b, from w followed by any intercept as seen from `origin` and `level`."""
        w = beta[: self.X.shape[1]]
        return w, float(beta[-1] + (level - self.origin @ w)) if self.intercept else 0.0

    def unknowns(self, w: Array, b: float) -> Array:
        """The inverse of `function`."""
        return np.append(w, [b + self.origin @ w] * self.intercept)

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

    @property
    def gap(self) -> float:
        """The relative duality gap, by which solutions are ranked."""
        return np.inf if np.isnan(self.certificate.value) else self.certificate.value

    @property
    def objective(self) -> float:
        return self.certificate.details["objective"]

    @property
    def bound(self) -> float:
        """What no objective can be below."""
        return self.objective * (1 - self.gap) if self.gap < 1 else 0.0


def centred(X: Any, origin: Array) -> Any:
    """X − origin in float64. For sparse X, `origin` is zero in all but well filled columns."""
    if not sparse.issparse(X):
        return np.subtract(X, origin, order="C")
    X, columns, n = sparse.csr_array(X, dtype=np.float64), np.flatnonzero(origin), X.shape[0]
    if not len(columns):
        return X
    entries = np.tile(origin[columns], n), np.tile(columns, n), np.arange(n + 1) * len(columns)
    return X - sparse.csr_array(entries, shape=X.shape)


def design(X: Any, origin: Array, intercept: bool) -> Any:
    """X − origin, then a column of ones if there is an intercept."""
    n, d = X.shape
    if sparse.issparse(X):
        A = centred(X, origin)
        if not intercept:
            return A
        ends = A.indptr[1:]
        entries = np.insert(A.data, ends, 1.0), np.insert(A.indices, ends, d)
        return sparse.csr_array((*entries, A.indptr + np.arange(n + 1)), shape=(n, d + 1))
    A = np.empty((n, d + intercept), order="F" if n * d < TINY else "C")

    def fill(rows: slice) -> None:
        np.subtract(X[rows], origin, out=A[rows, :d])
        A[rows, d:] = 1

    for_rows(fill, n, d)
    return A


def entries_per_row(X: Any) -> float:
    return X.size / X.shape[0]  # the size of a sparse matrix counts its stored entries
