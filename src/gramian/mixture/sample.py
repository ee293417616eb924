"""The weighted rows that a model is fitted to, wherever they are held."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import HANDOVER_NANOSECONDS, row_blocks
from gramian.core.jit import kernel
from gramian.core.parts import Merge, Part, Parts, Stream, changed
from gramian.core.simd import PANEL, fma, lane_sum, load, maximum, minimum, splat, store, where_less
from gramian.core.threads import fold
from gramian.mixture.attributes import refuse_infinity
from gramian.mixture.tiles import pad_line, tiles

Summary = TypeVar("Summary")

SMALL = 2**22  # cells of a table that is converted to float64 once, and not for each pass
HEAD_START = 1.6 * HANDOVER_NANOSECONDS  # that the calling thread has on the others
SEEN, MEAN, SCATTER, LOW, HIGH, GAPS = range(6)  # the lines of a survey of the columns
_ONES = frozen(np.ones(2**15))


def weights_of(part: Part, rows: slice) -> Array:
    if part.weights is not None:
        return frozen(part.weights[rows])
    n = rows.stop - rows.start
    return _ONES[:n] if n <= len(_ONES) else frozen(np.ones(n))


def live_rows(part: Part, rows: slice, blanks: bool = False) -> tuple[Any, Array]:
    """A block in float64 and its weights, less rows of no weight and, if asked, all-NaN rows."""
    X, weights = part.X, weights_of(part, rows)
    X = X[rows] if len(weights) < X.shape[0] else X
    if blanks or (part.weights is not None and not weights.all()):
        live = (weights > 0) & ~np.isnan(X).all(axis=1) if blanks else weights > 0
        X, weights = X[live], frozen(weights[live])
    return X.astype(np.float64, copy=False) if issparse(X) else frozen(X), weights


def _summarise_part(
    work: Callable[[Any, Array], Summary],
    row_cost: float,
    merge: Merge[Summary],
    blanks: bool,
    part: Part,
) -> Summary:
    """The calling thread starts first and is slow to wake, so its first block is longer."""
    n = part.X.shape[0]
    blocks = row_blocks(n, row_cost)
    if (count := len(blocks)) > 1:
        lead = int(HEAD_START / row_cost / count)
        edges = [0, *(min(blocks[i].start + lead * (count - i), n) for i in range(1, count)), n]
        blocks = list(map(slice, edges, edges[1:]))
    return fold(lambda rows: work(*live_rows(part, rows, blanks)), blocks, merge)


def check_each(parts: Parts, check: Callable[[Any], None]) -> None:
    """Let `check` raise an error for the first X that deserves one."""
    parts.summarise(lambda part: check(part.X), lambda first, second: None)


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> Any:
    return tuple(map(operator.add, first, second))


@kernel()
def _survey_tile(tile: Array, n: int, weights: Array, out: Array) -> None:
    width, lanes = tile.shape[1], np.empty(2 * PANEL)
    for j in range(len(tile)):
        seen = total = gaps = scatter = splat(0.0, PANEL)
        low, high = splat(np.inf, PANEL), splat(-np.inf, PANEL)
        for t in range(0, n, PANEL):
            x, weight = load(tile, j * width + t, PANEL), load(weights, t, PANEL)
            low, high = minimum(low, x), maximum(high, x)
            seen += where_less(x, np.inf, weight, 0.0)
            gaps += where_less(x, np.inf, 0.0, weight)
            total = fma(where_less(x, np.inf, x, 0.0), weight, total)
        store(lanes, 0, low)
        store(lanes, PANEL, high)
        least, most = np.inf, -np.inf
        for t in range(PANEL):
            least, most = min(least, lanes[t]), max(most, lanes[PANEL + t])
        mass = lane_sum(seen)
        mean = min(max(lane_sum(total) / mass, least), most) if mass > 0 else 0.0
        for t in range(0, n, PANEL):
            x = load(tile, j * width + t, PANEL)
            x = where_less(x, np.inf, x - mean, 0.0)
            scatter = fma(x * load(weights, t, PANEL), x, scatter)
        out[SEEN, j], out[MEAN, j], out[SCATTER, j] = mass, mean, lane_sum(scatter)
        out[LOW, j], out[HIGH, j], out[GAPS, j] = least, most, lane_sum(gaps)


def _pooled(surveys: Array) -> Array:
    """One survey of the columns from several."""
    if len(surveys) == 1:
        return surveys[0]
    out, seen = surveys.sum(axis=0), surveys[:, SEEN]
    out[LOW] = surveys[:, LOW].min(axis=0, initial=np.inf)
    out[HIGH] = surveys[:, HIGH].max(axis=0, initial=-np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = (seen * surveys[:, MEAN]).sum(axis=0) / out[SEEN]
        out[MEAN] = np.where(out[SEEN] > 0, np.clip(mean, out[LOW], out[HIGH]), 0)
        out[SCATTER] += (seen * (surveys[:, MEAN] - out[MEAN]) ** 2).sum(axis=0)
    return out


def _survey(X: Any, weights: Array) -> tuple[Array, Array]:
    """A block's survey of the columns; and its rows, their weight, and the rows that are blank."""
    (n, d), found = X.shape, []
    if issparse(X):  # only the size of its cells is of use, so each column gets the range of all
        low, high, mass = float(X.data.min(initial=0)), float(X.data.max(initial=0)), weights.sum()
        column = np.array([mass, 0, float(mass) * (high - low) * (high - low), low, high, 0])
        return column[:, None].repeat(d, axis=1), np.array([n, mass, 0])
    for piece, tile, spare in tiles(X, slice(0, n), 1) if n else ():
        count = piece.stop - piece.start
        found.append(np.empty((6, d)))
        _survey_tile(tile, count, pad_line(spare[0], weights[piece], count), found[-1])
    columns, n_blank = _pooled(np.array(found).reshape(-1, 6, d)), 0
    if columns[GAPS].all():
        blank = np.isnan(X).all(axis=1)
        weights, n_blank = weights[~blank], blank.sum()
    return columns, np.array([len(weights), weights.sum(), n_blank])


