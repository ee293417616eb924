"""All that least squares and PCA need of some rows, in a form that merges without losing digits."""

import operator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.errors import require_finite
from gramian.core.moments import moments, r_factor, triangular_factor
from gramian.core.products import back_project, column_means, project
from gramian.core.threads import fold

# Up to this condition number, a Cholesky factor holds every direction to about 12 digits.
TRUSTED_CONDITION = 100.0
CHUNK_ELEMENTS = 2**20
MOST_COLUMNS_AT_ONCE = 1500  # for LAPACK's merge of triangles, which cannot hear Ctrl-C
SMALL_QR = 5e5  # rows × columns², below which QR is as quick as anything


@dataclass(frozen=True)
class Tally:
    """Totals of the weights w, over the rows where w > 0."""

    rows: float
    weight: float
    fractional_rows: float = 0.0
    log_weight: float = 0.0
    self_weight: float = 0.0  # Σ w·min(w, 1), which corrects a variance for its estimated mean

    @classmethod
    def of(cls, n_rows: int, weights: Array | None) -> Self:
        if weights is None:
            return cls(n_rows, n_rows, self_weight=n_rows)

        def work(rows: slice) -> Array:
            w = weights[rows][weights[rows] > 0]
            fractional = np.count_nonzero(w != np.rint(w))
            return np.array([len(w), w.sum(), fractional, np.log(w).sum(), w @ np.minimum(w, 1)])

        return cls(*summarise_rows(work, n_rows, 10).tolist())

    @property
    def are_counts(self) -> bool:
        """Whole-number weights count repeats of a row. Any others are precisions."""
        return not self.fractional_rows

    @property
    def observations(self) -> float:
        return self.weight if self.are_counts else self.rows

    def __add__(self, other: Self) -> Self:
        return type(self)(*(total + getattr(other, name) for name, total in vars(self).items()))


def _condition(R: Array) -> float:
    """Roughly that of an upper triangular R whose columns have length 1."""
    inverse = lapack.dtrtri(R)[0]
    return float(np.einsum("ij,ij->i", inverse, inverse).max()) ** 0.5


def _is_triangular(R: Array) -> bool:
    """Whether R is square, with zeros below its diagonal."""
    return 1 < len(R) == R.shape[1] and not np.count_nonzero(lapack.dtrttp(R[1:, :-1].T)[0])


def _stacked(R: Array, row: Array, other: Array) -> Array:
    """The triangular factor of all their rows. It skips the zeros of those that are triangular."""
    d = len(row)
    if d > MOST_COLUMNS_AT_ONCE or not _is_triangular(R):
        return r_factor(np.vstack([R, other, row]))
    below, n_triangular = np.concatenate([row[None], other]), d * _is_triangular(other)
    return np.ascontiguousarray(lapack.dtpqrt(n_triangular, min(d, 16), R, below)[0])


def _by_products(Z: Any, weights: Array | None) -> tuple[Array, Array] | None:
    """The mean and R from matrix products, or None if they might lose what QR would keep."""
    found, d = moments(Z, weights), Z.shape[1]
    spread = np.sqrt(np.abs(found.scatter.diagonal()))
    live = np.flatnonzero(spread)
    if not (len(live) and spread[live].min() > 1e-140 and spread.max() < np.inf):
        return None
    scatter, scale = found.scatter, spread[live]
    if len(live) < d:
        still = Z[:, spread == 0].toarray() if sparse.issparse(Z) else Z[:, spread == 0]
        if np.any(still != found.mean[spread == 0]):
            return None  # their squares underflowed
        scatter = scatter[np.ix_(live, live)]
    correlation, factor = scatter / scale / scale[:, None], np.zeros((len(live), d))
    R, failed = lapack.dpotrf(correlation.T)
    if not failed and _condition(R) <= TRUSTED_CONDITION:
        factor[:, live if len(live) < d else slice(None)] = R * scale
        return found.mean, factor

    # Times R⁻¹ the columns are nearly orthonormal, or else are what the others leave of them.
    R, order, rank, _ = lapack.dpstrf(correlation, tol=1e-10)
    R, columns = np.triu(R), live[order - 1]
    R[rank:, rank:] = np.eye(len(R) - rank)
    change = np.zeros((d, len(R)))
    change[columns] = lapack.dtrtri(R)[0] / spread[columns, None]
    second = moments(project(Z, found.mean, change), weights).scatter
    faint = np.flatnonzero(second.diagonal() < EPS)  # so what is added is below rounding
    second[faint, faint] += EPS**2 + 4 * EPS * second[faint, faint]
    length = np.sqrt(second.diagonal())
    S, failed = lapack.dpotrf(second / length / length[:, None])
    clear = np.delete(np.arange(len(S)), faint)
    if failed or not _condition(S[np.ix_(clear, clear)]) <= TRUSTED_CONDITION:
        return None
    factor[:, columns] = S * length @ R * spread[columns]
    return found.mean, r_factor(factor)


