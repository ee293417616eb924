"""One target's fit, as inference sees it."""

from typing import Any

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.products import project
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.problem import (
    NO_FACTOR,
    norms,
)
from gramian.regression.least_squares.sample import Sample


class Fitted:
    """One target's fit, in whitened coordinates z in which the design is orthonormal.

    The terms (intercept first) are `to_terms` · ζ, where ζ has covariance σ²I under the classical
    assumptions. A term that is not identifiable has a row of NaN there.
    """

    def __init__(self, sample: Sample, target: int, coef: Array, intercept: float) -> None:
        if sample.factor is None:
            raise ValueError(f"No standard errors: {NO_FACTOR}.")
        self.sample, self.coef, self.intercept = sample, coef, intercept
        self.factor = sample.factor if isinstance(sample.factor, Factor) else None
        self.lead = int(sample.fit_intercept)
        self.rank = sample.factor.rank + self.lead
        self.rss, self.tss = sample.rss[target], sample.y_spread[target] ** 2
        self.df = sample.tally.observations - self.rank
        self.variance = self.rss / self.df if self.df > 0 else np.nan

    def _to_coef(self, factor: Factor) -> Array:
        out = np.zeros((len(self.coef), factor.rank))
        out[factor.ties.basis] = factor.W / factor.scale[:, None]
        return out

    @property
    def to_terms(self) -> Array:
        out = np.full((self.lead + len(self.coef), self.rank), np.nan)
        if factor := self.factor:  # a wide fit that interpolates identifies nothing
            out[self.lead :] = np.pad(self._to_coef(factor), ((0, 0), (self.lead, 0)))
            out[self.lead + factor.ties.involved] = np.nan
            origin = np.zeros((1, len(self.coef)))
            if self.lead and self.is_estimable(origin)[0]:
                out[0] = self.whitened(origin)[0]
        return out

    def whitened(self, X: Any) -> Array:
        """z for each row: its fitted value is z·ζ, and its leverage is weight·‖z‖²."""
        if self.factor is None:
            raise ValueError("With more columns than rows the fit is exact, and shows no noise.")
        to_z = np.pad(self._to_coef(self.factor), ((0, 0), (self.lead, 0)))
        Z = project(X, self.factor.mean, to_z)
        Z[:, : self.lead] = self.sample.tally.weight**-0.5
        return Z

    def is_estimable(self, X: Any) -> Array:
        """Whether each row obeys the ties among the columns, so the data fix its prediction."""
        factor = self.factor
        if factor is None or not len(factor.ties.dependent):
            return np.full(X.shape[0], factor is not None)
        null = factor.ties.null_space()
        size = np.hypot(factor.spread / np.sqrt(self.sample.tally.weight), factor.mean) @ np.abs(
            null
        )
        blur = 100 * max(factor.vagueness, 100 * EPS)
        allowed = blur * (size + abs(X) @ np.abs(null))
        return np.all(np.abs(project(X, factor.mean, null)) <= allowed, axis=1)

    def residuals(self, X: Any, y: Array, weights: Array | None) -> Array:
        """y − ŷ on the data of the fit, which these must be."""
        r = y - (project(X, None, self.coef) + self.intercept)
        weights = np.ones(len(r)) if weights is None else weights
        root = np.sqrt(weights)
        slack = 1e-6 * self.rss**0.5 + 1e-12 * norms(root * (np.abs(y) + abs(self.intercept)))
        same_weight = np.isclose(weights.sum(), self.sample.tally.weight, rtol=1e-9, atol=0)
        if not same_weight or abs(norms(root * r) - self.rss**0.5) > slack + 1e-9 * self.tss**0.5:
            raise ValueError("X, y and sample_weight must be those that the model was fitted to.")
        return r

    def copies_and_precisions(self, weights: Array | None) -> tuple[Any, Any]:
        """How many observations each row stands for, and the precision of each of them."""
        if weights is None:
            return 1.0, 1.0
        present = (weights > 0).astype(float)
        return (weights, present) if self.sample.tally.are_counts else (present, weights)
