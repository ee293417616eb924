"""The centred, weighted columns A = √weights·(X − mean), read from X as they are needed."""

from typing import Any

import numpy as np
from scipy import sparse

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.errors import require_finite
from gramian.core.jit import REORDER, kernel
from gramian.core.moments import FAR_SHIFT
from gramian.core.products import back_project, column_means, project, typical_row
from gramian.core.sparse import shift_filled
from gramian.core.tiles import Strided, strided
from gramian.regression.lasso.problem import Evidence, Penalty, weigh


def require_in_range(X: Any, squares: Array) -> None:
    if not np.isfinite(squares).all():
        require_finite(X)
        raise ValueError("X or y has values so large that their squares overflow. Rescale them.")


def centred(y: Array, weights: Array | None, centre: bool) -> tuple[float, Array]:
    """The mean of y, and y less its mean, with no trace of the mean's rounding."""
    if not centre:
        return 0.0, y.astype(np.float64)
    shift = typical_row(y[:, None], weights)[0]
    spread = np.subtract(y, shift, dtype=np.float64)
    offset = spread.mean() if weights is None else spread @ weights / weights.sum()
    spread -= offset
    return float(shift + offset), spread


def live_norms(squares: Array, mean: Array) -> Array:
    """The columns' norms, with 0 for any that varies only by the rounding of its mean."""
    norms = np.sqrt(np.maximum(squares, 0))
    return np.where(norms > EPS * np.abs(mean), norms, 0.0)


@kernel(REORDER)
def _add_sums(
    X: Strided, shift: Array, share: Array, y: Array, start: int, stop: int, out: Array
) -> None:
    """With a = x − shift, add Σ share·a, Σ share·a² and Σ y·a to the rows of `out`."""
    if X.column_step == 1:
        sums, squares, cross = out[0], out[1], out[2]
        for i in range(start, stop):
            row, weight, target = X.values[i * X.row_step :], share[i], y[i]
            for j in range(X.n_columns):
                a = row[j] - shift[j]
                sums[j] += weight * a
                squares[j] += weight * a * a
                cross[j] += target * a
        return
    for j in range(X.n_columns):
        total = square = product = 0.0
        for i in range(np.uintp(start), np.uintp(stop)):
            a = X.values[np.uintp(j * X.column_step) + i * np.uintp(X.row_step)] - shift[j]
            total += share[i] * a
            square += share[i] * a * a
            product += y[i] * a
        out[0, j], out[1, j], out[2, j] = total, square, product


class Design:
    """A and y, with the norms of A's columns and their pull `cross` at w = 0."""

    def __init__(self, X: Any, y: Array, weights: Array | None, centre: bool) -> None:
        n = len(y)
        share = np.full(n, 1 / n) if weights is None else weights / weights.sum()
        self.X, self.centre, self.root = X, centre, np.sqrt(share)
        self.y_mean, self.y = centred(y, weights, centre)
        self.y *= self.root
        with np.errstate(invalid="ignore", over="ignore"):
            self.y_norm = float(np.linalg.norm(self.y))
            read = self._read_sparse if sparse.issparse(X) else self._read_dense
            squares, self.cross = read(share, weights)
        require_in_range(X, np.append(squares, self.y_norm))
        self.norms = live_norms(squares, self.mean)

    def level(self, rows: Array) -> Array:
        """Take out, in place, what an intercept can fit."""
        if self.centre:
            rows -= np.multiply.outer(rows @ self.root, self.root)
        return rows

    def _read_dense(self, share: Array, weights: Array | None) -> tuple[Array, Array]:
        (n, d), X = self.X.shape, strided(self.X)
        share, y = frozen(share), frozen(self.root * self.y)
        self.mean = np.zeros(d)

        def work(rows: slice) -> Array:
            out = np.zeros((3, d))
            _add_sums(X, self.mean, share, y, rows.start, rows.stop, out)
            return out

        offset, squares, cross = summarise_rows(work, n, 0.1 * d)
        self.far = self.centre and bool(np.any(offset**2 > (1 - FAR_SHIFT**-4) * squares))
        if self.far:
            self.mean = typical_row(self.X, weights)
            offset, squares, cross = summarise_rows(work, n, 0.1 * d)
        self.mean = self.mean + self.centre * offset
        return squares - self.centre * offset**2, cross

    def _read_sparse(self, share: Array, weights: Array | None) -> tuple[Array, Array]:
        def read(X: Any) -> Array:
            self.S = S = sparse.csr_array(X.T, dtype=np.float64)
            parts = S.indices, S.indptr
            S.data = S.data * (self.root[0] if weights is None else self.root[S.indices])
            self.rest = self.centre * (S @ self.root)
            return sparse.csr_array((S.data**2, *parts), S.shape) @ np.ones(len(share))

        squares = read(self.X) - self.rest**2
        self.mean = self.rest
        if np.any(self.rest**2 > FAR_SHIFT**2 * squares):
            self.mean = column_means(self.X, weights)
            squares = read(shift_filled(self.X, self.mean, weights)[0]) - self.rest**2
        return squares, self.S @ self.y

    def columns(self, which: Array) -> tuple[Any, Array]:
        """S and rest such that S − rest ⊗ √weights has those columns of A as its rows."""
        if sparse.issparse(self.X):
            return self.S[which], self.rest[which]
        S = self.X.take(which, axis=1).T if self.X.flags.c_contiguous else self.X.T[which]
        S = np.ascontiguousarray(S, dtype=np.float64)
        S -= self.mean[which, None]
        S *= self.root
        return self.level(S) if self.far else S, np.zeros(len(which))

    def residuals(self, S: Any, values: Array) -> Array:
        """y − Aw for each row w of `values`, which are coefficients of the rows of S."""
        return self.level(self.y - values @ S)

    def pulls(self, residuals: Array) -> Array:
        """Aᵀr for each row r of `residuals`."""
        if sparse.issparse(self.X):
            return (self.S @ residuals.T).T
        R = (residuals * self.root).T
        R = R[:, 0] if len(residuals) == 1 else R
        if self.far or self.X.shape[0] > self.X.shape[1]:
            return np.atleast_2d(back_project(self.X, self.mean if self.far else None, R).T)
        return np.atleast_2d(project(self.X.T, None, R).T)

    def examine(
        self, S: Any, columns: Array, values: Array, alphas: Array, penalty: Penalty
    ) -> tuple[Array, Evidence]:
        """The pulls and the evidence for each row of `values`, the coefficients of `columns`."""
        residuals = self.residuals(S, values)
        pulls = np.ascontiguousarray(self.pulls(residuals))
        coefs, errors = np.zeros(pulls.shape), np.einsum("ai,ai->a", residuals, residuals)
        coefs[:, columns] = values
        return pulls, weigh(pulls, coefs, errors, alphas, penalty, self.norms, self.y_norm)
