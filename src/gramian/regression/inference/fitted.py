"""One target's fit, as inference sees it."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import for_rows
from gramian.core.parts import Part
from gramian.core.products import project
from gramian.regression.least_squares.factor import Factor
from gramian.regression.least_squares.pinned import PINNED, Pinned, weights_of
from gramian.regression.least_squares.problem import NO_FACTOR, norms
from gramian.regression.least_squares.reduced import pose
from gramian.regression.least_squares.rotated import precise_product
from gramian.regression.least_squares.sample import Sample
from gramian.regression.least_squares.spectral import FRAGILE, spectrum_of
from gramian.regression.least_squares.spectrum import Spectrum


class Observed(NamedTuple):
    """For each row of the fit: how many observations it stands for, and of each its precision,
    residual, leverage h and 1 − h. That is 0 for a row that is fitted exactly whatever its value.
    """

    copies: Any
    precision: Any
    residual: Array
    leverage: Array
    free: Array


def _tied_columns(factor: Factor) -> Array:
    """Those in a tie, but not by a share that only the rounding of the Gram matrix gave them."""
    ties = factor.ties
    if factor.route != "gram" or not len(ties.tied):
        return ties.involved
    blur = 10 * EPS * factor.condition * norms(factor.W) / factor.scale
    real = np.abs(ties.T) > np.outer(blur, factor.spread[ties.dependent])
    return np.concatenate([ties.basis[real.any(axis=1)], ties.dependent])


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

    @cached_property
    def _to_z(self) -> tuple[Array, Array]:
        """The column means, and the matrix that whitens a centred row."""
        if (factor := self.factor) is None:
            raise ValueError("With more columns than rows the fit is exact, and shows no noise.")
        out = np.zeros((len(self.coef), self.rank))
        out[factor.ties.basis, self.lead :] = factor.W / factor.scale[:, None]
        return factor.mean, out

    @cached_property
    def to_terms(self) -> Array:
        out = np.full((self.lead + len(self.coef), self.rank), np.nan)
        if factor := self.factor:  # a wide fit that interpolates identifies nothing
            out[self.lead :] = self._to_z[1]
            out[self.lead + _tied_columns(factor)] = np.nan
            origin = np.zeros((1, len(self.coef)))
            if self.lead and self.is_estimable(origin)[0]:
                out[0] = self.whitened(origin)[0]
        return out

    def whitened(self, X: Any) -> Array:
        """z for each row: its fitted value is z·ζ, and its leverage is weight·‖z‖²."""
        Z = project(X, *self._to_z)
        Z[:, : self.lead] = self.sample.tally.weight**-0.5
        return Z

    @property
    def row_cost(self) -> float:
        """About the nanoseconds that it takes to whiten a row."""
        return len(self.coef) * (2 + 0.04 * self.rank)

    def squared_lengths(self, X: Any) -> Array:
        """‖z‖² for each row."""
        out = np.empty(X.shape[0])

        def work(rows: slice) -> None:
            Z = self.whitened(X[rows])
            out[rows] = np.einsum("ij,ij->i", Z, Z)

        for_rows(work, len(out), self.row_cost)
        return out

    def is_estimable(self, X: Any) -> Array:
        """Whether each row obeys the ties among the columns, so the data fix its prediction."""
        factor = self.factor
        if factor is None or not len(factor.ties.dependent):
            return np.full(X.shape[0], factor is not None)
        null = factor.ties.null_space()
        size = np.hypot(factor.spread / np.sqrt(self.sample.tally.weight), factor.mean)
        blur = 100 * max(factor.vagueness, 100 * EPS)
        allowed = blur * (size @ np.abs(null) + abs(X) @ np.abs(null))
        return np.all(np.abs(project(X, factor.mean, null)) <= allowed, axis=1)

    def residuals(self, X: Any, y: Array, weights: Array | None) -> Array:
        """y − ŷ on the data of the fit, which these must be."""
        r = y - (project(X, None, self.coef) + self.intercept)
        weights = np.ones(len(r)) if weights is None else weights
        root = np.sqrt(weights)
        slack = 1e-6 * self.rss**0.5 + 1e-12 * norms(root * (np.abs(y) + abs(self.intercept)))
        if self.factor:  # large terms may cancel in each prediction
            size = np.hypot(self.factor.spread, self.sample.tally.weight**0.5 * self.factor.mean)
            slack += 100 * EPS * (size @ np.abs(self.coef))
        same_weight = np.isclose(weights.sum(), self.sample.tally.weight, rtol=1e-9, atol=0)
        if not same_weight or abs(norms(root * r) - self.rss**0.5) > slack + 1e-9 * self.tss**0.5:
            raise ValueError("X, y and sample_weight must be those that the model was fitted to.")
        return r

    def observed(self, X: Any, y: Array, weights: Array | None) -> Observed:
        copies: Any = 1.0
        precision: Any = 1.0
        if weights is not None:
            present, counts = (weights > 0).astype(float), self.sample.tally.are_counts
            copies, precision = (weights, present) if counts else (present, weights)
        r, h = self.residuals(X, y, weights), np.minimum(precision * self.squared_lengths(X), 1.0)
        rows, unit, spectrum = Part(X, y, weights), 1.0, None
        if self._is_fragile(y):
            rows, unit = self._whitened_rows(rows)
            spectrum = self._spectrum(rows)
            Z = spectrum.scores(rows, slice(None))
            r = unit * (spectrum.centred_y(rows, slice(None)) - Z @ spectrum.c)[:, 0]
            h = np.minimum(precision * (spectrum.level + np.vecdot(Z, Z)), 1.0)
        free = np.where(h > PINNED, 0.0, 1 - h)
        if len(index := np.flatnonzero(h > PINNED)) and self.df > 0:
            spectrum = spectrum or self._spectrum(rows)
            found = Pinned.of(spectrum, rows, index).resolve(spectrum, rows)
            free[index], r[index] = found.free, unit * found.r[:, 0]
        return Observed(copies, precision, r, h, free)

    def _spectrum(self, rows: Part) -> Spectrum:
        return spectrum_of(pose(rows, self.sample.fit_intercept)[0], penalised=False)

    def _is_fragile(self, y: Array) -> bool:
        """Whether leverages or residuals are small differences of large numbers."""
        if not (self.factor and self.factor.rank and self.df > 0):
            return False
        noise = np.sqrt(self.rss / self.sample.tally.weight)
        blurred = self.factor.vagueness > 1e-7  # as by the rounding of means far from 0
        return bool(blurred or self.factor.condition > FRAGILE or np.abs(y).max() > FRAGILE * noise)

    def _whitened_rows(self, rows: Part) -> tuple[Part, float]:
        """z, and the residuals in units of their norm: the same problem with nothing to cancel."""
        mean, to_z = self._to_z
        V = block_diag(to_z[:, self.lead :], 1.0)
        V[:-1, -1] = -self.coef
        found = precise_product(rows, np.r_[mean, self.intercept + mean @ self.coef], V)
        unit = float(norms(np.sqrt(weights_of(rows)) * found[:, -1])) or 1.0
        return Part(found[:, :-1], found[:, -1] / unit, rows.weights), unit
