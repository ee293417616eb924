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
from gramian.core.simd import fma, load, maximum, splat, store

WIDTH = 8  # rows that are solved at once
TILE_CELLS = 2**14
LOG_2PI = float(np.log(2 * np.pi))


@kernel()
def _split(X: Array, mean: Array, scale: Array, Y: Array, mask: Array) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            seen = not np.isnan(X[i, j])
            Y[i, j] = (X[i, j] - mean[j]) * scale[j] if seen else 0.0
            mask[i, j] = 1.0 if seen else 0.0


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
            pivot = maximum(load(A, diagonal * WIDTH, WIDTH), 0.0) + 1.0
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


class Tile(NamedTuple):
    """Some rows in units of the noise, with 0 for missing cells. A row is a column of `moments`."""

    rows: slice
    Y: Array
    mask: Array
    moments: Array  # E[(z, 1)(z, 1)ᵀ], packed
    z: Array
    pivots: Array  # their product is det M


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
        (k, d), last = self.W.shape, len(self._products)
        height = max(128, TILE_CELLS // max(d, last + 1)) // WIDTH * WIDTH
        mean, scale = frozen(self.mean), frozen(1 / np.sqrt(self.noise))
        room = np.empty((last + k + 1) * WIDTH), np.empty((k + 1) * WIDTH)
        for start in range(rows.start, rows.stop, height):
            n = min(height, rows.stop - start)
            padded = n + -n % WIDTH
            Y, mask = np.empty((2, padded, d))
            Y[n:] = mask[n:] = 0
            _split(frozen(X[start : start + n]), mean, scale, Y, mask)
            packed, pivots = np.empty((last + k + 1, padded)), np.empty((k, padded))
            np.matmul(self._products, mask.T, out=packed[:last])
            np.matmul(self.whitened, Y.T, out=packed[last:-1])
            _sweep(packed, pivots, *room)
            found = packed[:, :n], packed[last:-1, :n], pivots[:, :n]
            yield Tile(slice(start, start + n), Y[:n], mask[:n], *found)

    def misfit(self, tile: Tile) -> Array:
        """Each row's sum of squared residuals, in units of the noise."""
        residuals = tile.z.T @ self.whitened
        residuals -= tile.Y
        residuals *= tile.mask
        return np.einsum("ij,ij->i", residuals, residuals)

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
                factors = (tile.z**2 + np.log(tile.pivots)).sum(axis=0)
                twice[tile.rows] = self.misfit(tile) + factors + tile.mask @ constants

        for_rows(work, len(X), self.nanoseconds_per_row)
        return -twice / 2
