"""A few weighted rows that any squared loss cannot tell from a table that comes in parts.

They have each fold's mean and scatter, so in-memory solvers and their cross-validation run on them.
"""

import operator
from dataclasses import dataclass
from functools import partial, reduce
from numbers import Integral

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.parts import Part, Parts
from gramian.core.summary import Summary
from gramian.regression.least_squares.reduced import summarise

Folds = tuple[dict[int, Summary], int]  # with the number of dimensions of y


@dataclass(frozen=True, eq=False)
class StandIn:
    """`rows` are shifted by the means of X and y, if the fit has an intercept to take that up."""

    rows: Part
    splits: list[tuple[Array, Array]]
    x_shift: Array
    y_shift: Array

    def intercept_gap(self, coef: Array) -> Array:
        """What to add to an intercept on `rows` to get that on the table."""
        return self.y_shift - coef @ self.x_shift

    def own_intercept(self, coef: Array, intercept: Array) -> Array:
        """An intercept on the table as one on `rows`, less what the rounding of the shift hides."""
        found = intercept - self.intercept_gap(coef)
        rounding = 8 * EPS * (np.abs(self.y_shift) + np.abs(coef) @ np.abs(self.x_shift))
        return found - np.clip(found, -rounding, rounding)


def _cuts(rows: Parts, n_folds: int) -> dict[int, Array]:
    """Where each part is divided among consecutive folds, as `KFold` makes them."""
    sizes = rows.summarise(lambda part: {part.position: part.X.shape[0]}, operator.or_)
    *starts, n_rows = np.cumsum([0, *sizes.values()]).tolist()
    if n_folds > n_rows:
        raise ValueError(f"Cannot split {n_rows} rows into {n_folds} folds.")
    k = np.arange(n_folds + 1)
    edges = k * (n_rows // n_folds) + np.minimum(k, n_rows % n_folds)
    return {p: np.clip(edges - at, 0, n) for (p, n), at in zip(sizes.items(), starts, strict=True)}


def _of_part(cuts: dict[int, Array] | None, part: Part) -> Folds:
    at = np.array([0, part.X.shape[0]]) if cuts is None else cuts[part.position]
    filled = np.flatnonzero(np.diff(at)).tolist()
    return {fold: summarise(part[at[fold] : at[fold + 1]]) for fold in filled}, part.y.ndim


def _merge(first: Folds, second: Folds) -> Folds:
    a, b = first[0], second[0]
    return a | {fold: a[fold] + b[fold] if fold in a else b[fold] for fold in b}, first[1]


def folds_in_parts(cv: object) -> int:
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise ValueError("On Dask collections and Batches, cv must be a number of folds, from 2.")
    return int(cv)


def stand_in(rows: Parts, fit_intercept: bool, n_folds: int = 1) -> StandIn:
    cuts, d = _cuts(rows, n_folds) if n_folds > 1 else None, rows.n_columns
    folds, y_ndim = rows.summarise(partial(_of_part, cuts), _merge)
    if not all(fold.weight for fold in folds.values()):
        where = "Each fold" if cuts else "Sample weights"
        raise ValueError(f"{where} must contain at least one non-zero weight.")
    shift = reduce(operator.add, folds.values()).mean * fit_intercept
    blocks, weights = [], []
    for fold in folds.values():
        R = fold.R if len(fold.R) else np.zeros((1, len(shift)))
        steps = R * np.sqrt(len(R) / fold.weight)
        blocks.append((fold.shift - shift) + fold.offset + np.r_[steps, -steps])
        weights.append(np.full(2 * len(R), fold.weight / (2 * len(R))))
    Z, owner = np.vstack(blocks), np.repeat(np.arange(n_folds), list(map(len, blocks)))
    splits = [(np.flatnonzero(owner != k), np.flatnonzero(owner == k)) for k in range(n_folds)]
    table = Part(Z[:, :d], Z[:, d] if y_ndim == 1 else Z[:, d:], np.concatenate(weights))
    return StandIn(table, splits, shift[:d], shift[d] if y_ndim == 1 else shift[d:])
