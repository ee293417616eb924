"""A finite feature map for any positive definite kernel: Nyström's, on well-chosen points."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.cholesky import Triangle
from gramian.core.memory import require_memory
from gramian.kernels.base import Kernel, as_points

POOL = 4  # candidates for each landmark
BATCH = 128
EXPLAINED = 1e-11  # of the largest k(x, x): a point with less left to explain is no landmark
NOVELTY = 0.05  # of what its batch had left, which a point must keep once the others are in


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The projection of each k(·, x) on the span of those at `points`, whose matrix is LLᵀ."""

    kernel: Kernel
    points: Any
    L: Array

    @classmethod
    def choose(cls, kernel: Kernel, X: Any, count: int, seed: Any = 0) -> Self:
        """Up to `count` rows of X, each drawn in proportion to what the others leave unexplained.

        This is Cholesky's method with random pivots. It stops early if nothing is left.
        """
        X, rng = as_points(X, X)[0], np.random.default_rng(seed)
        count = min(count, X.shape[0])
        if count < 1:
            raise ValueError("There must be at least one landmark, and one row to draw it from.")
        n = min(X.shape[0], max(POOL * count, 4096))
        require_memory(8.0 * count * (n + count), f"Choosing {count:,} landmarks", "Use fewer.")
        pool = X[np.sort(rng.choice(X.shape[0], n, replace=False))]
        left, F = kernel.diagonal(pool).astype(np.float64), np.empty((count, n))
        cut, chosen = EXPLAINED * left.max(), np.empty(0, np.intp)

        def extend(new: Array, corner: Triangle, rows: slice) -> None:
            k = len(chosen)
            rest = kernel.block(pool[new], pool[rows]) - F[:k, new].T @ F[:k, rows]
            F[k : k + len(new), rows] = found = corner.whiten(rest)
            left[rows] -= np.einsum("ij,ij->j", found, found)

        while (k := len(chosen)) < count and (odds := np.where(left > cut, left, 0)).any():
            drawn = np.unique(rng.choice(n, min(BATCH, count - k, 8 + k), p=odds / odds.sum()))
            rest = kernel.block(pool[drawn], pool[drawn]) - F[:k, drawn].T @ F[:k, drawn]
            least = max(cut, NOVELTY * left[drawn].mean())
            corner, order, rank, _ = lapack.dpstrf(rest, tol=least, lower=True)
            if not rank:
                break
            new = drawn[order[:rank] - 1]
            work = partial(extend, new, Triangle(np.tril(corner[:rank, :rank])))
            for_rows(work, n, 0.002 * rank * (k + 100))
            left[new], chosen = 0, np.r_[chosen, new]
            progress.report(f"{len(chosen):,} of {count:,} landmarks")
        return cls(kernel, pool[chosen], np.triu(F[: len(chosen)].take(chosen, 1)).T)

    def __len__(self) -> int:
        return len(self.L)

    def features(self, X: Any) -> Array:
        """Φ with Φ(X) Φ(Z)ᵀ ≈ k(X, Z), exactly so where X or Z are landmarks."""
        return Triangle(self.L).whiten(self.kernel(X, self.points).T).T