def _merge_surveys(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return _pooled(np.array([first[0], second[0]])), first[1] + second[1]


class Sample:
    """Rows in parts, and what one pass shows of their columns.

    A row of zero weight, or with every cell missing, is left out of everything.
    """

    def __init__(self, parts: Parts) -> None:
        self.is_sparse = isinstance(parts, Part) and issparse(parts.X)
        if isinstance(parts, Part) and not self.is_sparse and parts.X.size <= SMALL:
            parts = Part(frozen(parts.X), parts.y, parts.weights)
        self.parts, self.n_columns, self.has_blanks = parts, parts.n_columns, False
        self._block: tuple[Any, Array] | None = None  # all rows, if they are few
        cost = 0.0 if self.is_sparse else 1 + 0.7 * self.n_columns
        columns, counts = self.summarise(_survey, cost, _merge_surveys)
        self.n_rows, self.total, self.has_blanks = int(counts[0]), float(counts[1]), counts[2] > 0
        self.n_given = parts.X.shape[0] if isinstance(parts, Part) else self.n_rows
        self.seen, self.means, self._scatter, self.low, self.high, gaps = columns
        self.has_gaps = bool(gaps.any())
        if self.low.min() == -np.inf or self.high.max() == np.inf:
            check_each(parts, refuse_infinity)
        if not self.total:
            raise ValueError("X has no row with both a value and a weight above zero.")
        if isinstance(parts, Part) and self.n_given * self.n_columns <= SMALL // 64:
            self._block = live_rows(parts, slice(0, self.n_given), self.has_blanks)

    def summarise(
        self,
        work: Callable[[Any, Array], Summary],
        row_cost: float,
        merge: Merge[Summary] = add_each,  # type: ignore[assignment]
    ) -> Summary:
        """The merge of `work(X, weights)` over all blocks, some of which may have no rows."""
        if self._block and self.n_rows * row_cost < HANDOVER_NANOSECONDS:
            return work(*self._block)
        summarise = partial(_summarise_part, work, row_cost, merge, self.has_blanks)
        return self.parts.summarise(summarise, merge)

    def require_rows(self, name: str, wanted: int) -> None:
        if self.n_given < wanted:
            raise ValueError(
                f"Too few rows: n_samples={self.n_given} should be >= {name}={wanted}."
            )

    def require_squares(self) -> None:
        variances = self.own_variances
        if not variances.max() < 1e290:
            place = "X" if self.is_sparse else f"Column {variances.argmax()} of X"
            raise ValueError(f"{place} is too large to square: rescale it.")
        if variances.max() < 1e-290 and (self.high > self.low).any():
            raise ValueError("The differences in X are too small to square: rescale it.")

    @cached_property
    def own_variances(self) -> Array:
        """Each column's variance. A constant column's is exactly zero."""
        return self._scatter / np.where(self.seen > 0, self.seen, 1)

    @cached_property
    def variances(self) -> Array:
        """Column variances to measure by: a constant column borrows the least of the others."""
        self.require_squares()
        variances = self.own_variances
        varies = variances > 1e-290
        return np.where(varies, variances, variances[varies].min() if varies.any() else 1.0)


def with_features(parts: Parts, change: Callable[[Any], Any], n_columns: int) -> Parts:
    """The parts with `change(X)` in place of each X."""
    return changed(parts, lambda part: replace(part, X=change(part.X)), n_columns)


def in_pieces(parts: Parts, n_columns: int) -> Parts:
    """The same rows, in parts small enough to be turned into so many float64 columns."""
    height = SMALL // n_columns
    if not isinstance(parts, Part) or (n := parts.X.shape[0]) <= height:
        return parts
    X, pieces = parts.X, [slice(start, min(start + height, n)) for start in range(0, n, height)]
    return Stream(lambda: (Part(X[r], None, weights_of(parts, r)) for r in pieces), X.shape[1])
