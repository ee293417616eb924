"""The first pass over the rows, which turns them into the matrix that the solvers see."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.errors import require_finite
from gramian.core.moments import moments
from gramian.core.parts import Part, Parts
from gramian.core.products import column_means
from gramian.core.summary import SMALL_QR, Summary, Tally
from gramian.decomposition.axes import passes, sparse
from gramian.decomposition.axes.centred import Centred, Summarised
from gramian.decomposition.axes.krylov import LEAST_SIZE
from gramian.decomposition.axes.products import inner_products

SAFE_SQUARES = 1e100  # sums of squares get squared again, so they must stay far from the limits


class MissingCellsError(ValueError):
    """A table that had to be complete has NaN."""


@dataclass(frozen=True)
class Sample:
    """How many observations some weighted rows stand for.

    A row of weight w counts as w observations if w ≥ 1, and as one light observation otherwise. So
    whole weights give the variance of repeated rows, and fractions that of reliability weights.
    """

    rows: int
    size: float
    weight_unit: float = 1.0  # what the weights were divided by

    @classmethod
    def of(cls, n_rows: int, weights: Array | None) -> Self:
        if weights is None:
            return cls(n_rows, n_rows)
        share = weights / weights.max()
        size = weights.sum() * share.sum() / (share @ np.minimum(weights, 1))
        return cls(int(np.count_nonzero(weights)), float(size), float(weights.max()))

    @classmethod
    def of_tally(cls, tally: Tally) -> Self:
        if not tally.self_weight:
            raise ValueError("The weights are too small to be squared in float64: scale them up.")
        return cls(int(tally.rows), tally.weight * (tally.weight / tally.self_weight))

    def most_axes(self, n_columns: int) -> int:
        return min(n_columns, max(self.rows, round(self.size)))

    def require_spread(self) -> None:
        if self.size <= 1:
            raise ValueError("At least 2 rows are needed to find a variance, but X has 1 sample.")


def refuse_infinity(X: Any) -> None:
    if not issparse(X) and (infinite := np.isinf(X)).any():
        require_finite(np.where(infinite, X, 0))


def _require_complete(X: Any) -> None:
    try:
        require_finite(X)
    except ValueError as error:
        refuse_infinity(X)
        raise MissingCellsError(str(error)) from None


def _first_pass(X: Any, weights: Array | None, with_scatter: bool, centred: bool) -> Centred:
    scatter, resolution = None, float(np.finfo(X.dtype).eps)
    with np.errstate(invalid="ignore", over="ignore"):
        if with_scatter:
            found = moments(X, weights, centre=centred)
            mean, scatter = found.mean, found.scatter
            squares = np.maximum(scatter.diagonal(), 0)
        elif issparse(X):
            mean = column_means(X, weights) if centred else np.zeros(X.shape[1])
            squares = sparse.column_squares(X, mean, weights)
        else:
            mean, squares = passes.means_and_squares(X, weights, centred)
        total = float(squares.sum())
    kind = sparse.SparseCentred if issparse(X) else Centred
    return kind(X, weights, mean, np.sqrt(squares), total, scatter, resolution, centred)


def centre(
    X: Any, weights: Array | None, *, with_scatter: bool = False, centred: bool = True
) -> Centred:
    """Read X, refuse NaN and infinity, and change its unit if its squares would not fit."""
    if weights is not None:
        if not weights.all():
            _require_complete(X)
            X, weights = X[weights > 0], weights[weights > 0]
        weights = weights / weights.max()
    if X.shape[0] < X.shape[1] or (issparse(X) and X.shape[1] >= LEAST_SIZE):
        with_scatter = False  # it may never be needed
    data = _first_pass(X, weights, with_scatter, centred)
    if 1 / SAFE_SQUARES < data.total < SAFE_SQUARES:
        return data
    _require_complete(X)
    reach = X.max(axis=0) / 2 - X.min(axis=0) / 2 if centred else abs(X)
    exponent = math.frexp(float(reach.max()))[1]
    if abs(exponent) < 64:  # no column varies, or only in rows of next to no weight
        return data
    X = X.astype(np.float64)
    values = X.data if issparse(X) else X
    np.ldexp(values, -exponent, out=values)
    rescaled = centre(X, weights, with_scatter=with_scatter, centred=centred)
    return replace(rescaled, unit=2.0 ** (exponent - 1) * 2, resolution=data.resolution)


def summarise(parts: Parts) -> Summary:
    return parts.summarise(lambda part: Summary.of(part.X, part.weights))


def extended(summary: Summary, part: Part) -> Summary:
    """The summary with more rows. A few go into the merge as they are, which saves them a QR."""
    (n, d), X = part.X.shape, part.X
    if summary.weight and part.weights is None and not issparse(X) and n * d * d <= SMALL_QR:
        with np.errstate(invalid="ignore", over="ignore"):
            shift = X[0].astype(np.float64)
            offset = (rows := X - shift).sum(axis=0) / n
        if math.isfinite(offset.sum()):
            rounding = float(np.finfo(X.dtype).eps) / 2
            return summary + Summary(Tally.of(n, None), shift, offset, rows - offset, rounding)
    return summary + summarise(part)


def from_summary(summary: Summary) -> tuple[Centred, Sample]:
    """The summary's factor, which has the singular values and axes of the rows behind it."""
    R = summary.R if len(summary.R) else np.zeros((1, len(summary.mean)))
    if not math.isfinite(largest := np.abs(R).max()):
        raise ValueError("The spread of X is outside the range of float64. Change its units.")
    exponent, unit = math.frexp(largest)[1], 1.0
    if abs(exponent) > math.log2(SAFE_SQUARES) / 2:
        R, unit = np.ldexp(R, 1 - exponent), 2.0 ** (exponent - 1)
    scatter = inner_products(R.T) if len(R) >= R.shape[1] else None
    squares = np.vecdot(R.T, R.T) if scatter is None else scatter.diagonal()
    data = Summarised(
        R,
        None,
        np.zeros(len(squares)),
        np.sqrt(squares),
        float(squares.sum()),
        scatter,
        resolution=2 * summary.rounding + EPS * math.sqrt(summary.merges),
        centred=False,
        unit=unit,
        summary=summary,
    )
    return data, Sample.of_tally(summary.tally)


def read(parts: Parts, *, with_scatter: bool = False) -> tuple[Centred, Sample]:
    """Rows in memory stay as they are, and others are summarised in one pass."""
    if not isinstance(parts, Part):
        return from_summary(summarise(parts))
    sample = Sample.of(parts.X.shape[0], parts.weights)
    return centre(parts.X, parts.weights, with_scatter=with_scatter), sample
