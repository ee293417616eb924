"""Bernoulli and multinomial components as families for EM. Rows may be dense or sparse (CSR).

Either log-density is linear in the row, so a pass is two matrix products around the E-step.
A summary has, for each component, the weight of its rows and then their weighted sum.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import gammaln

from gramian.core.arrays import EPS, Array
from gramian.mixture.attributes import TRACE
from gramian.mixture.expectation import NEGLIGIBLE, moved_weights, normalise
from gramian.mixture.tiles import CACHED_NUMBERS, empty_tile, pad_line

RAREST = 1e-100  # the least probability, so that no row is impossible
LIGHTEST = TRACE**2  # the least weight: large counts would magnify a mere trace's steps


@dataclass(frozen=True, eq=False)
class Discrete(ABC):
    """A mixture whose M-step adds `alpha` to every count, fitted to rows of weight `total`.

    `trials` is the mean number of draws behind a row of each component.
    """

    weights: Array
    probabilities: Array
    trials: Array
    alpha: float
    total: float

    @abstractmethod
    def _linear_form(self) -> tuple[Array, Array | float]:
        """Slopes and intercepts of log p(x | k), less what is the same for all k."""

    @abstractmethod
    def _estimate(self, sums: Array, mass: Array) -> tuple[Array, Array]:
        """The probabilities and trials of rows with these sums and weights."""

    @abstractmethod
    def _kept_inside(self, probabilities: Array) -> Array:
        """Valid probabilities near these, none far closer to 0 or 1 than it is now."""

    @property
    @abstractmethod
    def _variances(self) -> Array:
        """The inverse of one row's information about each probability."""

    @abstractmethod
    def log_prior(self) -> float: ...

    @abstractmethod
    def draw(self, counts: Array, rng: np.random.RandomState) -> Array: ...

    def _common(self, X: Any) -> Array | float:
        """The part of each row's log-density that no parameter touches."""
        return 0.0

    @property
    def row_cost(self) -> float:
        return 10 + min(self.probabilities.shape[1], 500) * (0.5 + 0.1 * len(self.weights))

    @property
    def locations(self) -> Array:
        return self.probabilities / np.sqrt(self._variances.max(axis=0))

    @property
    def margins(self) -> Array:
        return np.append(self.weights, self._variances * self.trials[:, None])

    def rounding(self, gaps: bool) -> float:
        return 0.0

    @cached_property
    def _form(self) -> tuple[Array, Array]:
        slopes, intercepts = self._linear_form()
        return np.ascontiguousarray(slopes.T), np.log(self.weights) + intercepts

    def _pieces(self, X: Any, rows: slice) -> Iterator[tuple[slice, Any, Array]]:
        count, d = self.probabilities.shape
        height = max(rows.stop - rows.start, 1)
        height = height if issparse(X) else min(height, max(256, CACHED_NUMBERS // (d + count)))
        joint, (slopes, intercepts) = empty_tile(count, height), self._form
        for start in range(rows.start, rows.stop, height):
            piece = slice(start, min(start + height, rows.stop))
            n = piece.stop - start
            block = X if n == X.shape[0] else X[piece]
            joint[:, :n], joint[:, n:] = (block @ slopes + intercepts).T, 0.0
            yield piece, block, joint

    def log_joints(self, X: Any, rows: slice) -> Iterator[tuple[slice, Array]]:
        for piece, block, joint in self._pieces(X, rows):
            joint[:, : block.shape[0]] += self._common(block)
            yield piece, joint

    def summarise(self, X: Any, weights: Array, gaps: bool) -> tuple[float, Array]:
        """The log-likelihood leaves out the part that no parameter touches."""
        total, summary = 0.0, np.zeros((len(self.weights), 1 + X.shape[1]))
        for piece, block, joint in self._pieces(X, slice(0, X.shape[0])):
            n = block.shape[0]
            line = pad_line(np.empty(joint.shape[1]), weights[piece], n)
            # Even the least shares are kept, since a vanished probability grows back from them.
            total += normalise(joint, n, NEGLIGIBLE * RAREST, line)
            summary += summarise_shares(block, joint[:, :n])
        return total, summary

    def maximised(self, summary: Array) -> Self:
        whole = summary.sum(axis=0)  # of which an empty component is given a trace
        summary = summary + np.maximum(LIGHTEST - summary[:, :1] / whole[0], 0) * whole
        mass = summary[:, 0]
        probabilities, trials = self._estimate(summary[:, 1:], mass[:, None])
        return replace(self, weights=mass / mass.sum(), probabilities=probabilities, trials=trials)

    def penalties(self) -> Array:
        return np.zeros_like(self.weights)

    @cached_property
    def _scale(self) -> Array:
        return np.sqrt(self.weights[:, None] / self._variances)

    def step_to(self, other: Self) -> Array:
        weights = (other.weights - self.weights) / np.sqrt(self.weights)
        return np.append(weights, (other.probabilities - self.probabilities) * self._scale)

    def moved(self, step: Array) -> Self:
        count = len(self.weights)
        probabilities = self.probabilities + step[count:].reshape(count, -1) / self._scale
        weights = moved_weights(self.weights, step[:count])
        return replace(self, weights=weights, probabilities=self._kept_inside(probabilities))

    def blended(self, other: Self, fraction: float) -> Self:
        own, new = (1 - fraction) * self.weights, fraction * other.weights
        draws = own * self.trials + new * other.trials
        pull = (new * other.trials / draws)[:, None]
        probabilities = (1 - pull) * self.probabilities + pull * other.probabilities
        trials = draws / (own + new)
        return replace(self, weights=own + new, probabilities=probabilities, trials=trials)


def summarise_shares(X: Any, shares: Array) -> Array:
    """The summary of rows that component k holds with the weights `shares[k]`."""
    return np.column_stack([shares.sum(axis=1), shares @ X])


class Bernoullis(Discrete):
    """Within a component, each column is an independent flag."""

    @cached_property
    def _complements(self) -> Array:
        return np.maximum(1 - self.probabilities, EPS / 2)

    def _linear_form(self) -> tuple[Array, Array]:
        logs = np.log(self._complements)
        return np.log(self.probabilities) - logs, logs.sum(axis=1)

    def _estimate(self, sums: Array, mass: Array) -> tuple[Array, Array]:
        return np.clip((sums + self.alpha) / (mass + 2 * self.alpha), RAREST, 1), self.trials

    def _kept_inside(self, probabilities: Array) -> Array:
        return np.clip(probabilities, self.probabilities / 10, 1 - self._complements / 10)

    @property
    def _variances(self) -> Array:
        return self.probabilities * self._complements

    def log_prior(self) -> float:
        return self.alpha / self.total * float(np.log(self._variances).sum())

    def draw(self, counts: Array, rng: np.random.RandomState) -> Array:
        chances = self.probabilities.repeat(counts, axis=0)
        return (rng.random_sample(chances.shape) < chances).astype(np.float64)


class Multinomials(Discrete):
    """A row counts independent draws from its component's distribution over the columns."""

    def _linear_form(self) -> tuple[Array, float]:
        return np.log(self.probabilities), 0.0

    def _common(self, X: Any) -> Array:
        """The log of the multinomial coefficient."""
        ones, logs = np.ones(X.shape[1]), X.astype(np.float64)
        cells = logs.data if issparse(X) else logs
        cells[...] = gammaln(cells + 1)
        return gammaln(X @ ones + 1) - logs @ ones

    def _estimate(self, sums: Array, mass: Array) -> tuple[Array, Array]:
        counts = np.maximum(sums + self.alpha, RAREST * mass)
        trials = np.maximum(sums.sum(axis=1) / mass[:, 0], EPS)
        return counts / counts.sum(axis=1, keepdims=True), trials

    def _kept_inside(self, probabilities: Array) -> Array:
        probabilities = np.maximum(probabilities, self.probabilities / 10)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    @property
    def _variances(self) -> Array:
        return self.probabilities / self.trials[:, None]

    def log_prior(self) -> float:
        return self.alpha / self.total * float(self._form[0].sum())

    def draw(self, counts: Array, rng: np.random.RandomState) -> Array:
        groups = zip(np.maximum(np.rint(self.trials), 1), self.probabilities, counts, strict=True)
        rows = [rng.multinomial(int(n), p, size) for n, p, size in groups]
        return np.concatenate(rows, dtype=np.float64)
