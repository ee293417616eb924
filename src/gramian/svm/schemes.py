"""How classes are split into two-class problems, and how the answers are put together again.

A row has a coefficient in each function that its class takes part in: its "slots".
"""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from gramian.core.arrays import Array


class Scheme(ABC):
    """`function` and `sign` are indexed by class and slot, and values by function and row."""

    n_functions: int
    function: Array
    sign: Array

    @abstractmethod
    def combine(self, sums: Array) -> Array:
        """Each function's sum over its classes, from sums indexed by class and slot."""

    @abstractmethod
    def scores(self, values: Array) -> Array:
        """A score for each class and row."""

    def winners(self, values: Array) -> Array:
        return self.scores(values).argmax(0)

    @abstractmethod
    def log_odds(self, logits: Array) -> Array:
        """Each class's log probability but for a constant, from each function's own log odds."""


class Pairs(Scheme):
    """One against one, laid out as in LIBSVM: (0, 1), (0, 2), …, (k − 2, k − 1).

    A pair's function is positive on its first class or, with only two classes, on the second.
    """

    def __init__(self, k: int) -> None:
        self.first, self.second = np.triu_indices(k, 1)
        self.n_functions = len(self.first)
        self.function, self.sign = np.empty((k, k - 1), np.intp), np.empty((k, k - 1))
        self._sides = (self.first, self.second - 1), (self.second, self.first)
        for side, sign in zip(self._sides, (1, -1) if k > 2 else (-1, 1), strict=True):
            self.function[side], self.sign[side] = np.arange(self.n_functions), sign
        self._positive = (self.sign > 0)[:, :, None]

    def combine(self, sums: Array) -> Array:
        if len(sums) == 2:
            return sums[0] + sums[1]
        return sums[self._sides[0]] + sums[self._sides[1]]

    def votes(self, values: Array) -> Array:
        return ((values > 0)[self.function] == self._positive).sum(1, np.int32)

    def scores(self, values: Array) -> Array:
        """The votes, moved by less than ⅓ towards the sum of a class's margins to break ties."""
        margins = np.einsum("cs,csi->ci", self.sign, values[self.function])
        return self.votes(values) + margins / (3 * (abs(margins) + 1))

    def winners(self, values: Array) -> Array:
        return self.votes(values).argmax(0)

    def log_odds(self, logits: Array) -> Array:
        """1 / pᵢ = 1 + Σⱼ pⱼ / pᵢ, which is exact if the pairs' odds agree with one another."""
        against = np.minimum(-self.sign[:, :, None] * logits[self.function], 600)
        return -np.log1p(np.exp(against).sum(1))


class Rests(Scheme):
    """One against the rest: function c is positive on class c. Regression is the case k = 1."""

    def __init__(self, k: int) -> None:
        self.n_functions = k
        self.function, self.sign = np.tile(np.arange(k), (k, 1)), 2 * np.eye(k) - 1

    def combine(self, sums: Array) -> Array:
        return sums.sum(0)

    def scores(self, values: Array) -> Array:
        return values

    def log_odds(self, logits: Array) -> Array:
        return -np.logaddexp(0, -logits)


@lru_cache(maxsize=8)
def scheme_of(k: int, multi_class: str = "ovo") -> Scheme:
    return Pairs(k) if k == 2 or (k > 2 and multi_class == "ovo") else Rests(k)
