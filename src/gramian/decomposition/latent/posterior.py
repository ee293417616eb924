"""What the observed cells of a row say about its factors z, where x = mean + Wᵀz + noise.

In units of the noise, z has precision M = I + Σ wⱼwⱼᵀ over the observed columns j. For a tile of
rows those sums are one matrix product with the mask, and the Ms are inverted side by side in the
lanes of a vector. Symmetric matrices are packed: their lower triangles, row by row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.blocks import for_rows
from gramian.core.jit import kernel
from gramian.core.simd import fma, load, maximum, splat, store, where_less

WIDTH = 8  # rows that are solved at once
PIVOT_ROUNDING = 1e-15
TILE_CELLS = 2**17  # with smaller tiles, threads mostly wait for the interpreter lock
LOG_2PI = float(np.log(2 * np.pi))


@kernel()
def _split(X: Array, mean: Array, scale: Array, Y: Array, mask: Array) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            y = (X[i, j] - mean[j]) * scale[j]
            Y[i, j] = where_less(-np.inf, y, y, 0.0)  # no branch: holes fall at random
            mask[i, j] = where_less(-np.inf, y, 1.0, 0.0)


@kernel()
def _square_residuals(fitted: Array, Y: Array, mask: Array) -> None:
    for at in range(len(Y)):
        fitted[at] = mask[at] * (Y[at] - fitted[at]) ** 2


@kernel()
def _sweep(packed: Array, pivots: Array, A: Array, column: Array) -> None:
    """Turn each column of `packed`, [[M − I, b], [bᵀ, ·]], into E[(z, 1)(z, 1)ᵀ]."""
    k, n = pivots.shape
    last = k * (k + 1) // 2
    for first in range(0, n, WIDTH):
        for at in range(last + k):
            store(A, at * WIDTH, load(packed, at * n + first, WIDTH))
        for p in range(k):  # Gauss–Jordan, which leaves −M⁻¹ and z = M⁻¹b
            diagonal = p * (p + 3) // 2
            rounding = load(packed, diagonal * n + first, WIDTH) * PIVOT_ROUNDING
            pivot = maximum(load(A, diagonal * WIDTH, WIDTH), rounding) + 1.0
            store(pivots, p * n + first, pivot)
            inverse = 1.0 / pivot
            for a in range(k + 1):
                at = max(a, p) * (max(a, p) + 1) // 2 + min(a, p)
                store(column, a * WIDTH, load(A, at * WIDTH, WIDTH))
            for a in range(k + 1):
                factor, row = load(column, a * WIDTH, WIDTH) * inverse, a * (a + 1) // 2
                negative = factor * -1.0
                for b in range(min(a + 1, k)):
                    entry = load(A, (row + b) * WIDTH, WIDTH)
                    store(
                        A, (row + b) * WIDTH, fma(negative, load(column, b * WIDTH, WIDTH), entry)
                    )
                if a > p:
                    store(A, (row + p) * WIDTH, factor)
            for b in range(p):
                store(A, (diagonal - p + b) * WIDTH, load(column, b * WIDTH, WIDTH) * inverse)
            store(A, diagonal * WIDTH, inverse * -1.0)
        for a in range(k):
            z, row = load(A, (last + a) * WIDTH, WIDTH), a * (a + 1) // 2
            store(packed, (last + a) * n + first, z)
            for b in range(a + 1):
                product = z * load(A, (last + b) * WIDTH, WIDTH)
                store(packed, (row + b) * n + first, product - load(A, (row + b) * WIDTH, WIDTH))
        store(packed, (last + k) * n + first, splat(1.0, WIDTH))


def observed_tiles(
    X: Array, rows: slice, mean: Array, scale: Array | None = None, room: int = 0
) -> Iterator[tuple[slice, Array, Array]]:
    """Successive rows, with (X − mean)·scale and the mask, both 0 in the missing cells."""
    d = X.shape[1]
    height = max(128, TILE_CELLS // max(d, room)) // WIDTH * WIDTH
    mean, scale = frozen(mean), frozen(np.ones(d) if scale is None else scale)
    Y, mask = np.empty((2, min(height, rows.stop - rows.start), d))
    for start in range(rows.start, rows.stop, height):
        n = min(height, rows.stop - start)
        _split(frozen(X[start : start + n]), mean, scale, Y, mask)
        yield slice(start, start + n), Y[:n], mask[:n]


class Tile(NamedTuple):
    """Some rows in units of the noise, with 0 for missing cells. A row is a column of `moments`."""

    rows: slice
    Y: Array
    mask: Array
    moments: Array  # E[(z, 1)(z, 1)ᵀ], packed
    z: Array
    pivots: Array

    @property
    def log_det(self) -> Array:
        """Of each M. A product of few pivots cannot overflow, and saves logarithms."""
        if len(self.pivots) <= 8:
            return np.log(self.pivots.prod(axis=0))
        return np.log(self.pivots).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Latent:
    """The Gaussian with covariance WᵀW + diag(noise). The noise is positive."""

    mean: Array
    W: Array
    noise: Array

    @cached_property
    def whitened(self) -> Array:
        return self.W / np.sqrt(self.noise)

    @cached_property
    def _products(self) -> Array:
        a, b = np.tril_indices(len(self.W))
        return self.whitened[a] * self.whitened[b]

    @property
    def nanoseconds_per_row(self) -> float:
        k, d = self.W.shape
        return 10 + d * (2 + 0.05 * k * k) + 0.1 * k**3

    def tiles(self, X: Array, rows: slice) -> Iterator[Tile]:
        k, last = len(self.W), len(self._products)
        room = np.empty((last + k + 1) * WIDTH), np.empty((k + 1) * WIDTH)
        for part, Y, mask in observed_tiles(X, rows, self.mean, self.noise**-0.5, last):
            n = len(Y)
            packed, pivots = (np.empty((size, n + -n % WIDTH)) for size in (last + k + 1, k))
            packed[:, n:] = 0
            np.matmul(self._products, mask.T, out=packed[:last, :n])
            np.matmul(self.whitened, Y.T, out=packed[last:-1, :n])
            _sweep(packed, pivots, *room)
            yield Tile(part, Y, mask, packed[:, :n], packed[last:-1, :n], pivots[:, :n])

    def misfit(self, tile: Tile) -> Array:
        """Each cell's squared residual, in units of the noise."""
        squares = tile.z.T @ self.whitened
        _square_residuals(squares.ravel(), tile.Y.ravel(), tile.mask.ravel())
        return squares

    def impute(self, X: Array) -> Array:
        """A float64 copy of X with the expected value of each missing cell."""
        filled = np.array(X, dtype=np.float64)

        def work(rows: slice) -> None:
            for tile in self.tiles(X, rows):
                np.copyto(filled[tile.rows], tile.z.T @ self.W + self.mean, where=tile.mask == 0)

        for_rows(work, len(X), self.nanoseconds_per_row)
        return filled

    def log_density(self, X: Array) -> Array:
        """The log-density of each row's observed cells."""
        twice, constants = np.empty(len(X)), np.log(self.noise) + LOG_2PI

        def work(rows: slice) -> None:
            for tile in self.tiles(X, rows):
                factors = (tile.z**2).sum(axis=0) + tile.log_det
                twice[tile.rows] = self.misfit(tile).sum(axis=1) + factors + tile.mask @ constants

        for_rows(work, len(X), self.nanoseconds_per_row)
        return -twice / 2
