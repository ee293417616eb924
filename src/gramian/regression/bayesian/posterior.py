"""The posterior of the coefficients about their mean: Σ = (αAᵀA + λI)⁻¹, kept as a square root."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import for_rows
from gramian.core.products import project
from gramian.regression.least_squares.factor import column_noise
from gramian.regression.least_squares.spectrum import ColumnSpectrum, Spectrum
from gramian.regression.least_squares.ties import Ties


@dataclass(frozen=True, eq=False)
class Posterior:
    """Σ = FFᵀ + prior_variance·P, where P projects on the directions that the data do not see.

    `lengths` are those of F's orthogonal columns. `level_variance` is that of the mean prediction.
    By rounding alone, a row may miss each tie (or without ties, the span of F) by `slack`.
    """

    F: Array
    lengths: Array
    ties: Ties | None
    slack: Array
    prior_variance: float
    level_variance: float
    degrees_of_freedom: float

    @classmethod
    def of(cls, spectrum: Spectrum, alpha: float, lam: float) -> Self:
        kept = spectrum.kept(np.array([lam / alpha]))[:, 0]
        deviation = np.sqrt(kept / alpha)
        problem, ties = spectrum.problem, None
        if isinstance(spectrum, ColumnSpectrum):
            ties, spread = spectrum.unpenalised.ties, spectrum.unpenalised.spread
            noise = column_noise(replace(problem, alpha=lam / alpha), spectrum.mean, spread)
            slack = (
                noise[ties.dependent] + noise[ties.basis] @ np.abs(ties.T)
            ) / problem.weight**0.5
        else:
            slack = 100 * EPS * (spectrum.s.max() / problem.weight**0.5 + np.abs(spectrum.mean))
        return cls(
            spectrum.coefficients(np.diag(deviation)).T,
            deviation / spectrum.s,
            ties,
            slack,
            1 / lam,
            spectrum.level / alpha,
            float(kept.sum()),
        )

    @property
    def sees_all(self) -> bool:
        return self.F.shape[0] == self.F.shape[1]

    def unseen(self, rows: Array) -> Array:
        """√prior_variance · P x for each row x."""
        if ties := self.ties:  # by `pull`, which changes a row only as far as it breaks the ties
            seen, rows = ties.pull(rows), rows.copy()
            rows[:, ties.basis] -= seen
            rows[:, ties.dependent] -= seen @ ties.T
        else:
            for _ in range(2):  # F's columns are orthogonal only to about 8 digits
                rows = rows - rows @ self.F / self.lengths**2 @ self.F.T
        return np.sqrt(self.prior_variance) * rows

    def _beyond_rounding(self, rows: Array) -> Array:
        """`unseen`, but 0 for a row that only rounding sets apart: a vague prior magnifies that."""
        out = self.unseen(rows)
        if ties := self.ties:
            gaps = rows[:, ties.dependent] - rows[:, ties.basis] @ ties.T
        else:
            gaps = out / np.sqrt(self.prior_variance)
        return out * (np.abs(gaps) > self.slack).any(axis=1, keepdims=True)

    def root(self) -> Array:
        return self.F if self.sees_all else np.c_[self.F, self.unseen(np.eye(len(self.F)))]

    def variances(self, X: Any, mean: Array) -> Array:
        """Of the regression function at each row."""
        (n, d), out = X.shape, np.full(X.shape[0], self.level_variance)

        def work(rows: slice) -> None:
            Z = project(block := X[rows], mean, self.F)
            if not self.sees_all:
                centred = (block.toarray() if issparse(X) else block) - mean
                Z = np.c_[Z, self._beyond_rounding(centred)]
            out[rows] += np.einsum("ij,ij->i", Z, Z)

        for_rows(work, n, d * (2 + 0.05 * len(self.lengths)))
        return out

    def draw(self, n: int, rng: np.random.RandomState) -> tuple[Array, Array]:
        """Departures of the coefficients (as rows) and of the mean prediction from their means."""
        coef = rng.standard_normal((n, len(self.lengths))) @ self.F.T
        if not self.sees_all:
            coef += self.unseen(rng.standard_normal(coef.shape))
        return coef, np.sqrt(self.level_variance) * rng.standard_normal(n)
