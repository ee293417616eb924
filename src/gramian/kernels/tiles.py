"""The compiled loop behind every kernel: a panel of points against a tile of centres at a time.

Points lie in the vector lanes. A tile of inner products or squared distances is summed in
registers, turned into kernel values in the first-level cache, and used at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import LANES, PANEL, exp, fma, lane_sum, load, minimum, splat, store
from gramian.core.sparse import Compressed
from gramian.kernels import sparse
from gramian.kernels.lanes import lanes_like, padded, panel_width, square_root

SQUARE, GAUSSIAN, MATERN, POWER, TANH = range(-1, 4)  # those before POWER are of a distance
TILE = 48  # centres, a multiple of the six that are summed together
FEW = 4  # for up to this many points, a panel would be mostly padding
WORTH_THINNING = 512  # points and centres, for a search for zeros in dense input
LIFT_REACH = 32  # the largest gamma·‖c − o‖², and so the roundings lost, in an expanded distance


class Formula(NamedTuple):
    """With z = scale·s + offset: exp(z) of s = ‖x − c‖², or z^degree or tanh(z) of s = ⟨x, c⟩.

    MATERN is the Matérn function of order degree / 2, for degree 1, 3 or 5, at √(−scale·‖x − c‖²).
    SQUARE is ‖x − c‖² itself.
    """

    shape: int
    scale: float
    offset: float = 0.0
    degree: int = 1


@kernel()
def _compare_panel(distance: bool, panel: Array, centres: Array, tile: Array) -> None:
    """tile[j] = s between each point of the panel and centre j."""
    width = lanes_like(tile, PANEL)
    last, d = len(centres) - 1, centres.shape[1]
    for j in range(0, last + 1, 6):
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        j4, j5 = min(j + 4, last), min(j + 5, last)
        s0 = s1 = s2 = s3 = s4 = s5 = splat(tile.dtype.type(0), width)
        if distance:
            # Differences, unlike ‖x‖² − 2⟨x, c⟩ + ‖c‖², lose nothing far from the origin.
            for k in range(d):
                x = load(panel, k * width, width)
                e0, e1, e2 = x - centres[j, k], x - centres[j1, k], x - centres[j2, k]
                s0, s1, s2 = fma(e0, e0, s0), fma(e1, e1, s1), fma(e2, e2, s2)
                e3, e4, e5 = x - centres[j3, k], x - centres[j4, k], x - centres[j5, k]
                s3, s4, s5 = fma(e3, e3, s3), fma(e4, e4, s4), fma(e5, e5, s5)
        else:
            for k in range(d):
                x = load(panel, k * width, width)
                s0, s1 = fma(x, centres[j, k], s0), fma(x, centres[j1, k], s1)
                s2, s3 = fma(x, centres[j2, k], s2), fma(x, centres[j3, k], s3)
                s4, s5 = fma(x, centres[j4, k], s4), fma(x, centres[j5, k], s5)
        store(tile, j * width, s0)
        store(tile, (j + 1) * width, s1)
        store(tile, (j + 2) * width, s2)
        store(tile, (j + 3) * width, s3)
        store(tile, (j + 4) * width, s4)
        store(tile, (j + 5) * width, s5)


@kernel()
def _compare_few(distance: bool, X: Array, rows: Array, centres: Array, tile: Array) -> None:
    """tile[j, p] = s between X[rows[p]] and centre j, with the columns in the lanes."""
    width, lanes, d = lanes_like(tile, PANEL), lanes_like(tile, LANES), X.shape[1]
    for j in range(len(centres)):
        store(tile, j * width, splat(tile.dtype.type(0), width))
        for p in range(len(rows)):
            s = splat(tile.dtype.type(0), lanes)
            for k in range(0, d - lanes + 1, lanes):
                x, c = load(X, rows[p] * d + k, lanes), load(centres, j * d + k, lanes)
                s = fma(x - c, x - c, s) if distance else fma(x, c, s)
            total = lane_sum(s)
            for k in range(d - d % lanes, d):
                u, v = X[rows[p], k], centres[j, k]
                total += (u - v) * (u - v) if distance else u * v
            tile[j, p] = total


@kernel()
def transform(formula: Formula, values: Array, stop: int, step: int) -> None:
    """Turn s into kernel values, in the vector at every `step` elements before `stop`."""
    lanes, (shape, scale, offset, degree) = lanes_like(values, LANES), formula
    if shape == GAUSSIAN:
        for t in range(0, stop, step):
            store(values, t, exp(load(values, t, lanes) * scale))
    elif shape == MATERN:
        linear, quadratic = 1.0 if degree > 1 else 0.0, 1 / 3 if degree > 3 else 0.0
        for t in range(0, stop, step):
            z = minimum(square_root(load(values, t, lanes) * -scale), 1e3)
            store(values, t, fma(fma(z, quadratic, linear), z, 1.0) * exp(0.0 - z))
    elif shape == TANH:
        for t in range(0, stop, step):
            z = minimum(fma(load(values, t, lanes), scale, offset), 40.0)
            store(values, t, 1.0 - 2.0 / (exp(z + z) + 1.0))
    elif shape == POWER:
        for t in range(0, stop, step):
            z, bits = fma(load(values, t, lanes), scale, offset), degree
            power = splat(values.dtype.type(1), lanes)
            while bits:
                power = power * z if bits & 1 else power
                z, bits = z * z, bits >> 1
            store(values, t, power)


@kernel(inline="always")
def _spend(
    tile: Array, lane: int, centres: tuple[int, int, int], weights: Array, out: Array, column: int
) -> None:
    """Write a panel of the tile to `out`, or add its weighted sums to those of its group."""
    width, n_weights, stride = lanes_like(out, PANEL), len(weights), out.shape[1]
    (group, first, size), span = centres, tile.shape[1]
    for j in range(0 if n_weights else size):
        store(out, (first + j) * stride + column, load(tile, j * span + lane, width))
    for r in range(n_weights):
        place = (group * n_weights + r) * stride + column
        total = splat(out.dtype.type(0), width)
        for j in range(size):
            total = fma(load(tile, j * span + lane, width), weights[r, first + j], total)
        store(out, place, load(out, place, width) + total)


@kernel()
def _sweep(
    formula: Formula,
    X: Array,
    rows: Array,
    origin: Array,
    centres: Array,
    groups: Array,
    weights: Array,
    out: Array,
    first: int,
    scratch: Array,
) -> None:
    """Fill the columns of `out` from `first` on, one for each of X[rows]; see `evaluate`."""
    width, lanes = lanes_like(out, PANEL), lanes_like(out, LANES)
    d, n_weights, stride = X.shape[1], len(weights), out.shape[1]
    distance = formula.shape < POWER and not len(origin)
    tile, panel = scratch[:TILE], scratch[TILE:]
    for start in range(0, len(rows), width):
        count = min(width, len(rows) - start)
        packed = count > FEW or len(origin) > 0
        for p in range(width if packed else 0):
            row = rows[start + min(p, count - 1)]
            for k in range(d):
                panel[k, p] = X[row, k]
        if len(origin):  # lift x to (x − o, 1, ‖x − o‖²), to meet the centres of `_lift`
            square = splat(out.dtype.type(0), width)
            for k in range(d):
                shifted = load(panel, k * width, width) - origin[k]
                store(panel, k * width, shifted)
                square = fma(shifted, shifted, square)
            store(panel, d * width, splat(out.dtype.type(1), width))
            store(panel, (d + 1) * width, square)
        for r in range((len(groups) - 1) * n_weights):
            store(out, r * stride + first + start, splat(out.dtype.type(0), width))
        for group in range(len(groups) - 1):
            for begin in range(groups[group], groups[group + 1], TILE):
                size = min(TILE, groups[group + 1] - begin)
                if packed:
                    _compare_panel(distance, panel, centres[begin : begin + size], tile)
                else:
                    _compare_few(distance, X, rows[start:], centres[begin : begin + size], tile)
                step = lanes if count > lanes else width  # skips lanes that hold no point
                transform(formula, tile[0], size * width, step)
                _spend(tile, 0, (group, begin, size), weights, out, first + start)


@kernel()
def _sweep_sparse(
    formula: Formula,
    X: Compressed,
    rows: Array,
    centres: Compressed,
    centre_squares: Array,
    groups: Array,
    weights: Array,
    out: Array,
    first: int,
    scratch: Array,
    place: Array,
) -> None:
    """As `_sweep`. `place` has a zero for each column."""
    width, lanes = lanes_like(out, PANEL), lanes_like(out, LANES)
    squares, panel = scratch[TILE], scratch[TILE + 1 :]
    harmless = LIFT_REACH / -formula.scale if formula.shape == GAUSSIAN else -1.0
    for start in range(0, len(rows), len(squares)):
        points, column = rows[start : start + len(squares)], first + start
        sparse.scatter(X, points, place, panel, squares)
        for r in range((len(groups) - 1) * len(weights)):
            for lane in range(0, len(points), width):
                store(out, r * out.shape[1] + column + lane, splat(out.dtype.type(0), width))
        for group in range(len(groups) - 1):
            for begin in range(groups[group], groups[group + 1], TILE):
                tile = scratch[: min(TILE, groups[group + 1] - begin)]
                sparse.inner_products(place, panel, centres, begin, tile)
                if formula.shape < POWER:
                    sparse.to_distances(
                        X, points, squares, centres, begin, centre_squares, harmless, tile
                    )
                transform(
                    formula, tile[0], tile.size, lanes if len(points) > lanes else len(squares)
                )
                for lane in range(0, len(points), width):
                    _spend(tile, lane, (group, begin, len(tile)), weights, out, column + lane)
        for row in points:
            for q in range(X.starts[row], X.starts[row + 1]):
                place[X.indices[q]] = 0


def _lift(formula: Formula, centres: Array, n_points: int) -> tuple[Array, Array]:
    """An origin o, and each centre as (−2(c − o), ‖c − o‖², 1): distances become inner products.

    That saves a third of the time, but rounds in proportion to ‖c − o‖². Where the gain is small
    or the loss is not, the origin is empty and the centres stay as they are.
    """
    n_centres, d = centres.shape
    if (
        formula.shape == GAUSSIAN
        and d >= 16
        and n_points >= 256
        and n_points * d >= 2**15
        and n_centres
    ):
        lifted = np.empty((n_centres, d + 2), centres.dtype)
        with np.errstate(all="ignore"):
            origin = centres[:: 1 + n_centres // 32].mean(0)
            shifted = np.subtract(centres, origin, out=lifted[:, :d])
            lifted[:, d], lifted[:, d + 1] = np.einsum("ij,ij->i", shifted, shifted), 1
            if -formula.scale * lifted[:, d].max() <= LIFT_REACH:
                shifted *= -2
                return origin, frozen(lifted, lifted.dtype)
    return np.empty(0, centres.dtype), centres


def _dense_sweeper(
    formula: Formula,
    X: Any,
    n_points: int,
    centres: Array,
    groups: Array,
    weights: Array,
    out: Array,
) -> Callable[[Array, int], None]:
    dtype = out.dtype.type
    origin, centres = _lift(formula, frozen(centres, dtype), n_points)
    in_place = isinstance(X, np.ndarray) and X.dtype == dtype and X.flags.c_contiguous
    X = X if isinstance(X, np.ndarray) else X.tocsr()

    def sweep(rows: Array, first: int) -> None:
        points, rows = (X, rows) if in_place else (sparse.as_dense(X[rows]), np.arange(len(rows)))
        points, rows = frozen(points, dtype), frozen(rows, np.intp)
        scratch = padded(TILE + X.shape[1] + 2, panel_width(dtype), dtype)
        _sweep(formula, points, rows, origin, centres, groups, weights, out, first, scratch)

    return sweep


def _sparse_sweeper(
    formula: Formula, X: Any, centres: Any, groups: Array, weights: Array, out: Array
) -> Callable[[Array, int], None]:
    dtype, d, width = out.dtype.type, X.shape[1], sparse.SPAN * 8 // out.itemsize
    points, others = sparse.as_compressed(X, dtype), sparse.as_compressed(centres, dtype)
    squares = np.empty(centres.shape[0], dtype)
    sparse.row_squares(others, squares)

    def sweep(rows: Array, first: int) -> None:
        counts = points.starts[rows + 1] - points.starts[rows]
        used = min(d, width * counts.max(initial=0), counts.sum())
        scratch, place = (
            padded(TILE + 2 + used, width, dtype),
            np.zeros(d, np.uint32),
        )
        rows = frozen(rows, np.intp)
        _sweep_sparse(
            formula, points, rows, others, squares, groups, weights, out, first, scratch, place
        )

    return sweep


def evaluate(
    formula: Formula,
    X: Any,
    rows: Array,
    centres: Any,
    weights: Array | None = None,
    groups: Array | None = None,
    dtype: type = np.float64,
    out: Array | None = None,
) -> Array:
    """Kernel values or their weighted sums: a `padded` matrix with a column for each of X[rows].

    Without `weights`, row j is k(cⱼ, ·). With R rows of weights, row g·R + r is the sum of
    weights[r, j]·k(cⱼ, ·) over groups[g] ≤ j < groups[g + 1]. Either matrix may be sparse.
    The caller vouches for the shapes.
    """
    n_centres = centres.shape[0]
    bounds = frozen(np.array([0, n_centres]) if groups is None else groups, np.intp)
    n_outputs = n_centres if weights is None else (len(bounds) - 1) * len(weights)
    factors = frozen(np.empty((0, 0)) if weights is None else weights, dtype)
    out, width = padded(n_outputs, len(rows), dtype) if out is None else out, panel_width(dtype)
    if min(n_centres, len(rows)) >= WORTH_THINNING and not (issparse(X) or issparse(centres)):
        origin = sparse.thin_origin(centres, may_shift=formula.shape < POWER)
        if origin is not None:
            X, rows = (X, rows) if 2 * len(rows) > len(X) else (X[rows], np.arange(len(rows)))
            X, centres = sparse.thinned(X, origin), sparse.thinned(centres, origin)
    if sparse.is_thin(centres) or (not n_centres and issparse(X)):
        sweep = _sparse_sweeper(formula, X, centres, bounds, factors, out)
    else:
        sweep = _dense_sweeper(
            formula, X, len(rows), sparse.as_dense(centres), bounds, factors, out
        )

    # A quarter of the true cost: these calls come in quick succession, so fewer blocks pay.
    nanoseconds = 0.15 * (n_centres + 32) * (sparse.breadth(centres) + 20 + len(factors))
    for_rows(
        lambda panels: sweep(
            rows[panels.start * width : panels.stop * width], panels.start * width
        ),
        out.shape[1] // width,
        nanoseconds,
    )
    return out


def matrix(formula: Formula, X: Any, centres: Any) -> Array:
    """K[i, j] = k(X[i], centres[j]), as a view of a `padded` matrix."""
    m = centres.shape[0]
    return evaluate(formula, centres, np.arange(m), X)[:, :m]
