"""Gaussian components as a family for EM: what all covariance types share.

Covariances are held with a leading axis over components, of length 1 where the covariance is tied.
`factors` are the upper triangular U with U Uᵀ = Σ⁻¹, or for a diagonal Σ their diagonals.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.mixture.attributes import refuse_infinity
from gramian.mixture.expectation import moved_weights
from gramian.mixture.gaussian.gaps import GapSolver
from gramian.mixture.gaussian.kernels import (
    BLOCK_ROWS,
    SPARE,
    add_block,
    add_moments,
    estimate,
    log_joint,
)
from gramian.mixture.tiles import cached_room, tiles

WIDEST = 1e3  # times the most that a component of its weight can have of the table's variance
_HALF_LOG_TAU = math.log(math.tau) / 2


@dataclass(frozen=True, eq=False)
class Restraint:
    """What keeps the M-step from collapsing a component. Each array has an entry for each column.

    Attributes:
        floor: Added to the variances.
        steps: The grid on which the values lie.
        least: The least deviations of a component, with a line for each or one for all.
        prior: The variances of imaginary rows that every covariance is given.
        prior_share: The weight of those rows, as a fraction of the table's.
    """

    floor: Array
    steps: Array | None = None
    least: Array | None = None
    prior: Array | None = None
    prior_share: float = 0.0


@dataclass(eq=False)
class Gaussians(ABC):
    """A Gaussian mixture. A `tilt` is added to the logarithms of its weights.

    The covariances are factorised on first use: a LinAlgError then, unless positive definite.
    """

    weights: Array
    means: Array
    covariances: Array
    restraint: Restraint
    tilt: Array | float = 0.0

    def __post_init__(self) -> None:
        self._root_weights = np.sqrt(self.weights)[:, None]

    @staticmethod
    @abstractmethod
    def public_shape(n_components: int, d: int) -> tuple[int, ...]:
        """The shape of `covariances_` and the like."""

    @classmethod
    @abstractmethod
    def from_public(cls, array: Array, d: int) -> Array:
        """An array like `covariances_`, in the shape held here."""

    @abstractmethod
    def to_public(self, array: Array) -> Array:
        """The inverse of `from_public`, as a view."""

    @staticmethod
    @abstractmethod
    def inverse(array: Array) -> Array:
        """Covariances from precisions, or the reverse."""

    @staticmethod
    @abstractmethod
    def diagonal(variances: Array) -> Array:
        """Covariances of independent columns with these variances."""

    @staticmethod
    @abstractmethod
    def outer(offsets: Array) -> Array:
        """vvᵀ for each line v, in the shape of a covariance."""

    @classmethod
    def pooled(cls, covariances: Array, weights: Array) -> Array:
        """The covariances of this type that best stand for one from each component."""
        return covariances

    @property
    @abstractmethod
    def variances(self) -> Array:
        """The diagonals of the covariances."""

    @property
    @abstractmethod
    def factors(self) -> Array: ...

    @property
    @abstractmethod
    def factor_diagonals(self) -> Array:
        """One over the deviation of each column, given the columns before it."""

    @property
    @abstractmethod
    def precisions(self) -> Array: ...

    @property
    @abstractmethod
    def precision_diagonals(self) -> Array: ...

    @property
    @abstractmethod
    def n_covariance_parameters(self) -> int: ...

    @property
    @abstractmethod
    def row_cost(self) -> float: ...

    @abstractmethod
    def empty_summary(self) -> Array: ...

    @abstractmethod
    def whiten(self, offsets: Array) -> Array:
        """An offset from each component's mean, in its standard deviations."""

    @abstractmethod
    def _colour(self, z: Array, k: int | slice) -> Array:
        """Offsets from the means, given rows z in standard deviations of the components k."""

    @abstractmethod
    def _packed(self) -> Array:
        """The factors as the kernels take them."""

    @abstractmethod
    def _widened(self, least: Array) -> Self:
        """`widened`, for a line of deviations for each covariance or one for all."""

    @abstractmethod
    def _covariance_step(self, change: Array) -> Array: ...

    @abstractmethod
    def _covariance_change(self, step: Array) -> Array: ...

    @classmethod
    def around(cls, means: Array, variances: Array, restraint: Restraint) -> Self:
        """Equally likely components, all with the same diagonal covariance."""
        weights = np.full(len(means), 1 / len(means))
        covariances = cls.diagonal(np.tile(variances, (len(means), 1)))
        return cls(weights, means, cls.pooled(covariances, weights), restraint)

    @property
    def expected(self) -> Self:
        """The components as the E-step takes them, which only for a posterior are others."""
        return self

    @property
    def floor(self) -> Array:
        return self.restraint.floor

    @property
    def locations(self) -> Array:
        return self.means / np.sqrt(self.variances.max(axis=0))

    @property
    def margins(self) -> Array:
        return self.weights

    def rounding(self, gaps: bool) -> float:
        """An error in the last place of a covariance is large beside its narrowest direction.

        So is that of a missing cell's fill: it loses up to all of its offset from the mean, and
        the mean's own error, squared, joins the variance.
        """
        conditions = self.variances * self.precision_diagonals
        squares = (EPS * conditions.sum(axis=1)) ** 2
        if gaps:
            blurs = (EPS / 2 * self.means) ** 2 * self.precision_diagonals
            offsets = np.maximum(conditions - (1 + 8 * EPS), 0)
            squares = squares + (np.minimum(blurs, offsets) + blurs**2).sum(axis=1)
        return math.sqrt((self.weights * squares).sum())

    @property
    def n_parameters(self) -> int:
        return len(self.weights) - 1 + self.means.size + self.n_covariance_parameters

    @property
    def log_heights(self) -> Array:
        """The log-density of each covariance's Gaussian at its mean."""
        return np.log(self.factor_diagonals).sum(axis=1) - self.means.shape[1] * _HALF_LOG_TAU

    @cached_property
    def _density(self) -> tuple[Array, Array, Array]:
        """The means, factors and constants that the kernels take."""
        return self.means, self._packed(), np.log(self.weights) + self.log_heights + self.tilt

    @cached_property
    def gap_solver(self) -> GapSolver:
        return GapSolver(self._density, self.precisions)

    def with_restraint(self, **changes: Any) -> Self:
        return replace(self, restraint=replace(self.restraint, **changes))

    @property
    def least_deviations(self) -> Array:
        least = self.restraint.least
        return np.zeros(self.means.shape) + (0.0 if least is None else least)

    def widened(self, least: Array | None) -> Self:
        """The likeliest mixture that is nowhere narrower than the deviations `least`."""
        if least is None or not least.any():
            return self
        return self._widened(least.reshape(-1, least.shape[-1])[: len(self.covariances)])

    def restrained(self, weights: Array, means: Array, covariances: Array) -> Self:
        """These parameters, with any component that is too narrow widened."""
        return type(self)(weights, means, covariances, self.restraint).widened(self.restraint.least)

    def penalties(self) -> Array:
        """½ tr(Σ⁻¹ floor): with this taken off the log-density, the floored M-step is exact."""
        each = 0.5 * self.precision_diagonals.dot(self.floor)
        return each if len(each) == len(self.weights) else each.repeat(len(self.weights))

    def log_prior(self) -> float:
        if self.restraint.prior is None or not self.restraint.prior_share:
            return 0.0
        each = self.log_heights - 0.5 * self.precision_diagonals @ self.restraint.prior
        return self.restraint.prior_share * float(each.sum())

    def draw(self, counts: Array, rng: np.random.RandomState) -> Array:
        """So many random rows from each component."""
        shapes = ((count, self.means.shape[1]) for count in counts)
        groups = (self._colour(rng.standard_normal(shape), k) for k, shape in enumerate(shapes))
        return np.concatenate([mean + z for mean, z in zip(self.means, groups, strict=True)])

    def log_joints(self, X: Array, rows: slice) -> Iterator[tuple[slice, Array]]:
        count = len(self.weights)
        for piece, tile, joint in tiles(X, rows, count):
            n = piece.stop - piece.start
            log_joint(tile, n, *self._density, joint)
            if joint[0, :n].min() > -np.inf:
                yield piece, joint
                continue
            refuse_infinity(X[piece], piece.start)
            for inner, _, room, _ in self.gap_solver.pieces(X, piece):
                yield inner, room[:count]

    def summarise(self, X: Array, weights: Array, gaps: bool) -> tuple[float, Array]:
        summary = self.empty_summary()
        if gaps:
            return self.gap_solver.add_block(X, weights, summary), summary
        room = cached_room(len(self.weights) + 2 * X.shape[1] + SPARE, min(len(X), BLOCK_ROWS))
        return add_block(X, weights, *self._density, room, summary), summary

    def summarise_shares(self, X: Array, shares: Array) -> Array:
        """The summary of complete rows that component k holds with the weights `shares[k]`."""
        (count, d), summary = self.means.shape, self.empty_summary()
        for piece, tile, room in tiles(X, slice(0, len(X)), count + d + SPARE):
            n = piece.stop - piece.start
            room[:count, :n], room[:count, n:] = shares[:, piece], 0.0
            add_moments(tile, n, room, self.means, room[count:], summary)
        return summary

    def estimates(self, summary: Array, slack: float = 0.0) -> tuple[Array, Array, Array]:
        """The weights, means and covariances of greatest likelihood, with the floor added.

        A long move of a mean cancels, so each variance also gets `slack` times its square.
        """
        weights, means = np.empty(len(summary)), np.array(self.means)
        covariances = np.empty((len(summary), *self.covariances.shape[1:]))
        estimate(summary, self.floor, slack, weights, means, covariances.reshape(*means.shape, -1))
        return weights, means, self.pooled(covariances, weights)

    def maximised(self, summary: Array) -> Self:
        weights, means, covariances = self.estimates(summary, slack=64 * EPS)
        if share := self.restraint.prior_share:
            assert self.restraint.prior is not None
            prior = self.around(means, self.restraint.prior, self.restraint).covariances
            pull = share / (share + (weights if len(covariances) > 1 else 1.0))
            covariances += self.scaled(prior - covariances, pull)
        return self.restrained(weights, means, covariances)

    @staticmethod
    def scaled(covariances: Array, factors: Array | float) -> Array:
        """Each covariance times its own factor."""
        return np.ascontiguousarray((covariances.T * factors).T)

    def step_to(self, other: Self) -> Array:
        parts = (
            (other.weights - self.weights)[:, None] / self._root_weights,
            self.whiten(other.means - self.means) * self._root_weights,
            self._covariance_step(other.covariances - self.covariances),
        )
        return np.concatenate(parts, axis=None)

    def moved(self, step: Array) -> Self:
        count, d = self.means.shape
        end = count * (d + 1)
        z = step[count:end].reshape(-1, d) / self._root_weights
        means = self.means + self._colour(z[:, None], slice(None))[:, 0]
        change = self._covariance_change(step[end:].reshape(self.covariances.shape))
        weights = moved_weights(self.weights, step[:count])
        moved = self.restrained(weights, means, self.covariances + change)
        # The likelihood is flat in a column that a component's rows all lack, so it is no guard.
        if (typical := self.restraint.prior) is not None:
            widest = np.maximum(self.variances, WIDEST * count**2 * typical / weights[:, None])
            if (moved.variances > widest).any():
                raise np.linalg.LinAlgError("A component would be wider than the table allows.")
        return moved

    def blended(self, other: Self, fraction: float) -> Self:
        weights = self.weights + fraction * (other.weights - self.weights)
        pull, apart = fraction * other.weights / weights, other.means - self.means
        change = other.covariances - self.covariances + self.scaled(self.outer(apart), 1 - pull)
        covariances = self.covariances + self.pooled(self.scaled(change, pull), weights)
        return self.restrained(weights, self.means + pull[:, None] * apart, covariances)

    def merged(self) -> Self:
        """The one Gaussian with the mean and covariance of the whole mixture."""
        mean, one = self.weights @ self.means, np.ones(1)
        offsets = self.means - mean
        # Groups very far apart would leave the covariance singular to rounding.
        spread = self.covariances + self.outer(offsets) + self.diagonal(64 * EPS * offsets**2)
        spread = self.scaled(spread, self.weights).sum(axis=0, keepdims=True)
        return type(self)(one, mean[None], self.pooled(spread, one), self.restraint)
