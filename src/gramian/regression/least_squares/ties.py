"""Columns that are combinations of others, and how the solution of least norm shares among them."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from gramian.core.arrays import Array
from gramian.core.threads import interruptible

LOPSIDED = 1e3  # the ratio of sizes from which sharing loses too many digits


@dataclass(frozen=True, eq=False)
class Ties:
    """X[:, dependent] = X[:, basis] @ T for the centred X, in the user's units.

    `tied` indexes the rows of T that are not zero, and `share` maps coefficients on those basis
    columns to the part that the dependent columns take over.
    """

    basis: Array
    dependent: Array
    T: Array
    tied: Array
    share: Array

    @property
    def involved(self) -> Array:
        """The columns whose coefficients the data alone do not determine."""
        return np.concatenate([self.basis[self.tied], self.dependent])

    @property
    def is_lopsided(self) -> bool:
        """Whether a small column stands in for far larger ones, so that sharing would cancel."""
        return bool(len(self.tied) and self.share.any() and np.abs(self.T).max() > LOPSIDED)

    def null_space(self) -> Array:
        """Columns v with Xv = 0."""
        null = np.zeros((len(self.basis) + len(self.dependent), len(self.dependent)))
        null[self.basis] = -self.T
        null[self.dependent, np.arange(len(self.dependent))] = 1.0
        return null

    def lift(self, u: Array) -> Array:
        """The shortest w with Xw = X[:, basis] u, for each row u."""
        if not len(self.dependent):
            return u.take(self.basis.argsort(), axis=1)
        w = np.zeros((len(u), len(self.basis) + len(self.dependent)))
        w[:, self.basis] = u
        if len(self.tied):
            w[:, self.dependent] = taken = u[:, self.tied] @ self.share.T
            w[:, self.basis] -= taken @ self.T.T
        return w

    def pull(self, rows: Array) -> Array:
        """The transpose of `lift`: for each row x, the v with v·u = x·lift(u)."""
        out = rows.take(self.basis, axis=1)
        if len(self.tied):
            out[:, self.tied] += (rows[:, self.dependent] - out @ self.T) @ self.share
        return out

    def reduce(self, w: Array) -> Array:
        """The u with X[:, basis] u = Xw, for each row w."""
        return w[:, self.basis] + w[:, self.dependent] @ self.T.T


def _share(T: Array, row_scale: Array) -> Array:
    """The last rows of the pseudoinverse of [I, T].

    Columns differ in size without limit. Householder QR errs in proportion to each one's own size
    if it takes them largest first, and pivots.
    """
    M = np.hstack([np.eye(len(T)), T]) * row_scale[:, None]
    order = np.argsort(-np.abs(M).max(axis=0), kind="stable")
    Q, R, pivots = interruptible(
        lambda: linalg.qr(M[:, order].T, mode="economic", pivoting=True), 8 * M.size * len(M)
    )
    inverse = np.empty(M.T.shape)
    inverse[np.ix_(order, pivots)] = linalg.solve_triangular(R, Q.T).T
    return inverse[len(T) :] * row_scale


def make_ties(basis: Array, dependent: Array, T: Array, scale: Array) -> Ties:
    """Ties from a T that relates the columns after each is divided by its `scale`."""
    if not len(dependent):
        return Ties(basis, dependent, T, dependent, np.empty((0, 0)))
    T = T * scale[dependent] / scale[basis, None]
    tied = np.flatnonzero(T.any(axis=1))
    share = np.zeros((len(dependent), len(tied)))
    if len(tied):
        # Unrelated groups are solved apart, lest the rounding of large columns swamp small ones.
        links = (T[tied] != 0).astype(np.float32)
        joined = links @ links.T > 0
        row_group = np.zeros(len(tied)) if joined.all() else connected_components(joined)[1]
        column_group = np.where(links.any(axis=0), row_group[links.argmax(axis=0)], -1)
        for label in np.unique(row_group):
            rows, columns = tied[row_group == label], column_group == label
            block = _share(T[np.ix_(rows, columns)], scale[basis[rows]])
            share[np.ix_(columns, row_group == label)] = block
    return Ties(basis, dependent, T, tied, share)