@dataclass(frozen=True, eq=False)
class Summary:
    """For rows Z with weights w: upper triangular R with RᵀR = Σ w (z − mean)(z − mean)ᵀ.

    R has at most as many rows as columns. The mean is `shift + offset`, kept in two parts so that
    the gap between two means is exact however far they lie from the origin. `rounding` is the
    relative error with which the rows were stored, and each of the `merges` has added a little.
    """

    tally: Tally
    shift: Array
    offset: Array
    R: Array
    rounding: float
    merges: int = 0

    @classmethod
    def of(cls, X: Any, weights: Array | None = None, Y: Array | None = None) -> Self:
        """The summary of the rows of [X, Y], for a dense or CSR matrix X."""
        height = max(CHUNK_ELEMENTS // X.shape[1], 16 * X.shape[1])

        def chunk(start: int) -> Any:
            rows = slice(start, start + height)
            Z = X[rows]
            if Y is not None:
                Z = sparse.hstack([Z, Y[rows]], "csr") if sparse.issparse(X) else np.c_[Z, Y[rows]]
            return cls._of_chunk(Z, None if weights is None else weights[rows], X)

        return fold(chunk, range(0, X.shape[0], height), operator.add)

    @classmethod
    def _of_chunk(cls, Z: Any, weights: Array | None, X: Any) -> Self:
        (n, d), rounding = Z.shape, float(np.finfo(X.dtype).eps) / 2
        tally = Tally.of(n, weights)
        if not tally.rows:
            return cls(tally, np.zeros(d), np.zeros(d), np.empty((0, d)), rounding)
        if tally.rows > 2 * d and Z.size * d > SMALL_QR and (found := _by_products(Z, weights)):
            shift, R = found
        else:
            if not np.isfinite(shift := column_means(Z, weights)).all():
                require_finite(X)
            R = triangular_factor(Z, shift, weights)
        # The mean's last bit matters only beside a far smaller spread.
        if not (tally.weight**0.5 * np.abs(shift) > 100 * np.abs(R).max(0, initial=0)).any():
            return cls(tally, shift, np.zeros(d), R, rounding)
        share = np.full(n, 1 / n) if weights is None else weights / tally.weight
        return cls(tally, shift, back_project(Z, shift, share), R, rounding)

    @property
    def weight(self) -> float:
        return self.tally.weight

    @property
    def mean(self) -> Array:
        return self.shift + self.offset

    def uncentred(self) -> Array:
        """Upper triangular R with RᵀR = Σ w z zᵀ."""
        return r_factor(np.vstack([np.sqrt(self.weight) * self.mean, self.R]))

    def __add__(self, other: Self) -> Self:
        if not other.weight or not self.weight:
            return self if self.weight else other
        if other.weight > self.weight:  # the mean moves little from that of the heavier
            return other + self
        tally = self.tally + other.tally
        gap = (other.shift - self.shift) + (other.offset - self.offset)
        share = other.weight / tally.weight
        R = _stacked(self.R, (self.weight * share) ** 0.5 * gap, other.R)
        rounding, merges = max(self.rounding, other.rounding), max(self.merges, other.merges) + 1
        return type(self)(tally, self.shift, self.offset + share * gap, R, rounding, merges)
