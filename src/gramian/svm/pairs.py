"""One class against one: the programmes, the layout of their coefficients, and the vote.

As in LIBSVM, a row has one coefficient against each of the k − 1 other classes, its "slots", and
pairs are in the order (0, 1), (0, 2), …, (k − 2, k − 1). A pair's function is positive on its first
class, except that with only two classes it is positive on the second.
"""

from functools import lru_cache

import numpy as np

from gramian.core.arrays import Array
from gramian.svm.dual import Duals


class Pairs:
    """The pairs of k classes. `pair` and `sign` are indexed by class and slot."""

    def __init__(self, k: int) -> None:
        self.first, self.second = np.triu_indices(k, 1)
        self.pair, self.sign = np.empty((k, k - 1), np.intp), np.empty((k, k - 1))
        sides = (self.first, self.second - 1), (self.second, self.first)
        for side, sign in zip(sides, (1, -1) if k > 2 else (-1, 1), strict=True):
            self.pair[side], self.sign[side] = np.arange(len(self.first)), sign

    def duals(self, labels: Array, rows: Array, penalty: Array) -> tuple[Duals, Array]:
        """The soft-margin programmes on `rows`, and each variable's slot."""
        pair = self.pair[labels[rows]].ravel()
        order = pair.astype(np.min_scalar_type(len(self.first))).argsort(kind="stable")
        index, slots = np.divmod(order, self.pair.shape[1])
        points, starts = rows[index], np.zeros(len(self.first) + 1, np.intp)
        starts[1:] = np.bincount(pair).cumsum()
        y = self.sign[labels[points], slots]
        bound = y * penalty[points]
        return Duals(starts, points, y, np.minimum(bound, 0), np.maximum(bound, 0)), slots

    def combine(self, sums: Array) -> Array:
        """Each pair's sum over both of its classes, from sums indexed by class and slot."""
        return sums[self.first, self.second - 1] + sums[self.second, self.first]

    def votes(self, values: Array) -> Array:
        """How many pairs each class wins, from values indexed by pair and row."""
        return ((values > 0)[self.pair] == (self.sign > 0)[:, :, None]).sum(1)

    def scores(self, values: Array) -> Array:
        """The votes, moved by less than ⅓ towards the sum of a class's margins to break ties."""
        margins = np.einsum("cs,csi->ci", self.sign, values[self.pair])
        return self.votes(values) + margins / (3 * (abs(margins) + 1))


pairs_of = lru_cache(maxsize=4)(Pairs)
