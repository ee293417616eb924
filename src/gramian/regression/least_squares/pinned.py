"""Rows of leverage h near 1, such as outliers in X, which pin the least-squares fit to themselves.

There 1 − h and the residual r are small differences of large numbers, and the other rows know them
better. With q the part of the row's unit vector that the columns do not explain, 1 − h = q·q and
r = q·(all residuals), and neither sum cancels.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.blocks import summarise_rows
from gramian.core.parts import Part, Parts, changed
from gramian.core.products import back_project, project
from gramian.regression.least_squares.reduced import pose
from gramian.regression.least_squares.spectral import spectrum_of
from gramian.regression.least_squares.spectrum import ColumnSpectrum, Spectrum

PINNED = 0.99  # the leverage above which 1 − h would have lost too many digits
INTERPOLATED = 1e-10  # below which a 1 − h that is found by subtraction counts as 0


def weights_of(part: Part) -> Array:
    return np.ones(len(part.y)) if part.weights is None else part.weights


class Unpenalised(NamedTuple):
    """Some rows in least squares: their scores, weights, 1 − h, and r for each target."""

    Z: Array
    weights: Array
    free: Array
    r: Array


@dataclass(frozen=True, eq=False)
class Pinned:
    """Each row's part and its place in it, its scores, its weight and its centred y."""

    position: Array
    index: Array
    Z: Array
    weights: Array
    Y: Array

    @classmethod
    def of(cls, spectrum: Spectrum, part: Part, index: Array) -> Self:
        position = np.full(len(index), part.position)
        Z, Y = spectrum.scores(part, index), spectrum.centred_y(part, index)
        return cls(position, index, Z, weights_of(part)[index], Y)

    @classmethod
    def join(cls, pieces: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in pieces), strict=True)))

    def _products(self, spectrum: ColumnSpectrum, V: Array, part: Part) -> Array:
        """Of each q and each target's residuals, with: itself, the residuals, ones, columns."""
        k, weights = len(self.Z), weights_of(part)

        def work(rows: slice) -> Array:
            X, root, at = part.X[rows], np.sqrt(weights[rows, None]), self.index - rows.start
            Q = -spectrum.fitted(X, V)
            Q[:, :k] -= spectrum.level
            Q[:, k:] += spectrum.centred_y(part, rows)
            here = np.flatnonzero((self.position == part.position) & (at >= 0) & (at < len(Q)))
            Q[at[here], here] += 1 / self.weights[here]
            Q *= root
            along_columns = back_project(
                X, spectrum.shift if spectrum.shift.any() else None, root * Q
            ).T
            return np.c_[np.vecdot(Q.T, Q.T), Q.T @ Q[:, k:], Q.T @ root, along_columns]

        cost = part.X.size / len(weights) * (1 + 0.1 * V.shape[1]) + 5 * k
        return summarise_rows(work, len(weights), cost)

    def refit(self, k: int, fit_intercept: bool, rows: Parts, alphas: Array) -> Array:
        """The errors at row k of fits to all the others, as targets × penalties."""
        position, at = self.position[k], slice(self.index[k], self.index[k] + 1)

        def without(part: Part) -> Part:
            weights = weights_of(part).copy()
            weights[at] *= part.position != position
            return replace(part, weights=weights)

        others = spectrum_of(pose(changed(rows, without), fit_intercept)[0])
        mean, y_mean, coef = others.mean, others.problem.y_mean, others.path(alphas)[0]

        def errors(part: Part) -> Array:
            if part.position != position:
                return np.zeros(coef.shape[:2])
            fitted = project(part.X[at], mean, coef.reshape(-1, len(mean)).T)
            return part.y[at].ravel() - y_mean - fitted.reshape(coef.shape[:2])

        return rows.summarise(errors).T

    def resolve(self, spectrum: Spectrum, rows: Parts) -> Unpenalised:
        """1 − h and r are 0 where the leverage is 1 to within rounding."""
        k, targets = len(self.Z), len(spectrum.rss)
        if not isinstance(spectrum, ColumnSpectrum):  # U is as orthonormal as it can be
            free = 1 - self.weights * (spectrum.level + np.vecdot(self.Z, self.Z))
            real = (free > INTERPOLATED) & (not spectrum.interpolates)
            r = real[:, None] * (self.Y - self.Z @ spectrum.c)
            return Unpenalised(self.Z, self.weights, real * free, r)
        V = spectrum.basis @ np.c_[self.Z.T, spectrum.c]
        products = rows.summarise(partial(self._products, spectrum, V))
        squares, cross, ones, columns = np.split(products, [1, 1 + targets, 2 + targets], axis=1)
        columns -= ones * (spectrum.mean - spectrum.shift)
        # What rounding left of each vector in the span of the columns is taken out once more.
        stray = np.c_[np.sqrt(spectrum.level) * ones, columns @ spectrum.basis]
        explained = np.vecdot(stray[:k], stray[:k])
        free, r = squares[:k, 0] - explained, cross[:k] - stray[:k] @ stray[k:].T
        rounding = 30 * EPS * (self.weights**-0.5 + spectrum.unpenalised.spread @ np.abs(V[:, :k]))
        real = (free > rounding**2 + 1e-4 * explained) & (not spectrum.interpolates)
        Z = self.Z + stray[:k, 1:]
        return Unpenalised(Z, self.weights, real * self.weights * free, real[:, None] * r)
